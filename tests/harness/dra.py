"""Nodes of H100s as NVIDIA's DRA driver publishes them, and the claims on their devices."""

import json
import re
import uuid
from contextlib import contextmanager
from typing import NamedTuple

import yaml

from harness import chart, nodes, pods, slicefit
from harness.wait import wait_until

DRIVER = "gpu.nvidia.com"
VERSION = "resource.k8s.io/v1"
GATES = "--feature-gates=DRAPartitionableDevices=true,DRADeviceTaints=true"
APISERVER_FLAGS = [GATES, "--runtime-config=resource.k8s.io/v1alpha3=true"]
POOL = {"name": "dra", "nodeSelector": {"pool": "dra"}, "dra": {"allocate": True}}
POLICY = {"pools": [POOL]}


class Profile(NamedTuple):
    id: int
    memory_slices: int
    starts: tuple
    mib: int
    multiprocessors: int
    copy_engines: int
    decoders: int
    ofa_engines: int = 0


PROFILES = {
    "1g.10gb": Profile(19, 1, tuple(range(7)), 9984, 16, 1, 1),
    "1g.10gb+me": Profile(20, 1, tuple(range(7)), 9984, 16, 1, 1, 1),
    "1g.20gb": Profile(15, 2, (0, 2, 4, 6), 20096, 26, 1, 1),
    "2g.20gb": Profile(14, 2, (0, 2, 4), 20096, 32, 2, 2),
    "3g.40gb": Profile(9, 4, (0, 4), 40448, 60, 3, 3),
    "4g.40gb": Profile(5, 4, (0,), 40448, 64, 4, 4),
    "7g.80gb": Profile(0, 8, (0,), 81152, 132, 8, 7, 1),
}
_FULL = PROFILES["7g.80gb"]


def device_name(card, profile, start):
    short = profile.replace(".", "").replace("+", "-")
    return f"gpu-{card}-mig-{short}-{PROFILES[profile].id}-{start}"


def place_of(device):
    """The card, and the set of its memory slices, that a device lies on."""
    words = device.split("-")
    if len(words) == 2:
        return int(words[1]), set(range(8))
    (profile,) = [found for found in PROFILES.values() if found.id == int(words[-2])]
    return int(words[1]), set(range(int(words[-1]), int(words[-1]) + profile.memory_slices))


def _amounts(amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def _capacity(profile):
    return {
        "memory": f"{profile.mib}Mi",
        "multiprocessors": profile.multiprocessors,
        "copyEngines": profile.copy_engines,
        "decoders": profile.decoders,
        "encoders": 0,
        "jpegEngines": profile.decoders,
        "ofaEngines": profile.ofa_engines,
    }


def _counters(profile, start):
    counters = {re.sub("(?=[A-Z])", "-", key).lower(): n for key, n in _capacity(profile).items()}
    taken = range(start, start + profile.memory_slices)
    return _amounts(counters | {f"memory-slice-{index}": 1 for index in taken})


def _device(name, capacity, **attributes):
    attributes |= {"productName": "NVIDIA H100 80GB HBM3", "architecture": "Hopper"}
    typed = {key: {"string": text} for key, text in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": _amounts(capacity)}


def _card(node, card, capacity):
    return _device(f"gpu-{card}", capacity, type="gpu", uuid=nodes.card_uuid(node, card))


def _slice(node, card, profile, start):
    name, parent = device_name(card, profile, start), nodes.card_uuid(node, card)
    capacity = _capacity(PROFILES[profile])
    return _device(name, capacity, type="mig", profile=profile, parentUUID=parent)


def _published(name, specs, labels=None, **options):
    """The Node, which is in the pool of POLICY unless its labels say otherwise, and its slices."""
    labels = {"pool": "dra", "nvidia.com/gpu.present": "true"} | (labels or {})
    pool = {"name": name, "generation": 1, "resourceSliceCount": len(specs)}
    return [nodes.node(name, labels=labels, **options)] + [
        {
            "apiVersion": VERSION,
            "kind": "ResourceSlice",
            "metadata": {"name": f"{index:05x}-{DRIVER}-{name}"},
            "spec": {"driver": DRIVER, "nodeName": name, "pool": dict(pool), **spec},
        }
        for index, spec in enumerate(specs)
    ]


def whole(name, count=1, **options):
    cards = [_card(name, card, {"memory": "81559Mi"}) for card in range(count)]
    return _published(name, [{"devices": cards}], **options)


def static_mig(name, layout, **options):
    """One card, cut into (profile, start) pairs."""
    devices = []
    for profile, start in layout:
        device = _slice(name, 0, profile, start)
        own = uuid.uuid5(uuid.NAMESPACE_DNS, f"{name}.{start}")
        device["attributes"]["uuid"] = {"string": f"MIG-{own}"}
        device["capacity"] |= _amounts({f"memorySlice{i}": 1 for i in place_of(device["name"])[1]})
        devices.append(device)
    return _published(name, [{"devices": devices}], **options)


def dynamic_mig(name, count=1, counters_apart=False, **options):
    """The counters are in a slice of their own from Kubernetes 1.35, and 1.34 refuses that."""
    specs = []
    for card in range(count):
        counter_set = f"gpu-{card}-counter-set"
        devices = [(_card(name, card, _capacity(_FULL)), _counters(_FULL, 0))] + [
            (_slice(name, card, profile, start), _counters(figures, start))
            for profile, figures in PROFILES.items()
            for start in figures.starts
        ]
        for device, counters in devices:
            device["consumesCounters"] = [{"counterSet": counter_set, "counters": counters}]
        shared = [{"name": counter_set, "counters": _counters(_FULL, 0)}]
        specs.append({"sharedCounters": shared, "devices": [device for device, _ in devices]})
    if counters_apart:
        specs.insert(0, {"sharedCounters": [spec.pop("sharedCounters")[0] for spec in specs]})
    return _published(name, specs, **options)


def device_classes():
    def named(name, kind):
        test = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == '{kind}'"
        spec = {"selectors": [{"cel": {"expression": test}}]}
        metadata = {"name": name}
        return {"apiVersion": VERSION, "kind": "DeviceClass", "metadata": metadata, "spec": spec}

    return [named(DRIVER, "gpu"), named("mig.nvidia.com", "mig")]


def own_claim(name, profile=None, scheduler="default-scheduler", **options):
    """A claim for a card or a slice, and a pod of the same name that brings it."""
    request = {"deviceClassName": "mig.nvidia.com" if profile else DRIVER}
    if profile:
        test = f"device.attributes['{DRIVER}'].profile == '{profile}'"
        request["selectors"] = [{"cel": {"expression": test}}]
    claim = {
        "apiVersion": VERSION,
        "kind": "ResourceClaim",
        "metadata": {"name": name, "namespace": options.get("namespace", "default")},
        "spec": {"devices": {"requests": [{"name": "gpu", "exactly": request}]}},
    }
    claims = [{"name": "gpu", "resourceClaimName": name}]
    pod = pods.pod(name, schedulerName=scheduler, resourceClaims=claims, **options)
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    return claim, pod


def admitted_pod(name, wants, **options):
    """A pod as the webhook leaves it, once it has chosen DRA."""
    claims = [{"name": "slicefit-gpu", "resourceClaimName": f"slicefit-{name}"}]
    pod = pods.pod(name, wants, schedulerName="slicefit-dra", resourceClaims=claims, **options)
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "slicefit-gpu"}]
    return pod


def device_of(pod):
    """By its placement record."""
    (device,) = pods.record_of(pod)["devices"]
    return device["device"]


def wait_fenced(cluster):
    def is_fenced():
        found = cluster.api.list("Node", labelSelector="pool=dra")
        return all("slicefit.io/dra" in node["metadata"]["labels"] for node in found)

    wait_until(is_fenced, "the nodes to be closed to other allocators")


def schedule(cluster, *flags, policy=POLICY, **options):
    """As Cluster.schedule, with both profiles and no webhook."""
    server = cluster.serve("--dra", *flags, policy=policy, **options)
    kubeconfig = cluster.plane.kubeconfig("scheduler")
    where = ["--url", server.url, "--kubeconfig", kubeconfig]
    cluster.scheduler(yaml.safe_load(slicefit.run("scheduler-config", "--dra", *where).stdout))
    wait_fenced(cluster)
    return server


def profiles():
    """Both of the scheduler's, as `scheduler-config --dra` prints them."""
    printed = slicefit.run("scheduler-config", "--dra", "--url", "http://127.0.0.1:1").stdout
    return yaml.safe_load(printed)["profiles"]


def _is_claim_guarded(api):
    claim, _ = own_claim("probe")
    claim["metadata"]["labels"] = {"slicefit.io/claim": "true"}
    return api.request("POST", api.path("ResourceClaim") + "?dryRun=All", claim).status != 201


@contextmanager
def installed(cluster, policy=POLICY):
    """The chart with dra.enabled. Create the nodes first."""
    installation = chart.install(cluster, dra={"enabled": True}, policy=policy)
    wait_fenced(cluster)
    wait_until(lambda: _is_claim_guarded(cluster.api), "the admission policies to take effect")
    yield installation
    for name in ("slicefit-dra", "slicefit-claims"):
        cluster.api.delete("ValidatingAdmissionPolicyBinding", name)
    wait_until(lambda: not _is_claim_guarded(cluster.api), "the admission policies to end")


def allocation(node, device):
    result = {"request": "gpu", "driver": DRIVER, "pool": node, "device": device}
    return {"allocation": {"devices": {"results": [result]}}}


def devices_of(claim):
    """(node, device) pairs; none for a claim that is not allocated, or is None."""
    found = (claim or {}).get("status", {}).get("allocation", {}).get("devices", {})
    return [(result["pool"], result["device"]) for result in found.get("results", [])]


def claim_of(api, pod):
    name = pod["spec"]["resourceClaims"][0]["resourceClaimName"]
    return api.get("ResourceClaim", name, pod["metadata"]["namespace"])


def default_scheduler(cluster, gates=GATES):
    """With the feature gates that dynamic MIG needs."""
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.plane.kubeconfig("scheduler")), "qps": 200},
        "leaderElection": {"leaderElect": False},
    }
    path = cluster.plane.new_path("scheduler.yaml")
    path.write_text(yaml.safe_dump(config))
    return cluster.start(cluster.plane.new_component("kube-scheduler", [f"--config={path}", gates]))


def running(name, wants, node, device, memory_mib, **options):
    """For a snapshot: a pod that slicefit has bound to that device, and its claim."""
    pod = admitted_pod(name, wants, nodeName=node, **options) | {"status": {"phase": "Running"}}
    mode = "mig" if "-mig-" in device else "whole"
    booking = {"device": device, "mode": mode, "count": 1, "memoryMiB": memory_mib}
    record = {"version": 1, "uid": name, "devices": [booking]}
    pod["metadata"]["uid"] = name
    pod["metadata"]["labels"]["slicefit.io/delivery"] = "dra"
    pod["metadata"]["annotations"][pods.PLACEMENT] = json.dumps(record)
    claim, _ = own_claim(f"slicefit-{name}", **options)
    claim["metadata"]["labels"] = {"slicefit.io/claim": "true"}
    claim["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": name, "uid": name}]
    return pod, claim | {"status": allocation(node, device)}

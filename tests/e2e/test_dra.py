"""Devices that slicefit allocates through DRA, on an API server with the alpha gates on."""

import json
import random

import pytest

from chaos.slices import History
from harness import dra, nodes, pods, slicefit
from harness import proxy as faults
from harness.admission import try_out, workload
from harness.chart import plain_pod
from harness.control_plane import ControlPlane
from harness.dra_steps import (
    allocate_for_another,
    claims,
    place_by_hand,
    serve_behind_proxy,
    slice_pod,
)
from harness.fleet_kubelet import FleetKubelet, is_ready
from harness.wait import stays, wait_until

WHOLE = {"modes": "whole"}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("dra"), dra.APISERVER_FLAGS) as plane:
        yield plane


@pytest.fixture(autouse=True)
def device_classes(cluster):
    cluster.add(*dra.device_classes())


def test_one_manifest_gets_the_smallest_device_of_a_plugin_and_of_dra(cluster):
    layout = {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}
    cluster.add(*dra.dynamic_mig("dra"), nodes.mig_mixed("plugin", layout, nodes.H100))
    cluster.keep(dra.installed(cluster))

    placed = [cluster.place(plain_pod(f"p{i}", {"memory": "19Gi"})) for i in range(6)]
    sizes = [
        (pods.node_of(p), pods.record_of(p)["devices"][0]["memoryMiB"] // 1024) for p in placed
    ]
    assert sorted(sizes[:5]) == [("dra", 19)] * 4 + [("plugin", 19)]
    assert sizes[5] == ("plugin", 39)
    for pod in placed:
        if pods.node_of(pod) == "dra":
            claim = dra.claim_of(cluster.api, pod)
            assert dra.devices_of(claim) == [("dra", dra.device_of(pod))]
            assert claim["status"]["reservedFor"][0]["uid"] == pods.uid_of(pod)

    # A copy must not share its original's claim.
    original = next(pod for pod in placed if pods.node_of(pod) == "dra")
    copy = plain_pod("copy", {"memory": "19Gi"})
    copy["spec"] = {key: value for key, value in original["spec"].items() if key != "nodeName"}
    assert try_out(cluster, copy)[0]["spec"]["resourceClaims"] != original["spec"]["resourceClaims"]

    queued = plain_pod("queued", {"memory": "8Gi"})
    queued["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "team"
    assert "resourceClaims" not in try_out(cluster, queued)[0]["spec"]
    assert "just misses" in try_out(cluster, plain_pod("near", {"memory": "10Gi"}))[1]


@pytest.mark.parametrize(("wanted", "card"), [("3g.40gb", 1), ("2g.20gb", 0)])
def test_a_slice_leaves_room_for_what_has_been_wanted(cluster, wanted, card):
    """Card 0 has room for one 3g, and card 1 for one 2g. The nodes have one of those each."""
    layouts = [[("4g.40gb", 0)], [("2g.20gb", 0), ("3g.40gb", 4)]]
    cluster.add(*dra.dynamic_mig("both", 2), *dra.dynamic_mig("n0"), *dra.dynamic_mig("n1"))
    for index, layout in enumerate(layouts):
        for profile, start in layout:
            allocate_for_another(cluster, "both", dra.device_name(index, profile, start))
            allocate_for_another(cluster, f"n{index}", dra.device_name(0, profile, start))
    server = cluster.serve("--dra", policy=dra.POLICY)
    wait_until(lambda: server.accepts(slice_pod("probe", wanted), "both"), "the node to be offered")
    for _ in range(30):
        server.objection(slice_pod("earlier", wanted), "both")

    small = cluster.add(slice_pod("small", "1g.10gb"))
    wait_until(lambda: len(server.filter(small, ["n0", "n1"]).passed) == 2, "the other nodes")
    assert server.prioritize(small, ["n0", "n1"])[f"n{card}"] == 10
    place_by_hand(server, small, "both")
    assert dra.place_of(dra.device_of(cluster.pod("small")))[0] == card


def test_bursts_beside_the_default_scheduler_overlap_nothing(cluster):
    cluster.add(*dra.dynamic_mig("n0", 2), *dra.dynamic_mig("n1", 2))
    cluster.add(*dra.dynamic_mig("theirs", 4, labels={"pool": "other"}))
    cluster.keep(dra.installed(cluster))
    dra.default_scheduler(cluster)
    history, rng = History(cluster.api), random.Random(1)

    for burst in range(2):
        profiles = ["1g.10gb", "2g.20gb", "3g.40gb"]
        ours = [plain_pod(f"p{burst}-{i}", {"profile": rng.choice(profiles)}) for i in range(12)]
        # These tolerate the taint, so only the admission policy keeps them off slicefit's nodes.
        rivals = [dra.own_claim(f"rival{burst}-{i}", "1g.10gb") for i in range(6)]
        cluster.add(*(claim for claim, _ in rivals))
        everybody = ours + [pod for _, pod in rivals]
        cluster.api.create_all(rng.sample(everybody, len(everybody)))
        assert {pods.node_of(cluster.wait_bound(pods.name_of(p))) for _, p in rivals} == {"theirs"}

        def decided(ours=ours):
            found = [cluster.pod(pods.name_of(pod)) for pod in ours]
            is_decided = all(pods.node_of(pod) or pods.refusal_of(pod) for pod in found)
            return is_decided and sum(map(bool, map(pods.node_of, found))) >= 8

        wait_until(decided, "the burst to settle")
        for pod in ours:
            cluster.api.delete("Pod", pods.name_of(pod))
    assert history.faults() == []

    claim, pod = dra.own_claim("insists", "1g.10gb", **pods.on_node("n0"))
    cluster.add(claim, pod)
    cluster.wait_event("insists", "only slicefit allocates the GPUs of n0")
    assert claims(cluster)["insists"] == []


def test_the_checker_sees_an_overlap_and_a_missing_device(cluster):
    history = History(cluster.api)
    allocate_for_another(cluster, "n0", dra.device_name(0, "3g.40gb", 4), "a")
    allocate_for_another(cluster, "n0", dra.device_name(0, "1g.10gb", 6), "b")
    cluster.add(*(dra.own_claim(name, nodeName="n0")[1] for name in "abc"))
    assert history.faults() == ["no device: c is on n0, and its claim has []", "overlap: a and b"]


def test_an_urgent_pod_preempts_the_fewest_slices(cluster):
    cluster.add(*dra.dynamic_mig("n0", 3))
    cluster.add_priority_class("urgent", 100)
    dra.schedule(cluster)
    history = History(cluster.api)
    for i, profile in enumerate(["4g.40gb", "3g.40gb"] + ["2g.20gb"] * 3 + ["1g.10gb"] * 8):
        cluster.place(slice_pod(f"p{i}", profile))
    by_card = {}
    for pod in cluster.api.list("Pod"):
        by_card.setdefault(dra.place_of(dra.device_of(pod))[0], set()).add(pods.name_of(pod))
    card, fewest = min(by_card.items(), key=lambda entry: len(entry[1]))
    assert len(by_card) == 3 and fewest == {"p0", "p1"}

    def evicted():
        found = cluster.api.list("Pod")
        return {pods.name_of(pod) for pod in found if "deletionTimestamp" in pod["metadata"]}

    cluster.add(dra.admitted_pod("urgent", WHOLE, priorityClassName="urgent"))
    wait_until(lambda: evicted() == fewest, "the evictions")
    for name in fewest:
        cluster.add(slice_pod(f"{name}-again", "1g.10gb"))
        cluster.api.delete("Pod", name)
    assert dra.device_of(cluster.wait_bound("urgent")) == f"gpu-{card}"
    assert not evicted() and history.faults() == []


def test_repacking_moves_a_slice_to_the_next_card_to_free_one(cluster):
    cluster.add(*dra.dynamic_mig("n0", 2))
    cluster.controller_manager()
    cluster.keep(FleetKubelet(cluster.api))
    cluster.keep(dra.installed(cluster, dra.POLICY | {"repack": {"running": True}}))
    history = History(cluster.api)

    def cards_of(app, count):
        found = cluster.api.list("Pod", labelSelector=f"app={app}")
        assert len(found) == count == sum(map(is_ready, found))
        return {dra.place_of(dra.device_of(pod))[0] for pod in found}

    for name in ("short", "shorter"):
        cluster.place(plain_pod(name, {"profile": "4g.40gb"}))
    cluster.add(workload("Deployment", plain_pod("model", {"profile": "3g.40gb"}), replicas=2))
    wait_until(lambda: cards_of("model", 2) == {0, 1}, "a replica on each card")
    for name in ("short", "shorter"):
        cluster.api.delete("Pod", name)

    cluster.add(plain_pod("train", WHOLE))
    freed = wait_until(lambda: cards_of("train", 1), "the move", timeout_s=90)
    wait_until(lambda: cards_of("model", 2) == {0, 1} - freed, "both replicas on the other card")
    assert history.faults() == []


def test_a_refused_pod_has_a_claim_to_wait_with_and_is_woken(cluster):
    cluster.add(*dra.dynamic_mig("n0"))
    dra.schedule(cluster)
    cluster.place(slice_pod("job", "4g.40gb"))
    cluster.refuse(slice_pod("next", "4g.40gb"), "all such GPU devices are taken")
    waiting = wait_until(lambda: dra.claim_of(cluster.api, cluster.pod("next")), "a claim")
    assert "firstAvailable" in waiting["spec"]["devices"]["requests"][0]

    cluster.set_status("job", phase="Succeeded")
    cluster.wait_bound("next")
    assert claims(cluster) == {"slicefit-next": [("n0", dra.device_name(0, "4g.40gb", 0))]}
    cluster.api.delete("Pod", "next")
    wait_until(lambda: not claims(cluster), "the claim to go with its pod")


def test_a_waiting_pods_claim_gets_its_profile_from_the_stock_allocator(cluster):
    """An autoscaler runs that allocator on the claim."""
    layout = [("1g.10gb", 0), ("1g.10gb", 1), ("1g.10gb+me", 2), ("3g.40gb", 4)]
    cluster.add(*dra.dynamic_mig("n0"), *dra.static_mig("theirs", layout, labels={"pool": "other"}))
    allocate_for_another(cluster, "n0", "gpu-0")
    dra.schedule(cluster)
    dra.default_scheduler(cluster)
    waiting = cluster.add(dra.admitted_pod("p", {"profile": "3g.40gb,1g.10gb+me", "count": 2}))

    copy, pod = dra.own_claim("copy", **pods.on_node("theirs"))
    copy["spec"] = wait_until(lambda: dra.claim_of(cluster.api, waiting), "a claim")["spec"]
    cluster.add(copy, pod)
    cluster.wait_bound("copy")
    assert set(claims(cluster)["copy"]) == {("theirs", dra.device_name(0, *s)) for s in layout[2:]}


@pytest.mark.parametrize(
    ("wants", "profile"),
    [
        ({"fraction": "1/2"}, "3g.40gb"),
        ({"compute": "25%"}, "3g.40gb"),
        ({"engines": "ofa"}, "1g.10gb+me"),
        ({"models": "h200"}, None),
    ],
    ids=str,
)
def test_a_waiting_pods_claim_leaves_out_the_types_that_do_not_suit(cluster, wants, profile):
    layout = [("1g.10gb", 0), ("1g.10gb+me", 2), ("3g.40gb", 4)]
    cluster.add(*dra.dynamic_mig("n0"), *dra.static_mig("theirs", layout, labels={"pool": "other"}))
    cluster.add(*dra.whole("whole", labels={"pool": "other"}))
    allocate_for_another(cluster, "n0", "gpu-0")
    dra.schedule(cluster)
    dra.default_scheduler(cluster)
    waiting = cluster.add(dra.admitted_pod("p", wants))

    copy, pod = dra.own_claim("copy", **(pods.on_node("theirs") if profile else {}))
    copy["spec"] = wait_until(lambda: dra.claim_of(cluster.api, waiting), "a claim")["spec"]
    cluster.add(copy)
    if profile:
        cluster.place(pod)
        assert claims(cluster)["copy"] == [
            ("theirs", dra.device_name(0, profile, dict(layout)[profile]))
        ]
    else:
        cluster.refuse(pod, "cannot allocate all claims")


@pytest.mark.parametrize("failing", ["bind", "create"])
def test_a_pod_that_waits_again_after_a_failed_bind_has_a_claim_again(cluster, failing):
    cluster.add(*dra.dynamic_mig("n0"))
    stored = cluster.add(slice_pod("p", "7g.80gb"))
    server, proxy = serve_behind_proxy(cluster)
    dra.wait_fenced(cluster)

    def wait_with_a_claim():
        assert not server.filter(stored, ["elsewhere"]).passed
        wait_until(lambda: claims(cluster) == {"slicefit-p": []}, "a claim to wait with")

    wait_with_a_claim()
    wait_until(lambda: server.filter(stored, ["n0"]).passed, "the node to be offered")
    if failing == "create":
        # The first finds the old claim in its way, which is then deleted.
        proxy.on("create", faults.Call.relay, resource="resourceclaims", times=1)
    proxy.on(failing, faults.answer(403), times=1)
    assert server.bind(stored, "n0") != ""
    wait_with_a_claim()


def test_quotas_and_pools_hold(cluster):
    cluster.add(*dra.dynamic_mig("n0"))
    for name in ("stranger", "counted"):
        cluster.add_namespace(name)
    pool = dra.POOL | {"namespaces": ["default", "counted"]}
    dra.schedule(cluster, policy={"pools": [pool], "namespaces": {"default": {"quota": "25Gi"}}})

    cluster.place(slice_pod("within", "2g.20gb"))
    cluster.refuse(slice_pod("beyond", "1g.10gb"), "GPU memory quota")
    cluster.refuse(slice_pod("p", "1g.10gb", namespace="stranger"), "for other namespaces")

    def allow_claims(count):
        amount = {"count/resourceclaims.resource.k8s.io": str(count)}
        status = {"hard": amount, "used": dict.fromkeys(amount, "0")}
        cluster.api.patch("ResourceQuota", "claims", {"spec": {"hard": amount}}, "counted")
        cluster.api.patch("ResourceQuota", "claims", {"status": status}, "counted", "status")

    cluster.add({"kind": "ResourceQuota", "metadata": {"name": "claims", "namespace": "counted"}})
    allow_claims(0)
    cluster.refuse(slice_pod("p", "1g.10gb", namespace="counted"), "a ResourceQuota has no room")
    allow_claims(1)
    cluster.wait_bound("p", "counted")


def test_no_pod_is_bound_without_a_device(cluster):
    cluster.add(*dra.whole("n0", 2))
    server = dra.schedule(cluster)

    cluster.add(*dra.own_claim("foreign", scheduler="slicefit-dra"))
    cluster.wait_refused("foreign", "nothing would allocate")
    cluster.add(*dra.own_claim("old-profile", scheduler="slicefit"))
    cluster.wait_refused("old-profile", "only slicefit allocates on this node")
    assert "does not expose" in server.objection(
        pods.gpu_pod("plain", schedulerName="slicefit-dra"), "n0"
    )

    thief = dra.admitted_pod("thief", WHOLE)
    thief["spec"]["resourceClaims"][0]["resourceClaimName"] = "foreign"
    cluster.add(thief)
    cluster.wait_event("thief", "is not this pod's")
    assert claims(cluster) == {"foreign": [], "old-profile": []}


def taint_rule(device):
    return {
        "apiVersion": "resource.k8s.io/v1alpha3",
        "kind": "DeviceTaintRule",
        "metadata": {"name": "sick"},
        "spec": {
            "deviceSelector": {"pool": "n0", "device": device},
            "taint": {"key": "example.com/sick", "effect": "NoSchedule"},
        },
    }


def test_taint_rules_are_followed_through_an_upgrade_that_replaces_their_version(cluster):
    cluster.add(*dra.whole("n0"))
    stored = cluster.add(dra.admitted_pod("pod", WHOLE))
    server, proxy = serve_behind_proxy(cluster, "--max-cache-age", "6")
    wait_until(lambda: server.filter(stored, ["n0"]).passed, "the node to be offered")
    refused = set()
    served = None

    def upgraded(call):
        if "/devicetaintrules" not in call.path:
            return call.relay()
        version = call.path.split("/")[3]
        if version != served:
            refused.add(version)
            return faults.answer(404)(call)
        call.path = call.path.replace(served, "v1alpha3")
        return call.relay()

    def is_tainted():
        result = server.filter(stored, ["n0"])
        return not result.error and not result.passed

    proxy.on("*", upgraded)
    proxy.cut_watches()
    wait_until(lambda: len(refused) == 3, "every version to be tried")
    served = "v1beta2"
    cluster.add(taint_rule("gpu-0"))
    wait_until(is_tainted, "the rule to be read in its new version")


def test_others_claims_taints_and_class_configs_are_honoured(cluster):
    cluster.add(*dra.whole("n0", 4))
    allocate_for_another(cluster, "n0", "gpu-0", "earlier")
    opaque = {"driver": dra.DRIVER, "parameters": {"kind": "GpuConfig"}}
    cluster.api.patch("DeviceClass", dra.DRIVER, {"spec": {"config": [{"opaque": opaque}]}})
    rule = taint_rule("gpu-1")
    cluster.add(rule)
    dra.schedule(cluster)

    pair = dra.claim_of(cluster.api, cluster.place(dra.admitted_pod("pair", {"count": 2})))
    assert dra.devices_of(pair) == [("n0", "gpu-2"), ("n0", "gpu-3")]
    assert pair["status"]["allocation"]["devices"]["config"][0]["opaque"] == opaque
    cluster.refuse(dra.admitted_pod("next", WHOLE), "taken")
    cluster.api.call(
        "DELETE", cluster.api.path("DeviceTaintRule", "sick", version=rule["apiVersion"])
    )
    assert dra.device_of(cluster.wait_bound("next")) == "gpu-1"
    stays(lambda: claims(cluster)["earlier"], "another's claim is left alone", for_s=0.3)


def test_a_node_is_given_back(cluster):
    own_taint = {"key": pods.GPU, "value": "present", "effect": "NoSchedule"}
    cluster.add(*dra.whole("n0", taints=[own_taint]))
    server = cluster.serve("--dra", policy=dra.POLICY)
    dra.wait_fenced(cluster)

    server.write_policy({})
    wait_until(lambda: not cluster.api.list("Node", labelSelector="slicefit.io/dra"), "no label")
    assert cluster.api.get("Node", "n0")["spec"]["taints"] == [own_taint]
    assert "does not let slicefit" in server.objection(dra.admitted_pod("p", WHOLE), "n0")


def test_the_commands_read_a_live_cluster(cluster):
    cluster.add(*dra.dynamic_mig("n0"))
    server = dra.schedule(cluster)
    cluster.place(slice_pod("half", "4g.40gb"))
    cluster.refuse(dra.admitted_pod("card", WHOLE))
    flags = ["--kubeconfig", cluster.plane.kubeconfig(), "--policy", server.policy_path]

    status = json.loads(slicefit.run("status", "-o", "json", *flags).stdout)
    (offer,) = status["nodes"][0]["offers"]
    (found,) = offer["draCards"][0]["slices"]
    assert (found["start"], found["size"], found["pod"]) == (0, 4, "default/half")
    assert "all such GPU devices are taken" in slicefit.run("explain", "card", *flags).stdout

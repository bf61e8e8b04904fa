"""Nodes come and go for shared GPUs: the real scheduler and webhook, and a stand-in autoscaler."""

import re
import shlex
import subprocess

import pytest

from harness import chart, nodes, pods, slicefit
from harness.admission import denial, gpus_of, try_out, workload
from harness.autoscaler import SCALE_UP_DELAY, Autoscaler
from harness.chart import plain_pod
from harness.control_plane import OWN_NAMESPACE
from harness.explain import explain, verdicts
from harness.kubelet import Kubelet
from harness.pods import GPU
from harness.process import ROOT, tool
from harness.wait import stays, wait_until

SIZE = {"cpu": "16", "memory": "64Gi"}
IN_POOL = {"labels": {"pool": "burst"}, "resources": SIZE, "taints": [nodes.GPU_TAINT]}
L4 = {"gpu": "NVIDIA-L4", "gpus": 1} | SIZE
POOL = {"name": "burst", "nodeSelector": {"pool": "burst"}}
KINDS = ["cluster-autoscaler", "karpenter"]


def cpu_node(name):
    return nodes.node(name, resources={"cpu": 2})


def sliced_node(name):
    return nodes.time_sliced(name, nodes.L4, replicas=8, **IN_POOL)


def fraction_node(name):
    return nodes.fraction_ready(name, nodes.L4, **IN_POOL)


def install(cluster, new_node, pool=None, **policy):
    pool = POOL | {"newNode": new_node} | (pool or {})
    return chart.install(cluster, policy={"pools": [pool]} | policy, holders={"idleSeconds": 1})


def tenant(name, memory="10Gi", cpu="1", **wants):
    """Two of these fill an L4."""
    pod = plain_pod(name, {"memory": memory} | wants)
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
    return pod


def replica(name, **options):
    return tenant(name, isolation="none", **options)


def scale_up_pods(cluster):
    return cluster.api.list("Pod", OWN_NAMESPACE, labelSelector="slicefit.io/scale-up")


def grow(cluster, autoscaler, fewest, has_kubelets=False):
    """Scans until so many nodes were asked for. After each joins, the rest must still be enough."""
    wait_until(lambda: len(autoscaler.scan()) >= fewest, f"{fewest} nodes to be asked for")
    stays(lambda: len(autoscaler.scan()) == fewest, "no more nodes are asked for")
    while autoscaler.upcoming:
        name = autoscaler.boot()
        if has_kubelets:
            cluster.keep(Kubelet(cluster.api, name))
        wait_until(lambda name=name: name in cluster.placements().values(), f"a pod on {name}")
        wait_until(lambda: not autoscaler.wanted(), "the scale-up pods to make way")
    wait_until(lambda: all(cluster.placements().values()), "every pod to run")
    wait_until(lambda: not scale_up_pods(cluster), "the scale-up pods to go")
    assert autoscaler.scan() == ["burst"] * fewest


def empty_out(cluster, autoscaler):
    assert autoscaler.shrink() in (None, "cpu")
    assert autoscaler.shrink() is None
    for name in cluster.placements():
        cluster.api.delete("Pod", name)

    def is_empty():
        autoscaler.shrink()
        return not cluster.api.list("Node")

    wait_until(is_empty, "the nodes to go")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("nodes_before", [0, 1])
def test_a_burst_of_replicas_adds_the_fewest_nodes_which_go_afterwards(cluster, kind, nodes_before):
    """There are more pods than free replicas, so the autoscaler sees some of the need itself."""
    cluster.add(cpu_node("cpu"), *[sliced_node("old")] * nodes_before)
    install(cluster, L4 | {"replicas": 8})
    autoscaler = Autoscaler(cluster.api, {"cpu": cpu_node, "burst": sliced_node}, kind)

    cluster.add(*(replica(f"pod-{index}") for index in range(10)))

    grow(cluster, autoscaler, 5 - nodes_before)
    empty_out(cluster, autoscaler)


@pytest.mark.parametrize(("kind", "nodes_before"), [("cluster-autoscaler", 0), ("karpenter", 1)])
def test_a_burst_of_fractions_adds_only_nodes_with_gpus(cluster, kind, nodes_before):
    """From zero the policy says that they give fractions. Otherwise the first node shows it."""
    cluster.add(cpu_node("cpu"), *[fraction_node("old")] * nodes_before)
    install(cluster, L4 | {"fractioning": nodes_before == 0})
    autoscaler = Autoscaler(cluster.api, {"cpu": cpu_node, "burst": fraction_node}, kind)
    if nodes_before:
        cluster.keep(Kubelet(cluster.api, "old"))

    cluster.add(*(tenant(f"pod-{index}", cpu="2") for index in range(6)))

    grow(cluster, autoscaler, 3 - nodes_before, has_kubelets=True)
    empty_out(cluster, autoscaler)


def test_a_burst_of_capped_fractions_brings_a_pool_up_from_zero(cluster):
    install(cluster, L4, fractions={"cap": True})
    groups = {"cpu": cpu_node, "burst": lambda name: nodes.whole(name, nodes.L4, **IN_POOL)}
    autoscaler = Autoscaler(cluster.api, groups)

    cluster.add(*(tenant(f"pod-{index}") for index in range(4)))

    grow(cluster, autoscaler, 2, has_kubelets=True)
    empty_out(cluster, autoscaler)


def test_slices_bring_a_pool_up_from_zero_with_no_scale_up_pod(cluster):
    """The autoscaler counts slices itself, so a scale-up pod would bring a node too many."""
    install(cluster, {"gpu": "A100-SXM4-80GB", "mig": {"3g.40gb": 2}} | SIZE)

    def cut_node(name):
        return nodes.mig_mixed(name, {"3g.40gb": 2}, nodes.A100_80GB, **IN_POOL)

    autoscaler = Autoscaler(cluster.api, {"burst": cut_node})
    cluster.add(*(tenant(f"pod-{index}", "35Gi") for index in range(3)))

    stays(lambda: not scale_up_pods(cluster), "no scale-up pod is made", for_s=3)
    grow(cluster, autoscaler, 2)


def test_a_fraction_that_lacks_cpu_adds_no_node_without_gpus_even_with_no_policy(cluster):
    cluster.add(nodes.fraction_ready("l4", nodes.L4, resources={"cpu": 2}, labels={"zone": "a"}))
    chart.install(cluster)
    cluster.place(pods.pod("web", resources={"cpu": 2}))
    zones = [{"key": "zone", "operator": "In", "values": [zone]} for zone in "ab"]
    terms = {"nodeSelectorTerms": [{"matchExpressions": [zone]} for zone in zones]}
    zoned = tenant("zoned")
    zoned["spec"]["affinity"] = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}
    }

    cluster.refuse(tenant("hungry"), saying="Insufficient cpu")
    once = try_out(cluster, zoned)[0]

    assert Autoscaler(cluster.api, {"cpu": cpu_node}).wanted() == []
    (required,) = once["spec"]["affinity"]["nodeAffinity"].values()
    gpu = {"key": "nvidia.com/gpu.product", "operator": "Exists"}
    assert required["nodeSelectorTerms"] == [{"matchExpressions": [zone, gpu]} for zone in zones]
    assert try_out(cluster, once)[0]["spec"] == once["spec"]


def test_a_pod_that_waits_on_its_quota_adds_no_node_and_a_scale_up_pod_never_runs(cluster):
    cluster.add(sliced_node("old"))
    cluster.add_namespace("team")
    installation = install(cluster, L4 | {"replicas": 8}, namespaces={"default": {"quota": "20Gi"}})
    autoscaler = Autoscaler(cluster.api, {"burst": sliced_node})
    cluster.add(*(replica(f"pod-{index}") for index in range(4)))
    wait_until(lambda: sum(map(bool, cluster.placements().values())) == 2, "two pods to run")
    other = replica("other")
    other["metadata"]["namespace"] = "team"
    other["spec"]["nodeSelector"] = {"pool": "burst"}

    stays(lambda: not scale_up_pods(cluster) and not autoscaler.wanted(), "no node", for_s=3)
    cluster.add(other)

    (scale_up,) = wait_until(lambda: scale_up_pods(cluster), "a scale-up pod for the other team")
    assert autoscaler.wanted() == ["burst"]
    offered = installation.server.filter(scale_up, ["old"])
    assert not offered.passed and "never runs" in offered.refused["old"]
    assert "never runs" in installation.server.bind(scale_up, "old")
    metrics = installation.server.get("/metrics").text
    assert sum(map(int, re.findall(r"^slicefit_waiting_pods{.*} (\d+)", metrics, re.M))) == 3


def gated(cluster):
    return [pod for pod in cluster.api.list("Pod") if pod["spec"].get("schedulingGates")]


def whole_card(name):
    pod = plain_pod(name, {"memory": "10Gi"})
    pod["spec"]["containers"][0]["resources"] = {"limits": {GPU: 1}}
    return pod


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("make_node", "new_node", "make_pod", "pods_a_node"),
    [
        (sliced_node, {"replicas": 8}, replica, 2),
        (fraction_node, {"fractioning": True}, lambda name: tenant(name, cpu="7"), 2),
        (lambda name: nodes.whole(name, nodes.L4, **IN_POOL), {}, whole_card, 1),
    ],
    ids=["replicas", "fractions", "whole"],
)
def test_a_burst_from_zero_brings_only_the_nodes_that_its_quota_can_use(
    cluster, kind, make_node, new_node, make_pod, pods_a_node
):
    """No node has their resource or their CPU, so an autoscaler would count every one of them."""
    cluster.add(cpu_node("cpu"))
    install(cluster, L4 | new_node, namespaces={"default": {"quota": "24Gi"}})
    autoscaler = Autoscaler(cluster.api, {"burst": make_node}, kind)

    def running():
        return [name for name, node in cluster.placements().items() if node]

    for index in range(12):
        cluster.add(make_pod(f"pod-{index:02}"))
        autoscaler.scan()
    wait_until(autoscaler.scan, "a node to be asked for")
    cluster.keep(Kubelet(cluster.api, autoscaler.boot()))
    wait_until(lambda: autoscaler.scan() and len(running()) == pods_a_node, "the first to run")
    stays(lambda: autoscaler.scan() == ["burst"], "no second node", for_s=3)
    assert len(gated(cluster)) == 12 - pods_a_node

    cluster.api.delete("Pod", "pod-00")

    wait_until(lambda: f"pod-{pods_a_node:02}" in running(), "the next in line to run")
    assert (autoscaler.scan(), len(gated(cluster))) == (["burst"], 11 - pods_a_node)


def test_a_gated_pod_is_told_why_and_is_let_go_when_its_quota_is_raised(cluster):
    cluster.add(sliced_node("old"))
    installation = install(cluster, L4 | {"replicas": 8}, namespaces={"default": {"quota": "15Gi"}})
    cluster.place(replica("first"))
    cluster.add(replica("second"))

    cluster.wait_event("second", "default uses 10Gi of 15Gi")
    cluster.wait_event("second", "raise the quota")
    assert [pods.name_of(pod) for pod in gated(cluster)] == ["second"]
    flags = ["--kubeconfig", cluster.plane.kubeconfig()]
    answer = explain(flags, "second")
    assert (verdicts(answer), answer["blockers"]) == ({"old": "quota"}, [])
    assert any("slicefit.io/quota" in note for note in answer["notes"])
    assert "it waits for its quota" in slicefit.run("status", *flags).stdout

    installation.upgrade(policy={"pools": [POOL | {"newNode": L4 | {"replicas": 8}}]})

    cluster.wait_bound("second")


def test_a_pod_whose_gate_is_lifted_by_hand_is_still_held_by_its_quota(cluster):
    cluster.add(sliced_node("old"))
    install(cluster, L4 | {"replicas": 8}, namespaces={"default": {"quota": "15Gi"}})
    cluster.place(replica("first"))
    cluster.add(replica("embed-7"))
    (command,) = re.findall(
        r"^kubectl (patch .*)", (ROOT / "docs/autoscaling.md").read_text(), re.M
    )

    flags = [f"--kubeconfig={cluster.plane.kubeconfig()}", "--cache-dir", cluster.folder / "cache"]
    subprocess.run([tool("kubectl"), *flags, *shlex.split(command)], check=True)

    cluster.wait_refused("embed-7", "GPU memory quota")


def test_a_gate_outlasts_a_restart_and_waits_for_a_queue_s_own(cluster):
    cluster.add(sliced_node("old"))
    installation = install(cluster, L4 | {"replicas": 8}, namespaces={"default": {"quota": "15Gi"}})
    queued = replica("queued")
    queued["spec"]["schedulingGates"] = [{"name": "example.com/queue"}]
    gates = cluster.add(queued)["spec"]["schedulingGates"]
    assert gates == [{"name": "example.com/queue"}, {"name": "slicefit.io/quota"}]
    cluster.place(replica("first"))
    assert cluster.pod("queued")["spec"]["schedulingGates"] == gates
    cluster.api.patch("Pod", "queued", {"spec": {"schedulingGates": gates[1:]}})
    cluster.wait_event("queued", "default uses 10Gi of 15Gi")

    installation.server.kill()
    cluster.api.delete("Pod", "first")
    installation.serve()

    cluster.wait_bound("queued")


def test_cluster_autoscaler_passes_over_pods_whose_quota_is_lowered(cluster):
    """They are past the gate, which cannot be put back."""

    def delayed():
        return [
            pod for pod in cluster.api.list("Pod") if SCALE_UP_DELAY in pods.annotations_of(pod)
        ]

    cluster.add(cpu_node("cpu"))
    installation = install(cluster, L4 | {"replicas": 8})
    autoscaler = Autoscaler(cluster.api, {"burst": sliced_node})
    cluster.add(*(replica(f"pod-{index}") for index in range(20)))
    pool = POOL | {"newNode": L4 | {"replicas": 8}}

    installation.upgrade(policy={"pools": [pool], "namespaces": {"default": {"quota": "20Gi"}}})

    wait_until(lambda: len(delayed()) == 18, "the pods past the quota to be passed over")
    wait_until(lambda: autoscaler.wanted() == ["burst"], "one node to be wanted")
    for pod in cluster.api.list("Pod", "default"):
        if SCALE_UP_DELAY not in pods.annotations_of(pod):
            cluster.api.delete("Pod", pods.name_of(pod))
    wait_until(lambda: len(delayed()) == 16, "two more to come within the quota")
    assert autoscaler.scan() == ["burst"]

    autoscaler.boot()
    wait_until(lambda: sum(map(bool, cluster.placements().values())) == 2, "two pods to run")
    wait_until(lambda: not autoscaler.wanted(), "the rest to be passed over")
    stays(lambda: not scale_up_pods(cluster) and not autoscaler.wanted(), "no second node")


def test_without_the_block_an_autoscaler_evicts_replicas_that_have_nowhere_to_go(cluster):
    cluster.add(sliced_node("a"), sliced_node("b"))
    install(cluster, L4 | {"replicas": 8}, pool={"blockScaleDown": False})
    cluster.add(*(replica(f"pod-{index}") for index in range(4)))
    cluster.wait_settled(4)

    assert Autoscaler(cluster.api, {}).shrink() == "a"


def test_admission_chooses_a_device_of_a_pool_that_has_no_node(cluster):
    cluster.add(nodes.whole("t4", nodes.T4))
    install(cluster, {"gpu": "H100 HBM3", "mig": {"1g.10gb": 3, "3g.40gb": 1}} | SIZE)
    pod = plain_pod("zero", {"memory": "35Gi"}, nodeSelector={"pool": "burst"})

    admitted, warning = try_out(cluster, pod)

    assert (gpus_of(admitted), warning) == ({"nvidia.com/mig-3g.40gb": "1"}, "")
    assert try_out(cluster, workload("Deployment", pod))[1] == ""
    assert gpus_of(try_out(cluster, tenant("room-now", "9Gi"))[0]) == {GPU: "1"}
    assert "mig-3g.40gb on NVIDIA-H100" in denial(cluster, tenant("huge", "60Gi"))
    cluster.place(tenant("first", "9Gi"))
    assert pods.node_of(cluster.pod("first")) == "t4"
    assert gpus_of(try_out(cluster, tenant("next", "9Gi"))[0]) == {"nvidia.com/mig-1g.10gb": "1"}

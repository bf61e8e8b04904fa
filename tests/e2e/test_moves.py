"""`serve` moving pods, with the real scheduler, controller manager and Eviction API."""

import re
from collections import Counter

import pytest

from harness import nodes, pods, slicefit
from harness.admission import workload
from harness.chart import install, plain_pod
from harness.fleet_kubelet import FleetKubelet, gpu_limits, is_ready
from harness.pods import GPU, name_of, node_of, uid_of
from harness.proxy import Proxy
from harness.wait import stays, wait_until

SMALL, MEDIUM, LARGE = (f"nvidia.com/mig-{name}" for name in ("1g.10gb", "2g.20gb", "3g.40gb"))
RUNNING = {"repack": {"running": True}}
TIMEOUT_S = 150
# Longer than a waiting pod is left to the scheduler, and a round of planning after that.
PATIENCE_S = 10


@pytest.fixture
def kubelet(cluster):
    cluster.controller_manager()
    return cluster.keep(FleetKubelet(cluster.api))


def add_serving_pool(cluster, h100_count=2):
    """Eight A100 nodes with two 3g.40gb slices and smaller ones, H100s with four, and 32 whole."""
    balanced = {"1g.10gb": 4, "2g.20gb": 2, "3g.40gb": 2}
    options = {"taints": [nodes.GPU_TAINT]}
    cluster.api.create_all(
        [nodes.mig_mixed(f"a100-{i}", balanced, nodes.A100_80GB, 2, **options) for i in range(8)]
        + [
            nodes.mig_mixed(f"h100-{i}", {"3g.40gb": 4}, nodes.H100, 2, **options)
            for i in range(h100_count)
        ]
        + [nodes.whole(f"train-{i}", nodes.H100, 8, **options) for i in range(4)]
    )


def deployment(name, replicas, *arguments, kind="Deployment", **options):
    return workload(kind, plain_pod(name, *arguments, **options), replicas=replicas)


def pods_of(cluster, app=None):
    return cluster.api.list("Pod", "default", labelSelector=f"app={app}" if app else "")


def wait_created(cluster, count):
    return wait_until(lambda: len(found := pods_of(cluster)) == count and found, f"{count} pods")


def wait_ready(cluster, app, count, devices=None):
    def ready():
        found = pods_of(cluster, app)
        given = sum(map(gpu_limits, found), Counter())
        assert len(found) == count == sum(map(is_ready, found)), (len(found), given)
        assert devices in (None, given), given
        return found

    return wait_until(ready, f"{count} pods of {app} to be ready", TIMEOUT_S)


def events(cluster, reason):
    return cluster.api.list("Event", fieldSelector=f"reason={reason}")


def metric(server, sample):
    (line,) = [line for line in server.get("/metrics").text.splitlines() if line.startswith(sample)]
    return float(line.split()[-1])


def set_policy(installation, policy):
    installation.upgrade(policy=policy)
    reloads = 'slicefit_policy_reloads_total{result="applied"}'
    wait_until(lambda: metric(installation.server, reloads), "the policy to be read again")


def test_a_rolling_update_that_spilled_is_named_and_then_put_back_on_slices(cluster, kubelet):
    """Other pods have ten of the 32 slices, so the 22 replicas fill the pool."""
    add_serving_pool(cluster, h100_count=4)
    installation = install(cluster)
    cluster.add(deployment("other", 10, {"memory": "35Gi", "movable": "false"}))
    others = set(map(uid_of, wait_ready(cluster, "other", 10, {LARGE: 10})))
    cluster.add(deployment("vllm", 22, {"memory": "35Gi"}))
    wait_ready(cluster, "vllm", 22, {LARGE: 22})
    template = {"metadata": {"annotations": {"release": "2"}}}
    cluster.api.patch("Deployment", "vllm", {"spec": {"template": template}})
    wait_until(
        lambda: all("release" in pods.annotations_of(pod) for pod in pods_of(cluster, "vllm")),
        "the update",
        TIMEOUT_S,
    )
    updated = wait_ready(cluster, "vllm", 22)
    spilled = sum(gpu_limits(pod)[GPU] for pod in updated)
    assert spilled >= 6

    (event,) = wait_until(lambda: events(cluster, "GPUOversized"), "the Event")
    assert "Deployment/vllm wastes" in event["message"]
    assert f"with {spilled} of its 22 pods" in event["message"]
    status = slicefit.run("status", "--kubeconfig", cluster.plane.kubeconfig()).stdout
    most = re.search(r"WASTES MOST.*\ndefault/vllm +Deployment .* ([\d.]+)Gi\n", status)
    assert most and float(most[1]) > 40 * spilled, status
    assert set(map(uid_of, pods_of(cluster, "vllm"))) == set(map(uid_of, updated))

    ready_counts = []
    kubelet.watchers.append(
        lambda found: ready_counts.append(
            sum(is_ready(pod) for pod in found if uid_of(pod) not in others)
        )
    )
    set_policy(installation, {"repack": {"running": True, "maxMovesPerHour": 22}})
    wait_ready(cluster, "vllm", 22, {LARGE: 22})
    assert min(ready_counts) == 21
    assert metric(installation.server, 'slicefit_moves_total{kind="smaller-device"}') == spilled
    moved = events(cluster, "Moved")
    assert len(moved) == spilled and "a 3g.40gb slice is enough" in moved[0]["message"]


def test_replicas_that_must_be_apart_all_run_with_the_default_policy(cluster, kubelet):
    """Eight nodes have the smallest slice, and ten pods are admitted before any is bound."""
    add_serving_pool(cluster)
    installation = install(cluster, schedule=False)
    term = {
        "labelSelector": {"matchLabels": {"app": "ha"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.add(deployment("ha", 10, {"memory": "8Gi"}, affinity=apart))
    wait_created(cluster, 10)
    installation.schedule()
    assert len(set(map(node_of, wait_ready(cluster, "ha", 10)))) == 10


def test_a_waiting_replica_is_made_again_for_another_device_but_no_other_pod(cluster, kubelet):
    cluster.add(
        nodes.mig_mixed("small", {"1g.10gb": 7}, nodes.A100_80GB),
        nodes.mig_mixed("medium", {"2g.20gb": 6}, nodes.A100_80GB, 2),
    )
    installation = install(cluster, schedule=False)
    wants = {"memory": "8Gi"}
    cluster.add(
        deployment("web", 2, wants),
        deployment("db", 1, wants, kind="StatefulSet"),
        workload("Job", plain_pod("job", wants)),
        plain_pod("bare", wants),
    )
    before = wait_created(cluster, 5)
    assert sum(map(gpu_limits, before), Counter()) == {SMALL: 5}
    cluster.api.patch("Node", "small", {"spec": {"unschedulable": True}})
    installation.schedule()

    wait_ready(cluster, "web", 2, {MEDIUM: 2})
    wait_ready(cluster, "db", 1, {MEDIUM: 1})
    kept = {uid_of(pod) for pod in before if pod["metadata"]["labels"]["app"] in ("job", "bare")}
    assert kept < set(map(uid_of, pods_of(cluster)))
    assert metric(installation.server, 'slicefit_moves_total{kind="other-device"}') == 3


def pin(cluster, app, node, replicas, manifest=None):
    """Runs pods of one GPU on a node that nothing but a passing cordon has tied them to."""
    others = [name for name in map(name_of, cluster.api.list("Node")) if name != node]
    for is_cordoned in (True, False):
        for name in others:
            cluster.api.patch("Node", name, {"spec": {"unschedulable": is_cordoned}})
        if is_cordoned:
            cluster.add(manifest or deployment(app, replicas, {"modes": "whole"}, {GPU: 1}))
            assert set(map(node_of, wait_ready(cluster, app, replicas))) == {node}


def test_a_job_of_eight_gpus_runs_after_the_fewest_moves(cluster, kubelet):
    cluster.add(*(nodes.whole(f"train-{i}", nodes.H100, 8) for i in range(4)))
    installation = install(cluster)
    pin(cluster, "three", "train-0", 3)
    pin(cluster, "two", "train-1", 2)
    pin(cluster, "four", "train-2", 4)
    # One move would do here, were it not a Job's pod.
    pin(
        cluster,
        "one",
        "train-3",
        1,
        workload("Job", plain_pod("one", {"modes": "whole"}, {GPU: 1})),
    )
    cluster.add(workload("Job", plain_pod("big", {"modes": "whole"}, {GPU: 8})))
    stays(lambda: not events(cluster, "Moved"), "by default no running pod moves", PATIENCE_S)

    # With `spread`, no node is emptied for its own sake.
    set_policy(installation, RUNNING | {"scoring": {"strategy": "spread"}})
    assert node_of(wait_ready(cluster, "big", 1)[0]) == "train-1"
    wait_ready(cluster, "two", 2)
    moved = events(cluster, "Moved")
    assert [event["involvedObject"]["name"][:4] for event in moved] == ["two-", "two-"]
    assert "to make room for default/big" in moved[0]["message"]
    assert not kubelet.rejected


def test_a_replacement_gets_the_kept_place_though_admission_would_choose_its_old_one(
    cluster, kubelet
):
    """A StatefulSet's replacement comes after the pod has gone, and its slice is the best fit."""
    cluster.add(
        nodes.mig_mixed("slices", {"3g.40gb": 2}, nodes.A100_80GB),
        nodes.whole("cards", nodes.H100, 1),
    )
    install(cluster, policy=RUNNING)
    cluster.add(deployment("db", 1, {"memory": "35Gi"}, kind="StatefulSet"))
    wait_ready(cluster, "db", 1, {LARGE: 1})
    cluster.add(plain_pod("pair", {"modes": "mig"}, {LARGE: 2}))
    wait_ready(cluster, "pair", 1)
    wait_ready(cluster, "db", 1, {GPU: 1})
    assert len(events(cluster, "Moved")) == 1


def test_budgets_and_unready_pods_hold_moves_back_and_a_cluster_at_rest_is_left_so(
    cluster, kubelet
):
    cluster.add(nodes.whole("cards", nodes.H100, 8))
    proxy = cluster.start(Proxy(cluster.plane))
    wants = {"memory": "35Gi"}
    installation = install(cluster, policy=RUNNING)
    kubelet.is_unwell = lambda pod: name_of(pod) == "sick-1"
    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "guarded"}}}
    cluster.add(
        {"kind": "PodDisruptionBudget", "metadata": {"name": "guarded"}, "spec": budget},
        deployment("guarded", 2, wants),
        deployment("sick", 2, wants, kind="StatefulSet"),
        deployment("still", 1, wants | {"movable": "false"}),
        deployment("free", 1, wants),
        workload("Job", plain_pod("job", wants)),
        plain_pod("bare", wants),
    )
    wait_until(lambda: sum(map(is_ready, pods_of(cluster))) == 7, "all but one to be ready")
    before = wait_created(cluster, 8)
    cluster.add(nodes.mig_mixed("slices", {"3g.40gb": 8}, nodes.A100_80GB, 4))
    (replacement,) = wait_ready(cluster, "free", 1, {LARGE: 1})
    at_rest = {uid_of(pod) for pod in before if not name_of(pod).startswith("free")}
    at_rest.add(uid_of(replacement))

    installation.server.stop()
    server = cluster.serve(kubeconfig=proxy.kubeconfig(), policy=RUNNING)
    writes = "create patch delete bind evict get"
    at_start = wait_until(lambda: proxy.calls("get", "limitranges"), "it to look for old holds")
    stays(lambda: proxy.calls(writes) == at_start[:1], "no call but its watches", PATIENCE_S)
    assert set(map(uid_of, pods_of(cluster))) == at_rest
    server.stop()

    installation.serve()
    cluster.api.patch("PodDisruptionBudget", "guarded", {"spec": {"minAvailable": 1}})
    kubelet.is_unwell = lambda pod: False
    wait_ready(cluster, "guarded", 2, {LARGE: 2})
    wait_ready(cluster, "sick", 2, {LARGE: 2})
    assert len(at_rest & set(map(uid_of, pods_of(cluster)))) == 4

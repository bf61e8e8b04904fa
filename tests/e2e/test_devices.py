"""Whole cards and MIG slices: nvidia.com/gpu may mean either, or a share of either."""

import pytest

from harness import nodes
from harness.pods import GPU, container, gpu_pod, node_of, pod, refusal_of
from harness.wait import wait_until


def test_a_model_takes_the_smallest_device_that_holds_it(cluster):
    cluster.add(
        nodes.whole("whole"),
        nodes.mig_single("small", "1g.5gb", instances=7),
        nodes.mig_single("medium", "3g.20gb", instances=2),
    )
    cluster.schedule()
    placed = [node_of(cluster.place(gpu_pod(name, {"memory": "16Gi"}))) for name in "abc"]
    assert placed == ["medium", "medium", "whole"]
    cluster.refuse(gpu_pod("d", {"memory": "16Gi"}), saying="memory")


@pytest.mark.parametrize(
    "wants, allowed",
    [
        ({}, "whole mig time-slicing mps sliced-mig"),
        ({"modes": "whole"}, "whole"),
        ({"modes": "MIG, Whole"}, "whole mig"),
        ({"modes": "sm-sharing"}, "mps"),
        ({"isolation": "hardware"}, "whole mig"),
        ({"isolation": "memory"}, "whole mig mps"),
        ({"compute": "3/7"}, "whole mig"),
        ({"compute": "4/7"}, "whole"),
        ({"profile": "3g.20gb", "isolation": "hardware"}, "mig"),
        ({"fraction": "50%", "isolation": "memory"}, "whole mig"),
        ({"memory": "20Gi"}, "whole time-slicing"),
    ],
    ids=str,
)
def test_a_pod_passes_only_where_it_gets_what_it_asked_for(cluster, wants, allowed):
    fleet = {
        "whole": nodes.whole("whole"),
        "mig": nodes.mig_single("mig", "3g.20gb", instances=2),
        "time-slicing": nodes.time_sliced("time-slicing"),
        "mps": nodes.mps("mps"),
        "sliced-mig": nodes.mig_single("sliced-mig", "3g.20gb", instances=2, replicas=2),
    }
    cluster.add(*fleet.values())
    answer = cluster.serve().filter(cluster.add(gpu_pod("p", wants)), list(fleet))
    assert sorted(answer.passed) == sorted(allowed.split())
    assert sorted(answer.passed + list(answer.refused)) == sorted(fleet)


@pytest.mark.parametrize("wants", [{"modes": "whole"}, {"isolation": "hardware"}], ids=str)
def test_a_pod_that_wants_its_own_device_waits_rather_than_take_a_replica(cluster, wants):
    cluster.add(nodes.whole("whole"), nodes.time_sliced("sliced"), nodes.mps("mps"))
    cluster.schedule()
    assert node_of(cluster.place(gpu_pod("first", wants))) == "whole"
    cluster.refuse(gpu_pod("second", wants))


def test_a_pod_that_needs_enforced_memory_is_told_that_time_slicing_enforces_nothing(cluster):
    cluster.add(nodes.time_sliced("sliced"), nodes.mig_single("mig", "3g.20gb", instances=2))
    asking = cluster.add(gpu_pod("p", {"memory": "8Gi", "isolation": "memory"}))
    answer = cluster.serve().filter(asking, ["sliced", "mig"])
    assert answer.passed == ["mig"]
    assert "enforce" in answer.refused["sliced"]


def test_models_match_by_whole_words(cluster):
    cards = {"a10": nodes.A10, "a10g": nodes.A10G, "a100": nodes.A100_40GB, "h100": nodes.H100}
    cluster.add(*(nodes.whole(name, card) for name, card in cards.items()))
    server = cluster.serve()

    def matching(models):
        return [name for name in cards if server.accepts(gpu_pod("p", {"models": models}), name)]

    assert matching("A10") == ["a10"]
    assert matching("a100, H100") == ["a100", "h100"]


def test_engines_tell_slices_apart(cluster):
    cluster.add(nodes.mig_single("small", "1g.5gb", 7), nodes.mig_single("large", "2g.10gb", 3))
    cluster.schedule()
    assert node_of(cluster.place(gpu_pod("video", {"engines": "decoder"}))) == "large"
    cluster.refuse(gpu_pod("streamer", {"engines": "encoder"}), saying="engine")


def test_a_named_mig_resource_is_checked_against_the_declared_memory(cluster):
    cluster.add(nodes.mig_mixed("a100", {"1g.5gb": 2, "3g.20gb": 1}))
    cluster.schedule()
    cluster.refuse(pod("big", {"memory": "5Gi"}, {"nvidia.com/mig-1g.5gb": 1}), saying="memory")
    cluster.place(pod("fits", {"memory": "4864Mi"}, {"nvidia.com/mig-1g.5gb": 1}))


def test_gke_nodes_are_read_from_their_own_labels(cluster):
    cluster.add(
        nodes.gke("whole", "nvidia-tesla-a100", units=2),
        nodes.gke("cut", "nvidia-tesla-a100", units=7, partition="1g.5gb"),
    )
    cluster.schedule()
    assert node_of(cluster.place(gpu_pod("small", {"memory": "4Gi"}))) == "cut"
    assert node_of(cluster.place(gpu_pod("large", {"memory": "39Gi"}))) == "whole"


def test_a_node_without_gpu_labels_serves_only_plain_requests(cluster):
    cluster.add(nodes.node("bare", resources={GPU: 2}))
    cluster.schedule()
    cluster.refuse(gpu_pod("sized", {"memory": "1Gi"}))
    cluster.place(pod("plain", resources={GPU: 2}))


def test_init_containers_reuse_devices_and_sidecars_do_not(cluster):
    cluster.add(nodes.whole("one-card"))
    server = cluster.serve()
    init = container("warm-up", {GPU: 1})
    sidecar = container("agent", {GPU: 1}, restartPolicy="Always")
    assert server.accepts(gpu_pod("p", initContainers=[init]), "one-card")
    assert not server.accepts(gpu_pod("p", initContainers=[sidecar]), "one-card")


def test_a_node_offers_nothing_while_its_mig_layout_changes(cluster):
    state = "nvidia.com/mig.config.state"
    cluster.add(nodes.mig_single("a100", "1g.5gb", 7, labels={state: "pending"}))
    cluster.schedule()
    cluster.refuse(gpu_pod("p"), saying="MIG")
    cluster.api.patch("Node", "a100", {"metadata": {"labels": {state: "success"}}})
    cluster.wait_bound("p")


def test_a_failed_mig_change_leaves_the_node_usable(cluster):
    labels = {"nvidia.com/mig.config": "all-1g.5gb", "nvidia.com/mig.config.state": "failed"}
    cluster.add(nodes.whole("a10g", nodes.A10G, labels=labels))
    assert cluster.serve().accepts(gpu_pod("p", {"memory": "20Gi"}), "a10g")


def test_resources_left_over_from_old_layouts_are_not_sold(cluster):
    cluster.add(nodes.mig_mixed("stale", {"1g.5gb": 56, "7g.40gb": 8}, count=8, uncut=8))
    server = cluster.serve()
    resources = [GPU, "nvidia.com/mig-1g.5gb", "nvidia.com/mig-7g.40gb"]
    objections = [server.objection(pod("p", resources={name: 1}), "stale") for name in resources]
    assert all("contradict" in str(objection) for objection in objections), objections


def test_a_pod_waiting_for_a_node_is_placed_when_one_joins(cluster):
    cluster.add(nodes.whole("t4", nodes.T4))
    cluster.schedule()
    cluster.refuse(gpu_pod("large", {"memory": "30Gi"}))
    cluster.add(nodes.whole("a100"))
    assert node_of(cluster.wait_bound("large")) == "a100"


def test_a_deleted_node_that_returns_still_carries_its_pods(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.schedule()
    cluster.place(gpu_pod("first", {"memory": "16Gi"}))
    small = gpu_pod("small", {"memory": "1Gi"})

    cluster.api.delete("Node", "a10g")
    wait_until(lambda: not server.accepts(small, "a10g"), "the node to go")
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    wait_until(lambda: server.accepts(small, "a10g"), "the node to return")
    cluster.add(gpu_pod("second", {"memory": "16Gi"}))
    wait_until(lambda: "memory" in str(refusal_of(cluster.pod("second"))), "a refusal for memory")

"""Time-slice and MPS replicas: the kubelet picks the card, so slicefit plans for the worst."""

import pytest

from harness import nodes
from harness.pods import GPU, container, gpu_pod, pod
from harness.wait import stays, wait_until

NO_RESERVE = {"memory": {"reserved": "0Mi"}}


def model(name, memory="16Gi", **options):
    return gpu_pod(name, {"memory": memory}, **options)


@pytest.mark.parametrize("departure", ["deleted", "Succeeded", "Failed"])
def test_an_a100_takes_two_models_and_the_third_once_one_leaves(cluster, departure):
    cluster.add(nodes.time_sliced("a100", nodes.A100_40GB, replicas=4))
    cluster.schedule()
    cluster.place(model("first"))
    cluster.place(model("second"))
    cluster.refuse(model("third"), saying="memory")

    if departure == "deleted":
        cluster.api.delete("Pod", "first")
    else:
        cluster.set_status("first", phase=departure)
    cluster.wait_bound("third")


def test_an_a10g_takes_one_model(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G, replicas=4))
    cluster.schedule()
    cluster.place(model("first"))
    cluster.refuse(model("second"), saying="memory")


def test_a_terminating_pod_keeps_its_memory_until_it_is_gone(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    cluster.schedule()
    cluster.place(model("first"))
    cluster.api.delete("Pod", "first", grace_s=600)
    cluster.refuse(model("second"), saying="memory")
    stays(lambda: cluster.placements()["second"] is None, "the second model waits")

    cluster.api.delete("Pod", "first")
    cluster.wait_bound("second")


def test_a_burst_never_overfills_a_time_sliced_card(cluster):
    cluster.add(*(nodes.time_sliced(f"a100-{n}", replicas=8) for n in range(3)))
    cluster.schedule()
    cluster.api.create_all(model(f"model-{n}") for n in range(12))
    cluster.wait_settled(bound=6)
    placed = sorted(filter(None, cluster.placements().values()))
    assert placed == ["a100-0", "a100-0", "a100-1", "a100-1", "a100-2", "a100-2"]


def test_pods_fit_whichever_cards_the_kubelet_gives_them(cluster):
    cluster.add(nodes.time_sliced("v100", nodes.V100, count=2))
    server = cluster.schedule(policy=NO_RESERVE)
    cluster.place(model("first", "10Gi"))
    cluster.place(model("second", "10Gi"))
    # Admitted after a third pod, the two could end up on one card.
    cluster.refuse(model("third", "6Gi"), saying="memory")

    for name in ("first", "second"):
        cluster.set_status(name, startTime="2026-01-01T00:00:00Z")
    # Now they are apart. A third lands beside one of them, and nobody knows which.
    cluster.wait_bound("third")
    cluster.set_status("third", phase="Succeeded")
    wait_until(lambda: server.accepts(model("next", "6Gi"), "v100"), "the third to end")
    assert not server.accepts(model("next", "6145Mi"), "v100")


@pytest.mark.parametrize(
    "node, policy",
    [
        (nodes.time_sliced("node", nodes.L4, count=2), {"replicas": {"allocation": "any"}}),
        (nodes.gke("node", "nvidia-l4", units=8, sharing="time-sharing", clients=4), None),
    ],
    ids=["by-policy", "gke"],
)
def test_where_any_card_may_be_picked_all_pods_must_fit_one(cluster, node, policy):
    cluster.add(node)
    cluster.schedule(policy=policy)
    cluster.place(model("first", "16Gi"))
    cluster.refuse(model("second", "16Gi"), saying="memory")
    cluster.place(model("small", "4Gi"))


@pytest.mark.parametrize("undeclared, room", [("share", "12Gi"), ("whole", None)])
def test_a_pod_that_declares_no_memory_is_charged_by_policy(cluster, undeclared, room):
    cluster.add(nodes.time_sliced("v100", nodes.V100, replicas=4))
    server = cluster.schedule(policy={"memory": {"reserved": "0Mi", "undeclared": undeclared}})
    cluster.place(gpu_pod("plain"))
    assert server.accepts(model("next", room or "1Mi"), "v100") == (room is not None)
    assert not server.accepts(model("next", "12289Mi"), "v100")


def test_policy_can_insist_on_declared_memory(cluster):
    cluster.add(nodes.time_sliced("v100", nodes.V100))
    cluster.schedule(policy={"memory": {"undeclared": "refuse"}})
    cluster.refuse(gpu_pod("plain"), saying="slicefit.io/memory")
    cluster.place(model("declared", "4Gi"))


def test_equal_shares_fill_every_replica(cluster):
    cluster.add(nodes.time_sliced("t4", nodes.T4, count=2, replicas=7))
    cluster.schedule()
    cluster.api.create_all(gpu_pod(f"notebook-{n}") for n in range(14))
    cluster.wait_settled(bound=14)


def test_overcommit_stretches_a_card_but_no_single_pod(cluster):
    cluster.add(nodes.time_sliced("v100", nodes.V100))
    server = cluster.schedule(policy={"memory": {"reserved": "0Mi", "overcommit": 1.5}})
    assert not server.accepts(model("larger-than-the-card", "20Gi"), "v100")
    cluster.place(model("first", "12Gi"))
    cluster.place(model("second", "12Gi"))
    cluster.refuse(model("third", "1Gi"), saying="memory")


def test_renamed_replicas_are_accounted_too(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G, renamed=True))
    cluster.schedule()
    cluster.place(pod("first", {"memory": "16Gi"}, {f"{GPU}.shared": 1}))
    cluster.refuse(pod("second", {"memory": "16Gi"}, {f"{GPU}.shared": 1}), saying="memory")


def test_a_time_sliced_mig_slice_holds_only_its_real_size(cluster):
    cluster.add(nodes.mig_mixed("a100", {"1g.10gb": 1}, nodes.A100_80GB, replicas=4))
    cluster.schedule()
    slice_resource = {"nvidia.com/mig-1g.10gb": 1}
    cluster.api.create_all(pod(f"small-{n}", {"memory": "4Gi"}, slice_resource) for n in range(3))
    cluster.wait_settled(bound=2)


def test_each_container_is_an_entry_of_its_own(cluster):
    cluster.add(nodes.time_sliced("v100", nodes.V100, replicas=4))
    server = cluster.schedule(policy=NO_RESERVE)
    cluster.place(pod("pair", containers=[container(name, {GPU: 1}) for name in ("a", "b")]))
    assert server.accepts(model("next", "8Gi"), "v100")
    assert not server.accepts(model("next", "8193Mi"), "v100")


def test_an_mps_replica_is_capped_at_its_share(cluster):
    cluster.add(nodes.mps("a100", replicas=4))
    server = cluster.serve()
    assert server.accepts(gpu_pod("p", {"memory": "9Gi", "isolation": "memory"}), "a100")
    assert not server.accepts(model("p", "11Gi"), "a100")


def test_a_container_may_not_ask_for_two_mps_replicas(cluster):
    cluster.add(nodes.mps("a100", replicas=10))
    cluster.schedule()
    cluster.refuse(pod("greedy", resources={GPU: 2}), saying="one replica")


def test_two_replicas_are_allowed_by_policy_but_are_never_two_devices(cluster):
    cluster.add(nodes.time_sliced("a100", count=4))
    server = cluster.serve(policy={"replicas": {"allowMultiple": True}})
    assert server.accepts(pod("p", resources={GPU: 2}), "a100")
    assert not server.accepts(pod("p", {"count": 2}, {GPU: 2}), "a100")

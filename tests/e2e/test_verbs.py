"""The conversation with kube-scheduler: filter, prioritize and bind."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import nodes
from harness.pods import (
    DEVICE_PREFIX,
    GPU,
    PLACEMENT,
    annotations_of,
    cards_of,
    fraction_pod,
    gpu_pod,
    name_of,
    node_of,
    pod,
)
from harness.wait import stays, wait_until

LARGE = {"memory": "16Gi"}


def attempts(scheduler):
    metrics = scheduler.client.request("GET", "/metrics").text
    return sum(map(int, re.findall(r"^scheduler_schedule_attempts_total\S* (\d+)", metrics, re.M)))


def test_filter_passes_every_fit_and_prioritize_names_one_winner(cluster):
    names = [f"a100-{n}" for n in range(4)]
    cluster.add(*map(nodes.whole, names))
    server = cluster.serve()
    asking = cluster.add(gpu_pod("p", LARGE))
    assert server.filter(asking, names).passed == names
    best, *rest = sorted(server.prioritize(asking, names).values(), reverse=True)
    assert best == 10
    assert all(score in range(10) for score in rest)


def test_preferred_affinity_beats_the_better_fit(cluster):
    cluster.add(nodes.mig_single("snug", "3g.20gb", 2), nodes.whole("roomy", nodes.H100))
    cluster.schedule()
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["roomy"]}
    preference = {"weight": 1, "preference": {"matchExpressions": [term]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
    assert node_of(cluster.place(gpu_pod("choosy", LARGE, affinity=affinity))) == "roomy"
    cluster.api.delete("Pod", "choosy")
    assert node_of(cluster.place(gpu_pod("easy", LARGE))) == "snug"


@pytest.mark.parametrize(("scheduler", "winner"), [("slicefit", "busy"), ("other", "empty")])
def test_an_empty_node_is_kept_only_if_no_other_scheduler_would_fill_it(cluster, scheduler, winner):
    cluster.add(nodes.whole("empty", count=8), nodes.whole("busy", count=8))
    cluster.add(pod("web", resources={"cpu": 52}, nodeName="busy", schedulerName=scheduler))
    cluster.add(*(pod(f"large-{n}", resources={GPU: 8, "cpu": 48}) for n in range(5)))
    small = cluster.add(*(pod(f"small-{n}", resources={GPU: 1, "cpu": 4}) for n in range(20)))
    assert cluster.serve().prioritize(small, ["empty", "busy"])[winner] == 10


def test_the_scheduler_may_send_whole_nodes(cluster):
    cluster.add(nodes.whole("t4", nodes.T4), nodes.whole("a100"))
    cluster.add(nodes.mig_single("snug", "3g.20gb", 2))
    config = cluster.scheduler_config(cluster.serve().url)
    config["extenders"][0]["nodeCacheCapable"] = False
    cluster.scheduler(config)
    assert node_of(cluster.place(gpu_pod("fits", LARGE))) == "snug"
    cluster.refuse(gpu_pod("too-large", {"memory": "80Gi"}), saying="memory")


def test_the_only_node_that_fits_among_300_is_found_at_the_first_try(cluster):
    cluster.api.create_all(nodes.whole(f"t4-{n}", nodes.T4) for n in range(299))
    cluster.add(nodes.whole("the-last"))
    scheduler = cluster.scheduler(cluster.scheduler_config(cluster.serve().url))
    assert node_of(cluster.place(gpu_pod("p", LARGE))) == "the-last"
    wait_until(lambda: attempts(scheduler), "the attempt to be counted")
    assert attempts(scheduler) == 1


def test_refusals_group_by_cause_and_make_no_hot_loop(cluster):
    cluster.api.create_all(nodes.time_sliced(f"l4-{n}", nodes.L4) for n in range(60))
    cluster.api.create_all(nodes.time_sliced(f"a10g-{n}", nodes.A10G) for n in range(40))
    cluster.api.create_all(
        gpu_pod(f"filler-{n}", {"memory": f"{9000 + 100 * n}Mi"}, nodeName=f"a10g-{n}")
        for n in range(40)
    )
    scheduler = cluster.scheduler(cluster.scheduler_config(cluster.serve().url))

    message = cluster.refuse(gpu_pod("p", LARGE | {"models": "A10G"}))
    reasons = dict(
        re.findall(r" (\d+) ([^,]+)", re.search("available:(.*?)preemption:", message)[1])
    )
    assert reasons.keys() == {"40", "60"}, message
    assert "model" in reasons["60"]
    assert "memory" in reasons["40"]
    stays(lambda: attempts(scheduler) <= 3, "the scheduler leaves the pod alone", for_s=2)


def test_binds_alone_keep_a_burst_within_the_cards(cluster):
    cluster.add(nodes.dedicated("dgx", count=8))
    server = cluster.serve()
    burst = cluster.api.create_all(fraction_pod(f"p-{n}", {"fraction": "0.5"}) for n in range(17))
    for asking in burst:
        server.filter(asking, ["dgx"])
    with ThreadPoolExecutor(len(burst)) as pool:
        errors = list(pool.map(lambda asking: server.bind(asking, "dgx"), burst))

    assert errors.count("") == 16
    placed = [pod for pod in cluster.api.list("Pod") if node_of(pod)]
    assert list(Counter(cards_of(pod)[0] for pod in placed).values()) == [2] * 8


def test_a_hold_ends_by_itself_and_bind_ignores_it(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.serve()
    dropped, other = (cluster.add(gpu_pod(name, LARGE)) for name in ("dropped", "other"))
    assert server.filter(dropped, ["a10g"]).passed == ["a10g"]
    wait_until(lambda: server.accepts(other, "a10g"), "the hold to end")

    server.filter(dropped, ["a10g"])
    assert server.bind(other, "a10g") == ""
    assert "memory" in server.bind(dropped, "a10g")


def test_binding_twice_charges_once(cluster):
    cluster.add(nodes.time_sliced("a100"), nodes.time_sliced("elsewhere"))
    server = cluster.serve()
    asking = cluster.add(gpu_pod("p", LARGE))
    assert [server.bind(asking, "a100") for _ in range(2)] == ["", ""]
    assert server.bind(asking, "elsewhere") != ""
    assert server.accepts(gpu_pod("next", {"memory": "23Gi"}), "a100")
    assert not server.accepts(gpu_pod("next", {"memory": "24Gi"}), "a100")
    assert server.accepts(gpu_pod("next", {"memory": "39Gi"}), "elsewhere")


def test_a_bind_whose_name_and_uid_disagree_changes_nothing(cluster):
    cluster.add(nodes.time_sliced("a100"))
    server = cluster.serve()
    bound, waiting, other = (cluster.add(gpu_pod(name, LARGE)) for name in "abc")
    assert server.bind(bound, "a100") == ""

    for named, uid_of in [(waiting, bound), (bound, waiting), (waiting, other)]:
        confused = {"metadata": named["metadata"] | {"uid": uid_of["metadata"]["uid"]}}
        assert server.bind(confused, "a100") != "", (name_of(named), name_of(uid_of))
    assert cluster.placements() == {"a": "a100", "b": None, "c": None}
    assert server.accepts(gpu_pod("next", {"memory": "23Gi"}), "a100")
    assert not server.accepts(gpu_pod("next", {"memory": "24Gi"}), "a100")


def test_bind_judges_the_pod_as_it_is_now(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.serve()
    asking = cluster.add(gpu_pod("p", LARGE))
    assert server.filter(asking, ["a10g"]).passed == ["a10g"]
    cluster.api.patch("Pod", "p", {"metadata": {"annotations": {"slicefit.io/memory": "30Gi"}}})
    assert server.bind(asking, "a10g") != ""
    assert cluster.placements() == {"p": None}


def test_a_bind_for_a_vanished_pod_or_node_keeps_nothing(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.serve()
    asking = cluster.add(gpu_pod("p", LARGE))
    assert server.bind(asking, "no-such-node") != ""
    server.filter(asking, ["a10g"])
    cluster.api.delete("Pod", "p")
    assert server.bind(asking, "a10g") != ""
    wait_until(lambda: server.accepts(gpu_pod("next", LARGE), "a10g"), "the card to be free")


def test_a_copied_record_on_an_unbound_pod_means_nothing(cluster):
    cluster.add(nodes.dedicated("a100", count=2))
    cluster.schedule()
    original = cluster.place(fraction_pod("original", {"fraction": "0.75"}))
    # As `kubectl get -o yaml | kubectl create -f -` would, once the node name is taken out.
    copy = cluster.place(fraction_pod("copy", annotations=annotations_of(original)))
    assert cards_of(copy) != cards_of(original)
    assert cards_of(copy)[0] in annotations_of(copy)[PLACEMENT]


def test_pods_that_another_scheduler_placed_are_charged(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.serve()
    cluster.stock_scheduler()
    cluster.place(gpu_pod("foreign", LARGE, schedulerName="default-scheduler"))
    wait_until(lambda: not server.accepts(gpu_pod("next", LARGE), "a10g"), "the charge")
    assert server.accepts(gpu_pod("next", {"memory": "5Gi"}), "a10g")


def test_a_foreign_fraction_is_charged_from_the_operators_keys(cluster):
    keys = {
        "nvidia.com/container.app.gpu-memory.request": "30Gi",
        "nvidia.com/container.app.gpus.devices": DEVICE_PREFIX + nodes.card_uuid("a100", 0),
        PLACEMENT: "{not a record",
    }
    cluster.add(nodes.dedicated("a100"), pod("foreign", annotations=keys, nodeName="a100"))
    server = cluster.serve()
    assert server.accepts(fraction_pod("next", {"memory": "9Gi"}), "a100")
    assert not server.accepts(fraction_pod("next", {"memory": "10Gi"}), "a100")


def test_a_grant_is_fixed_at_bind_even_across_a_restart(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    server = cluster.serve()
    assert server.bind(cluster.add(gpu_pod("p", LARGE)), "a10g") == ""
    cluster.api.patch("Pod", "p", {"metadata": {"annotations": {"slicefit.io/memory": "1Gi"}}})
    stays(lambda: not server.accepts(gpu_pod("next", LARGE), "a10g"), "the grant stands", 0.5)
    server.kill()
    server.start()
    assert not server.accepts(gpu_pod("next", LARGE), "a10g")


def test_a_pod_recreated_under_the_same_name_is_a_new_pod(cluster):
    cluster.add(nodes.time_sliced("a10g", nodes.A10G))
    cluster.schedule()
    for _ in range(5):
        cluster.place(gpu_pod("stateful-0", LARGE))
        cluster.api.delete("Pod", "stateful-0")

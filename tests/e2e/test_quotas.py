"""Namespace quotas, in GPU memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import nodes
from harness.pods import GPU, container, fraction_pod, gpu_pod, on_node, pod
from harness.wait import wait_until


def quota(size, namespace="default"):
    return {"memory": {"reserved": "0Mi"}, "namespaces": {namespace: {"quota": size}}}


def test_every_card_of_a_pod_counts_and_the_team_is_told_the_figures(cluster):
    cluster.add(nodes.dedicated("a100", count=2))
    cluster.schedule(policy=quota("5Gi"))
    cluster.place(fraction_pod("wide", {"memory": "2Gi", "count": 2}))
    cluster.refuse(fraction_pod("next", {"memory": "2Gi"}), saying="quota")
    assert "4Gi" in cluster.wait_event("next", "5Gi")

    cluster.set_status("wide", phase="Succeeded")
    cluster.wait_bound("next")


@pytest.mark.parametrize(
    "node, asking, charged_mib",
    [
        (nodes.whole("node", count=2), pod("p", {"memory": "1Gi"}, {GPU: 2}), 2 * 40960),
        (nodes.mig_single("node", "3g.20gb", 2), gpu_pod("p", {"memory": "1Gi"}), 20096),
        (nodes.mig_mixed("node", {"1g.5gb": 7}), pod("p", {}, {"nvidia.com/mig-1g.5gb": 3}), 14592),
        (nodes.time_sliced("node"), gpu_pod("p", {"memory": "3Gi"}), 3072),
        (nodes.time_sliced("node", replicas=4), gpu_pod("p"), 10240),
        (nodes.mps("node", replicas=4), gpu_pod("p", {"memory": "1Gi"}), 10240),
        (nodes.dedicated("node"), fraction_pod("p", {"fraction": "1/8"}), 5120),
        (
            nodes.whole("node", count=2),
            gpu_pod("p", initContainers=[container("warm-up", {GPU: 2})]),
            2 * 40960,
        ),
    ],
    ids=["whole", "single", "mixed", "replica", "equal-share", "mps", "fraction", "init"],
)
def test_each_kind_of_offer_is_charged_what_it_takes(cluster, node, asking, charged_mib):
    cluster.add(node, nodes.dedicated("spare"))
    server = cluster.serve(policy=quota(f"{charged_mib + 100}Mi"))
    assert server.bind(cluster.add(asking), "node") == ""

    def only_the_rest_fits():
        assert server.accepts(fraction_pod("next", {"memory": "100Mi"}), "spare")
        assert "quota" in server.objection(fraction_pod("next", {"memory": "101Mi"}), "spare")

    only_the_rest_fits()
    server.kill()
    server.start()
    only_the_rest_fits()


def test_the_quota_is_exact_when_binds_to_different_nodes_race(cluster):
    names = [f"a100-{n}" for n in range(16)]
    cluster.api.create_all(map(nodes.dedicated, names))
    server = cluster.serve(policy=quota("10Gi"))
    burst = cluster.api.create_all(fraction_pod(name, {"memory": "2Gi"}) for name in names)
    with ThreadPoolExecutor(len(burst)) as pool:
        errors = list(pool.map(server.bind, burst, names))
    assert errors.count("") == 5
    assert all("quota" in error for error in errors if error)
    assert sum(map(bool, cluster.placements().values())) == 5


def test_each_namespace_has_its_own_quota_and_a_star_covers_the_rest(cluster):
    cluster.add(nodes.dedicated("a100"))
    cluster.schedule(policy={"namespaces": {"*": {"quota": "2Gi"}, "large": {"quota": "6Gi"}}})
    shares = {"red": 1, "blue": 1, "large": 3}
    for namespace in shares:
        cluster.add_namespace(namespace)
        cluster.api.create_all(
            fraction_pod(f"p-{n}", {"memory": "2Gi"}, namespace=namespace) for n in range(4)
        )
    for namespace, share in shares.items():
        cluster.wait_settled(share, namespace)
    cluster.place(pod("no-gpu", namespace="red"))


def test_a_team_near_its_quota_is_offered_only_the_devices_that_it_can_afford(cluster):
    cluster.add(nodes.whole("whole"), nodes.mig_single("slices", "1g.5gb", 7))
    server = cluster.serve(policy=quota("10Gi"))
    assert server.filter(cluster.add(gpu_pod("p")), ["whole", "slices"]).passed == ["slices"]


def test_a_device_of_unknown_size_is_no_way_around_a_quota(cluster):
    cluster.add(nodes.node("bare", resources={GPU: 8}))
    assert not cluster.serve(policy=quota("10Gi")).accepts(gpu_pod("p"), "bare")


def test_pods_of_other_schedulers_use_up_the_quota(cluster):
    cluster.add(nodes.whole("t4", nodes.T4, count=2))
    server = cluster.serve(policy=quota("20Gi"))
    cluster.add(gpu_pod("foreign", nodeName="t4", schedulerName="default-scheduler"))
    wait_until(lambda: not server.accepts(gpu_pod("next"), "t4"), "the charge")


def test_quota_freed_on_one_node_wakes_a_pod_that_wants_another(cluster):
    cluster.add(nodes.dedicated("here"), nodes.dedicated("there"))
    server = cluster.schedule(policy=quota("4Gi"))
    cluster.place(fraction_pod("first", {"memory": "4Gi"}, **on_node("here")))
    cluster.refuse(fraction_pod("second", {"memory": "4Gi"}, **on_node("there")), saying="quota")
    cluster.api.delete("Pod", "first")
    cluster.wait_bound("second")

    cluster.refuse(fraction_pod("third", {"memory": "4Gi"}), saying="quota")
    server.write_policy(quota("8Gi"))
    cluster.wait_bound("third")

"""Claims that slicefit allocates, through failed binds, crashes and fail-overs."""

import itertools
import random

import pytest

from chaos.slices import History
from harness import dra, isolation, pods
from harness import proxy as faults
from harness.control_plane import ControlPlane
from harness.dra_steps import (
    claims,
    place_by_hand,
    serve_behind_proxy,
    slice_pod,
)
from harness.replica import Replica, give_lease, leader_of, lease_flags
from harness.wait import wait_until

WHOLE = {"modes": "whole"}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("dra"), dra.APISERVER_FLAGS) as plane:
        yield plane


@pytest.fixture(autouse=True)
def device_classes(cluster):
    cluster.add(*dra.device_classes())


def leave_allocated_but_unbound(cluster, server, proxy, stored):
    """Returns the gate that holds the Binding. The server can no longer undo anything."""
    dra.wait_fenced(cluster)
    wait_until(lambda: server.filter(stored, ["n0"]).passed, "the node to be offered")
    gate = faults.Gate()
    proxy.on("bind", gate)
    proxy.on("patch delete", faults.answer(503))
    assert server.bind(stored, "n0") != ""
    assert gate.held and dra.devices_of(dra.claim_of(cluster.api, stored))
    return gate


def test_a_pods_own_claim_is_not_in_the_way_of_its_second_binding(cluster):
    cluster.add(*dra.dynamic_mig("n0"))
    stored = cluster.add(dra.admitted_pod("p", WHOLE))
    server, proxy = serve_behind_proxy(cluster)
    wait_until(lambda: server.filter(stored, ["n0"]).passed, "the node to be offered")

    def change_the_pod_first(call):
        cluster.api.patch("Pod", "p", {"metadata": {"labels": {"changed": "true"}}})
        call.relay()

    proxy.on("bind", change_the_pod_first, times=1)
    assert server.bind(stored, "n0") == ""
    assert [call.status for call in proxy.calls("bind")] == [409, 201]
    assert claims(cluster) == {"slicefit-p": [("n0", "gpu-0")]}


def test_a_kill_between_allocation_and_binding_leaves_nothing_behind(cluster):
    cluster.add(*dra.dynamic_mig("n0"))
    history = History(cluster.api)
    running, first, second = (
        cluster.add(slice_pod(name, "3g.40gb")) for name in ("running", "first", "second")
    )
    server, proxy = serve_behind_proxy(cluster)
    place_by_hand(server, running)
    late = leave_allocated_but_unbound(cluster, server, proxy, first)
    server.kill()

    server = cluster.serve("--dra", policy=dra.POLICY)
    place_by_hand(server, second)
    late.open()
    wait_until(lambda: all(call.status for call in late.held), "the late Binding's answer")
    assert cluster.placements() == {"running": "n0", "first": None, "second": "n0"}
    assert not claims(cluster).get("slicefit-first")
    assert "taken" in server.bind(cluster.pod("first"), "n0")
    assert history.faults() == []


@pytest.mark.parametrize("held", ["bind", "put"], ids=["late-binding", "late-allocation"])
def test_an_old_leaders_late_write_overlaps_nothing(cluster, held):
    cluster.add(*dra.dynamic_mig("n0"))
    history = History(cluster.api)
    first, second = (cluster.add(dra.admitted_pod(name, WHOLE)) for name in ("first", "second"))
    give_lease(cluster, "a")
    (a, a_proxy), (b, _) = (serve_behind_proxy(cluster, *lease_flags(name)) for name in "ab")
    dra.wait_fenced(cluster)
    wait_until(lambda: a.filter(first, ["n0"]).passed, "the replica to be active")
    late = faults.Gate()
    a_proxy.on(held, late)
    a_proxy.on("patch delete", faults.answer(503))
    assert a.bind(cluster.pod("first"), "n0") != ""
    assert late.held

    give_lease(cluster, "b")
    place_by_hand(b, second)
    late.open()
    wait_until(lambda: all(call.status for call in late.held), "the late write's answer")
    assert {call.status for call in late.held} == {409}
    assert cluster.placements() == {"first": None, "second": "n0"}
    assert not claims(cluster).get("slicefit-first")
    assert history.faults() == []


@pytest.mark.skipif(not isolation.is_available(), reason=isolation.UNAVAILABLE)
def test_churn_through_a_bad_network_a_kill_and_a_fail_over(cluster):
    cluster.add(*dra.dynamic_mig("n0", 2), *dra.dynamic_mig("n1", 2))
    history, rng, numbers = History(cluster.api), random.Random(1), itertools.count()
    proxy = cluster.start(faults.Proxy(cluster.plane))
    settings = {"profiles": dra.profiles(), "podMaxBackoffSeconds": 1}
    options = {"policy": dra.POLICY, "kubeconfig": proxy.kubeconfig(), "settings": settings}
    replicas = {name: Replica(cluster, name, "--dra", **options) for name in "ab"}
    dra.wait_fenced(cluster)
    mishaps = [faults.delay(0.2), faults.drop_request, faults.drop_reply, faults.duplicate]
    calls = mishaps + [faults.Call.relay] * 20
    proxy.on("bind create put patch delete", lambda call: rng.choice(calls)(call))

    def churn(bindings):
        """Keeps more pods than fit, and ends each soon after it is bound."""
        ended = []

        def step():
            found = cluster.api.list("Pod")
            bound = [pods.name_of(pod) for pod in found if pods.node_of(pod)]
            for name in rng.sample(bound, min(2, len(bound))):
                ended.append(cluster.api.delete("Pod", name))
            for _ in range(16 - len(found)):
                cluster.add(slice_pod(f"p{next(numbers)}", rng.choice(list(dra.PROFILES))))
            return len(ended) >= bindings

        wait_until(step, f"{bindings} bindings", timeout_s=180)

    churn(15)
    leader = replicas[leader_of(cluster.api)]
    leader.server.kill()
    leader.server.start(wait=False)
    churn(15)
    leader.scheduler.kill()
    wait_until(lambda: leader_of(cluster.api) != leader.name, "a take-over")
    churn(15)

    proxy.heal()
    for pod in cluster.api.list("Pod"):
        cluster.api.delete("Pod", pods.name_of(pod))
    wait_until(lambda: not any(claims(cluster).values()), "every device to be given back")
    for card in range(4):
        cluster.place(dra.admitted_pod(f"card-{card}", WHOLE))
    assert history.faults() == []

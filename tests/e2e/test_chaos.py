"""The chaos run in short, and the proof that its checker catches what it should."""

import os
import shutil
import subprocess

import pytest

from chaos.checker import MOVE, URGENT, Checker, Pod
from chaos.run import Chaos, Violation
from harness import isolation, nodes
from harness.pods import fraction_pod, gpu_pod, on_node
from harness.process import ROOT
from harness.slicefit import BINARY
from harness.wait import wait_until

pytestmark = pytest.mark.skipif(not isolation.is_available(), reason=isolation.UNAVAILABLE)

# What the checker must say, and the change to the source that earns it.
BREAKAGES = {
    "over-committed": (
        "scoring/ledger/usage.c",
        "card->booked_mib += mib > 0 ? mib :",
        "card->booked_mib += mib > 0 ? mib * 9 / 10 :",
    ),
    "two modes": (
        "scoring/ledger/fractions.c",
        "(card->modes & ~(unsigned)search->mode) != 0 ||",
        "",
    ),
    "quota exceeded": (
        "scoring/ledger/feasible.c",
        "left_mib - what_if_charged_mib(what_if, namespace)",
        "left_mib - what_if_charged_mib(what_if, namespace) / 2",
    ),
    "no holder": (
        "extender/control/holders.c",
        "(holder->is_closing && !pod->is_terminating)",
        "(is_in_use && pod->node->reservation_count == 0 && !pod->is_terminating)",
    ),
    "overlap": (
        "scoring/ledger/dra_devices.c",
        "uint64_t starts = uses[card].available & geometry->of_type[type];",
        "uint64_t starts = geometry->of_type[type];",
    ),
    "leaked charge|left waiting": (
        "scoring/ledger/fleet.c",
        "charged_mib - pod->charged_mib);",
        "charged_mib - pod->charged_mib + (charged_mib > 0));",
    ),
}


def build_broken(folder, path, old, new):
    """The copy keeps the times of the objects, so only the changed file is compiled."""
    objects = BINARY.parent.relative_to(ROOT)
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "docs", "tests"))
    shutil.copytree(ROOT / objects, folder / objects, ignore=ignore_all_but_objects)
    source = (folder / path).read_text()
    assert source.count(old) == 1, f"{path} has changed: update BREAKAGES"
    (folder / path).write_text(source.replace(old, new))
    flavour = "release" if objects.name == "build" else objects.name
    command = ["make", "-s", "-C", folder, f"FLAVOUR={flavour}"]
    subprocess.run(command, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    return folder / objects / "slicefit"


def ignore_all_but_objects(folder, names):
    return set(names) - {"obj", "gen"} if folder == str(BINARY.parent) else ()


def test_no_promise_is_broken_by_chaos(cluster):
    chaos = Chaos(cluster, seed=1, pressure=0.5)
    for disaster in (
        Chaos.pause_leader,
        Chaos.kill_extender,
        Chaos.restart_api_server,
        Chaos.lose_holders,
    ):
        chaos.play_round(disaster, bindings=120)
    assert len(chaos.recuts.manager.applied) == 4
    assert chaos.claims.ended > 0
    goal = chaos.checker.bindings + 2000
    moved = chaos.checker.victims.values()
    chaos.churn(0, until=lambda: MOVE in list(moved) or chaos.checker.bindings > goal)
    assert MOVE in list(moved)


@pytest.mark.parametrize("finding", BREAKAGES)
def test_the_checker_catches_a_broken_build(cluster, finding):
    # A leak shows at rest. The others show sooner or later, and end the churn when they do.
    bindings = 30 if "leaked" in finding else 2000
    binary = build_broken(cluster.folder / "source", *BREAKAGES[finding])
    chaos = Chaos(cluster, seed=1, pressure=0.5, binary=binary, names="a")
    with pytest.raises(Violation, match=finding):
        chaos.churn(bindings)
        chaos.check_at_rest(patience_s=5)
    # A broken build need not stop cleanly.
    chaos.replicas["a"].server.kill()


def test_the_checker_catches_a_needless_eviction(cluster):
    # This build puts nobody back once it has found that the pod fits without them all.
    spared = "if (!is_on(pod, card) || fits(trial, NULL))"
    binary = build_broken(
        cluster.folder / "source", "scoring/waiting/victims.c", spared, "if (!is_on(pod, card))"
    )
    chaos = Chaos(cluster, seed=1, pressure=0.5, binary=binary, names="a")
    cluster.api.create_all(
        fraction_pod(f"tenant-{i}", {"fraction": "1/4"}, terminationGracePeriodSeconds=30)
        for i in range(48)
    )
    with pytest.raises(Violation, match="needless eviction"):
        chaos.check_at_rest()


def test_the_checker_catches_a_pod_that_fits_and_stays_waiting(cluster):
    chaos = Chaos(cluster, seed=1, pressure=0.5, names="a")
    cluster.api.patch("Node", "whole", {"spec": {"unschedulable": True}})
    forgotten = gpu_pod("forgotten", {"memory": "1Gi"}, schedulerName="nobody", **on_node("whole"))
    cluster.add(forgotten)
    assert not chaos.checker.read_books().fits(Pod.of(forgotten))
    cluster.api.patch("Node", "whole", {"spec": {"unschedulable": False}})
    with pytest.raises(Violation, match=r"left waiting: .*forgotten"):
        chaos.check_at_rest(patience_s=1)


def test_the_checker_catches_one_of_several_cards_that_is_over_committed(cluster):
    cluster.add(nodes.time_sliced("node", nodes.V100, count=2))
    checker = cluster.keep(Checker(cluster.plane, reserved_mib=0, quotas_mib={}))
    for count, memory in enumerate(("12Gi", "2Gi", "5Gi"), 1):
        assert not checker.faults
        cluster.add(gpu_pod(f"pod-{count}", {"memory": memory}, nodeName="node"))
        wait_until(lambda count=count: checker.bindings == count, "the checker's watch")
    wait_until(lambda: checker.faults, "a fault")
    assert checker.faults[0].startswith("over-committed: node/nvidia.com/gpu has 17408 of 16384")


def test_the_checker_catches_a_victim_that_nothing_outranks(cluster):
    cluster.add(nodes.whole("node", count=2))
    cluster.add_priority_class(URGENT, 100)
    for name, rank in (("lowly", None), ("lofty", URGENT)):
        cluster.add(gpu_pod(name, {"memory": "1Gi"}, nodeName="node", priorityClassName=rank))
    checker = cluster.keep(Checker(cluster.plane, reserved_mib=0, quotas_mib={}))
    wait_until(lambda: checker.bindings == 2, "the checker's list")
    for name in ("lowly", "lofty"):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        cluster.set_status(name, phase="Running")
        cluster.api.call("POST", f"{cluster.api.path('Pod', name)}/eviction", eviction)
    wait_until(lambda: checker.faults, "a fault")
    assert set(checker.faults) == {"wrong victim: nothing outranks lofty"}

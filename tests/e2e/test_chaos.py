"""The chaos run in short, and the proof that its checker catches what it should."""

import os
import shutil
import subprocess

import pytest

from chaos.checker import URGENT, Checker
from chaos.run import Chaos, Violation
from harness import isolation, nodes
from harness.pods import gpu_pod
from harness.process import ROOT
from harness.slicefit import BINARY
from harness.wait import wait_until

pytestmark = pytest.mark.skipif(not isolation.is_available(), reason=isolation.UNAVAILABLE)

# What the checker must say, and the change to the source that earns it.
BREAKAGES = {
    "over-committed": (
        "scoring/ledger/usage.c",
        "card->booked_mib += booking->mib > 0 ? booking->mib :",
        "card->booked_mib += booking->mib > 0 ? booking->mib * 9 / 10 :",
    ),
    "two modes": (
        "scoring/ledger/fractions.c",
        "return REASON_MODE_TAKEN;",
        "return FITS;",
    ),
    "quota exceeded": (
        "scoring/ledger/place.c",
        "left_mib - fleet_charged_mib(fleet, namespace)",
        "left_mib - fleet_charged_mib(fleet, namespace) / 2",
    ),
    "no holder": (
        "scoring/waiting/opening.c",
        "grant_uses_card(&pod->grant, holder->holder->uuid) ||",
        "",
    ),
    "leaked charge|left waiting": (
        "scoring/ledger/fleet.c",
        "account->charged_mib += charged_mib - pod->charged_mib;",
        "account->charged_mib += charged_mib - pod->charged_mib + (charged_mib > 0);",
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
    for disaster in (Chaos.pause_leader, Chaos.kill_extender, Chaos.restart_api_server):
        chaos.play_round(disaster, bindings=120)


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

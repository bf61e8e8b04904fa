"""`slicefit status`, and the snapshots that it and the other reports read."""

import json
import os
import pty
import subprocess

import pytest
import yaml

from harness import nodes, slicefit, snapshots
from harness.pods import GPU, fraction_pod, gpu_pod
from harness.process import ROOT
from harness.snapshots import bound, tenant

GIB = 1024
PARTS = ("usedMib", "freeMib", "reservedMib", "unavailableMib", "strandedMib")


def status(*flags):
    printed = slicefit.run("status", "--output", "json", *flags)
    assert (printed.returncode, printed.stderr) == (0, "")
    return json.loads(printed.stdout)


def problems(report):
    return {node["name"]: [each["name"] for each in node["problems"]] for node in report["nodes"]}


@pytest.fixture
def showcase(tmp_path):
    return snapshots.flags(tmp_path, snapshots.showcase(), snapshots.SHOWCASE_POLICY)


def test_each_cause_has_its_memory_and_its_cost(showcase):
    report = status(*showcase)
    by_node = {node["name"]: node["memory"]["strandedByCause"] for node in report["nodes"]}
    costs = {row["cause"]: row["hourlyCost"] for row in report["stranded"]}

    assert by_node["h100-1"] == {"no-cpu-or-memory": 3 * nodes.H100.memory_mib}
    assert by_node["t4-1"] == {"leftover": 15360 - 512 - 12 * GIB}
    assert by_node["a100-2"] == {"layout": 40 * GIB, "oversized": 20 * 9728 - (17 * 9 + 12) * GIB}
    assert by_node["a100-1"]["unwanted-profile"] == 4 * 19968
    assert by_node["h100-2"] == {}
    assert costs["no-cpu-or-memory"] == pytest.approx(3 * 6.5)
    assert costs["layout"] == pytest.approx(3.9 / 2)


def test_totals_agree_by_node_pool_and_namespace(showcase):
    report = status(*showcase)
    total = report["memory"]

    for part in PARTS:
        assert sum(node["memory"][part] for node in report["nodes"]) == total[part]
        assert sum(pool["memory"][part] for pool in report["pools"]) == total[part]
    assert sum(row["bookedMib"] for row in report["namespaces"]) == total["bookedMib"]
    assert report["namespaces"][2] | {"bookedMib": 0} == {
        "name": "search",
        "pods": 26,
        "waitingPods": 1,
        "bookedMib": 0,
        "quotaMib": 400 * GIB,
    }


def test_real_nodes_have_as_much_memory_as_their_cards():
    report = status("--snapshot", ROOT / "tests/data/real-nodes.json")

    for node in report["nodes"]:
        memory = node["memory"]
        assert sum(memory[part] for part in PARTS) == memory["capacityMib"], node["name"]
        if node["gpus"] and node["cardMib"] and not node["problems"]:
            assert memory["capacityMib"] == node["gpus"] * node["cardMib"], node["name"]
    assert problems(report)["a100-phantom-gpus"] == ["phantom-cards"]


def test_problems_are_flagged(tmp_path):
    state = "nvidia.com/mig.config.state"
    unhealthy = nodes.whole("unhealthy", count=4)
    unhealthy["status"]["allocatable"][GPU] = "3"
    fleet = [
        nodes.node("no-gpu"),
        nodes.whole("stuck", labels={state: "pending"}),
        nodes.whole("failed", labels={state: "failed"}),
        unhealthy,
        nodes.whole("cordoned") | {"spec": {"unschedulable": True}},
        nodes.whole("down", taints=[{"key": "node.kubernetes.io/unreachable"}]),
        nodes.time_sliced("crowded", nodes.T4),
        *(bound(gpu_pod(name, {"memory": "10Gi"}), "crowded") for name in "ab"),
        nodes.dedicated("two-modes"),
        tenant("c", "1Gi", "two-modes", 0),
        tenant("d", "1Gi", "two-modes", 0, mode="sm-sharing"),
    ]
    report = status(*snapshots.flags(tmp_path, fleet))

    assert problems(report) == {
        "crowded": ["over-committed"],
        "cordoned": [],
        "down": ["not-ready"],
        "failed": ["mig-failed"],
        "stuck": ["mig-changing"],
        "two-modes": ["mixed-modes"],
        "unhealthy": ["unhealthy-devices"],
    }
    assert report["overcommittedCards"] == 1
    assert report["memory"]["unavailableMib"] == 4 * 40 * GIB


def test_the_manual_shows_what_status_prints(showcase):
    printed = slicefit.run("status", *showcase).stdout

    assert printed in (ROOT / "docs/status.md").read_text()


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour_unless_it_declines(showcase, no_colour):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    with subprocess.Popen([slicefit.BINARY, "status", *showcase], stdout=theirs, env=env):
        printed = b""
        while b"stranded (" not in printed:
            printed += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)

    assert (b"\x1b[" in printed) == (not no_colour)


@pytest.mark.parametrize("output", ["text", "json", "html"])
def test_hostile_names_cannot_steer_a_terminal(tmp_path, output):
    flags = snapshots.flags(tmp_path, snapshots.hostile())
    printed = slicefit.run("status", "--output", output, *flags).stdout

    assert "onerror" in printed
    assert all(c.isprintable() or c == "\n" or (c, output) == ("\t", "html") for c in printed)
    assert "\n%s%n" not in printed


def as_list(objects):
    return {"apiVersion": "v1", "items": objects, "kind": "List"}


SAVED_AS = {
    "crlf-bom": lambda objects: (
        json.dumps(as_list(objects), indent=4).replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "powershell": lambda objects: (
        json.dumps(as_list(objects), indent=4).replace("\n", "\r\n").encode("utf-16")
    ),
    "yaml": lambda objects: yaml.safe_dump(as_list(objects)).encode(),
    "yaml-documents": lambda objects: yaml.safe_dump_all(objects).encode("utf-16"),
    "two-commands": lambda objects: "".join(
        json.dumps(as_list([item for item in objects if item["kind"] == kind])) + "\n"
        for kind in ("Pod", "Node")
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_snapshot_reads_the_same_however_it_was_saved(showcase, form):
    expected = status(*showcase)
    showcase[1].write_bytes(SAVED_AS[form](snapshots.showcase()))

    assert status(*showcase) == expected


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "the file is empty"),
        ("NAME   STATUS\nnode-1   Ready\n", "no kind or no name"),
        (json.dumps(as_list([gpu_pod("a")])), "it has no nodes"),
        (json.dumps(as_list([nodes.whole("a")]))[:-90], "cut short"),
        (json.dumps(as_list([nodes.whole("a"), gpu_pod("b") | {"kind": "pod"}])), 'kind "pod"'),
        ('{\n"items": [\n{"a": oops}]}', "snapshot.json:3: in the value"),
        ('{"items": [' + "[" * 1000, "nested too deeply"),
        ('{"items": [{"a": \x1b[2J}]}', "snapshot.json"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_cause(tmp_path, text, saying):
    (tmp_path / "snapshot.json").write_text(text)
    printed = slicefit.run("status", "--snapshot", tmp_path / "snapshot.json")

    assert (printed.returncode, printed.stdout) == (2, "")
    assert saying in printed.stderr
    assert "kubectl get nodes,pods -A -o json" in printed.stderr
    assert printed.stderr.rstrip("\n").isprintable()


def test_a_cluster_and_kubectl_s_snapshots_of_it_agree(cluster, tmp_path):
    cluster.add(nodes.time_sliced("shared", nodes.T4), nodes.dedicated("listed", count=2))
    cluster.schedule()
    cluster.place(gpu_pod("replica", {"memory": "10Gi"}))
    cluster.place(fraction_pod("half", {"fraction": "1/2"}))
    cluster.place(fraction_pod("done", {"fraction": "1/4"}))
    cluster.set_status("done", phase="Succeeded")

    live = status("--kubeconfig", cluster.plane.kubeconfig())

    assert live["memory"]["usedMib"] == 10 * GIB + (40 * GIB - 512) // 2
    for form in ("json", "yaml"):
        saved = cluster.plane.kubectl("get", "nodes,pods", "-A", "-o", form)
        (tmp_path / "saved").write_text(saved.stdout)
        assert status("--snapshot", tmp_path / "saved") == live

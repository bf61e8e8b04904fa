"""`slicefit plan` on a cluster: from snapshots, and following its steps on a real API server."""

import itertools
import json
import os
import random
import subprocess

import pytest
import yaml

from harness import dra, nodes
from harness.pods import GPU, container, gpu_pod, pod
from harness.process import ROOT, tool
from harness.slicefit import policy_text, run

# Compute and memory slices. On an empty A100, their two sums decide what is legal.
SLICES = {"1g.5gb": (1, 1), "2g.10gb": (2, 2), "3g.20gb": (3, 4), "4g.20gb": (4, 4)}


def mig_pods(profile, count, resources=None, **options):
    resources = {f"nvidia.com/mig-{profile}": 1} | (resources or {})
    return [pod(f"p{profile[:2]}-{i}", resources=resources, **options) for i in range(count)]


def uncut(name, count=1, **options):
    return nodes.mig_mixed(name, {}, count=count, uncut=count, **options)


def plan(*items, output="json", flags=()):
    snapshot = json.dumps({"kind": "List", "items": items})
    return run("plan", "--snapshot", "-", "--output", output, *flags, stdin=snapshot)


def report(*items, **options):
    result = plan(*items, **options)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def offers_after(got):
    return {
        recut["node"]: {offer["device"]: offer["units"] for offer in recut["after"]}
        for recut in got["recuts"]
    }


def test_the_manual_shows_what_plan_really_prints():
    idle = nodes.mig_mixed("gpu-2", {"1g.5gb": 7})
    busy = nodes.mig_mixed("gpu-1", {"1g.5gb": 7})
    [running] = mig_pods("1g.5gb", 1, nodeName="gpu-1", namespace="search")
    running["metadata"]["labels"]["pod-template-hash"] = "5d8f7"
    running["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "embed-5d8f7"}]
    waiting = [pod(f"chat-{i}", resources={"nvidia.com/mig-3g.20gb": 1}) for i in range(2)]
    result = plan(busy, idle, running, *waiting, output="text")
    assert result.returncode == 0 and "search/deployment/embed" in result.stdout
    assert result.stdout in (ROOT / "docs/plan.md").read_text()


def test_nodes_are_planned_together_where_filling_the_first_would_lose_a_pod():
    got = report(
        uncut("a"), uncut("b"), uncut("c"), *mig_pods("1g.5gb", 8), *mig_pods("3g.20gb", 2)
    )
    assert offers_after(got) == {name: {"1g.5gb": 4, "3g.20gb": 1} for name in "ab"}
    assert (got["helpedPods"], got["stillWaiting"]) == (10, [])


def test_one_large_node_beats_several_and_a_small_one_is_enough():
    fleet = uncut("small-1"), uncut("large", count=4), uncut("small-2")
    assert list(offers_after(report(*fleet, *mig_pods("3g.20gb", 4)))) == ["large"]
    assert list(offers_after(report(*fleet, *mig_pods("3g.20gb", 2)))) == ["small-1"]


def best_by_brute_force(cards_of_nodes, wanted):
    """The most pods that can run, and the fewest nodes that do it."""
    layouts = [
        counts
        for counts in itertools.product(range(8), range(4), range(3), range(2))
        if sum(n * c for n, (c, _) in zip(counts, SLICES.values(), strict=True)) <= 7
        and sum(n * m for n, (_, m) in zip(counts, SLICES.values(), strict=True)) <= 8
    ]
    held, best = {(0, 0, 0, 0)}, (0, 0)
    for used, cards in enumerate(sorted(cards_of_nodes, reverse=True), start=1):
        for _ in range(cards):
            held = {
                tuple(min(w, a + b) for w, a, b in zip(wanted, before, layout, strict=True))
                for before in held
                for layout in layouts
            }
        if max(map(sum, held)) > best[0]:
            best = (max(map(sum, held)), used)
    return best


@pytest.mark.parametrize("seed", range(25))
def test_on_like_nodes_the_plan_is_as_good_as_brute_force(seed):
    dice = random.Random(seed)
    cards = [dice.choice([1, 1, 2, 3]) for _ in range(dice.randint(1, 4))]
    wanted = [dice.randint(0, most) for most in (12, 5, 4, 3)]
    pods = [p for name, n in zip(SLICES, wanted, strict=True) for p in mig_pods(name, n)]
    got = report(*(uncut(f"n{i}", count) for i, count in enumerate(cards)), *pods)
    assert (got["helpedPods"], len(got["recuts"])) == best_by_brute_force(cards, wanted)


def test_a_node_keeps_what_it_offers_where_there_is_room():
    node = nodes.mig_mixed("a", {"1g.5gb": 7}, count=3, uncut=2)
    got = report(node, *mig_pods("3g.20gb", 1))
    assert offers_after(got)["a"].keys() == {"whole", "1g.5gb", "3g.20gb"}
    assert got["withdrawn"] == []


def test_a_finished_job_is_warned_that_its_resource_would_go():
    [done] = mig_pods("1g.5gb", 1, nodeName="a")
    done["status"] = {"phase": "Succeeded"}
    done["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "nightly"}]
    got = report(nodes.mig_mixed("a", {"1g.5gb": 7}), done, gpu_pod("whole"))
    assert got["recuts"][0]["layouts"] == [{"gpus": 1, "profiles": {}, "whole": True}]
    assert got["recuts"][0]["config"] == "all-disabled"
    [withdrawn] = got["withdrawn"]
    assert (withdrawn["unitsLeft"], withdrawn["workloads"]) == (0, ["default/job/nightly"])


def test_under_the_strategy_single_a_stock_config_fits_the_declared_memory():
    node = nodes.mig_single("a", "1g.5gb", 14)
    got = report(node, *(gpu_pod(f"p{i}", {"memory": "16Gi"}) for i in range(3)))
    assert offers_after(got) == {"a": {"3g.20gb": 4}}
    assert got["recuts"][0]["config"] == "all-3g.20gb" and got["recuts"][0]["isStockConfig"]
    assert (got["withdrawn"][0]["resource"], got["withdrawn"][0]["device"]) == (GPU, "1g.5gb")


def test_a_bare_gpu_request_gets_a_slice_only_by_selecting_it():
    assert report(nodes.whole("a"), *(gpu_pod(f"p{i}", {}) for i in range(3)))["recuts"] == []
    sliced = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-2g.10gb"}
    got = report(nodes.whole("a"), *(gpu_pod(f"p{i}", nodeSelector=sliced) for i in range(3)))
    assert offers_after(got) == {"a": {"2g.10gb": 3}}


def test_a_pod_gets_all_its_slices_on_one_node():
    both = pod("both")
    both["spec"]["containers"] = [
        container("a", {"nvidia.com/mig-4g.20gb": 2}),
        container("b", {"nvidia.com/mig-1g.5gb.me": 1}),
    ]
    got = report(uncut("small-1"), uncut("small-2"), uncut("large", count=2), both)
    assert offers_after(got) == {"large": {"4g.20gb": 2, "1g.5gb.me": 1}}


def test_cpu_selectors_taints_and_quotas_limit_who_is_helped(tmp_path):
    assert report(uncut("a"), *mig_pods("1g.5gb", 7, {"cpu": 30}))["helpedPods"] == 2
    assert report(uncut("a"), *mig_pods("1g.5gb", 1, nodeSelector={"a": "b"}))["recuts"] == []
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    assert report(uncut("a"), uncut("b"), *mig_pods("1g.5gb", 3, affinity=apart))["helpedPods"] == 2
    tainted = uncut("a", taints=[{"key": "team", "effect": "NoSchedule"}])
    assert report(tainted, *mig_pods("1g.5gb", 1))["recuts"] == []
    (tmp_path / "policy").write_text(policy_text({"namespaces": {"*": {"quota": "10Gi"}}}))
    flags = ["--policy", tmp_path / "policy"]
    assert report(uncut("a"), uncut("b"), *mig_pods("1g.5gb", 7), flags=flags)["helpedPods"] == 2


@pytest.mark.parametrize(
    "items, reason",
    [
        ([uncut("a", count=2), gpu_pod("tenant", nodeName="a")], "busy"),
        ([uncut("a"), pod("vm", resources={"nvidia.com/a100": 1}, nodeName="a")], "busy"),
        ([uncut("a"), pod("claims", nodeName="a", resourceClaims=[{"name": "gpu"}])], "busy"),
        (dra.whole("a", labels=uncut("a")["metadata"]["labels"]), "dra"),
        ([nodes.whole("a", nodes.A10G)], "no-mig"),
        ([uncut("a") | {"spec": {"unschedulable": True}}], "cordoned"),
        ([uncut("a", labels={"nvidia.com/mig.config.state": "pending"})], "changing"),
        ([uncut("a", labels={"nvidia.com/mig.strategy": None})], "strategy"),
        ([uncut("a", labels={"nvidia.com/gpu.product": "NVIDIA-X1"})], "unknown-model"),
        ([nodes.time_sliced("a")], "shared"),
        ([nodes.dedicated("a")], "dedicated"),
        ([nodes.gke("a", "nvidia-tesla-a100", 1)], "gke"),
    ],
)
def test_a_node_that_is_not_safe_to_cut_is_left_alone(items, reason):
    result = plan(*items, nodes.node("cpu-only"), *mig_pods("1g.5gb", 1))
    got = json.loads(result.stdout)
    assert (result.returncode, got["recuts"], got["stillWaiting"]) == (1, [], ["default/p1g-0"])
    assert [(row["reason"], row["nodes"]) for row in got["nodesLeftAlone"]] == [(reason, 1)]


def test_pods_that_fit_already_need_no_recut():
    result = plan(nodes.mig_mixed("a", {"3g.20gb": 2}), uncut("b"), *mig_pods("3g.20gb", 2))
    got = json.loads(result.stdout)
    assert (result.returncode, got["recuts"], len(got["fitNow"])) == (0, [], 2)


@pytest.mark.parametrize("gate", ["slicefit.io/quota", "example.com/other"])
def test_a_gated_pod_needs_no_recut(gate):
    (waiting,) = mig_pods("3g.20gb", 1)
    assert len(report(uncut("a"), waiting)["recuts"]) == 1
    waiting["spec"]["schedulingGates"] = [{"name": gate}]
    assert report(uncut("a"), waiting)["recuts"] == []


def test_the_config_named_in_the_steps_is_in_the_mig_parted_file():
    items = uncut("a", count=3), *mig_pods("4g.20gb", 1), *mig_pods("3g.20gb", 1)
    configs = yaml.safe_load(plan(*items, output="mig-parted").stdout)["mig-configs"]
    assert configs[report(*items)["recuts"][0]["config"]] == [
        {"devices": [0], "mig-enabled": True, "mig-devices": {"4g.20gb": 1, "3g.20gb": 1}},
        {"devices": [1, 2], "mig-enabled": False},
    ]


def test_names_in_a_snapshot_stay_text():
    odd = pod("x\033[2J\n", resources={"nvidia.com/mig-1g.5gb": 1})
    text = plan(uncut("a; echo $(id)"), odd, output="text").stdout
    assert "kubectl cordon a__echo___id_\n" in text and "\033" not in text


def test_following_the_steps_lets_the_waiting_pods_run(cluster):
    cluster.add(nodes.mig_mixed("gpu", {"1g.5gb": 7}))
    cluster.schedule()
    for waiting in mig_pods("3g.20gb", 2):
        cluster.refuse(waiting, saying="nvidia.com/mig-3g.20gb")
    kubeconfig = cluster.plane.kubeconfig()
    [recut] = json.loads(run("plan", "--kubeconfig", kubeconfig, "-o", "json").stdout)["recuts"]
    cordon, confirm, relabel, wait, uncordon = (step["commands"] for step in recut["steps"])
    path = f"{os.path.dirname(tool('kubectl'))}:{os.environ['PATH']}"

    def shell(commands):
        return subprocess.run(
            ["sh", "-ec", "\n".join(commands)],
            env={"PATH": path, "KUBECONFIG": kubeconfig, "HOME": cluster.folder},
            capture_output=True,
            text=True,
            timeout=120,
        )

    assert shell(cordon).returncode == 0
    idle = shell(confirm)
    assert (idle.stdout, idle.stderr) == ("", "")
    assert shell(relabel).returncode == 0
    assert shell([line.replace("15m", "1s") for line in wait]).returncode != 0

    # What MIG Manager, feature discovery and the device plugin would do now.
    cut = nodes.mig_mixed("gpu", {"3g.20gb": 2}, resources={"nvidia.com/mig-1g.5gb": 0})
    cluster.api.patch("Node", "gpu", {"metadata": {"labels": cut["metadata"]["labels"]}})
    cluster.api.patch("Node", "gpu", {"status": cut["status"]}, subresource="status")
    assert shell(wait + uncordon).returncode == 0
    for name in recut["pods"]:
        cluster.wait_bound(name.removeprefix("default/"))
    assert "nvidia.com/mig-3g.20gb" in shell(confirm).stdout

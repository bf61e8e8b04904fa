"""`slicefit simulate`, on small made-up traces and snapshots."""

import json
import random

import pytest

from harness import nodes, pods
from harness.slicefit import policy_text, run

NODE_HEAD = "sn,cpu_milli,memory_mib,gpu,model\n"
POD_HEAD = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
TWO_NODES = NODE_HEAD + "a,8000,8000,2,T4\nb,8000,8000,2,A10\n"
HALVES = POD_HEAD + "p,1000,1000,1,500,\n"
ALL = "least-stranded,pack,spread,least-allocated,most-allocated,tightest-card,best-fit,fgd"


@pytest.fixture
def trace(tmp_path):
    def simulate(node_text, pod_text, *flags):
        for name, text in (("nodes.csv", node_text), ("pods.csv", pod_text)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("simulate", "--nodes", "nodes.csv", "--pods", "pods.csv", *flags, cwd=tmp_path)

    return lambda node_text, pod_text, *flags: simulate(node_text, pod_text, "-o", "json", *flags)


def snapshot(items, *flags):
    text = json.dumps({"kind": "List", "items": items})
    return run("simulate", "--snapshot", "-", "-o", "json", *flags, stdin=text)


def results(done):
    assert done.returncode == 0, done.stderr
    return {result["strategy"]: result for result in json.loads(done.stdout)["results"]}


def allocated(done, point="130"):
    return {name: result["allocatedPercent"][point] for name, result in results(done).items()}


def mixed_trace():
    rng = random.Random(1)
    node_rows = [f"n{i},{rng.choice((64000, 128000))},400000,8,G" for i in range(24)]
    shapes = ["4000,8000,1,810", "2000,8000,1,470", "1000,4000,1,160", "3000,8000,1,320"]
    shapes += ["4000,16000,1,1000", "16000,32000,1,1000", "12000,16000,0,0"]
    pod_rows = [f"p{i},{rng.choice(shapes)}," for i in range(200)]
    return NODE_HEAD + "\n".join(node_rows), POD_HEAD + "\n".join(pod_rows)


@pytest.mark.parametrize(
    ("pod_row", "percent"),
    [
        ("p,1000,1000,1,500,", 100),
        ("p,1000,1000,1,600,", 60),
        ("p,1000,1000,2,1000,", 100),
        ("p,1000,1000,1,1000,T4|V100", 50),
        ("p,1000,1000,1,1000,A100", 0),
        ("p,5000,1000,1,1000,", 50),
        ("p,1000,8000,1,250,", 12.5),
    ],
)
def test_every_strategy_places_what_fits_and_no_more(trace, pod_row, percent):
    done = trace(TWO_NODES, POD_HEAD + pod_row, "--strategy", ALL)
    assert allocated(done) == dict.fromkeys(ALL.split(","), percent)


def test_the_report_names_its_figures(trace, tmp_path):
    [result] = results(trace(TWO_NODES, POD_HEAD + "p,5000,1000,1,1000,")).values()
    assert len(result.pop("curve")) == 131
    assert result == {
        "strategy": "least-stranded",
        "allocatedPercent": {"100": 50, "130": 50},
        "allocatedRange": [50, 50],
        "idleGpus": 2,
        "refusedPercent": 60,
        "strandedPercent": 50,
        "oversizePercent": 0,
    }
    text = run("simulate", "--nodes", "nodes.csv", "--pods", "pods.csv", cwd=tmp_path).stdout
    assert "least-stranded 50.00% 50.00% 2.0 60.00% 50.00% 0.00%" in " ".join(text.split())


def test_least_stranded_beats_every_baseline_and_seeds_repeat(trace):
    flags = ("--strategy", ALL, "--seeds", 5)
    done = trace(*mixed_trace(), *flags)
    percents = allocated(done)
    assert percents.pop("least-stranded") > max(percents.values())
    assert done.stdout == trace(*mixed_trace(), *flags).stdout
    assert done.stdout != trace(*mixed_trace(), *flags, "--first-seed", 1).stdout


def test_seeing_only_gpu_pods_costs_least_stranded_little(trace):
    flags = ("--seeds", 5, "--strategy", "least-stranded,most-allocated")
    seeing_all = allocated(trace(*mixed_trace(), *flags))
    blind = allocated(trace(*mixed_trace(), *flags, "--gpu-pods-only"))
    assert blind["most-allocated"] < seeing_all["most-allocated"]
    assert blind["least-stranded"] > seeing_all["least-stranded"] - 1


def test_churn_refuses_what_erlang_predicts(trace):
    """Eight halves under a load of 7.6: the loss formula gives 21.3%, whatever the strategy."""
    done = trace(TWO_NODES, HALVES, "--churn", 95, "--seeds", 200, "--strategy", "pack,fgd")
    for result in results(done).values():
        assert result["refusedPercent"] == pytest.approx(21.3, abs=3)


def test_in_order_takes_the_list_once(trace):
    listed = HALVES + "q,1000,1000,2,1000,\n"
    assert allocated(trace(TWO_NODES, listed, "--in-order")) == {"least-stranded": 62.5}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TWO_NODES.replace("\n", "\r\n"),
        TWO_NODES.replace("\n", "\r"),
        TWO_NODES.replace(",", ";"),
        TWO_NODES.replace(",", "\t"),
        "Our nodes, May\n\n" + TWO_NODES.upper().replace(",", " , ") + ",,,,\n\n",
        'gpu,"sn",note,cpu_milli,memory_mib\n2.0,"a ""1""","x,\ny",8000,8000\n2,b,,8000,8000',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(trace, text):
    assert results(trace(text, HALVES)) == results(trace(TWO_NODES, HALVES))


@pytest.mark.parametrize(
    ("node_text", "pod_text", "flags", "message"),
    [
        (TWO_NODES + "a,1,1,1,T4\n", HALVES, "", "nodes.csv:4: node a is listed twice"),
        (TWO_NODES + "Total,1,1,4,\n", HALVES, "", "a row of totals"),
        (TWO_NODES + "c,8.000,1,1,T4\n", HALVES, "", 'nodes.csv:4: cpu_milli is "8.000"'),
        (TWO_NODES + "c,8,000,1,1,T4\n", HALVES, "", "nodes.csv:4: the row has 6 fields"),
        (TWO_NODES + 'c,"8000\n', HALVES, "", "nodes.csv:4: a quotation mark is never closed"),
        (TWO_NODES + "c,1,1,65,T4\n", HALVES, "", "from 0 to 64"),
        (TWO_NODES.encode("utf-16"), HALVES, "", "not UTF-8"),
        (HALVES, TWO_NODES, "", 'nodes.csv:1: the header must have one column "sn"'),
        ("", HALVES, "", "nodes.csv is empty"),
        (NODE_HEAD, HALVES, "", "no node offers a GPU"),
        (TWO_NODES, HALVES + "q,1,1,1,0,\n", "", "pods.csv:3: gpu_milli is 0"),
        (TWO_NODES, HALVES + "q,1,1\n", "", 'pods.csv:3: num_gpu is ""'),
        (TWO_NODES, POD_HEAD + "q,1,1,0,0,\n", "", "no pod asks for a GPU"),
        (TWO_NODES, HALVES, "--strategy binpack", "least-stranded"),
        (TWO_NODES, HALVES, "--fill 100 --churn 95", "--churn goes with neither"),
        (TWO_NODES, HALVES, "--seeds 0", "--seeds"),
        (TWO_NODES, HALVES, "--snapshot x.json", "either --nodes and --pods"),
    ],
)
def test_bad_input_is_named(trace, node_text, pod_text, flags, message):
    done = trace(node_text, pod_text, *flags.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("start", ["", "x"])
def test_a_message_cuts_long_text_between_characters(trace, start):
    long = start + "\u00e9" * 200
    cell = trace(TWO_NODES.replace("8000", long, 1), HALVES)
    kind = snapshot([nodes.whole("n") | {"kind": long}])
    assert '\u00e9..."; write a whole number' in cell.stderr
    assert r'\xc3\xa9"; write exactly Pod or Node' in kind.stderr


def test_a_snapshot_shows_slices_larger_than_needed():
    cluster = [nodes.mig_single("small", "1g.5gb", 8), nodes.whole("large")]

    def oversize(fill):
        done = snapshot([*cluster, pods.gpu_pod("p", {"memory": "4Gi"})], "--fill", fill)
        return results(done)["least-stranded"]["oversizePercent"]

    # Of two cards. A slice has 4.75Gi, and only the ninth pod takes the whole card.
    assert oversize(45) == pytest.approx(100 * (0.75 / 4.75) / 2, abs=0.1)
    assert oversize(100) == pytest.approx(oversize(45) + 100 * (36 / 40) / 2, abs=0.1)


def test_a_snapshot_keeps_selectors_taints_and_other_pods():
    cluster = [nodes.whole(name, count=2) for name in "abcd"]
    cluster[3]["spec"]["taints"] = [{"key": "reserved", "effect": "NoSchedule"}]
    agent = pods.pod("agent", resources={"cpu": 64}, nodeName="c")
    model = pods.pod("p", resources={pods.GPU: 1, "cpu": 1}, nodeName="a")
    assert allocated(snapshot([*cluster, agent, model])) == {"least-stranded": 50}
    model["spec"] |= pods.on_node("a")
    assert allocated(snapshot([*cluster, agent, model])) == {"least-stranded": 25}


def test_a_live_cluster_gives_what_its_snapshot_does(cluster):
    cluster.add(nodes.mig_single("small", "1g.5gb", 8), nodes.whole("large"))
    cluster.add(pods.gpu_pod("p", {"memory": "4Gi"}))
    printed = cluster.plane.kubectl("get", "nodes,pods", "-A", "-o", "json").stdout
    live = run("simulate", "--kubeconfig", cluster.plane.kubeconfig(), "-o", "json")
    assert results(live) == results(snapshot(json.loads(printed)["items"]))
    assert results(live)["least-stranded"]["oversizePercent"] > 40


@pytest.mark.parametrize(
    "node",
    [
        nodes.mig_mixed("n", {"3g.20gb": 2}),
        nodes.fraction_ready("n", count=2),
        nodes.dedicated("n"),
    ],
    ids=["mig", "holders", "dedicated"],
)
def test_a_pod_with_annotations_alone_goes_through_admission(node):
    items = [node, pods.pod("p", {"fraction": "1/2"})]
    done = snapshot(items, "--strategy", "least-stranded,most-allocated")
    assert allocated(done) == {"least-stranded": 100, "most-allocated": 100}
    assert 0 < allocated(snapshot(items, "--churn", 95), "95")["least-stranded"] < 100


def test_a_snapshot_obeys_the_policy_and_refuses_fgd(tmp_path):
    items = [nodes.time_sliced("n", nodes.V100), pods.gpu_pod("p", {"memory": "8Gi"})]
    policy = tmp_path / "policy.yaml"
    policy.write_text(policy_text({"memory": {"reserved": 0}}))
    assert allocated(snapshot(items))["least-stranded"] < 60
    assert allocated(snapshot(items, "--policy", policy)) == {"least-stranded": 100}
    assert "traces only" in snapshot(items, "--strategy", "fgd").stderr


def test_a_pod_counts_as_what_it_needs_not_what_it_is_given():
    done = snapshot([nodes.whole("n", count=8), pods.gpu_pod("p", {"fraction": "58%"})])
    result = results(done)["least-stranded"]
    assert result["allocatedPercent"]["130"] == pytest.approx(58, abs=0.1)
    assert result["oversizePercent"] == pytest.approx(42, abs=0.1)


def test_the_pods_that_keep_cards_for_kai_are_no_demand():
    items = [nodes.whole("n", count=8), pods.gpu_pod("p", {"fraction": "1/2"})]
    keeper = pods.gpu_pod("gpu-reservation-n-x", namespace="kai-resource-reservation", nodeName="n")
    assert results(snapshot([*items, keeper])) == results(snapshot(items))


def test_moves_let_in_pods_that_would_be_refused(trace, tmp_path):
    node_text = NODE_HEAD + "".join(f"n{i},64000,64000,4,T4\n" for i in range(8))
    pod_text = POD_HEAD + "p,1000,1000,1,1000,\n" * 9 + "q,1000,1000,4,1000,\n"

    def churn(moves_per_hour, *flags):
        policy = policy_text({"repack": {"maxMovesPerHour": moves_per_hour}})
        (tmp_path / "policy.yaml").write_text(policy)
        flags += ("--churn", 80, "--seeds", 10, "--policy", "policy.yaml")
        return results(trace(node_text, pod_text, "--strategy", "spread", *flags))["spread"]

    still, moving = churn(1000), churn(1000, "--repack")
    assert "movesPer100Pods" not in still
    assert moving["refusedPercent"] < 0.75 * still["refusedPercent"]
    assert moving["movesPer100Pods"] > 0
    assert churn(0, "--repack") == still | {"movesPer100Pods": 0}

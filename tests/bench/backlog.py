"""What 5,000 waiting pods cost a busy cluster of 5,000 nodes, beside the same one with none."""

import json
import multiprocessing
import os
import random
import re
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median, quantiles

from bench import fleet, scale
from bench.store import Store
from harness import chart, nodes, pods, slicefit
from harness.wait import wait_until
from harness.web import Client

NODES = int(os.environ.get("BENCH_NODES", 5000))
SHAPES = NODES // 5
CALLS, ADMISSIONS, PODS_ALIVE = 1500, 200, 50
CALLS_A_SECOND, PAGE_EVERY_S, REST_S = 100, 4, 10
SETTLING_MAX_S = 240
# The last plan for new nodes can come ten seconds after the last change.
QUIET_S = 12
NAMES = list(map(fleet.node_name, range(NODES)))
MIDDLING, HIGH = 500, 1000
REPACK = {"running": True, "layouts": ["all-disabled", "all-balanced", "all-1g.10gb"]}
STUCK = "-3"


def policy(edition, label):
    """Each edition differs, so that it is reloaded. Last of all, every node is autoscaled."""
    quotas = {"spent": {"quota": "1Gi"}, "other": {"quota": f"{edition + 1}Gi"}}
    new_node = {"gpu": "A100-SXM4-40GB", "gpus": 8, "fractioning": True, "cpu": 96, "memory": "1Ti"}
    pools = [{"newNode": new_node}] * (label == "autoscaled")
    return {"namespaces": quotas, "pools": pools, "repack": REPACK if label == "repacking" else {}}


def running_cluster():
    """Every other pod outranks the preemptors, so they have victims to weigh on every node."""
    rng = random.Random(1)
    yield nodes.node("no-gpu")
    for index in range(NODES):
        yield fleet.node(index, is_padded=True)
        for i, pod in enumerate(scale.residents(index, rng)):
            pod["spec"]["priority"] = HIGH * (i % 2)
            yield pod


def movable_cluster():
    """The planner's worst case: every GPU pod may move, but one on each node has nowhere to go.

    So each search runs to its end, and finds no step. The store could not carry one out.
    """
    for manifest in running_cluster():
        metadata = manifest["metadata"]
        if manifest["kind"] == "Node" and "nvidia.com/mig.config" in metadata["labels"]:
            metadata["labels"]["nvidia.com/mig.config.state"] = "success"
        elif metadata["name"].startswith("model-"):
            owner = {"kind": "ReplicaSet", "name": metadata["name"], "controller": True}
            metadata["ownerReferences"] = [owner]
            manifest["status"] = {"phase": "Running"}
            manifest["spec"]["priority"] = 0
            if metadata["name"].endswith(STUCK):
                manifest["spec"]["nodeSelector"] = {"example.com/retired": "true"}
        yield manifest


def waiting_pod(index):
    """A third wait on a quota. The rest want a whole node, and half of those could preempt."""
    name, shape = f"waiting-{index}", index % SHAPES
    if shape % 3 == 0:
        return pods.fraction_pod(name, {"memory": f"{2048 + shape}Mi"}, namespace="spent")
    priority = MIDDLING if shape % 3 == 1 else 0
    if shape % 2 == 0:
        wants = {"memory": f"{34000 + shape}Mi", "count": 8}
        return pods.fraction_pod(name, wants, priority=priority)
    resources = {pods.GPU: 8, "cpu": f"{100 + shape}m"}
    return pods.pod(name, {"modes": "whole"}, resources, priority=priority)


def add_backlog(store, server, **spec):
    connection = scale.Connection(server.port)
    for index in range(NODES):
        pod = waiting_pod(index)
        pod = store.put(pod | {"spec": pod["spec"] | spec})
        verdicts, _ = connection.post("/filter", scale.arguments(pod, NAMES))
        assert verdicts.startswith(b'{"NodeNames":[]'), "a waiting pod fits"


def autoscale(store, server):
    """It needs more new nodes than one plan asks for, and those over a quota are gated."""
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    server.write_policy(policy(99, "autoscaled"))
    wait_until(lambda: server.log().count("policy reloaded") == 3, "the policy")
    for pod in map(waiting_pod, range(NODES)):
        if pod["metadata"]["namespace"] == "spent":
            store.delete_pod(pods.name_of(pod))  # only a new pod can have a gate
            pod["metadata"]["name"] += "-gated"
            pod["spec"]["schedulingGates"] = [{"name": "slicefit.io/quota"}]
        else:
            pod["status"] = {"conditions": [unschedulable]}
        store.put(pod)
    wait_until(lambda: "asking for a node" in server.log(), "a scale-up pod")


def metric(server, name):
    return float(re.search(rf"^slicefit_{name} (\S+)", server.get("/metrics").text, re.M)[1])


@contextmanager
def loading_pages(url):
    """From another process, so that Python's own lock delays no timed call."""

    def load():
        while Client(url).is_ok("/"):
            time.sleep(PAGE_EVERY_S)

    loader = multiprocessing.get_context("fork").Process(target=load, daemon=True)
    loader.start()
    try:
        yield
        assert loader.is_alive(), "the page did not load"
    finally:
        loader.kill()
        loader.join()


def relabel(store, rng, text):
    node = fleet.node(rng.randrange(NODES), True) if rng.random() < 0.5 else nodes.node("no-gpu")
    node["metadata"]["labels"]["example.com/seen"] = text
    store.put(node)


def time_calls(store, server, label, rng):
    """Filter plus prioritize while pods end, nodes are relabelled and the policy is reloaded."""
    connection = scale.Connection(server.port)
    reloads = server.log().count("policy reloaded")
    samples, start = [], time.monotonic()
    for i in range(CALLS):
        time.sleep(max(0, start + i / CALLS_A_SECOND - time.monotonic()))
        pod = store.put(fleet.gpu_pod(f"{label}-{i}", rng))
        verdicts, filter_ms = connection.post("/filter", scale.arguments(pod, NAMES))
        passed = json.loads(verdicts[: verdicts.index(b"]") + 1] + b"}")["NodeNames"]
        scores, prioritize_ms = connection.post("/prioritize", scale.arguments(pod, passed))
        samples.append(filter_ms + prioritize_ms)
        winner = max(json.loads(scores), key=lambda entry: entry["Score"])["Host"]
        assert server.bind(pod, winner) == ""
        if i >= PODS_ALIVE:
            store.delete_pod(f"{label}-{i - PODS_ALIVE}")
        if i % 20 == 0:
            relabel(store, rng, f"{label}-{i}")
        if i == CALLS // 3:
            server.write_policy(policy(reloads + 1, label))
    assert server.log().count("policy reloaded") == reloads + 1
    return samples


def time_admissions(store, server, label):
    """Each pod is then created, and some end, so no two admissions see the same cluster."""
    connection = scale.Connection(server.port)
    request = {"uid": "1", "operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": "default"}
    request["object"] = chart.plain_pod("trial", {"memory": "4Gi"})
    samples = []
    for i in range(ADMISSIONS):
        reply, elapsed_ms = connection.post("/admit", json.dumps({"request": request}).encode())
        assert json.loads(reply)["response"]["allowed"]
        samples.append(elapsed_ms)
        store.put(pods.fraction_pod(f"{label}-admitted-{i}", {"memory": "4Gi"}))
        if i < PODS_ALIVE:
            store.delete_pod(f"{label}-{CALLS - PODS_ALIVE + i}")
        time.sleep(1 / CALLS_A_SECOND)
    for i in range(ADMISSIONS):
        store.delete_pod(f"{label}-admitted-{i}")
    return samples


def watch_server(store, server, duration_s):
    """The percentage of a core that it uses, and the API calls that it makes."""

    def read():
        fields = Path(f"/proc/{server.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK"), store.calls()

    used_s, calls = read()
    time.sleep(duration_s)
    return 100 * (read()[0] - used_s) / duration_s, read()[1] - calls


def settle(store, server):
    """Returns the seconds that it took. If it never does, the figures at rest will say so."""
    start = quiet_since = time.monotonic()
    while time.monotonic() < min(start + SETTLING_MAX_S, quiet_since + QUIET_S):
        percent, calls = watch_server(store, server, 2)
        if percent >= 3 or calls > 0:
            quiet_since = time.monotonic()
    return quiet_since - start


def measure(report, store, server, label, rng):
    with loading_pages(server.url):
        calls = time_calls(store, server, label, rng)
    lock_ms = 1000 * metric(server, "lock_held_max_seconds")
    admission_ms = median(time_admissions(store, server, label))
    settling_s = settle(store, server)
    figures = (quantiles(calls, n=100)[-1], admission_ms, *watch_server(store, server, REST_S))
    report.row(label, median(calls), *figures, lock_ms, round(settling_s))
    return figures


@contextmanager
def serving(make_objects):
    with (
        tempfile.TemporaryDirectory(prefix="slicefit-") as folder,
        Store(Path(folder), make_objects) as store,
        closing(slicefit.Server(Path(folder), store.kubeconfig, policy=policy(0, ""))) as server,
    ):
        server.start(wait=False)
        wait_until(lambda: "active" in server.log(), "the first lists", timeout_s=300)
        yield store, server


def start_repacking(store, server):
    """No pod outranks another here, so none is preempted."""
    add_backlog(store, server, priority=0)
    server.write_policy(policy(99, "repacking"))
    wait_until(lambda: server.log().count("policy reloaded") == 2, "the policy")


def check_that_it_would_act(store, server):
    """Only the stuck pods held it back. A new server does not first rest from its last round."""
    server.stop()
    store.delete_pod(f"model-2{STUCK}")
    server.start(wait=False)
    wait_until(lambda: "cannot re-cut a node" in server.log(), "a re-cut", 2 * SETTLING_MAX_S)


def run(report):
    rng = random.Random(1)
    columns = ("p50 ms", "p99 ms", "admission ms", "% CPU at rest", "calls at rest")
    report.header(f"{NODES} nodes", *columns, "longest lock ms", "s to rest")
    cases = {}
    with serving(running_cluster) as (store, server):
        plain = measure(report, store, server, "none", rng)
        add_backlog(store, server)
        cases["a backlog"] = plain, measure(report, store, server, "backlog", rng)
        autoscale(store, server)
        cases["an autoscaled backlog"] = plain, measure(report, store, server, "autoscaled", rng)
    with serving(movable_cluster) as (store, server):
        plain = measure(report, store, server, "movable", rng)
        start_repacking(store, server)
        cases["a repacked backlog"] = plain, measure(report, store, server, "repacking", rng)
        check_that_it_would_act(store, server)
    print()
    for what, (plain, figures) in cases.items():
        report.at_most(f"p99 of a call, behind {what} over without", figures[0] / plain[0], 3)
        report.at_most(f"an admission, behind {what} over without", figures[1] / plain[1], 2)
        report.at_most(f"percent of a core that {what} adds at rest", figures[2] - plain[2], 1)
        report.at_most(f"API calls at rest, behind {what}", figures[3], 0)

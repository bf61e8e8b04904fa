"""Does the simulator tell the truth? The same pods go through it and the real kube-scheduler."""

import csv
import random
import time

from bench import traces
from harness import nodes, pods
from harness.cluster import temporary_cluster
from harness.wait import TIMEOUT_S

NODE_COUNT = 100
CARD_MIB = 16384


def _read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def _milli(row):
    return int(row["num_gpu"]) * int(row["gpu_milli"])


def _draw(rows, milli):
    drawn = []
    for row in random.Random(42).sample(rows, len(rows)):
        milli -= _milli(row)
        if milli < 0:
            break
        drawn.append(row)
    return drawn


def _host(row):
    return {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}


def _node(row):
    card = nodes.Card(row["model"], CARD_MIB, "unknown")
    return nodes.dedicated(row["sn"], card, int(row["gpu"]), resources=_host(row))


def _pod(row):
    wants = {}
    if _milli(row):
        wants = {"fraction": f"{row['gpu_milli']}/1000", "count": row["num_gpu"]}
    if _milli(row) and row.get("gpu_spec"):
        wants["models"] = row["gpu_spec"].replace("|", ",")
    return pods.fraction_pod(row["name"], wants, resources=_host(row))


def _send(cluster, row):
    """Whether it was bound. A refused pod is dropped, as in the simulation."""
    pod = cluster.add(_pod(row))
    deadline = time.monotonic() + TIMEOUT_S
    while not pods.node_of(pod) and not pods.refusal_of(pod):
        assert time.monotonic() < deadline, f"{row['name']} was neither bound nor refused"
        time.sleep(0.005)
        pod = cluster.pod(row["name"])
    if not pods.node_of(pod):
        cluster.api.delete("Pod", row["name"])
    return bool(pods.node_of(pod))


def _compare(name):
    all_nodes = _read(traces.node_list())
    node_rows = all_nodes[:: len(all_nodes) // NODE_COUNT][:NODE_COUNT]
    capacity = 1000 * sum(int(row["gpu"]) for row in node_rows)
    pod_rows = _draw(_read(traces.pod_list(name)), 1.3 * capacity)
    with temporary_cluster() as cluster:
        inputs = ["--nodes", _write(cluster.folder / "nodes.csv", node_rows)]
        inputs += ["--pods", _write(cluster.folder / "pods.csv", pod_rows)]
        simulated = traces.simulate(*inputs, "--in-order", "--seeds", 1)["least-stranded"]
        cluster.api.create_all(map(_node, node_rows))
        cluster.schedule()
        real = sum(_milli(row) for row in pod_rows if _send(cluster, row))
    return len(pod_rows), simulated["allocatedPercent"]["130"], 100 * real / capacity


def run(report):
    print(f"Percent allocated at 130% on {NODE_COUNT} nodes, with pods sent one at a time.\n")
    report.header("trace", "pods", "simulated", "kube-scheduler")
    gaps = []
    for name in (name for name in traces.present() if name in ("default", "gpuspec33")):
        pod_count, simulated, real = _compare(name)
        report.row(name, pod_count, simulated, real)
        gaps.append(abs(simulated - real))
    print()
    report.at_most("points between them, at worst", max(gaps), 0.5)

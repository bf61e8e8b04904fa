"""Pods a second through the real kube-scheduler at 1,000 nodes, in a burst."""

import http.client
import random
import re
import time
from statistics import median

from bench import fleet
from harness import pods
from harness.cluster import Cluster, temporary_cluster
from harness.wait import TIMEOUT_S

NODE_COUNT, POD_COUNT, WARM_UP_PODS, ROUNDS = 1000, 1100, 100, 5
# The stock scheduler knows only resources, so every pod has one.
REQUESTS = [request for request in fleet.REQUESTS if request[1]]
UNTHROTTLED = {"qps": 5000, "burst": 5000}


def _with_slicefit(cluster):
    return cluster.scheduler_config(cluster.serve().url)


def _with_idle_extender(cluster):
    config = cluster.scheduler_config(cluster.start(fleet.IdleExtender(cluster.folder)).url)
    del config["extenders"][0]["bindVerb"], config["extenders"][0]["preemptVerb"]
    return config


def _stock(cluster):
    config = cluster.scheduler_config("http://127.0.0.1:1")
    return config | {"profiles": [{"schedulerName": "slicefit"}], "extenders": []}


SETUPS = {"slicefit": _with_slicefit, "idle extender": _with_idle_extender, "stock": _stock}


def _watch_bindings(plane):
    """A stream with one line for each pod that is bound."""
    connection = http.client.HTTPSConnection(
        "127.0.0.1", plane.port, timeout=4 * TIMEOUT_S, context=plane.ca.client_context()
    )
    path = plane.api.path("Pod") + "?watch=true&resourceVersion=0&fieldSelector=spec.nodeName!%3D"
    connection.request("GET", path, headers={"Authorization": f"Bearer {plane.tokens['admin']}"})
    return connection.getresponse()


def _failed_attempts(scheduler):
    metrics = scheduler.client.request("GET", "/metrics").text
    counts = re.findall(r'^scheduler_schedule_attempts_total{.*"error"} (\d+)', metrics, re.M)
    return sum(map(int, counts))


def _burst(outer, setup, seed):
    """Returns pods a second, and how many attempts ended in an error, as a refused bind does."""
    rng = random.Random(seed)
    outer.api.create_all([fleet.gpu_pod(f"pod-{i}", rng, REQUESTS) for i in range(POD_COUNT)])
    with Cluster(outer.plane, outer.folder) as cluster, _watch_bindings(outer.plane) as stream:
        config = setup(cluster)
        config["clientConnection"] |= UNTHROTTLED
        scheduler = cluster.scheduler(config, wait=False)
        times = []
        while len(times) < POD_COUNT:
            line = stream.readline()
            assert line, "the watch ended"
            if line.startswith(b'{"type":"ADDED"'):
                times.append(time.monotonic())
        failed = _failed_attempts(scheduler)
    assert all(map(pods.node_of, outer.api.list("Pod")))
    outer.api.call("DELETE", outer.api.path("Pod"), {"gracePeriodSeconds": 0})
    return (POD_COUNT - WARM_UP_PODS) / (times[-1] - times[WARM_UP_PODS - 1]), failed


def run(report):
    print(f"Pods a second at {NODE_COUNT} nodes, all scored, in bursts of {POD_COUNT}.\n")
    report.header("round", *SETUPS, "binds refused")
    rounds, refused = [], 0
    with temporary_cluster() as cluster:
        cluster.api.create_all(map(fleet.node, range(NODE_COUNT)))
        for number in range(ROUNDS):
            order = random.Random(number).sample(list(SETUPS), len(SETUPS))
            bursts = {name: _burst(cluster, SETUPS[name], number) for name in order}
            rounds.append({name: bursts[name][0] for name in SETUPS})
            refused += bursts["slicefit"][1]
            report.row(number + 1, *rounds[-1].values(), bursts["slicefit"][1])
    print()
    for name, target in (("idle extender", 0.9), ("stock", 0.8)):
        ratio = median(rates["slicefit"] / rates[name] for rates in rounds)
        report.at_least(f"slicefit over {name}, median of the rounds", ratio, target)
    report.at_most("binds refused in 100", 100 * refused / (ROUNDS * POD_COUNT + refused), 0.99)

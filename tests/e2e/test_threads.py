"""Verbs, admissions, watches, reloads and renewals all at once, under ThreadSanitizer."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from chaos import workload
from chaos.checker import Checker
from harness import proxy as faults
from harness.chart import plain_pod
from harness.pods import name_of
from harness.process import ROOT
from harness.replica import give_lease, lease_flags
from harness.wait import wait_until

BINDINGS = 300


@pytest.fixture(scope="module")
def binary():
    command = ["make", "-s", f"-j{os.cpu_count()}", "-C", ROOT, "FLAVOUR=tsan"]
    subprocess.run(command, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    return ROOT / "build/tsan/slicefit"


def test_no_data_race(cluster, binary):
    names = [name_of(node) for node in cluster.api.create_all(workload.fleet())]
    for namespace in set(workload.NAMESPACES) - {"default"}:
        cluster.add_namespace(namespace)
    cluster.add_priority_class("urgent", 1000)
    give_lease(cluster, "a")
    checker = cluster.keep(Checker(cluster.plane, workload.RESERVED_MIB, workload.QUOTAS_MIB))
    proxy = cluster.start(faults.Proxy(cluster.plane))
    token = cluster.folder / "token"
    token.write_text(cluster.plane.tokens["slicefit"])
    kubeconfig = proxy.kubeconfig({"tokenFile": str(token)})
    server = cluster.serve(
        *lease_flags("a"), kubeconfig=kubeconfig, policy=workload.POLICY, binary=binary
    )
    is_over = threading.Event()

    def ask(path, **body):
        """These verbs answer 503 during a take-over."""
        assert server.client.request("POST", path, body).status in (200, 503)

    def schedule(seed):
        random, live = Random(seed), []
        while not is_over.is_set():
            manifest = workload.random_pod(random, f"pod-{random.getrandbits(48)}")
            if random.random() < 0.1:
                manifest["spec"]["priorityClassName"] = "urgent"
            live.append(pod := cluster.add(manifest))
            ask("/preempt", Pod=pod, NodeNameToMetaVictims={names[0]: {"Pods": []}})
            if passed := server.filter(pod, names).passed:
                ask("/prioritize", Pod=pod, NodeNames=passed)
                server.bind(pod, random.choice(passed))
            if len(live) > 16:
                old = live.pop(0)["metadata"]
                path = cluster.api.path("Pod", old["name"], old["namespace"])
                cluster.api.request("DELETE", path, {"gracePeriodSeconds": 0})

    def admit(_):
        request = {
            "uid": "1",
            "operation": "CREATE",
            "kind": {"kind": "Pod"},
            "namespace": "default",
        }
        while not is_over.wait(0.02):
            ask("/admit", request=request | {"object": plain_pod("new", {"memory": "4Gi"})})

    def disturb(seed):
        random = Random(seed)
        while not is_over.wait(0.5):
            strategy = random.choice(["pack", "spread", "least-stranded"])
            server.write_policy(workload.POLICY | {"scoring": {"strategy": strategy}})
            labels = {"changed": str(time.monotonic_ns())}
            cluster.api.patch("Node", random.choice(names), {"metadata": {"labels": labels}})
            token.write_text(cluster.plane.tokens[random.choice(["slicefit", "admin"])])
            proxy.on("bind", random.choice([faults.answer(401), faults.drop_reply]), times=1)
            if random.random() < 0.2:
                proxy.on("watch", faults.gone, times=1)
                proxy.cut_watches()
            if random.random() < 0.1:
                give_lease(cluster, "a")

    def observe(_):
        while not is_over.wait(0.05):
            server.get("/metrics")
            server.get("/readyz")

    def is_enough():
        reloads = server.log().count("reloaded")
        return any(job.done() for job in jobs) or (checker.bindings >= BINDINGS and reloads >= 3)

    work = [schedule] * 6 + [admit] * 3 + [disturb, observe]
    with ThreadPoolExecutor(len(work)) as pool:
        jobs = [pool.submit(job, i) for i, job in enumerate(work)]
        try:
            wait_until(is_enough, f"{BINDINGS} bindings and some reloads", timeout_s=300)
        finally:
            is_over.set()
        for job in jobs:
            job.result()
    assert checker.faults == []
    assert server.stop() == 0

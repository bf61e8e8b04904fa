"""Benchmark: how soon after winning the Lease a new leader binds its first pod."""

import argparse
import sys
import time
from datetime import datetime

from harness import nodes
from harness.cluster import temporary_cluster
from harness.control_plane import OWN_NAMESPACE
from harness.pods import GPU, fraction_pod, gpu_pod, pod
from harness.replica import LEASE, Replica, leader_of
from harness.wait import wait_until

TARGET_S = 5
ARRIVALS = 50
TAKE_OVERS = 3


def fill(cluster, count):
    """Half the nodes are time-sliced and half dedicated. Each runs three pods."""
    names = [f"node-{i}" for i in range(count)]
    shared, dedicated = names[::2], names[1::2]
    api = cluster.api
    api.create_all(nodes.time_sliced(name, count=4) for name in shared)
    api.create_all(nodes.dedicated(name, count=4) for name in dedicated)
    api.create_all(
        pod(f"{name}-{i}", {"memory": "8Gi"}, {GPU: 1}, nodeName=name)
        if name in shared
        else pod(f"{name}-{i}", nodeName=name)
        for name in names
        for i in range(3)
    )


def wait_first_bound(api, namespace):
    """Returns when that was seen, which is a little after it happened."""
    path = f"{api.path('Pod', namespace=namespace)}?fieldSelector=spec.nodeName!%3D"
    deadline = time.monotonic() + 120
    while not api.call("GET", path)["items"]:
        assert time.monotonic() < deadline, "no pod was bound"
        time.sleep(0.05)
    return time.time()


def take_over(cluster, replicas, namespace):
    """Kills the leader, and has pods arrive while there is none. All of them must be touched."""
    api = cluster.api
    for replica in replicas.values():
        replica.server.wait_ready()
        replica.scheduler.wait_ready()
    leader = replicas[wait_until(lambda: leader_of(api), "a leader")]
    cluster.add_namespace(namespace)

    leader.scheduler.kill()
    leader.server.kill()
    api.create_all(
        (fraction_pod if i % 2 else gpu_pod)(f"pod-{i}", {"memory": "8Gi"}, namespace=namespace)
        for i in range(ARRIVALS)
    )
    bound = wait_first_bound(api, namespace)
    acquired = api.get("Lease", LEASE, OWN_NAMESPACE)["spec"]["acquireTime"]

    cluster.wait_settled(ARRIVALS, namespace)
    leader.server.start()
    leader.scheduler.start(wait=False)
    return bound - datetime.fromisoformat(acquired.replace("Z", "+00:00")).timestamp()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    count = parser.parse_args().nodes
    with temporary_cluster() as cluster:
        fill(cluster, count)
        replicas = {name: Replica(cluster, name) for name in "ab"}
        delays_s = [take_over(cluster, replicas, f"round-{i}") for i in range(TAKE_OVERS)]
    print(
        f"from the Lease to the first binding, with {count} nodes, {3 * count} running pods and "
        f"{ARRIVALS} waiting: {', '.join(f'{delay:.1f}' for delay in delays_s)} s "
        f"(target {TARGET_S} s)"
    )
    return 0 if max(delays_s) <= TARGET_S else 1


sys.exit(main())

"""A run is a series of rounds. In each, pods churn through a bad network and one disaster. Then
the faults end, and slicefit must place every pod that fits, evict nobody needlessly for a few
urgent ones and, once all are gone, fill every device to its last MiB.

The seed fixes the choices. Timing it cannot fix, so no two runs are quite alike.
"""

import http.client
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from random import Random

from chaos import recuts, workload
from chaos.checker import URGENT, Checker, Pod
from chaos.claims import Claims
from harness import dra
from harness import proxy as faults
from harness.api import ApiError
from harness.control_plane import OWN_NAMESPACE
from harness.kubelet import Kubelet
from harness.replica import Replica, leader_of
from harness.slicefit import BINARY
from harness.wait import wait_until

MAX_CACHE_AGE_S = 15
# Well below the five minutes after which the scheduler retries a pod unasked.
PATIENCE_S = 90
# Within this, slicefit closes idle connections, forgets pods that have gone, and trims its heap.
FORGETTING_S = 75

# The chance that a call meets each.
NETWORK_FAULTS = {
    "delayed": (0.05, faults.delay(0.2)),
    "sent too late": (0.003, faults.delay(4)),
    "answered too late": (0.003, faults.delay_reply(4)),
    "request dropped": (0.01, faults.drop_request),
    "reply dropped": (0.02, faults.drop_reply),
    "duplicated": (0.02, faults.duplicate),
    "throttled": (0.005, faults.throttle),
    "500": (0.01, faults.answer(500)),
}


class Violation(AssertionError):
    pass


class HoldersKubelet(Kubelet):
    """Leaves the workload's pods to the workload, and outlasts the API server."""

    interval_s = 0.2

    def sync(self):
        with suppress(ApiError, OSError, http.client.HTTPException):
            super().sync()

    def pods(self):
        return self.holders()


def _without_events(cluster):
    """A scheduler's connection that may not post Events, which would be a third of all the work."""
    groups = ["", "apps", "policy", "coordination.k8s.io", "resource.k8s.io", "storage.k8s.io"]
    metadata = {"name": "no-events"}
    rule = {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", **metadata}
    subjects = [{"kind": "User", "name": "bob"}]
    cluster.add(
        {"kind": "ClusterRole", "metadata": metadata, "rules": [rule]},
        {"kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": role, "subjects": subjects},
    )
    return {"kubeconfig": str(cluster.plane.kubeconfig("bob")), "qps": 200, "burst": 400}


def _what_is_unsettled(books, fault):
    for pod in books.waiting:
        if books.fits(pod) or books.fits_by_preempting(pod):
            yield f"{fault}: {pod} fits"
    for card in books.unheld_cards():
        yield f"no holder: {card} still has tenants"
    for pod in books.running:
        if pod.is_terminating:
            yield f"the workload has not ended {pod.name}"


class Chaos:
    """Replica a's extender lives through the whole run, so its memory is the one to watch."""

    def __init__(self, cluster, seed, pressure, binary=BINARY, names="ab"):
        self.cluster = cluster
        self.tally = Counter()
        self.rounds = 0
        self.longest_settling_s = 0
        self._random = Random(f"{seed} faults")
        self._network_random = Random(f"{seed} network")
        cluster.api.create_all(workload.fleet())
        cluster.add_priority_class(URGENT, 100)
        cluster.add_priority_class("holder", 1000)
        cluster.keep(HoldersKubelet(cluster.api, workload.HELD_NODE))
        for namespace in set(workload.NAMESPACES) - {"default"}:
            cluster.add_namespace(namespace)
        self.workload = workload.Workload(cluster.api, Random(f"{seed} pods"), pressure)
        self.checker = cluster.keep(
            Checker(cluster.plane, workload.RESERVED_MIB, workload.QUOTAS_MIB)
        )
        self.recuts = recuts.Recuts(cluster)
        self.claims = Claims(cluster, Random(f"{seed} claims"))
        self.proxies = {name: cluster.start(faults.Proxy(cluster.plane)) for name in names}
        settings = {"podMaxBackoffSeconds": 1, "clientConnection": _without_events(cluster)}
        settings["profiles"] = dra.profiles()
        pools = [*workload.POLICY["pools"], recuts.POOL, dra.POOL]
        self.replicas = {
            name: Replica(
                cluster,
                name,
                "--dra",
                *("--max-cache-age", MAX_CACHE_AGE_S),
                *("--holder-idle", 1, "--holder-priority-class", "holder"),
                kubeconfig=proxy.kubeconfig(),
                policy=workload.POLICY | {"pools": pools},
                binary=binary,
                settings=settings,
            )
            for name, proxy in self.proxies.items()
        }
        self._held_down = None

    def play_round(self, disaster, bindings):
        self._spoil_network()
        self.recuts.turn_demand()
        self.churn(bindings // 3)
        with ThreadPoolExecutor(1) as pool:
            strike = pool.submit(disaster, self)
            self.churn(bindings // 3, until=strike.done)
            strike.result()
        self.tally[disaster.__name__.replace("_", " ")] += 1
        self.churn(bindings // 3)
        for proxy in self.proxies.values():
            proxy.heal()
        self.check_at_rest()

    def churn(self, bindings, until=lambda: True, patience_s=PATIENCE_S):
        goal = self.checker.bindings + bindings
        seen, deadline = None, None
        while self.checker.bindings < goal or not until():
            if seen != self.checker.bindings:
                seen, deadline = self.checker.bindings, time.monotonic() + patience_s
            elif time.monotonic() > deadline:
                raise Violation(f"stuck: nothing was bound for {patience_s} s")
            self._supervise()
            self.workload.step(self.checker.books(), self.checker.victims)
            self.claims.step()

    def check_at_rest(self, patience_s=PATIENCE_S):
        self.workload.pause()
        self._wait_all_placed("left waiting", patience_s)
        self._check_preemption(patience_s)
        self.workload.drain()
        wait_until(lambda: not self.checker.books().running, "the checker to see them go")
        self.checker.forget_losses()
        prefix = f"fill-{self.rounds}"
        self.cluster.api.create_all(workload.filling_pods(self.checker.devices.values(), prefix))
        self._wait_all_placed("leaked charge", patience_s)
        assert not self.checker.read_books().waiting, "the pods that fill the fleet must all fit"
        self.rounds += 1
        self.workload.drain()

    def memory_kib(self):
        """Pages of code are left out: they come and go with the machine's load."""
        status = Path(f"/proc/{self.replicas['a'].server.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    def memory_at_rest_kib(self, bindings):
        """Memory follows the role and the last minute's bursts, so both are made alike first."""
        self.play_round(Chaos.hand_over, bindings)
        time.sleep(FORGETTING_S)
        return self.memory_kib()

    def hand_over(self):
        self._hand_lease_to("a")

    def kill_extender(self):
        """`kill -9` of the active extender, which starts again while its scheduler still leads."""
        self._hand_lease_to("b")
        self._wait_bindings(20)
        self.replicas["b"].server.kill()
        self.replicas["b"].server.start(wait=False)

    def kill_leader(self):
        self._hand_lease_to("b")
        self._wait_bindings(20)
        self.replicas["b"].server.kill()
        self._hand_lease_to("a")
        self.replicas["b"].server.start(wait=False)

    def pause_leader(self):
        """It wakes, with its calls half made, once the other replica has begun to bind."""
        name = leader_of(self.cluster.api)
        processes = self.replicas[name].server, self.replicas[name].scheduler
        self._held_down = name
        for process in processes:
            process.pause()
        try:
            wait_until(lambda: leader_of(self.cluster.api) != name, "a take-over", PATIENCE_S)
            self._wait_bindings(10)
        finally:
            for process in processes:
                process.resume()
            self._held_down = None

    def restart_api_server(self):
        self.cluster.plane.apiserver.kill()
        self.cluster.plane.apiserver.start()

    def silence_watches(self):
        for proxy in self.proxies.values():
            proxy.silences_watches = True
        time.sleep(self._random.uniform(1, 1.5 * MAX_CACHE_AGE_S))
        for proxy in self.proxies.values():
            proxy.silences_watches = False

    def cut_watches(self):
        for _ in range(6):
            for proxy in self.proxies.values():
                if self._random.random() < 0.5:
                    proxy.on("watch", faults.gone, resource="pods", times=1)
                proxy.cut_watches()
            time.sleep(self._random.uniform(0.2, 2))

    def lose_holders(self):
        """One is deleted by force, and then one gracefully. The cards must have tenants."""
        api = self.cluster.api
        for grace_s in (0, 1):
            holder = wait_until(self._find_busy_holder, "a card with tenants", 2 * PATIENCE_S)
            self.checker.lose(holder)
            api.request(
                "DELETE",
                api.path("Pod", holder.name, OWN_NAMESPACE),
                {"gracePeriodSeconds": grace_s},
            )

    def _find_busy_holder(self):
        tenants = self.checker.books().tenants
        holders = map(Pod.of, self.cluster.api.list("Pod", OWN_NAMESPACE))
        return next((holder for holder in holders if tenants[holder.held_card]), None)

    def _check_preemption(self, patience_s):
        """Nothing else moves, so a victim that still has room where it was has left in vain."""
        api = self.cluster.api
        for pod in self.checker.read_books().waiting:
            if not pod.is_urgent:
                api.delete("Pod", pod.name, pod.namespace)
        for manifest in workload.preemptors(f"drill-{self.rounds}"):
            name = manifest["metadata"]["name"]
            if not self.checker.read_books().fits_by_preempting(Pod.of(manifest)):
                continue
            earlier = set(self.checker.victims)
            api.create(manifest)
            self._wait_all_placed("left waiting", patience_s)
            wait_until(
                lambda name=name: any(pod.name == name for pod in self.checker.books().running),
                "the checker to see it bound",
            )
            books = self.checker.read_books()
            for victim in set(self.checker.victims) - earlier:
                self.tally["victims that were shown to be needed"] += 1
                if books.could_have_stayed(self.checker.evicted[victim]):
                    raise Violation(
                        f"needless eviction: {self.checker.evicted[victim]}, for {name}"
                    )

    def _spoil_network(self):
        for proxy in self.proxies.values():
            proxy.on("create", faults.answer(201), resource="events")
            proxy.on("bind patch put get list probe create delete evict", self._maybe_fail)
            proxy.watch_delay_s = self._random.choice([0, 0, 0, 0.05, 0.3])
            proxy.duplicates_events = self._random.random() < 0.3

    def _maybe_fail(self, call):
        draw = self._network_random.random()
        for name, (chance, fault) in NETWORK_FAULTS.items():
            if (draw := draw - chance) < 0:
                self.tally[f"call {name}"] += 1
                return fault(call)
        return call.relay()

    def _hand_lease_to(self, name):
        if (old := leader_of(self.cluster.api)) == name:
            return
        self._held_down = old
        self.replicas[old].scheduler.kill()
        wait_until(lambda: leader_of(self.cluster.api) == name, f"{name} to lead", PATIENCE_S)
        self._held_down = None
        self.tally["scheduler killed"] += 1

    def _wait_bindings(self, count):
        goal = self.checker.bindings + count
        wait_until(lambda: self.checker.bindings >= goal, f"{count} bindings", PATIENCE_S)

    def _supervise(self):
        for fault in (*self.checker.faults, *self.recuts.faults(), *self.claims.faults):
            raise Violation(fault)
        for name, replica in self.replicas.items():
            if name != self._held_down:
                replica.revive_scheduler()

    def _wait_all_placed(self, fault, patience_s):
        start = time.monotonic()
        while True:
            waited_s = time.monotonic() - start
            self.longest_settling_s = max(self.longest_settling_s, waited_s)
            books = self.checker.read_books()
            self.checker.faults += books.faults
            self._supervise()
            self.workload.end_terminating_pods(books)
            self.workload.replace_moved_pods(self.checker.victims, is_ready=False)
            doubts = chain(
                _what_is_unsettled(books, fault),
                self.recuts.what_is_unsettled(),
                self.claims.what_is_unsettled(),
            )
            if not (unsettled := next(doubts, None)):
                return
            if waited_s > patience_s:
                raise Violation(f"{unsettled}, after {patience_s} s")
            time.sleep(0.2)


DISASTERS = (
    Chaos.kill_extender,
    Chaos.kill_leader,
    Chaos.pause_leader,
    Chaos.restart_api_server,
    Chaos.silence_watches,
    Chaos.cut_watches,
    Chaos.lose_holders,
)

"""A small fleet, and arrivals and departures that keep it full, where mistakes show."""

import copy
import http.client
import itertools
import time
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, ThreadPoolExecutor, wait

from chaos.checker import CARDS_TO_HOLD, CLOSED, MOVE, URGENT, Pod
from harness import nodes
from harness.api import ApiError
from harness.pods import DEDICATED, GPU, fraction_pod, on_node, pod
from harness.wait import TIMEOUT_S, wait_until

RESERVED_MIB = 512
LIMITED = "limited"
NAMESPACES = ("default", "default", "other", LIMITED)
CARDS_IN_QUOTA = 3
QUOTAS_MIB = {LIMITED: CARDS_IN_QUOTA * (nodes.A100_40GB.memory_mib - RESERVED_MIB)}
HELD_NODE = "held"
POLICY = {
    # The checker could not tell which card a whole-GPU pod had there.
    "pools": [
        {
            "name": "fractions-only",
            "nodeSelector": {"kubernetes.io/hostname": HELD_NODE},
            "modes": ["time-slicing", "mps"],
        }
    ],
    "repack": {"running": True, "maxMovesPerHour": 10000},
    "memory": {"reserved": f"{RESERVED_MIB}Mi"},
    "namespaces": {name: {"quota": f"{mib}Mi"} for name, mib in QUOTAS_MIB.items()},
}

_MAX_WAITING = 20
# A refused pod costs the API server many times what a bound one does, so few are kept.
_MAX_REFUSED = 4
# Pods leave even while nothing is being bound.
_MAX_STILL_S = 0.5
_CALLS_AT_ONCE = 3
# Room usually appears before slicefit would preempt, so now and then urgent pods rush in while
# nobody leaves.
_RUSH_PODS = 4
_RUSH_S = 2
_BETWEEN_RUSHES_S = 6
# No kubelet runs, so the workload ends a terminating pod, after a while of its own.
_SLOW_SHARE = 0.4
_MAX_ENDING_S = 2
_BETWEEN_CLOSINGS_S = 1.5
_MAX_CLOSED_NODES = 2
# No controller manager runs, so the workload replaces those of them that are moved.
_REPLICA_SHARE = 0.4


def fleet():
    cards = ",".join(nodes.card_uuid(HELD_NODE, index) for index in range(4))
    taint = {"key": CARDS_TO_HOLD, "effect": "NoSchedule"}
    return [
        *(nodes.dedicated(f"fractions-{i}", count=4) for i in range(3)),
        nodes.fraction_ready(
            HELD_NODE, count=4, annotations={CARDS_TO_HOLD: cards}, taints=[taint]
        ),
        *(nodes.time_sliced(f"replicas-{i}", nodes.A10G) for i in range(2)),
        *(nodes.time_sliced(f"replicas-on-{n}", nodes.A10G, count=n) for n in (2, 3)),
        nodes.mig_mixed("mig", {"3g.20gb": 2, "1g.5gb": 2}, count=2),
        nodes.whole("whole", nodes.T4, count=2),
    ]


def _only_on(node_name):
    tolerations = [{"key": key, "operator": "Exists"} for key in (GPU, DEDICATED, CARDS_TO_HOLD)]
    return on_node(node_name) | {"tolerations": tolerations}


def _grace(random):
    return {"terminationGracePeriodSeconds": 30 if random.random() < _SLOW_SHARE else 0}


def preemptors(prefix):
    """One each for slicefit to evict for, for the scheduler, and for either."""
    options = {"priorityClassName": URGENT}
    yield fraction_pod(f"{prefix}-fraction", {"fraction": "3/4"}, **options)
    yield pod(f"{prefix}-slice", {"memory": "4Gi"}, {"nvidia.com/mig-3g.20gb": 1}, **options)
    yield pod(f"{prefix}-replica", {"memory": "18Gi"}, {GPU: 1}, **options)


def random_pod(random, name):
    options = {"namespace": random.choice(NAMESPACES), **_grace(random)}
    if random.random() < 0.15:
        options["priorityClassName"] = URGENT
    kind = random.random()
    if kind < 0.2:
        wants = {"memory": f"{random.choice([2, 4, 8, 12, 20])}Gi"}
        return pod(name, wants, {GPU: 1}, **options)
    if kind < 0.25:
        profile = random.choice(["1g.5gb", "3g.20gb"])
        return pod(name, {"memory": "4Gi"}, {f"nvidia.com/mig-{profile}": 1}, **options)
    if kind < 0.6:
        wants = {"fraction": random.choice(["1/8", "1/4", "1/3", "1/2"])}
    else:
        wants = {"memory": f"{random.randrange(2000, 20000)}Mi"}
    if random.random() < 0.15:
        wants["modes"] = "sm-sharing"
    if random.random() < 0.1:
        wants["count"] = 2
    # So few that its cards keep falling idle, and holders come and go.
    if random.random() < 0.04:
        options |= _only_on(HELD_NODE)
    return fraction_pod(name, wants, **options)


def _make_replica(manifest, is_movable):
    metadata = manifest["metadata"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
    metadata["ownerReferences"] = [owner | {"name": metadata["name"], "uid": metadata["name"]}]
    if not is_movable:
        metadata["annotations"]["slicefit.io/movable"] = "false"


def filling_pods(devices, prefix):
    """They fit only if every MiB of every device, and of the quota, is free."""
    cards = itertools.count()
    for index, device in enumerate(devices):
        wants = {"memory": f"{device.mib}Mi"}
        options = _only_on(device.node)
        if device.resource is None:
            namespace = LIMITED if next(cards) < CARDS_IN_QUOTA else "default"
            yield fraction_pod(f"{prefix}-{index}", wants, namespace=namespace, **options)
            continue
        for unit in range(device.cards if device.is_shared else device.slots):
            yield pod(f"{prefix}-{index}-{unit}", wants, {device.resource: 1}, **options)


class Workload:
    """`pressure` is the chance that a pod arrives although there seems to be no room for it."""

    def __init__(self, api, random, pressure):
        self._pressure = pressure
        self._api = api
        self._random = random
        self._numbers = itertools.count()
        self._live = {}  # by name
        self._replicas = {}  # their manifests, by name
        self._ends_at = {}  # of each terminating pod, by name
        self._node_specs = {node["metadata"]["name"]: node["spec"] for node in api.list("Node")}
        self._closed_nodes = []
        self._next_closing = 0
        self._last_departure = 0
        self._next_rush = 0
        self._pool = ThreadPoolExecutor(2 * _CALLS_AT_ONCE)
        self._calls = {}  # the pod's name by the future of a call

    def step(self, books, victims):
        """Starts a few arrivals and departures, and spoils the books by planning in them."""
        self._finish_calls(leave=_CALLS_AT_ONCE)
        self.end_terminating_pods(books)
        self.replace_moved_pods(victims)
        self._close_a_node_if_due()
        books.closed_nodes = self._closed_nodes
        self._live = {name: pod for name, pod in self._live.items() if name not in victims}
        bound = {pod.name for tenants in books.tenants.values() for pod in tenants}
        waiting = [name for name in self._live if name not in bound]
        refused = sum(not books.pencil_in(self._live[name]) for name in waiting)
        if refused and time.monotonic() > self._next_rush:
            self._rush()
            return
        is_overdue = time.monotonic() > self._last_departure + _MAX_STILL_S
        if refused < _MAX_REFUSED and len(waiting) >= _MAX_WAITING and not is_overdue:
            time.sleep(0.05)
            return
        for _ in range(_CALLS_AT_ONCE):
            if refused < _MAX_REFUSED and len(waiting) < _MAX_WAITING and self._try_arrival(books):
                continue
            names = waiting if self._random.random() < 0.05 else self._live
            if settled := [n for n in names if n in self._live and n not in self._calls.values()]:
                self._depart(self._random.choice(settled))

    def end_terminating_pods(self, books):
        now = time.monotonic()
        leaving = [pod for pod in books.running if pod.is_terminating]
        self._ends_at = {
            pod.name: self._ends_at.get(pod.name) or now + self._random.uniform(0, _MAX_ENDING_S)
            for pod in leaving
        }
        for due in [each for each in leaving if self._ends_at[each.name] <= now]:
            self._ends_at[due.name] = float("inf")
            self._start(due.name, self._api.delete, "Pod", due.name, due.namespace)

    def replace_moved_pods(self, victims, is_ready=True):
        for name in [name for name in self._replicas if name in victims]:
            manifest = self._replicas.pop(name)
            if victims[name] == MOVE:
                manifest["metadata"]["name"] = f"pod-{next(self._numbers)}"
                self._arrive(manifest, is_ready)

    def pause(self):
        """No move begins after this, since no pod is ready."""
        self._finish_calls()
        for name in self._replicas.keys() & self._live.keys():
            self._start(name, self._set_ready, self._live[name], False)
        self._finish_calls()

    def drain(self):
        """Deletes every pod, and opens every node."""
        self._finish_calls()
        self._live.clear()
        self._replicas.clear()
        while self._closed_nodes:
            self._open_a_node()
        for namespace in set(NAMESPACES):
            path = self._api.path("Pod", namespace=namespace)
            self._api.call("DELETE", path, {"gracePeriodSeconds": 0})

    def _close_a_node_if_due(self):
        if time.monotonic() < self._next_closing:
            return
        self._next_closing = time.monotonic() + _BETWEEN_CLOSINGS_S
        if len(self._closed_nodes) == _MAX_CLOSED_NODES:
            self._open_a_node()
        name = self._random.choice([n for n in self._node_specs if n not in self._closed_nodes])
        taints = [
            *self._node_specs[name].get("taints", []),
            {"key": CLOSED, "effect": "NoSchedule"},
        ]
        closing = self._random.choice([{"unschedulable": True}, {"taints": taints}])
        self._closed_nodes.append(name)
        persist(self._api.patch, "Node", name, {"spec": closing})

    def _open_a_node(self):
        name = self._closed_nodes.pop(0)
        spec = {"unschedulable": None, "taints": self._node_specs[name].get("taints")}
        persist(self._api.patch, "Node", name, {"spec": spec})

    def _try_arrival(self, books):
        manifest = random_pod(self._random, f"pod-{next(self._numbers)}")
        if self._random.random() < _REPLICA_SHARE:
            _make_replica(manifest, is_movable=self._random.random() < 0.9)
        if not books.pencil_in(Pod.of(manifest)) and self._random.random() > self._pressure:
            return False
        self._arrive(manifest)
        return True

    def _arrive(self, manifest, is_ready=True):
        new = Pod.of(manifest)
        self._live[new.name] = new
        if new.owner:
            self._replicas[new.name] = copy.deepcopy(manifest)
        self._start(new.name, self._create, manifest, is_ready and bool(new.owner))

    def _create(self, manifest, is_ready):
        self._api.create(manifest)
        if is_ready:
            self._set_ready(Pod.of(manifest), True)

    def _set_ready(self, pod, is_ready):
        path = self._api.path("Pod", pod.name, pod.namespace, "status")
        patch = {"status": {"conditions": [{"type": "Ready", "status": str(is_ready)}]}}
        self._api.call(
            "PATCH", path, patch, {"Content-Type": "application/strategic-merge-patch+json"}
        )

    def _rush(self):
        for _ in range(_RUSH_PODS):
            name = f"rush-{next(self._numbers)}"
            options = {"priorityClassName": URGENT, **_grace(self._random)}
            self._arrive(fraction_pod(name, {"fraction": "3/4"}, **options))
        time.sleep(_RUSH_S)
        self._next_rush = time.monotonic() + _BETWEEN_RUSHES_S

    def _depart(self, name):
        """Most go at once. Some finish first, and some stay on their card while they terminate."""
        self._last_departure = time.monotonic()
        namespace = self._live.pop(name).namespace
        way = self._random.random()
        if way < 0.05:
            finished = {"status": {"phase": "Succeeded"}}
            self._start(name, self._api.patch, "Pod", name, finished, namespace, "status")
        else:
            self._start(name, self._api.delete, "Pod", name, namespace, 30 if way < 0.1 else 0)

    def _start(self, name, function, *arguments):
        self._calls[self._pool.submit(persist, function, *arguments)] = name

    def _finish_calls(self, leave=0):
        if len(self._calls) > leave:
            wait(self._calls, return_when=FIRST_COMPLETED if leave else ALL_COMPLETED)
        for call in [call for call in self._calls if call.done()]:
            del self._calls[call]
            call.result()


def persist(function, *arguments):
    """Repeats a call through a restart of the API server. None if it is refused as too late."""

    def outcome():
        try:
            return [function(*arguments)]
        except ApiError as error:
            return [None] * (error.status in (404, 409))
        except (OSError, http.client.HTTPException):
            return []

    return wait_until(outcome, "the API server", timeout_s=4 * TIMEOUT_S)[0]


class PersistentApi:
    """Repeats each call through a restart of the API server."""

    def __init__(self, api):
        self._api = api

    def __getattr__(self, name):
        return lambda *args, **query: persist(lambda: getattr(self._api, name)(*args, **query))

"""A node whose slices are allocated through DRA, beside the fleet in the checker's books."""

import itertools
import time
from collections import Counter

from chaos.checker import DRA
from chaos.slices import faults_now
from chaos.workload import PersistentApi
from harness import dra, pods

_LAYOUT = [("1g.10gb", 0), ("1g.10gb", 1), ("2g.20gb", 2), ("3g.40gb", 4)]
_SLICES = Counter(profile for profile, _ in _LAYOUT)
_BETWEEN_STEPS_S = 0.5


class Claims:
    """Make it after the checker and the workload, so that they know nothing of its node."""

    def __init__(self, cluster, random):
        self._api = PersistentApi(cluster.api)
        self._random = random
        self._numbers = itertools.count()
        self._next_step = 0
        self.faults = []
        self.ended = 0
        cluster.add_namespace(DRA)
        taints = [{"key": DRA, "effect": "NoSchedule"}]
        cluster.add(*dra.device_classes(), *dra.static_mig(DRA, _LAYOUT, taints=taints))

    def step(self):
        """Ends a pod that has been judged, and keeps one more of each profile than fit."""
        if time.monotonic() < self._next_step:
            return
        self._next_step = time.monotonic() + _BETWEEN_STEPS_S
        found, _ = self._judge()
        if bound := [key for key, pod in found.items() if pods.node_of(pod)]:
            name = pods.name_of(found.pop(self._random.choice(bound)))
            self._api.delete("Pod", name, DRA)
            self.ended += 1
        present = Counter(map(_profile_of, found.values()))
        options = {"namespace": DRA, "tolerations": [{"operator": "Exists"}]}
        for profile in (_SLICES + Counter(set(_SLICES)) - present).elements():
            name = f"slice-{next(self._numbers)}"
            self._api.create(dra.admitted_pod(name, {"profile": profile}, **options))

    def what_is_unsettled(self):
        found, claims = self._judge()
        bound = [pod for pod in found.values() if pods.node_of(pod)]
        wanted = Counter(map(_profile_of, found.values())) & _SLICES
        for profile in wanted - Counter(map(_profile_of, bound)):
            yield f"left waiting: a pod for a free {profile} of the DRA node"
        if sum(bool(dra.devices_of(claim)) for claim in claims.values()) > len(bound):
            yield "leaked claim: one is allocated to a pod that is gone or unbound"

    def _judge(self):
        """Only `step` ends these pods, so one that was read as bound must still have its claim."""
        found, claims = (
            {(DRA, pods.name_of(each)): each for each in self._api.list(kind, DRA)}
            for kind in ("Pod", "ResourceClaim")
        )
        self.faults += faults_now(found, claims)
        return found, claims


def _profile_of(pod):
    return pod["metadata"]["annotations"]["slicefit.io/profile"]

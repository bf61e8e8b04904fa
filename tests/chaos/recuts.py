"""A node that is re-cut in every round, beside the fleet that the checker keeps books for."""

from chaos.checker import RECUT
from chaos.workload import PersistentApi
from harness.mig_manager import Cards, MigManager
from harness.pods import node_of, pod

_PROFILES = ("1g.10gb", "3g.40gb")
POOL = {
    "name": RECUT,
    "nodeSelector": {"kubernetes.io/hostname": RECUT},
    "repack": {"layouts": [f"all-{profile}" for profile in _PROFILES]},
}


class Recuts:
    """Make it after the checker and the workload, so that they know nothing of its node."""

    def __init__(self, cluster):
        self._api = PersistentApi(cluster.api)
        self._turns = 0
        cluster.add_namespace(RECUT)
        taints = [{"key": RECUT, "effect": "NoSchedule"}]
        config = f"all-{_PROFILES[0]}"
        self.manager = cluster.keep(MigManager(self._api, Cards(RECUT), config, taints=taints))

    def turn_demand(self):
        self._api.delete("Pod", f"turn-{self._turns}", RECUT)
        self._turns += 1
        resources = {f"nvidia.com/mig-{_PROFILES[self._turns % 2]}": 1}
        options = {"namespace": RECUT, "tolerations": [{"key": RECUT, "operator": "Exists"}]}
        self._api.create(pod(f"turn-{self._turns}", None, resources, **options))

    def faults(self):
        for config, pods in self.manager.harm:
            yield f"unsafe re-cut: to {config}, on a node that was open or had {pods}"
        if len(self.manager.applied) > self._turns:
            yield f"flapping: {self.manager.applied}, for {self._turns} turns of demand"

    def what_is_unsettled(self):
        if self._turns and not node_of(self._api.get("Pod", f"turn-{self._turns}", RECUT)):
            yield "left waiting: a pod that needs a re-cut"
        if self.manager.node()["spec"].get("unschedulable"):
            yield "left closed: the node that is re-cut"

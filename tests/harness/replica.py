"""slicefit as the chart runs it: a scheduler and its extender, which share a Lease with others."""

from datetime import datetime, timezone

import yaml

from harness import isolation
from harness.control_plane import OWN_NAMESPACE

LEASE = "slicefit"


def lease_flags(identity):
    return ["--lease", f"{OWN_NAMESPACE}/{LEASE}", "--identity", identity]


def leader_of(api):
    """The name of the replica that holds the Lease, or ""."""
    lease = api.get("Lease", LEASE, OWN_NAMESPACE) or {"spec": {}}
    return lease["spec"].get("holderIdentity", "").partition("_")[0]


def give_lease(cluster, identity):
    """Writes what a scheduler on that host would."""
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    old = cluster.api.get("Lease", LEASE, OWN_NAMESPACE)
    spec = {
        "holderIdentity": f"{identity}_1b9d6bcd",
        "leaseDurationSeconds": 600,
        "leaseTransitions": old["spec"]["leaseTransitions"] + 1 if old else 0,
        "acquireTime": now,
        "renewTime": now,
    }
    if old:
        cluster.api.patch("Lease", LEASE, {"spec": spec}, OWN_NAMESPACE)
    else:
        metadata = {"name": LEASE, "namespace": OWN_NAMESPACE}
        cluster.add({"kind": "Lease", "metadata": metadata, "spec": spec})


class Replica:
    """Starts both programs without waiting. Flags and options are those of `Cluster.serve`."""

    def __init__(self, cluster, name, *flags, settings=None, **options):
        self.name = name
        self.server = cluster.serve(*lease_flags(name), *flags, wait=False, **options)
        path = cluster.plane.new_path("scheduler.yaml")
        config = cluster.scheduler_config(self.server.url, lease=LEASE) | (settings or {})
        path.write_text(yaml.safe_dump(config))
        scheduler = cluster.plane.new_component("kube-scheduler", [f"--config={path}"])
        self.scheduler = cluster.start(isolation.with_host_name(scheduler, name), wait=False)

    def revive_scheduler(self):
        """Does what a kubelet would: a scheduler that loses the Lease exits."""
        if not self.scheduler.is_running():
            self.scheduler.start(wait=False)

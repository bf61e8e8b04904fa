"""Steps that the tests of DRA take on a cluster."""

from harness import dra, pods
from harness import proxy as faults
from harness.wait import wait_until


def slice_pod(name, profile, **options):
    return dra.admitted_pod(name, {"profile": profile}, **options)


def claims(cluster):
    """The devices of each claim, by its name."""
    found = cluster.api.list("ResourceClaim")
    return {pods.name_of(claim): dra.devices_of(claim) for claim in found}


def allocate_for_another(cluster, node, device, name=None):
    name = name or f"{node}-{device}"
    cluster.add(dra.own_claim(name)[0])
    status = {"status": dra.allocation(node, device)}
    cluster.api.patch("ResourceClaim", name, status, subresource="status")


def place_by_hand(server, stored, node="n0"):
    wait_until(lambda: server.bind(stored, node) == "", f"{pods.name_of(stored)} to be bound")


def serve_behind_proxy(cluster, *flags):
    proxy = cluster.start(faults.Proxy(cluster.plane))
    return cluster.serve("--dra", *flags, policy=dra.POLICY, kubeconfig=proxy.kubeconfig()), proxy

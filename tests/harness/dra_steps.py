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


def begin_allocating(cluster, claim):
    """Stores the claim with the finalizer that a scheduler adds before it allocates."""
    metadata = claim["metadata"] | {"finalizers": ["resource.kubernetes.io/delete-protection"]}
    return cluster.api.create(claim | {"metadata": metadata})


def allocation_refusal(server, claim, device, **more):
    """Asks the webhook as the API server would. Empty if the claim may have the device."""
    request = {"uid": "1", "kind": {"kind": "ResourceClaim"}, "operation": "UPDATE"}
    request |= {"object": claim | {"status": dra.allocation("node", device)}} | more
    response = server.post("/admit", {"request": request})["response"]
    if response["allowed"]:
        return ""
    assert response["status"]["message"]
    return response["status"]["message"]

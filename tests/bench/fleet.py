"""Large made-up clusters with every kind of offer, and the extender that does nothing."""

from harness import nodes, pods
from harness.process import Process, free_port
from harness.slicefit import BINARY
from harness.web import Client

MIG_1G, MIG_3G = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
# Each kind of node, and the requests of the pods that it runs.
KINDS = (
    (
        lambda name, **more: nodes.whole(name, nodes.A100_80GB, 8, **more),
        [({}, {pods.GPU: 1}), ({"memory": "60Gi"}, {pods.GPU: 1})],
    ),
    (
        lambda name, **more: nodes.mig_single(name, "2g.10gb", 24, **more),
        [({"memory": "8Gi"}, {pods.GPU: 1}), ({"profile": "2g.10gb"}, {pods.GPU: 1})],
    ),
    (
        lambda name, **more: nodes.mig_mixed(
            name, {"1g.10gb": 24, "3g.40gb": 8}, nodes.H100, 8, **more
        ),
        [({}, {MIG_1G: 1}), ({}, {MIG_3G: 1})],
    ),
    (
        lambda name, **more: nodes.time_sliced(name, nodes.A10G, 4, 4, **more),
        [({"memory": "4Gi"}, {pods.GPU: 1}), ({"memory": "10Gi"}, {pods.GPU: 1})],
    ),
    (
        lambda name, **more: nodes.dedicated(name, nodes.A100_40GB, 8, **more),
        [({"fraction": "0.25"}, {}), ({"memory": "24Gi"}, {})],
    ),
)
REQUESTS = [request for _, requests in KINDS for request in requests]
HOSTS = [{"cpu": cpu, "memory": memory} for cpu in (1, 2, 4) for memory in ("4Gi", "16Gi")]


class IdleExtender(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        program = BINARY.parent / "tests/bench/idle_extender"
        super().__init__([program, f"127.0.0.1:{self.port}"], folder / f"idle-{self.port}.log")

    def is_ready(self):
        try:
            return Client(self.url).request("POST", "/prioritize", {}).status == 200
        except OSError:
            return False


def node_name(index):
    return f"ip-10-{index // 250}-{index % 250}-17.ec2.internal"


def node(index, is_padded=False):
    """Padding gives it about as many labels and images as a real GPU node has."""
    padding = {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{i}": "true" for i in range(45)}
    manifest = KINDS[index % len(KINDS)][0](node_name(index), labels=padding if is_padded else {})
    if is_padded:
        images = (f"registry.example/team/image-{i}@sha256:{i:064}" for i in range(25))
        manifest["status"]["images"] = [{"names": [name], "sizeBytes": 1 << 30} for name in images]
    return manifest


def gpu_pod(name, rng, requests=REQUESTS, **spec):
    wants, resources = rng.choice(requests)
    return pods.fraction_pod(name, wants, resources=resources | rng.choice(HOSTS), **spec)

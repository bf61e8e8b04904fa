"""Nodes rebuilt from public posts, each held to its `example/truth` annotation."""

import json

import pytest

from harness.pods import GPU, name_of, pod
from harness.process import ROOT

NODES = {
    name_of(node): node
    for node in json.loads((ROOT / "tests/data/real-nodes.json").read_text())["items"]
}
MIG = "nvidia.com/mig-"

# For each resource that a node sells: how many units, and what one unit is and is not.
SOLD = {
    "h100-balanced": [
        (MIG + "1g.10gb", 2, {"memory": "9984Mi", "engines": "jpeg"}, {"memory": "9985Mi"}),
        (MIG + "2g.20gb", 1, {"memory": "20096Mi", "compute": "2/7"}, {"compute": "3/7"}),
        (MIG + "3g.40gb", 1, {"fraction": "1/2", "models": "H100"}, {"engines": "encoder"}),
    ],
    "h100-pcie-single": [(GPU, 7, {"profile": "1g.10gb", "memory": "9Gi"}, {"modes": "whole"})],
    "dgx-h100-single-leftovers": [
        (GPU, 16, {"profile": "3g.40gb", "memory": "39Gi"}, {"memory": "40Gi"})
    ],
    "h100-nvl-uneven": [
        (MIG + "1g.12gb", 7, {"memory": "10Gi"}, {"memory": "12Gi"}),
        (MIG + "1g.24gb", 1, {"memory": "21Gi"}, {"compute": "2/7"}),
    ],
    "a100-phantom-gpus": [
        (MIG + "1g.10gb", 6, {"memory": "9Gi"}, {"memory": "10Gi"}),
        (MIG + "2g.20gb", 4, {"memory": "19Gi"}, {"memory": "20Gi"}),
    ],
    "a100-mps-renamed": [
        (GPU + ".shared", 20, {"modes": "mps", "memory": "3900Mi"}, {"memory": "4097Mi"})
    ],
    "a10-vgpu-timesliced": [
        (GPU, 4, {"modes": "time-slicing", "memory": "5Gi"}, {"isolation": "memory"})
    ],
    "a100-single-invalid": [],
    "eight-gpus-one-missing": [(GPU, 7, {}, {"memory": "1Gi"})],
}


@pytest.mark.parametrize("name", NODES)
def test_a_real_node_sells_what_it_has_and_nothing_else(cluster, name):
    cluster.add(NODES[name])
    server = cluster.serve()
    sold = {resource for resource, *_ in SOLD[name]}
    listed = {key for key in NODES[name]["status"]["capacity"] if key.startswith("nvidia.com/")}
    for resource in (listed | {GPU}) - sold:
        assert not server.accepts(pod("p", resources={resource: 1}), name), resource

    for n, (resource, units, fitting, unfitting) in enumerate(SOLD[name]):
        assert not server.accepts(pod("p", unfitting, {resource: 1}), name), resource
        for unit in range(units):
            asking = cluster.add(pod(f"p-{n}-{unit}", fitting, {resource: 1}))
            assert server.filter(asking, [name]).refused == {}
            assert server.bind(asking, name) == ""
        assert not server.accepts(pod("p", fitting, {resource: 1}), name), resource

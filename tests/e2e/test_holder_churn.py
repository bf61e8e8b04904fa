"""Holders that open and expire all the time, among pods that want the same cards whole."""

import random
import time
from collections import defaultdict

from harness import nodes
from harness.control_plane import OWN_NAMESPACE
from harness.kubelet import Kubelet
from harness.pods import cards_of, fraction_pod, gpu_pod, name_of, node_of, operator_keys
from harness.wait import TIMEOUT_S

STEPS = 120
USABLE_MIB = nodes.A100_40GB.memory_mib - 512


def random_pod(dice, name):
    if dice.random() < 0.35:
        return gpu_pod(name)
    wants = {
        "fraction": dice.choice(["1/4", "1/2", "3/4"]),
        "modes": dice.choice(["time-slicing", "mps"]),
        "count": dice.choice([1, 1, 1, 2]),
    }
    return fraction_pod(name, wants)


def check_cards(cluster, kubelets):
    """The kubelets only move between checks, so what they gave out is current."""
    found = cluster.api.list("Pod")
    held = {
        card
        for holder in found
        if holder["metadata"]["namespace"] == OWN_NAMESPACE
        for card in kubelets[node_of(holder)].cards_given_to(holder) or []
        if "deletionTimestamp" not in holder["metadata"]
    }
    tenants = defaultdict(list)
    for tenant in filter(lambda each: "gpus.devices" in operator_keys(each), found):
        assert "deletionTimestamp" not in tenant["metadata"], f"{name_of(tenant)} was evicted"
        for card in cards_of(tenant):
            tenants[card].append(operator_keys(tenant))
    for card, keys in tenants.items():
        assert card in held
        assert len({each["gpu-compute.mode"] for each in keys}) == 1
        assert sum(int(each["gpu-memory.request"][:-2]) for each in keys) <= USABLE_MIB


def test_tenants_always_sit_on_held_cards_and_everyone_gets_a_turn(cluster):
    cluster.add(*(nodes.fraction_ready(name, count=3) for name in ("one", "two")))
    kubelets = {name: Kubelet(cluster.api, name) for name in ("one", "two")}
    server = cluster.schedule("--holder-idle", "1")
    dice = random.Random(1)

    def let_pods_end(chance):
        for kubelet in kubelets.values():
            kubelet.sync()
        check_cards(cluster, kubelets)
        for name, node in cluster.placements().items():
            if node and dice.random() < chance:
                cluster.api.delete("Pod", name)

    for step in range(STEPS):
        if dice.random() < 0.35:
            cluster.add(random_pod(dice, f"p-{step}"))
        if step % 50 == 49:
            server.kill()
            server.start()
        let_pods_end(chance=0.06)
        time.sleep(0.1)

    # Not wait_until, which would take a failed check for "not yet".
    deadline = time.monotonic() + 3 * TIMEOUT_S
    while left := cluster.placements(namespace=None):
        assert time.monotonic() < deadline, f"still waiting, or still holding a card: {left}"
        let_pods_end(chance=1)
        time.sleep(0.1)
    assert not any(kubelet.rejected for kubelet in kubelets.values())

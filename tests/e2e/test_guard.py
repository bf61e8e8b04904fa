"""The ValidatingAdmissionPolicy: nobody else writes what slicefit grants."""

import pytest

from harness import chart, nodes, pods
from harness.api import ApiError
from harness.chart import plain_pod
from harness.wait import wait_until

DEVICES = "nvidia.com/container.app.gpus.devices"
HOLDER = "slicefit.io/holder"


def grant(cluster, user, resources):
    """Returns the API as that user sees it."""
    rule = {"apiGroups": [""], "resources": resources, "verbs": ["*"]}
    cluster.add(
        {"kind": "ClusterRole", "metadata": {"name": user}, "rules": [rule]},
        {
            "kind": "ClusterRoleBinding",
            "metadata": {"name": user},
            "roleRef": {"kind": "ClusterRole", "name": user},
            "subjects": [{"kind": "User", "name": user}],
        },
    )
    api = cluster.plane.api_as(user)
    wait_until(lambda: api.is_ok("/api/v1/pods"), f"{user}'s rights")
    return api


def annotate(api, name, annotations, subresource=None):
    patch = {"metadata": {"annotations": annotations}}
    return api.patch("Pod", name, patch, subresource=subresource)


def bind(api, name, path, annotations=None):
    metadata = {"name": name, "annotations": annotations}
    binding = {"kind": "Binding", "metadata": metadata, "target": {"name": "t4"}}
    api.call("POST", f"/api/v1/namespaces/default/{path}", binding)


def refused(saying):
    return pytest.raises(ApiError, match=f"ValidatingAdmissionPolicy.*{saying}")


@pytest.fixture
def alice(cluster):
    """A user with every right on pods."""
    cluster.add(nodes.dedicated("t4", nodes.T4))
    chart.install(cluster).wait_guarded()
    return grant(cluster, "alice", ["pods", "pods/status", "pods/binding", "bindings"])


def test_a_bound_pods_gpu_annotations_are_fixed(cluster, alice):
    before = pods.annotations_of(cluster.place(plain_pod("model", {"memory": "4Gi"})))
    before.pop("slicefit.io/retry", None)  # there if the pod met a take-over, and free to write
    added = ["slicefit.io/models", "gpu-fraction", "gpu-memory.limit", "gpu-fraction-num-devices"]
    assert {pods.PLACEMENT, DEVICES} < set(before)

    for subresource in (None, "status"):
        for edit in [{key: "1"} for key in [*before, *added]] + [{key: None} for key in before]:
            with refused("(only|is fixed)"):
                annotate(alice, "model", edit, subresource)
        annotate(alice, "model", {"note": str(subresource), "slicefit.io/retry": "1"}, subresource)

    alice.patch("Pod", "model", {"status": {"phase": "Running"}}, subresource="status")
    alice.delete("Pod", "model")


def test_nothing_is_forged_on_a_waiting_pod_or_in_its_binding(cluster, alice):
    cluster.refuse(plain_pod("model", {"memory": "4Gi"}, **pods.on_node("t4"), affinity=_apart()))

    for key in (pods.PLACEMENT, DEVICES):
        for subresource in (None, "status"):
            with refused("only"):
                annotate(alice, "model", {key: "x"}, subresource)
    for key in (pods.PLACEMENT, DEVICES, "slicefit.io/memory"):
        for path in ("pods/model/binding", "bindings"):
            with refused("(only|is fixed)"):
                bind(alice, "model", path, {key: "x"})
    with refused("only the pod's scheduler"):
        alice.create(plain_pod("new", {"memory": "4Gi"}, annotations={DEVICES: "all"}))

    annotate(alice, "model", {"slicefit.io/memory": "5Gi"})


def _apart():
    """An affinity that no node meets, and that admission does not look at."""
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "absent"}}}
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_nobody_else_makes_a_holder_or_ranks_with_one(cluster, alice):
    holder = plain_pod("holder", nodeName="t4")
    alice.create(holder)

    for subresource in (None, "status"):
        with refused(HOLDER):
            label = {"metadata": {"labels": {HOLDER: "true"}}}
            alice.patch("Pod", "holder", label, subresource=subresource)
    with refused("priority class"):
        alice.create(plain_pod("climber", priorityClassName="slicefit"))


def test_another_scheduler_still_gives_its_own_pods_their_devices(cluster, alice):
    bob = grant(cluster, "bob", ["pods"])
    bob.create(plain_pod("kai", annotations={"gpu-fraction": "0.5"}, schedulerName="kai-scheduler"))
    devices = {DEVICES: pods.DEVICE_PREFIX + nodes.card_uuid("t4", 0)}

    with refused("only the pod's scheduler"):
        annotate(bob, "kai", devices)
    with refused("only slicefit"):
        annotate(alice, "kai", {pods.PLACEMENT: "{}"})

    annotate(alice, "kai", devices)
    bind(alice, "kai", "pods/kai/binding")
    assert pods.node_of(cluster.pod("kai")) == "t4"


def test_a_trusted_user_is_let_through(cluster):
    cluster.add(plain_pod("model", nodeName="t4"))
    chart.install(cluster, schedule=False, guard={"trustedUsers": ["bob"]}).wait_guarded()

    assert annotate(grant(cluster, "bob", ["pods"]), "model", {DEVICES: "all"})

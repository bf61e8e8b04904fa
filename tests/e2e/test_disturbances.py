"""Preemption and take-over, while the rest of the cluster gets in the way."""

import itertools

import pytest

from harness import nodes
from harness.pods import fraction_pod, gpu_pod, name_of, on_node, pod
from harness.wait import stays, wait_until


@pytest.fixture
def crowded(cluster):
    """One A10G, on which a 16Gi model of the lowest priority leaves no room for another."""
    cluster.add_priority_class("high", 30)
    cluster.add_priority_class("top", 40)
    cluster.add(nodes.time_sliced("a10g", nodes.A10G, replicas=4))
    server = cluster.schedule()
    cluster.place(model("low"))
    return server


def model(name, **options):
    return gpu_pod(name, {"memory": "16Gi"}, **options)


def leaving(cluster):
    found = cluster.api.list("Pod")
    return [name_of(each) for each in found if "deletionTimestamp" in each["metadata"]]


def test_constant_retries_do_not_put_preemption_off(cluster, crowded):
    cluster.add(pod("noise", nodeName="a10g"), model("urgent", priorityClassName="high"))
    turns = itertools.count()

    def make_noise_and_look():
        cluster.api.patch("Pod", "noise", {"metadata": {"labels": {"turn": str(next(turns))}}})
        return leaving(cluster) == ["low"]

    wait_until(make_noise_and_look, "the eviction")


def test_room_is_not_kept_for_a_preemptor_that_lost_it(cluster, crowded):
    cluster.add(pod("slow-to-end", nodeName="a10g"), model("urgent", priorityClassName="high"))
    wait_until(lambda: leaving(cluster) == ["low"], "the eviction")
    cluster.api.delete("Pod", "slow-to-end", grace_s=600)
    cluster.refuse(model("top", priorityClassName="top"))
    cluster.api.delete("Pod", "low")
    cluster.wait_bound("top")

    cluster.place(gpu_pod("small", {"memory": "4Gi"}))


def test_nobody_is_evicted_for_a_pod_that_is_gone(cluster, crowded):
    gone = cluster.add(model("gone", priorityClassName="high", schedulerName="nobody"))
    cluster.api.delete("Pod", "gone")
    cluster.place(pod("later"))

    assert not crowded.filter(gone, ["a10g"]).passed
    stays(lambda: not leaving(cluster), "nobody is evicted", for_s=2)


def test_small_preemptors_share_the_card_that_the_first_frees(cluster):
    cluster.add_priority_class("high", 30)
    cluster.add(nodes.fraction_ready("v100", nodes.V100, count=3))
    cluster.schedule()
    for name in "abc":
        cluster.place(gpu_pod(name))
    for name in "xyz":
        cluster.add(fraction_pod(name, {"fraction": "0.25"}, priorityClassName="high"))

    wait_until(lambda: leaving(cluster), "an eviction")
    stays(lambda: len(leaving(cluster)) == 1, "one is enough", for_s=2)


def test_a_pod_that_may_not_be_changed_does_not_stop_a_restart(cluster, crowded):
    cluster.refuse(model("frozen", **on_node("a10g")))
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [{**rule, "resources": ["pods"]}]},
            "validations": [
                {"expression": "object.metadata.name != 'frozen'", "reason": "Forbidden"}
            ],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "freeze", "validationActions": ["Deny"]},
    }
    for kind, spec in specs.items():
        cluster.add({"kind": kind, "metadata": {"name": "freeze"}, "spec": spec})
    label = ("label", "--dry-run=server", "pod", "frozen", "a=b")
    wait_until(lambda: cluster.plane.kubectl(*label).returncode, "the policy to apply")

    crowded.stop()
    crowded.start()
    cluster.place(pod("plain"))
    assert "cannot touch a pod" in crowded.log()

"""What teams write: spellings, other schedulers' annotations, and which container gets the GPU."""

import pytest

from harness import nodes
from harness.pods import GPU, cards_of, container, fraction_pod, gpu_pod, operator_keys, pod

NO_RESERVE = {"memory": {"reserved": "0Mi"}}


@pytest.fixture
def grant(cluster):
    """Binds a pod to a node of 40Gi cards, and gives it back as stored."""
    cluster.add(nodes.dedicated("a100", count=8))
    server = cluster.serve(policy=NO_RESERVE)

    def bind(manifest):
        created = cluster.add(manifest)
        assert server.filter(created, ["a100"]).refused == {}
        assert server.bind(created, "a100") == ""
        return cluster.pod(manifest["metadata"]["name"])

    return bind


def granted_mib(bound, container_name="app"):
    size = operator_keys(bound, container_name)["gpu-memory.request"]
    return int(size[:-2]) * {"Mi": 1, "Gi": 1024}[size[-2:]]


def test_spellings_of_a_size_agree(grant):
    spellings = [
        ({"memory": "16Gi"}, 16384),
        ({"memory": "16384Mi"}, 16384),
        ({"memory": " 16 GiB\n"}, 16384),
        ({"memory": "16gi"}, 16384),
        ({"memory": "1.5Gi"}, 1536),
        ({"memory": "16G"}, 15259),
        ({"fraction": "0.25"}, 10240),
        ({"fraction": "25 %"}, 10240),
        ({"fraction": "1/4"}, 10240),
        ({"fraction": "1/3"}, 13653),
    ]
    for n, (wants, mib) in enumerate(spellings):
        assert granted_mib(grant(fraction_pod(f"p-{n}", wants))) == mib, wants


def test_a_bad_annotation_is_refused_with_the_fix(cluster):
    cluster.add(nodes.whole("a100"))
    server = cluster.serve()
    faults = [
        ({"memory": "16"}, "16Gi"),
        ({"memory": "16m"}, "16Mi"),
        ({"memory": "16GB"}, "16Gi"),
        ({"memory": "-1Gi"}, "Gi"),
        ({"memory": "NaN"}, "Gi"),
        ({"memory": "1e30"}, "Gi"),
        ({"memory": "0Gi"}, "slicefit.io/memory"),
        ({"memory": ""}, "slicefit.io/memory"),
        ({"memory": "1Gi\0 and more"}, "slicefit.io/memory"),
        ({"memroy": "16Gi"}, "slicefit.io/memory"),
        ({"fraction": "150%"}, "slicefit.io/fraction"),
        ({"fraction": "1/0"}, "slicefit.io/fraction"),
        ({"fraction": "0.5", "memory": "1Gi"}, "keep only one"),
        ({"memory": "2Gi", "memory-limit": "1Gi"}, "raise the limit"),
        ({"modes": "timeslicing-ish"}, "time-slicing"),
        ({"modes": ","}, "slicefit.io/modes"),
        ({"models": " "}, "slicefit.io/models"),
        ({"isolation": "strong"}, "hardware"),
        ({"engines": "nvlink"}, "decoder"),
        ({"profile": "large"}, "slicefit.io/profile"),
        ({"count": "0"}, "slicefit.io/count"),
        ({"count": "2"}, "request as many"),
        ({"container": "absent"}, 'no container "absent"'),
    ]
    objections = [
        (wants, server.objection(gpu_pod("p", wants), "a100"), fix) for wants, fix in faults
    ]
    unhelpful = [
        (w, text) for w, text, fix in objections if not text or fix not in text or "%" in text
    ]
    assert not unhelpful


def test_a_refused_pod_is_placed_once_its_annotation_is_mended(cluster):
    cluster.add(nodes.whole("a100"))
    cluster.schedule()
    cluster.refuse(gpu_pod("p", {"memory": "16GB"}), saying="16Gi")
    cluster.api.patch("Pod", "p", {"metadata": {"annotations": {"slicefit.io/memory": "16Gi"}}})
    cluster.wait_bound("p")


def test_manifests_written_for_kai_work_unchanged(grant):
    assert granted_mib(grant(fraction_pod("share", annotations={"gpu-fraction": "0.25"}))) == 10240
    assert granted_mib(grant(fraction_pod("size", annotations={"gpu-memory": "3000"}))) == 3000

    annotations = {
        "gpu-fraction": "0.5",
        "gpu-fraction-num-devices": "2",
        "gpu-fraction-container-name": "trainer",
        "nvidia.com/container.trainer.gpu-compute.mode": "sm-sharing",
    }
    containers = [container("loader"), container("trainer")]
    bound = grant(fraction_pod("wide", annotations=annotations, containers=containers))
    assert len(set(cards_of(bound, "trainer"))) == 2
    assert operator_keys(bound, "trainer")["gpu-compute.mode"] == "sm-sharing"
    assert operator_keys(bound, "loader") == {}


def test_the_operators_own_keys_are_a_request(grant):
    # The operator takes a missing request to equal the limit.
    for suffix in ("request", "limit"):
        annotations = {f"nvidia.com/container.app.gpu-memory.{suffix}": "1000M"}
        assert granted_mib(grant(fraction_pod(suffix, annotations=annotations))) == 954


def test_the_gpu_goes_to_the_container_that_the_team_means(grant):
    default = {"kubectl.kubernetes.io/default-container": "b"}
    cases = [
        (["istio-proxy", "a", "b"], {}, "a"),
        (["a", "kserve-container"], {}, "kserve-container"),
        (["kserve-container", "b"], default, "b"),
        (["a", "b"], default | {"slicefit.io/container": "a"}, "a"),
    ]
    for n, (names, annotations, chosen) in enumerate(cases):
        containers = [container(name) for name in names]
        asking = fraction_pod(f"p-{n}", {"memory": "1Gi"}, annotations=annotations)
        asking["spec"]["containers"] = containers
        bound = grant(asking)
        assert [name for name in names if operator_keys(bound, name)] == [chosen]


def test_a_container_name_too_long_for_the_operators_keys_is_refused(cluster):
    cluster.add(nodes.dedicated("a100"))
    server = cluster.serve()

    def named(length):
        return fraction_pod("p", {"memory": "1Gi"}, containers=[container("x" * length)])

    assert server.accepts(named(34), "a100")
    assert "34" in server.objection(named(35), "a100")


def test_a_request_for_zero_gpus_is_no_request(cluster):
    cluster.add(nodes.node("cpu"))
    cluster.schedule()
    cluster.place(pod("templated", resources={GPU: 0}))


def test_a_pod_that_gets_its_gpu_through_dra_passes_unharmed(cluster):
    cluster.add(nodes.whole("dra", resources={GPU: None}))
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]
    claiming = cluster.add(pod("p", resourceClaims=claims))
    server = cluster.serve()
    assert server.filter(claiming, ["dra"]).passed == ["dra"]
    assert server.bind(claiming, "dra") == ""

"""The webhook, as the real API server calls it under the chart's own configuration."""

import json
import ssl
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from harness import chart, nodes, pods
from harness.api import ApiError
from harness.chart import plain_pod
from harness.control_plane import base64_text
from harness.kubelet import Kubelet
from harness.pods import GPU, container
from harness.wait import wait_until

SMALL, MEDIUM, LARGE = (f"nvidia.com/mig-{name}" for name in ("1g.5gb", "2g.10gb", "3g.20gb"))
DELIVERY = "slicefit.io/delivery"
HIDDEN = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}


def mixed_node(name="a100", **options):
    return nodes.mig_mixed(name, {"1g.5gb": 2, "2g.10gb": 1, "3g.20gb": 1}, **options)


def gpus_of(pod, index=0):
    limits = pod["spec"]["containers"][index]["resources"].get("limits", {})
    return {name: units for name, units in limits.items() if name.startswith("nvidia.com/")}


def try_out(cluster, manifest):
    """The object as it would be stored, and the warnings."""
    path = cluster.api.path(manifest["kind"], namespace=manifest["metadata"].get("namespace"))
    reply = cluster.api.request("POST", f"{path}?dryRun=All", manifest)
    assert reply.status == 201, reply.text
    return reply.json(), " ".join(reply.headers.get_all("Warning") or [])


def admitted(cluster, *arguments, **options):
    return try_out(cluster, plain_pod("trial", *arguments, **options))[0]


def denial(cluster, manifest):
    with pytest.raises(ApiError, match="denied the request") as refused:
        cluster.api.create(manifest, dryRun="All")
    return str(refused.value)


def review(server, pod):
    request = {"uid": "1", "operation": "CREATE", "kind": {"kind": "Pod"}, "object": pod}
    return server.post("/admit", {"request": request})["response"]


def workload(kind, pod, annotations=None, **spec):
    name = pods.name_of(pod)
    template = {"metadata": pod["metadata"], "spec": pod["spec"]}
    if kind.endswith("Job"):
        template["spec"] = pod["spec"] | {"restartPolicy": "Never"}
    else:
        spec["selector"] = {"matchLabels": {"app": name}}
    spec["template"] = template
    return {
        "apiVersion": "batch/v1" if kind.endswith("Job") else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "default", "annotations": annotations or {}},
        "spec": {"schedule": "@daily", "jobTemplate": {"spec": spec}}
        if kind == "CronJob"
        else spec,
    }


class Injector(BaseHTTPRequestHandler):
    """A webhook that puts a container first, as service meshes do."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = [{"op": "add", "path": "/spec/containers/0", "value": container("mesh")}]
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64_text(json.dumps(patch).encode()),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


@contextmanager
def injector_after_slicefit(cluster):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*cluster.plane.serving_pair)
    server = HTTPServer(("127.0.0.1", 0), Injector)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    webhook = {
        "name": "mesh.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "rules": [rule | {"operations": ["CREATE"]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.server_port}",
            "caBundle": base64_text(cluster.plane.ca.certificate.read_bytes()),
        },
    }
    # They are called in the order of their names.
    metadata = {"name": "z-mesh"}
    cluster.add(
        {"kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [webhook]}
    )
    wait_until(lambda: len(admitted(cluster)["spec"]["containers"]) == 2, "the injector")
    yield
    server.shutdown()
    server.server_close()


def test_a_deployment_with_only_an_annotation_ends_bound_with_a_device(cluster):
    cluster.add(mixed_node(taints=[nodes.GPU_TAINT]), nodes.whole("whole"), nodes.node("cpu"))
    chart.install(cluster)
    cluster.controller_manager()

    cluster.add(workload("Deployment", plain_pod("model", {"memory": "19Gi"})))

    (pod,), _ = cluster.wait_settled(1)
    assert pods.node_of(pod) == "a100"
    assert gpus_of(pod) == {LARGE: "1"}
    assert pods.record_of(pod)["devices"][0]["resource"] == LARGE


def test_fifty_pods_at_once_spread_over_the_free_slices_smallest_first(cluster):
    cluster.add(
        nodes.mig_mixed("small", {"1g.5gb": 21}, count=3),
        nodes.mig_mixed("medium", {"2g.10gb": 18}, count=6),
        nodes.mig_mixed("large", {"3g.20gb": 16}, count=8),
        plain_pod("running", resources={SMALL: 1}, nodeName="small"),
    )
    chart.install(cluster)

    created = cluster.api.create_all(plain_pod(f"pod-{i}", {"memory": "4Gi"}) for i in range(50))

    assert Counter(name for pod in created for name in gpus_of(pod)) == {
        SMALL: 20,
        MEDIUM: 18,
        LARGE: 12,
    }
    cluster.wait_settled(51)


def test_waiting_pods_count_only_where_they_could_go_and_dry_runs_not_at_all(cluster):
    cluster.add(mixed_node())
    chart.install(cluster, schedule=False)
    cluster.add(
        *(plain_pod(f"astray-{i}", None, {SMALL: 1}, **pods.on_node("gone")) for i in range(2))
    )

    assert [gpus_of(admitted(cluster, {"memory": "4Gi"})) for _ in range(5)] == [{SMALL: "1"}] * 5

    cluster.add(*(plain_pod(f"waiting-{i}", None, {SMALL: 1}) for i in range(2)))
    wait_until(lambda: MEDIUM in gpus_of(admitted(cluster, {"memory": "4Gi"})), "the next size up")


def test_with_no_room_anywhere_a_pod_waits_for_the_smallest_slice(cluster):
    cluster.add(nodes.mig_mixed("a100", {"2g.10gb": 1, "3g.20gb": 1}))
    chart.install(cluster)
    for name in ("first", "second"):
        cluster.place(plain_pod(name, {"memory": "8Gi"}))

    cluster.refuse(plain_pod("third", {"memory": "8Gi"}), saying=MEDIUM)

    cluster.api.delete("Pod", "first")
    cluster.wait_bound("third")


def test_a_pod_never_lands_on_a_replica_without_agreeing(cluster):
    """Both nodes call their devices nvidia.com/gpu."""
    cluster.add(nodes.time_sliced("shared", nodes.T4), nodes.whole("whole", nodes.T4))
    cluster.add_namespace("notebooks")
    chart.install(cluster, policy={"namespaces": {"notebooks": {"isolation": "none"}}})

    assert pods.node_of(cluster.place(plain_pod("first", {"memory": "2Gi"}))) == "whole"
    cluster.refuse(plain_pod("second", {"memory": "2Gi"}), saying="enforces nothing")
    assert "slicefit.io/isolation: none" in denial(
        cluster, plain_pod("third", {"memory": "2Gi"}, **pods.on_node("shared"))
    )
    for pod in (
        plain_pod("by-isolation", {"memory": "2Gi", "isolation": "none"}),
        plain_pod("by-mode", {"memory": "2Gi", "modes": "time-slicing"}),
        plain_pod("by-namespace", {"memory": "2Gi"}, namespace="notebooks"),
    ):
        assert pods.node_of(cluster.place(pod)) == "shared"


def test_only_nodes_in_reach_count_and_a_pool_lends_its_tolerations(cluster):
    taint = {"key": "team", "value": "ml", "effect": "NoSchedule"}
    cluster.add(
        nodes.mig_mixed("foreign", {"1g.5gb": 7}, taints=[taint | {"value": "other"}]),
        nodes.mig_mixed("pooled", {"2g.10gb": 3}, taints=[taint], labels={"pool": "ml"}),
        nodes.mig_mixed("open", {"3g.20gb": 2}),
    )
    pool = {"name": "ml", "nodeSelector": {"pool": "ml"}, "tolerations": [taint]}
    chart.install(cluster, policy={"pools": [pool]})
    term = {"matchExpressions": [{"key": "pool", "operator": "DoesNotExist"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    wants = {"memory": "4Gi"}

    assert pods.node_of(cluster.place(plain_pod("pooled", wants))) == "pooled"
    assert SMALL in gpus_of(admitted(cluster, wants, tolerations=[{"operator": "Exists"}]))
    avoider = admitted(cluster, wants, affinity={"nodeAffinity": required})
    assert LARGE in gpus_of(avoider)
    assert "team" not in [toleration.get("key") for toleration in avoider["spec"]["tolerations"]]
    assert "taint" in denial(cluster, plain_pod("stray", wants, **pods.on_node("foreign")))


def test_a_fraction_opens_a_card_and_hides_it_from_the_other_containers(cluster):
    cluster.add(nodes.fraction_ready("t4", nodes.T4, taints=[nodes.GPU_TAINT]))
    chart.install(cluster)
    kubelet = cluster.keep(Kubelet(cluster.api, "t4"))
    sidecar = container("istio-proxy", env=[HIDDEN | {"value": "all"}])

    pod = cluster.place(
        plain_pod(
            "model",
            {"memory": "3Gi"},
            initContainers=[container("fetch")],
            containers=[sidecar, container("app")],
        )
    )

    spec = pod["spec"]
    assert spec["runtimeClassName"] == "nvidia"
    assert [each.get("env") for each in spec["initContainers"] + spec["containers"]] == [
        [HIDDEN],
        [HIDDEN],
        None,
    ]
    (holder,) = kubelet.holders()
    assert pods.cards_of(pod) == kubelet.cards_given_to(holder)
    assert holder["spec"]["priority"] == 1_000_000_000


def test_called_again_it_keeps_its_choice_counts_it_once_and_hides_the_new_sidecar(cluster):
    cluster.add(nodes.dedicated("t4", nodes.T4), mixed_node())
    chart.install(cluster, schedule=False)
    cluster.keep(injector_after_slicefit(cluster))

    created = [cluster.add(plain_pod(f"pod-{i}", {"memory": "7Gi"})) for i in range(3)]

    labels = [pod["metadata"]["labels"][DELIVERY] for pod in created]
    assert labels == ["fraction", "fraction", "mig-2g.10gb"]
    assert [each.get("env") for each in created[1]["spec"]["containers"]] == [[HIDDEN], None]
    assert (gpus_of(created[2], 0), gpus_of(created[2], 1)) == ({}, {MEDIUM: "1"})


def test_the_runtime_class_is_applied_though_it_was_added_after_its_plugin_ran(cluster):
    overhead = {"podFixed": {"cpu": "250m"}}
    cluster.add(
        nodes.dedicated("t4", nodes.T4),
        {
            "kind": "RuntimeClass",
            "metadata": {"name": "gpu"},
            "handler": "gpu",
            "overhead": overhead,
        },
    )
    chart.install(cluster, schedule=False, policy={"fractions": {"runtimeClass": "gpu"}})

    assert admitted(cluster, {"memory": "3Gi"})["spec"]["overhead"] == {"cpu": "250m"}
    assert "runtime class" in denial(
        cluster, plain_pod("other", {"memory": "3Gi"}, runtimeClassName="nvidia")
    )


def test_a_copy_of_a_bound_pod_gets_a_place_of_its_own(cluster):
    cluster.add(nodes.dedicated("t4", nodes.T4), nodes.dedicated("l4", nodes.L4))
    chart.install(cluster).wait_guarded()
    original = cluster.place(plain_pod("original", {"fraction": "1"}, **pods.on_node("t4")))
    copy = original | {"status": {}}
    copy["metadata"] = {key: original["metadata"][key] for key in ("annotations", "labels")}
    copy["metadata"]["name"] = "copy"

    assert "spec.nodeName" in denial(cluster, copy)

    copy["spec"] = original["spec"] | {"nodeName": None, "nodeSelector": None}
    placed = cluster.place(copy)
    assert pods.cards_of(placed) == [nodes.card_uuid("l4", 0)]
    assert pods.operator_keys(placed)["gpu-memory.request"] == f"{nodes.L4.memory_mib - 512}Mi"


def test_bad_annotations_are_denied_on_every_kind_with_the_fix(cluster):
    cluster.add(mixed_node())
    chart.install(cluster, schedule=False)

    for wants, fix in (({"memory": "16GB"}, "16Gi"), ({"memroy": "16Gi"}, "slicefit.io/memory?")):
        pod = plain_pod("typo", wants)
        assert fix in denial(cluster, pod)
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"):
            result = cluster.plane.kubectl(
                "apply", "-f", "-", stdin=yaml.safe_dump(workload(kind, pod))
            )
            assert result.returncode == 1 and fix in result.stderr, kind


def test_a_workload_that_was_let_in_before_can_still_be_scaled(cluster):
    cluster.add(workload("Deployment", plain_pod("old", {"memory": "16GB"})))
    chart.install(cluster, schedule=False)

    assert cluster.api.patch("Deployment", "old", {"spec": {"replicas": 0}})
    edit = {"metadata": {"annotations": {"slicefit.io/memory": "17GB"}}}
    with pytest.raises(ApiError, match="17Gi"):
        cluster.api.patch("Deployment", "old", {"spec": {"template": edit}})


def test_what_could_never_fit_is_denied_unless_it_names_a_profile(cluster):
    cluster.add(mixed_node())
    chart.install(cluster, schedule=False)
    huge = plain_pod("huge", {"memory": "60Gi"})

    message = denial(cluster, huge)
    assert all(name in message for name in (SMALL, MEDIUM, LARGE, "20096Mi", "too small"))
    assert "will be denied" in try_out(cluster, workload("Job", huge))[1]

    pod, warning = try_out(cluster, plain_pod("early", {"profile": "7g.80gb"}))
    assert gpus_of(pod) == {"nvidia.com/mig-7g.80gb": "1"}
    assert "no node exposes nvidia.com/mig-7g.80gb" in warning and LARGE in warning


def test_a_cordoned_node_is_the_last_resort_and_no_cause_for_denial(cluster):
    cordoned = nodes.mig_mixed("cordoned", {"1g.5gb": 7})
    cordoned["spec"]["unschedulable"] = True
    cluster.add(cordoned, nodes.mig_mixed("open", {"3g.20gb": 2}))
    chart.install(cluster, schedule=False)

    assert LARGE in gpus_of(admitted(cluster, {"memory": "4Gi"}))
    pod, warning = try_out(cluster, plain_pod("p", {"memory": "4Gi"}, **pods.on_node("cordoned")))
    assert SMALL in gpus_of(pod) and "cordoned" in warning


def test_warnings(cluster):
    cluster.add(mixed_node(count=2, uncut=1))
    chart.install(cluster, schedule=False)
    wants = {"slicefit.io/memory": "19Gi"}

    def warning(manifest):
        return try_out(cluster, manifest)[1]

    assert warning(plain_pod("fine", {"memory": "19Gi"})) == ""
    assert warning(workload("Deployment", plain_pod("both", annotations=wants), wants)) == ""
    assert "move it to spec.template" in warning(workload("Job", plain_pod("stray"), wants))
    assert "to spec.jobTemplate.spec" in warning(workload("CronJob", plain_pod("stray"), wants))
    lacking = warning(workload("Deployment", plain_pod("p", None, {"nvidia.com/mig-3g.40gb": 1})))
    assert "no node exposes nvidia.com/mig-3g.40gb" in lacking and LARGE in lacking
    near = warning(plain_pod("near", {"memory": "20Gi"}))
    assert f"20Gi just misses {LARGE}" in near and "19Gi fits" in near
    kserve = plain_pod("kserve", annotations=wants, containers=[container("kserve-container")])
    assert "CPU image" in warning(kserve)
    pinned = plain_pod("pinned", {"memory": "19Gi"}, {LARGE: 1}, nodeName="a100")
    assert "skips the scheduler" in warning(pinned)


def test_an_inference_service_is_checked_before_kserve_makes_a_pod_of_it(cluster):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1beta1", "served": True, "storage": True}
    cluster.add(
        mixed_node(),
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "inferenceservices.serving.kserve.io"},
            "spec": {
                "group": "serving.kserve.io",
                "scope": "Namespaced",
                "names": {"kind": "InferenceService", "plural": "inferenceservices"},
                "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
            },
        },
    )
    chart.install(cluster, schedule=False)
    example = (chart.EXAMPLES / "kserve-mig.yaml").read_text()

    def apply(text):
        return cluster.plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=text).stderr

    wait_until(lambda: apply(example) == "", "the example to pass without a word")
    assert "CPU image" in apply(example.replace(f', {LARGE}: "1"', ""))
    assert "write 19Gi" in apply(example.replace("19Gi", "19GB"))


def test_a_pod_that_names_another_scheduler_is_untouched(cluster):
    cluster.add(mixed_node())
    foreign = plain_pod("p", {"memory": "16GB"}, schedulerName="kai-scheduler", namespace="team")
    cluster.add_namespace("team", {"slicefit.io/schedule": "all-pods"})
    before, _ = try_out(cluster, foreign)
    server = chart.install(cluster, schedule=False).server

    after, warning = try_out(cluster, foreign)

    assert (after["spec"], warning) == (before["spec"], "")
    assert after["metadata"]["labels"] == foreign["metadata"]["labels"]
    assert review(server, foreign) == {"uid": "1", "allowed": True}


@pytest.mark.parametrize("are_foreign_taken", [True, False])
def test_which_pods_go_to_slicefit(cluster, are_foreign_taken):
    cluster.add(nodes.fraction_ready("a100"))
    for scope in ("gpu-pods", "all-pods"):
        cluster.add_namespace(scope, {"slicefit.io/schedule": scope})
    chart.install(cluster, schedule=False, admission={"foreignAnnotations": are_foreign_taken})

    def is_taken(*arguments, **options):
        return admitted(cluster, *arguments, **options)["spec"]["schedulerName"] == "slicefit"

    taken = {
        namespace: (
            is_taken({"memory": "1Gi"}, namespace=namespace),
            is_taken(None, {GPU: 1}, namespace=namespace),
            is_taken(namespace=namespace),
        )
        for namespace in ("default", "gpu-pods", "all-pods")
    }
    assert taken == {
        "default": (True, False, False),
        "gpu-pods": (True, True, False),
        "all-pods": (True, True, True),
    }
    for key, value in (
        ("gpu-fraction", "0.5"),
        ("gpu-memory", "2000"),
        ("nvidia.com/container.app.gpu-memory.request", "2Gi"),
    ):
        assert is_taken(annotations={key: value}) == are_foreign_taken
    assert not is_taken(annotations={"gpu-memory-notes": "x", "example.com/gpu-memory": "1"})


def test_with_slicefit_stopped_only_annotated_pods_fail(cluster):
    cluster.add(nodes.whole("a100", count=2))
    cluster.add_namespace("team", {"slicefit.io/schedule": "all-pods"})
    installation = chart.install(cluster, schedule=False)
    installation.wait_guarded()
    cluster.stock_scheduler()
    installation.server.stop()

    cluster.place(plain_pod("web"))
    cluster.place(plain_pod("plain", resources={GPU: 1}))
    cluster.place(plain_pod("opted-in", resources={GPU: 1}, namespace="team"))
    cluster.add(workload("Deployment", plain_pod("later", {"memory": "4Gi"})))
    cluster.add(
        plain_pod("kai", annotations={"gpu-fraction": "0.5"}, schedulerName="kai-scheduler")
    )
    with pytest.raises(ApiError, match="failed calling webhook"):
        cluster.add(plain_pod("annotated", {"memory": "4Gi"}))


def test_every_example_passes_admission_and_is_placed(cluster):
    cluster.add(
        nodes.mig_mixed("a100", {"3g.20gb": 2}),
        nodes.time_sliced("t4", nodes.T4),
        nodes.fraction_ready("l4", nodes.L4, 2),
    )
    chart.install(cluster)
    cluster.controller_manager()
    cluster.keep(Kubelet(cluster.api, "l4"))
    custom = ("InferenceService", "HardwareProfile")

    for path in sorted(chart.EXAMPLES.glob("*.yaml")):
        if yaml.safe_load(path.read_text())["kind"] not in custom:
            result = cluster.plane.kubectl("apply", "-f", path)
            assert (result.returncode, result.stderr) == (0, ""), path

    placed, _ = cluster.wait_settled(6)
    assert Counter(
        (pods.node_of(pod), pod["metadata"]["labels"].get(DELIVERY)) for pod in placed
    ) == {
        ("a100", None): 1,
        ("t4", "gpu"): 1,
        ("a100", "mig-3g.20gb"): 1,
        ("l4", "fraction"): 3,
    }


def test_a_call_that_is_no_review_is_told_so(cluster):
    server = cluster.serve()

    for body in (b"", b"[]", b"{}", b'{"request":{"uid":7}}', b"[" * 5000):
        reply = server.client.request("POST", "/admit", body)
        assert reply.status == 400 and reply.json()["Error"]


def test_before_its_lists_are_in_it_denies_only_what_needs_a_choice(cluster):
    server = cluster.serve(kubeconfig=cluster.plane.kubeconfig("bob"), wait=False)
    wait_until(lambda: server.client.is_ok("/healthz"), "the listener")

    assert review(server, plain_pod("p", {"memory": "4Gi"}))["status"]["code"] == 503
    assert review(server, plain_pod("p", {"memory": "4Gi"}, {GPU: 1}))["patch"]


def test_a_pod_with_too_many_rules_is_denied(cluster):
    cluster.add(mixed_node())
    server = cluster.serve()

    def with_rules(count):
        tolerations = [{"key": f"key-{i}", "operator": "Exists"} for i in range(count)]
        return review(server, plain_pod("p", {"memory": "4Gi"}, tolerations=tolerations))

    assert with_rules(512)["allowed"]
    assert "may have 512" in with_rules(513)["status"]["message"]

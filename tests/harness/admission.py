"""Objects to send through the webhook, and ways to see what it makes of them."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import nodes, pods
from harness.api import ApiError
from harness.chart import plain_pod
from harness.control_plane import base64_text
from harness.pods import container
from harness.wait import wait_until

SMALL, MEDIUM, LARGE = (f"nvidia.com/mig-{name}" for name in ("1g.5gb", "2g.10gb", "3g.20gb"))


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

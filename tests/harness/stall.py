"""A webhook that holds up the allocation of one pod's claim, inside the API server."""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import dra
from harness.control_plane import base64_text
from harness.wait import wait_until

# Admission policies run between the two.
BEFORE_POLICIES = "MutatingWebhookConfiguration"
AFTER_POLICIES = "ValidatingWebhookConfiguration"


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.stall.meet(request["object"])
        body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True}}).encode()
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + body)


class Stall:
    """Use it with `cluster.keep`."""

    def __init__(self, cluster, pod_name, kind=BEFORE_POLICIES):
        self._cluster, self._pod_name, self._kind = cluster, pod_name, kind
        self._is_called = False
        self._held = []
        self._is_open = threading.Event()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*cluster.plane.serving_pair)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Review)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.stall = self

    def meet(self, claim):
        self._is_called = True
        if self._pod_name in [user["name"] for user in claim["status"].get("reservedFor", [])]:
            self._held += dra.devices_of(claim)
            self._is_open.wait()

    def wait_held(self):
        """Returns the (node, device) that the scheduler has chosen."""
        return wait_until(lambda: self._held, f"{self._pod_name}'s allocation")[0]

    def open(self):
        self._is_open.set()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        api = self._cluster.api
        rule = {"apiGroups": ["resource.k8s.io"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
        webhook = {
            "name": "stall.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "rules": [rule | {"resources": ["resourceclaims/status"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._server.server_port}/",
                "caBundle": base64_text(self._cluster.plane.ca.certificate.read_bytes()),
            },
        }
        api.create({"kind": self._kind, "metadata": {"name": "stall"}, "webhooks": [webhook]})
        api.create(dra.own_claim("stall-probe")[0])

        def is_called():
            api.patch("ResourceClaim", "stall-probe", {"status": {}}, subresource="status")
            return self._is_called

        wait_until(is_called, "the API server to call the webhook")
        api.delete("ResourceClaim", "stall-probe")
        return self

    def __exit__(self, *_):
        self.open()
        self._cluster.api.delete(self._kind, "stall")
        self._server.shutdown()
        self._server.server_close()

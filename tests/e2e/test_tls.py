"""Client certificates for the verbs, and certificates that change while slicefit runs."""

import shutil
import socket
import subprocess
import time

import pytest
import yaml

from harness import nodes, slicefit
from harness.pki import Authority
from harness.pods import gpu_pod
from harness.process import free_port
from harness.wait import TIMEOUT_S
from harness.web import Client

SCHEDULER = "system:kube-scheduler"


class Secret:
    """A folder that is updated as the kubelet updates a mounted Secret: by swapping one link."""

    def __init__(self, folder):
        self.folder = folder
        self._versions = 0
        folder.mkdir()
        for name in ("tls.crt", "tls.key", "ca.crt"):
            (folder / name).symlink_to(f"..data/{name}")

    def write(self, pair, client_ca):
        self._versions += 1
        version = self.folder / f"..{self._versions}"
        version.mkdir()
        shutil.copy(pair.certificate, version / "tls.crt")
        shutil.copy(pair.key, version / "tls.key")
        shutil.copy(client_ca.certificate, version / "ca.crt")
        (self.folder / "..new").symlink_to(version.name)
        (self.folder / "..new").replace(self.folder / "..data")


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def secret(tmp_path, ca):
    secret = Secret(tmp_path / "secret")
    secret.write(ca.issue("first"), ca)
    return secret


@pytest.fixture
def server(cluster, secret):
    """Its `client` reaches the probes' listener, and its `url` the verbs."""
    cluster.add(nodes.whole("a"))
    probes = f"127.0.0.1:{free_port()}"
    server = cluster.serve(
        *("--tls-cert", secret.folder / "tls.crt", "--tls-key", secret.folder / "tls.key"),
        *("--client-ca", secret.folder / "ca.crt", "--client-name", SCHEDULER),
        *("--probe-listen", probes),
        wait=False,
    )
    server.url = f"https://127.0.0.1:{server.port}"
    server.client = Client(f"http://{probes}")
    server.wait_ready()
    return server


def client(server, trusting, showing=None):
    return Client(server.url, trusting.client_context(showing))


def call_filter(caller):
    return caller.request("POST", "/filter", {"Pod": gpu_pod("asker"), "NodeNames": ["a"]})


def served_name(server, ca):
    with (
        socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as plain,
        ca.client_context().wrap_socket(plain, server_hostname="localhost") as peer,
    ):
        return peer.getpeercert()["subject"][0][0][1]


def issue_on_terms(ca, *flags):
    """The scheduler's pair, signed with these flags of `openssl x509`."""
    pair = ca.issue(SCHEDULER)
    request = subprocess.check_output(
        ["openssl", "req", "-new", "-key", pair.key, "-subj", f"/CN={SCHEDULER}"]
    )
    command = ["openssl", "x509", "-req", "-CA", ca.certificate, "-CAkey", ca.key, *flags]
    subprocess.run([*command, "-out", pair.certificate], input=request, check=True)
    return pair


def test_only_the_named_client_of_the_ca_is_served(server, ca, tmp_path):
    server_only = tmp_path / "server-only.cnf"
    server_only.write_text("extendedKeyUsage=serverAuth\n")
    refusals = [
        (None, "is required"),
        (Authority(tmp_path, "stranger").issue(SCHEDULER), "is not from --client-ca"),
        (Authority(tmp_path).issue(SCHEDULER), "the client certificate is not"),
        (ca.issue("alice"), "common name"),
        (ca.issue(SCHEDULER + "-2"), "common name"),
        (issue_on_terms(ca, "-days", "0"), "has expired"),
        (issue_on_terms(ca, "-extfile", server_only), "not meant for client"),
    ]
    time.sleep(1.1)  # A certificate for no days lasts until the second is over.

    for pair, message in refusals:
        reply = call_filter(client(server, ca, pair))
        assert reply.status == 403, message
        assert message in reply.json()["Error"]
    assert call_filter(client(server, ca, ca.issue(SCHEDULER))).json()["NodeNames"] == ["a"]
    assert not Client(f"http://127.0.0.1:{server.port}").is_ok("/healthz")


def test_the_probes_listener_serves_no_verb(server):
    for path in ("/filter", "/prioritize", "/bind", "/preempt", "/admit"):
        assert server.client.request("POST", path, {}).status == 404


def start_scheduler(cluster, server, ca, pair):
    flags = ["--url", server.url, "--kubeconfig", cluster.plane.kubeconfig("scheduler")]
    flags += ["--server-ca", ca.certificate]
    if pair:
        flags += ["--client-cert", pair.certificate, "--client-key", pair.key]
    printed = slicefit.run("scheduler-config", *flags)
    assert printed.returncode == 0, printed.stderr
    return cluster.scheduler(yaml.safe_load(printed.stdout))


def test_kube_scheduler_binds_only_with_its_certificate(cluster, server, ca):
    anonymous = start_scheduler(cluster, server, ca, None)
    cluster.add(gpu_pod("model"))
    cluster.wait_event("model", "403")
    assert cluster.placements() == {"model": None}
    anonymous.kill()

    start_scheduler(cluster, server, ca, ca.issue(SCHEDULER))
    cluster.wait_bound("model")


def test_a_swapped_secret_takes_effect_at_the_next_connection(server, secret, ca, tmp_path):
    old_pair = ca.issue(SCHEDULER)
    kept_alive = client(server, ca, old_pair)
    assert call_filter(kept_alive).status == 200
    new_ca = Authority(tmp_path, "new")

    secret.write(new_ca.issue("second"), new_ca)

    assert served_name(server, new_ca) == "second"
    assert call_filter(client(server, new_ca, new_ca.issue(SCHEDULER))).status == 200
    assert call_filter(client(server, new_ca, old_pair)).status == 403
    assert call_filter(kept_alive).status == 200


def test_a_half_written_pair_leaves_the_old_one_in_force(server, secret, ca):
    second = ca.issue("second")

    shutil.copyfile(second.certificate, secret.folder / "tls.crt")
    assert [served_name(server, ca) for _ in range(3)] == ["first"] * 3
    assert server.log().count("keeping the old certificates") == 1

    (secret.folder / "tls.key").unlink()
    assert served_name(server, ca) == "first"

    shutil.copyfile(second.key, secret.folder / "tls.key")
    assert served_name(server, ca) == "second"


def test_a_handshake_that_spans_a_rotation_completes(server, secret, ca):
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as plain:
        # Connections are accepted in order, so after this the one above has its certificate.
        assert served_name(server, ca) == "first"
        secret.write(ca.issue("second"), ca)
        assert served_name(server, ca) == "second"

        with ca.client_context().wrap_socket(plain, server_hostname="localhost") as peer:
            assert peer.getpeercert()["subject"][0][0][1] == "first"


def test_serve_will_not_take_verbs_off_loopback_without_client_certificates(cluster, ca):
    pair = ca.issue("server")
    # No machine has this address, so nothing listens even if the guard fails.
    flags = ["--kubeconfig", cluster.plane.kubeconfig("slicefit"), "--listen", "192.0.2.1:8888"]

    for tls in ([], ["--tls-cert", pair.certificate, "--tls-key", pair.key]):
        result = slicefit.run("serve", *flags, *tls)
        assert result.returncode == 2
        assert "--client-ca" in result.stderr

"""Every kind of credential, and its rotation, against the real API server."""

import json
import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest
import yaml

from harness import isolation, nodes, slicefit
from harness.control_plane import base64_text
from harness.pki import Authority
from harness.pods import gpu_pod, node_of
from harness.proxy import Proxy, answer
from harness.wait import wait_until

PLUGIN = """#!/bin/sh
here=$(dirname "$0")
echo "$1 $GREETING $KUBERNETES_EXEC_INFO" >> "$here/runs"
cat "$here/credential.json"
"""


@pytest.fixture(autouse=True)
def node(cluster):
    cluster.add(nodes.whole("node", count=8))


def assert_binds(cluster, server, name="pod"):
    pod = cluster.add(gpu_pod(name))
    wait_until(lambda: server.filter(pod, ["node"]).passed, "the pod to fit")
    assert server.bind(pod, "node") == ""
    assert node_of(cluster.pod(name)) == "node"


def kubeconfig(cluster, user="slicefit", **changes):
    """One in the test's folder. Keywords replace keys of its cluster, and None removes one."""
    config = yaml.safe_load(cluster.plane.kubeconfig(user).read_text())
    entry = config["clusters"][0]
    entry["cluster"] |= {key.replace("_", "-"): value for key, value in changes.items()}
    path = cluster.folder / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


def swap(link, content):
    """Changes a file as the kubelet does: by pointing a link at a new one."""
    target = link.with_name(f"{link.name}-{len(list(link.parent.iterdir()))}")
    target.write_text(content)
    draft = link.with_name("draft")
    draft.symlink_to(target)
    draft.replace(link)
    return link


def grant(cluster, kind, name, **subject):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": kind, "name": name, **subject}]
    binding = {"metadata": {"name": name}, "roleRef": role, "subjects": subjects}
    cluster.add({"kind": "ClusterRoleBinding", **binding})


def account_token(cluster, name):
    cluster.add({"kind": "ServiceAccount", "metadata": {"name": name}})
    grant(cluster, "ServiceAccount", name, namespace="default")
    token = cluster.plane.service_account_token(name)
    wait_until(lambda: cluster.plane.api_as(token=token).is_ok("/api/v1/nodes"), "its rights")
    return token


def revoke(cluster, name, token):
    cluster.api.delete("ServiceAccount", name)
    api = cluster.plane.api_as(token=token)
    wait_until(lambda: api.request("GET", "/api").status == 401, "the token to be revoked")


def write_plugin(cluster, **status):
    """Sets what the plugin prints, and returns the user that runs it."""
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    swap(cluster.folder / "credential.json", json.dumps(credential))
    if not (script := cluster.folder / "plugin").exists():
        script.write_text(PLUGIN)
        script.chmod(0o755)
    variables = [{"name": "GREETING", "value": "hello"}]
    return {
        "exec": {"apiVersion": version, "command": "./plugin", "args": ["get"], "env": variables}
    }


def plugin_runs(cluster):
    return (cluster.folder / "runs").read_text().splitlines()


def assert_never_ready(server, saying):
    wait_until(lambda: saying in server.log(), f"the log to say {saying!r}")
    assert not server.is_ready()


@pytest.mark.parametrize("form", ["files", "data", "plugin"])
def test_a_client_certificate(cluster, form):
    pair = cluster.plane.ca.issue("slicefit", "system:masters")
    certificate, key = (path.read_text() for path in pair)
    if form == "files":
        swap(cluster.folder / "user.crt", certificate)
        user = {"client-certificate": "user.crt", "client-key": str(pair.key)}
    elif form == "data":
        user = {
            "client-certificate-data": base64_text(certificate.encode()),
            "client-key-data": base64_text(key.encode()),
        }
    else:
        user = write_plugin(cluster, clientCertificateData=certificate, clientKeyData=key)
    assert_binds(cluster, cluster.serve(kubeconfig=kubeconfig(cluster, user)))


def test_kubeconfig_lists_several_files(cluster):
    config = yaml.safe_load(kubeconfig(cluster, {"token": "loses"}).read_text())
    folder = cluster.folder / "elsewhere"
    folder.mkdir()
    (folder / "token").write_text(cluster.plane.tokens["slicefit"] + "\r\n")
    config["users"][0]["user"] = {"tokenFile": "token"}
    (folder / "user").write_text(yaml.safe_dump({"users": config["users"]}))

    paths = f"{folder}/missing:{folder}/user::{cluster.folder}/kubeconfig"
    server = slicefit.Server(cluster.folder, None, env={"KUBECONFIG": paths})
    assert_binds(cluster, cluster.start(server))


@pytest.mark.skipif(not isolation.is_available(), reason=isolation.UNAVAILABLE)
def test_in_a_pod_a_rotated_token_is_used_for_the_next_bind(cluster):
    folder = cluster.folder / "account"
    folder.mkdir()
    old, new = account_token(cluster, "old"), account_token(cluster, "new")
    swap(folder / "token", old)
    swap(folder / "ca.crt", cluster.plane.ca.certificate.read_text())
    swap(folder / "namespace", "slicefit")
    env = {
        "KUBECONFIG": "",
        "HOME": str(folder),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.plane.port),
    }
    server = slicefit.Server(cluster.folder, None, env=env)
    cluster.start(isolation.with_service_account(server, folder))
    assert_binds(cluster, server, "before")

    swap(folder / "token", new)
    revoke(cluster, "old", old)
    assert_binds(cluster, server, "after")


def test_a_401_rereads_the_token_at_once(cluster):
    proxy = cluster.start(Proxy(cluster.plane))
    token = swap(cluster.folder / "token", cluster.plane.tokens["slicefit"])
    server = cluster.serve(kubeconfig=proxy.kubeconfig({"tokenFile": str(token)}))
    new, seen = cluster.plane.tokens["admin"], []

    def expire(call):
        swap(token, new)
        answer(401)(call)

    def note(call):
        seen.append(call.headers["Authorization"])
        call.relay()

    proxy.on("bind", expire, times=1)
    proxy.on("bind", note)
    assert_binds(cluster, server)
    assert seen == [f"Bearer {new}"]


def test_a_rotated_client_certificate_replaces_kept_connections(cluster):
    def install(name):
        pair = cluster.plane.ca.issue(name)
        grant(cluster, "User", name)
        swap(cluster.folder / "pair.pem", "".join(path.read_text() for path in pair))

    install("old")
    user = {"client-certificate": "pair.pem", "client-key": "pair.pem"}
    server = cluster.serve(kubeconfig=kubeconfig(cluster, user))
    assert_binds(cluster, server, "before")

    install("new")
    cluster.api.delete("ClusterRoleBinding", "old")
    pod = cluster.add(gpu_pod("after"))
    wait_until(lambda: server.bind(pod, "node") == "", "the new certificate to be used")


def test_a_rotated_authority_is_trusted(cluster):
    proxy = cluster.start(Proxy(cluster.plane))
    trusted = swap(cluster.folder / "ca.crt", cluster.plane.ca.certificate.read_text())
    trust = {"certificate_authority": "ca.crt", "certificate_authority_data": None}
    server = cluster.serve(kubeconfig=kubeconfig(cluster, server=proxy.url, **trust))

    successor = Authority(cluster.folder, "successor")
    proxy.present(successor.issue("server"))
    swap(trusted, successor.certificate.read_text())
    proxy.cut_all()
    assert_binds(cluster, server)


def test_a_plugin_runs_once_until_its_token_is_refused(cluster):
    old, new = account_token(cluster, "old"), account_token(cluster, "new")
    server = cluster.serve(kubeconfig=kubeconfig(cluster, write_plugin(cluster, token=old)))
    assert_binds(cluster, server, "before")
    [run] = plugin_runs(cluster)
    assert run.startswith("get hello ")
    assert json.loads(run.split(" ", 2)[2])["spec"] == {"interactive": False}

    write_plugin(cluster, token=new)
    revoke(cluster, "old", old)
    assert_binds(cluster, server, "after")
    assert len(plugin_runs(cluster)) == 2


def test_a_plugin_runs_again_once_its_token_has_expired(cluster):
    token = cluster.plane.tokens["slicefit"]
    user = write_plugin(cluster, token=token, expirationTimestamp="2020-01-01T00:00:00Z")
    server = cluster.serve("--max-cache-age", "6", kubeconfig=kubeconfig(cluster, user))
    wait_until(lambda: len(plugin_runs(cluster)) > 1, "a second run")
    assert_binds(cluster, server)


def test_a_missing_plugin_shows_its_hint_and_a_stuck_one_delays_no_stop(cluster):
    user = write_plugin(cluster)
    user["exec"] |= {"command": "./absent", "installHint": "Ask the platform team."}
    server = cluster.serve(kubeconfig=kubeconfig(cluster, user), wait=False)
    assert_never_ready(server, "not installed, or not on PATH. Ask the platform team.")

    draft = cluster.folder / "script"
    draft.write_text("#!/bin/sh\necho 'plugin is stuck' >&2\nexec sleep 300\n")
    draft.chmod(0o755)
    draft.replace(cluster.folder / "absent")
    assert_never_ready(server, "plugin is stuck")
    assert server.stop() == 0


@pytest.mark.parametrize(
    "user, saying",
    [({"token": "wrong"}, "401: the credentials are wrong"), ("alice", "cannot list resource")],
)
def test_refused_credentials_are_explained(cluster, user, saying):
    assert_never_ready(cluster.serve(kubeconfig=kubeconfig(cluster, user), wait=False), saying)


def test_a_server_that_cannot_be_verified_is_sent_nothing(cluster):
    proxy = cluster.start(Proxy(cluster.plane))
    proxy.present(Authority(cluster.folder, "stranger").issue("server"))
    assert_never_ready(cluster.serve(kubeconfig=proxy.kubeconfig(), wait=False), "certificate")
    assert proxy.calls("*") == []

    trust = {"insecure_skip_tls_verify": True, "certificate_authority_data": None}
    server = cluster.serve(kubeconfig=kubeconfig(cluster, server=proxy.url, **trust))
    assert "not verified" in server.log()


def test_tls_server_name_is_the_name_that_is_verified(cluster):
    proxy = cluster.start(Proxy(cluster.plane))
    proxy.present(cluster.plane.ca.issue("server", hosts=["DNS:api.localhost"]))
    assert_never_ready(cluster.serve(kubeconfig=proxy.kubeconfig(), wait=False), "subject name")

    path = kubeconfig(cluster, server=proxy.url, tls_server_name="api.localhost")
    assert_binds(cluster, cluster.serve(kubeconfig=path))


@pytest.fixture
def tunnel(cluster):
    """An HTTP proxy that leads to the API server, whatever address it is asked for."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            server.asked.append(self.rfile.readline().decode().split()[1])
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", cluster.plane.port)) as upstream:
                peers = {upstream: self.connection, self.connection: upstream}
                with suppress(OSError):
                    while data := (ready := select.select(peers, [], [])[0][0]).recv(1 << 16):
                        peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.asked = True, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_proxy_url_is_used_but_loopback_ignores_https_proxy(cluster, tunnel):
    cluster.serve(env={"HTTPS_PROXY": tunnel.url, "https_proxy": tunnel.url, "no_proxy": "none"})
    assert tunnel.asked == []

    assert_binds(cluster, cluster.serve(kubeconfig=kubeconfig(cluster, proxy_url=tunnel.url)))
    assert set(tunnel.asked) == {f"127.0.0.1:{cluster.plane.port}"}


@pytest.mark.parametrize(
    "user, saying",
    [
        ({"auth-provider": {"name": "gcp"}}, "auth-provider is not supported"),
        ({"tokenFile": "absent"}, "absent: No such file"),
        ({"token": "one\nX-Header: two"}, "must be one line"),
    ],
)
def test_a_bad_kubeconfig_stops_the_start(cluster, user, saying):
    result = slicefit.run("serve", "--kubeconfig", kubeconfig(cluster, user))
    assert result.returncode == 2
    assert saying in result.stderr

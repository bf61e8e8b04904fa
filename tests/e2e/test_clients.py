"""Clients that are wrong, slow, stalled or too many, and input past each limit."""

import json
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from harness import nodes, slicefit
from harness.pods import gpu_pod
from harness.process import free_port
from harness.wait import TIMEOUT_S, wait_until
from harness.web import Client

MIB = 1 << 20
CONNECTIONS_MAX = 1024
# ASan ends the server if it ever holds more, and the harness then fails the test.
MEMORY_CAP = {"ASAN_OPTIONS": "hard_rss_limit_mb=900:quarantine_size_mb=1"}


@pytest.fixture
def connect():
    """Opens a connection to a port, sends the bytes, and leaves it open until the test ends."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:

        def open_one(port, sent=b""):
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT_S))
            with suppress(ConnectionError):
                peer.sendall(sent)
            return peer

        yield open_one


def head(path, length):
    return f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n".encode()


def has_input(peer):
    poller = select.poll()
    poller.register(peer, select.POLLIN)
    return bool(poller.poll(0))


def error_of(reply):
    return reply.json()["Error"]


def test_wrong_calls_are_told_why(cluster):
    server = cluster.serve()

    assert server.client.request("POST", "/filters", {}).status == 404
    wrong_method = server.get("/filter")
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "POST")
    from_a_page = server.client.request("POST", "/bind", {}, {"Origin": "https://example.com"})
    assert (from_a_page.status, error_of(from_a_page)) == (403, "web pages may not post here")
    assert server.client.request("HEAD", "/healthz").status == 200


def test_a_body_too_large_is_refused_before_it_is_sent(cluster, connect):
    server = cluster.serve()

    for path in ("/filter", "/prioritize", "/bind"):
        for length in (128 * MIB + 1, 2**63):
            assert connect(server.port, head(path, length)).recv(100).split()[1] == b"413"


def test_a_client_that_sends_too_much_anyway_still_hears_why(cluster):
    server = cluster.serve()
    declared = server.client.request("POST", "/bind", b" " * 20 * MIB)
    assert declared.status == 413
    assert "/bind takes 16384 bytes at most" in error_of(declared)

    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as peer:
        peer.sendall(b"POST /bind HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n")
        peer.sendall((b"1000\r\n" + b" " * 0x1000 + b"\r\n") * 100 + b"0\r\n\r\n")
        assert peer.recv(100).split()[1] == b"413"


def test_headers_have_a_limit(cluster, connect):
    server = cluster.serve()
    request = b"GET /healthz HTTP/1.1\r\nHost: test\r\nX: " + b"x" * 40_000 + b"\r\n\r\n"

    assert connect(server.port, request).recv(100).split()[1] == b"431"


def test_input_past_each_limit_is_refused_under_a_memory_cap(cluster):
    server = cluster.serve(env=MEMORY_CAP)
    cases = [
        ("/filter", b'{"Pod":{"a":[', b"{},", 60 * MIB, "100000 JSON values"),
        ("/filter", b'{"unknown":[', b"0,", 60 * MIB, "100000 JSON values"),
        ("/filter", b'{"Pod":{"a":', b"[", 60 * MIB, "nested too deeply"),
        ("/filter", b'{"Pod":{"a":"', b"a", 60 * MIB, "8 MiB"),
        ("/filter", b'{"NodeNames":[', b'"",', 60 * MIB, "too many nodes"),
        ("/filter", b'{"Nodes":{"items":[', b"{},", 60 * MIB, "node 1 has no name"),
        ("/prioritize", b'{"Pod":{"a":[', b"{},", 60 * MIB, "100000 JSON values"),
        ("/bind", b'{"Node":', b"[", 10_000, "nested too deeply"),
    ]

    for path, start, piece, size, message in cases:
        reply = server.client.request("POST", path, start + piece * (size // len(piece)))
        assert message in error_of(reply), (path, start)
    assert server.is_ready()


@pytest.mark.skipif("tsan" in slicefit.BINARY.parts, reason="slow, and the cap is ASan's")
def test_whole_nodes_of_a_large_cluster_are_echoed_under_a_memory_cap(cluster):
    server = cluster.serve(env=MEMORY_CAP)
    pod = gpu_pod("no-gpu") | {"spec": {"containers": [{"name": "app"}]}}
    images = [{"names": [f"example/{i}@sha256:{'0' * 380}"], "sizeBytes": i} for i in range(25)]
    items = [{"metadata": {"name": f"node-{i}"}, "status": {"images": images}} for i in range(5000)]
    body = json.dumps({"Pod": pod, "Nodes": {"items": items}}).encode()
    assert len(body) > 54_000_000

    assert server.post("/filter", body)["Nodes"]["items"] == items


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /filter HTTP/1.1\r\nHost: te",
        head("/filter", 100 * MIB) + b'{"Pod":',
        b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n",
    ],
    ids=["silent", "stalled-in-headers", "stalled-in-body", "idle"],
)
def test_too_many_clients_starve_neither_the_scheduler_nor_the_probes(cluster, connect, sent):
    cluster.add(nodes.whole("a"), nodes.whole("b"))
    probe_port = free_port()
    server = cluster.schedule("--probe-listen", f"127.0.0.1:{probe_port}")
    cluster.place(gpu_pod("before"))

    for port in (server.port, probe_port):
        for _ in range(2 * CONNECTIONS_MAX):
            connect(port, sent)
        assert Client(f"http://127.0.0.1:{port}").is_ok("/readyz")

    cluster.place(gpu_pod("during"))
    assert not [event for event in cluster.events("during") if "assigned" not in event]
    assert 'reason="connections"' in server.log()


def test_stalled_uploads_give_way_under_a_memory_cap(cluster, connect):
    cluster.add(nodes.whole("a"))
    server = cluster.schedule(env=MEMORY_CAP)
    most_of_a_body = head("/filter", 64 * MIB) + b" " * 60 * MIB

    stalled = [connect(server.port, most_of_a_body) for _ in range(20)]

    wait_until(lambda: sum(map(has_input, stalled)) >= 18, "all but two to be hung up on")
    cluster.place(gpu_pod("during"))


def test_a_slow_client_is_served_in_the_end_and_delays_nobody(cluster, connect):
    cluster.add(nodes.whole("a"))
    server = cluster.serve()
    body = json.dumps({"Pod": gpu_pod("slow"), "NodeNames": ["a"]}).encode()
    slow = connect(server.port, head("/filter", len(body)))

    for start in range(0, len(body), 20):
        assert server.filter(gpu_pod("quick"), ["a"]).passed == ["a"]
        slow.sendall(body[start : start + 20])

    assert slow.recv(100).split()[1] == b"200"


def test_a_burst_of_400_connections_is_kept_alive(cluster, connect):
    server = cluster.serve()
    peers = [connect(server.port) for _ in range(400)]

    def probe(peer):
        peer.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: test\r\n\r\n")
        return peer.recv(4096).split()[1]

    with ThreadPoolExecutor(16) as pool:
        for _ in range(2):
            assert set(pool.map(probe, peers)) == {b"200"}

"""A broken request gets a clear error, and one odd object never affects the others."""

import json
import socket

import pytest

from harness import nodes
from harness.pods import GPU, PLACEMENT, container, fraction_pod, gpu_pod, node_of, pod
from harness.wait import TIMEOUT_S, wait_until

VERBS = ["/filter", "/prioritize", "/bind", "/preempt"]


@pytest.fixture
def server(cluster):
    cluster.add(nodes.whole("a100"))
    server = cluster.serve()
    yield server
    wait_until(lambda: server.accepts(gpu_pod("afterwards"), "a100"), "the server to go on")


def complaint(reply):
    """What the server found wrong, whether it says so by status or in the reply's Error."""
    if reply.status != 200:
        assert 400 <= reply.status < 500, reply.text
        return reply.text
    answer = reply.json()
    return answer.get("Error") if isinstance(answer, dict) else None


@pytest.mark.parametrize("verb", VERBS)
def test_a_broken_body_gets_an_error(server, verb):
    bodies = [
        b"",
        b"not json",
        b"null",
        b"[]",
        b"{}",
        b'{"Pod": 7, "NodeNames": ["a100"], "PodName": 7}',
        b'{"Pod": {"metadata": {"name": "\xff\xfe"}}}',
        b'{"Pod": ' + b"[" * 100_000,
        b'{"Pod": ' + b'{"a":' * 5000 + b"1" + b"}" * 5001,
    ]
    for body in bodies:
        assert complaint(server.client.request("POST", verb, body)), body[:60]


def test_a_request_cut_short_anywhere_gets_an_error(cluster, server):
    asking = cluster.add(gpu_pod("p", {"memory": "1Gi"}))
    del asking["metadata"]["managedFields"]
    whole = json.dumps({"Pod": asking, "Nodes": None, "NodeNames": ["a100"]}).encode()
    for length in range(len(whole)):
        assert complaint(server.client.request("POST", "/filter", whole[:length])), length


def test_fields_of_the_wrong_type_do_no_harm(cluster, server):
    asking = cluster.add(gpu_pod("p", {"memory": "1Gi"}, initContainers=[container("init")]))
    del asking["metadata"]["managedFields"]

    def variations(value):
        yield from (None, -1, "text", [None], {"key": []})
        if isinstance(value, dict):
            yield from (value | {k: v} for k in value for v in variations(value[k]))
        elif isinstance(value, list) and value:
            yield from ([first, *value[1:]] for first in variations(value[0]))

    for request in variations({"Pod": asking, "Nodes": None, "NodeNames": ["a100"]}):
        for verb in ("/filter", "/prioritize"):
            assert server.client.request("POST", verb, request).status in (200, 400), request


def test_an_oversized_request_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as connection:
        connection.sendall(
            b"POST /filter HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 4000000000\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_wrong_paths_and_methods_are_told_apart(server):
    assert server.get("/filters").status == 404
    assert server.get("/filter").status == 405


def test_an_unknown_node_is_refused_and_the_others_pass(cluster, server):
    answer = server.filter(cluster.add(gpu_pod("p")), ["ghost", "a100"])
    assert answer.passed == ["a100"]
    assert list(answer.refused) == ["ghost"]


def odd_objects():
    most = str(2**63 - 1)
    labels = [
        {"nvidia.com/gpu.count": "many", "nvidia.com/gpu.memory": "9" * 40},
        {"nvidia.com/gpu.count": "0", "nvidia.com/gpu.replicas": most},
        {"nvidia.com/gpu.product": "", "nvidia.com/mig.strategy": "sideways"},
        {"nvidia.com/gpu.product": "MIG-9g.0gb-SHARED", "nvidia.com/gpu.replicas": "0"},
    ]
    yield from (nodes.whole(f"odd-{n}", labels=odd) for n, odd in enumerate(labels))
    yield nodes.time_sliced("odd-many", resources={GPU: most, "cpu": most, "memory": "8Ei"})
    yield nodes.node("odd-mig", resources={f"nvidia.com/mig-{n}g.{n}gb": n for n in range(99)})
    yield nodes.dedicated("odd-cards", cards="GPU-\0=,,=16,GPU-" + "f" * 5000)
    yield nodes.dedicated("odd-fleet", count=3000)
    yield {"kind": "Node", "metadata": {"name": "odd-" + "x" * 249}}

    for n, record in enumerate(["\0", "[" * 9000, '{"version": 99}', "null"]):
        yield gpu_pod(f"record-{n}", annotations={PLACEMENT: record}, nodeName="odd-many")
    yield pod("vast", {"memory": "1Ti"}, {GPU: most, "cpu": most}, nodeName="odd-many")
    yield pod("vast-too", {"memory": "7Ei"}, {GPU: most, "memory": "8Ei"}, nodeName="odd-many")
    yield pod("crowd", containers=[container(f"c{n}", {GPU: 1}) for n in range(300)])
    yield gpu_pod("homeless", nodeName="no-such-node")
    yield fraction_pod("wordy", {"models": "%s%n," * 20_000, "memory": "\u202e16Gi"})


@pytest.mark.parametrize("arrival", ["listed", "watched"])
def test_odd_nodes_and_pods_leave_the_others_alone(cluster, arrival):
    if arrival == "listed":
        cluster.add(*odd_objects())
    cluster.schedule()
    if arrival == "watched":
        cluster.add(*odd_objects())
    cluster.add(nodes.whole("sound", nodes.H100))
    wants = {"memory": "70Gi", "models": "H100"}
    ordinary = gpu_pod("ordinary", wants, annotations={"note": "a\0b"})
    assert node_of(cluster.place(ordinary)) == "sound"
    cluster.refuse(gpu_pod("one-too-many", wants))

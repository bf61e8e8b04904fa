"""What slicefit does when its calls to the API server are late, lost, repeated or refused."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import nodes
from harness import proxy as faults
from harness.pods import cards_of, fraction_pod, name_of, node_of, pod
from harness.wait import stays, wait_until

SHORT_CACHE_AGE = ("--max-cache-age", "6")


@pytest.fixture
def proxy(cluster):
    return cluster.start(faults.Proxy(cluster.plane))


def share(name, fraction="1"):
    return fraction_pod(name, {"fraction": fraction})


def serve_one_card(cluster, proxy, *pods, flags=()):
    """Returns the server, and then the pods as they were stored."""
    cluster.add(nodes.dedicated("node"))
    stored = [cluster.add(manifest) for manifest in pods]
    return cluster.serve(*flags, kubeconfig=proxy.kubeconfig()), *stored


def has_room(server, stored):
    return server.filter(stored, ["node"]).passed == ["node"]


def wait_watching(proxy):
    wait_until(lambda: len(proxy.watches) >= 2, "the watches of nodes and pods")


def feed_lists(proxy):
    """Leaves out the search for failed holders, which comes at any moment after start-up."""
    return [call for call in proxy.calls("list") if "labelSelector" not in call.query]


def test_a_burst_is_placed_exactly_while_the_watch_lags(cluster, proxy):
    cluster.add(nodes.dedicated("node", count=8))
    server = cluster.serve(kubeconfig=proxy.kubeconfig())
    proxy.watch_delay_s = 5
    burst = cluster.api.create_all(share(f"pod-{i}", "0.5") for i in range(17))

    for stored in burst:
        server.filter(stored, ["node"])
    with ThreadPoolExecutor(17) as pool:
        errors = list(pool.map(lambda stored: server.bind(stored, "node"), burst))

    bound = [stored for stored in cluster.api.list("Pod") if node_of(stored)]
    assert list(Counter(cards_of(stored)[0] for stored in bound).values()) == [2] * 8
    assert errors.count("") == 16


def test_a_missed_deletion_is_found_by_the_list_after_a_410(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    assert server.bind(first, "node") == ""
    wait_watching(proxy)

    resume = faults.Gate(then=faults.gone)
    proxy.on("watch", resume, resource="pods", times=1)
    proxy.cut_watches()
    wait_until(lambda: resume.held, "the watch to be resumed")
    cluster.api.delete("Pod", "first")
    assert not has_room(server, second)

    resume.open()
    wait_until(lambda: has_room(server, second), "the card to be free")


def test_a_cut_watch_resumes_without_a_list_and_loses_nothing(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    assert server.bind(first, "node") == ""
    wait_watching(proxy)
    lists = len(feed_lists(proxy))

    proxy.duplicates_events = True
    proxy.on("watch", faults.answer(500), times=4)
    proxy.cut_watches()
    cluster.api.delete("Pod", "first")
    wait_until(lambda: has_room(server, second), "the card to be free")
    assert len(feed_lists(proxy)) == lists


def test_a_pod_is_woken_when_the_scheduler_heard_of_the_room_first(cluster, proxy):
    cluster.add(nodes.dedicated("node"))
    cluster.schedule(kubeconfig=proxy.kubeconfig())
    cluster.place(share("first"))
    cluster.refuse(share("second"))

    proxy.watch_delay_s = 2
    cluster.set_status("first", phase="Succeeded")
    cluster.wait_bound("second")


def test_a_refused_binding_frees_the_card_at_once(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    proxy.on("bind", faults.answer(403, "no right to bind"), name="first")
    proxy.on("get", faults.answer(500), name="first")

    assert "no right to bind" in server.bind(first, "node")
    assert server.bind(second, "node") == ""


def test_an_unanswered_binding_keeps_the_card_while_it_may_land(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    stuck = faults.Gate()
    proxy.on("bind get patch", stuck, name="first")

    assert server.bind(first, "node") != ""
    stays(lambda: server.bind(second, "node") != "", "the card is kept", for_s=2)


def test_a_binding_that_lands_late_never_shares_its_card(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    stuck = faults.Gate()
    proxy.on("bind", stuck, name="first")

    assert server.bind(first, "node") != ""
    wait_until(lambda: server.bind(second, "node") == "", "the charge to be released")
    stuck.open()
    wait_until(lambda: all(call.status for call in stuck.held), "the late Binding's answer")
    assert cluster.placements() == {"first": None, "second": "node"}


def test_a_filter_with_no_bind_holds_nothing_for_long(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    assert has_room(server, first)
    wait_until(lambda: has_room(server, second), "the hold to end")


@pytest.mark.parametrize("fault", [faults.drop_reply, faults.duplicate, faults.delay_reply(4)])
def test_a_binding_whose_reply_is_lost_is_charged_once(cluster, proxy, fault):
    halves = [share(name, "0.5") for name in ("first", "second", "third")]
    server, first, second, third = serve_one_card(cluster, proxy, *halves)
    wait_watching(proxy)
    proxy.silences_watches = True
    proxy.on("bind", fault, times=1)

    server.bind(first, "node")
    assert node_of(cluster.pod("first")) == "node"
    wait_until(lambda: server.bind(first, "node") == "", "the same bind to succeed")
    assert server.bind(second, "node") == ""
    assert server.bind(third, "node") != ""


def test_a_refusal_after_a_lost_reply_does_not_free_the_card(cluster, proxy):
    """On a kept connection it is libcurl that sends the Binding again, unasked."""
    pods = [pod("warm-up"), share("first"), share("second")]
    server, warm_up, first, second = serve_one_card(cluster, proxy, *pods)
    wait_watching(proxy)
    proxy.silences_watches = True
    assert server.bind(warm_up, "node") == ""
    proxy.on("bind", faults.drop_reply, name="first", times=1)
    proxy.on("bind", faults.answer(403), name="first")
    proxy.on("get patch", faults.answer(500), name="first")

    server.bind(first, "node")
    assert node_of(cluster.pod("first")) == "node"
    assert server.bind(second, "node") != ""


def test_the_conflict_of_a_duplicated_binding_does_not_free_the_card(cluster, proxy):
    server, first, second = serve_one_card(cluster, proxy, share("first"), share("second"))
    wait_watching(proxy)
    proxy.silences_watches = True
    proxy.on("bind", faults.duplicate, name="first")
    proxy.on("get patch", faults.answer(500), name="first")

    server.bind(first, "node")
    assert node_of(cluster.pod("first")) == "node"
    assert server.bind(second, "node") != ""


def test_a_slash_in_a_name_reaches_no_other_place(cluster, proxy):
    """The API server decodes %2F before it routes."""
    server, first = serve_one_card(cluster, proxy, share("first"))
    first["metadata"] |= {"name": "first/status", "uid": "another"}
    assert "not valid" in server.bind(first, "node")
    assert [call.status for call in proxy.calls("get", "pods")] == []


def test_throttling_is_waited_out(cluster, proxy):
    proxy.on("list", faults.throttle, resource="pods", times=2)
    proxy.on("bind", faults.throttle, times=1)
    server, first = serve_one_card(cluster, proxy, share("first"))

    assert server.bind(first, "node") == ""
    refused, repeated = proxy.calls("bind")
    assert repeated.time - refused.time >= 1


def test_one_stuck_bind_holds_up_no_other(cluster, proxy):
    cluster.add(nodes.dedicated("node", count=5))
    stuck = faults.Gate()
    proxy.on("bind", stuck, name="pod-0")
    proxy.on("bind", faults.delay(0.2))
    cluster.schedule(kubeconfig=proxy.kubeconfig())

    cluster.add(share("pod-0", "1/8"))
    wait_until(lambda: stuck.held, "the first bind")
    cluster.api.create_all(share(f"pod-{i}", "1/8") for i in range(1, 40))
    wait_until(lambda: list(cluster.placements().values()).count("node") == 39, "39 to be bound")
    assert node_of(cluster.pod("pod-0")) is None


def test_binds_run_side_by_side_and_keep_their_connections(cluster, proxy):
    cluster.add(nodes.dedicated("node", count=8))
    burst = cluster.api.create_all(share(f"pod-{i}", "1/10") for i in range(80))
    server = cluster.serve(kubeconfig=proxy.kubeconfig())
    gate = faults.Gate()
    proxy.on("bind", gate)

    with ThreadPoolExecutor(8) as pool:
        errors = pool.map(lambda stored: server.bind(stored, "node"), burst)
        wait_until(lambda: len(gate.held) >= 8, "eight binds at once")
        gate.open()
        assert list(errors).count("") > 40
    assert len({call.port for call in proxy.calls("bind")}) < 30


def test_silent_watches_are_replaced(cluster, proxy):
    pods = share("first"), share("second")
    server, first, second = serve_one_card(cluster, proxy, *pods, flags=SHORT_CACHE_AGE)
    assert server.bind(first, "node") == ""

    proxy.silences_watches = True
    cluster.api.delete("Pod", "first")
    wait_until(lambda: "no whole answer in time" in server.log(), "the client's own deadline")
    wait_until(lambda: has_room(server, second), "a list to take the watches' place")


def test_too_old_a_view_grants_no_gpu_and_is_not_ready(cluster, proxy):
    server, first = serve_one_card(cluster, proxy, share("first"), flags=SHORT_CACHE_AGE)
    stays(server.is_ready, "a quiet cluster is not stale", for_s=8)

    proxy.silences_watches = True
    proxy.on("list", faults.answer(503))
    wait_until(lambda: not server.is_ready(), "the view to be too old")
    result = server.filter(first, ["node"])
    assert result.passed == []
    assert "too old" in result.error
    assert "too old" in server.get("/readyz").text
    assert "too old" in server.bind(first, "node")
    assert proxy.calls("bind") == []

    proxy.heal()
    wait_until(lambda: server.bind(first, "node") == "", "the view to be trusted again")


def test_a_watch_from_a_future_version_is_not_believed(cluster, proxy):
    """As after etcd is restored from a backup: such a watch is accepted, and stays silent."""

    def from_the_future(call):
        status, body = call.forward()
        call.reply(status, body.replace(b'"resourceVersion":"', b'"resourceVersion":"9999', 1))

    proxy.on("list", from_the_future, resource="nodes", times=1)
    server = cluster.serve(*SHORT_CACHE_AGE, kubeconfig=proxy.kubeconfig())
    cluster.add(nodes.dedicated("node"))
    stored = cluster.add(share("pod"))
    wait_until(lambda: has_room(server, stored), "a list to find the node")
    assert "went back from version" in server.log()


def test_an_api_server_restart_is_outlasted(cluster):
    cluster.add(nodes.dedicated("node"))
    first, second = cluster.add(share("first")), cluster.add(share("second"))
    server = cluster.serve()
    assert server.bind(first, "node") == ""

    cluster.plane.apiserver.kill()
    cluster.plane.apiserver.start()
    cluster.api.delete("Pod", "first")
    wait_until(lambda: server.bind(second, "node") == "", "the card to be free")


def test_a_list_of_many_pages_starts_again_when_its_token_expires(cluster, proxy):
    def expire_second_page(call):
        if "continue" not in call.record.query:
            return call.relay()
        proxy.heal()
        return faults.answer(410, "the continue token is too old")(call)

    cluster.api.create_all(pod(f"a-{i}", nodeName="other") for i in range(500))
    server, last, rival = serve_one_card(cluster, proxy, share("z-last"), share("z-rival"))
    assert server.bind(last, "node") == ""
    server.stop()

    proxy.on("list", expire_second_page, resource="pods")
    server.start()
    assert "token is too old" in server.log()
    assert not has_room(server, rival)


def test_odd_pods_block_neither_a_list_nor_a_watch(cluster, proxy):
    def odd(name):
        manifest = share(name, "0.5")
        manifest["metadata"]["annotations"]["note"] = "a\0b"
        manifest["spec"]["containers"][0]["args"] = [""] * 300_000
        return manifest

    server, listed, rival = serve_one_card(cluster, proxy, odd("listed"), share("rival", "0.5"))
    watched = cluster.add(odd("watched"))
    for stored in (listed, watched):
        assert server.bind(stored, "node") == "", name_of(stored)
    assert server.bind(rival, "node") != ""

    cluster.api.delete("Pod", "watched")
    wait_until(lambda: server.bind(rival, "node") == "", "the deletion to be seen")
    assert "unreadable" not in server.log()

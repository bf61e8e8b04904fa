"""Many allocations under review at once, sent to the webhook as the API server sends them."""

from concurrent.futures import ThreadPoolExecutor, as_completed

from harness import chart, dra
from harness import proxy as faults
from harness.dra_steps import allocation_refusal, begin_allocating
from harness.wait import wait_until

WAITING_WRITES_MAX = 100


def test_two_replicas_never_both_allow_one_device(cluster):
    """Both have read the holds before either places its own."""
    cluster.keep(chart.Installation(cluster)).upgrade()
    claims = [begin_allocating(cluster, dra.own_claim(name)[0]) for name in "ab"]
    gates, servers = [faults.Gate() for _ in claims], []
    for gate in gates:
        proxy = cluster.start(faults.Proxy(cluster.plane))
        servers.append(cluster.serve(kubeconfig=proxy.kubeconfig()))
        proxy.on("patch", gate, resource="limitranges", times=1)
        # A touch would void the other's write by itself.
        proxy.on("patch put", faults.answer(404), resource="resourceclaims")

    with ThreadPoolExecutor() as pool:
        first, second = (
            pool.submit(allocation_refusal, *pair, "gpu-0")
            for pair in zip(servers, claims, strict=True)
        )
        wait_until(lambda: all(gate.held for gate in gates), "both holds to be sent")
        gates[0].open()
        assert first.result() == ""
        gates[1].open()
        assert "another claim has taken" in second.result()


def test_past_the_limit_a_write_is_refused_at_once_and_the_rest_are_checked(cluster):
    cluster.keep(chart.Installation(cluster)).upgrade()
    claims = [
        begin_allocating(cluster, dra.own_claim(f"c{i}")[0]) for i in range(WAITING_WRITES_MAX + 1)
    ]
    proxy, gate = cluster.start(faults.Proxy(cluster.plane)), faults.Gate()
    server = cluster.serve(kubeconfig=proxy.kubeconfig())
    proxy.on("list", gate, resource="resourceslices")

    with ThreadPoolExecutor(len(claims)) as pool:
        calls = [
            pool.submit(allocation_refusal, server, claim, f"gpu-{i}")
            for i, claim in enumerate(claims)
        ]
        answers = (call.result() for call in as_completed(calls))
        assert "100 claims wait for their check" in next(answers)
        gate.open()
        assert list(answers) == [""] * WAITING_WRITES_MAX
    later = begin_allocating(cluster, dra.own_claim("next")[0])
    assert allocation_refusal(server, later, "gpu-next") == ""

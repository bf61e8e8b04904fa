"""What the read-only commands make of DRA nodes in a snapshot."""

import json

import pytest

from harness import dra, nodes, pods, slicefit, snapshots
from harness.browser import Browser
from harness.chart import plain_pod
from harness.explain import explain, verdicts


def running(name, node, card, profile, start):
    mib = dra.PROFILES[profile].mib
    device = dra.device_name(card, profile, start)
    pod, claim = dra.running(name, {"profile": profile}, node, device, mib)
    return snapshots.in_deployment(pod, name), claim


def report(command, flags, output="json"):
    printed = slicefit.run(command, "--output", output, *flags)
    assert printed.returncode == 0, printed.stderr
    return json.loads(printed.stdout) if output == "json" else printed.stdout


@pytest.fixture
def flags(tmp_path):
    claim, own = dra.own_claim("own", wants={"memory": "8Gi"}, nodeName="whole")
    objects = [
        *dra.dynamic_mig("dynamic", 2, counters_apart=True),
        *running("large", "dynamic", 0, "4g.40gb", 0),
        *running("small", "dynamic", 0, "1g.10gb", 6),
        *dra.static_mig("static", [("3g.40gb", 4), ("1g.10gb", 0), ("1g.10gb", 2)]),
        *running("fixed", "static", 0, "1g.10gb", 2),
        *dra.whole("whole"),
        claim | {"status": dra.allocation("whole", "gpu-0")},
        own,
    ]
    return snapshots.flags(tmp_path, objects, dra.POLICY)


def test_status_draws_each_slice_where_it_lies(flags):
    text = report("status", flags, "text")
    for drawing in ("4g==========......1g=...", "." * 24, "1g-...1g=...3g----------"):
        assert f" {drawing} " in text

    status = report("status", flags)
    assert status["memory"]["usedMib"] == 40448 + 2 * 9984 + 81559
    assert status["problems"] == []


def test_the_page_draws_each_slice_where_it_lies(flags, tmp_path):
    (tmp_path / "status.html").write_text(report("status", flags, "html"))
    with Browser(tmp_path / "chromium") as browser:
        browser.open((tmp_path / "status.html").as_uri())
        browser.type("#find", "=dynamic")
        spans = browser.value("""Array.from(document.querySelectorAll('.node .card .used'), (e) => {
            const [own, card] = [e, e.parentNode].map((each) => each.getBoundingClientRect());
            return [own.left, own.right].map((x) => Math.round(8 * (x - card.left) / card.width));
        })""")
        assert browser.complaints() == []
    assert spans == [[0, 4], [6, 7]]


def test_a_device_that_is_not_understood_is_reported_and_not_offered(tmp_path):
    node, published = dra.whole("n0")
    published["spec"]["devices"][0]["allowMultipleAllocations"] = True
    flags = snapshots.flags(tmp_path, [node, published], dra.POLICY)

    (shown,) = report("status", flags)["nodes"]
    assert [problem["name"] for problem in shown["problems"]] == ["dra-unknown-devices"]
    assert shown["memory"]["freeMib"] == 0
    assert not explain(flags, plain_pod("p", {"memory": "1Gi"}))["fits"]


def test_explain_names_the_device_that_matters(flags):
    asked = plain_pod("p", {"memory": "30Gi"})
    assert verdicts(explain(flags, asked))["whole"] == "devices-taken"
    text = slicefit.run("explain", "-f", "-", *flags, stdin=json.dumps(asked)).stdout
    assert "3g.40gb through DRA, 40448Mi: 2 of 4 free" in text
    assert "with the DRA device gpu-1-mig-3g40gb-9-4" in text

    too_large = json.dumps(plain_pod("p", {"memory": "200Gi"}))
    text = slicefit.run("explain", "-f", "-", *flags, stdin=too_large).stdout
    assert "The nearest: a whole card through DRA on NVIDIA-H100-80GB-HBM3 (81559Mi)." in text


def test_plan_counts_the_most_devices_that_could_be_had_together(flags):
    (row,) = report("plan", flags)["demand"]

    # Seven slices of each of two uncut cards, three of two sizes that are cut, and a whole card.
    assert (row["running"], row["offered"], row["offeredAfter"]) == (3, 18, 18)


def test_simulate_starts_from_empty_cards(tmp_path):
    objects = dra.dynamic_mig("n0", 2)
    for card in range(2):
        for start in (0, 4):
            objects += running(f"p{card}-{start}", "n0", card, "3g.40gb", start)
    (result,) = report("simulate", snapshots.flags(tmp_path, objects, dra.POLICY))["results"]
    assert result["allocatedPercent"]["130"] == pytest.approx(100)


def test_repack_moves_one_slice_to_free_a_card(tmp_path):
    objects = [*dra.dynamic_mig("n0"), *dra.dynamic_mig("n1")]
    objects += running("small", "n0", 0, "1g.10gb", 6)
    objects += running("a", "n1", 0, "2g.20gb", 0) + running("b", "n1", 0, "2g.20gb", 2)
    objects.append(dra.admitted_pod("card", {"modes": "whole"}))
    (move,) = report("repack", snapshots.flags(tmp_path, objects, dra.POLICY))["moves"]
    assert (move["name"], move["to"], move["kind"]) == ("small", "n1", "make-room")


def test_repack_moves_slices_between_the_cards_of_one_node(tmp_path):
    objects = [*dra.dynamic_mig("n0", 2), dra.admitted_pod("card", {"modes": "whole"})]
    for card in range(2):
        objects += running(f"a{card}", "n0", card, "2g.20gb", 4)
        objects += running(f"b{card}", "n0", card, "1g.10gb", 6)
    moves = report("repack", snapshots.flags(tmp_path, objects, dra.POLICY))["moves"]
    assert [(move["from"], move["to"], move["kind"]) for move in moves] == [
        ("n0", "n0", "make-room")
    ] * 2


@pytest.mark.parametrize(("wants", "sizes"), [({"memory": "19Gi"}, [20096]), ({"count": 1}, [])])
def test_repack_gives_a_smaller_slice_only_to_a_pod_that_says_its_need(tmp_path, wants, sizes):
    pod, claim = dra.running("spilled", wants, "n0", "gpu-0", 81559)
    objects = [*dra.whole("n0"), snapshots.in_deployment(pod, "model"), claim]
    objects += dra.dynamic_mig("n1") + list(running("other", "n1", 0, "4g.40gb", 0))
    moves = report("repack", snapshots.flags(tmp_path, objects, dra.POLICY))["moves"]
    assert [move["toMib"] for move in moves if move["name"] == "spilled"] == sizes


def test_a_node_left_with_no_gpu_resource_is_read_by_its_slices(tmp_path):
    _, published = dra.whole("n0")
    node = nodes.whole("n0", nodes.H100, labels={"pool": "dra"}, resources={"nvidia.com/gpu": 0})
    flags = snapshots.flags(tmp_path, [node, published], dra.POLICY)

    assert report("status", flags)["nodes"][0]["problems"] == []
    assert explain(flags, plain_pod("p", {"memory": "8Gi"}))["fits"]


@pytest.mark.parametrize("resource", [pods.GPU, "nvidia.com/mig-1g.10gb", "aliyun.com/gpu-mem"])
def test_a_pod_from_before_the_move_to_dra_closes_its_node(tmp_path, resource):
    earlier = snapshots.bound(pods.pod("earlier"), "n0")
    earlier["spec"]["containers"][0]["resources"]["limits"] = {resource: "1"}
    flags = snapshots.flags(tmp_path, [*dra.whole("n0", 2), earlier], dra.POLICY)

    assert verdicts(explain(flags, dra.admitted_pod("p", {"count": 1}))) == {"n0": "card-unknown"}
    (shown,) = report("status", flags)["nodes"]
    assert [problem["name"] for problem in shown["problems"]] == ["card-unknown"]
    assert shown["memory"]["freeMib"] == 0 and not shown["offers"][0]["available"]


def test_a_plain_resource_that_a_claim_serves_takes_only_its_device(tmp_path):
    claim = dra.own_claim("served-extended")[0] | {"status": dra.allocation("n0", "gpu-0")}
    claim["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": "served"}]
    objects = [*dra.whole("n0", 2), snapshots.bound(pods.gpu_pod("served"), "n0"), claim]
    flags = snapshots.flags(tmp_path, objects, dra.POLICY)
    assert explain(flags, dra.admitted_pod("p", {"count": 1}))["fits"]


def test_a_dra_pod_closes_a_node_that_went_back_to_the_plugin(tmp_path):
    objects = [nodes.whole("n0", nodes.H100), *running("earlier", "n0", 0, "4g.40gb", 0)]
    flags = snapshots.flags(tmp_path, objects)
    assert verdicts(explain(flags, pods.gpu_pod("p"))) == {"n0": "card-unknown"}


@pytest.mark.parametrize("pod", [pods.gpu_pod("p"), pods.fraction_pod("p", {"memory": "1Gi"})])
def test_anothers_claim_closes_a_node_that_has_the_plugin_too(tmp_path, pod):
    """The plugin does not know of the claim, and may give out its card."""
    both = [nodes.fraction_ready("n0", nodes.H100, count=2), *dra.whole("n0", 2)[1:]]
    assert explain(snapshots.flags(tmp_path, both), pod)["fits"]

    claim = dra.own_claim("theirs")[0] | {"status": dra.allocation("n0", "gpu-0")}
    flags = snapshots.flags(tmp_path, [*both, claim])
    assert verdicts(explain(flags, pod)) == {"n0": "card-unknown"}


def test_each_card_of_a_node_with_two_models_has_its_own_size(tmp_path):
    node, published = dra.whole("n0", 2)
    small = published["spec"]["devices"][1]
    small["attributes"]["productName"] = {"string": "Tesla T4"}
    small["capacity"]["memory"] = {"value": "15Gi"}
    status = report("status", snapshots.flags(tmp_path, [node, published], dra.POLICY))
    assert status["memory"]["capacityMib"] == status["memory"]["freeMib"] == 81559 + 15360

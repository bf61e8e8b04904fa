"""The status page, in a real browser."""

import pytest

from harness import nodes, slicefit, snapshots
from harness.browser import Browser
from harness.pods import gpu_pod
from harness.process import ROOT
from harness.wait import wait_until


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []


def save_page(folder, *flags):
    printed = slicefit.run("status", "--output", "html", *flags)
    assert printed.returncode == 0, printed.stderr
    (folder / "status.html").write_text(printed.stdout)
    return (folder / "status.html").as_uri()


@pytest.fixture
def showcase(tmp_path):
    flags = snapshots.flags(tmp_path, snapshots.showcase(), snapshots.SHOWCASE_POLICY)
    return save_page(tmp_path, *flags)


def shown(browser):
    return browser.texts(".node h3")


def drawing(browser, node):
    """For each row of a node, the classes of the pieces of each of its tiles."""
    browser.type("#find", "=" + node)
    return browser.value("""
        [...document.querySelectorAll('.node .devices')].map((row) =>
            [...row.children].map((tile) =>
                [...tile.children].map((piece) => piece.className).join(' ')))
    """)


def test_the_page_needs_no_other_file(browser, showcase):
    browser.open(showcase)

    assert len(shown(browser)) == 9
    assert browser.requests() == [showcase]
    assert "19.50/h" in browser.texts("#causes tr")[0]


def test_cards_are_drawn_with_their_pods_only_where_those_are_known(browser, showcase):
    browser.open(showcase)

    (cards,) = drawing(browser, "a100-3")
    assert sorted(card.count("used") for card in cards) == [0, 1, 1, 2, 2, 3, 3, 6]
    assert drawing(browser, "h100-1") == [["used"] * 5 + ["stranded"] * 3]
    small, middle, large = drawing(browser, "a100-1")
    assert (small, middle) == (["used stranded"] * 6 + ["free"] * 2, ["stranded"] * 4)
    assert len(large) == 4
    assert drawing(browser, "l4-1") == [["used " * 10 + "free reserved"]]
    assert "node total" in browser.texts(".node .caption")[0]


def test_filters_narrow_the_nodes_and_survive_in_the_address(browser, showcase):
    browser.open(showcase)

    browser.type("#find", "SPEECH/ 3g.40gb")
    assert shown(browser) == ["a100-1"]
    browser.click("#causes button", "leftover")
    assert shown(browser) == ["a100-3", "t4-1"]
    browser.click("#headline button")
    assert shown(browser) == ["h100-3"]
    browser.click("#pools button", "notebooks")
    browser.choose("#mode", "time-slicing")
    assert shown(browser) == ["l4-1", "t4-1"]
    assert len(browser.texts("#map .dim")) == 7

    browser.open(browser.value("location.href"))
    assert shown(browser) == ["l4-1", "t4-1"]
    browser.open(showcase + "#show=nonsense&order=free")
    assert shown(browser)[0] == "h100-2"


def test_hostile_names_stay_text(browser, tmp_path):
    browser.open(save_page(tmp_path, *snapshots.flags(tmp_path, snapshots.hostile())))

    assert shown(browser) == [snapshots.HOSTILE, "__proto__"]
    assert snapshots.HOSTILE in browser.texts(".node td")[0]
    assert browser.value("[window.hit ?? 0, document.images.length]") == [0, 0]
    assert browser.value("document.scripts.length") == 2


def test_no_script_but_the_page_s_own_can_run(chromium, showcase, tmp_path):
    page = tmp_path / "status.html"
    page.write_text(page.read_text().replace("<main>", "<script>window.hit = 1</script><main>"))
    chromium.open(showcase)

    assert len(shown(chromium)) == 9
    assert chromium.value("window.hit") is None


def test_a_thousand_nodes_are_drawn_as_they_are_needed(browser, tmp_path):
    fleet = [item for copy in range(112) for item in snapshots.showcase(f"-r{copy}")]
    browser.open(save_page(tmp_path, *snapshots.flags(tmp_path, fleet)))

    assert browser.texts("#count") == ["1,008 of 1,008 nodes"]
    assert len(browser.texts("#map i")) == 1008
    at_first = len(shown(browser))
    assert at_first < 100
    browser.value("scrollTo(0, document.body.scrollHeight)")
    wait_until(lambda: len(shown(browser)) > at_first, "more nodes")
    browser.type("#find", "t4-1-r111")
    assert shown(browser) == ["t4-1-r111"]


@pytest.mark.parametrize("fleet", ["real", "empty", "unlabelled"])
def test_odd_fleets_are_drawn_on_a_phone(browser, tmp_path, fleet):
    bare = [nodes.node("bare", resources={"nvidia.com/gpu": 2})]
    flags = snapshots.flags(tmp_path, bare if fleet == "unlabelled" else [])
    if fleet == "real":
        flags = ["--snapshot", ROOT / "tests/data/real-nodes.json"]
    browser.open(save_page(tmp_path, *flags), width=390)

    assert bool(shown(browser)) == (fleet != "empty")
    assert browser.value("document.documentElement.scrollWidth") == 390
    text = browser.value("document.body.innerText")
    assert not {"NaN", "undefined", "null", "Infinity"} & set(text.replace("%", " ").split())


def test_serve_shows_the_page(browser, cluster):
    cluster.add(nodes.time_sliced("shared", nodes.A10G))
    server = cluster.schedule()
    cluster.place(gpu_pod("model", {"memory": "6Gi"}))

    browser.open(server.url + "/")

    assert drawing(browser, "shared") == [["used free reserved"]]
    assert browser.texts(".node td") == ["default/model", "6Gi"]

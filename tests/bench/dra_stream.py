"""How much of a stream of MIG pods is refused, by who picks the place."""

import heapq
import json
import random
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from statistics import fmean
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

from harness import dra, pods, snapshots
from harness.cluster import Cluster, temporary_cluster
from harness.slicefit import BINARY
from harness.wait import wait_until

NODES, CARDS_A_NODE = ("n0", "n1", "n2", "n3"), 4
MIX = {"1g.10gb": 40, "2g.20gb": 25, "3g.40gb": 15, "4g.40gb": 10, "7g.80gb": 10}
SEEDS, MANY_SEEDS, ARRIVALS, LOAD = range(2), range(1000, 1100), 500, 0.85
# The stock scheduler picks among equal nodes and cards at random, which moves its figure by points.
STOCK_RUNS = 4
HOST = {"cpu": 1, "memory": "8Gi"}


def _compute_slices(profile):
    return int(profile[0])


def _arrivals(seed):
    """(time, profile, end), in mean lifetimes."""
    rng, now = random.Random(seed), 0.0
    mean_slices = sum(_compute_slices(profile) * share for profile, share in MIX.items()) / 100
    for _ in range(ARRIVALS):
        now += rng.expovariate(LOAD * 7 * len(NODES) * CARDS_A_NODE / mean_slices)
        yield now, rng.choices(list(MIX), list(MIX.values()))[0], now + rng.expovariate(1)


@cache
def _free_places(used, profile):
    """Each is a set of memory slices, as is what the card has in use."""
    figures = dra.PROFILES[profile]
    places = (frozenset(range(start, start + figures.memory_slices)) for start in figures.starts)
    return [place for place in places if not place & used]


class GeometryRule:
    """Takes the place that destroys the fewest others, weighted by size. It needs no cluster."""

    def place(self, _name, profile, cards):
        def worth(used):
            return sum(_compute_slices(each) * len(_free_places(used, each)) for each in MIX)

        def cost(option):
            card, place = option
            return worth(cards[card]) - worth(cards[card] | place), worth(cards[card])

        options = [(card, place) for card in cards for place in _free_places(cards[card], profile)]
        return min(options, key=cost, default=None)

    def remove(self, _name):
        pass


def _objects():
    return [each for node in NODES for each in dra.dynamic_mig(node, CARDS_A_NODE)]


def _slicefit_pod(name, profile):
    return dra.admitted_pod(name, {"profile": profile}, resources=HOST)


def _card_and_place(node, device):
    card, memory_slices = dra.place_of(device)
    return (node, card), frozenset(memory_slices)


class Core:
    """slicefit's own ranking and ledger, with no cluster. Use it in a `with` statement."""

    def __init__(self, policy, snapshot):
        command = [BINARY.parent / "tests/bench/placer", policy, snapshot]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    def place(self, name, profile, _cards):
        pod = _slicefit_pod(name, profile)
        pod["metadata"]["uid"] = name
        print(json.dumps(pod), file=self._process.stdin)
        answer = self._process.stdout.readline().split()
        return _card_and_place(*answer) if answer else None

    def remove(self, name):
        finished = {"metadata": {"uid": name}, "status": {"phase": "Succeeded"}}
        print(json.dumps(finished), file=self._process.stdin)


class OnCluster:
    def __init__(self, cluster):
        self.cluster = cluster

    def place(self, name, profile, cards):
        """A pod that is refused while there is room has only come before the news of that room."""
        self.submit(name, profile)
        if not any(_free_places(used, profile) for used in cards.values()):
            self.cluster.wait_refused(name)
            return self.remove(name)
        claim = dra.claim_of(self.cluster.api, self.cluster.wait_bound(name))
        return _card_and_place(*dra.devices_of(claim)[0])


class StockAllocator(OnCluster):
    def __init__(self, cluster):
        super().__init__(cluster)
        dra.default_scheduler(cluster)

    def submit(self, name, profile):
        self.cluster.add(*dra.own_claim(name, profile, resources=HOST))

    def remove(self, name):
        self.cluster.api.delete("Pod", name)
        self.cluster.api.patch("ResourceClaim", name, {"metadata": {"finalizers": None}})
        self.cluster.api.delete("ResourceClaim", name)


class Slicefit(OnCluster):
    def __init__(self, cluster):
        super().__init__(cluster)
        dra.schedule(cluster)

    def submit(self, name, profile):
        self.cluster.add(_slicefit_pod(name, profile))

    def remove(self, name):
        pod = self.cluster.api.delete("Pod", name)
        if pods.node_of(pod):
            wait_until(lambda: not dra.claim_of(self.cluster.api, pod), "its claim to go")


def _play(placer, seed, asked, refused):
    """A refused pod leaves. The first fifth of the stream only fills the cards."""
    cards = {(node, card): frozenset() for node in NODES for card in range(CARDS_A_NODE)}
    running = []
    for index, (now, profile, end) in enumerate(_arrivals(seed)):
        while running and running[0][0] <= now:
            _, name, card, place = heapq.heappop(running)
            cards[card] -= place
            placer.remove(name)
        if found := placer.place(f"p{index}", profile, cards):
            card, place = found
            assert not cards[card] & place, f"p{index} overlaps another slice"
            cards[card] |= place
            heapq.heappush(running, (end, f"p{index}", card, place))
        if index >= ARRIVALS // 5:
            asked[profile] += _compute_slices(profile)
            refused[profile] += 0 if found else _compute_slices(profile)


def _measure(report, name, seeds, open_placer):
    """Returns the percent refused."""
    asked, refused = Counter(), Counter()
    for seed in seeds:
        with open_placer() as placer:
            _play(placer, seed, asked, refused)
    share = 100 * refused.total() / asked.total()
    report.row(name, share, *(100 * refused[each] / asked[each] for each in MIX))
    return share


def _begin(report, seeds):
    print(f"Percent refused of the compute that was asked for, in {len(seeds)} streams.\n")
    report.header("placed by", "all", *MIX)
    return _measure(report, "geometry rule", seeds, lambda: nullcontext(GeometryRule()))


def on_cluster(report):
    by_rule = _begin(report, SEEDS)
    with temporary_cluster(dra.APISERVER_FLAGS) as outer:

        @contextmanager
        def on_empty_cluster(placer):
            outer.plane.reset()
            with Cluster(outer.plane, outer.folder) as cluster:
                cluster.add(*dra.device_classes(), *_objects())
                yield placer(cluster)

        stock = fmean(
            _measure(report, f"stock, run {run}", SEEDS, lambda: on_empty_cluster(StockAllocator))
            for run in range(1, STOCK_RUNS + 1)
        )
        ours = _measure(report, "slicefit", SEEDS, lambda: on_empty_cluster(Slicefit))
    print(f"\nThe stock allocator's mean is {stock:.2f}.\n")
    report.at_most("slicefit's refusals over the stock allocator's mean", ours / stock, 0.5)
    report.at_most("slicefit's refusals over the geometry rule's", ours / by_rule, 1)


def on_many_seeds(report):
    """In two streams, a few large pods decide which of two good rules comes out ahead."""
    by_rule = _begin(report, MANY_SEEDS)
    with TemporaryDirectory(prefix="slicefit-") as folder:
        _, snapshot, _, policy = snapshots.flags(Path(folder), _objects(), dra.POLICY)
        ours = _measure(report, "slicefit", MANY_SEEDS, lambda: Core(policy, snapshot))
    print()
    report.at_most("slicefit's refusals over the geometry rule's", ours / by_rule, 1)

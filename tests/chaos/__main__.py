"""The long chaos run, which is `make soak`."""

import argparse
import os
import random
import shutil
import sys
import time

from chaos.run import DISASTERS, Chaos, Violation
from harness.cluster import temporary_cluster
from harness.process import ROOT

BINDINGS_A_ROUND = 1000
PRESSURE = 0.05
# About 70 bytes for each pod that a full run binds after the warm-up.
MAX_GROWTH_KIB = 1024
# Pools and caches grow to fit the worst burst.
WARM_UP_ROUNDS = 5
LOGS = ROOT / "build/soak"


def soak(cluster, pods, seed):
    chaos = Chaos(cluster, seed, PRESSURE)
    order, disasters = random.Random(seed), []
    start, early_kib = time.monotonic(), None
    while chaos.checker.bindings < pods:
        if chaos.rounds == WARM_UP_ROUNDS:
            early_kib = chaos.memory_at_rest_kib(BINDINGS_A_ROUND)
        disasters = disasters or order.sample(DISASTERS, len(DISASTERS))
        disaster = disasters.pop()
        chaos.play_round(disaster, BINDINGS_A_ROUND)
        print(
            f"{time.monotonic() - start:5.0f} s  {chaos.checker.bindings:6} bound  "
            f"{chaos.memory_kib():6} KiB  {disaster.__name__}",
            flush=True,
        )
    late_kib = early_kib and chaos.memory_at_rest_kib(BINDINGS_A_ROUND)
    chaos.tally["holders"] = len(chaos.checker.holders)
    chaos.tally["pods that ran on the DRA node"] = chaos.claims.ended
    chaos.tally.update(f"victims of {cause}" for cause in chaos.checker.victims.values())
    for what, count in sorted(chaos.tally.items()):
        print(f"{count:6} {what}")
    print(f"at rest, pods that fitted were all placed within {chaos.longest_settling_s:.0f} s")
    check_memory(early_kib, late_kib)
    print(f"seed {seed}: {chaos.checker.bindings} pods bound, and no violation")


def check_memory(early_kib, late_kib):
    if early_kib is None:
        return print("too few rounds to judge memory")
    print(f"memory at rest: {early_kib} KiB after the warm-up, {late_kib} KiB at the end")
    if late_kib - early_kib > MAX_GROWTH_KIB:
        raise Violation("memory is not flat")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, required=True, help="how many to bind")
    parser.add_argument("--seed", type=int, required=True)
    arguments = parser.parse_args()
    # Kubernetes' own programs do nearly all the work, so spare them what is not under test.
    os.environ["GOGC"] = "400"
    with temporary_cluster(["--enable-priority-and-fairness=false"]) as cluster:
        try:
            soak(cluster, arguments.pods, arguments.seed)
        except BaseException:
            shutil.rmtree(LOGS, ignore_errors=True)
            LOGS.mkdir(parents=True)
            for log in cluster.folder.glob("*.log"):
                shutil.copy(log, LOGS)
            print(f"the logs are in {LOGS}", file=sys.stderr)
            raise


main()

"""Tries the cap on the first card, which must be idle. Arguments choose trials by name."""

import importlib.util
import os
import re
import statistics
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

from harness import isolation
from harness.driver import CAP_TOOL, NEW_CONTAINER, ROUTES, Tenant, capped, query_gpu, took
from harness.process import ROOT

CAP_MIB = 8192
MAX_SLOWDOWN = 1.01
TIMEOUT_S = 120
# It ends even if the cap fails: managed memory is never refused, and too much can hang a card.
BOUNDED_FILL = f"fill:256,{CAP_MIB + 256}"
# So that CUDA's first card is nvidia-smi's.
ENV = os.environ | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": "0"}
ALLOCATORS = {
    "native": "backend:native",
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
}


class Skipped(Exception):
    pass


def card_mib(figure):
    return query_gpu(f"memory.{figure}", ENV)


def tenant(cap_mib=CAP_MIB, prefix=()):
    return Tenant(ENV | capped(cap_mib), prefix, timeout_s=TIMEOUT_S)


def framework(name, allocator="native", is_capped=True):
    if importlib.util.find_spec(name) is None:
        raise Skipped(f"{name} is not installed")
    env = ENV | {"PYTORCH_CUDA_ALLOC_CONF": ALLOCATORS[allocator]}
    command = [sys.executable, "-m", "gpu.workloads"]
    return Tenant(
        env | (capped(CAP_MIB) if is_capped else {}), command=command, timeout_s=TIMEOUT_S
    )


def assert_within_cap(taken_mib, idle_mib):
    """By the card's own count, with contexts."""
    used_mib = card_mib("used") - idle_mib
    said = f"took {taken_mib} MiB; the card holds {used_mib} of the cap's {CAP_MIB}"
    assert taken_mib > CAP_MIB / 2 and max(taken_mib, used_mib) <= CAP_MIB, said
    return said


def fills_twice(start, fill, *first):
    idle_mib = card_mib("used")
    with start() as program:
        assert_within_cap(took(program.do(*first, fill)), idle_mib)
        return assert_within_cap(took(program.do("free", fill)), idle_mib)


def holders_check():
    result = subprocess.run([CAP_TOOL, "check"], env=ENV, stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stdout.strip()
    return result.stdout.strip()


def default_reserved_mib():
    return int(re.search(r"\.reserved_mib = (\d+)", (ROOT / "policies/pools.c").read_text())[1])


def reserve():
    """What no program can have of the total that the node's label gives."""
    usable_mib = int(holders_check().partition("usable=")[2])
    reserved_mib = card_mib("total") - usable_mib
    said = f"the driver keeps {reserved_mib} MiB; memory.reserved is {default_reserved_mib()}Mi"
    assert reserved_mib <= default_reserved_mib(), said
    return said


def two_processes():
    idle_mib = card_mib("used")
    with tenant() as first, tenant() as second:
        first.do("see"), second.do("see")
        first.send("race:16"), second.send("race:16")
        said = assert_within_cap(took(first.answer()) + took(second.answer()), idle_mib)
        second.do("free"), first.do("fill:16")
        first.kill()
        assert_within_cap(took(second.do("fill:16")), idle_mib)
    return said


def four_tenants():
    """Each takes 90% of what it sees, if its context leaves that much, and then the rest."""
    if not isolation.is_available():
        raise Skipped(isolation.UNAVAILABLE)
    share_mib = card_mib("free") // 4
    with ExitStack() as stack:
        tenants = [stack.enter_context(tenant(share_mib, NEW_CONTAINER)) for _ in range(4)]
        for each in tenants:
            seen = each.figures()
            assert seen["total"] == seen["nvml_total"] == share_mib, seen
            took(each.do(f"take:{min(share_mib * 9 // 10, seen['free'])}"))
            each.do("fill:16")
        held = [each.figures()["nvml_used"] for each in tenants]
    said = f"shares of {share_mib} MiB hold {held}"
    assert all(share_mib - 32 <= mib <= share_mib for mib in held), said
    return said


def torch_graph(allocator):
    with framework("torch", allocator) as program:
        assert program.do("torch_graph") == "ok", "the replay gave another result"
    return "captured and replayed"


def training(allocator):
    """In turns, so that the card's warming up falls on both alike."""
    with (
        framework("torch", allocator, is_capped=False) as bare,
        framework("torch", allocator) as held,
    ):
        rounds = [(int(bare.do("torch_train")), int(held.do("torch_train"))) for _ in range(16)]
    ratio = statistics.median(held_us / bare_us for bare_us, held_us in rounds[1:])
    said = f"a step takes {ratio:.4f} times as long under the cap"
    assert ratio <= MAX_SLOWDOWN, said
    return said


def trials():
    yield "check", holders_check
    yield "reserve", reserve
    for route in ROUTES:
        yield f"route-{route}", partial(fills_twice, tenant, BOUNDED_FILL, f"route:{route}")
    yield "two-processes", two_processes
    yield "four-tenants", four_tenants
    for name in ALLOCATORS:
        yield f"torch-{name}", partial(fills_twice, partial(framework, "torch", name), "torch_fill")
        yield f"torch-graph-{name}", partial(torch_graph, name)
        yield f"torch-training-{name}", partial(training, name)
    for name in ("jax", "cupy"):
        yield name, partial(fills_twice, partial(framework, name), f"{name}_fill")


def main(words):
    try:
        free_mib = card_mib("free")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu-test needs a GPU, and nvidia-smi found none: {error}")
    if free_mib < 1.5 * CAP_MIB:
        sys.exit(f"gpu-test needs {1.5 * CAP_MIB:.0f} MiB free, and the card has {free_mib}")
    chosen = [each for each in trials() if not words or any(word in each[0] for word in words)]
    if not chosen:
        sys.exit(f"the trials are: {' '.join(name for name, _ in trials())}")
    has_failed = False
    for name, trial in chosen:
        try:
            outcome = f"ok       {trial()}"
        except Skipped as why:
            outcome = f"skipped  {why}"
        except (AssertionError, subprocess.TimeoutExpired) as why:
            outcome, has_failed = f"FAILED   {why}", True
        print(f"{name:26}{outcome}", flush=True)
    sys.exit(has_failed)


main(sys.argv[1:])

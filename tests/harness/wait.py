"""Waiting for what happens by itself."""

import time

# Generous, since a test only waits this long when it is about to fail.
TIMEOUT_S = 45


def wait_until(condition, what, timeout_s=TIMEOUT_S):
    """Polls until the condition gives something true, and returns that.

    An AssertionError from the condition means "not yet", and is shown if time runs out.
    """
    deadline = time.monotonic() + timeout_s
    pause_s = 0.01
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}; last saw: {last}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.3, 0.25)


def stays(condition, what, for_s=1.0):
    """Checks that the condition holds now, and for a while."""
    deadline = time.monotonic() + for_s
    while True:
        assert condition(), f"no longer true: {what}"
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)

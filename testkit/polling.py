"""Waiting for something that another process does."""

import time


def eventually(condition, seconds=60):
    """Return the condition's first true value. The time limit only stops a broken test from hanging."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never came true"
        # Less often in a long wait, since asking takes the processor from what is waited for.
        time.sleep(min(0.1 + waited / 20, 0.5))
    return value

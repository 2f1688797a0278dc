"""Ends the services once the launcher has gone, however it went.

The launcher writes `+N` or `-N` to this process's standard input for each process group that it starts or sees end.
The kernel closes that pipe even after kill -9.
"""

import os
import signal
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 3


def signal_group(group: int, number: int) -> bool:
    """Send a signal to a process group, and return whether the group still exists."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    # Each leader winds down its own children.
    for leader in groups:
        with suppress(ProcessLookupError):
            os.kill(leader, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while groups and time.monotonic() < deadline:
        time.sleep(0.05)
        groups = {group for group in groups if signal_group(group, 0)}
    # A job that is cut off here starts again with the next launch.
    for group in groups:
        signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    main()

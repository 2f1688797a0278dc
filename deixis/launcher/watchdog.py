"""Ends the services once the launcher has gone, however it went.

The launcher writes `+N` or `-N` to this process's standard input for each process group that it starts or sees end.
The kernel closes that pipe even after kill -9. The argument names the file that a job locks to get more time.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS, LONGEST_DELAY_SECONDS = 3, 120


def signal_group(group: int, number: int) -> bool:
    """Send a signal to a process group, and return whether the group still exists."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _wait_for(groups: set[int], seconds: float, keep_waiting: Callable[[], bool] = lambda: True) -> set[int]:
    """Wait for process groups to end, and return those that have not."""
    deadline = time.monotonic() + seconds
    while groups and time.monotonic() < deadline and keep_waiting():
        time.sleep(0.05)
        groups = {group for group in groups if signal_group(group, 0)}
    return groups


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
    groups, lock = _wait_for(groups, GRACE_SECONDS), Path(sys.argv[1])
    if groups and _is_locked(lock):
        # The terminal may have been closed.
        with suppress(OSError):
            print(f"Waiting up to {LONGEST_DELAY_SECONDS} seconds for an endpoint's last replies.", file=sys.stderr)
        groups = _wait_for(groups, LONGEST_DELAY_SECONDS, lambda: _is_locked(lock))
    # A job that is cut off here starts again with the next launch.
    for group in groups:
        signal_group(group, signal.SIGKILL)


if __name__ == "__main__":
    main()

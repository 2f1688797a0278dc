"""Overlapping a job's own work with the database's, by means of threads."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_thread_switches() -> Iterator[None]:
    """Let a thread go on soon after the database replies. Python would keep it waiting 5 ms for a busy thread."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)

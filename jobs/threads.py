"""Overlapping a job's own work with the database's, by means of threads."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


@contextmanager
def quick_thread_switches() -> Iterator[None]:
    """Let a thread go on soon after the database replies. Python would keep it waiting 5 ms for a busy thread."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def map_ahead(helper: Executor, function: Callable[[Given], Result], values: Iterable[Given]) -> Iterator[Result]:
    """Yield a function's results in order. The helper works out the next one while the caller uses the last."""
    futures = (helper.submit(function, value) for value in values)
    return (future.result() for future, _ in pairwise(chain(futures, [None])) if future)

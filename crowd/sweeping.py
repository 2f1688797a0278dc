"""The work that the scheduler does every few seconds. A part that fails must not stop the others."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Subject = TypeVar("Subject")

# Those of the apps above this one.
SWEEP_STEPS: list[Callable[[], None]] = []


def register_sweep_step(step: Callable[[], None]) -> None:
    SWEEP_STEPS.append(step)


def try_each(subjects: Iterable[Subject], action: Callable[[Subject], object]) -> None:
    """Try them all, and only then raise what failed."""
    failures = []
    for subject in list(subjects):
        try:
            action(subject)
        except Exception as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("Part of the sweep failed", failures)

"""How apps add steps to the sweep, and how one part of it fails without stopping the others."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Subject = TypeVar("Subject")

# The steps that the apps above this one add to `crowd.tasks.sweep`.
SWEEP_STEPS: list[Callable[[], None]] = []


def register_sweep_step(step: Callable[[], None]) -> None:
    SWEEP_STEPS.append(step)


def try_each(subjects: Iterable[Subject], action: Callable[[Subject], object]) -> None:
    """Call the action on every subject, and only then raise what failed."""
    failures = []
    for subject in list(subjects):
        try:
            action(subject)
        except Exception as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("Part of the sweep failed", failures)

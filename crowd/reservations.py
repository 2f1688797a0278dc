"""What someone else is about to pay, and the ledger entries that no payout may take meanwhile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Q

from projects.models import Project


@dataclass(frozen=True)
class AwaitedReward:
    """For finished work. It enters the ledger only once it is paid."""

    project: Project
    amount: int
    # The part of it that the ledger already holds, as earnings.
    in_ledger: int


# Each is called with a worker's id.
REWARD_SOURCES: list[Callable[[int], Iterable[AwaitedReward]]] = []
# Each selects the entries that it reserves in a project. An empty Q reserves none.
RESERVERS: list[Callable[[Project], Q]] = []


def register_reserver(reserve: Callable[[Project], Q]) -> None:
    RESERVERS.append(reserve)


def register_reward_source(source: Callable[[int], Iterable[AwaitedReward]]) -> None:
    REWARD_SOURCES.append(source)


def reserved(project: Project) -> Q:
    """Empty if nothing is. Otherwise it selects entries of this project alone."""
    return Q(*filter(None, (reserve(project) for reserve in RESERVERS)), _connector=Q.OR)


def unreserved(project: Project) -> Q:
    return Q(*(~kept for reserve in RESERVERS if (kept := reserve(project))))

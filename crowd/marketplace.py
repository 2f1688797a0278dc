"""What someone else is about to pay, and the ledger entries that no payout may take meanwhile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Q

from projects.models import Project


@dataclass(frozen=True)
class AwaitedReward:
    """For finished work. It enters the ledger only once it is paid."""

    worker_id: int
    project_id: int
    batch_id: int
    amount: int
    # The part of it that the ledger already holds, as earnings.
    in_ledger: int

    @property
    def top_up(self) -> int:
        """What the reward pays beyond its answers' earnings."""
        return self.amount - self.in_ledger


# Called with a project's id and a worker's id. None stands for all.
RewardSource = Callable[[int | None, int | None], Iterable[AwaitedReward]]

REWARD_SOURCES: list[RewardSource] = []
# Each selects the entries that it reserves in a project. An empty Q reserves none.
RESERVERS: list[Callable[[Project], Q]] = []
# Likewise for entries that name no answer, yet wait for an answer's review. With a worker's id, only theirs matter.
HOLDERS: list[Callable[[Project, int | None], Q]] = []


def register_reserver(reserve: Callable[[Project], Q]) -> None:
    RESERVERS.append(reserve)


def register_holder(hold: Callable[[Project, int | None], Q]) -> None:
    HOLDERS.append(hold)


def register_reward_source(source: RewardSource) -> None:
    REWARD_SOURCES.append(source)


def awaited_rewards(project_id: int | None = None, worker_id: int | None = None) -> list[AwaitedReward]:
    return [reward for source in REWARD_SOURCES for reward in source(project_id, worker_id)]


def held_without_answer(project: Project, worker_id: int | None = None) -> Q:
    """Select the project's entries that wait for a review although they name no answer. Empty if none does."""
    return Q(*filter(None, (hold(project, worker_id) for hold in HOLDERS)), _connector=Q.OR)


def reserved(project: Project) -> Q:
    """Empty if nothing is. Otherwise it selects entries of this project alone."""
    return Q(*filter(None, (reserve(project) for reserve in RESERVERS)), _connector=Q.OR)


def unreserved_entries(project: Project) -> Q:
    """Select the entries that are neither reserved nor held without an answer."""
    kept = [*(reserve(project) for reserve in RESERVERS), held_without_answer(project)]
    return Q(*(~some for some in kept if some))

"""What someone else is about to pay, and the ledger entries that no payout may take meanwhile."""

from collections import Counter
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


def register_reserver(reserve: Callable[[Project], Q]) -> None:
    RESERVERS.append(reserve)


def register_reward_source(source: RewardSource) -> None:
    REWARD_SOURCES.append(source)


def awaited_rewards(project_id: int | None = None, worker_id: int | None = None) -> list[AwaitedReward]:
    return [reward for source in REWARD_SOURCES for reward in source(project_id, worker_id)]


def reward_top_ups(project_id: int, worker_id: int | None = None) -> Counter[int]:
    """Return, by worker, what awaited rewards will add to the project's ledger when they are paid."""
    top_ups: Counter[int] = Counter()
    for reward in awaited_rewards(project_id, worker_id):
        top_ups[reward.worker_id] += reward.top_up
    return +top_ups


def reserved(project: Project) -> Q:
    """Empty if nothing is. Otherwise it selects entries of this project alone."""
    return Q(*filter(None, (reserve(project) for reserve in RESERVERS)), _connector=Q.OR)


def unreserved(project: Project) -> Q:
    return Q(*(~kept for reserve in RESERVERS if (kept := reserve(project))))

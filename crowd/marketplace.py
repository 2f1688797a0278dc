"""All that `crowd` needs to know about marketplaces. The `marketplaces` app implements it and registers it."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from crowd.models import Batch
from projects.models import Project, Staff


@dataclass(frozen=True)
class AwaitedReward:
    """The reward that a marketplace is about to pay for finished work. It enters the ledger only once it is paid."""

    worker_id: int
    project_id: int
    batch_id: int
    amount: int
    # The part of the amount that the ledger already holds, as earnings.
    in_ledger: int

    @property
    def top_up(self) -> int:
        """Return what the reward pays beyond its answers' earnings."""
        return self.amount - self.in_ledger


@dataclass(frozen=True)
class FixedReward:
    """A reward that is paid, or about to be, and that does not depend on the price of the answers that it is for."""

    worker_id: int
    # It is for the worker's answers in the batch with an id above the first of these, and up to the second.
    after_answer: int
    last_answer: int
    amount: int
    # The sum of those answers' prices.
    earned: int
    is_paid: bool


class Marketplace(ABC):
    # The column of whitelist and payout files that holds the marketplace's id for a worker.
    id_column: str

    @abstractmethod
    def ids_of(self, worker_ids: Collection[int]) -> dict[int, str]:
        """Return the marketplace's id for each of these workers who has one."""

    @abstractmethod
    def worker_for(self, participant_id: str) -> int:
        """Return the id of the participant's worker, or raise ValidationError if the id is malformed.

        A worker is made if need be, so that a whitelist can be imported before its people arrive.
        """

    @abstractmethod
    def payment_details_of(self, project_id: int, worker_ids: Collection[int]) -> dict[int, str]:
        """Return what each of these workers told the project about how to pay them."""

    @abstractmethod
    def given_names(self) -> QuerySet[Any]:
        """Return the rows in which a `worker` gave a `project` a `name`, which no other project's admins may see."""

    @abstractmethod
    def erase_workers(self, worker_ids: Collection[int]) -> None:
        """Erase the workers' ids and payment details, within the transaction that erases their identity."""

    @abstractmethod
    def admits_newcomers(self, batch: Batch) -> bool:
        """Return whether people can enter the batch by themselves, so that more may come at any time."""

    @abstractmethod
    def follow_batch(self, actor: Staff, batch: Batch) -> None:
        """Have the marketplace stop or resume recruiting for a batch that has just been paused, closed or opened."""

    @abstractmethod
    def has_rewards(self, project: Project) -> bool:
        """Return whether any reward is stated in the project's currency."""

    @abstractmethod
    def awaited_rewards(self, project_id: int | None = None, worker_id: int | None = None) -> list[AwaitedReward]:
        """Return the rewards that are about to be paid, in one project or to one worker if that id is given."""

    @abstractmethod
    def fixed_rewards(self, batch_id: int, worker_id: int | None = None) -> list[FixedReward]:
        """Return the fixed rewards for a batch's answers, or for those of one worker in it."""

    @abstractmethod
    def reserved_entries(self, project: Project) -> Q:
        """Select the project's ledger entries that a reward may yet pay. The Q is empty if there are none."""

    @abstractmethod
    def held_entries(self, project: Project, worker_id: int | None = None) -> Q:
        """Select the entries that wait for a review although they name no answer. The Q is empty if there are none."""


_marketplace: Marketplace


def register_marketplace(implementation: Marketplace) -> None:
    global _marketplace
    _marketplace = implementation


def marketplace() -> Marketplace:
    return _marketplace


def unreserved_entries(project: Project) -> Q:
    """Select the entries that a payout may take, as far as the marketplace is concerned."""
    return ~marketplace().reserved_entries(project) & ~marketplace().held_entries(project)

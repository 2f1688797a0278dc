"""Each worker's balance: how much of what they earned is held, reserved, payable or paid."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet, Sum, Value

from crowd.marketplace import AwaitedReward, marketplace, unreserved_entries
from crowd.models import LedgerCount, LedgerEntry, PayoutShare, PayoutState, Worker
from crowd.pay.payouts import held_answers, payable_entries
from crowd.workers.names import names_given_to, workers_by_id
from projects.models import Project

BALANCE_FILTERS = {
    "payable": "With something payable",
    "held": "With pay held for review",
    "negative": "With a negative balance",
    "erased": "Withdrawn and still owed",
}

# Rows with a worker and an amount, each set under the name of its sum.
_Parts = list[tuple[str, QuerySet[Any]]]


@dataclass(frozen=True)
class Balance:
    project: Project
    worker: Worker
    earned: int = 0
    held: int = 0
    in_payout: int = 0
    paid: int = 0
    # What a marketplace is about to pay.
    reserved: int = 0
    # The part of `reserved` that rejections have taken from `earned`. No payout deducts it until the reward is paid.
    unearned: int = 0

    @property
    def _remainder(self) -> int:
        return self.earned - self.held - self.reserved - self.in_payout - self.paid

    @property
    def payable(self) -> int:
        """Return what a payout would take. It is below zero if more is paid or reserved than is earned."""
        taken = self._remainder + self.unearned
        return taken if taken > 0 else self._remainder

    @property
    def carried_forward(self) -> int:
        """Return what will be taken from later pay, as zero or less."""
        return self._remainder - max(self.payable, 0)

    @property
    def owed_to_erased(self) -> int:
        return max(self.earned - self.in_payout - self.paid, 0) if self.worker.erased_at else 0


@dataclass(frozen=True)
class BalanceTotals:
    """The sums over some balances. `earned` is the sum of the other fields."""

    earned: int
    held: int
    reserved: int
    payable: int
    in_payout: int
    paid: int
    carried_forward: int
    owed_to_erased: int


def balances_of(
    project: Project, worker: Worker | None = None, rewards: Collection[AwaitedReward] | None = None
) -> list[Balance]:
    """Return the balance of each worker who has a ledger entry, the most payable first.

    A caller that has already read the awaited `rewards` passes them in.
    """
    earned = project.ledger.filter(worker=worker) if worker else project.ledger.all()
    sums = _sum_by_worker([("earned", earned), *_unpayable_parts(project, worker)])
    if rewards is None:
        rewards = marketplace().awaited_rewards(project.pk, worker.pk if worker else None)
    return _balances(project, sums, rewards)


def balances_from_counter(project: Project) -> list[Balance]:
    """Return what `balances_of` does, for a page. Whatever acts on a balance sums the ledger itself."""
    sums = _sum_by_worker(_parts_from_counter(project))
    return _balances(project, sums, marketplace().awaited_rewards(project.pk))


def _balances(project: Project, sums: dict[int, Counter[str]], rewards: Collection[AwaitedReward]) -> list[Balance]:
    _add_rewards(sums, rewards)
    workers = workers_by_id(sums)
    found = [Balance(project, workers[pk], **amounts) for pk, amounts in sums.items()]
    return sorted(found, key=lambda balance: (-balance.payable, balance.worker.pk))


def payable_from_counter(project: Project, up_to: int) -> dict[int, int]:
    """Return the sum of each worker's entries that a payout could take, by reading only those that it could not."""
    later = payable_entries(project).filter(unreserved_entries(project), pk__gt=up_to, amount__gt=0)
    sums = _sum_by_worker([*_parts_from_counter(project), ("later", later)])
    return {pk: sums[pk].pop("earned", 0) - sums[pk].total() for pk in sorted(sums)}


def _parts_from_counter(project: Project) -> _Parts:
    return [("earned", LedgerCount.objects.filter(project=project.pk)), *_unpayable_parts(project, None)]


def _unpayable_parts(project: Project, worker: Worker | None) -> _Parts:
    """Return the rows of each part of what was earned that is not payable. No entry is in two."""
    of_worker = Q(worker=worker.pk) if worker else Q()
    worker_id = worker.pk if worker else None
    held = Q(answer__in=held_answers(project))
    shares = PayoutShare.objects.filter(of_worker, payout__project=project)
    # There is no condition on the project, since its index would have the whole ledger read.
    unpaid = LedgerEntry.objects.filter(of_worker, payout_line=None)
    parts: _Parts = [
        ("held", unpaid.filter(held)),
        ("in_payout", shares.filter(payout__state=PayoutState.PREPARED)),
        ("paid", shares.filter(payout__state=PayoutState.PAID)),
    ]
    if reserved := marketplace().reserved_entries(project):
        parts.append(("reserved", unpaid.filter(reserved, ~held)))
    if also_held := marketplace().held_entries(project, worker_id):
        parts.append(("held", unpaid.filter(also_held)))
    return parts


def _sum_by_worker(parts: _Parts) -> dict[int, Counter[str]]:
    """Sum the parts in one statement, so that a payout made meanwhile cannot count twice."""
    first, *others = (rows.values_list("worker").annotate(Sum("amount"), part=Value(name)) for name, rows in parts)
    sums: dict[int, Counter[str]] = defaultdict(Counter)
    for pk, amount, name in first.union(*others, all=True):
        sums[pk][name] += amount
    return sums


def _add_rewards(sums: dict[int, Counter[str]], rewards: Collection[AwaitedReward]) -> None:
    """Count each awaited reward in full, since the marketplace pays all of it whatever the ledger holds."""
    totals: Counter[int] = Counter()
    for reward in rewards:
        totals[reward.worker_id] += reward.amount
        sums[reward.worker_id].update(earned=reward.top_up, reserved=reward.top_up)
    for worker_id, total in totals.items():
        own = sums[worker_id]
        own["unearned"] = max(total - own["reserved"] - own["held"], 0)
        own["reserved"] += own["unearned"]


def balance_of(project: Project, worker: Worker, rewards: Collection[AwaitedReward] | None = None) -> Balance:
    return next(iter(balances_of(project, worker, rewards)), Balance(project, worker))


def filter_balances(balances: Collection[Balance], name: str = "", show: str = "") -> list[Balance]:
    def is_shown(balance: Balance) -> bool:
        return {
            "payable": balance.payable > 0,
            "held": balance.held > 0,
            "negative": balance.payable < 0,
            "erased": balance.owed_to_erased > 0,
        }.get(show, True)

    shown = [balance for balance in balances if not show or is_shown(balance)]
    if not name:
        return shown
    given = names_given_to({one.project for one in shown}, [one.worker.pk for one in shown])

    def has_name(worker: Worker) -> bool:
        return any(name.casefold() in one.casefold() for one in (worker.name, *given.get(worker.pk, ())))

    return [balance for balance in shown if has_name(balance.worker)]


def sum_balances(balances: Collection[Balance]) -> BalanceTotals:
    reachable = [one for one in balances if not one.owed_to_erased]
    return BalanceTotals(
        earned=sum(one.earned for one in balances),
        held=sum(one.held for one in reachable),
        reserved=sum(one.reserved for one in reachable),
        payable=sum(max(one.payable, 0) for one in reachable),
        in_payout=sum(one.in_payout for one in balances),
        paid=sum(one.paid for one in balances),
        carried_forward=sum(one.carried_forward for one in reachable),
        owed_to_erased=sum(one.owed_to_erased for one in balances),
    )

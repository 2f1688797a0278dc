"""Where each worker's money stands."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet, Sum, Value

from crowd.models import LedgerEntry, PayoutShare, PayoutState, Worker
from crowd.pay.payouts import held_answers
from crowd.reservations import reserved, reward_top_ups
from projects.models import Project

SHOWN = {
    "payable": "With something payable",
    "held": "With pay held for review",
    "negative": "With a negative balance",
    "erased": "Withdrawn and still owed",
}


@dataclass(frozen=True)
class Balance:
    worker: Worker
    earned: int = 0
    held: int = 0
    in_payout: int = 0
    paid: int = 0
    # Kept for a marketplace that is about to pay it.
    reserved: int = 0

    @property
    def payable(self) -> int:
        """Below zero if more was paid than is now earned. That is carried forward, and taken from later pay."""
        return self.earned - self.held - self.reserved - self.in_payout - self.paid

    @property
    def owed_to_erased(self) -> int:
        return max(self.earned - self.in_payout - self.paid, 0) if self.worker.erased_at else 0


@dataclass(frozen=True)
class Totals:
    """`earned` is the sum of the others."""

    earned: int
    held: int
    reserved: int
    payable: int
    in_payout: int
    paid: int
    carried_forward: int
    owed_to_erased: int


def balances(project: Project, worker: Worker | None = None) -> list[Balance]:
    """Of everyone who has a ledger entry. One statement, so that a payout made meanwhile cannot count twice."""
    whose = Q(worker=worker) if worker else Q()
    entries, held = project.ledger.filter(whose), Q(answer__in=held_answers(project))
    shares = PayoutShare.objects.filter(whose, payout__project=project)
    parts: dict[str, QuerySet[Any]] = {
        "earned": entries,
        # Without the project, whose index would have the whole ledger read.
        "held": LedgerEntry.objects.filter(whose, held, payout_line=None),
        "in_payout": shares.filter(payout__state=PayoutState.PREPARED),
        "paid": shares.filter(payout__state=PayoutState.PAID),
    }
    if kept := reserved(project):
        parts["reserved"] = LedgerEntry.objects.filter(whose, kept, ~held, payout_line=None)
    first, *others = (
        rows.values_list("worker").annotate(Sum("amount"), part=Value(name)) for name, rows in parts.items()
    )
    sums: dict[int, dict[str, int]] = defaultdict(dict)
    for worker_id, amount, name in first.union(*others, all=True):
        sums[worker_id][name] = amount
    # A marketplace pays a finished visit's whole reward, of which the ledger holds only the earnings until then.
    for worker_id, top_up in reward_top_ups(project.pk, worker.pk if worker else None).items():
        for name in ("earned", "reserved"):
            sums[worker_id][name] = sums[worker_id].get(name, 0) + top_up
    workers = Worker.objects.in_bulk(sums)
    found = [Balance(workers[worker_id], **amounts) for worker_id, amounts in sums.items()]
    return sorted(found, key=lambda balance: (-balance.payable, balance.worker.pk))


def balance_of(project: Project, worker: Worker) -> Balance:
    return next(iter(balances(project, worker)), Balance(worker))


def narrowed(everyone: Collection[Balance], name: str = "", show: str = "") -> list[Balance]:
    def is_shown(balance: Balance) -> bool:
        return {
            "payable": balance.payable > 0,
            "held": balance.held > 0,
            "negative": balance.payable < 0,
            "erased": balance.owed_to_erased > 0,
        }.get(show, True)

    return [one for one in everyone if name.casefold() in one.worker.name.casefold() and is_shown(one)]


def totals_of(everyone: Collection[Balance]) -> Totals:
    reachable = [one for one in everyone if not one.owed_to_erased]
    return Totals(
        earned=sum(one.earned for one in everyone),
        held=sum(one.held for one in reachable),
        reserved=sum(one.reserved for one in reachable),
        payable=sum(max(one.payable, 0) for one in reachable),
        in_payout=sum(one.in_payout for one in everyone),
        paid=sum(one.paid for one in everyone),
        carried_forward=sum(min(one.payable, 0) for one in reachable),
        owed_to_erased=sum(one.owed_to_erased for one in everyone),
    )

"""Paying what the ledger still owes a study's participants, as bonuses.

Prolific pays again if it is asked again. So the moment of sending is committed first, and a payment that has one is
never sent by anyone, whatever became of the call. If no clear answer came, an admin looks on Prolific and settles it.
"""

import math
from collections.abc import Collection
from datetime import timedelta
from typing import Any, NoReturn

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from crowd.marketplace import unreserved_entries
from crowd.models import PayoutState
from crowd.pay.payouts import amounts_by_worker, create_payout, mark_paid, payable_entries, void_payout
from formats.money import format_money, to_major
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.models import Job
from jobs.registry import JobType
from marketplaces.entrances import require_kind
from marketplaces.models import BonusPayment, BonusState, Entrance, EntranceKind
from marketplaces.prolific.account import client_for, lock_for_payment, require_same_currency
from marketplaces.prolific.client import ProlificClient, ProlificError, chunks_for_requests
from marketplaces.prolific.participants import participant_ids_of
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

CHANNEL = "prolific bonus"
_NOT_PAID = "It was not paid, and is still owed."
_MAY_BE_PAID = "It may have been paid, and will not be sent again. Look on Prolific, then mark it as paid or not paid."


def bonuses_owed(entrance: Entrance) -> dict[int, int]:
    """Return what the project owes each of the study's participants, apart from what a reward may yet pay."""
    project = entrance.batch.project
    participants = entrance.visits.filter(worker__prolific__isnull=False).values("worker")
    entries = payable_entries(project).filter(unreserved_entries(project), worker__in=participants)
    return dict(entries.values_list("worker").annotate(total=Sum("amount")).filter(total__gt=0).order_by("worker"))


def bonus_payments_of(entrance: Entrance) -> QuerySet[BonusPayment]:
    return entrance.bonus_payments.select_related("payout", "job").order_by("-id")


def bonus_facts(owed: dict[int, int], currency: str) -> Facts:
    return {
        "Workers who are owed a bonus": len(owed),
        "Owed in all": format_money(sum(owed.values()), currency),
        "What each is owed": sorted(owed.items()),
    }


def workers_to_pay(owed: dict[int, int], leave_out: Collection[int]) -> list[int]:
    if workers := sorted(owed.keys() - set(leave_out)):
        return workers
    raise Conflict("nothing_owed", "Nobody is owed a bonus. A visit's earnings wait for its reward, and any review.")


@transaction.atomic
def start_bonuses(
    actor: Staff, entrance: Entrance, leave_out: Collection[int] = (), total: int | None = None, etag: str | None = None
) -> Job:
    """Make the payouts, and queue the job that sends them.

    `total` and `etag` are of what was shown as owed, before leaving anyone out. If that differs, nothing is paid.
    """
    require_kind(entrance, EntranceKind.PROLIFIC)
    project = lock_for_payment(entrance.batch.project_id)
    owed = bonuses_owed(entrance)
    require_etag(etag, bonus_facts(owed, project.currency))
    if total not in (None, sum(owed.values())):
        now = format_money(sum(owed.values()), project.currency)
        raise Conflict("changed", f"What is owed has changed to {now}. Nothing was paid: look at it again.")
    workers = workers_to_pay(owed, leave_out)
    job = enqueue(actor, project, PAY_BONUSES, f"Pay bonuses of “{entrance.name}”", entrance=entrance.pk)
    for worker_ids in chunks_for_requests(workers):
        payout = create_payout(actor, project, Q(worker__in=worker_ids) & unreserved_entries(project), CHANNEL)
        amounts = amounts_by_worker(payout)
        # A submit does not wait for the project's lock.
        if amounts != {worker_id: owed[worker_id] for worker_id in worker_ids}:
            raise Conflict("changed", "What is owed has just changed. Nothing was paid: look at it again.")
        BonusPayment.objects.create(
            entrance=entrance, payout=payout, job=job, people=len(amounts), total=sum(amounts.values())
        )
    return job


@transaction.atomic
def settle_bonus_payment(actor: Staff, payment: BonusPayment, paid: bool) -> BonusPayment:
    """Record an admin's word on a payment whose fate is unknown. If it was not paid, it is owed again."""
    payment = _lock_payment(payment)
    if payment.state != BonusState.UNKNOWN:
        raise Conflict("not_unknown", f"Only an unknown payment is settled by hand. This one is {payment.state.label}.")
    longest_call = timedelta(seconds=3 * settings.PROLIFIC_TIMEOUT_SECONDS)
    if not paid and payment.sent_at and timezone.now() < payment.sent_at + longest_call:
        raise Conflict("too_soon", "The request may still be under way. Look on Prolific again in a few minutes.")
    settle = mark_paid if paid else void_payout
    settle(actor, payment.payout)
    audit(actor, "prolific.settle_bonus", payment.payout.project, payment=payment.pk, paid=paid)
    return _lock_payment(payment)


def _lock_payment(payment: BonusPayment) -> BonusPayment:
    lock_project(payment.payout.project_id)
    return BonusPayment.objects.select_related("payout", "job").get(pk=payment.pk)


def _payments_in(job: Job) -> QuerySet[BonusPayment]:
    return BonusPayment.objects.filter(job=job).select_related("payout", "job", "entrance").order_by("id")


def _run_pay_bonuses(context: JobContext) -> dict[str, Any]:
    prolific, payments = client_for(context.job.project.pk), list(_payments_in(context.job))
    for done, payment in enumerate(payments):
        context.progress(done / len(payments), "Paying")
        if payment.state == BonusState.WAITING:
            _send_payment(context, prolific, payment)
        elif payment.payout.state == PayoutState.PREPARED:
            _fail(payment, f"The server stopped while the payment was being sent. {_MAY_BE_PAID}")
    paid = _payments_in(context.job).filter(payout__state=PayoutState.PAID)
    return paid.aggregate(people_paid=Sum("people", default=0))


def _send_payment(context: JobContext, prolific: ProlificClient, payment: BonusPayment) -> None:
    payment_id = _prepare_payment(prolific, payment)
    with context.commit():
        if _lock_payment(payment).state != BonusState.WAITING:
            return
        BonusPayment.objects.filter(pk=payment.pk).update(sent_at=timezone.now(), prolific_id=payment_id)
    # From here on, what is learnt is written down even if the job has been cancelled.
    try:
        prolific.pay_bonuses(payment_id)
    except ProlificError as error:
        if error.had_no_effect:
            _settle_payout(payment, paid=False)
            _fail(payment, f"{error} {_NOT_PAID}")
        _fail(payment, f"{error} {_MAY_BE_PAID}")
    _settle_payout(payment, paid=True)


def _prepare_payment(prolific: ProlificClient, payment: BonusPayment) -> str:
    amounts, currency = amounts_by_worker(payment.payout), payment.payout.currency
    ids = participant_ids_of(amounts)
    if gone := amounts.keys() - ids.keys():
        _fail(payment, f"The Prolific id of worker {min(gone)} has been erased. Pay the others again.")
    lines = [f"{ids[worker_id]},{to_major(amount, currency)}" for worker_id, amount in amounts.items()]
    try:
        require_same_currency(prolific.study(payment.entrance.study_id), payment.payout.project)
        payment_id, understood = prolific.prepare_bonuses(payment.entrance.study_id, lines)
    except JobFailed as error:
        _fail(payment, f"{error} {_NOT_PAID}")
    # The lines are in pounds or dollars, and the reply is in pence or cents, with fees apart.
    if not math.isclose(understood, payment.total, abs_tol=0.49):
        _fail(payment, f"Prolific read the sum as {understood!r:.30} cents, not {payment.total}, so it was not paid.")
    return payment_id


def _fail(payment: BonusPayment, problem: str) -> NoReturn:
    BonusPayment.objects.filter(pk=payment.pk, problem="").update(problem=problem)
    raise JobFailed(problem)


@transaction.atomic
def _settle_payout(payment: BonusPayment, paid: bool) -> None:
    if _lock_payment(payment).payout.state == PayoutState.PREPARED:
        settle = mark_paid if paid else void_payout
        settle(payment.job.created_by, payment.payout)


@transaction.atomic
def _void_unsent_payouts(job: Job) -> None:
    lock_project(job.project.pk)
    for payment in _payments_in(job).filter(sent_at=None, payout__state=PayoutState.PREPARED):
        void_payout(job.created_by, payment.payout)


PAY_BONUSES = JobType("prolific_bonuses", _run_pay_bonuses, in_order=False, clean_up=_void_unsent_payouts)

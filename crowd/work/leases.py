"""Reading, locking and expiring leases, and keeping their drafts."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd import sql
from crowd.batches.slots import end_leases
from crowd.kinds import KINDS
from crowd.models import Answer, Batch, Lease, LeaseState, Seat, Verdict, Worker
from crowd.pay.takedowns import pay_for_takedown
from crowd.questions import Question, read_questions
from crowd.sweeping import try_each
from crowd.work.eligibility import access_refusal
from crowd.work.worker_status import lock_worker, read_worker_status, worker_lock
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Project

MAX_DRAFT_BYTES = 200_000
MAX_FLAG_LENGTH = 500

_TAKEN_DOWN = (LeaseState.TAKEN_DOWN, LeaseState.TAKEN_DOWN_PAID)


@dataclass(frozen=True, slots=True)
class OwnLease:
    id: int
    state: str
    slot_id: int | None
    item_id: int
    batch_id: int
    project_id: int
    kind: str
    seconds: int
    started_at: datetime
    expires_at: datetime
    hold_for_review: bool
    rate: int
    currency: str
    time_zone: str
    # The present version of its batch's questions.
    wording: int


@dataclass(frozen=True, slots=True)
class LeasedTask:
    """What a lease asks of its worker, read without a lock."""

    kind: str
    item_id: int
    state: str
    batch_id: int
    # The version of the questions that its claim showed, and the present one.
    claimed_wording: int
    wording: int
    questions_json: str | None
    hold_assistant_voice: bool
    count_tab_leaves: bool

    @property
    def questions(self) -> Sequence[Question]:
        return read_questions(KINDS[self.kind], json.loads(self.questions_json or "null"))


def lock_own_lease(worker: Worker, lease_id: int) -> OwnLease:
    # The share of the batch's lock makes a submit and a change of questions take turns.
    locks = sql.row_lock("OF l FOR KEY SHARE OF b")
    _locked, rows = sql.fetch_each(
        worker_lock(),
        f"""
        SELECT l.id, l.state, l.slot_id, l.item_id, l.batch_id, b.project_id, b.kind, b.lease_seconds,
            l.started_at, l.expires_at, b.hold_for_review, l.rate, p.currency, p.time_zone, b.wording
        FROM crowd_lease l JOIN crowd_batch b ON b.id = l.batch_id JOIN projects_project p ON p.id = b.project_id
        WHERE l.id = %(lease)s AND l.worker_id = %(worker)s AND NOT p.deleting {locks}
        """,
        lease=lease_id,
        worker=worker.pk,
    )
    if not rows:
        raise Http404("You have no such lease.")
    return OwnLease(*rows[0])


def leased_item(worker: Worker, lease_id: int) -> tuple[str, int]:
    """Return the kind and id of an item that this worker was given, and may still see."""
    task = read_shown_lease(worker, lease_id)
    return task.kind, task.item_id


def read_shown_lease(worker: Worker, lease_id: int) -> LeasedTask:
    """Read a lease whose item the worker may still see."""
    task = read_own_lease(worker, lease_id)
    if task.state == LeaseState.SKIPPED or task.state in _TAKEN_DOWN:
        raise Http404("You have no such lease.")
    return task


def read_own_lease(worker: Worker, lease_id: int) -> LeasedTask:
    row = sql.fetch_one(
        """
        SELECT b.kind, l.item_id, l.state, b.id, l.wording, b.wording, b.questions, b.hold_assistant_voice,
            b.count_tab_leaves
        FROM crowd_lease l JOIN crowd_batch b ON b.id = l.batch_id
        WHERE l.id = %(lease)s AND l.worker_id = %(worker)s
        """,
        lease=lease_id,
        worker=worker.pk,
    )
    if row is None:
        raise Http404("You have no such lease.")
    return LeasedTask(*row)


def refuse_unanswerable(state: str) -> None:
    if state in _TAKEN_DOWN:
        raise TakenDown
    if state == LeaseState.SKIPPED:
        raise Conflict("skipped", _("You skipped this item, so it can no longer be answered."))


class TakenDown(Conflict):
    """The item can take no answer, through no fault of its worker's."""

    def __init__(self, is_paid: bool = False) -> None:
        message = _("This item was taken down, so your answer was not stored. You did nothing wrong.")
        if is_paid:
            message += " " + _("You are still paid for it.")
        super().__init__("taken_down", message)


@contextmanager
def paying_for_takedown(worker: Worker, lease_id: int) -> Iterator[None]:
    """Pay the worker if the block refuses their text because the item was taken down while they held it.

    Use it outside a transaction, since the refusal would roll back the pay.
    """
    try:
        yield
    except TakenDown as refusal:
        with transaction.atomic():
            lease = lock_own_lease(worker, lease_id)
            # A worker who is blocked or has withdrawn could not have submitted it either.
            if not access_refusal(read_worker_status(worker.pk, lease.batch_id)):
                pay_for_takedown(lease_id)
            is_paid = Lease.objects.filter(pk=lease_id, state=LeaseState.TAKEN_DOWN_PAID).exists()
        raise TakenDown(is_paid) from refusal


def refuse_unwanted_revision(lease_id: int, draft: str) -> None:
    """Refuse a revision that another verdict has overtaken, and keep it in case the answer is returned again.

    Call it outside a transaction, since the refusal would roll back the draft that it keeps.
    """
    once_returned = Answer.objects.filter(lease=lease_id, reviews__verdict=Verdict.RETURN)
    if len(draft) <= MAX_DRAFT_BYTES and once_returned.exists():
        Lease.objects.filter(pk=lease_id, state=LeaseState.SUBMITTED, item__erased=False).update(draft=draft)
        raise Conflict("submitted", _("This no longer needs revising, so your revision was not submitted."))


def save_draft(worker: Worker, lease_id: int, draft: Any) -> datetime | None:
    """Keep unfinished text, renew an active lease, since typing shows that the worker is there, and return its end."""
    text = json.dumps(draft)
    if not isinstance(draft, dict) or len(text) > MAX_DRAFT_BYTES:
        raise invalid("draft", f"Send an object of at most {MAX_DRAFT_BYTES} bytes.")
    with paying_for_takedown(worker, lease_id), transaction.atomic():
        lease = lock_own_lease(worker, lease_id)
        refuse_unanswerable(lease.state)
        if lease.state != LeaseState.SUBMITTED:
            return _store_draft(worker, lease, text)
    refuse_unwanted_revision(lease_id, text)
    raise Conflict("submitted", _("You already finished this item, perhaps in another tab."))


def _store_draft(worker: Worker, lease: OwnLease, text: str) -> datetime | None:
    if lease.state == LeaseState.EXPIRED or access_refusal(read_worker_status(worker.pk, lease.batch_id)):
        # A page that is still open would put back what an erasure has cleared.
        if not Lease.objects.filter(pk=lease.id, item__erased=False).update(draft=text):
            raise TakenDown
        return None
    expires_at = timezone.now() + timedelta(seconds=lease.seconds)
    Lease.objects.filter(pk=lease.id).update(draft=text, expires_at=expires_at)
    return expires_at


def _overdue_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(state=LeaseState.ACTIVE, expires_at__lte=timezone.now())


def expire_leases(batch_id: int) -> int:
    """Reopen the slots of workers who have left, and return how many."""
    overdue = _overdue_leases().filter(batch=batch_id)
    if not overdue.exists():
        return 0
    with transaction.atomic():
        # A locked lease is being submitted at this moment.
        lease_ids = list(overdue.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
        end_leases(batch_id, lease_ids, LeaseState.EXPIRED)
    return len(lease_ids)


def expire_all_leases() -> None:
    try_each(set(_overdue_leases().values_list("batch", flat=True)), expire_leases)


def lock_projects_and_worker(worker_id: int) -> None:
    # Their leases may lie in several batches, and only a holder of the project's lock may lock more than one.
    for project_id in sorted(set(Seat.objects.filter(worker=worker_id).values_list("batch__project", flat=True))):
        lock_project(project_id)
    lock_worker(worker_id)


def end_worker_leases(worker_id: int, projects: Collection[Project] | None = None) -> None:
    """End the worker's leases, in these projects or in all.

    Their row stays locked, so the caller can bar them before they ask again.
    """
    lock_projects_and_worker(worker_id)
    leases = Lease.objects.filter(worker=worker_id)
    if projects is not None:
        leases = leases.filter(batch__in=Batch.objects.filter(project__in=projects))
    _end_each(leases.filter(state=LeaseState.ACTIVE), LeaseState.EXPIRED)
    give_up_revisions(leases)


def give_up_revisions(leases: QuerySet[Lease]) -> None:
    """End the returned leases, as if their writers had declined to revise. Needs their projects' locks."""
    _end_each(leases.filter(state=LeaseState.RETURNED), LeaseState.SUBMITTED)


def _end_each(leases: QuerySet[Lease], state: LeaseState) -> None:
    for lease_id, batch_id in list(leases.select_for_update(no_key=True).order_by("batch").values_list("pk", "batch")):
        end_leases(batch_id, [lease_id], state)

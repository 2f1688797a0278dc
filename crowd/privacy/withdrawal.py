"""Withdrawing a worker from every project, and then erasing who they are.

The two are separate because nobody can be paid without a name or a marketplace's id. So an identity outlasts the
withdrawal while pay is owed, unless the worker or an admin asks for it to go at once.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from django.db import OperationalError, transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone

from crowd.access import require_every_project
from crowd.models import Answer, Lease, Participant, ProjectBlock, Seat, Whitelist, Worker, WorkerState
from crowd.privacy.forgetting import STAND_IN, erase_identities
from crowd.privacy.name_erasure import NameOccurrences
from crowd.privacy.purge import purge_if_due
from crowd.work.leases import end_worker_leases, lock_projects_and_worker
from crowd.work.screening import CHUNK, update_derived_items
from crowd.workers.names import names_of
from crowd.workers.own_record import amounts_owed
from crowd.workers.whitelists import remove_unchecked_workers
from formats.money import format_money
from jobs.files import chunked
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

BEFORE_ERASURE: list[Callable[[int], None]] = []
_withdrawal_listeners: list[Callable[[int], None]] = []


def register_before_erasure(step: Callable[[int], None]) -> None:
    """Have `step` called with a worker's id before the transaction that erases them, while their name is known."""
    BEFORE_ERASURE.append(step)


def register_withdrawal_listener(listener: Callable[[int], None]) -> None:
    """Have `listener` called with a worker's id in the transaction that withdraws them, still on their whitelists."""
    _withdrawal_listeners.append(listener)


def withdrawn_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(state=WorkerState.WITHDRAWN).order_by("-state_changed_at", "-id")


def withdrawal_facts(staff: Staff | None, worker_id: int) -> Facts:
    """List what a withdrawal affects. A staff member is shown only their own projects."""
    seats = Seat.objects.filter(worker=worker_id)
    if staff is not None:
        seats = seats.filter(batch__project__members=staff)
    owed = sorted(amounts_owed(worker_id, staff).items())
    return {
        "Withdrawn": withdrawn_workers().filter(pk=worker_id).exists(),
        "Answers": seats.aggregate(total=Sum("answered", default=0))["total"],
        "Owed": ", ".join(format_money(amount, currency) for currency, amount in owed),
    }


def withdraw(actor: Staff | None, worker_id: int, erase_now: bool = False, etag: str | None = None) -> Worker:
    """Withdraw the worker for good, by their own wish if there is no actor. It is safe to repeat.

    The steps commit one by one, so that a worker with many answers never holds up the others.
    """
    owed = _stop_work(actor, worker_id, etag, by_themselves=actor is None)
    return _finish_withdrawal(actor, worker_id, forfeited=owed if erase_now else {})


def withdraw_as_operator(worker_id: int, erase_now: bool = False) -> Worker:
    owed = _stop_work(None, worker_id, None, by_themselves=False)
    return _finish_withdrawal(None, worker_id, forfeited=owed if erase_now else {})


def finish_withdrawals() -> None:
    """Erase the withdrawn workers who have been paid, and complete any withdrawal that was cut short."""
    for worker_id in list(withdrawn_workers().filter(erased_at=None).values_list("pk", flat=True)):
        if amounts_owed(worker_id):
            _withdraw_derived_items(
                Answer.objects.filter(worker=worker_id, derived_items__author=worker_id, derived_items__withdrawn=False)
            )
        else:
            withdraw(None, worker_id)


@transaction.atomic
def _stop_work(actor: Staff | None, worker_id: int, etag: str | None, by_themselves: bool) -> dict[str, int]:
    """Mark the worker withdrawn, end their leases and memberships, and return what they are owed."""
    # This comes first because it takes the locks. A refusal rolls it back.
    end_worker_leases(worker_id)
    require_every_project(actor, worker_id, "withdraw")
    require_etag(etag, withdrawal_facts(actor, worker_id))
    not_yet = Worker.objects.filter(pk=worker_id).exclude(state=WorkerState.WITHDRAWN)
    if not_yet.update(state=WorkerState.WITHDRAWN, state_reason="", blocked_by=None, state_changed_at=timezone.now()):
        audit(actor, "worker.withdraw", worker=worker_id, by_themselves=by_themselves)
        for listener in _withdrawal_listeners:
            listener(worker_id)
    ProjectBlock.objects.filter(worker=worker_id).update(reason="")
    for whitelist in Whitelist.objects.filter(workers=worker_id).order_by("id"):
        remove_unchecked_workers(actor, whitelist, [worker_id], "Withdrew")
    return amounts_owed(worker_id)


def _finish_withdrawal(actor: Staff | None, worker_id: int, forfeited: dict[str, int]) -> Worker:
    _withdraw_derived_items(Answer.objects.filter(worker=worker_id))
    worker = Worker.objects.get(pk=worker_id)
    if not worker.erased_at and not _is_owed_more_than(worker_id, forfeited):
        # Both read whole tables, so they come before the transaction.
        for step in BEFORE_ERASURE:
            step(worker_id)
        names = {name for _owner, name in names_of([worker_id]) if name}
        _erase_identity(actor, worker_id, NameOccurrences(worker_id, names), forfeited)
        # The withdrawal stands even if the disk is too full to compact the database. The sweep tries again.
        with suppress(OperationalError):
            purge_if_due()
    return Worker.objects.get(pk=worker_id)


def _is_owed_more_than(worker_id: int, forfeited: dict[str, int]) -> bool:
    return bool(Counter(amounts_owed(worker_id)) - Counter(forfeited))


def _withdraw_derived_items(answers: QuerySet[Answer]) -> None:
    for project_id in sorted(set(answers.values_list("project", flat=True))):
        # Answers are picked by id, as a condition on the project would draw SQLite to the wrong index.
        ids = [pk for pk, project in answers.values_list("pk", "project") if project == project_id]
        for some in chunked(ids, CHUNK):
            update_derived_items(project_id, Answer.objects.filter(pk__in=some))


@transaction.atomic
def _erase_identity(
    actor: Staff | None, worker_id: int, occurrences: NameOccurrences, forfeited: dict[str, int]
) -> None:
    # Whatever adds to their pay holds one of these locks, so what is owed cannot change before the commit.
    lock_projects_and_worker(worker_id)
    if Worker.objects.get(pk=worker_id).erased_at or _is_owed_more_than(worker_id, forfeited):
        return
    occurrences.replace_with(f"{STAND_IN}{worker_id}")
    erase_identities([worker_id])
    Lease.objects.filter(worker=worker_id).exclude(draft="").update(draft="")
    Participant.objects.filter(worker=worker_id).update(suspicion=0, reasons=[], signals={}, pause_reason="")
    audit(actor, "worker.erase", worker=worker_id)

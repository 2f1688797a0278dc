"""Withdrawing a worker from every project, and then erasing who they are.

The two are separate because nobody can be paid without a name or a marketplace's id. So an identity outlasts the
withdrawal while pay is owed, unless the worker or an admin asks for it to go at once.
"""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.gates.record import is_owed_elsewhere, still_owed
from crowd.gates.scrubbing import scrub_copies
from crowd.identities import ERASERS, IDENTITY_SOURCES
from crowd.models import Answer, ExtraToken, Lease, Participant, Whitelist, Worker, WorkerState
from crowd.screening import CHUNK, screen_again
from crowd.whitelists import remove_from_whitelist
from crowd.work.expiry import take_off_work
from projects.audit import audit
from projects.credentials import WORKER_TOKEN_PREFIX, digest, new_secret
from projects.errors import Conflict
from projects.models import Staff


def withdrawn_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(state=WorkerState.WITHDRAWN).order_by("-state_changed_at", "-id")


def withdraw(actor: Staff | None, worker_id: int, erase_now: bool = False) -> Worker:
    """Without an actor, by the worker's own wish. It cannot be undone, and is safe to repeat.

    The steps commit one by one, so that a worker with many answers never holds up the others.
    """
    _stop_work(actor, worker_id, erase_now)
    _screen(Answer.objects.filter(worker=worker_id))
    if erase_now or not still_owed(worker_id):
        _erase_identity(actor, worker_id)
    return Worker.objects.get(pk=worker_id)


def finish_withdrawals() -> None:
    """For the scheduler: erase those who have now been paid, and complete a withdrawal that was cut short."""
    for worker_id in list(withdrawn_workers().filter(erased_at=None).values_list("pk", flat=True)):
        if still_owed(worker_id):
            _screen(
                Answer.objects.filter(worker=worker_id, derived_items__author=worker_id, derived_items__withdrawn=False)
            )
        else:
            withdraw(None, worker_id)


@transaction.atomic
def _stop_work(actor: Staff | None, worker_id: int, erase_now: bool) -> None:
    take_off_work(worker_id)
    is_kept = Worker.objects.filter(pk=worker_id, erased_at=None).exists()
    if erase_now and is_kept and is_owed_elsewhere(worker_id, actor):
        raise Conflict(
            "owed_elsewhere",
            "A project that you are no member of still owes this worker, and could not pay once they are erased. "
            "Nothing has changed.",
        )
    not_yet = Worker.objects.filter(pk=worker_id).exclude(state=WorkerState.WITHDRAWN)
    if not_yet.update(state=WorkerState.WITHDRAWN, state_reason="", state_changed_at=timezone.now()):
        audit(actor, "worker.withdraw", worker=worker_id, by_themselves=actor is None)
    for whitelist in Whitelist.objects.filter(workers=worker_id).order_by("id"):
        remove_from_whitelist(actor, whitelist, [worker_id], "Withdrew")


def _screen(answers: QuerySet[Answer]) -> None:
    for project_id in sorted(set(answers.values_list("project", flat=True))):
        # By id, as a condition on the project would draw SQLite to the wrong index.
        ids = [pk for pk, project in answers.values_list("pk", "project") if project == project_id]
        for start in range(0, len(ids), CHUNK):
            screen_again(project_id, Answer.objects.filter(pk__in=ids[start : start + CHUNK]))


@transaction.atomic
def _erase_identity(actor: Staff | None, worker_id: int) -> None:
    # For its locks: the erasers and the scrubbing write to rows of the worker's projects.
    take_off_work(worker_id)
    worker = Worker.objects.get(pk=worker_id)
    if worker.erased_at:
        return
    elsewhere = [source.ids_of([worker_id]).get(worker_id, "") for source in IDENTITY_SOURCES.values()]
    stand_in = f"Withdrawn worker {worker_id}"
    scrub_copies(worker_id, {worker.name, *elsewhere} - {""}, stand_in)
    for erase in ERASERS:
        erase(worker_id)
    ExtraToken.objects.filter(worker=worker_id).delete()
    Lease.objects.filter(worker=worker_id).exclude(draft="").update(draft="")
    Participant.objects.filter(worker=worker_id).update(suspicion=0, reasons=[], signals={}, pause_reason="")
    # The digest of a token that nobody is given.
    nobodys = digest(new_secret(WORKER_TOKEN_PREFIX))
    Worker.objects.filter(pk=worker_id).update(name=stand_in, token_digest=nobodys, erased_at=timezone.now())
    audit(actor, "worker.erase", worker=worker_id)

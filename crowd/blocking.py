"""Barring a worker from every project."""

from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from crowd.models import Review, Seat, Verdict, Worker, WorkerState
from crowd.review.bulk import decide_search
from crowd.review.search import matching_answers
from crowd.work.expiry import take_off_work
from jobs.models import Job
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import Staff


@dataclass
class Blocking:
    """What became of the worker's answers. Undoing the reviews brings them back."""

    reviews: list[Review] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)


@transaction.atomic
def block_worker(
    actor: Staff, worker: Worker, reason: str = "", exclude_answers: bool = False, reopen_slots: bool = False
) -> Blocking:
    """Excluded answers stay paid. Only those in the actor's own projects are touched."""
    if reopen_slots and not exclude_answers:
        raise invalid("reopen_slots", "Slots are reopened only for answers that are excluded. Choose both.")
    take_off_work(worker.pk)
    _set_state(worker, WorkerState.BLOCKED, reason)
    audit(actor, "worker.block", worker=worker.pk, exclude_answers=exclude_answers, reopen_slots=reopen_slots)
    blocking = Blocking()
    if exclude_answers:
        worked_in = Seat.objects.filter(worker=worker).values("batch__project")
        for project in actor.projects.filter(pk__in=worked_in).order_by("id"):
            if matching_answers(project, worker=worker.pk).exists():
                # To exclude a rejected answer would be to pay for it.
                review, job = decide_search(
                    actor, project, {"worker": worker.pk}, Verdict.EXCLUDE, replace=reopen_slots
                )
                blocking.reviews.append(review)
                blocking.jobs += [job] if job else []
    return blocking


@transaction.atomic
def unblock_worker(actor: Staff, worker: Worker) -> None:
    """Their excluded answers stay excluded."""
    _set_state(worker, WorkerState.ACTIVE, "")
    audit(actor, "worker.unblock", worker=worker.pk)


def _set_state(worker: Worker, state: WorkerState, reason: str) -> None:
    present = Worker.objects.filter(pk=worker.pk).exclude(state=WorkerState.WITHDRAWN)
    if not present.update(state=state, state_reason=reason[:300], state_changed_at=timezone.now()):
        raise Conflict("withdrawn", "This worker has withdrawn, and that cannot be changed.")
    worker.refresh_from_db()

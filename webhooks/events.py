"""Recording a project's events, and pruning old ones.

Recording is one insert in the transaction of the cause. It takes no lock and reads no webhook, so it can join any
transaction without changing the order of locks.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q
from django.utils import timezone

from crowd.access import projects_of
from crowd.batches.progress import expects_more, progress_of
from crowd.models import LIVE_STATES, Batch, BatchState, Slot, SlotState
from crowd.sweeping import try_each
from jobs.models import Job, JobState
from modeling.models import Run
from projects.actions import lock_project
from projects.models import Project
from webhooks.models import Event, EventType, IdleBatch

KEPT_FOR = timedelta(days=30)
_PRUNED_AT_ONCE = 500


def _record(project_id: int, event_type: EventType, **ids: int) -> None:
    # A new row would keep a project that is being deleted from going.
    if Project.objects.filter(pk=project_id, deleting=False).exists():
        Event.objects.create(project_id=project_id, type=event_type, data={"project": project_id, **ids})


def record_job_end(job: Job, state: JobState) -> None:
    # A part that fails also fails its parent, which is the job that staff know.
    if job.parent_id or not job.project_id or state == JobState.CANCELLED:
        return
    run = next(({"run": pk, "release": of} for pk, of in Run.objects.filter(job=job).values_list("pk", "release")), {})
    if state == JobState.FAILED:
        # The sweep starts a failed erasure or deletion again and again.
        if not Event.objects.filter(project=job.project_id, type=EventType.JOB_FAILED, data__job=job.pk).exists():
            _record(job.project_id, EventType.JOB_FAILED, job=job.pk, **run)
    elif run:
        _record(job.project_id, EventType.RUN_FINISHED, job=job.pk, **run)


def record_pause(project_id: int, worker_id: int) -> None:
    _record(project_id, EventType.WORKER_PAUSED, worker=worker_id)


def record_withdrawal(worker_id: int) -> None:
    for project in projects_of(worker_id):
        _record(project.pk, EventType.WORKER_WITHDRAWN, worker=worker_id)


def record_finished_batches() -> None:
    """Record the batches that have come to be all answered. The sweep finds them, so that no submit has to ask."""
    # One that was reopened is looked at again, even if it is closed once more before its last answer comes.
    reopened = IdleBatch.objects.filter(state=BatchState.CLOSED, batch__state__in=LIVE_STATES)
    if reopened.exists():
        reopened.update(state="")
    slots = Slot.objects.filter(batch=OuterRef("pk"))
    in_hand = Exists(slots.filter(state=SlotState.LEASED))
    on_offer = Exists(slots.filter(state=SlotState.OPEN)) | Exists(slots.filter(state=SlotState.SCHEDULED))
    as_before = IdleBatch.objects.filter(
        batch=OuterRef("pk"), last_position=OuterRef("last_position"), state=OuterRef("state")
    )
    idle = ~in_hand & (Q(state=BatchState.CLOSED) | (Q(state__in=LIVE_STATES) & ~on_offer))
    changed = Batch.objects.filter(~Exists(as_before), idle, project__deleting=False)
    try_each(changed.order_by("id"), _record_if_finished)


def _record_if_finished(batch: Batch) -> None:
    if expects_more(batch):
        return
    progress = progress_of(batch)
    if progress.leased or progress.expects_more or (batch.state in LIVE_STATES and progress.answered < progress.wanted):
        return
    last_answer = batch.answer_set.aggregate(last=Max("id", default=0))["last"] if progress.complete else 0
    with transaction.atomic():
        if lock_project(batch.project_id).deleting or not Batch.objects.filter(pk=batch.pk).exists():
            return
        as_now = {"last_position": batch.last_position, "state": batch.state}
        idle, _ = IdleBatch.objects.update_or_create(batch=batch, defaults=as_now)
        # It finishes again only by a new answer, and not when it is closed or a rejection is undone.
        if last_answer > idle.announced_through:
            IdleBatch.objects.filter(pk=idle.pk).update(announced_through=last_answer)
            _record(batch.project_id, EventType.BATCH_FINISHED, batch=batch.pk)


def prune_events() -> None:
    """Delete some of the events that are past their time, with their deliveries."""
    old = Event.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[:_PRUNED_AT_ONCE]):
        Event.objects.filter(pk__in=ids).delete()

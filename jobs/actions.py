"""Starting, cancelling and ending jobs."""

import logging
from functools import partial
from typing import Any

from celery import current_app
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import END_LISTENERS, JOB_TYPES, JobType
from projects.errors import Conflict
from projects.models import Project, Staff, audit

logger = logging.getLogger(__name__)


def enqueue(actor: Staff, project: Project, job_type: JobType, title: str, /, **parameters: Any) -> Job:
    return _enqueue(actor, project, job_type, title, parameters, parent=None)


def enqueue_part(parent: Job, job_type: JobType, title: str, /, **parameters: Any) -> Job:
    """Enqueue a part of a job. It is listed nowhere, fails its parent if it fails, and is cancelled with its parent."""
    return _enqueue(parent.created_by, parent.project, job_type, title, parameters, parent)


def _enqueue(
    actor: Staff, project: Project, job_type: JobType, title: str, parameters: dict[str, Any], parent: Job | None
) -> Job:
    job = Job.objects.create(
        project=project,
        type=job_type.name,
        title=title[:300],
        parameters=parameters,
        in_order=job_type.in_order,
        created_by=actor,
        parent=parent,
        published_at=timezone.now(),
    )
    transaction.on_commit(partial(publish, job))
    return job


def publish(job: Job) -> None:
    try:
        current_app.send_task("jobs.run", [job.pk], queue=JOB_TYPES[job.type].queue, retry=False)
    except Exception:
        # The row is stored, so the request has succeeded; the sweep publishes it once the broker is back.
        logger.exception("Job %s could not be published", job.pk)


@transaction.atomic
def end_job(job: Job, rows: QuerySet[Job], state: JobState, **fields: Any) -> bool:
    """End the job if `rows` still selects it, tidy up, and wake whichever job was waiting for it."""
    if not rows.update(state=state, finished_at=timezone.now(), message="", **fields):
        return False
    logger.info("Job %s is %s", job.pk, state, extra={"fields": {"job": job.pk, "type": job.type, "state": state}})
    if JOB_TYPES[job.type].advance:
        for part in job.parts.filter(state__in=UNFINISHED):
            end_job(part, job.parts.filter(pk=part.pk, state__in=UNFINISHED), JobState.CANCELLED)
    for listener in END_LISTENERS:
        listener(job, state)
    transaction.on_commit(partial(_after_end, job), robust=True)
    return True


def _after_end(job: Job) -> None:
    if job.in_order:
        waiting = Job.objects.filter(project=job.project_id, in_order=True, state=JobState.QUEUED)
        if following := waiting.order_by("id").first():
            publish(following)
    if clean_up := JOB_TYPES[job.type].clean_up:
        clean_up(job)
    if job.parent_id:
        advance_job(job.parent_id)


def run_again(job: Job) -> None:
    """Put a failed job back on the queue."""
    failed = Job.objects.filter(pk=job.pk, state=JobState.FAILED)
    if failed.update(state=JobState.QUEUED, progress=0, error="", finished_at=None, published_at=timezone.now()):
        publish(job)


def jobs_waiting_for_parts() -> QuerySet[Job]:
    return Job.objects.filter(state=JobState.RUNNING, heartbeat_at=None)


@transaction.atomic
def advance_job(job_id: int) -> None:
    """Take a job that has handed over as far as its parts allow. It is safe to repeat."""
    row = jobs_waiting_for_parts().filter(pk=job_id)
    if not (job := row.select_for_update(no_key=True).first()):
        return
    if failed := job.parts.filter(state=JobState.FAILED).order_by("id").first():
        end_job(job, row, JobState.FAILED, error=f"{failed.title}: {failed.error}")
    elif (advance := JOB_TYPES[job.type].advance) and (result := advance(job)) is not None:
        end_job(job, row, JobState.DONE, progress=1, result=result)


@transaction.atomic
def cancel_job(actor: Staff, job: Job) -> None:
    """Cancel a job. A running one notices at its next heartbeat, and its result is no longer accepted."""
    if not job.can_be_cancelled:
        raise Conflict("not_cancellable", "This job cannot be cancelled, because what it has begun cannot be undone.")
    if not end_job(job, Job.objects.filter(pk=job.pk, state__in=UNFINISHED), JobState.CANCELLED):
        raise Conflict("finished", "This job has already ended.")
    audit(actor, "job.cancel", job.project, job=job.pk)

"""Claiming and running a job, and the two Celery tasks that workers serve."""

import logging

from celery import shared_task
from django.db import IntegrityError, InterfaceError, OperationalError, connection, transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from jobs.actions import advance_job, end_job
from jobs.context import JobContext, JobFailed, JobHandedOver, JobRevoked
from jobs.models import UNFINISHED, Job, JobState
from jobs.recovery import record_sweep, recover_jobs
from jobs.registry import JOB_TYPES
from projects.errors import is_full_disk

logger = logging.getLogger(__name__)


def claim_job(job_id: int) -> Job | None:
    """Take the job if it is queued and its turn has come. A second delivery of its id finds nothing to take."""
    earlier = Job.objects.filter(project=OuterRef("project"), in_order=True, state__in=UNFINISHED, id__lt=job_id)
    ready = Job.objects.filter(Q(in_order=False) | ~Exists(earlier), pk=job_id, state=JobState.QUEUED)
    now = timezone.now()
    try:
        with transaction.atomic():
            if ready.update(state=JobState.RUNNING, attempt=F("attempt") + 1, started_at=now, heartbeat_at=now):
                return Job.objects.select_related("project").get(pk=job_id)
    except IntegrityError:
        # A job with a later id was committed first and is running; it wakes this one when it ends.
        pass
    return None


def run_job(job_id: int) -> None:
    job = claim_job(job_id)
    if job is None:
        return
    context = JobContext(job)
    try:
        with context.heartbeat():
            if job.parent_id:
                advance_job(job.parent_id)
            result = JOB_TYPES[job.type].run(context)
        end_job(job, context.current_attempt(), JobState.DONE, progress=1, result=result)
    except JobHandedOver:
        context.current_attempt().update(heartbeat_at=None)
        advance_job(job.pk)
    except JobRevoked:
        logger.info("Job %s was cancelled or taken over", job.pk)
    except JobFailed as failure:
        end_job(job, context.current_attempt(), JobState.FAILED, error=_storable(str(failure)))
    except Exception as error:
        logger.exception("Job %s failed", job.pk, extra={"fields": {"job": job.pk, "type": job.type}})
        if is_full_disk(error):
            cause = "The server's disk is full. Make room, and start this again."
        elif _lost_the_database(error):
            # Its heartbeat has stopped, so the sweep starts it again.
            return
        else:
            cause = f"An unexpected error stopped the job: {type(error).__name__}: {error}"
        end_job(job, context.current_attempt(), JobState.FAILED, error=_storable(cause))


def _lost_the_database(error: Exception) -> bool:
    if connection.vendor != "postgresql" or not isinstance(error, OperationalError | InterfaceError):
        return False
    # No code means that no server answered; these are a broken connection and a server that is stopping or starting.
    return (getattr(error.__cause__, "sqlstate", None) or "08").startswith(("08", "57P"))


def _storable(text: str) -> str:
    # A cause may quote a user's file, and PostgreSQL refuses NUL and lone surrogates.
    return text[:4000].replace("\0", "").encode(errors="replace").decode()


@shared_task(name="jobs.run")
def run(job_id: int) -> None:
    run_job(job_id)


@shared_task(name="jobs.sweep")
def sweep() -> None:
    recover_jobs()
    record_sweep()

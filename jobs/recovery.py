"""Retrying jobs whose message or worker was lost, and recording that this sweep has run."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from jobs.actions import advance_job, end_job, jobs_waiting_for_parts, publish
from jobs.models import Job, JobState, Sweep

# Not every sweep is recorded, so that an idle server leaves its disk alone.
SWEEP_RECORD_INTERVAL = timedelta(seconds=30)
MAX_ATTEMPTS = 3


def recover_jobs() -> None:
    now = timezone.now()
    cutoff = now - timedelta(seconds=settings.JOB_TIMEOUT_SECONDS)

    silent = Job.objects.filter(state=JobState.RUNNING, heartbeat_at__lt=cutoff)
    for job in silent:
        still_silent = silent.filter(pk=job.pk, attempt=job.attempt)
        if job.attempt >= MAX_ATTEMPTS:
            cause = f"The job was cut off {job.attempt} times: the server was stopped, or ran out of memory."
            end_job(job, still_silent, JobState.FAILED, error=cause)
        elif still_silent.update(state=JobState.QUEUED, progress=0, message="Starting again", published_at=now):
            publish(job)

    for job in Job.objects.filter(state=JobState.QUEUED, published_at__lt=cutoff).order_by("id"):
        Job.objects.filter(pk=job.pk).update(published_at=now)
        publish(job)

    # A worker may have died between ending a part and telling its parent.
    for job_id in jobs_waiting_for_parts().values_list("pk", flat=True):
        advance_job(job_id)


def last_sweep() -> datetime | None:
    return Sweep.objects.values_list("at", flat=True).first()


def record_sweep() -> None:
    now, last = timezone.now(), last_sweep()
    if last is None or now - last > SWEEP_RECORD_INTERVAL:
        Sweep.objects.update_or_create(pk=1, defaults={"at": now})

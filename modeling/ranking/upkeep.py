"""Saying what a ranking waits for, and deleting rankings: after an hour, and on an erasure, a hold or a deletion."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from crowd.models import ErasureKind
from crowd.privacy.erasure import Eraser, Scope
from formats.plurals import pluralise
from jobs.actions import end_job
from jobs.context import JobContext
from jobs.deletion import unfinished_job_obstacles
from jobs.models import UNFINISHED, Job, JobState
from modeling.models import Run
from modeling.ranking.job import forget_question, rankings
from releases.eraser import stop_jobs
from releases.holds import holds_on

# How long a ranking may stay unfinished, and how long an ended one is kept.
LIFETIME = timedelta(hours=1)
# A ranker that is running takes its next job within a second or two.
_LONGEST_PAUSE = timedelta(seconds=15)
_NO_RANKER = "Waiting for the ranker process, which seems to be stopped. The operator runs it with deixis start ranker"


def explain_waits() -> None:
    """Put what each queued ranking waits for into its job's message."""
    unfinished = list(rankings().filter(state__in=UNFINISHED).order_by("id").values_list("pk", "state", "message"))
    is_stalled = bool(unfinished) and _is_stalled()
    for ahead, (pk, state, old) in enumerate(unfinished):
        waiting = f"Waiting for {pluralise(ahead, 'earlier ranking')}" if ahead else "Waiting for the ranker process"
        message = _NO_RANKER if is_stalled else waiting
        if state == JobState.QUEUED and message != old:
            Job.objects.filter(pk=pk, state=JobState.QUEUED).update(message=message)


def _is_stalled() -> bool:
    lately = timezone.now() - _LONGEST_PAUSE
    has_waited = rankings().filter(state=JobState.QUEUED, created_at__lt=lately).exists()
    return has_waited and not rankings().filter(heartbeat_at__gte=lately).exists()


def sweep_rankings() -> None:
    if not rankings().exists():
        return
    long_ago = timezone.now() - LIFETIME
    overdue = rankings().filter(state__in=UNFINISHED, created_at__lt=long_ago)
    for job in overdue:
        cause = "It was not done within an hour. Ask the operator whether the ranker process is running."
        end_job(job, overdue.filter(pk=job.pk), JobState.FAILED, error=cause)
    done = rankings().filter(state=JobState.DONE)
    tried = set(done.values_list("parameters__run", flat=True))
    runs = Run.objects.filter(pk__in=tried).select_related("release", "source__release").defer("log", "losses")
    # A result may quote the release's test questions.
    withheld = tried - {run.pk for run in runs if not any(map(holds_on, run.releases))}
    _delete(rankings().filter(Q(finished_at__lt=long_ago) | Q(state=JobState.DONE, parameters__run__in=withheld)))
    # A process may have been killed between ending a job and tidying up after it.
    for job in rankings().exclude(state__in=UNFINISHED).filter(parameters__has_key="question"):
        forget_question(job)
    explain_waits()


def _delete(ended: QuerySet[Job]) -> None:
    for job in ended.defer("result"):
        forget_question(job)
        job.delete()


def _erase(context: JobContext, scope: Scope) -> None:
    """Drop all of the project's rankings, since any may quote what is erased, and each is quickly made again."""
    jobs = rankings().filter(pk__in=list(rankings().filter(project=scope.project).values_list("pk", flat=True)))
    stop_jobs(list(jobs.values_list("pk", flat=True)))
    _delete(jobs.filter(state=JobState.DONE))
    # The others stay without their questions, so that whoever waits for one can read why it ended.
    for job in jobs:
        forget_question(job)


def rankings_needing_run(run: Run) -> Iterator[str]:
    yield from unfinished_job_obstacles(rankings().filter(parameters__run=run.pk))


RANKINGS_ERASER = Eraser("rankings", ErasureKind.values, _erase)

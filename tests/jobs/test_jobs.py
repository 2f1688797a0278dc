import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs import actions
from jobs.actions import cancel_job, enqueue
from jobs.context import JobFailed
from jobs.models import Job
from jobs.recovery import recover_jobs
from jobs.registry import JOB_TYPES, JobType
from jobs.runner import claim_job, run_job
from projects.models import Project, Staff
from testkit.polling import eventually
from tests.support.races import at_once


@pytest.fixture
def start(lab, monkeypatch):
    """Queues a job that runs the given function."""

    def start(run, in_order=True):
        job_type = JobType(f"test_{len(JOB_TYPES)}", run, in_order=in_order)
        monkeypatch.setitem(JOB_TYPES, job_type.name, job_type)
        return enqueue(Staff.objects.get(), Project.objects.get(), job_type, "A test").pk

    return start


def row(job_id):
    return Job.objects.get(pk=job_id)


def an_hour_passes():
    long_ago = timezone.now() - timedelta(hours=1)
    Job.objects.update(heartbeat_at=long_ago, published_at=long_ago)


def test_an_id_delivered_during_and_after_its_run_gives_one_run_and_one_result(start, transactional_db):
    runs, others_returned = [], threading.Semaphore(0)

    def run(context):
        runs.append(context.job.attempt)
        assert all(others_returned.acquire(timeout=30) for _ in range(5))
        return {"runs": len(runs)}

    def deliver(job_id):
        run_job(job_id)
        others_returned.release()

    job = start(run)
    at_once(deliver, [job] * 6)
    run_job(job)
    assert (runs, row(job).state, row(job).result) == ([1], "done", {"runs": 1})


def test_progress_shows_and_cancelling_stops_a_running_job(start, transactional_db):
    def run(context):
        eventually(lambda: context.progress(0.4, "Part way"))

    def cancel():
        eventually(lambda: (row(job).progress, row(job).message) == (0.4, "Part way"))
        cancel_job(Staff.objects.get(), row(job))

    job = start(run)
    at_once(lambda step: step(), [lambda: run_job(job), cancel])
    assert (row(job).state, row(job).error) == ("cancelled", "")


def test_an_attempt_that_was_given_up_for_dead_cannot_write(start):
    written = []

    def run(context):
        if context.job.attempt == 1:
            an_hour_passes()
            recover_jobs()
            run_job(context.job.pk)
        with context.commit():
            written.append(context.job.attempt)
        return {"attempt": context.job.attempt}

    job = start(run)
    run_job(job)
    assert (written, row(job).result) == ([2], {"attempt": 2})


def test_a_job_that_keeps_dying_fails_with_a_cause(start):
    job = start(lambda context: {})
    for _ in range(3):
        assert claim_job(job)
        an_hour_passes()
        recover_jobs()
    assert (row(job).state, "cut off 3 times" in row(job).error) == ("failed", True)


def test_a_job_outlives_a_broker_that_is_down(start, monkeypatch):
    sent = []

    def send_task(name, arguments, **options):
        sent.append(arguments)
        if len(sent) == 1:
            raise ConnectionError

    monkeypatch.setattr(actions.current_app._get_current_object(), "send_task", send_task)
    job = start(lambda context: {})
    an_hour_passes()
    recover_jobs()
    assert sent == [[job], [job]]


def test_a_projects_data_jobs_run_in_the_order_asked(start):
    first, second, free = start(lambda context: {}), start(lambda context: {}), start(lambda context: {}, False)
    for job in (second, free, first):
        run_job(job)
    assert [row(job).state for job in (first, second, free)] == ["done", "queued", "done"]
    run_job(second)
    assert row(second).state == "done"


@pytest.mark.parametrize(
    ("error", "shown"), [(JobFailed("Line 3\0 is odd."), "Line 3 is odd."), (KeyError("k"), "KeyError")]
)
def test_a_failure_is_stored_with_its_cause(start, error, shown):
    def run(context):
        raise error

    job = start(run)
    run_job(job)
    assert (row(job).state, shown in row(job).error) == ("failed", True)

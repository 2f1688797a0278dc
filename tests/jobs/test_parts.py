"""A job that waits for parts, with parts that cost nothing."""

import pytest

from jobs.actions import advance_job, enqueue, enqueue_part
from jobs.context import JobFailed, JobHandedOver
from jobs.models import Job
from jobs.recovery import recover_jobs
from jobs.registry import JOB_TYPES, JobType
from jobs.runner import claim_job, run_job
from projects.models import Project, Staff
from tests.support.races import at_once


def hand_over(context):
    raise JobHandedOver


def do_part(context):
    if context.job.parameters.get("fault"):
        raise JobFailed(context.job.parameters["fault"])
    return {}


def advance(job):
    for number in range(job.parts.count(), 3):
        enqueue_part(job, JOB_TYPES["part"], f"Part {number}")
    return None if job.parts.exclude(state="done").exists() else {"parts": job.parts.count()}


@pytest.fixture
def whole(lab, monkeypatch):
    monkeypatch.setitem(JOB_TYPES, "whole", JobType("whole", hand_over, in_order=False, advance=advance))
    monkeypatch.setitem(JOB_TYPES, "part", JobType("part", do_part, in_order=False))
    job = enqueue(Staff.objects.get(), Project.objects.get(), JOB_TYPES["whole"], "Whole")
    run_job(job.pk)
    return job


def part_ids(job):
    return list(job.parts.order_by("id").values_list("pk", flat=True))


def test_parts_delivered_twice_at_once_run_once_and_end_the_whole(lab, whole, transactional_db):
    assert [(job["id"], job["state"]) for job in lab.api.get("jobs/")["results"]] == [(whole.pk, "running")]
    at_once(run_job, [whole.pk, *part_ids(whole) * 2])
    assert lab.api.get(f"jobs/{whole.pk}/")["result"] == {"parts": 3}
    assert set(Job.objects.values_list("state", "attempt")) == {("done", 1)}


def test_a_failed_part_fails_the_whole_with_its_cause_and_stops_the_others(lab, whole):
    running, failing, _ = part_ids(whole)
    claim_job(running)
    Job.objects.filter(pk=failing).update(parameters={"fault": "The disk is full."})
    run_job(failing)
    assert lab.wait({"job": whole.pk}, "failed")["error"] == "Part 1: The disk is full."
    assert [part.state for part in whole.parts.order_by("id")] == ["cancelled", "failed", "cancelled"]


def test_cancelling_while_parts_are_being_added_leaves_none_unfinished(lab, whole, transactional_db):
    whole.parts.all().delete()
    at_once(lambda act: act(), [lambda: advance_job(whole.pk), lambda: lab.api.post(f"jobs/{whole.pk}/cancel/")])
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}


def test_the_sweep_leaves_a_waiting_job_alone_but_tells_it_of_parts_that_ended_unheard(lab, whole, settings):
    settings.JOB_TIMEOUT_SECONDS = 0
    recover_jobs()
    assert lab.api.get(f"jobs/{whole.pk}/")["state"] == "running"
    whole.parts.update(state="done")
    recover_jobs()
    assert lab.api.get(f"jobs/{whole.pk}/")["state"] == "done"

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import transaction
from django.utils import timezone

from crowd.privacy.withdrawal import withdraw
from crowd.tasks import sweep
from crowd.workers.pausing import pause_worker
from jobs import registry
from jobs.actions import cancel_job, end_job, enqueue, enqueue_part, run_again
from jobs.context import JobFailed, JobHandedOver
from jobs.models import Job, JobState
from jobs.registry import JOB_TYPES, JobType
from jobs.runner import run_job
from testkit import files
from tests.support.races import at_once
from webhooks.events import record_finished_batches
from webhooks.models import Event


def events(lab, event_type):
    """Return the ids in the project's events of one type, oldest first."""
    found = lab.api.get(f"events/?project={lab.project}&type={event_type}")["results"][::-1]
    assert all(event["data"].pop("project") == lab.project for event in found)
    return [event["data"] for event in found]


def finished(lab):
    sweep()
    return [data["batch"] for data in events(lab, "batch.finished")]


@pytest.fixture
def job_type(monkeypatch):
    def register(run, **options):
        made = JobType(f"test_{len(JOB_TYPES)}", run, in_order=False, **options)
        monkeypatch.setitem(JOB_TYPES, made.name, made)
        return made

    return register


def fail(context):
    raise JobFailed("Row 3 says something private.")


def test_a_batch_finishes_once_and_again_only_by_a_new_answer(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    first = worker.answer(batch)
    in_hand = worker.claim(batch)["lease"]
    assert finished(lab) == []
    worker.submit(in_hand, {"text": "Is that the last one?"})
    assert finished(lab) == finished(lab) == [batch]

    review = lab.api.post(f"answers/{first}/decision/", {"verdict": "reject", "replace": True})["review"]
    assert (lab.slots(batch)["open"], finished(lab)) == (1, [batch])
    lab.api.post(f"reviews/{review}/undo/")
    assert (lab.slots(batch)["open"], finished(lab)) == (0, [batch])

    # No sweep sees it unfinished.
    lab.api.post(f"answers/{first}/decision/", {"verdict": "reject", "replace": True})
    lab.worker().answer(batch)
    assert finished(lab) == [batch, batch]
    lab.api.post(f"batches/{batch}/close/")
    assert finished(lab) == [batch, batch]


def test_a_follower_finishes_only_once_nothing_more_can_reach_it(lab):
    lines, (writer, responder) = lab.batch(pictures=2), lab.workers(2)
    replies = lab.batch("response", follows=lines, answers_per_item=1)
    writer.answer(lines)
    responder.work_through(replies)
    assert finished(lab) == []
    writer.answer(lines)
    assert finished(lab) == [lines]
    responder.work_through(replies)
    assert finished(lab) == [lines, replies]


def test_closing_finishes_nothing_but_the_last_item_in_hand_does(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    lab.batch("response")
    worker.answer(batch)
    lab.api.post(f"batches/{batch}/close/")
    assert finished(lab) == []
    lab.open(batch)
    in_hand = worker.claim(batch)["lease"]
    assert finished(lab) == []
    lab.api.post(f"batches/{batch}/close/")
    worker.submit(in_hand, {"text": "Just in time?"})
    assert finished(lab) == [batch]


def test_a_closed_batch_does_not_finish_by_losing_its_items_to_another(lab):
    batch = lab.batch(pictures=2)
    lab.worker().answer(batch)
    lab.api.post(f"batches/{batch}/close/")
    sweep()
    lab.batch()
    assert (lab.slots(batch)["open"], finished(lab)) == (0, [])


def test_sweeps_that_overlap_record_one_finish(lab, transactional_db):
    lab.worker().answer(batch := lab.batch(pictures=1))
    at_once(lambda _: record_finished_batches(), range(4))
    assert finished(lab) == [batch]


def test_an_upgrade_announces_no_batch_that_had_finished(lab):
    old, worker = lab.batch(pictures=1), lab.worker()
    lab.import_pictures(2, first=1)
    under_way = lab.batch()
    worker.answer(old), worker.answer(under_way)
    import_module("webhooks.migrations.0002_batches_that_had_finished").note_idle_batches(apps, None)
    worker.answer(under_way)
    assert finished(lab) == [under_way]


def test_a_failed_job_is_one_event_however_it_fails(lab, owner, project, job_type):
    def hand_over(context):
        enqueue_part(context.job, job_type(fail), "A part")
        raise JobHandedOver

    repeated = enqueue(owner, project, job_type(fail), "Fails twice")
    run_job(repeated.pk)
    run_again(repeated)
    run_job(repeated.pk)
    parent = enqueue(owner, project, job_type(hand_over, advance=lambda job: None), "Has a part")
    run_job(parent.pk)
    run_job(parent.parts.get().pk)
    cancel_job(owner, enqueue(owner, project, job_type(fail), "Cancelled"))
    run_job(enqueue(owner, project, job_type(lambda context: {}), "Succeeds").pk)
    assert events(lab, "job.failed") == [{"job": repeated.pk}, {"job": parent.pk}]
    assert Event.objects.count() == 2


def test_a_run_finishes_or_its_job_fails(lab):
    lab.import_dialogue(files.dialogue(24))
    release = lab.release()
    runs = [lab.api.post("runs/", {"release": release, "task": "verbal"}) for _ in range(2)]
    for run, state in zip(runs, (JobState.DONE, JobState.FAILED), strict=True):
        end_job(Job.objects.get(pk=run["job"]), Job.objects.filter(pk=run["job"]), state)
    done, failed = ({"run": run["id"], "release": release, "job": run["job"]} for run in runs)
    assert (events(lab, "run.finished"), events(lab, "job.failed")) == ([done], [failed])


def test_an_event_and_its_cause_are_stored_together_or_not_at_all(lab, owner, project, job_type, monkeypatch):
    worker = lab.worker()
    with transaction.atomic():
        pause_worker(owner, project, worker.id, "")
        assert Event.objects.count() == 1
        transaction.set_rollback(True)
    job = enqueue(owner, project, job_type(fail), "A job")
    monkeypatch.setattr("jobs.actions.END_LISTENERS", [*registry.END_LISTENERS, lambda job, state: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        run_job(job.pk)
    assert (Job.objects.get(pk=job.pk).state, Event.objects.count()) == ("running", 0)


def test_each_pause_is_one_event(lab, cause_event):
    worker = cause_event()
    path = f"projects/{lab.project}/ranking/{worker}"
    lab.api.post(f"{path}/pause/", {"reason": "A better reason"})
    assert events(lab, "worker.paused") == [{"worker": worker}]
    lab.api.post(f"{path}/resume/")
    lab.api.post(f"{path}/pause/")
    assert events(lab, "worker.paused") == [{"worker": worker}] * 2


def test_a_withdrawal_is_told_once_to_the_workers_projects_and_no_other(lab, stranger, transactional_db):
    second, worker = lab.another_project(), lab.worker("Ida Voss")
    at_once(lambda _: withdraw(None, worker.id), range(3))
    sweep()
    assert lab.api.get(f"workers/{worker.id}/withdrawal/")["erased_at"]
    told = [events(one, "worker.withdrawn") for one in (lab, second, stranger)]
    assert told == [[{"worker": worker.id}], [{"worker": worker.id}], []]


def test_old_events_are_pruned_with_their_deliveries(lab, add_webhook, cause_event):
    add_webhook(paused=True)
    old, recent = cause_event(), cause_event()
    sweep()
    for worker, days in ((old, 31), (recent, 29)):
        Event.objects.filter(data__worker=worker).update(created_at=timezone.now() - timedelta(days=days))
    sweep()
    assert (events(lab, "worker.paused"), lab.api.get("deliveries/")["count"]) == ([{"worker": recent}], 1)

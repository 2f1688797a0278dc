from datetime import UTC, datetime, timedelta

from django.db.models import F
from django.utils import timezone

from crowd.models import Answer, Batch, Lease, LedgerEntry, Seat
from crowd.tasks import sweep
from crowd.work.eligibility import end_of_day
from tests.support.leases import let_leases_run_out
from tests.support.races import at_once


def change(lab, batch, expect=200, **settings):
    return lab.api.call("PATCH", f"batches/{batch}/", settings, expect)


def test_no_work_a_cap_a_whitelist_and_a_pause_are_four_messages(lab):
    worker = lab.worker()
    capped = lab.batch(pictures=2, max_answers_per_worker=1)
    worker.answer(capped)
    paused = lab.batch()
    lab.api.post(f"batches/{paused}/pause/")
    refusals = [worker.claim(batch) for batch in (lab.batch(), capped, paused)]
    refusals.append(worker.claim(lab.batch(whitelist=lab.whitelist()), 403))
    assert [one["reason"] for one in refusals] == ["no_work", "cap_reached", "paused", "not_admitted"]
    assert len({one["detail"] for one in refusals}) == 4


def test_an_expired_lease_does_not_count_and_a_raised_cap_applies_at_once(lab):
    batch, worker = lab.batch(pictures=5, max_answers_per_worker=2), lab.worker()
    worker.claim(batch)
    let_leases_run_out()
    sweep()
    assert (len(worker.work_through(batch)), worker.claim(batch)["reason"]) == (2, "cap_reached")
    change(lab, batch, max_answers_per_worker=3)
    assert len(worker.work_through(batch)) == 1


def test_a_late_submit_cannot_pass_the_cap(lab):
    batch, worker = lab.batch(pictures=3, max_answers_per_worker=1), lab.worker()
    abandoned = worker.claim(batch)["lease"]
    let_leases_run_out()
    sweep()
    worker.answer(batch)
    assert "as many answers as one person may" in worker.submit(abandoned, {"text": "Am I too late?"}, 409)["detail"]


def test_a_submit_sent_twice_at_once_and_again_is_one_answer_and_one_earning(lab, transactional_db):
    batch, worker = lab.batch(pictures=1, rate=12), lab.worker()
    path, body = f"leases/{worker.claim(batch)['lease']}/submit/", {"answer": {"text": "Is that the first?"}}
    at_once(lambda _: worker.api.as_holder_of(worker.api.token).post(path, body), range(6))
    worker.api.request("POST", path, json={"answer": {"text": "Or is it this one?"}})
    assert [answer.data for answer in Answer.objects.all()] == [body["answer"]]
    assert list(LedgerEntry.objects.values_list("kind", "amount")) == [("earning", 12)]


def test_a_daily_cap_counts_the_whole_project_and_ends_with_the_day(lab):
    one, other = (lab.batch(pictures=6, max_items=3, max_answers_per_day=4) for _ in range(2))
    worker = lab.worker()
    assert [len(worker.work_through(batch)) for batch in (one, other)] == [3, 1]
    refusal = worker.claim(other)
    assert refusal["reason"] == "daily_cap_reached"
    assert datetime.fromisoformat(refusal["retry_at"]) > timezone.now()
    Seat.objects.update(day_ends_at=timezone.now())
    assert len(worker.work_through(other)) == 2


def test_a_day_ends_at_the_projects_midnight():
    evening = datetime(2026, 3, 7, 20, tzinfo=UTC)
    assert end_of_day(evening, "Asia/Tokyo") == datetime(2026, 3, 8, 15, tzinfo=UTC)
    assert end_of_day(evening + timedelta(days=1), "America/New_York") == datetime(2026, 3, 9, 4, tzinfo=UTC)


def test_minutes_a_day_stop_the_next_item_not_the_one_in_hand(lab):
    batch, worker = lab.batch(pictures=4, max_minutes_per_day=3), lab.worker()
    for _ in range(2):
        assert worker.claim(batch)["lease"]
        Lease.objects.filter(state="active").update(started_at=F("started_at") - timedelta(seconds=100))
        worker.answer(batch)
    assert worker.claim(batch)["reason"] == "daily_time_reached"


def test_instalments_come_on_schedule_and_missed_ones_are_not_made_up(lab, transactional_db):
    batch, worker = lab.batch(pictures=7, instalment_items=2, instalment_minutes=60), lab.worker()
    assert len(worker.work_through(batch)) == 2
    sweep()
    refusal = worker.claim(batch)
    assert (refusal["reason"], lab.slots(batch)["scheduled"], lab.slots(batch)["complete"]) == (
        "next_instalment",
        5,
        False,
    )
    due = datetime.fromisoformat(refusal["retry_at"])
    Batch.objects.update(next_instalment_at=F("next_instalment_at") - timedelta(hours=5))
    at_once(lambda _: sweep(), range(4))
    assert len(worker.work_through(batch)) == 2
    assert datetime.fromisoformat(worker.claim(batch)["retry_at"]) == due
    change(lab, batch, instalment_items=None)
    assert (len(worker.work_through(batch)), lab.slots(batch)["complete"]) == (3, True)


def test_the_first_instalment_can_wait_for_a_set_time(lab):
    start = timezone.now() + timedelta(days=1)
    batch, worker = lab.batch(pictures=2, instalment_items=1, next_instalment_at=start), lab.worker()
    assert worker.claim(batch)["reason"] == "next_instalment"
    change(lab, batch, next_instalment_at=timezone.now().isoformat())
    sweep()
    assert len(worker.work_through(batch)) == 1

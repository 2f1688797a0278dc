import random
import statistics
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.utils import timezone

from crowd.counters import update_counters
from crowd.dashboard.answer_stats import answer_times_of, answer_times_of_batch, count_since
from crowd.models import Answer, Batch
from crowd.work.screening import screen_new_answers
from testkit import files
from tests.support.console import signed_in
from tests.support.pay import adjust, backdate, change, decide, work


def dashboard(lab, batch):
    return lab.api.get(f"batches/{batch}/dashboard/")


def outlook(lab, batch):
    finish = dashboard(lab, batch)["finish"]
    assert (finish["at"] is not None) == (finish["outlook"] in ("estimated", "done"))
    return finish["outlook"]


def hours_until(moment):
    return (datetime.fromisoformat(moment) - timezone.now()) / timedelta(hours=1)


def test_the_wage_is_the_median_workers_and_the_named_rate_is_the_least_that_meets_the_floor(lab):
    change(lab, wage_floor=1000)
    batch, (fast, middling, slow) = lab.batch(pictures=10, rate=10), lab.workers(3)
    work(fast, batch, *[5] * 6)
    work(middling, batch, 30, 90)
    (rejected, _) = work(slow, batch, 100, 140)
    assert dashboard(lab, batch)["wage"] == {
        **{"hourly": 600, "floor": 1000, "below_floor": True},
        **{"workers": 3, "workers_below_floor": 2, "rate_for_floor": 17},
    }
    decide(lab, [rejected], "reject")
    adjust(lab, "bonuses", [middling], 20, batch=batch)
    adjust(lab, "bonuses", [middling, lab.worker()], 10)
    own = lab.api.get(f"projects/{lab.project}/workers/{slow.id}/dashboard/")
    project = lab.api.get(f"projects/{lab.project}/dashboard/")
    assert [one["wage"]["hourly"] for one in (own, dashboard(lab, batch), project)] == [150, 1200, 1500]
    assert (project["cost"]["so_far"], project["batches"][0]["cost"]["so_far"]) == (130, 110)
    change(lab, wage_floor=1200)
    assert not dashboard(lab, batch)["wage"]["below_floor"]


def test_acceptance_tells_five_states_apart(lab):
    batch, worker = lab.batch(pictures=9), lab.worker()
    answers = work(worker, batch, *[1] * 5)
    lab.api.call("PATCH", f"batches/{batch}/", {"hold_for_review": True})
    held = work(worker, batch, *[1] * 4)
    for ids, verdict in [(answers[:2] + held[:1], "accept"), (answers[2:3], "exclude"), (held[1:3], "reject")]:
        decide(lab, ids, verdict)
    expected = {"accepted": 3, "excluded": 1, "rejected": 2, "unreviewed": 2, "held": 1, "rate": 0.5}
    assert dashboard(lab, batch)["acceptance"] == expected
    work(worker, lab.another_project().batch(pictures=1), 50)
    own = lab.api.get(f"projects/{lab.project}/workers/{worker.id}/dashboard/")
    assert (own["acceptance"], own["answers"], own["seconds"]) == (expected, 9, 9)
    assert [(one["batch"], one["acceptance"]) for one in own["batches"]] == [(batch, expected)]


def test_the_median_time_is_exact(lab):
    batch, chance = Batch.objects.get(pk=lab.batch(pictures=6)), random.Random(0)
    ids = work(lab.worker(), batch.pk, *[1] * 6)
    for number in range(40):
        times = [0, 2, 5, 600, 9000, chance.uniform(0, 50), *(chance.uniform(4.9, 5.2) for _ in range(4))]
        seconds = chance.choices(times, k=chance.randint(1, 6))
        for answer, spent in zip(ids, seconds + [None] * 6, strict=False):
            Answer.objects.filter(pk=answer).update(seconds=spent)
        if number % 3 == 2:
            update_counters()
        for times in (answer_times_of(Answer.objects.all()), answer_times_of_batch(batch)):
            assert times.median == pytest.approx(statistics.median(seconds))
            for one in times.histogram:
                assert one.answers == sum(one.start <= spent < (one.end or 1e9) for spent in seconds)


def test_answers_are_counted_from_any_moment(lab):
    batch, chance = Batch.objects.get(pk=lab.batch(pictures=8)), random.Random(0)
    ids = work(lab.worker(), batch.pk, *[1] * 8)

    def some_moment():
        hour, minute, second = chance.choice([0, 1, 5]), chance.choice([0, 1, 59]), chance.choice([0, 0.5, 59.9999])
        return datetime(2024, 3, 1, hour, minute, tzinfo=UTC) + timedelta(seconds=second)

    for number in range(12):
        times, moments = [some_moment() for _ in ids], [some_moment() for _ in range(6)]
        for answer, moment in zip(ids, times, strict=True):
            Answer.objects.filter(pk=answer).update(created_at=moment)
        if number % 3 == 2:
            update_counters()
        assert count_since(batch, moments) == [sum(one >= moment for one in times) for moment in moments]


@pytest.mark.parametrize(
    ("zone", "moments", "minutes", "expected"),
    [
        # Berlin's 31 March had 23 hours.
        (
            "Europe/Berlin",
            ["03-28T12:00", "03-30T23:30", "03-31T21:59", "03-31T22:00"],
            24 * 60,
            {"2024-03-28T00:00:00+01:00": 1, "2024-03-31T00:00:00+01:00": 2, "2024-04-01T00:00:00+02:00": 1},
        ),
        (
            "Asia/Kolkata",
            ["03-01T00:29", "03-01T00:30", "03-01T01:29", "03-01T20:00"],
            60,
            {"2024-03-01T05:00:00+05:30": 1, "2024-03-01T06:00:00+05:30": 2, "2024-03-02T01:00:00+05:30": 1},
        ),
        # Its 2 o'clock came twice.
        (
            "Europe/Berlin",
            ["10-27T00:30", "10-27T01:30", "10-27T01:40", "10-27T20:00"],
            60,
            {"2024-10-27T02:00:00+02:00": 1, "2024-10-27T02:00:00+01:00": 2, "2024-10-27T21:00:00+01:00": 1},
        ),
    ],
)
def test_periods_follow_the_projects_clock(lab, zone, moments, minutes, expected):
    change(lab, time_zone=zone)
    batch = lab.batch(pictures=4)
    for answer, moment in zip(work(lab.worker(), batch, 1, 1, 1, 1), moments, strict=True):
        Answer.objects.filter(pk=answer).update(created_at=datetime.fromisoformat(f"2024-{moment}").replace(tzinfo=UTC))
    timeline = dashboard(lab, batch)["answers_over_time"]
    assert timeline["minutes"] == minutes
    assert {one["start"]: one["answers"] for one in timeline["periods"] if one["answers"]} == expected


def test_the_finish_is_given_only_when_it_can_be_told(lab):
    batch, worker = lab.draft_batch()["id"], lab.worker()
    assert outlook(lab, batch) == "draft"
    lab.open(batch)
    assert outlook(lab, batch) == "no_items"
    lab.import_pictures(18)
    lab.open(batch)
    answers = work(worker, batch, *[1] * 4)
    assert outlook(lab, batch) == "too_few_answers"
    answers += work(worker, batch, 1, 1)
    backdate(answers, minutes=30)
    assert hours_until(dashboard(lab, batch)["finish"]["at"]) == pytest.approx(1, rel=0.1)
    backdate(answers, hours=12)
    assert hours_until(dashboard(lab, batch)["finish"]["at"]) == pytest.approx(24, rel=0.01)
    backdate(answers, days=400)
    assert outlook(lab, batch) == "stalled"
    assert len(dashboard(lab, batch)["answers_over_time"]["periods"]) <= 48
    lab.api.post(f"batches/{batch}/pause/")
    assert outlook(lab, batch) == "paused"
    lab.open(batch)
    backdate(answers + work(worker, batch, *[1] * 11), hours=2)
    assert outlook(lab, batch) == "stalled"
    work(worker, batch, 1)
    assert outlook(lab, batch) == "done"


def test_instalments_hold_the_finish_back(lab):
    batch, worker = lab.batch(pictures=15, rate=10, instalment_items=6), lab.worker()
    work(worker, batch, *[1] * 5)
    assert hours_until(dashboard(lab, batch)["finish"]["at"]) == pytest.approx(48, rel=0.01)
    work(worker, batch, 1)
    figures = dashboard(lab, batch)
    assert (outlook(lab, batch), figures["cost"]["to_finish"]) == ("waiting_for_instalment", 90)
    assert hours_until(figures["finish"]["last_instalment_at"]) == pytest.approx(48, rel=0.01)
    assert "For the next instalment" in signed_in().get(f"/console/projects/{lab.project}/batches/{batch}/").text


def test_cost_to_finish_counts_drafts_leases_and_what_a_followed_batch_may_yield(lab):
    lab.import_pictures(5)
    source, (writer, holder) = lab.draft_batch(rate=10)["id"], lab.workers(2)
    assert dashboard(lab, source)["cost"] == {"so_far": 0, "to_finish": 50, "upstream": 0}
    assert lab.api.get(f"projects/{lab.project}/dashboard/")["cost"]["to_finish"] == 0
    lab.open(source)
    follower = lab.batch("response", follows=source, answers_per_item=2, rate=100)
    assert outlook(lab, follower) == "waiting_for_items"
    work(writer, source, 1, 1)
    holder.claim(source)
    assert dashboard(lab, follower)["cost"] == {"so_far": 0, "to_finish": 1000, "upstream": 1000}
    screen_new_answers(lab.project)
    assert lab.api.get(f"projects/{lab.project}/dashboard/")["cost"] == {
        "so_far": 20,
        "to_finish": 1030,
        "upstream": 600,
    }
    lab.api.post(f"batches/{source}/close/")
    assert [dashboard(lab, one)["cost"]["to_finish"] for one in (source, follower)] == [10, 600]
    Batch.objects.filter(pk=follower).update(max_items=2)
    assert dashboard(lab, follower)["cost"]["to_finish"] == 400


def test_a_batch_that_merges_its_answers_yields_one_item_for_several(lab):
    lab.import_file("photos", files.zipped({f"{number}.png": files.picture(number) for number in range(2)}))
    source = lab.draft_batch("gaze", answers_per_item=3)["id"]
    follower = lab.batch(follows=source, rate=10)
    assert dashboard(lab, follower)["cost"]["to_finish"] == 20
    lab.open(source)
    for worker in lab.workers(3):
        worker.answer(source, {"eye": [0.2, 0.2], "gaze": [0.6, 0.6]})
        assert dashboard(lab, follower)["cost"] == {"so_far": 0, "to_finish": 20, "upstream": 20}
    screen_new_answers(lab.project)
    assert dashboard(lab, follower)["cost"] == {"so_far": 0, "to_finish": 20, "upstream": 10}


def test_more_workers_and_answers_cost_no_more_queries(lab):
    batch, client = lab.batch(pictures=12, rate=5), signed_in()

    def queries_after_work_by(workers):
        for worker in workers:
            work(worker, batch, 3, 30)
        pages = ["", f"batches/{batch}/", f"workers/{worker.id}/", "pay/", "pay/ledger/", "pay/payouts/new/"]
        seen = []
        with connection.execute_wrapper(lambda run, *query: seen.append(query) or run(*query)):
            assert {client.get(f"/console/projects/{lab.project}/{page}").status_code for page in pages} == {200}
        return len(seen)

    assert queries_after_work_by(lab.workers(1)) == queries_after_work_by(lab.workers(4))

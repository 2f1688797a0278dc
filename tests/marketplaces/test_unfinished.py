"""Visits that their workers walk away from, and rewards that are still to come when they withdraw."""

from datetime import timedelta

import pytest
from django.utils import timezone

from crowd.dashboard.figures import worker_figures
from crowd.models import Answer, LedgerEntry, Worker
from crowd.review.decisions import decide
from crowd.tasks import sweep
from marketplaces.models import Visit
from projects.models import Project, Staff
from testkit.entrances import LinkEntrance, new_browser
from tests.marketplaces.support import ProlificStudy, payable_by_worker
from tests.support.console import Tab

YES = {"confirm": True}


def balance_in(lab, *names):
    (balance,) = lab.api.get(f"projects/{lab.project}/balances/")["results"]
    return tuple(balance[name] for name in names)


def test_an_abandoned_link_ends_a_day_after_its_time_limit(lab, task, prolific):
    study = ProlificStudy(lab, prolific, task.batch)
    partial = task.enter(task.links[0]).work(1)
    task.enter(task.links[1]).work(2)
    study.enter().work(1)
    Visit.objects.update(started_at=timezone.now() - timedelta(days=1, minutes=50))
    sweep()
    assert task.visits("outcome") == [("working",)] * 2 and payable_by_worker(lab) == {}
    Visit.objects.update(started_at=timezone.now() - timedelta(days=1, minutes=70))
    sweep()
    assert task.visits("outcome", "reward_state") == [("left", "unpaid"), ("completed", "pending")]
    assert study.visits("outcome") == [("working",)] and payable_by_worker(lab) == {partial.id: 10}


def test_withdrawing_in_the_middle_of_a_visit_frees_its_earnings(lab, task):
    visitor = task.enter(task.links[0]).work(1)
    visitor.api.post("me/withdrawal/", YES)
    sweep()
    assert task.visits("outcome", "reward_state") == [("stopped", "unpaid")] and payable_by_worker(lab) == {
        visitor.id: 10
    }


@pytest.mark.parametrize(("rate", "owed"), [(0, 100), (30, 100), (75, 150)])
def test_a_finished_visits_reward_is_owed_until_it_is_approved(lab, prolific, rate, owed):
    study = ProlificStudy(lab, prolific, lab.batch(pictures=4, answers_per_item=5, rate=rate))
    visitor = study.complete()
    assert visitor.api.post("me/withdrawal/", YES)["owed"] == {"USD": owed}
    sweep()
    study.run("approve")
    assert prolific.submissions[visitor.query["SESSION_ID"]]["status"] == "APPROVED"
    sweep()
    assert bool(Worker.objects.get().erased_at) == (owed == 100)


def test_a_reward_that_will_not_come_delays_no_erasure(lab, prolific):
    study = ProlificStudy(lab, prolific, lab.batch(pictures=4, answers_per_item=5))
    unfinished, rejected = study.enter().work(1), study.complete()
    prolific.set_status(rejected.query, "REJECTED")
    study.run("check")
    assert all(visitor.api.post("me/withdrawal/", YES)["erased_at"] for visitor in (unfinished, rejected))


@pytest.mark.parametrize(("rate", "owed", "shown"), [(0, 150, "$1.50"), (10, 150, "$1.50"), (70, 210, "$2.10")])
def test_every_page_and_route_gives_one_figure_for_what_is_owed(lab, rate, owed, shown):
    task = LinkEntrance(lab, lab.batch(pictures=3, rate=rate), answers_per_visit=1, reward=50)
    client = new_browser()
    for link in task.links[:3]:
        visitor = task.enter(link, client).work(1)
        visitor.finish()
    (earnings,) = visitor.api.get("me/record/")["earnings"]
    assert (earnings["earned"], earnings["to_be_paid"], earnings["owed"], earnings["rewards"]) == (*[owed] * 3, 150)
    assert visitor.api.get(f"batches/{task.batch}/progress/?terms=true")["terms"]["earned"] == owed
    assert visitor.api.get("me/withdrawal/")["owed"] == {"USD": owed}
    assert lab.api.get(f"workers/{visitor.id}/withdrawal/")["owed"] == {"USD": owed}
    (balance,) = lab.api.get(f"projects/{lab.project}/balances/")["results"]
    assert (balance["earned"], balance["reserved"], balance["payable"]) == (owed, owed, 0)
    assert lab.api.get(f"projects/{lab.project}/dashboard/")["cost"]["so_far"] == owed
    assert lab.api.get(f"batches/{task.batch}/dashboard/")["cost"]["so_far"] == owed
    figures = worker_figures(Project.objects.get(), Worker.objects.get())
    assert (figures.work.pay, figures.batches[0].work.pay) == (owed, owed)
    assert f"To be paid {shown}" in Tab(client, f"{visitor.link}record/").text
    assert f"{shown} has not been paid" in Tab(client, f"{visitor.link}withdraw/").text

    task.settle(paid=True)
    (earnings,) = visitor.api.get("me/record/")["earnings"]
    assert (earnings["earned"], earnings["paid"], earnings["owed"]) == (owed, 150, owed - 150)


def test_a_rejection_takes_nothing_from_a_reward_that_is_still_to_come(lab, task):
    visitor = task.complete(0)
    decide(Staff.objects.get(), Answer.objects.first(), "reject")
    (earnings,) = visitor.api.get("me/record/")["earnings"]
    assert (earnings["earned"], earnings["to_be_paid"], earnings["overpaid"]) == (10, 20, 10)
    assert visitor.api.get("me/withdrawal/")["owed"] == {"USD": 20}
    assert balance_in(lab, "earned", "reserved", "payable") == (10, 20, -10)
    record = Tab(visitor.browser, f"{visitor.link}record/").text
    assert "$0.10 will come off later earnings" in record and "You were paid more" not in record

    bonus = {"project_id": lab.project, "worker_id": visitor.id, "kind": "bonus", "currency": "USD"}
    LedgerEntry.objects.create(amount=30, **bonus)
    assert balance_in(lab, "reserved", "payable") == (20, payable_by_worker(lab)[visitor.id])
    totals = lab.api.get(f"projects/{lab.project}/dashboard/")["balances"]
    assert [totals[name] for name in ("earned", "reserved", "payable", "carried_forward")] == [40, 20, 30, -10]
    task.settle(paid=True)
    assert balance_in(lab, "earned", "paid", "payable") == (40, 20, 20)


def test_what_held_answers_earned_beyond_a_paid_reward_awaits_their_review(lab):
    task = LinkEntrance(lab, lab.batch(pictures=2, rate=40, hold_for_review=True), reward=50)
    visitor = task.complete(0)
    task.settle(paid=True)
    assert "Waiting for review $0.30 To be paid $0.00 Paid $0.50" in Tab(visitor.browser, f"{visitor.link}record/").text
    assert balance_in(lab, "held", "reserved", "payable") == (30, 0, 0) and payable_by_worker(lab) == {}
    for answer in Answer.objects.all():
        decide(Staff.objects.get(), answer, "accept")
    assert "Waiting for review $0.00 To be paid $0.30" in Tab(visitor.browser, f"{visitor.link}record/").text
    assert balance_in(lab, "held", "reserved", "payable") == (0, 0, 30)

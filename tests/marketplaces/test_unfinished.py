"""Visits that their workers walk away from, and rewards that are still to come when they withdraw."""

from datetime import timedelta

import pytest
from django.utils import timezone

from crowd.models import Worker
from crowd.tasks import sweep
from marketplaces.models import Visit
from tests.marketplaces.market import Study, payable

YES = {"confirm": True}


def test_an_abandoned_link_ends_a_day_after_its_time_limit(lab, task, prolific):
    study = Study(lab, prolific, task.batch)
    partial = task.enter(task.links[0]).work(1)
    task.enter(task.links[1]).work(2)
    study.enter().work(1)
    Visit.objects.update(started_at=timezone.now() - timedelta(days=1, minutes=50))
    sweep()
    assert task.visits("outcome") == [("working",)] * 2 and payable(lab) == {}
    Visit.objects.update(started_at=timezone.now() - timedelta(days=1, minutes=70))
    sweep()
    assert task.visits("outcome", "reward_state") == [("left", "unpaid"), ("completed", "pending")]
    assert study.visits("outcome") == [("working",)] and payable(lab) == {partial.id: 10}


def test_withdrawing_in_the_middle_of_a_visit_frees_its_earnings(lab, task):
    visitor = task.enter(task.links[0]).work(1)
    visitor.api.post("me/withdrawal/", YES)
    sweep()
    assert task.visits("outcome", "reward_state") == [("stopped", "unpaid")] and payable(lab) == {visitor.id: 10}


@pytest.mark.parametrize(("rate", "owed"), [(0, 100), (30, 100), (75, 150)])
def test_a_finished_visits_reward_is_owed_until_it_is_approved(lab, prolific, rate, owed):
    study = Study(lab, prolific, lab.batch(pictures=4, answers_per_item=5, rate=rate))
    visitor = study.complete()
    assert visitor.api.post("me/withdrawal/", YES)["owed"] == {"USD": owed}
    sweep()
    study.run("approve")
    assert prolific.submissions[visitor.query["SESSION_ID"]]["status"] == "APPROVED"
    sweep()
    assert bool(Worker.objects.get().erased_at) == (owed == 100)


def test_a_reward_that_will_not_come_delays_no_erasure(lab, prolific):
    study = Study(lab, prolific, lab.batch(pictures=4, answers_per_item=5))
    unfinished, rejected = study.enter().work(1), study.complete()
    prolific.set_status(rejected.query, "REJECTED")
    study.run("check")
    assert all(visitor.api.post("me/withdrawal/", YES)["erased_at"] for visitor in (unfinished, rejected))

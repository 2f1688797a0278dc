"""A visit is worth its reward or its answers' prices, whether it is repriced before or after the reward is paid."""

import pytest

from crowd.integrity import find_violations
from testkit.entrances import LinkEntrance
from tests.marketplaces.support import earned_by, paid_payouts, payable_by_worker


@pytest.mark.parametrize("is_paid_first", [True, False])
@pytest.mark.parametrize(("rates", "worth"), [([4], 30), ([25], 50), ([25, 18], 36)])
def test_the_reward_is_paid_whole_and_only_once(lab, is_paid_first, rates, worth):
    task = LinkEntrance(lab, lab.batch(pictures=2, rate=10), reward=30)
    visitor, route = task.complete(0), f"batches/{task.batch}/reprice/"
    if is_paid_first:
        task.settle(paid=True)
    for rate in rates:
        (shown,) = lab.api.get(f"{route}?rate={rate}")["workers"]
        lab.wait(lab.api.post(route, {"rate": rate, "note": "Mistyped.", "confirm": True}, 202))
    assert shown["after"] == lab.api.get(f"batches/{task.batch}/dashboard/")["cost"]["so_far"] == worth
    if not is_paid_first:
        assert payable_by_worker(lab) == {}
        task.settle(paid=True)
    assert (earned_by(visitor), paid_payouts("link and code")) == (worth, [{visitor.id: 30}])
    assert payable_by_worker(lab).get(visitor.id, 0) == worth - 30
    lab.api.post(f"answers/{lab.answers()[0]['id']}/decision/", {"verdict": "reject"})
    assert (earned_by(visitor), find_violations()) == (worth - rates[-1], [])


def test_a_raise_that_takes_pay_back_needs_a_note_and_a_confirmation(lab):
    task = LinkEntrance(lab, lab.batch(pictures=2, rate=1), reward=30)
    visitor, route = task.complete(0), f"batches/{task.batch}/reprice/"
    task.settle(paid=True)
    lab.api.post(f"answers/{visitor.answers[0]}/decision/", {"verdict": "reject"})
    assert "note" in lab.api.post(route, {"rate": 10}, 400)
    assert "rejected" in lab.api.post(route, {"rate": 10, "note": "Mistyped."}, 400)["confirm"][0]
    lab.wait(lab.api.post(route, {"rate": 10, "note": "Mistyped.", "confirm": True}, 202))
    assert earned_by(visitor) == 20

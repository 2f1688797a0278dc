"""One entrance for all the conditions of an experiment."""

from collections import Counter

import pytest

from crowd.integrity import find_violations
from crowd.models import Seat, Worker
from testkit.entrances import EntranceClient, LinkEntrance, code_on, new_browser
from tests.marketplaces.support import ProlificStudy, paid_payouts, payable_by_worker
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


@pytest.fixture
def arms(lab):
    lab.import_pictures(4)
    rates = {"plain": 10, "polite": 30}
    return [lab.batch(experiment="tone", condition=name, answers_per_item=9, rate=rates[name]) for name in rates]


def test_a_public_link_assigns_at_random_and_in_balance(lab, arms):
    entrance = EntranceClient(lab, arms[1], "public")
    assert "Each answer earns at least $0.10" in new_browser().get(entrance.path).text
    visitors = [entrance.enter() for _ in range(64)]
    pairs = {(first.batch, second.batch) for first, second in zip(visitors[::2], visitors[1::2], strict=True)}
    # A fair draw gives one order 32 times in a row once in two billion runs.
    assert pairs == {tuple(arms), tuple(reversed(arms))}

    other = EntranceClient(lab, arms[0], "public")
    for visitor in visitors[:2]:
        assert (
            entrance.enter(client=visitor.browser).batch == other.enter(client=visitor.browser).batch == visitor.batch
        )
    assert (
        "plain (open, $0.10 an answer)"
        in Tab(signed_in(), f"/console/projects/{lab.project}/entrances/{other.id}/").text
    )


@pytest.mark.parametrize("stop", ["pause", "close"])
def test_arrivals_pass_over_a_stopped_condition_but_its_workers_stay_in_it(lab, arms, stop):
    entrance = LinkEntrance(lab, arms[0])
    own = next(one for one in map(entrance.enter, entrance.links[:2]) if one.batch == arms[0]).work()
    lab.api.post(f"batches/{arms[0]}/{stop}/")
    assert [entrance.enter(link).batch for link in entrance.links[2:4]] == [arms[1]] * 2
    assert entrance.press_start(entrance.links[4], own.browser).status_code == 403
    assert code_on(own.finish()) and Seat.objects.filter(worker=own.id).count() == 1

    lab.api.post(f"batches/{arms[1]}/pause/")
    page = new_browser().get(entrance.links[4])
    assert page.status_code == 403 and "Try again later" in page.text


def test_a_full_condition_gets_nobody_and_a_refusal_leaves_no_worker(lab):
    lab.import_pictures(1)
    small = lab.batch(experiment="size", condition="small", answers_per_item=1)
    large = lab.batch(experiment="size", condition="large", answers_per_item=4)
    entrance = EntranceClient(lab, small, "public")
    assert Counter(entrance.enter().work(1).batch for _ in range(4)) == {small: 1, large: 3}
    entrance.enter().claim(large)
    assert entrance.press_start(entrance.path, new_browser()).status_code == 403
    assert Worker.objects.count() == 5


def test_an_entrance_to_a_follower_leads_to_each_conditions_follower(lab, arms):
    followers = [lab.batch("response", follows=batch) for batch in arms]
    for batch, follower in zip(arms, followers, strict=True):
        lab.worker().answer(batch)
        lab.open(follower)
    entrance = EntranceClient(lab, followers[0], "public")
    assert sorted(entrance.enter().batch for _ in range(2)) == followers


def test_links_give_codes_and_pay_each_condition_at_its_own_rate(lab, arms):
    entrance = LinkEntrance(lab, arms[0])
    plain, polite = sorted((entrance.complete(number) for number in range(2)), key=lambda visitor: visitor.batch)
    assert [plain.batch, polite.batch] == arms and plain.code and polite.code
    assert {code_on(polite.browser.get(link)) for link in entrance.links[:2]} >= {polite.code}
    assert payable_by_worker(lab) == {}
    assert entrance.settle(True) == 2
    assert paid_payouts("link and code") == [{plain.id: 20, polite.id: 20}]
    assert payable_by_worker(lab) == {polite.id: 40} and find_violations() == []
    assert entrance.complete(2, polite.browser).batch == polite.batch


def test_a_prolific_participant_returns_to_their_condition(lab, arms, prolific):
    study = ProlificStudy(lab, prolific, arms[0])
    visitors = [study.complete(), study.complete()]
    assert sorted(visitor.batch for visitor in visitors) == arms
    study.run("approve")
    assert paid_payouts("prolific") == [{visitor.id: 100 for visitor in visitors}] and payable_by_worker(lab) == {}
    for visitor in visitors:
        assert study.enter(study.submission(visitor.participant)).batch == visitor.batch


def test_a_condition_keeps_those_whom_another_conditions_entrance_let_in(lab, arms):
    entrance = EntranceClient(lab, arms[0], "public")
    visitor = next(one for one in (entrance.enter(), entrance.enter()) if one.batch == arms[1])
    assert "another condition" in str(lab.api.call("DELETE", f"batches/{arms[1]}/", None, 409))
    assert lab.api.get(f"batches/{arms[1]}/dashboard/")["shortage"] is None
    lab.api.call("PATCH", f"batches/{arms[1]}/", {"experiment": ""}, 200)
    assert entrance.enter(client=visitor.browser).work(1).batch == arms[1]


def test_arrivals_at_once_by_several_entrances_are_balanced(transactional_db, lab, arms):
    entrances = [EntranceClient(lab, batch, "public") for batch in arms * 2]
    assert Counter(at_once(lambda entrance: entrance.enter().batch, entrances * 2)) == dict.fromkeys(arms, 4)

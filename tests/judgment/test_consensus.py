"""Stopping early and asking more, and disagreement as a signal in the ranking."""

import random
from collections import Counter

import pytest

from crowd.integrity import find_violations
from crowd.models import Answer, Batch, Crosscheck, Participant, Slot
from crowd.quality.refresh import refresh_ranking
from crowd.quality.suspicion import AnswerSample, assess, habits_of, norms_of
from crowd.work.screening import screen_new_answers
from judgment.consensus import FIRST_JUDGMENTS, _spend_budget, compare_all_changes
from judgment.models import JudgedItem
from judgment.statistics.labels import MIN_JUDGMENTS
from tests.support.judging import RATING, import_responses, judge_all, judging
from tests.support.races import at_once

STOPPING = {"answers_per_item": 5, "options": {"stop_early": True}}


def settle(lab):
    screen_new_answers(lab.project)
    compare_all_changes()


def slots(batch):
    return dict(Counter(Slot.objects.filter(batch=batch).values_list("state", flat=True)))


def rate(lab, batch, *steps):
    answers = [lab.worker().answer(batch, RATING | {"sensible": step}) for step in steps]
    settle(lab)
    return answers


def first_in_order(item):
    return item["candidates"].index(min(item["candidates"]))


def last_in_order(item):
    return item["candidates"].index(max(item["candidates"]))


def test_an_item_stops_once_its_judgments_agree_and_asks_again_when_one_is_excluded(lab):
    assert FIRST_JUDGMENTS == MIN_JUDGMENTS
    import_responses(lab, 1)
    batch = judging(lab, "rate", STOPPING, answers={})
    assert slots(batch) == {"open": 3, "spare": 2}
    answers = rate(lab, batch, 5, 5, 4)
    assert slots(batch) == {"answered": 3, "spare": 2}
    assert lab.worker().claim(batch)["reason"] == "no_work"

    body = {"project": lab.project, "answers": answers[:1], "verdict": "exclude"}
    for more in ({}, {"replace": True}):
        review = lab.api.post("reviews/", body | more, 201)["id"]
        settle(lab)
        assert slots(batch)["open"] == 1
        lab.api.post(f"reviews/{review}/undo/", expect=200)
        settle(lab)
        assert slots(batch) == {"answered": 3, "spare": 2}
    assert find_violations() == []


def test_an_item_whose_judgments_differ_gets_one_more_at_a_time_up_to_the_most(lab):
    import_responses(lab, 1)
    batch = judging(lab, "rate", STOPPING, answers={})
    for step in (1, 5, 3):
        lab.worker().answer(batch, RATING | {"sensible": step})
    assert lab.worker().claim(batch)["reason"] == "try_again_later"
    settle(lab)
    assert slots(batch) == {"answered": 3, "open": 1, "spare": 1}
    rate(lab, batch, 1)
    rate(lab, batch, 5)
    assert slots(batch) == {"answered": 5}

    lab.api.call("PATCH", f"batches/{batch}/", {"answers_per_item": 8}, 200)
    settle(lab)
    assert slots(batch) == {"answered": 5, "open": 1, "spare": 2}
    assert find_violations() == []


@pytest.mark.parametrize(("percent", "bought"), [(None, 0), (80, 1), (100, 2)])
def test_doubted_items_get_more_judgments_only_within_the_budget(lab, percent, bought):
    import_responses(lab, 2, 2)
    batch = judging(lab, "compare", STOPPING, answers={}, budget_percent=percent)
    for worker in lab.workers(3):
        judge_all(worker, batch, first_in_order)
    settle(lab)
    assert slots(batch) == {"answered": 6, "spare": 4}

    # Real doubt takes a long record of careless judges, which the tests of the statistics have.
    surer, doubted = JudgedItem.objects.filter(batch=batch).values_list("pk", flat=True)
    JudgedItem.objects.filter(pk=surer).update(doubt=0.1)
    JudgedItem.objects.filter(pk=doubted).update(doubt=0.4)
    for _ in range(2):
        _spend_budget(Batch.objects.get(pk=batch))
        offered = Slot.objects.filter(batch=batch, state="open").values_list("item", flat=True)
        assert sorted(offered) == sorted([doubted, surer][:bought])
    judge_all(lab.worker(), batch, first_in_order)
    settle(lab)
    assert slots(batch) == {"answered": 6 + bought, "spare": 4 - bought}
    assert JudgedItem.objects.filter(doubt__isnull=False).count() == 2 - bought
    assert find_violations() == []


def test_a_budget_is_a_percentage(lab):
    for percent in (0, 101, 0.6, "60", True):
        judge = {"mode": "rate", "answers": {}, "budget_percent": percent}
        assert "budget_percent" in lab.draft_batch("judgment", 400, judge=judge, **STOPPING)["judge"][0]


def test_stopping_early_needs_room_and_shows_the_most_that_it_costs(lab):
    import_responses(lab, 2)
    settings = {"judge": {"mode": "rate", "answers": {}}, "rate": 2, "hold_for_review": True, **STOPPING}
    assert list(lab.draft_batch("judgment", 400, **settings | {"answers_per_item": 3})) == ["answers_per_item"]
    batch = lab.draft_batch("judgment", **settings)["id"]
    assert lab.api.get(f"batches/{batch}/open/")["cost"] == 20
    lab.open(batch)
    lab.api.post(f"batches/{batch}/pause/")
    assert lab.api.get(f"batches/{batch}/open/")["cost"] == 20
    lab.open(batch)
    for worker in lab.workers(3):
        judge_all(worker, batch)
    settle(lab)
    assert slots(batch) == {"answered": 6, "spare": 4}


def test_slots_stay_exact_while_judges_and_sweeps_race(transactional_db, lab):
    import_responses(lab, 3, 2)
    batch = judging(lab, "compare", STOPPING, answers={})
    compare_all_changes()
    workers = lab.workers(6)

    def work(number):
        for _ in range(3):
            judge_all(workers[number], batch, first_in_order if number % 2 else last_in_order)
            settle(lab)

    at_once(work, range(6))
    for _ in range(2):
        settle(lab)
        for number, worker in enumerate(workers):
            judge_all(worker, batch, first_in_order if number % 2 else last_in_order)
    settle(lab)
    counts = Counter(Answer.objects.filter(batch=batch).values_list("item", flat=True))
    assert len(counts) == 3 and all(3 <= count <= 5 for count in counts.values())
    assert slots(batch)["answered"] == counts.total() == 15 - slots(batch).get("spare", 0)
    assert find_violations() == []


def test_a_judge_who_always_stands_alone_is_ranked_first(lab):
    import_responses(lab, 14, 2)
    batch = judging(lab, "compare", {"answers_per_item": 6}, answers={})
    *honest, contrary = lab.workers(6)
    for worker in honest:
        judge_all(worker, batch, first_in_order)
    judge_all(contrary, batch, last_in_order)
    settle(lab)
    refresh_ranking(lab.project)
    ranked = list(Participant.objects.order_by("-suspicion"))
    assert ranked[0].worker_id == contrary.id and ranked[0].suspicion > 0.9 and ranked[1].suspicion < 0.1
    assert ranked[0].reasons[0].startswith("14 of 14 answers go against judges who agree")


def test_nobody_disagrees_with_a_split_crowd_a_tie_or_a_near_rating(lab):
    import_responses(lab, 1, 2)
    compared = judging(lab, "compare", {"answers_per_item": 5}, answers={})
    for decide in (first_in_order, first_in_order, last_in_order, last_in_order, lambda item: "tie"):
        judge_all(lab.worker(), compared, decide)
    rate(lab, judging(lab, "rate", {"answers_per_item": 3, "max_items": 1}, answers={}), 5, 4, 3)
    assert not Crosscheck.objects.filter(disagreed=True).exists()
    assert Crosscheck.objects.filter(disagreed=False).count() == 3


def test_honest_judges_are_not_flagged_however_ambiguous_the_question():
    draw = random.Random(1)
    for usual in (0.03, 0.15, 0.3, 0.5, 0.9):
        crowd = [
            [AnswerSample("judgment:1", {"disagreed": draw.random() < usual}) for _ in range(60)] for _ in range(100)
        ]
        norms = norms_of(map(habits_of, crowd))
        assert max(assess(samples, norms).suspicion for samples in crowd) < 0.5
        # Until the crowd's own rate is known, nothing is held against anyone.
        assert assess(crowd[0], {}).findings == []

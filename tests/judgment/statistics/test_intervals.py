import csv
import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.stats import ttest_rel

from judgment.statistics.intervals import Score, estimate_mean, judgments_needed
from judgment.statistics.systems import Preference, rank_by_preferences, rank_by_scores
from testkit.simulated_judges import MEASURES, Study, power_of_comparison
from tests.support.samples import sample


@pytest.mark.parametrize("measure", MEASURES)
def test_intervals_hold_the_truth_95_times_in_100(measure):
    study = Study(items=30, workers=12, per_item=3, unevenness=0.5, item_share=0.3, worker_share=0.3)
    assert 0.93 <= study.coverage(measure, 1000, seed=0) <= 0.97


def test_without_shared_workers_or_items_a_difference_is_a_paired_t_test():
    one, other = np.random.default_rng(0).normal([[6], [4]], size=(2, 30))
    scores = [Score(at, at, value, name) for name, own in (("a", one), ("b", other)) for at, value in enumerate(own)]
    (difference,) = rank_by_scores(scores, 0, 10).differences
    assert (difference.estimate.low, difference.estimate.high) == pytest.approx(
        ttest_rel(one, other).confidence_interval()
    )
    assert difference.summary == "a scores higher than b."


def test_more_judgments_by_the_same_few_workers_prove_nothing():
    ranking = rank_by_preferences(Preference(i, w, "a", "b", "aaab"[w]) for i in range(500) for w in range(4))
    assert [(one.system, one.rank, one.estimate.value) for one in ranking.systems] == [("a", 1, 0.75), ("b", 1, 0.25)]
    assert ranking.differences[0].summary == "A difference between a and b is not established."


@pytest.mark.parametrize("value", [1, 3, 5])
def test_equal_scores_still_have_an_interval_within_the_scale(value):
    estimate = estimate_mean((Score(item, worker, value) for item in range(10) for worker in range(3)), 1, 5)
    assert 1 <= estimate.low <= value <= estimate.high <= 5 and estimate.high - estimate.low > 0.3


def test_too_few_judgments_give_no_interval():
    ranking = rank_by_preferences(Preference(item, worker, "a", "b", "b") for item in range(50) for worker in range(2))
    (difference,) = json.loads(json.dumps(asdict(ranking), allow_nan=False))["differences"]
    assert (difference["better"], difference["finding"], difference["estimate"]["low"]) == ("b", "too_few", None)
    assert estimate_mean([]) is None
    assert rank_by_scores([]).systems == rank_by_preferences([]).systems == []


def test_a_tie_is_half_a_win_and_each_opponent_counts_equally():
    results = [("a", "b", "a")] * 30 + [("b", "a", None)] * 10 + [("c", "a", "a")] * 200 + [("b", "c", "b")] * 40
    ranking = rank_by_preferences(Preference(at, at % 20, *result) for at, result in enumerate(results))
    assert [(one.system, one.rank, one.estimate.value, one.wins, one.ties, one.losses) for one in ranking.systems] == [
        ("a", 1, 0.9375, 230, 10, 0),
        ("b", 2, 0.5625, 40, 10, 30),
        ("c", 3, 0, 0, 0, 240),
    ]
    assert [one.estimate.value for one in ranking.differences] == [0.875, 1, 1]


def test_a_narrow_lead_among_many_pairs_may_be_chance():
    def lead_over(opponents):
        return [Preference(at, at, "a", name, "a" if at < 61 else name) for name in opponents for at in range(100)]

    assert [one.finding for one in rank_by_preferences(lead_over("b")).differences] == ["established"]
    assert {one.finding for one in rank_by_preferences(lead_over("bcde")).differences} == {"may_be_chance"}


def test_means_of_real_ratings():
    rows = list(csv.DictReader(sample("judgments/ratings.csv").read_text().splitlines()))
    informative, natural = (
        rank_by_scores((Score(row["prompt"], row["worker"], int(row[name]), row["system"]) for row in rows), 1, 6)
        for name in ("informativeness", "naturalness")
    )
    assert [round(one.estimate.value, 3) for one in informative.systems] == [5.717, 5.462, 2.892]
    assert informative.systems[-1].rank == 3
    assert [round(one.estimate.value, 3) for one in natural.systems] == [5.860, 5.837, 5.797]
    assert {one.finding for one in natural.differences} == {"not_established"}


def test_a_planned_study_finds_its_difference_four_times_in_five():
    plan = judgments_needed(0.1, mode="compare")
    assert 0.74 <= power_of_comparison(np.random.default_rng(0), 0.1, plan, 400) <= 0.88


def test_a_small_difference_needs_more_workers():
    plan = judgments_needed(0.1, mode="rate", workers=5, low=1, high=5)
    assert plan.judgments is None
    assert judgments_needed(0.1, mode="rate", workers=plan.least_workers, low=1, high=5).judgments > 1000


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"difference": 0}, "difference"),
        ({"difference": float("nan")}, "difference"),
        ({"difference": 0.6}, "difference"),
        ({"mode": "vote"}, "mode"),
        ({"workers": 2}, "worker"),
        ({"low": 1}, "scale"),
    ],
)
def test_a_bad_plan_is_refused(settings, named):
    with pytest.raises(ValueError, match=named):
        judgments_needed(**{"difference": 0.1, "mode": "compare", **settings})

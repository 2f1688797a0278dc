import csv

import pytest

from judgment.statistics.agreement import Level
from judgment.statistics.labels import (
    MAX_CONFUSED_CLASSES,
    affordable_items,
    aggregate_labels,
    doubts_of_led_items,
    ratings_agree,
)
from testkit.simulated_judges import label_crowd, replay, share_right
from tests.support.samples import sample


def careful_crowd(classes):
    """Return 200 items' labels from three workers who are always right and two who always give the first class."""
    labels = [(item, worker, item % classes) for item in range(200) for worker in "abc"]
    return labels + [(item, worker, 0) for item in range(200) for worker in "yz"]


@pytest.mark.parametrize("classes", [4, MAX_CONFUSED_CLASSES + 5])
def test_one_reliable_worker_outweighs_two_careless_ones(classes):
    found = aggregate_labels([*careful_crowd(classes), ("new", "y", 0), ("new", "z", 0), ("new", "a", 1)])
    assert found.labels == {**{item: item % classes for item in range(200)}, "new": 1}
    assert found.reliability["a"] > 0.95 and found.reliability["z"] < 0.3
    assert found.confidence["new"] > 0.9


def test_a_few_labels_go_by_the_majority():
    votes = {1: "yyn", 2: "nnn", 3: "y", 4: "yyy"}
    labels = [(item, worker, value) for item, own in votes.items() for worker, value in enumerate(own)]
    assert aggregate_labels(labels).labels == {1: "y", 2: "n", 3: "y", 4: "y"}
    assert aggregate_labels([]).labels == {}


def test_numbers_are_weighted_by_each_workers_error():
    labels = [(item, worker, item % 5) for item in range(100) for worker in "abcd"]
    labels += [(item, "z", item * 3 % 7) for item in range(100)]
    labels += [("new", "z", 0), ("new", "a", 4), ("alone", "z", 0.1)]
    medians, means = (aggregate_labels(labels, level) for level in (Level.ORDINAL, Level.INTERVAL))
    assert medians.labels == {**{item: item % 5 for item in range(100)}, "new": 4, "alone": 0.1}
    assert 3 < means.labels["new"] < 4 and means.labels["alone"] == 0.1
    assert means.reliability["z"] < 0.2 < 0.7 < means.reliability["a"]


def test_an_item_is_settled_by_reliable_workers_who_agree():
    votes = {"agreed": "111", "two": "11", "split": "112"}
    labels = [(item, "abc"[at], int(value)) for item, own in votes.items() for at, value in enumerate(own)]
    labels += [("careless", worker, 0) for worker in "xyz"] + [(item, "x", 0) for item in range(200)]
    labels += careful_crowd(4)
    doubts = doubts_of_led_items(labels, 10)
    assert doubts.keys() & {*votes, "careless"} == {"agreed", "careless"}
    assert doubts["agreed"] == 0 and doubts["careless"] > 0.1
    assert doubts_of_led_items(labels, 3).keys() & {*votes, "careless"} == {"agreed", "split", "careless"}


def test_the_first_items_of_a_batch_can_settle():
    assert doubts_of_led_items([(item, worker, item) for item in "yn" for worker in range(3)], 9) == {"y": 0, "n": 0}
    assert doubts_of_led_items([], 9) == {}


@pytest.mark.parametrize(("percent", "chosen"), [(40, []), (46, []), (47, ["b"]), (52, ["b", "a"])])
def test_the_least_certain_item_is_bought_first_if_all_that_it_may_need_fits(percent, chosen):
    assert affordable_items([("a", 0.1, 5), ("b", 0.3, 7)], 60, 100, percent) == chosen


def test_a_replay_spends_its_budget_and_no_more():
    labels, _ = label_crowd(2000, skill=3, items=200)
    needed = len(replay(labels, 0, percent=1))
    percent = 100 * needed // len(labels) + 2
    assert needed < len(replay(labels, 0, percent)) <= len(labels) * percent / 100 < len(replay(labels, 0, 100))


@pytest.mark.parametrize(
    ("values", "agree"), [([4, 4, 5], True), ([4, 4], False), ([3, 4, 5], False), ([3, 4, 5, 4, 4], True)]
)
def test_ratings_agree_once_their_mean_is_fixed(values, agree):
    assert ratings_agree(values, 1, 5) is agree


def test_early_stopping_saves_labels_and_keeps_the_accuracy():
    used, lost = 0, 0
    for seed in range(2000, 2005):
        labels, truth = label_crowd(seed)
        asked = replay(labels, seed, per_sweep=500)
        used += len(asked) / len(labels) / 5
        lost += (
            share_right(aggregate_labels(labels).labels, truth) - share_right(aggregate_labels(asked).labels, truth)
        ) / 5
    assert used <= 0.6 and lost <= 0.01


def test_real_labels_are_aggregated_better_than_by_a_majority():
    _, *labels = csv.reader(sample("judgments/dogs.csv").read_text().splitlines())
    _, *truth = csv.reader(sample("judgments/dogs_truth.csv").read_text().splitlines())
    assert share_right(aggregate_labels(labels).labels, dict(truth)) >= 0.84

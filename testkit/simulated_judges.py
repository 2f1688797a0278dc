"""Simulated judges, for whom the true labels and means are known."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from judgment.statistics.agreement import Label
from judgment.statistics.intervals import Score, estimate_mean
from judgment.statistics.labels import MIN_JUDGMENTS, affordable_items, doubts_of_led_items
from judgment.statistics.systems import Preference, rank_by_preferences, rank_by_scores

MEASURES = ("mean", "difference", "accuracy", "win rate")
# Where a judge's impression, which is normal, passes from one point of a scale of 1 to 5 to the next.
_SCALE_CUTS = np.array([-1.5, -0.5, 0.5, 1.5])
_TIE_WIDTH = 0.3


def assign_workers(rng, items, workers, per_item, unevenness):
    """Return each item's workers. The logarithms of their workloads have the standard deviation `unevenness`."""
    keenness = rng.normal(0, unevenness, workers) + rng.gumbel(size=(items, workers))
    return np.argsort(-keenness, axis=1)[:, :per_item]


def label_crowd(seed, classes=4, skill=5, likeness=0, misleading=0.4, leaning=0.7, items=800, workers=100, per_item=10):
    """Return a crowd's labels and the true ones.

    Workers differ in skill and workload, favour some classes, and one in ten guesses. Items differ in difficulty and
    can mislead everyone alike, which the model of aggregation does not assume. With a `likeness`, the classes come
    in pairs that look alike, so that most errors fall on one rival.
    """
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, items, p=rng.dirichlet(np.full(classes, 10)))
    looks = np.eye(classes)[truth] * rng.lognormal(0, 0.3, (items, 1)) + rng.normal(0, misleading, (items, classes))
    looks += likeness * (truth[:, None] // 2 == np.arange(classes) // 2)
    skills = skill * rng.lognormal(0, 0.4, workers) * (rng.random(workers) > 0.1)
    leanings = rng.normal(0, leaning, (workers, classes))
    who = assign_workers(rng, items, workers, per_item, 1.2)
    chances = softmax(looks[:, None] * skills[who, None] + leanings[who], axis=2)
    given = (chances.cumsum(axis=2) < rng.random((items, per_item, 1))).sum(axis=2)
    labels = [Label(item, int(who[item, at]), int(given[item, at])) for item in range(items) for at in range(per_item)]
    return labels, dict(enumerate(truth.tolist()))


def replay(labels: Sequence[Label], seed, percent=60, per_sweep=200) -> list[Label]:
    """Return the labels that early stopping asks for, in the order of a batch's queue.

    The items get their first judgments in turn, and a further one joins the queue's tail. Only the items that were
    judged since the last sweep are looked at again.
    """
    waiting = defaultdict(list)
    for place in np.random.default_rng(seed).permutation(len(labels)):
        waiting[labels[place].item].append(labels[place])
    most, asked, doubts = max(map(len, waiting.values())), [], {}
    queue = deque(item for item in waiting for _ in range(MIN_JUDGMENTS))
    while queue:
        judged = [queue.popleft() for _ in range(min(per_sweep, len(queue)))]
        asked += [waiting[item].pop() for item in judged]
        led, queued = doubts_of_led_items(asked, most), set(queue)
        for item in dict.fromkeys(judged):
            doubts[item] = led.get(item)
            if item not in led and item not in queued and waiting[item]:
                queue.append(item)
        queued = set(queue)
        spare = {item: len(left) for item, left in waiting.items() if left and item not in queued}
        doubted = [(item, doubt, count) for item, count in spare.items() if (doubt := doubts[item])]
        queue += affordable_items(doubted, sum(spare.values()), len(labels), percent)
    return asked


def share_right(labels, truth):
    return sum(labels[item] == label for item, label in truth.items()) / len(truth)


@dataclass(frozen=True)
class Study:
    """A design, and the shares of an impression's variance that come from the item and from the worker."""

    items: int
    workers: int
    per_item: int
    unevenness: float
    item_share: float
    worker_share: float

    def impressions(self, rng, means):
        """Yield each system's workers and their impressions. Half of each effect is shared by the systems."""
        shared_item, shared_worker = rng.normal(size=(self.items, 1)), rng.normal(size=self.workers)
        everyone = assign_workers(rng, self.items * len(means), self.workers, self.per_item, self.unevenness)
        for mean, who in zip(means, np.split(everyone, len(means)), strict=True):
            of_item = (shared_item + rng.normal(size=(self.items, 1))) * (self.item_share / 2) ** 0.5
            of_worker = (shared_worker + rng.normal(size=self.workers)) * (self.worker_share / 2) ** 0.5
            noise = rng.normal(size=who.shape) * (1 - self.item_share - self.worker_share) ** 0.5
            yield who, mean + of_item + of_worker[who] + noise

    def scores(self, rng, means, cuts=_SCALE_CUTS, low=1):
        """Return the scores of systems that are numbered from 0."""
        return [
            Score(item, worker, low + value, system)
            for system, (who, felt) in enumerate(self.impressions(rng, means))
            for item, row in enumerate(zip(who.tolist(), np.searchsorted(cuts, felt).tolist(), strict=True))
            for worker, value in zip(*row, strict=True)
        ]

    def preferences(self, rng, lead):
        scores = self.scores(rng, [lead], [-_TIE_WIDTH, _TIE_WIDTH], low=0)
        return [Preference(item, worker, "a", "b", ("b", None, "a")[value]) for item, worker, value, _ in scores]

    def covers(self, rng, measure):
        """Run the study once, and say whether the measure's interval holds the truth."""
        if measure == "mean":
            estimate, truth = estimate_mean(self.scores(rng, [0.8]), 1, 5), _true_rating(0.8)
        elif measure == "difference":
            (difference,) = rank_by_scores(self.scores(rng, [0.8, 0.5]), 1, 5).differences
            estimate = difference.estimate
            truth = (_true_rating(0.8) - _true_rating(0.5)) * (1 if difference.better == 0 else -1)
        elif measure == "accuracy":
            estimate, truth = estimate_mean(self.scores(rng, [0.8], [0], low=0)), ndtr(0.8)
        else:
            ranked = rank_by_preferences(self.preferences(rng, 0.3)).systems
            estimate = next(one.estimate for one in ranked if one.system == "a")
            truth = (ndtr(0.3 - _TIE_WIDTH) + ndtr(0.3 + _TIE_WIDTH)) / 2
        return bool(estimate.low <= truth <= estimate.high)

    def coverage(self, measure, repetitions, seed):
        rng = np.random.default_rng(seed)
        return sum(self.covers(rng, measure) for _ in range(repetitions)) / repetitions


def power_of_comparison(rng, difference, plan, repetitions):
    """Return how often a study of the planned size establishes a win rate that is this far above a half."""
    # Cutting impressions into wins and losses leaves about the shares of 30% and 2% that a plan assumes.
    study = Study(plan.items, plan.workers, plan.judgments // plan.items, 0, 0.46, 0.03)
    found = 0
    for _ in range(repetitions):
        found += estimate_mean(study.scores(rng, [ndtri(0.5 + difference)], [0], low=0)).low > 0.5
    return found / repetitions


def _true_rating(mean):
    return 1 + ndtr(mean - _SCALE_CUTS).sum()


STUDIES = {
    "100 items, 20 workers": Study(100, 20, 3, 0, 0.3, 0.15),
    "The same, with uneven workloads": Study(100, 20, 3, 1, 0.3, 0.15),
    "300 items, 60 uneven workers": Study(300, 60, 3, 1.2, 0.3, 0.15),
    "30 items, 10 workers": Study(30, 10, 3, 0.5, 0.3, 0.15),
    "50 items, each judged by all 5 workers": Study(50, 5, 5, 0, 0.3, 0.15),
    "100 items, each judged by all 3 workers": Study(100, 3, 3, 0, 0.3, 0.1),
    "200 items judged once, 15 workers": Study(200, 15, 1, 0.5, 0.3, 0.15),
    "Workers differ most": Study(100, 20, 3, 0.7, 0.1, 0.5),
    "Items differ most": Study(100, 20, 3, 0.7, 0.6, 0.02),
    "Neither differ": Study(100, 20, 3, 0.7, 0, 0),
}

"""How right aggregated labels are, what early stopping saves, and how often intervals and plans hold.

DEIXIS_SAMPLES=/path/to/samples python -m benchmarks.judgments labels|intervals|plans
"""

import argparse
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from formats.label_tables import read_label_table
from judgment.statistics.agreement import Label, measure_agreement
from judgment.statistics.intervals import judgments_needed
from judgment.statistics.labels import aggregate_labels
from testkit.simulated_judges import MEASURES, STUDIES, label_crowd, power_of_comparison, replay, share_right

LEAST_ACCURACY, MOST_USED, MOST_LOST = 0.84, 0.6, 0.01
COVERAGE = (0.93, 0.97)
# The methods and their thresholds were chosen on lower seeds.
FIRST_SEED = 1000
# This gives about the alpha and the majority's accuracy of the real crowd.
HARD_CROWD = {"skill": 2.6, "likeness": 3, "misleading": 0.65, "leaning": 1}

Crowd = tuple[Sequence[Label], Mapping[Any, Any]]


def read_dogs(folder: Path) -> Crowd:
    with (folder / "dogs.csv").open("rb") as file:
        labels = [Label(*row) for row in read_label_table(file).labels]
    rows = [line.split(",") for line in (folder / "dogs_truth.csv").read_text().split()[1:]]
    return labels, dict(rows)


def majority_accuracy(labels: Sequence[Label], truth: Mapping[Any, Any]) -> float:
    """Return the share of items on which the commonest label is right, with ties shared."""
    votes: dict[Any, Counter[Any]] = defaultdict(Counter)
    for item, _worker, value in labels:
        votes[item][value] += 1
    leaders = {item: [one for one in own if own[one] == max(own.values())] for item, own in votes.items()}
    return fmean((truth[item] in tied) / len(tied) for item, tied in leaders.items())


def measure_crowds(name: str, crowds: Sequence[Crowd], orders: int, least_accuracy: float = 0) -> bool:
    """Print the figures of some crowds, each replayed in this many orders, and say whether they are in bounds."""
    accuracies, used, lost = [], [], []
    for labels, truth in crowds:
        accuracies.append(share_right(aggregate_labels(labels).labels, truth))
        for seed in range(orders):
            asked = replay(labels, seed)
            used.append(len(asked) / len(labels))
            lost.append(accuracies[-1] - share_right(aggregate_labels(asked).labels, truth))
    alpha = fmean(measure_agreement(labels).alpha or 0 for labels, _truth in crowds)
    majority = fmean(majority_accuracy(*crowd) for crowd in crowds)
    print(f"{name}: alpha {alpha:.4f}, majority {majority:.2%}, aggregated {fmean(accuracies):.2%}")
    print(f"  labels used: {fmean(used):.1%}, from {min(used):.1%} to {max(used):.1%}")
    print(f"  points lost: {100 * fmean(lost):.2f}, from {100 * min(lost):.2f} to {100 * max(lost):.2f}")
    print(f"  replays that lost more than a point: {sum(one > MOST_LOST for one in lost)} of {len(lost)}")
    return fmean(accuracies) >= least_accuracy and fmean(used) <= MOST_USED and fmean(lost) <= MOST_LOST


def measure_labels() -> bool:
    seeds = range(FIRST_SEED, FIRST_SEED + 20)
    results = [
        measure_crowds("Simulated, four classes", [label_crowd(seed) for seed in seeds], 1),
        measure_crowds("Simulated, two classes", [label_crowd(seed, classes=2, skill=4) for seed in seeds], 1),
        measure_crowds("Simulated, look-alike pairs", [label_crowd(seed, **HARD_CROWD) for seed in seeds], 1),
    ]
    if samples := os.environ.get("DEIXIS_SAMPLES"):
        results.append(measure_crowds("Dogs", [read_dogs(Path(samples) / "judgments")], 100, LEAST_ACCURACY))
    return all(results)


def measure_intervals(repetitions: int) -> bool:
    print(f"{'':<40}", *(f"{measure:>11}" for measure in MEASURES))
    seeds, everything = iter(range(FIRST_SEED, 2 * FIRST_SEED)), []
    for name, study in STUDIES.items():
        shares = [study.coverage(measure, repetitions, next(seeds)) for measure in MEASURES]
        print(f"{name:<40}", *(f"{share:>11.1%}" for share in shares), flush=True)
        everything += shares
    return all(COVERAGE[0] <= share <= COVERAGE[1] for share in everything)


def measure_plans(repetitions: int) -> bool:
    rng, powers = np.random.default_rng(FIRST_SEED), []
    for difference, workers in ((0.2, 10), (0.1, 20), (0.07, 50)):
        plan = judgments_needed(difference, mode="compare", workers=workers)
        powers.append(power_of_comparison(rng, difference, plan, repetitions))
        print(
            f"Win rate {0.5 + difference:.0%}, {workers} workers, {plan.items} items: established in {powers[-1]:.1%}"
        )
    return min(powers) >= 0.75


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=["labels", "intervals", "plans"])
    parser.add_argument("--repetitions", type=int, default=2000, help="simulated studies for each figure")
    args = parser.parse_args()
    if args.subject == "labels":
        return int(not measure_labels())
    measure = measure_intervals if args.subject == "intervals" else measure_plans
    return int(not measure(args.repetitions))


if __name__ == "__main__":
    raise SystemExit(main())

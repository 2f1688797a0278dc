"""How many simulated bad workers the signals find within 20 answers, among honest ones who give real answers.

DEIXIS_SAMPLES=/path/to/samples python -m benchmarks.bad_workers
"""

import argparse
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from statistics import median

from crowd.quality.signal_parameters import FLAGGED_SUSPICION, HIGH_SUSPICION
from testkit.crowd_scoring import WorkerOutcome, score_crowd
from testkit.real_text import VFD, VFD_TRAIN
from testkit.simulated_crowd import BAD_WORKERS, KINDS, OFF_TOPIC, Crowd, Item, load_items

FIRST_SEED = {"tuning": 0, "held-out": 100_000}


def generate_crowds(items: Sequence[Item], seeds: range, kinds: Sequence[str]) -> Iterator[Crowd]:
    """Yield a crowd for each seed. The kinds of bad worker take turns, so each is planted equally often."""
    for seed in seeds:
        yield Crowd(items, seed, [kinds[(seed * BAD_WORKERS + place) % len(kinds)] for place in range(BAD_WORKERS)])


def print_detection(outcomes: Sequence[WorkerOutcome], kinds: Collection[str]) -> None:
    honest = [one for one in outcomes if one.kind == "honest"]
    bad = [one for one in outcomes if one.kind != "honest"]
    false_alarms = sum(one.alarm_at is not None for one in honest)
    print(f"{'':<22}{'workers':>8}{'recall':>8}{'precision':>10}{'median answers':>16}")
    for kind, group in [*((kind, [one for one in bad if one.kind == kind]) for kind in kinds), ("all", bad)]:
        found = [one.alarm_at for one in group if one.alarm_at]
        # As if the whole bad tenth were of this kind.
        hits = len(found) * len(bad) / len(group)
        precision, answers = hits / (hits + false_alarms or 1), median(found or [0])
        print(f"{kind:<22}{len(group):>8}{len(found) / len(group):>8.1%}{precision:>10.1%}{answers:>16g}")
    print(f"False alarms: {false_alarms} of {len(honest)} honest workers, {false_alarms / len(honest):.2%}")
    for threshold in (FLAGGED_SUSPICION, 0.7, HIGH_SUSPICION, 0.99):
        recall, alarms = (sum(one.highest >= threshold for one in group) / len(group) for group in (bad, honest))
        print(f"  at {threshold:<5} recall {recall:.1%}, false alarms {alarms:.2%}")


def print_false_alarms_on_long_records(items: Sequence[Item], seeds: range) -> None:
    """Print how often honest workers are flagged within 100 answers. The held-out rows suffice for eight a crowd."""
    played = (score_crowd(Crowd(items, seed, [], honest=8, answers=100), False, FLAGGED_SUSPICION) for seed in seeds)
    highest = [outcome.highest for outcomes in played for outcome in outcomes]
    print(f"\n{len(highest)} honest workers, at any time in 100 answers")
    for threshold in (FLAGGED_SUSPICION, HIGH_SUSPICION, 0.99):
        print(f"  at {threshold:<5} false alarms {sum(one >= threshold for one in highest) / len(highest):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=FIRST_SEED, default="held-out", help="each has its own rows and seeds")
    parser.add_argument("--crowds", type=int, default=300, help="each of 36 honest workers and 4 bad ones")
    parser.add_argument("--threshold", type=float, default=FLAGGED_SUSPICION)
    options = parser.parse_args()
    if options.crowds * BAD_WORKERS < len(KINDS):
        parser.error(f"--crowds must be at least {len(KINDS) // BAD_WORKERS}, to plant every kind")
    samples = Path(os.environ.get("DEIXIS_SAMPLES", ""))
    if not all((samples / name).exists() for name in (VFD, VFD_TRAIN)):
        parser.error(f"set DEIXIS_SAMPLES to a folder that holds {VFD} and {VFD_TRAIN}")
    items, first = load_items(samples, options.part), FIRST_SEED[options.part]
    seeds = range(first, first + options.crowds)
    print(f"{sum(len(one.responses) for one in items)} real answers, seeds {seeds[0]} to {seeds[-1]}.")
    print("The bad workers, and everyone's times and typing counts, are simulated.")
    for title, kinds, text_only, chosen in (
        ("All signals", KINDS, False, seeds),
        ("Without speed and typing", KINDS, True, seeds),
        ("A kind that no signal looks for", [OFF_TOPIC], False, seeds[: len(seeds) // len(KINDS) or 1]),
    ):
        print(f"\n{title}")
        played = (score_crowd(crowd, text_only, options.threshold) for crowd in generate_crowds(items, chosen, kinds))
        print_detection([outcome for outcomes in played for outcome in outcomes], kinds)
    print_false_alarms_on_long_records(items, seeds[: len(seeds) // 3])


if __name__ == "__main__":
    main()

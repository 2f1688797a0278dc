"""How much planted junk the default rules remove, and how much real text they keep.

DEIXIS_SAMPLES=/path/to/samples python -m benchmarks.filters
"""

import argparse
import csv
import os
import time
from itertools import cycle, islice
from pathlib import Path

from crowd.filters.defaults import default_rules
from crowd.filters.rules import Matcher
from testkit.filter_errors import false_hits, missed_junk
from testkit.junk import generate_junk
from testkit.real_text import SIMMC, VFD, VFD_TRAIN, simmc_rows, vfd_rows

# The rules were tuned on seed 1 and on the train part of VFD, so neither says how they do on new text.
FRESH_SEED = 4711
FULL_SIZE = 330_000


def _print_row(name: str, total: int, wrong: list[str]) -> None:
    examples = "  ".join(repr(text[:30]) for text in list(dict.fromkeys(wrong))[:4])
    print(f"{name:<28}{total:>7}{1 - len(wrong) / total:>9.2%}{len(wrong):>7}  {examples}")


def _report_junk(matcher: Matcher, seed: int, each: int) -> None:
    print(f"{f'Junk, seed {seed}':<28}{'texts':>7}{'removed':>9}{'missed':>7}")
    misses = {kind: missed_junk(matcher, junk) for kind, junk in generate_junk(seed, each).items()}
    for kind, texts in misses.items():
        _print_row(kind, each, texts)
    _print_row("all kinds", each * len(misses), [text for texts in misses.values() for text in texts])


def _report_real(matcher: Matcher, samples: Path) -> None:
    vfd = vfd_rows(samples / VFD)
    with (samples / VFD_TRAIN).open(encoding="utf-8-sig", newline="") as file:
        seen = {row["image_path"] for row in csv.DictReader(file)}
    parts = {
        "VFD, all": [row for _, row in vfd],
        "VFD, held out": [row for image, row in vfd if image not in seen],
        "SIMMC 2 turns": simmc_rows(samples / SIMMC),
    }
    print(f"\n{'Real text':<28}{'rows':>7}{'kept':>9}{'lost':>7}")
    for name, rows in parts.items():
        _print_row(name, len(rows), false_hits(matcher, rows))

    rows = list(islice(cycle(parts["VFD, all"]), FULL_SIZE))
    started = time.process_time()
    false_hits(matcher, rows)
    print(f"\n{FULL_SIZE:,} VFD rows of two fields: {time.process_time() - started:.1f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", default="ja")
    parser.add_argument("--seed", type=int, default=FRESH_SEED)
    parser.add_argument("--each", type=int, default=2000, help="junk texts of each kind")
    options = parser.parse_args()
    if options.each < 1:
        parser.error("--each must be at least 1")
    matcher = Matcher(default_rules(options.language))
    _report_junk(matcher, options.seed, options.each)
    samples = os.environ.get("DEIXIS_SAMPLES")
    if samples and all((Path(samples) / name).exists() for name in (VFD, VFD_TRAIN, SIMMC)):
        _report_real(matcher, Path(samples))
    else:
        print(f"\nFor real text, set DEIXIS_SAMPLES to a folder that holds {VFD}, {VFD_TRAIN} and {SIMMC}.")


if __name__ == "__main__":
    main()

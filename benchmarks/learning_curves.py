"""Forecasting the score on all the training pictures from half of them: python -m benchmarks.learning_curves DATASET

Needs DEIXIS_SAMPLES, a folder that holds daquar/selection or vfd/selection. The curve sees one seeded half of the
pictures, and then the model is trained on them all.
"""

import argparse
import io
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.selection import TASK, download_release
from benchmarks.tables import table_header, yes_or_no
from jobs.child_process import EventWriter
from modeling.learn.run_files import SCORES, RunFiles
from modeling.learn.settings import SELECTION_RECIPES, parse_assignment
from modeling.learn.train import prepare_process, train_files
from modeling.learning_curves.forecast import Estimate, forecast
from modeling.learning_curves.points import Tested, read_test
from modeling.learning_curves.shares import TrainingSplit, training_plan

LANGUAGES = {"daquar": "en", "vfd": "ja"}


def train_share(split: TrainingSplit, share: float, files: RunFiles, settings: Mapping[str, Any]) -> tuple[int, Tested]:
    """Train on a share, and return its rows and its test. It runs in this process, to import torch only once."""
    size, events = split.write_share(files.folder / "train.jsonl", share, settings["seed"]), io.StringIO()
    files.write_settings(settings, None)
    if train_files(files, EventWriter(events)):
        sys.exit(json.loads(events.getvalue().splitlines()[-1])["message"])
    tested = read_test(files.folder / "test.jsonl", files.output / SCORES)
    print(f"| {size.pictures:,} | {size.rows:,} | {settings['seed']} | {score_of(tested) * 100:.1f} |", flush=True)
    return size.rows, tested


def score_of(tested: Tested) -> float:
    return sum(tested.right) / sum(tested.asked)


def shown(estimate: Estimate) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * value for value in estimate))


def print_check(label: str, estimate: Estimate, measured: float) -> None:
    is_inside = estimate.low <= measured <= estimate.high
    print(f"| {label} | {shown(estimate)} | {measured * 100:.1f} | {yes_or_no(is_inside)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=LANGUAGES)
    parser.add_argument("--recipe", choices=SELECTION_RECIPES, default="fast")
    parser.add_argument("--set", type=parse_assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--repeats", type=int, default=2, help="of the curve")
    parser.add_argument("--seeds", type=int, default=3, help="of the training on all the pictures")
    args = parser.parse_args()
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    source = Path(os.environ["DEIXIS_SAMPLES"]) / args.dataset
    settings: dict[str, Any] = {"recipe": args.recipe, "language": LANGUAGES[args.dataset], "seed": 0} | dict(args.set)
    prepare_process()
    with tempfile.TemporaryDirectory() as name:
        folder, splits = Path(name), source / "selection"
        if args.dataset == "vfd":
            splits = download_release(splits, folder) / TASK
        for split in ("validation.jsonl", "test.jsonl"):
            shutil.copyfile(splits / split, folder / split)
        files, whole = RunFiles(folder, media=source), TrainingSplit(splits / "train.jsonl")
        whole.write_share(folder / "half.jsonl", 0.5, settings["seed"])
        half, plan = TrainingSplit(folder / "half.jsonl"), training_plan(settings["seed"], args.repeats)
        print(table_header("Pictures", "Rows", "Seed", "R10@1"))
        curve = [train_share(half, share, files, settings | {"seed": seed}) for share, seed in plan]
        rows, tests = zip(*curve, strict=True)
        all_rows = whole.write_share(folder / "train.jsonl", 1, settings["seed"]).rows
        [made] = forecast(rows, [test.right for test in tests], tests[0].asked, [all_rows])
        print(f"| {whole.pictures:,} | {all_rows:,} | Forecast | {shown(made.score)} |", flush=True)
        seeds = range(settings["seed"], settings["seed"] + args.seeds)
        on_all = fmean(score_of(train_share(whole, 1, files, settings | {"seed": seed})[1]) for seed in seeds)
    on_half = fmean(score_of(test) for count, test in curve if count == max(rows))
    print("\n" + table_header("R10@1", "Forecast from half", "Measured", "Inside"))
    print_check("On all the pictures", made.score, on_all)
    print_check(f"Gain over {on_half * 100:.1f} on half", made.gain, on_all - on_half)


if __name__ == "__main__":
    main()

"""A model with no training on a seeded sample of DAQUAR: python -m benchmarks.zero_shot

Needs DEIXIS_SAMPLES, a folder that holds daquar/selection. Every row of the table is on the same questions.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.training_runs import train_in_folder
from modeling.learn.run_files import SCORES, RunFiles
from modeling.learn.selection.metrics import difference_interval
from modeling.learn.selection.predictions import line_metrics
from modeling.learn.selection.questions import read_questions
from modeling.learn.settings import parse_assignment
from modeling.learn.zero_shot.settings import ZERO_SHOT, ZeroShotSettings


def run_and_print(files: RunFiles, settings: dict[str, Any]) -> dict[Any, float]:
    """Run the recipe and print its row. Return whether it was right, by each question's id."""
    result, seconds = train_in_folder(files, {"recipe": ZERO_SHOT, **settings})
    details, score = result["details"], result["metrics"]["r10_at_1"]
    low, high = details["intervals"]["r10_at_1"]
    print(
        f"| {settings['model']} | {details['inputs']} | {details['test_questions']} | {score * 100:.1f} "
        f"({low * 100:.1f}–{high * 100:.1f}) | {details['missing']} | {seconds:.0f} |",
        flush=True,
    )
    lines = map(json.loads, (files.output / SCORES).read_bytes().splitlines())
    return {line["id"]: line_metrics(line)["r10_at_1"] for line in lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=ZeroShotSettings().model)
    parser.add_argument("--inputs", nargs="+", default=["U", "U+I"], choices=["U", "U+I"])
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune only on validation")
    parser.add_argument("--sample", type=int, default=300, help="0 for every question")
    parser.add_argument("--set", type=parse_assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume them if they are interrupted")
    args = parser.parse_args()
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    source = Path(os.environ["DEIXIS_SAMPLES"]) / "daquar"
    with tempfile.TemporaryDirectory() as name:
        split = shutil.copy(source / f"selection/{args.split}.jsonl", Path(name) / "test.jsonl")
        pictures = {question.id: question.image for question in read_questions(Path(split))}
        print("| Model | Inputs | Questions | R10@1 | Unparsed | Seconds |\n|---|---|---|---|---|---|", flush=True)
        right = {
            inputs: run_and_print(
                RunFiles((args.out or Path(name)) / inputs, splits=Path(name), media=source),
                {"model": args.model, "inputs": inputs, "sample": args.sample, **dict(args.set)},
            )
            for inputs in args.inputs
        }
    if len(right) == 2:
        leads = [right["U+I"][key] - right["U"][key] for key in right["U"]]
        low, high = difference_interval(leads, [pictures[key] for key in right["U"]])
        print(f"\nThe picture adds {fmean(leads) * 100:+.1f} points ({low * 100:+.1f} to {high * 100:+.1f}).")


if __name__ == "__main__":
    main()

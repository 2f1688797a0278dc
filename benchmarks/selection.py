"""The recipes on the VFD dataset's own test questions: python -m benchmarks.selection [fast] [paper]

Needs DEIXIS_SAMPLES, a folder that holds vfd/selection. A server makes the release, and `deixis train` does the rest.
"""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.training_runs import METRICS, TrainingResult, print_header, print_row, train_and_print
from modeling.learn.saving import load_model
from modeling.learn.selection.metrics import question_metrics, share_interval
from modeling.learn.selection.questions import Question, read_questions
from testkit import files
from testkit.lab import Lab
from testkit.server import Server

TASK = "non_verbal"
# The least rate allowed leaves the weights where they began, which shows what training itself adds.
UNTRAINED = {"learning_rate": 1e-8, "minutes": 0.001}
PAPER: dict[str, dict[str, Any]] = {
    "paper, LSTM": {"text_model": "lstm", "word_vectors": "random"},
    "paper, BERT": {"minutes": 13},
}


def download_release(source: Path, scratch: Path) -> Path:
    first, *others = sorted(source.glob("*.csv"))
    (scratch / "server").mkdir()
    with Server(scratch / "server") as server:
        lab = Lab(server.start().admin, language="ja")
        fields = {"file": (first.name, first.read_bytes())}
        fields["media"] = ("others.zip", files.zipped({path.name: path.read_bytes() for path in others}))
        started = lab.api.request(
            "POST", f"projects/{lab.project}/imports/", data={"format": "vfd-selection"}, files=fields
        )
        release = lab.wait(started.json())["result"]["release"]
        for name in ("manifest.json", *(f"{TASK}/{split}.jsonl" for split in ("train", "validation", "test"))):
            (path := scratch / "release" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(lab.api.request("GET", f"releases/{release}/files/{name}").content)
    return scratch / "release"


def with_unseen_negatives(questions: list[Question]) -> list[Question]:
    """Redraw the negatives from the test split, so that marking down a training response gains nothing."""
    rng, redrawn = random.Random(0), []
    for one in questions:
        others = sorted({other.candidates[0] for other in questions if other.image != one.image} - {one.candidates[0]})
        redrawn.append(Question(one.utterance, (one.candidates[0], *rng.sample(others, 9))))
    return redrawn


def print_mean(label: str, scores: list[list[list[float]]], groups: list[Any]) -> None:
    """Print the mean of several runs. The interval is over pictures, with each question's seeds averaged."""
    each = [[question_metrics(one) for one in question] for question in zip(*scores, strict=True)]
    means = {name: [fmean(one[name] for one in question) for question in each] for name in METRICS}
    intervals = {name: share_interval(values, groups) for name, values in means.items()}
    print_row(label, {name: fmean(values) for name, values in means.items()}, intervals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["fast", "paper"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    with tempfile.TemporaryDirectory() as name:
        release = download_release(Path(os.environ["DEIXIS_SAMPLES"]) / "vfd/selection", Path(name))

        def run(label: str, recipe: str, settings: dict[str, Any]) -> TrainingResult:
            return train_and_print(label, release, TASK, recipe, settings)

        print_header()
        runs = []
        if "fast" in args.recipes:
            run("fast, untrained", "fast", UNTRAINED)
            runs += [run(f"fast, seed {seed}", "fast", {"seed": seed}) for seed in range(args.seeds)]
            test = read_questions(release / TASK / "test.jsonl")
            groups = [question.image for question in test]
            lines = [(one.output / "test_scores.jsonl").read_bytes().splitlines() for one in runs]
            print_mean("fast, mean", [[json.loads(line)["scores"] for line in some] for some in lines], groups)
            redrawn = [load_model(one.output).score(with_unseen_negatives(test)) for one in runs]
            print_mean("fast, mean, unseen negatives", redrawn, groups)
        if "paper" in args.recipes:
            runs += [run(label, "paper", settings) for label, settings in PAPER.items()]
    print("\nValidation R10@1 against seconds of training:")
    for one in runs:
        print(f"{one.label}:", ", ".join(f"{score * 100:.1f} at {seconds}" for seconds, score in one.curve))


if __name__ == "__main__":
    main()

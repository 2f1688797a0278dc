"""Trained, zero-shot and uploaded runs in one table, over REST: python -m benchmarks.daquar_table FOLDER

Needs DEIXIS_SAMPLES, a folder that holds daquar. FOLDER keeps the server, so that its pages can be read afterwards.
"""

import argparse
import json
import math
import os
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.photographs import MODELS
from testkit import files
from testkit.dialogs import lines
from testkit.lab import Lab
from testkit.server import Server

TASK = "verbal"
COLUMNS = {"id": "qa_id", "image": "photo", "utterance": "question", "verbal": "answer", "split": "split"}
RUNS: dict[str, dict[str, Any]] = {
    "paper-resnet": MODELS["paper-resnet"],
    "fast": MODELS["fast"],
    "fast-text": MODELS["fast-text"],
    "zero-shot": {"recipe": "zero-shot", "inputs": "U+I", "sample": 300, "precision": "bf16"},
}
_PRIOR_ROWS = 10


def naive_bayes_predictions(train: list[dict[str, Any]], test: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Score candidates by the words of the utterances that they answered. It stands for a model from outside Deixis."""
    responses, words = Counter(row["response"] for row in train), Counter[str]()
    words_before = defaultdict[str, Counter[str]](Counter)
    for row in train:
        words.update(own := set(row["utterance"].split()))
        words_before[row["response"]].update(own)

    def score(utterance: str, response: str) -> float:
        shares = {word: words[word] / len(train) for word in utterance.split() if word in words}
        return sum(
            math.log((words_before[response][word] / share + _PRIOR_ROWS) / (responses[response] + _PRIOR_ROWS))
            for word, share in shares.items()
        )

    return [
        {"id": row["id"], "scores": [score(row["utterance"], text) for text in (row["response"], *row["negatives"])]}
        for row in test
    ]


def finished_run(lab: Lab, label: str, started: dict[str, int]) -> int:
    job = lab.wait(started, seconds=86400)
    seconds = (datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])).total_seconds()
    print(f"Run {started['id']}, {label}: {seconds:.0f} s", flush=True)
    return started["id"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", nargs="*", default=list(RUNS), choices=list(RUNS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    source = Path(os.environ["DEIXIS_SAMPLES"]) / "daquar"
    (folder := args.folder.resolve()).mkdir(parents=True, exist_ok=True)
    with Server(folder) as server:
        lab = Lab(server.start().admin)
        table, pictures = (source / "questions.csv").read_bytes(), files.zipped_folder(source / "images")
        lab.import_file("table", table, pictures, columns=json.dumps(COLUMNS))
        release = lab.release()
        train, test = (lab.rows(release, TASK, [split]) for split in ("train", "test"))
        upload = lab.api.request(
            "POST",
            f"releases/{release}/predictions/",
            data={"task": TASK, "name": "Naive Bayes"},
            files={"file": ("predictions.jsonl", lines(*naive_bayes_predictions(train, test)))},
        )
        upload.raise_for_status()
        runs = [finished_run(lab, "uploaded", upload.json())]
        for label in args.runs:
            settings = RUNS[label] | {"seed": args.seed}
            body = {"release": release, "task": TASK, "recipe": settings.pop("recipe"), "settings": settings}
            runs.append(finished_run(lab, label, lab.api.post("runs/", body)))
        print(lab.api.request("GET", f"runs/table.csv?runs={','.join(map(str, runs))}").text)
    print(f"To read its pages: DEIXIS_DATA_DIR={folder / 'data'} deixis serve")


if __name__ == "__main__":
    main()

"""Real answers through import, filter, release and training, over REST: python -m benchmarks.selection

Needs DEIXIS_SAMPLES, a folder that holds vfd/vfd.tsv and vfd/train_annotations.txt.
"""

import argparse
import math
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.lab import Lab
from tests.support.server import Server

METRICS = ("r10_at_1", "r10_at_2", "r10_at_5", "r2_at_1")
CHANCE = (0.1, 0.2, 0.5, 0.5)
# The least rate allowed leaves the weights where they began, which shows what training itself adds.
UNTRAINED = {"learning_rate": 1e-8, "epochs": 1, "batch_size": 128}


def train(lab: Lab, release: int, label: str, settings: dict[str, Any]) -> dict[str, Any]:
    began = time.monotonic()
    started = lab.api.post("runs/", {"release": release, "task": "non_verbal", "settings": settings})
    lab.wait(started, seconds=3600)
    run: dict[str, Any] = lab.api.get(f"runs/{started['id']}/")
    scores = " | ".join(f"{run['metrics'][name] * 100:.1f}" for name in METRICS)
    print(f"| {label} | {scores} | {time.monotonic() - began:.0f} |", flush=True)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    folder = Path(os.environ["DEIXIS_SAMPLES"]) / "vfd"
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        lab = Lab(server.start().admin, language="ja")
        lab.import_file("gazefollow", (folder / "train_annotations.txt").read_bytes())
        imported = lab.import_file("vfd", (folder / "vfd.tsv").read_bytes())["responses_added"]
        hits = sum(lab.rules("apply/")["hits"].values())
        release = lab.release()
        splits = lab.api.get(f"releases/{release}/")["manifest"]["tasks"]["non_verbal"]["splits"]
        print(f"{imported} responses, {hits} filter hits; rows:", {name: one["rows"] for name, one in splits.items()})

        print("| Model | R10@1 | R10@2 | R10@5 | R2@1 | Seconds |\n|---|---|---|---|---|---|")
        print("| Chance |", " | ".join(f"{value * 100:.1f}" for value in CHANCE), "| |")
        train(lab, release, "Untrained", UNTRAINED)
        runs = [train(lab, release, f"Default settings, seed {seed}", {"seed": seed}) for seed in range(seeds)]
    mean = statistics.mean(run["metrics"]["r10_at_1"] for run in runs)
    error = math.sqrt(mean * (1 - mean) / runs[0]["details"]["test_questions"])
    print(f"Mean R10@1 {mean * 100:.1f}, {mean / CHANCE[0]:.1f} times chance; one standard error is {error * 100:.1f}.")


if __name__ == "__main__":
    main()

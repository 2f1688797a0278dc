"""Timing runs, and printing their results as rows of a table."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modeling.learn.run_files import RESULT, RunFiles

METRICS = ("r10_at_1", "r10_at_2", "r10_at_5", "r2_at_1")


@dataclass(frozen=True)
class TrainingResult:
    label: str
    output: Path
    metrics: dict[str, float]
    details: dict[str, Any]
    seconds: float
    # Seconds of training and validation R10@1, after each epoch.
    curve: list[tuple[int, float]]


def run_training(label: str, release: Path, task: str, recipe: str, settings: Mapping[str, Any]) -> TrainingResult:
    out = Path(tempfile.mkdtemp(prefix="run-", dir=release.parent))
    command = [str(Path(sys.executable).with_name("deixis")), "train", str(release), f"--task={task}", f"--out={out}"]
    command += [f"--recipe={recipe}", *(f"--set={name}={json.dumps(value)}" for name, value in settings.items())]
    began = time.monotonic()
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    seconds, result = time.monotonic() - began, json.loads(ended.stdout)
    epochs = re.findall(r"ended after (\d+) s: .*?r10_at_1 ([\d.]+)", ended.stderr)
    curve = [(int(after), float(score)) for after, score in epochs]
    return TrainingResult(label, out / "output", result["metrics"], result["details"], seconds, curve)


def train_in_folder(files: RunFiles, settings: Mapping[str, Any]) -> tuple[dict[str, Any], float]:
    """Run the trainer on splits that are in no release, and return its result and its seconds."""
    files.write_settings(settings, None)
    command = [sys.executable, "-m", *(one for one in files.command() if one != "--exit-with-stdin")]
    began, log = time.monotonic(), files.folder / "log"
    with log.open("w") as errors:
        if subprocess.run(command, stdout=subprocess.DEVNULL, stderr=errors).returncode:
            sys.exit(log.read_text())
    return files.read(f"output/{RESULT}"), time.monotonic() - began


def train_and_print(label: str, release: Path, task: str, recipe: str, settings: Mapping[str, Any]) -> TrainingResult:
    trained = run_training(label, release, task, recipe, settings)
    print_row(label, trained.metrics, trained.details["intervals"], f"{trained.seconds:.0f}")
    return trained


def print_header() -> None:
    print("| Model | R10@1 | R10@2 | R10@5 | R2@1 | Seconds |\n|---|---|---|---|---|---|")


def print_row(
    label: str, metrics: Mapping[str, float], intervals: Mapping[str, list[float]], seconds: str = ""
) -> None:
    cells = ["{:.1f} ({:.1f}–{:.1f})".format(*(100 * x for x in (metrics[name], *intervals[name]))) for name in METRICS]
    print(f"| {label} | {' | '.join(cells)} | {seconds} |", flush=True)

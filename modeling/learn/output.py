"""What any finished run leaves: its output folder, and the record of how it was made."""

import json
import platform
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from modeling.learn.distributed import describe_hardware
from modeling.learn.training_loop import OUT_OF_TIME, TrainResult

LIBRARIES = ("torch", "transformers", "tokenizers", "safetensors", "accelerate", "deixis")


@contextmanager
def atomic_folder(output: Path) -> Iterator[Path]:
    """Written aside and renamed, so that a killed run leaves no output that looks whole."""
    partial = output.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    shutil.rmtree(output, ignore_errors=True)
    partial.rename(output)


def write_json_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def run_details(accelerator: Accelerator, outcome: TrainResult | None, warnings: list[str]) -> dict[str, Any]:
    details = {
        "device": accelerator.device.type,
        "hardware": describe_hardware(accelerator),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "warnings": warnings,
    }
    if outcome is None:
        return details
    if outcome.standing.ended == OUT_OF_TIME:
        warnings = [*warnings, f"Training used up its minutes after {outcome.losses[-1][0]:.1f} epochs."]
    return details | {
        "best_epoch": outcome.best_epoch,
        "training_seconds": round(outcome.standing.seconds, 1),
        "resumed_from_step": outcome.resumed_from,
        "warnings": warnings,
    }

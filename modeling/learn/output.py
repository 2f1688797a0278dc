"""A finished run's output folder, and the record of how the run was made."""

import json
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jobs.child_process import EventWriter
from modeling.learn.chance import chance_warnings
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.distributed import RunAccelerator, describe_hardware
from modeling.learn.run_files import RELEASE, RESULT, RunFiles, write_json
from modeling.learn.training_loop import OUT_OF_TIME, TrainResult

LIBRARIES = ("torch", "transformers", "tokenizers", "safetensors", "accelerate", "deixis")


@contextmanager
def finishing_run(
    files: RunFiles,
    checkpoint: Checkpoint,
    events: EventWriter,
    metrics: Mapping[str, float | None],
    details: dict[str, Any],
    training: TrainResult | None,
) -> Iterator[Path]:
    """Yield a folder for the model and its predictions, then add the result and report that the run is done.

    The folder is written aside and renamed, so that a killed run leaves no output that looks whole.
    """
    details = details | {"warnings": [*details["warnings"], *chance_warnings(details["at_chance"])]}
    result = {"metrics": metrics, "details": details}
    partial = files.output.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    write_json(partial / RESULT, result)
    shutil.rmtree(files.output, ignore_errors=True)
    partial.rename(files.output)
    checkpoint.remove()
    events.send("done", **result, losses=training.losses if training else [])


def write_json_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def run_details(
    files: RunFiles, seed: int, accelerator: RunAccelerator, training: TrainResult | None, warnings: list[str]
) -> dict[str, Any]:
    warnings = [*accelerator.warnings, *warnings]
    details = {
        "device": accelerator.device.type,
        "hardware": describe_hardware(accelerator),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
        "warnings": warnings,
    }
    if training:
        if training.state.ended == OUT_OF_TIME:
            epochs, _ = training.losses[-1]
            details["warnings"] = [*warnings, f"Training used up its minutes after {epochs:.1f} epochs."]
        details["best_epoch"] = training.best_epoch
        details["training_seconds"] = round(training.state.seconds, 1)
        details["resumed_from_step"] = training.resumed_from
    return details | {"release": files.read(RELEASE), "seed": seed}

"""A finished run's output folder, and the record of how the run was made."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jobs.child_process import EventWriter
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.distributed import RunAccelerator, describe_hardware
from modeling.learn.run_files import RELEASE, RunFiles
from modeling.learn.run_result import finished_output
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
    """Yield a folder for the model and its predictions, then add the result and report that the run is done."""
    with finished_output(files, metrics, details) as (folder, result):
        yield folder
    checkpoint.remove()
    events.send("done", **result, losses=training.losses if training else [])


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

"""Writing a finished run's output folder. It needs no torch."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modeling.learn.chance import chance_warnings
from modeling.learn.run_files import RESULT, RunFiles, write_json


@contextmanager
def finished_output(
    files: RunFiles, metrics: Mapping[str, float | None], details: dict[str, Any]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield a folder for the model and its predictions, and the result, which is then added to it.

    The folder is written aside and renamed, so that a killed run leaves no output that looks whole.
    """
    details = details | {"warnings": [*details["warnings"], *chance_warnings(details["at_chance"])]}
    result = {"metrics": metrics, "details": details}
    partial = files.output.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial, result
    write_json(partial / RESULT, result)
    shutil.rmtree(files.output, ignore_errors=True)
    partial.rename(files.output)

"""What a run needs of its release: a whole download, a task with rows, and the inputs that it reads."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modeling.learn.errors import RunError
from modeling.learn.settings import (
    DEFAULT_RECIPE,
    DIALOG_RECIPES,
    DIALOGS,
    SELECTION_RECIPES,
    decided_inputs,
    dialog_settings,
    selection_settings,
    with_inputs_decided,
)
from modeling.learn.zero_shot.settings import ZERO_SHOT, stored_settings, zero_shot_settings

Manifest = Mapping[str, Any]
_MANIFEST = "manifest.json"


class PlanError(ValueError):
    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


def plan_run(manifest: Manifest, task: str, recipe: str | None, given: Mapping[str, object]) -> dict[str, Any]:
    """Return a run's complete settings, the recipe among them, or raise PlanError or SettingsError."""
    if recipe is None:
        recipe = str(given.get("recipe") or DEFAULT_RECIPE)
    if recipe == ZERO_SHOT:
        check_task(manifest, task, ("test",))
        prompted = zero_shot_settings(task, given)
        inputs = decided_inputs(prompted.inputs, has_pictures(manifest), has_gaze(manifest, task))
        return stored_settings(replace(prompted, inputs=inputs))
    check_task(manifest, task, ("train", "test"))
    if recipe not in (recipes := DIALOG_RECIPES if task == DIALOGS else SELECTION_RECIPES):
        raise PlanError("recipe", f"For {task}, choose one of: {', '.join(recipes)}, {ZERO_SHOT}.")
    if task == DIALOGS:
        return asdict(dialog_settings(recipe, given))
    settings = selection_settings(recipe, given, manifest.get("language", ""))
    return asdict(with_inputs_decided(settings, has_pictures(manifest), has_gaze(manifest, task)))


def check_evaluation(manifest: Manifest, task: str, settings: Mapping[str, Any]) -> None:
    check_task(manifest, task, ("test",))
    if (task == DIALOGS) != (settings.get("task") == DIALOGS):
        raise PlanError("task", f"This model was trained for another kind of task than {task}.")
    if "I" in settings.get("inputs", "") and not has_pictures(manifest):
        raise PlanError("release", f"This model reads {settings['inputs']}, and that release has no pictures.")


def check_task(manifest: Manifest, task: str, needed: tuple[str, ...]) -> None:
    tasks = manifest["tasks"]
    if task not in tasks:
        raise PlanError("task", f"This release has the tasks: {', '.join(tasks)}.")
    splits = tasks[task]["splits"]
    if task != DIALOGS and "without_negatives" not in splits["test"]:
        raise PlanError("task", f"Deixis has no baseline for the task {task}. Download its splits to train your own.")
    for split in needed:
        if not splits[split]["rows"]:
            raise PlanError("task", f"This release has no {task} rows in its {split} split.")
    if splits["test"].get("without_negatives") == splits["test"]["rows"]:
        raise PlanError(
            "release",
            "No test row has a negative, so there is nothing to choose between. The test split needs responses to "
            "at least two different utterances: add pictures, or make a release with a larger test share.",
        )


def likely_tasks(manifest: Manifest) -> list[str]:
    """Return the tasks that have the rows for a run or, if none has, those with any rows."""
    tasks = []
    for task in manifest["tasks"]:
        with suppress(PlanError):
            check_task(manifest, task, ("train", "test"))
            tasks.append(task)
    counts = {task: sum(split["rows"] for split in one["splits"].values()) for task, one in manifest["tasks"].items()}
    return tasks or [task for task, count in counts.items() if count]


def has_pictures(manifest: Manifest) -> bool:
    return bool(manifest.get("media_files"))


def has_gaze(manifest: Manifest, task: str) -> bool:
    # An older release lacks the count.
    return bool(manifest["tasks"][task].get("rows_with_gaze", True))


def release_identity(manifest: Manifest) -> dict[str, str]:
    """Return a release's name and a hash of its files' checksums, on which a server and a download agree."""
    checksums = sorted([name, entry["sha256"]] for name, entry in manifest["files"].items())
    return {"name": manifest["name"], "sha256": hashlib.sha256(json.dumps(checksums).encode()).hexdigest()}


@contextmanager
def unpacked_release(path: Path, beside: Path) -> Iterator[Path]:
    """Yield a release's folder. A zip is unpacked beside the run, since a cluster's /tmp is often small."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if path.is_dir():
        yield path
        return
    beside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=beside, prefix="unpacked-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError) as error:
            raise RunError(f"{path} is not a folder or a whole zip. Download it again. ({error})") from error
        yield Path(folder)


def folder_containing(name: str, folder: Path) -> Path | None:
    """Return this folder or the subfolder that has the file. A zip made by hand has one folder at its top."""
    return next((path.parent for pattern in (name, f"*/{name}") for path in sorted(folder.glob(pattern))), None)


def read_release(folder: Path, given_path: Path) -> tuple[Path, dict[str, Any]]:
    """Return a release's root folder and its manifest."""
    if not (root := folder_containing(_MANIFEST, folder)):
        raise RunError(f"{given_path} has no {_MANIFEST}. Give a release.zip, or the folder that it unpacks to.")
    try:
        manifest = json.loads((root / _MANIFEST).read_bytes())
        if not (isinstance(manifest, dict) and {"name", "tasks", "files"} <= manifest.keys()):
            raise ValueError("It lists no tasks and files.")
    except ValueError as error:
        raise RunError(f"The {_MANIFEST} in {given_path} is not a release's. {error}") from error
    return root, manifest


def verify_split_checksums(root: Path, manifest: dict[str, Any], task: str) -> None:
    """Refuse a changed split. A run names its release by hash, so it must read exactly that release."""
    for name, entry in manifest["files"].items():
        if name.startswith(f"{task}/") and name.count("/") == 1:
            if not (root / name).is_file():
                raise RunError(f"The release has no {name}. Download it again.")
            with (root / name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
                    raise RunError(
                        f"{name} no longer matches the manifest: it was edited, saved anew or cut short. Download the "
                        "release again, or train on your own files with python -m modeling.learn.train."
                    )

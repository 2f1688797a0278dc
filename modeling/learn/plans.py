"""Whether a run can be made on a release, and with which settings. The server and `deixis train` both ask here."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from modeling.learn.dialogs.settings import DIALOG_RECIPES, DIALOGS, dialog_settings
from modeling.learn.settings import SELECTION_RECIPES, implied_recipe, recipe_settings, with_inputs_decided

Manifest = Mapping[str, Any]


class PlanError(ValueError):
    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


def plan_run(manifest: Manifest, task: str, recipe: str | None, given: Mapping[str, object]) -> dict[str, Any]:
    """Every setting, the recipe among them. Raises PlanError or SettingsError."""
    check_task(manifest, task, ("train", "test"))
    if recipe is None:
        recipe = str(given.get("recipe", "fast")) if task == DIALOGS else implied_recipe(given)
    if recipe not in (recipes := DIALOG_RECIPES if task == DIALOGS else SELECTION_RECIPES):
        raise PlanError("recipe", f"For {task}, choose one of: {', '.join(recipes)}.")
    if task == DIALOGS:
        return asdict(dialog_settings(recipe, given))
    settings = recipe_settings(recipe, given, manifest.get("language", ""))
    return asdict(with_inputs_decided(settings, has_pictures(manifest)))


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


def release_identity(manifest: Manifest) -> dict[str, str]:
    """The hash is of its files' checksums, so a server and a download agree on it."""
    checksums = sorted([name, entry["sha256"]] for name, entry in manifest["files"].items())
    return {"name": manifest["name"], "sha256": hashlib.sha256(json.dumps(checksums).encode()).hexdigest()}

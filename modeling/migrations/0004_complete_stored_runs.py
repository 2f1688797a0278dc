"""Fill in what the first versions did not store with a run: every setting, and which metrics are at chance."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.core.files.storage import default_storage
from django.db import migrations

from modeling.learn.chance import dialogs_at_chance, selection_at_chance
from modeling.learn.selection.metrics import selection_intervals

# A run whose settings name no recipe was trained, or was queued to train, with these.
ADDED_SETTINGS = {
    "device": "auto",
    "precision": "auto",
    "processes": 1,
    "checkpoint_seconds": 300,
    "minutes": 0.0,
    "recipe": "paper",
    "language": "",
    "inputs": "U",
    "text_model": "bert",
    "word_vectors": "random",
    "image_model": "vgg16",
    "image_encoder": "timm/vgg16.tv_in1k",
    "freeze_image": True,
    "freeze_layers": 0,
    "shuffle_gaze": False,
    "keep": "best",
}


def complete_settings(apps: Any, schema_editor: Any) -> None:
    for run in apps.get_model("modeling", "Run").objects.exclude(settings__has_key="recipe").only("settings"):
        run.settings = ADDED_SETTINGS | run.settings
        run.save(update_fields=["settings"])


def record_at_chance(apps: Any, schema_editor: Any) -> None:
    for run in apps.get_model("modeling", "Run").objects.exclude(details__has_key="at_chance").defer("log"):
        if run.metrics is not None:
            # A run whose files are lost or damaged stays unmarked, and must not stop the upgrade.
            with suppress(FileNotFoundError, KeyError, ValueError):
                run.details["at_chance"] = metrics_at_chance(run)
                run.save(update_fields=["details"])


def metrics_at_chance(run: Any) -> list[str]:
    if run.task == "dialogs":
        true = (row["turns"] for row in read_rows(run.release.files["dialogs/test.jsonl"]))
        predicted = (row["turns"] for row in read_rows(run.files["test_turns.jsonl"]))
        return dialogs_at_chance(zip(true, predicted, strict=True), run.metrics)
    intervals = run.details.get("intervals")
    if not intervals:
        scores = [row["scores"] for row in read_rows(run.files["test_scores.jsonl"])]
        intervals = selection_intervals(scores, range(len(scores)))
    return selection_at_chance(intervals)


def read_rows(storage_name: str) -> Iterator[dict[str, Any]]:
    with default_storage.open(storage_name) as lines:
        yield from map(json.loads, lines)


class Migration(migrations.Migration):
    dependencies = [("modeling", "0003_grids_evaluations_and_relevance")]

    operations = [
        migrations.RunPython(complete_settings, migrations.RunPython.noop),
        migrations.RunPython(record_at_chance, migrations.RunPython.noop),
    ]

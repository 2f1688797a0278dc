import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from django.apps.registry import Apps
from django.core.files.storage import default_storage
from django.db import migrations


def recount_contributors(apps: Apps, schema_editor: object) -> None:
    """Count every row that holds a worker's response, utterance, mark or negative.

    A release is held when one of its contributors has withdrawn, so this also holds those of earlier withdrawals.
    A release with a lost or damaged file keeps the count that it had.
    """
    answers = apps.get_model("crowd", "Answer").objects
    marks = apps.get_model("annotation", "Speaker").marks.through.objects
    for release in apps.get_model("releases", "Release").objects.filter(manifest__isnull=False).iterator(1):
        workers_of = defaultdict[int, list[int]](list)
        # The rows of published splits are numbered from 1, and are no answers of the project.
        if "published" not in (release.manifest or {}):
            own = answers.filter(project=release.project_id)
            for pk, worker in own.exclude(worker=None).values_list("pk", "worker").iterator():
                workers_of[pk].append(worker)
            on_speakers = marks.filter(answer__in=own.exclude(worker=None))
            for pk, worker in on_speakers.values_list("speaker__item__answers", "answer__worker").iterator():
                if pk is not None:
                    workers_of[pk].append(worker)
        split_files = [stored for name, stored in release.files.items() if name.endswith(".jsonl") and "/" in name]
        try:
            release.contributors = sum((_count(stored, workers_of) for stored in split_files), Counter[str]())
        except (FileNotFoundError, ValueError):
            continue
        release.save(update_fields=["contributors"])


def _count(storage_name: str, workers_of: Mapping[int, list[int]]) -> Counter[str]:
    counts = Counter[str]()
    if not workers_of:
        return counts
    # Which row a negative was drawn from is not recorded, so a text that several wrote counts for the last of them.
    writers = {row["response"]: workers_of.get(row["id"], []) for row in _rows(storage_name) if "negatives" in row}
    for row in _rows(storage_name):
        answer_ids = [row["answer"]] if "answer" in row else [row["id"], row.get("utterance_id")]
        workers = {worker for pk in answer_ids for worker in workers_of.get(pk, ())}
        workers.update(worker for text in row.get("negatives", ()) for worker in writers.get(text, ()))
        counts.update(map(str, workers))
    return counts


def _rows(storage_name: str) -> Iterator[Any]:
    with default_storage.open(storage_name) as lines:
        yield from map(json.loads, lines)


class Migration(migrations.Migration):
    dependencies = [("releases", "0007_holds"), ("annotation", "0003_photos")]

    operations = [migrations.RunPython(recount_contributors, migrations.RunPython.noop)]

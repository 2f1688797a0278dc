import json
from collections import Counter

from django.apps.registry import Apps
from django.core.files.storage import default_storage
from django.db import migrations


def count_contributors(apps: Apps, schema_editor: object) -> None:
    """Count each worker's rows in the releases that were frozen without that count. One with a lost file gets none."""
    answers = apps.get_model("crowd", "Answer").objects.exclude(worker=None)
    for release in apps.get_model("releases", "Release").objects.filter(
        manifest__isnull=False, contributors__isnull=True
    ):
        split_files = [stored for name, stored in release.files.items() if name.endswith(".jsonl") and "/" in name]
        if not all(map(default_storage.exists, split_files)):
            continue
        author_of = dict(answers.filter(project=release.project_id).values_list("pk", "worker").iterator())
        counts = Counter[str]()
        for stored in split_files:
            with default_storage.open(stored) as lines:
                for row in map(json.loads, lines):
                    answer_ids = (row.get("id"), row.get("utterance_id"))
                    counts.update({str(author_of[pk]) for pk in answer_ids if pk in author_of})
        release.contributors = counts
        release.save(update_fields=["contributors"])


class Migration(migrations.Migration):
    dependencies = [("releases", "0005_near_duplicates_and_names")]

    operations = [migrations.RunPython(count_contributors, migrations.RunPython.noop)]

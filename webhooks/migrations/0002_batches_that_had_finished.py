"""Note the batches that have no work left, so that the first sweep does not announce them as just finished."""

from typing import Any

from django.db import migrations
from django.db.models import Max


def note_idle_batches(apps: Any, schema_editor: Any) -> None:
    idle_batches = apps.get_model("webhooks", "IdleBatch").objects
    for batch in apps.get_model("crowd", "Batch").objects.exclude(state="draft"):
        pending = ["leased"] if batch.state == "closed" else ["scheduled", "open", "leased"]
        if not batch.slots.filter(state__in=pending).exists():
            last = batch.answer_set.aggregate(last=Max("id", default=0))["last"]
            idle_batches.create(
                batch=batch, last_position=batch.last_position, state=batch.state, announced_through=last
            )


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial")]

    operations = [migrations.RunPython(note_idle_batches, migrations.RunPython.noop)]

from typing import Any

from django.db import migrations
from django.utils import timezone

CAUSE = (
    "An upgrade stopped this job, since its search may by now find other answers than were meant. "
    "What it had decided stands until undone. Search again, and decide on the rest."
)


def end_unfinished(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects.filter(type="decide", state__in=["queued", "running"])
    jobs.filter(parameters__has_key="search").update(state="failed", error=CAUSE, finished_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("crowd", "0020_whitelist_help"), ("jobs", "0003_sweep")]

    operations = [migrations.RunPython(end_unfinished, migrations.RunPython.noop)]

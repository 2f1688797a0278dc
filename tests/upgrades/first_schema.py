"""Builds a database with the first schema and some work in it. It is run by `deixis shell`."""

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

FIRST = [("crowd", "0001_initial"), ("annotation", "0002_initial"), ("releases", "0001_initial")]


def build():
    apps = MigrationExecutor(connection).migrate(FIRST).apps

    def add(model, **values):
        return apps.get_model(model).objects.create(**values)

    owner = add("projects.Staff", name="owner", role="admin")
    project = add("projects.Project", name="Old", language="en")
    project.members.add(owner)
    worker = add("crowd.Worker", name="Old hand", token_digest="none")
    add("crowd.WhitelistMember", whitelist=add("crowd.Whitelist", name="Old list"), worker=worker)
    own = {"project": project, "kind": "utterance"}
    batch = add("crowd.Batch", name="Old batch", instructions="Write.", answers_per_item=1, **own)
    item = add("crowd.Item", batch=batch, **own)
    slot = add("crowd.Slot", batch=batch, item=item, position=1, state="answered")
    work, now = {"worker": worker, "item": item, "batch": batch}, timezone.now()
    lease = add("crowd.Lease", slot=slot, state="submitted", started_at=now, expires_at=now, **work)
    written = {"data": {"text": "Is that an old kettle?"}, "origin": "worker", "screened": True}
    add(
        "crowd.Decision",
        answer=add("crowd.Answer", lease=lease, **written, **work, **own),
        verdict="exclude",
        reviewer=owner,
    )

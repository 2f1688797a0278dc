from django.apps.registry import Apps
from django.db import migrations

# Every invited worker could enter every batch without a whitelist. They keep the batches that exist, wherever their
# inviter's projects do not give them those anyway. A closed batch matters only to those who may have work left in it.
ADMISSIONS = """
    INSERT INTO crowd_admission (worker_id, batch_id)
    SELECT w.id, b.id FROM crowd_worker w CROSS JOIN crowd_batch b
    WHERE w.invited AND w.state <> 'withdrawn' AND b.whitelist_id IS NULL
        AND (b.state <> 'closed' OR EXISTS (SELECT 1 FROM crowd_seat s WHERE s.worker_id = w.id AND s.batch_id = b.id))
        AND NOT EXISTS (
            SELECT 1 FROM projects_sharing sh WHERE sh.project_id = b.project_id AND sh.staff_id = w.invited_by_id
                AND (sh.ended_at IS NULL OR sh.ended_at >= w.created_at)
        )
"""


def fill_makers(apps: Apps, schema_editor: object) -> None:
    workers, whitelists = apps.get_model("crowd", "Worker").objects, apps.get_model("crowd", "Whitelist").objects
    events = apps.get_model("projects", "AuditEvent").objects.order_by("id")
    for action, key, rows, field in (
        ("worker.invite", "worker", workers.all(), "invited_by"),
        ("worker.block", "worker", workers.filter(state="blocked"), "blocked_by"),
        ("whitelist.create", "whitelist", whitelists.all(), "created_by"),
    ):
        for actor, detail in list(events.filter(action=action).values_list("actor", "detail")):
            rows.filter(pk=detail[key]).update(**{field: actor})

    # Rows that a script wrote have no audit event, and someone must see them.
    first_admin = apps.get_model("projects", "Staff").objects.filter(role="admin").order_by("id").first()
    workers.filter(invited=True, invited_by=None).update(invited_by=first_admin)
    whitelists.filter(created_by=None).update(created_by=first_admin)


class Migration(migrations.Migration):
    dependencies = [("crowd", "0017_workers_by_project"), ("projects", "0005_fill_sharing_and_homes")]
    operations = [
        migrations.RunPython(fill_makers, migrations.RunPython.noop),
        migrations.RunSQL([ADMISSIONS], ["DELETE FROM crowd_admission"]),
    ]

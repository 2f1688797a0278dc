from django.apps.registry import Apps
from django.db import migrations


def fill(apps: Apps, schema_editor: object) -> None:
    Project, Staff = apps.get_model("projects", "Project"), apps.get_model("projects", "Staff")
    Sharing, events = apps.get_model("projects", "Sharing"), apps.get_model("projects", "AuditEvent").objects

    left_at = {
        (event.project_id, event.detail["staff"]): event.created_at
        for event in events.filter(action="member.remove").order_by("id")
    }
    present = dict.fromkeys(Project.members.through.objects.values_list("project", "staff"))
    Sharing.objects.bulk_create(
        Sharing(project_id=project, staff_id=staff, ended_at=ended_at)
        for (project, staff), ended_at in (left_at | present).items()
    )

    first_added = {event.detail["staff"]: event for event in events.filter(action="member.add").order_by("-id")}
    for staff_id, added in first_added.items():
        if not events.filter(actor=staff_id, pk__lte=added.pk).exists():
            Staff.objects.filter(pk=staff_id).update(home=added.project_id)


def empty(apps: Apps, schema_editor: object) -> None:
    apps.get_model("projects", "Sharing").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("projects", "0004_sharing_and_ended_accounts")]
    operations = [migrations.RunPython(fill, empty)]

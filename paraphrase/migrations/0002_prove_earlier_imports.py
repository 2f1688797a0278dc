from django.apps.registry import Apps
from django.db import migrations

from crowd.models.imports import as_spans


def prove_imports(apps: Apps, schema_editor: object) -> None:
    """Divide each project's dialogs among its imports, which ran in order, if their results' counts add up."""
    unproven = apps.get_model("crowd", "Import").objects.exclude(unproven="").select_related("job").order_by("id")
    dialogs, answers = apps.get_model("paraphrase", "Dialog").objects, apps.get_model("crowd", "Answer").objects
    for project_id in set(unproven.values_list("project", flat=True)):
        records = [
            (record, record.job.result or {})
            for record in unproven.filter(project=project_id)
            if record.job.parameters.get("format", "simulation") in ("simmc", "dialogs", "simulation")
        ]
        item_ids = list(dialogs.filter(project=project_id).order_by("pk").values_list("pk", flat=True))
        if len(item_ids) != sum(result.get("dialogs_added", 0) for _, result in records):
            continue
        for record, result in reversed(records):
            # It may have added files or text to any dialog of an earlier import.
            if result.get("already_imported"):
                break
            first = len(item_ids) - result.get("dialogs_added", 0)
            item_ids, own = item_ids[:first], item_ids[first:]
            # One that stopped may have attached files, and left no counts.
            if not result:
                continue
            imported = answers.filter(project=project_id, kind="paraphrase", import_key__isnull=False)
            texts = imported.filter(item__gte=own[0], item__lte=own[-1]) if own else imported.none()
            record.notes.create(subject="items", added=as_spans(own))
            record.notes.create(subject="scenes", added=as_spans(own))
            record.notes.create(subject="answers", added=as_spans(sorted(texts.values_list("pk", flat=True))))
            record.unproven = ""
            record.save(update_fields=["unproven"])


class Migration(migrations.Migration):
    dependencies = [("paraphrase", "0001_initial"), ("crowd", "0028_list_earlier_imports")]
    operations = [migrations.RunPython(prove_imports, migrations.RunPython.noop)]

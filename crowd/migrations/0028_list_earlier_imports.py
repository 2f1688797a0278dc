from django.apps.registry import Apps
from django.db import migrations

UNPROVEN = "An earlier version of Deixis made this import, and its records do not prove which rows are its alone."


def list_imports(apps: Apps, schema_editor: object) -> None:
    """List every import as unproven if it has begun. The task apps' migrations then prove those that they can."""
    import_model = apps.get_model("crowd", "Import")
    jobs = apps.get_model("jobs", "Job").objects.filter(type__in=["import", "import_simulation"]).order_by("id")
    listed = set(import_model.objects.values_list("job", flat=True))
    import_model.objects.bulk_create(
        import_model(project_id=project_id, job_id=job_id, unproven=UNPROVEN if attempt else "")
        for job_id, project_id, attempt in jobs.values_list("pk", "project", "attempt")
        if job_id not in listed
    )


class Migration(migrations.Migration):
    dependencies = [("crowd", "0027_imports")]
    operations = [migrations.RunPython(list_imports, migrations.RunPython.noop)]

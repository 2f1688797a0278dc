from django.apps.registry import Apps
from django.db import migrations


def require_marks(apps: Apps, schema_editor: object) -> None:
    """Keep stored utterance batches from taking pictures without marks, which they never took."""
    for batch in apps.get_model("crowd", "Batch").objects.filter(kind="utterance").only("options"):
        batch.options = {"require_marks": True, **batch.options}
        batch.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0008_source_size"), ("crowd", "0032_imported_rows")]

    operations = [migrations.RunPython(require_marks, migrations.RunPython.noop)]

from django.apps.registry import Apps
from django.db import migrations, models


def keep_as_plain_text(apps: Apps, schema_editor: object) -> None:
    """Mark the stored instructions, in which a `*` or a `#` must stay what it was."""
    apps.get_model("crowd", "Batch").objects.update(plain_instructions=True)


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0034_questions"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="plain_instructions",
            field=models.BooleanField(
                db_default=False,
                default=False,
                editable=False,
                help_text="They were written as plain text, not as Markdown.",
            ),
        ),
        migrations.AlterField(
            model_name="batch",
            name="instructions",
            field=models.TextField(
                help_text="Markdown, without HTML or images. Line breaks are kept.", max_length=20000
            ),
        ),
        migrations.RunPython(keep_as_plain_text, migrations.RunPython.noop),
    ]

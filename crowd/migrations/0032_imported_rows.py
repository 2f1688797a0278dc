import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0031_conditions"),
        ("projects", "0006_housekeeping"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportedRow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source_id", models.CharField(blank=True, help_text="Exactly as the file has it.", max_length=200)),
                (
                    "split",
                    models.CharField(
                        blank=True, help_text="train, validation or test, if the file says.", max_length=10
                    ),
                ),
                (
                    "metadata",
                    models.JSONField(default=dict, help_text="By column. Values are text, unless the file was JSON."),
                ),
                (
                    "answer",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imported_row",
                        to="crowd.answer",
                    ),
                ),
                (
                    "item",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imported_row",
                        to="crowd.item",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="imported_rows", to="projects.project"
                    ),
                ),
            ],
        ),
    ]

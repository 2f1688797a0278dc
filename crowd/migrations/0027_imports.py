import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0026_repricing_and_undone_items"),
        ("jobs", "0004_housekeeping"),
        ("projects", "0006_housekeeping"),
    ]

    operations = [
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "unproven",
                    models.CharField(
                        blank=True, help_text="Why an earlier version's cannot be undone.", max_length=300
                    ),
                ),
                ("replaces", models.BooleanField(default=False, help_text="It is a corrected file.")),
                (
                    "keeps_upload",
                    models.BooleanField(default=False, help_text="The corrected file is kept for a confirmation."),
                ),
                (
                    "matched_preview",
                    models.BooleanField(default=False, help_text="Its apply job found what the preview showed."),
                ),
                ("undone_at", models.DateTimeField(null=True)),
                (
                    "apply_job",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="jobs.job"
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        help_text="For a replacement, its preview.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="imports", to="projects.project"
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        help_text="It excludes the answers that were left out.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="crowd.review",
                    ),
                ),
                (
                    "undo_job",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="jobs.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImportNote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=20)),
                ("added", models.JSONField(default=list, help_text="Spans of the ids that were new.")),
                (
                    "known",
                    models.JSONField(
                        default=list, help_text="Spans of the ids that the project had, and the file has too."
                    ),
                ),
                ("details", models.JSONField(null=True)),
                (
                    "record",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notes",
                        to="crowd.import",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["record", "subject"], name="notes_by_import")],
            },
        ),
    ]

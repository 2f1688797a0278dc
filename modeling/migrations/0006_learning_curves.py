import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0004_housekeeping"),
        ("modeling", "0005_run_name"),
        ("releases", "0010_cleared_answers"),
    ]

    operations = [
        migrations.CreateModel(
            name="LearningCurve",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.CharField(max_length=30)),
                ("recipe", models.CharField(max_length=30)),
                ("settings", models.JSONField(help_text="As given, with the defaults filled in.")),
                ("repeats", models.PositiveSmallIntegerField()),
                (
                    "points",
                    models.JSONField(default=list, help_text="For each finished training: `share`, `rows`, `metrics`."),
                ),
                (
                    "tests",
                    models.JSONField(
                        default=list, help_text="For each point, the questions `asked` and `right` by picture."
                    ),
                ),
                ("result", models.JSONField(help_text="The `verdict`, its `summary`, and the `forecasts`.", null=True)),
                ("price", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("job", models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="jobs.job")),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="learning_curves",
                        to="releases.release",
                    ),
                ),
            ],
        ),
    ]

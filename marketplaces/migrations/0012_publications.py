import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("marketplaces", "0011_require_sign_up_batch"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="entrance",
            name="paused_with_batch",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="Deixis paused the study, and resumes it when the batch reopens.",
            ),
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("published", "Published"),
                            ("not_published", "Not Published"),
                        ],
                        default="unknown",
                        max_length=15,
                    ),
                ),
                ("places", models.PositiveIntegerField()),
                ("reward", models.PositiveIntegerField()),
                ("price", models.BigIntegerField(help_text="With fees and tax, in minor units.")),
                ("problem", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(auto_now_add=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "entrance",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="publications",
                        to="marketplaces.entrance",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state", "not_published"), _negated=True),
                        fields=("entrance",),
                        name="published_once",
                    )
                ],
            },
        ),
    ]

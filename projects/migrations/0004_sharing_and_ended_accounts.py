import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_attempts_and_expiry"),
    ]

    operations = [
        migrations.AddField(
            model_name="staff",
            name="ended_at",
            field=models.DateTimeField(blank=True, help_text="Since when it has had no way in.", null=True),
        ),
        migrations.AddField(
            model_name="staff",
            name="home",
            field=models.ForeignKey(
                blank=True,
                help_text="The project that it was made for, whose admins look after it. Without one, only the operator does.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="projects.project",
            ),
        ),
        migrations.CreateModel(
            name="Sharing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "ended_at",
                    models.DateTimeField(
                        help_text="When they left. Those invited until then stay the project's.", null=True
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sharings",
                        to="projects.project",
                    ),
                ),
                (
                    "staff",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sharings",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "staff"), name="shared_once")],
            },
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0015_hit_turns"),
        ("marketplaces", "0004_entrance_closes_at"),
        ("projects", "0003_attempts_and_expiry"),
    ]

    operations = [
        migrations.AlterField(
            model_name="entrance",
            name="name_question",
            field=models.CharField(
                blank=True,
                help_text="Ask for what you need to pay them, such as an e-mail address. The reply is in payout files.",
                max_length=300,
            ),
        ),
        migrations.CreateModel(
            name="PaymentDetails",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reply", models.CharField(max_length=200)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="projects.project"
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="crowd.worker"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("worker", "project"), name="payment_details_once")],
            },
        ),
    ]

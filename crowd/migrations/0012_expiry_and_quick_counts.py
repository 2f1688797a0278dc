import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0011_relevance"),
        ("projects", "0003_attempts_and_expiry"),
    ]

    operations = [
        migrations.CreateModel(
            name="PayoutShare",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("amount", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="answer",
            name="decided_as",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="Its decision's verdict, for quick counts.",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="link_expires_at",
            field=models.DateTimeField(blank=True, help_text="When their link and token stop working.", null=True),
        ),
        migrations.AddIndex(
            model_name="answer",
            index=models.Index(
                condition=models.Q(("seconds__isnull", False)), fields=["batch", "seconds"], name="answers_by_duration"
            ),
        ),
        migrations.AddIndex(
            model_name="answer",
            index=models.Index(
                fields=["decided_as", "project", "kind", "batch", "worker", "id"], name="answers_by_verdict"
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("removed", True)), fields=["id"], name="removed_items"),
        ),
        migrations.AddField(
            model_name="payoutshare",
            name="payout",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="shares", to="crowd.payout"
            ),
        ),
        migrations.AddField(
            model_name="payoutshare",
            name="worker",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="crowd.worker"),
        ),
        migrations.AddConstraint(
            model_name="payoutshare",
            constraint=models.UniqueConstraint(fields=("payout", "worker"), name="one_share_a_worker"),
        ),
    ]

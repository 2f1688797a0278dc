import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0042_counters"),
        ("projects", "0007_overrides"),
    ]

    operations = [
        migrations.CreateModel(
            name="AnswerBlockCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "changed_row",
                    models.BigIntegerField(
                        help_text="The id of the row whose change this notes, or 0 in a stored total."
                    ),
                ),
                ("count", models.BigIntegerField()),
                ("project", models.BigIntegerField()),
                ("batch", models.BigIntegerField()),
                ("kind", models.CharField(max_length=30)),
                ("decided_as", models.CharField(max_length=10)),
                ("block", models.BigIntegerField()),
                ("id_sum", models.BigIntegerField()),
            ],
            options={
                "db_table": "counter_answer_blocks",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LedgerBlockCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "changed_row",
                    models.BigIntegerField(
                        help_text="The id of the row whose change this notes, or 0 in a stored total."
                    ),
                ),
                ("count", models.BigIntegerField()),
                ("project", models.BigIntegerField()),
                ("batch", models.BigIntegerField()),
                ("kind", models.CharField(max_length=10)),
                ("block", models.BigIntegerField()),
                ("amount", models.BigIntegerField()),
            ],
            options={
                "db_table": "counter_ledger_blocks",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ReviewCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "changed_row",
                    models.BigIntegerField(
                        help_text="The id of the row whose change this notes, or 0 in a stored total."
                    ),
                ),
                ("count", models.BigIntegerField()),
                ("review", models.BigIntegerField()),
            ],
            options={
                "db_table": "counter_reviews",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="TextBitmap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("bucket", models.PositiveSmallIntegerField()),
                ("bits", models.BinaryField(help_text="One for each id of the block.")),
            ],
            options={
                "db_table": "text_index_bitmaps",
            },
        ),
        migrations.CreateModel(
            name="TextBlock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.BigIntegerField()),
                ("count", models.BigIntegerField(default=0, help_text="It is 0 while the block is being indexed.")),
                ("id_sum", models.BigIntegerField(default=0)),
            ],
            options={
                "db_table": "text_index_blocks",
            },
        ),
        migrations.RemoveConstraint(
            model_name="itemcount",
            name="itemcount_totals",
        ),
        migrations.AddField(
            model_name="itemcount",
            name="block",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("withdrawn", True)), fields=["project", "id"], name="withdrawn_items"
            ),
        ),
        migrations.AddConstraint(
            model_name="itemcount",
            constraint=models.UniqueConstraint(
                condition=models.Q(("changed_row", 0)),
                fields=("project", "kind", "withdrawn", "removed", "on_demand", "block"),
                name="itemcount_totals",
            ),
        ),
        migrations.AddIndex(
            model_name="answerblockcount",
            index=models.Index(
                condition=models.Q(("changed_row__gt", 0)), fields=["changed_row"], name="answerblockcount_changes"
            ),
        ),
        migrations.AddConstraint(
            model_name="answerblockcount",
            constraint=models.UniqueConstraint(
                condition=models.Q(("changed_row", 0)),
                fields=("project", "batch", "kind", "decided_as", "block"),
                name="answerblockcount_totals",
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerblockcount",
            index=models.Index(
                condition=models.Q(("changed_row__gt", 0)), fields=["changed_row"], name="ledgerblockcount_changes"
            ),
        ),
        migrations.AddConstraint(
            model_name="ledgerblockcount",
            constraint=models.UniqueConstraint(
                condition=models.Q(("changed_row", 0)),
                fields=("project", "batch", "kind", "block"),
                name="ledgerblockcount_totals",
            ),
        ),
        migrations.AddIndex(
            model_name="reviewcount",
            index=models.Index(
                condition=models.Q(("changed_row__gt", 0)), fields=["changed_row"], name="reviewcount_changes"
            ),
        ),
        migrations.AddConstraint(
            model_name="reviewcount",
            constraint=models.UniqueConstraint(
                condition=models.Q(("changed_row", 0)), fields=("review",), name="reviewcount_totals"
            ),
        ),
        migrations.AddField(
            model_name="textblock",
            name="project",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.project"
            ),
        ),
        migrations.AddField(
            model_name="textbitmap",
            name="block",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="crowd.textblock"
            ),
        ),
        migrations.AddConstraint(
            model_name="textblock",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="one_text_block_a_number"),
        ),
        migrations.AddConstraint(
            model_name="textbitmap",
            constraint=models.UniqueConstraint(fields=("block", "bucket"), name="one_bitmap_a_bucket"),
        ),
    ]

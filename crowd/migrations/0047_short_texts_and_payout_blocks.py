import django.db.models.deletion
from django.db import migrations, models

PAYOUT_BLOCKS = """
    INSERT INTO crowd_payoutblock (payout_id, number, count)
    SELECT payout_id, entry_id / 8192, COUNT(*) FROM crowd_payoutline GROUP BY 1, 2
"""


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0046_batch_items_by_block"),
    ]

    operations = [
        migrations.DeleteModel(name="TextBitmap"),
        migrations.CreateModel(
            name="TextBitmap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.BinaryField()),
                (
                    "bits",
                    models.BinaryField(help_text="One for each id of the block, or a list of those that are set."),
                ),
                (
                    "block",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="crowd.textblock",
                    ),
                ),
            ],
            options={
                "db_table": "text_index_bitmaps",
                "constraints": [models.UniqueConstraint(fields=("block", "key"), name="one_bitmap_a_key")],
            },
        ),
        migrations.CreateModel(
            name="PayoutBlock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.BigIntegerField()),
                ("count", models.BigIntegerField()),
                (
                    "payout",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="blocks",
                        to="crowd.payout",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("payout", "number"), name="one_payout_block_a_number")],
            },
        ),
        migrations.AddIndex(
            model_name="lease",
            index=models.Index(
                condition=models.Q(("draft", ""), _negated=True), fields=["id"], name="leases_with_a_draft"
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                condition=models.Q(("note", ""), _negated=True), fields=["project", "id"], name="ledger_with_a_note"
            ),
        ),
        migrations.RunSQL(PAYOUT_BLOCKS, migrations.RunSQL.noop),
        # The sweep indexes the blocks again.
        migrations.RunSQL("DELETE FROM text_index_blocks", migrations.RunSQL.noop),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("crowd", "0032_imported_rows")]

    operations = [
        migrations.CreateModel(
            name="BatchItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="crowd.batch"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="batch_links", to="crowd.item"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("batch", "item"), name="held_once")]},
        ),
        migrations.RunSQL(
            "INSERT INTO crowd_batchitem (batch_id, item_id) "
            "SELECT batch_id, id FROM crowd_item WHERE batch_id IS NOT NULL ORDER BY id",
            reverse_sql="UPDATE crowd_item SET batch_id = "
            "(SELECT MIN(batch_id) FROM crowd_batchitem WHERE item_id = crowd_item.id)",
        ),
        migrations.RemoveIndex(model_name="item", name="items_by_kind"),
        migrations.RemoveField(model_name="item", name="batch"),
        migrations.AddIndex(
            model_name="item", index=models.Index(fields=["project", "kind", "id"], name="items_by_kind")
        ),
        # The relation's table is made above. Told of the field, SQLite would copy every item for nothing.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AddField(
                    model_name="item",
                    name="batches",
                    field=models.ManyToManyField(related_name="items", through="crowd.BatchItem", to="crowd.batch"),
                ),
            ]
        ),
        migrations.AddField(
            model_name="batch",
            name="selection",
            field=models.JSONField(
                blank=True, default=dict, help_text="Which items it takes. `crowd/batches/selection.py` lists the keys."
            ),
        ),
    ]

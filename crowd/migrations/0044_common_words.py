from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0043_lists_and_text_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="textblock",
            name="words",
            field=models.BinaryField(
                default=b"", help_text="Those that have bitmaps of their own, with spaces between."
            ),
        ),
        # The sweep indexes the blocks again.
        migrations.RunSQL(["DELETE FROM text_index_bitmaps", "DELETE FROM text_index_blocks"], migrations.RunSQL.noop),
    ]

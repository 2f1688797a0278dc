from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0007_unmarked_pictures"),
    ]

    operations = [
        migrations.AddField(
            model_name="picture",
            name="source_height",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="picture",
            name="source_width",
            field=models.PositiveIntegerField(null=True),
        ),
    ]

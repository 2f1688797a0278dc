from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_erased_pictures"),
    ]

    operations = [
        migrations.AddField(
            model_name="picture",
            name="set_aside",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Its import was undone, and it is kept under another path."
            ),
        ),
    ]

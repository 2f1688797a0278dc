from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0006_prove_earlier_imports"),
    ]

    operations = [
        migrations.AddField(
            model_name="speaker",
            name="needs_no_marks",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="While it has no points, it stands for its picture as a whole.",
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0040_writing_evidence"),
    ]

    operations = [
        migrations.AlterField(
            model_name="lease",
            name="state",
            field=models.CharField(
                choices=[
                    ("active", "Active"),
                    ("submitted", "Submitted"),
                    ("skipped", "Skipped"),
                    ("expired", "Expired"),
                    ("returned", "Returned"),
                    ("taken_down", "Taken Down"),
                    ("down_paid", "Taken Down Paid"),
                ],
                max_length=10,
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0002_pay_and_time_zone"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempts",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the limit's name and of who tried.", max_length=64, unique=True
                    ),
                ),
                ("count", models.PositiveIntegerField(default=0)),
                ("latest", models.CharField(blank=True, help_text="A hash of what they tried last.", max_length=64)),
                ("resets_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="apitoken",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
    ]

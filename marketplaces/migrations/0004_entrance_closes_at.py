from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("marketplaces", "0003_entrance_name_question"),
    ]

    operations = [
        migrations.AddField(
            model_name="entrance",
            name="closes_at",
            field=models.DateTimeField(
                blank=True, help_text="Its links admit nobody new from then on. Leave empty for no end.", null=True
            ),
        ),
    ]

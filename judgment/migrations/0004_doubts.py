from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0040_writing_evidence"),
        ("judgment", "0003_gold_and_votes"),
    ]

    operations = [
        migrations.AddField(
            model_name="judgeditem",
            name="doubt",
            field=models.FloatField(
                help_text="The chance of a wrong label, if more judgments are worth buying.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="judgeditem",
            index=models.Index(
                condition=models.Q(("doubt__isnull", False)), fields=["batch", "doubt"], name="doubted_items"
            ),
        ),
    ]

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0028_list_earlier_imports"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="allow_own_turns",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="A worker may be offered a dialogue in which they wrote a turn.",
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="follows_imported",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Collect the turn that comes after each imported response."
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="max_branches",
            field=models.PositiveSmallIntegerField(
                blank=True,
                help_text="How many of the responses to one turn the batch continues. Leave empty to continue them all.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)],
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="max_turns",
            field=models.PositiveSmallIntegerField(
                blank=True,
                help_text="The batch continues its own answers until a dialogue has this many turns, counting the opening utterance. Leave empty to collect one turn.",
                null=True,
                validators=[django.core.validators.MinValueValidator(2), django.core.validators.MaxValueValidator(20)],
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="depth",
            field=models.PositiveSmallIntegerField(
                db_default=0, default=0, help_text="How many turns of its dialogue come before its source."
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="root",
            field=models.ForeignKey(
                help_text="The answer that opens its dialogue. At depth 0, that is its source.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="crowd.answer",
            ),
        ),
        migrations.CreateModel(
            name="EarlierTurn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "answer",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="crowd.answer"),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="earlier_turns",
                        to="crowd.item",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("item", "answer"), name="earlier_turn_once")],
            },
        ),
    ]

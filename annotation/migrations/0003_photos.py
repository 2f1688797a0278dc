import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0002_initial"),
        ("crowd", "0005_signals"),
    ]

    operations = [
        migrations.AddField(
            model_name="speaker",
            name="marks",
            field=models.ManyToManyField(
                help_text="The gaze answers that its points come from.", related_name="+", to="crowd.answer"
            ),
        ),
        migrations.CreateModel(
            name="Photo",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to="crowd.item"
                    ),
                ),
                ("picture", models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="annotation.picture")),
            ],
        ),
        migrations.AddField(
            model_name="speaker",
            name="photo",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="speakers", to="annotation.photo"
            ),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0008_count_negatives_and_marks"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="reissue_of",
            field=models.OneToOneField(
                blank=True,
                help_text="The release from whose files it was made, without what was erased or withdrawn.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="successor",
                to="releases.release",
            ),
        ),
    ]

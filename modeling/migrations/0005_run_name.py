from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("modeling", "0004_complete_stored_runs")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="name",
            field=models.CharField(blank=True, help_text="Of the model behind an upload.", max_length=100),
        ),
    ]

from django.db import migrations, models

RATES = "UPDATE crowd_lease SET rate = (SELECT b.rate FROM crowd_batch b WHERE b.id = crowd_lease.batch_id)"


class Migration(migrations.Migration):
    dependencies = [("crowd", "0015_hit_turns")]
    operations = [
        migrations.AddField(
            model_name="lease",
            name="rate",
            field=models.PositiveIntegerField(default=0, help_text="What its answer earns, as its claim showed."),
        ),
        migrations.RunSQL([RATES], migrations.RunSQL.noop),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0014_active_leases_by_expiry_alone"),
    ]

    operations = [
        migrations.AddField(
            model_name="filterhit",
            name="turns",
            field=models.JSONField(
                default=list, help_text="The turns that it hits, from 0. Empty for a field as a whole."
            ),
        ),
    ]

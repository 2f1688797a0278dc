from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("crowd", "0031_conditions"), ("marketplaces", "0008_number_public_workers")]

    operations = [
        migrations.AddField(
            model_name="signup",
            name="batch",
            field=models.ForeignKey(
                db_index=False, null=True, on_delete=models.PROTECT, related_name="+", to="crowd.batch"
            ),
        ),
    ]

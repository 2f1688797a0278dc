from django.db import migrations, models


class Migration(migrations.Migration):
    # PostgreSQL cannot alter a table in the transaction that updated its foreign keys.
    dependencies = [("marketplaces", "0010_fill_sign_up_batch")]

    operations = [
        migrations.AlterField(
            model_name="signup",
            name="batch",
            field=models.ForeignKey(db_index=False, on_delete=models.PROTECT, related_name="+", to="crowd.batch"),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    # Apart from the filling, because PostgreSQL cannot alter a table in the transaction that changed its rows.
    dependencies = [("crowd", "0003_fill_reviews_and_earnings")]

    operations = [
        migrations.AlterField(
            model_name="decision",
            name="review",
            field=models.ForeignKey(on_delete=models.PROTECT, related_name="decisions", to="crowd.review"),
        )
    ]

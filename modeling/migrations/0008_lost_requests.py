from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("modeling", "0007_endpoints")]

    operations = [
        migrations.AlterField(
            model_name="endpointrequest",
            name="state",
            field=models.CharField(
                choices=[
                    ("sent", "Sent"),
                    ("answered", "Answered"),
                    ("cut_short", "Cut Short"),
                    ("refused", "Refused"),
                    ("lost", "Lost"),
                    ("failed", "Failed"),
                ],
                default="sent",
                max_length=10,
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crowd", "0013_fill_quick_counts"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="lease",
            name="active_leases",
        ),
        migrations.AddIndex(
            model_name="lease",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False), ("state", "active")),
                fields=["expires_at"],
                name="active_leases",
            ),
        ),
    ]

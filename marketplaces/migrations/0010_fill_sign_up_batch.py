from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("marketplaces", "0009_sign_up_batch")]

    operations = [
        migrations.RunSQL(
            """
            UPDATE marketplaces_signup
            SET batch_id = (SELECT e.batch_id FROM marketplaces_entrance e WHERE e.id = marketplaces_signup.entrance_id)
            """,
            migrations.RunSQL.noop,
        ),
    ]

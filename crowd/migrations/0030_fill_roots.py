from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("crowd", "0029_longer_dialogues")]

    operations = [
        migrations.RunSQL("UPDATE crowd_item SET root_id = source_id WHERE kind = 'response'", migrations.RunSQL.noop)
    ]

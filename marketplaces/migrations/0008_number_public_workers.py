from typing import Any

from django.db import migrations
from django.db.models import CharField, Exists, OuterRef, Value
from django.db.models.functions import Cast, Concat


def number_public_workers(apps: Any, schema_editor: Any) -> None:
    """Every project sees a worker's name, so one that is a reply to one project stays only among its replies."""
    details = apps.get_model("marketplaces", "PaymentDetails").objects
    is_reply = Exists(details.filter(worker=OuterRef("pk"), reply=OuterRef("name")))
    workers = apps.get_model("crowd", "Worker").objects.filter(is_reply, invited=False, erased_at=None)
    workers.update(name=Concat(Value("Public worker "), Cast("pk", CharField())))


class Migration(migrations.Migration):
    dependencies = [("marketplaces", "0007_encodings_read")]

    operations = [migrations.RunPython(number_public_workers, migrations.RunPython.noop)]

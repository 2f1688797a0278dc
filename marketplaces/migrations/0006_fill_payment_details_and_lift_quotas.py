import re
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q

NUMBERED_NAME = re.compile(r"(Marketplace|Prolific|Public|Withdrawn) worker \d+")


def fill_payment_details(apps: Any, schema_editor: Any) -> None:
    """A public link stored a newcomer's reply as their name. Only a worker's first sign-up can have asked."""
    sign_ups = apps.get_model("marketplaces", "SignUp").objects
    details = apps.get_model("marketplaces", "PaymentDetails")
    earlier = sign_ups.filter(worker=OuterRef("worker"), pk__lt=OuterRef("pk"))
    first = sign_ups.filter(~Exists(earlier), worker__invited=False, worker__erased_at=None)
    details.objects.bulk_create(
        details(worker_id=worker, project_id=project, reply=name)
        for worker, project, name in first.values_list("worker", "entrance__batch__project", "worker__name")
        if not NUMBERED_NAME.fullmatch(name)
    )


def lift_quotas(apps: Any, schema_editor: Any) -> None:
    """Invited and public workers whose visit is over work on outside it."""
    visits = apps.get_model("marketplaces", "Visit").objects
    sign_ups = apps.get_model("marketplaces", "SignUp").objects
    working = visits.filter(worker=OuterRef("worker"), batch=OuterRef("batch"), outcome="working")
    signed_up = sign_ups.filter(worker=OuterRef("worker"), entrance__batch=OuterRef("batch"))
    limited = apps.get_model("crowd", "Seat").objects.filter(~Exists(working), quota__isnull=False)
    limited.filter(Q(worker__invited=True) | Exists(signed_up)).update(quota=None)


class Migration(migrations.Migration):
    dependencies = [("marketplaces", "0005_payment_details")]

    operations = [
        migrations.RunPython(fill_payment_details, migrations.RunPython.noop),
        migrations.RunPython(lift_quotas, migrations.RunPython.noop),
    ]

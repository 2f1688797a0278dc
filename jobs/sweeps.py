from datetime import datetime, timedelta

from django.utils import timezone

from jobs.models import Sweep

# Not at every sweep, so that an idle server leaves its disk alone.
NOTED_EVERY = timedelta(seconds=30)


def last_sweep() -> datetime | None:
    return Sweep.objects.values_list("at", flat=True).first()


def note_sweep() -> None:
    now, last = timezone.now(), last_sweep()
    if last is None or now - last > NOTED_EVERY:
        Sweep.objects.update_or_create(pk=1, defaults={"at": now})

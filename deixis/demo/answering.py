"""Generated workers at work. Their times are generated too, so that the dashboards have something to show."""

import random
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils import timezone

from crowd.models import Answer, Batch, Lease, Worker
from crowd.work.claim import claim
from crowd.work.outcomes import Grant
from crowd.work.skipping import skip
from crowd.work.submitting import submit

TRIES = 10
HOURS_OF_WORK = 20


def answer_items(
    worker: Worker, batch: Batch, count: int, write: Callable[[str], dict[str, Any]], usual_seconds: float = 22
) -> None:
    """`write` is given each item's image path."""
    rng = random.Random(f"{worker.name} {batch.name}")
    moment = timezone.now() - timedelta(hours=rng.uniform(1, HOURS_OF_WORK))
    while count and isinstance(grant := claim(worker, batch.pk), Grant):
        taken = timedelta(seconds=usual_seconds * rng.lognormvariate(0, 0.35))
        Lease.objects.filter(pk=grant.lease_id).update(started_at=F("started_at") - taken)
        for _ in range(TRIES):
            # The templates may give a line that this worker has already used.
            with suppress(ValidationError):
                receipt = submit(worker, grant.lease_id, write(grant.item["image"]))
                moment += taken
                Answer.objects.filter(pk=receipt.answer_id).update(created_at=moment)
                count -= 1
                break
        else:
            skip(worker, grant.lease_id)

"""Offering a batch's items a few at a time. Its slots wait as `scheduled` until an instalment opens them."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from crowd.models import Batch, BatchState
from crowd.slots import lock_batch, open_scheduled
from crowd.sweeping import for_each


def _due() -> QuerySet[Batch]:
    # An instalment that found too few items, as in a batch that follows another, takes them as they come.
    due = Q(next_instalment_at=None) | Q(next_instalment_at__lte=timezone.now()) | Q(instalment_room__gt=0)
    return Batch.objects.filter(due, state=BatchState.OPEN, instalment_items__isnull=False)


def release_instalment(batch_id: int) -> int:
    """Open the items whose time has come, and return how many."""
    if not _due().filter(pk=batch_id).exists():
        return 0
    with transaction.atomic():
        batch, now = lock_batch(batch_id), timezone.now()
        if batch.instalment_items is None:
            return 0
        due_at, period = batch.next_instalment_at or now, timedelta(minutes=batch.instalment_minutes)
        if due_at <= now:
            # Instalments missed during a pause are not made up: that would bring the long day that they are to prevent.
            batch.next_instalment_at = due_at + period * ((now - due_at) // period + 1)
            batch.instalment_room = batch.instalment_items
        opened = open_scheduled(batch, batch.instalment_room)
        batch.instalment_room -= opened
        batch.save(update_fields=["next_instalment_at", "instalment_room"])
    return opened


def release_all_instalments() -> None:
    for_each(_due().values_list("pk", flat=True), release_instalment)

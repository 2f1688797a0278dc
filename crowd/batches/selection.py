"""Which of a project's items a batch takes."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet

from crowd.batches.slots import add_items
from crowd.models import Batch, BatchItem, Item


def candidate_items(batch: Batch) -> QuerySet[Item]:
    """Return the items in use that come from where the batch takes its items."""
    items = Item.objects.filter(project=batch.project_id, kind=batch.kind, withdrawn=False)
    return items.filter(source__batch=batch.follows_id) if batch.follows_id else items


def is_held() -> Exists:
    return Exists(BatchItem.objects.filter(item=OuterRef("pk")))


def free_items_for(batch: Batch) -> QuerySet[Item]:
    return candidate_items(batch).filter(batch.task_kind.eligible_items(batch.options), ~is_held())


def offer_items(batch: Batch, item_ids: Collection[int]) -> int:
    """Give a live batch those of these items that it would choose, and return how many. Needs the project's lock."""
    chosen = free_items_for(batch).filter(pk__in=item_ids).order_by("id")
    return add_items(batch.pk, list(chosen.values_list("pk", flat=True)))

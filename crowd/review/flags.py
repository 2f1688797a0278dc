"""Settling workers' reports of unusable items."""

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from crowd.models import Flag, Item
from crowd.review.removal import GONE_FOR_GOOD, gone_error, remove_items, restore_items
from projects.actions import lock_project
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit


def flagged_item_ids(project: Project, state: str) -> QuerySet[Flag, int]:
    """Return the ids of the flagged items, the most reported first."""
    flags = Flag.objects.filter(item__project=project, state=state)
    items = flags.values("item").annotate(count=Count("pk"), latest=Max("pk"))
    return items.order_by("-count", "-latest").values_list("item", flat=True)


def item_facts(item: Item) -> Facts:
    return {
        "Removed": item.removed,
        "Reports": sorted(flag.pk for flag in item.flags.all()),
        "Answers": item.answers.count(),
    }


def _lock_unchanged(item: Item, etag: str | None) -> None:
    lock_project(item.project_id)
    require_etag(etag, item_facts(Item.objects.get(pk=item.pk)))


@transaction.atomic
def remove_item(actor: Staff, item: Item, etag: str | None = None) -> None:
    """Stop offering an item, and keep its answers out of later releases. They stay paid."""
    _lock_unchanged(item, etag)
    remove_items(item.project_id, [item.pk])
    audit(actor, "item.remove", item.project, item=item.pk)


@transaction.atomic
def keep_item(actor: Staff, item: Item, etag: str | None = None) -> None:
    """Dismiss an item's flags, and bring it back if it was removed."""
    _lock_unchanged(item, etag)
    if Item.objects.filter(GONE_FOR_GOOD, pk=item.pk).exists():
        raise gone_error()
    restore_items(item.project_id, [item.pk])
    audit(actor, "item.keep", item.project, item=item.pk)

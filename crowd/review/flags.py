"""Settling workers' reports of unusable items."""

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from crowd.batches import slots
from crowd.kinds import KINDS
from crowd.models import Answer, Flag, FlagState, Item, Lease
from crowd.work.leases import give_up_revisions
from crowd.work.screening import update_derived_items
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
    give_up_revisions(Lease.objects.filter(item=item))
    Item.objects.filter(pk=item.pk).update(removed=True)
    item.refresh_from_db()
    if not item.withdrawn:
        slots.set_withdrawn([item], True)
    item.flags.update(state=FlagState.UPHELD)
    update_derived_items(item.project_id, item.answers.all())
    audit(actor, "item.remove", item.project, item=item.pk)


@transaction.atomic
def keep_item(actor: Staff, item: Item, etag: str | None = None) -> None:
    """Dismiss an item's flags, and bring it back if it was removed."""
    _lock_unchanged(item, etag)
    item.flags.update(state=FlagState.DISMISSED)
    if Item.objects.filter(pk=item.pk, removed=True).update(removed=False):
        item.refresh_from_db()
        # Whether an item that was made from answers comes back depends on them.
        if sources := [item.source_id] if item.source_id else KINDS[item.kind].merged_from([item.pk]).get(item.pk):
            update_derived_items(item.project_id, Answer.objects.filter(pk__in=sources))
        else:
            slots.set_withdrawn([item], False)
        update_derived_items(item.project_id, item.answers.all())
    audit(actor, "item.keep", item.project, item=item.pk)

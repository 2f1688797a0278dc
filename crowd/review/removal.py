"""Finding items by name, and taking them out of use or bringing them back. A few change at once, and many by a job."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, Count, ExpressionWrapper, F, Q, QuerySet, Sum, Value

from crowd.batches import slots
from crowd.kinds import KINDS, JudgingKind, TaskKind
from crowd.models import Answer, Flag, FlagState, Item, ItemCount, Lease, Slot, SlotState
from crowd.models.imports import as_spans
from crowd.paging import CountedIds
from crowd.work.leases import give_up_revisions
from crowd.work.screening import CHUNK, update_derived_items
from formats.money import format_money
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import chunked
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, etag_has_fact, require_etag
from projects.models import Project, Staff, audit

MAX_IDS = 1000
MAX_SEARCH_LENGTH = 500
ITEM_FILTERS = {
    "in_use": "In use",
    "no_file": "Without a file",
    "removed": "Removed",
    "erased": "Erased",
    "all": "All",
}
# These items stay removed.
GONE_FOR_GOOD = Q(erased=True) | Q(undone=True)

_IDS_IN_A_QUERY = 2000
_WHICH = "Which items"


def name_contains(lookup: str, text: str) -> Q:
    """Match a part of a name, whether its accents are composed, as typed, or decomposed, as macOS stores them."""
    forms = {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    return Q(*((f"{lookup}__icontains", form) for form in sorted(forms)), _connector=Q.OR) if text else Q()


def matching_items(project: Project, kind: str, name: str = "", show: str = "all") -> QuerySet[Item]:
    """Return the items of a kind whose picture or dialog has `name` in its name. `show` is one of ITEM_FILTERS."""
    task_kind = KINDS[kind]
    conditions = {
        "in_use": Q(withdrawn=False),
        "no_file": Q(task_kind.without_file, erased=False),
        "removed": Q(removed=True, erased=False),
        "erased": Q(removed=True, erased=True),
        "all": Q(),
    }
    return project.item_set.filter(conditions[show], name_contains(task_kind.name_path, name), kind=kind)


def find_items(project: Project, kind: str, name: str = "", show: str = "all") -> Sequence[int]:
    """Return the ids of the items that `matching_items` gives, oldest first and for a paginator."""
    items = matching_items(project, kind, name, show)
    if name or show not in ("in_use", "all"):
        return sorted(items.values_list("pk", flat=True))
    counts = ItemCount.objects.filter(project=project.pk, kind=kind)
    return CountedIds(items, (counts.filter(withdrawn=False) if show == "in_use" else counts).totals_by("block"))


def items_with_names(kind: TaskKind, item_ids: Collection[int]) -> list[Item]:
    """Return the items in order, each with its `name`, its `picture` id or None, and whether it is `gone` for good."""
    picture = F(kind.picture_path) if kind.picture_path else Value(None, Item._meta.pk)
    items = Item.objects.filter(pk__in=item_ids).annotate(name=F(kind.name_path), picture=picture, gone=_is_gone())
    return list(items.order_by("id"))


def _is_gone() -> ExpressionWrapper[Q]:
    return ExpressionWrapper(GONE_FOR_GOOD, BooleanField())


def remove_items(project_id: int, item_ids: Collection[int], undone: bool = False) -> None:
    """Stop offering the items, and keep their answers out of later releases. With `undone`, that is for good.

    It is safe to repeat, and needs the project's lock.
    """
    give_up_revisions(Lease.objects.filter(item__in=item_ids))
    items = Item.objects.filter(pk__in=item_ids)
    items.update(removed=True, undone=True if undone else F("undone"))
    slots.set_withdrawn([item for item in items if not item.withdrawn], True)
    Flag.objects.filter(item__in=item_ids).update(state=FlagState.UPHELD)
    update_derived_items(project_id, Answer.objects.filter(item__in=item_ids))
    # A later turn may leave its place under a cap on branching to another response.
    continued = [item.source_id for item in items if item.depth and item.source_id]
    update_derived_items(project_id, Answer.objects.filter(pk__in=continued))


def restore_items(project_id: int, item_ids: Collection[int]) -> None:
    """Dismiss the items' flags, and bring back those that are removed. Safe to repeat; needs the project's lock."""
    items = list(Item.objects.filter(pk__in=item_ids).exclude(GONE_FOR_GOOD))
    Flag.objects.filter(item__in=items).update(state=FlagState.DISMISSED)
    removed = [item for item in items if item.removed]
    Item.objects.filter(pk__in=[item.pk for item in removed]).update(removed=False)
    sources: dict[int, Sequence[int]] = {item.pk: [item.source_id] for item in removed if item.source_id}
    for kind in {item.kind for item in removed}:
        sources |= KINDS[kind].merged_from([item.pk for item in removed if item.kind == kind and not item.source_id])
    slots.set_withdrawn([item for item in removed if item.pk not in sources], False)
    # Whether an item that was made from answers comes back depends on them.
    update_derived_items(project_id, Answer.objects.filter(pk__in={one for ids in sources.values() for one in ids}))
    update_derived_items(project_id, Answer.objects.filter(item__in=removed))


@dataclass(frozen=True)
class ItemChoice:
    """The items that an admin chose: by id, by the ids of their pictures, or as all that a search finds."""

    items: Collection[int] = ()
    pictures: Collection[int] = ()
    # The arguments of `matching_items`.
    search: Mapping[str, str] | None = None
    # Also every other item on their pictures, of whatever kind.
    whole_pictures: bool = False


@dataclass
class RemovalEffect:
    """What removing, or restoring, would touch. The counts of slots and answers include those of the later items."""

    restores: bool
    currency: str
    item_ids: Sequence[int]
    # Chosen items that cannot be restored.
    gone: int = 0
    # Items that judge these or were made from their answers, and go out of use or come back with them.
    later_items: int = 0
    slots: int = 0
    slots_cost: int = 0
    answers: int = 0

    @property
    def count(self) -> int:
        return len(self.item_ids)

    def facts(self) -> Facts:
        if self.restores:
            # An item stays out if the answer that it was made from has been rejected meanwhile.
            others: Facts = {
                "Later items that come back with them, at most": self.later_items,
                "Slots that reopen, at most": self.slots,
                "Cost of those slots": format_money(self.slots_cost, self.currency),
                "Answers to them": self.answers,
                **({"Items that stay out, as they were erased or undone": self.gone} if self.gone else {}),
            }
        else:
            others = {
                "Later items that go out with them": self.later_items,
                "Open slots that are cancelled": self.slots,
                "Answers that stay out of later releases": self.answers,
            }
        return {"Items": self.count, _WHICH: list(self.item_ids), **others}


def preview_removal(project: Project, choice: ItemChoice, restores: bool = False) -> RemovalEffect:
    """Return what removing the chosen items would touch or, with `restores`, what restoring them would."""
    changing, gone = set(), set()
    for items in _chosen_items(project, choice):
        for item_id, is_removed, is_gone in items.values_list("pk", "removed", _is_gone()).iterator():
            if restores and is_gone:
                gone.add(item_id)
            elif is_removed == restores:
                changing.add(item_id)
    effect = RemovalEffect(restores, project.currency, sorted(changing), len(gone))
    # One item of judgments may show several of the others.
    judged: set[int] = set()
    for chunk in chunked(effect.item_ids, _IDS_IN_A_QUERY):
        while chunk:
            judged.update(_judged_with(chunk, restores))
            chunk = [one for one in _count_touched(effect, chunk) if one not in changing]
            effect.later_items += len(chunk)
    for chunk in chunked(judged - changing, _IDS_IN_A_QUERY):
        _count_touched(effect, chunk)
        effect.later_items += len(chunk)
    return effect


def _judged_with(item_ids: Sequence[int], restores: bool) -> Iterator[int]:
    """Yield the items of judgments that go out of use, or may come back, with these items."""
    for kind in KINDS.values():
        if isinstance(kind, JudgingKind):
            rows = kind.items_showing(item_ids).values_list("pk", "withdrawn", "removed")
            yield from (pk for pk, withdrawn, removed in rows if not removed and withdrawn == restores)


def _chosen_items(project: Project, choice: ItemChoice) -> Iterator[QuerySet[Item]]:
    if [bool(choice.items), bool(choice.pictures), choice.search is not None].count(True) != 1:
        raise invalid("items", "Choose either some items, some pictures, or all that a search finds.")
    if len(choice.items) + len(choice.pictures) > MAX_IDS:
        raise invalid("items", f"Choose at most {MAX_IDS:,}. For more, choose all that a search finds.")
    if choice.search is not None:
        chosen = matching_items(project, **choice.search)
    else:
        chosen = Item.objects.filter(pk__in=choice.items)
        _require_own(project, "item", choice.items, [chosen.values_list("pk", "project")])
    yield chosen
    paths = [kind.picture_path for kind in KINDS.values() if kind.picture_path]
    pictures = set(choice.pictures)
    on_them = [Item.objects.filter(**{f"{path}__in": pictures}).values_list(path, "project") for path in paths]
    _require_own(project, "picture", pictures, on_them)
    if choice.whole_pictures:
        for path in paths:
            pictures.update(chosen.filter(**{f"{path}__isnull": False}).values_list(path, flat=True))
    for some in chunked(sorted(pictures), _IDS_IN_A_QUERY):
        yield from (Item.objects.filter(**{f"{path}__in": some}) for path in paths)


def _require_own(project: Project, noun: str, ids: Collection[int], found: Sequence[QuerySet[Any, Any]]) -> None:
    # The project is checked here, as a condition on it would draw SQLite to the wrong index.
    own = {pk for rows in found for pk, project_id in rows if project_id == project.pk}
    if unknown := set(ids) - own:
        raise invalid(f"{noun}s", f"This project's gallery has no {noun} {min(unknown)}. Nothing was changed.")


def _count_touched(effect: RemovalEffect, item_ids: Sequence[int]) -> list[int]:
    """Add the items' slots and answers to the effect, and return the later items that change with them."""
    states = [SlotState.CANCELLED] if effect.restores else [SlotState.OPEN, SlotState.SCHEDULED]
    # The state is no condition of the query, since that could draw the planner to the whole queue.
    by_state = Slot.objects.filter(item__in=item_ids).values_list("state").annotate(Count("pk"), Sum("batch__rate"))
    for state, count, cost in by_state:
        if state in states:
            effect.slots += count
            effect.slots_cost += cost
    columns = ("pk", "derived_items", "derived_items__withdrawn", "derived_items__removed")
    rows = list(Answer.objects.filter(item__in=item_ids).values_list(*columns))
    effect.answers += len({answer_id for answer_id, *_ in rows})
    return [later for _, later, withdrawn, removed in rows if later and not removed and withdrawn == effect.restores]


def gone_error() -> Conflict:
    return Conflict("gone", "What was erased, or undone with its import, cannot be restored. Nothing was changed.")


def require_something_to_change(effect: RemovalEffect) -> None:
    if effect.item_ids:
        return
    if effect.gone:
        raise gone_error()
    state = "removed" if effect.restores else "in use"
    raise Conflict("no_items", f"None of the chosen items is {state}, so nothing was changed.")


def remove_or_restore(
    actor: Staff, project: Project, choice: ItemChoice, restores: bool = False, etag: str | None = None
) -> tuple[int, Job | None]:
    """Remove or restore the chosen items. Return how many they are, and the job if they are too many to do at once.

    `etag` is that of the preview's facts.
    """
    # This comes before the transaction, since a search by name reads every item.
    effect = preview_removal(project, choice, restores)
    require_something_to_change(effect)
    # Workers turn open slots into answers all the time, and that must not keep an admin from stopping them.
    if restores or not etag_has_fact(etag or "", _WHICH, effect.item_ids):
        require_etag(etag, effect.facts())
    count, parameters = effect.count, {"items": as_spans(effect.item_ids), "restores": restores}
    verb, job = "restore" if restores else "remove", None
    with transaction.atomic():
        lock_project(project.pk)
        # A job that is still to reach an item would override what is decided about it now.
        if project.jobs.filter(type=REMOVE_ITEMS.name, state__in=UNFINISHED).exists():
            raise Conflict("removing", "A job is already removing or restoring items. Wait for it, or cancel it.")
        if count > CHUNK:
            job = enqueue(actor, project, REMOVE_ITEMS, f"{verb.capitalize()} {count:,} items", **parameters)
        elif Item.objects.filter(pk__in=effect.item_ids, removed=restores).exclude(GONE_FOR_GOOD).count() < count:
            raise Conflict("changed", "Some of these items have just been changed, so nothing was done. Look again.")
        else:
            (restore_items if restores else remove_items)(project.pk, effect.item_ids)
        audit(actor, f"items.{verb}", project, count=count, spans=parameters["items"])
    return count, job


def _run_removal(context: JobContext) -> dict[str, Any]:
    project_id, given = context.job.project.pk, context.job.parameters
    item_ids = [one for first, last in given["items"] for one in range(first, last + 1)]
    for start in range(0, len(item_ids), CHUNK):
        context.progress(start / len(item_ids), f"Done {start:,} of {len(item_ids):,} items")
        with context.commit():
            lock_project(project_id)
            (restore_items if given["restores"] else remove_items)(project_id, item_ids[start : start + CHUNK])
    return {"items": len(item_ids)}


REMOVE_ITEMS = JobType("remove_items", _run_removal)

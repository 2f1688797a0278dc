"""Finding the items that a batch takes, and how many answers it asks for to each."""

import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from crowd import sql
from crowd.batches.choice import (
    MAX_VALUES,
    Choice,
    as_text,
    either,
    imported_rows,
    metadata_columns,
    release_names,
    released_answers,
)
from crowd.batches.experiments import arms_of
from crowd.batches.progress import count_items
from crowd.batches.slots import add_items, add_slots, items_by_batch, lock_batch, slots_of, take_back_items
from crowd.imports.rows import items_matching
from crowd.kinds import JudgingKind
from crowd.models import (
    Answer,
    Batch,
    BatchItem,
    BatchItemCount,
    BatchState,
    FilterHit,
    Item,
    ItemCount,
    LeaseState,
    Slot,
    SlotCount,
    SlotState,
)
from crowd.paging import in_blocks
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.plurals import pluralise
from jobs.deletion import name_some
from jobs.files import chunked

MANY_ITEMS = 1000
_IDS_IN_A_QUERY = 2000
_WAITING = (SlotState.OPEN, SlotState.SCHEDULED)
_TAKEN = (SlotState.LEASED, SlotState.ANSWERED)
_COUNT_ITEMS_AND_SLOTS = """
    SELECT (SELECT COALESCE(SUM(count), 0) FROM ({items}) AS items WHERE batch = %(batch)s),
        (SELECT COALESCE(SUM(count), 0) FROM ({slots}) AS slots WHERE batch = %(batch)s)
"""


class Selection:
    """Finds the items that a batch would take now. Whatever changes something needs the project's lock."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        # The other conditions of its experiment that draw on the same items.
        self.siblings: list[Batch] = []
        if batch.arm is not None and batch.arm == batch.pk:
            alike = {"kind": batch.kind, "follows": batch.follows_id, "follows_imported": batch.follows_imported}
            self.siblings = list(arms_of(batch.project_id, batch.experiment).filter(**alike).exclude(pk=batch.pk))
        # A condition that chooses nothing for itself takes what the first one that does has chosen.
        choosers = [one for one in (batch, *self.siblings) if one.selection]
        shared = min(choosers, key=lambda one: one.pk).selection if choosers else {}
        choice = Choice(**(batch.selection or shared))
        self.choice = replace(choice, reuse=choice.reuse or choice.top_up)
        # The siblings that choose by the same metadata and split.
        self._alike = [one for one in self.siblings if Choice(**(one.selection or shared)).filters == choice.filters]
        most = next((one.max_items for one in (batch, *self._alike) if one.max_items), None)
        self.limit = min(filter(None, (most, choice.sample)), default=None)

    def count_started(self) -> int:
        """Count the batch's items, without the turns that it has added to its own answers."""
        if self.batch.max_turns:
            return self.batch.items.exclude(source__batch=self.batch).count()
        return count_items(self.batch)

    def room(self) -> int | None:
        """Return how many more items the batch may start from, if that is limited."""
        return None if self.limit is None else max(self.limit - self.count_started(), 0)

    def candidates(self) -> QuerySet[Item]:
        """Return the items in use that come from where the batch takes its items. Later turns are made, not chosen."""
        batch = self.batch
        items = Item.objects.filter(project=batch.project_id, kind=batch.kind, withdrawn=False, depth=0)
        # A batch of judgments makes its own items, and takes no other batch's.
        if batch.judge or batch.follows_imported or (batch.follows and batch.follows.kind == batch.kind):
            return items.none()
        return items.filter(source__batch=batch.follows_id) if batch.follows_id else items

    def matching(self) -> Q:
        """Match the items with the chosen metadata and split. A later turn goes by its dialogue's first."""
        return self._in_split() & items_matching(self.batch.project_id, metadata=self.choice.metadata)

    def _in_split(self) -> Q:
        if self.choice.release is None:
            return items_matching(self.batch.project_id, self.choice.split)
        released = sql.listed(released_answers(self.choice.release, self.choice.split))
        return Q(pk__in=Answer.objects.filter(pk__in=released).values("item")) | Q(root__in=released)

    def _eligible(self) -> Q:
        return self.batch.task_kind.eligible_items(self.batch.options)

    def _within_reach(self) -> Q:
        """Match the items that no other batch keeps from this one."""
        if self.choice.reuse:
            return Q()
        begun = Slot.objects.filter(item=OuterRef("item"), state__in=_TAKEN).alias(holder=sql.unindexed("batch"))
        closed = Batch.objects.filter(project=self.batch.project_id, state=BatchState.CLOSED)
        abandoned = Q(~Exists(begun.filter(holder=OuterRef("batch"))), batch__in=closed)
        kept = BatchItem.objects.filter(~abandoned, item=OuterRef("pk"))
        return Q(~Exists(kept)) | _held_by([self.batch, *self.siblings])

    def _pool(self) -> QuerySet[Item]:
        """Return the items that the batch chooses from, including those that it has."""
        items = self.candidates().filter(self.matching(), self._eligible(), self._within_reach())
        joined = self._joined_conditions()
        return items.filter(_held_by(joined)) if joined else items

    def _joined_conditions(self) -> list[Batch]:
        """Return the conditions that have drawn their items already, if the batch is to take just those."""
        opened = [one for one in self._alike if one.state != BatchState.DRAFT]
        # A follower without a limit takes every answer, as its siblings do for as long as they are open.
        is_joining = self.batch.state == BatchState.DRAFT and (self.limit or not self.batch.follows_id)
        return opened if is_joining and BatchItem.objects.filter(batch__in=opened).exists() else []

    def _count_unmade(self) -> int:
        """Count the items that opening would first make, and that the batch could then choose."""
        if any(self.choice.filters):
            return 0
        unmade = self.batch.task_kind.count_unmade_items(self.batch)
        return 0 if unmade and self._joined_conditions() else unmade

    def unheld_ids(self) -> QuerySet[Item, int]:
        """Return the ids of all the items that the batch could add, the oldest first."""
        return self._pool().filter(~_held_by([self.batch])).order_by("id").values_list("pk", flat=True)

    @cached_property
    def _unheld_blocks(self) -> Q:
        """Match the blocks of ids that have an item which the batch lacks, so that a count need not read its own."""
        held = BatchItemCount.objects.filter(batch=self.batch.pk or 0).totals_by("block")
        if held.total() < MANY_ITEMS:
            return Q()
        present = ItemCount.objects.filter(project=self.batch.project_id, kind=self.batch.kind).totals_by("block")
        found = Q(pk__in=[])
        for has_more, run in groupby(sorted(present), lambda block: present[block] != held[block]):
            if has_more:
                blocks = list(run)
                found |= in_blocks(blocks[0], blocks[-1])
        return found

    def ordered_ids(self) -> list[int]:
        """Return the ids of all the items that the batch could add, in the order in which it takes them."""
        if not self.choice.sample:
            return list(self.unheld_ids().iterator())
        # Its own items are shuffled too, so that an opening which is resumed draws the same sample.
        ids = list(self._pool().order_by("id").values_list("pk", flat=True).iterator())
        random.Random(self.choice.seed).shuffle(ids)
        held = set(BatchItem.objects.filter(batch=self.batch).values_list("item", flat=True).iterator())
        return [item_id for item_id in ids if item_id not in held]

    def new_items(self) -> Iterator[tuple[int, int]]:
        """Yield the id of each item that the batch would add, and how many answers it would ask for."""
        room = self.room()
        for chunk in chunked(self.ordered_ids() if room != 0 else [], _IDS_IN_A_QUERY):
            wanted = list(self.answers_wanted(chunk).items())[:room]
            yield from wanted
            if room is not None and not (room := room - len(wanted)):
                return

    def count_new(self) -> tuple[int, int]:
        """Return how many items the batch would add, and how many answers it would ask for to them."""
        if self.choice.top_up:
            wanted = [count for _, count in self.new_items()]
            wanted = (wanted + [self.batch.answers_per_item] * self._count_unmade())[: self.room()]
            return len(wanted), sum(wanted)
        if isinstance(kind := self.batch.task_kind, JudgingKind):
            items = kind.count_new(self.batch)
            return items, items * self.batch.answers_per_item
        room = self.room()
        items = self.unheld_ids().filter(self._unheld_blocks).order_by()[:room].count() + self._count_unmade()
        if room is not None:
            items = min(items, room)
        return items, items * self.batch.answers_per_item

    def count_ineligible(self) -> int:
        """Count the items that the batch would choose from, if they suited its kind and options."""
        if not (eligible := self._eligible()):
            return 0
        unheld = self._unheld_blocks & ~_held_by([self.batch])
        free = self.candidates().filter(self.matching(), self._within_reach(), unheld)
        return int(free.aggregate(unsuitable=Count("pk") - Count("pk", filter=eligible))["unsuitable"])

    def take(self, item_ids: Sequence[int], most: int | None = None) -> int:
        """Give the batch those of these matching items that it can still have, in order, and return how many."""
        free = self.candidates().filter(self._eligible(), self._within_reach(), ~_held_by([self.batch]))
        still_free = set(free.filter(pk__in=item_ids).values_list("pk", flat=True))
        if not still_free:
            return 0
        wanted = self.answers_wanted([item_id for item_id in item_ids if item_id in still_free])
        taken = list(wanted)[: self.room()][:most]
        if not self.choice.reuse:
            taken = self._take_from_closed_batches(taken)
        return add_items(self.batch.pk, taken, wanted if self.choice.top_up else None)

    def _take_from_closed_batches(self, item_ids: Sequence[int]) -> list[int]:
        """Free these items from the closed batches that abandoned them, and return those that are then to be had."""
        holders, siblings = items_by_batch(item_ids), [one.pk for one in self.siblings]
        shared = {item_id for sibling in siblings for item_id in holders.pop(sibling, [])}
        for holder, held in holders.items():
            take_back_items(holder, set(held) - shared)
        # A worker whose time had run out may have come back to one.
        kept = {item_id for held in items_by_batch(item_ids).values() for item_id in held} - shared if holders else ()
        return [item_id for item_id in item_ids if item_id not in kept]

    def answers_wanted(self, item_ids: Sequence[int]) -> dict[int, int]:
        """Return how many slots each of these items should have in the batch, leaving out those that need none."""
        elsewhere = self._count_answers_elsewhere(item_ids) if self.choice.top_up else Counter()
        wanted = {item_id: self.batch.answers_per_item - elsewhere[item_id] for item_id in item_ids}
        return {item_id: count for item_id, count in wanted.items() if count > 0}

    def _count_answers_elsewhere(self, item_ids: Sequence[int]) -> Counter[int]:
        """Count the items' usable answers outside the batch and its siblings, and those that are on their way."""
        own = {one.pk for one in (self.batch, *self.siblings)}
        # Slots are read first, so that one which is answered meanwhile is neither missed nor counted twice.
        slots = Slot.objects.filter(item__in=item_ids).exclude(batch__in=own)
        coming = {
            slot_id: item_id
            for slot_id, item_id, state, batch_state in slots.values_list("pk", "item", "state", "batch__state")
            if state == SlotState.LEASED or (state in _WAITING and batch_state != BatchState.CLOSED)
        }
        hits = FilterHit.objects.filter(answer=OuterRef("pk"), field__in=self.batch.task_kind.fields)
        columns = ("item", "batch", "lease__slot", "lease__state", Exists(hits), *USABILITY_COLUMNS)
        counts: Counter[int] = Counter()
        answers = Answer.objects.filter(item__in=item_ids).values_list(*columns)
        for item_id, batch_id, slot_id, lease_state, is_filtered, *usability in answers:
            coming.pop(slot_id, None)
            may_count = not is_filtered and why_unusable(usability) in (None, "awaiting_review")
            if batch_id not in own and (may_count or lease_state == LeaseState.RETURNED):
                counts[item_id] += 1
        return counts + Counter(coming.values())

    def missing_slots(self, item_ids: Sequence[int]) -> dict[int, int]:
        """Return how many slots each of these items of the batch lacks, as after a rise in its answers per item."""
        present = dict(slots_of(self.batch.pk, item_ids).values_list("item").annotate(Count("pk")))
        missing = Counter(self.answers_wanted([item_id for item_id in item_ids if item_id in present]))
        return missing - Counter(present)

    def may_lack_slots(self) -> bool:
        """Return whether the batch has fewer slots than its items would have with its answers per item each."""
        statement = _COUNT_ITEMS_AND_SLOTS.format(items=BatchItemCount.exact_sql(), slots=SlotCount.exact_sql())
        ((items, slots),) = sql.fetch_all(statement, batch=self.batch.pk)
        return bool(items * self.batch.answers_per_item > slots)

    def count_missing_slots(self) -> int:
        """Count the slots that the batch's items lack, apart from items that are withdrawn."""
        if not self.may_lack_slots():
            return 0
        in_use = self.batch.items.filter(withdrawn=False).values_list("pk", flat=True)
        return sum(sum(self.missing_slots(ids).values()) for ids in chunked(in_use.iterator(), _IDS_IN_A_QUERY))

    def why_nothing_matches(self) -> str:
        """Return why the batch finds no item to add, as sentences for an admin."""
        if isinstance(kind := self.batch.task_kind, JudgingKind):
            return kind.why_empty(self.batch)
        choice, items = self.choice, self.candidates()
        if not items.exists():
            return f"The project has no {self.batch.kind} items. Import some, then open the batch to take them."
        if choice.split and not items.filter(self._in_split()).exists():
            return self._why_not_in_split()
        for name, wanted in choice.metadata.items():
            if not items.filter(items_matching(self.batch.project_id, metadata={name: wanted})).exists():
                return self._why_no_value(name, wanted)
        if not (items := items.filter(self.matching())).exists():
            return "Each of the split and the metadata matches some items, but no item matches them all."
        if not (items := items.filter(self._eligible())).exists():
            return f"Every item that matches is left out: {self.batch.task_kind.ineligible_because}."
        if not items.filter(self._within_reach()).exists():
            return "Other batches hold every item that matches. Let this one reuse their items, or import more."
        if not self._pool().exists():
            return "It takes the items of its experiment's other conditions, and none of those suits it."
        enough = pluralise(self.batch.answers_per_item, "usable answer")
        return f"Every item that matches already has {enough}, counting those that other batches still collect."

    def _why_not_in_split(self) -> str:
        split, release = self.choice.split, self.choice.release
        if release is not None:
            if (name := release_names(self.batch.project_id).get(release)) is None:
                return f"Release {release}, whose {split} split it takes, has been deleted. Choose another."
            return f"The {split} split of “{name}” has no {self.batch.kind} item that is in use."
        if others := name_some(
            sorted(set(imported_rows(self.batch).values_list("split", flat=True).distinct()) - {""})
        ):
            return f"No {self.batch.kind} item was imported in the {split} split. The imported splits are: {others}."
        return "No import gave its rows a split. Import a table with a split column, or choose a release's split."

    def _why_no_value(self, name: str, wanted: object) -> str:
        rows = imported_rows(self.batch).values_list("metadata", flat=True)
        if values := {as_text(row[name]) for row in rows.filter(metadata__has_key=name)[:MAX_VALUES]}:
            lacking = f"No {self.batch.kind} item has {either(wanted)} as its “{name}”."
            if values & set(map(as_text, wanted if isinstance(wanted, list) else [wanted])):
                return f"{lacking} Some rows do, but an item that has several rows has only the values that they share."
            some = name_some(f"“{value[:50]}”" for value in sorted(values))
            return f"{lacking} Imported values include {some}."
        columns = name_some(metadata_columns(self.batch.project_id))
        return f"No import has a column “{name}”." + (f" The columns include {columns}." if columns else "")


def _held_by(batches: Collection[Batch]) -> Q:
    return Q(Exists(BatchItem.objects.filter(item=OuterRef("pk"), batch__in=batches)))


def offer_items(batch: Batch, item_ids: Collection[int]) -> int:
    """Give a live batch those of these items that it would choose, and return how many. Needs the project's lock."""
    selection = Selection(batch)
    # A release has only items that were there when the batch opened.
    if selection.choice.release is not None:
        return 0
    matching = Item.objects.filter(selection.matching(), pk__in=item_ids)
    return selection.take(list(matching.order_by("id").values_list("pk", flat=True)))


def add_missing_slots(batch_id: int, item_ids: Sequence[int]) -> int:
    """Give these items of the batch the slots that they lack, and return how many. Needs the project's lock."""
    batch = lock_batch(batch_id)
    return add_slots(batch, Selection(batch).missing_slots(item_ids))

"""A batch's queue of slots, and the instalments that open them a few items at a time.

Every function but the release of instalments runs inside its caller's transaction. Locks are taken in one order
everywhere: project, worker, lease, batch, slot. Because positions are drawn under the batch's lock, they become visible
in rising order, and no cursor can pass a slot that is yet to appear.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from crowd import sql
from crowd.models import Answer, Batch, BatchItem, BatchState, Item, Lease, LeaseState, Slot, SlotState
from crowd.sweeping import try_each


def lock_batch(batch_id: int) -> Batch:
    return Batch.objects.select_for_update(no_key=True).get(pk=batch_id)


def items_by_batch(item_ids: Collection[int]) -> dict[int, list[int]]:
    """Return which of these items each batch holds, in the order in which batches are locked."""
    held: dict[int, list[int]] = {}
    for batch_id, item_id in sorted(BatchItem.objects.filter(item__in=item_ids).values_list("batch", "item")):
        held.setdefault(batch_id, []).append(item_id)
    return held


def slots_of(batch_id: int, item_ids: Collection[int]) -> QuerySet[Slot]:
    return Slot.objects.alias(holder=sql.unindexed("batch")).filter(item__in=item_ids, holder=batch_id)


def _lock_slots(batch_id: int, item_ids: Collection[int]) -> list[Slot]:
    """Lock the slots that these items have in a locked batch, and return them in the order of its queue."""
    return list(slots_of(batch_id, item_ids).select_for_update(no_key=True).order_by("position"))


def _reserve_positions(batch: Batch, count: int) -> range:
    first = batch.last_position + 1
    batch.last_position += count
    batch.save(update_fields=["last_position"])
    return range(first, first + count)


def _move_to_tail(batch: Batch, slots: Sequence[Slot], state: SlotState = SlotState.OPEN) -> None:
    for slot, position in zip(slots, _reserve_positions(batch, len(slots)), strict=True):
        slot.state, slot.position = state, position
    Slot.objects.bulk_update(slots, ["state", "position"], batch_size=200)


def add_items(batch_id: int, item_ids: Sequence[int], answers: Mapping[int, int] | None = None) -> int:
    """Give the batch those of these items that it lacks, and return how many. Needs the project's lock.

    Each gets slots for the batch's answers per item, or for as many as `answers` gives it.
    """
    if not item_ids:
        return 0
    batch = lock_batch(batch_id)
    held = set(items_by_batch(item_ids).get(batch_id, ()))
    wanted = {one: answers[one] if answers else batch.answers_per_item for one in item_ids if one not in held}
    with connection.cursor() as cursor:
        links = [(batch_id, item_id) for item_id in wanted]
        cursor.executemany("INSERT INTO crowd_batchitem (batch_id, item_id) VALUES (%s, %s)", links)
    if first := batch.task_kind.first_answers(batch):
        _insert_slots(batch, {one: min(count, first) for one, count in wanted.items()}, _waiting_state(batch))
        _insert_slots(batch, {one: max(count - first, 0) for one, count in wanted.items()}, SlotState.SPARE)
    else:
        _insert_slots(batch, wanted, _waiting_state(batch))
    return len(wanted)


def add_slots(batch: Batch, missing: Mapping[int, int]) -> int:
    """Give items of a locked batch this many more slots each, and return how many that is. Needs the project's lock."""
    if batch.task_kind.first_answers(batch):
        _insert_slots(batch, missing, SlotState.SPARE)
        batch.task_kind.spare_slots_added(batch, missing.keys())
        return sum(missing.values())
    withdrawn = set(Item.objects.filter(pk__in=missing, withdrawn=True).values_list("pk", flat=True))
    # An item that awaits its instalment has its slots laid out anew, since an instalment opens them as one run.
    scheduled = slots_of(batch.pk, missing).filter(state=SlotState.SCHEDULED)
    waiting = Counter(scheduled.values_list("item", flat=True) if batch.instalment_items else ())
    if waiting:
        scheduled.delete()
    counts: dict[SlotState, dict[int, int]] = defaultdict(dict)
    for item_id, count in missing.items():
        state = SlotState.SCHEDULED if item_id in waiting else SlotState.OPEN
        counts[SlotState.CANCELLED if item_id in withdrawn else state][item_id] = count + waiting[item_id]
    for state, of_items in counts.items():
        _insert_slots(batch, of_items, state)
    return sum(missing.values())


def set_pending(batch_id: int, wanted: Mapping[int, int], answers_seen: Mapping[int, int]) -> None:
    """Offer spare slots, or make open ones spare, until each item has this many answers on their way.

    A worker who is already answering may finish. An item is left alone if its number of answers is no longer the one in
    `answers_seen`. Needs the project's lock.
    """
    batch = lock_batch(batch_id)
    by_item: dict[int, dict[str, list[Slot]]] = defaultdict(lambda: defaultdict(list))
    for slot in _lock_slots(batch_id, wanted.keys()):
        by_item[slot.item_id][slot.state].append(slot)
    # No answer can be submitted while its slot is locked.
    answers = Counter(Answer.objects.filter(item__in=wanted.keys()).values_list("item", flat=True))
    withdrawn = set(Item.objects.filter(pk__in=wanted.keys(), withdrawn=True).values_list("pk", flat=True))
    offered, spared = [], []
    for item_id, own in by_item.items():
        if answers[item_id] == answers_seen[item_id] and not own[SlotState.SCHEDULED]:
            # A cancelled slot reopens when its item is restored.
            waiting = own[SlotState.OPEN] + own[SlotState.CANCELLED]
            needed = max(wanted[item_id] - len(own[SlotState.LEASED]), 0)
            spared += waiting[needed:]
            offered += own[SlotState.SPARE][: max(needed - len(waiting), 0)]
    Slot.objects.filter(pk__in=[slot.pk for slot in spared]).update(state=SlotState.SPARE)
    cancelled = [slot.pk for slot in offered if slot.item_id in withdrawn]
    Slot.objects.filter(pk__in=cancelled).update(state=SlotState.CANCELLED)
    _move_to_tail(batch, [slot for slot in offered if slot.item_id not in withdrawn])


def _insert_slots(batch: Batch, counts: Mapping[int, int], state: SlotState) -> None:
    positions = iter(_reserve_positions(batch, sum(counts.values())))
    rows = [
        (batch.pk, item_id, next(positions), state.value) for item_id, count in counts.items() for _ in range(count)
    ]
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO crowd_slot (batch_id, item_id, position, state) VALUES (%s, %s, %s, %s)", rows)


def _waiting_state(batch: Batch) -> SlotState:
    return SlotState.OPEN if batch.instalment_items is None else SlotState.SCHEDULED


def open_scheduled(batch: Batch, items: int | None = None) -> int:
    """Open the slots of the locked batch's next scheduled items, or of all, and return how many items that was."""
    scheduled = batch.slots.filter(state=SlotState.SCHEDULED)
    # An item's slots lie together, but items differ in how many they have.
    slots = scheduled.order_by("position").values_list("item", "position")
    ahead = list(slots if items is None else slots[: items * batch.answers_per_item])
    ends = list(dict(ahead).values())[:items]
    if ends:
        _, first = ahead[0]
        shift = _reserve_positions(batch, ends[-1] - first + 1)[0] - first
        scheduled.filter(position__lte=ends[-1]).update(state=SlotState.OPEN, position=F("position") + shift)
    return len(ends)


def end_leases(batch_id: int, lease_ids: Collection[int], state: LeaseState) -> None:
    """End leases that the caller has locked, and put their slots back at the tail of the queue.

    A submitted lease can be given its own state again: its answer stays, and its slot collects another.
    """
    batch = lock_batch(batch_id)
    slots = list(Slot.objects.filter(lease__in=lease_ids).select_related("item").order_by("position"))
    Lease.objects.filter(pk__in=lease_ids).update(state=state, slot=None)
    if on_demand := [slot.pk for slot in slots if slot.item.on_demand]:
        Slot.objects.filter(pk__in=on_demand).update(state=SlotState.SPARE)
        slots = [slot for slot in slots if not slot.item.on_demand]
    Slot.objects.filter(pk__in=[slot.pk for slot in slots if slot.item.withdrawn]).update(state=SlotState.CANCELLED)
    _move_to_tail(batch, [slot for slot in slots if not slot.item.withdrawn])


def take_slot_of(batch_id: int, item_id: int) -> int | None:
    """Lease any open slot of this one item, for a worker who comes back to it after their time ran out."""
    lock_batch(batch_id)
    for slot in Slot.objects.filter(item=item_id).select_related("item"):
        free = SlotState.SPARE if slot.item.on_demand and not slot.item.withdrawn else SlotState.OPEN
        # The slots are tried one at a time: locking them all would make claims pass over those that stay open.
        still_open = Slot.objects.filter(pk=slot.pk, state=free)
        if slot.batch_id == batch_id and still_open.update(state=SlotState.LEASED):
            return slot.pk
    return None


def give_slot_back(lease: Lease) -> None:
    """Let a replaced answer fill a slot again. If none is free, it waits in case one is given up."""
    lock_batch(lease.batch_id)
    for slot in Slot.objects.filter(item=lease.item_id):
        free = Slot.objects.filter(pk=slot.pk).exclude(state__in=[SlotState.LEASED, SlotState.ANSWERED])
        if slot.batch_id == lease.batch_id and free.update(state=SlotState.ANSWERED):
            Lease.objects.filter(pk=lease.pk).update(slot=slot, awaits_slot=False)
            return
    Lease.objects.filter(pk=lease.pk).update(awaits_slot=True)


def set_withdrawn(items: Sequence[Item], withdrawn: bool) -> None:
    """Cancel the items' open slots, or reopen them. A worker who is already writing may finish."""
    for batch_id, item_ids in items_by_batch([item.pk for item in items]).items():
        batch = lock_batch(batch_id)
        locked = _lock_slots(batch_id, item_ids)
        if withdrawn:
            open_ids = [slot.pk for slot in locked if slot.state in (SlotState.OPEN, SlotState.SCHEDULED)]
            Slot.objects.filter(pk__in=open_ids).update(state=SlotState.CANCELLED)
        else:
            begun = {slot.item_id for slot in locked if slot.state != SlotState.CANCELLED}
            cancelled = sorted((slot for slot in locked if slot.state == SlotState.CANCELLED), key=lambda s: s.item_id)
            _move_to_tail(batch, [slot for slot in cancelled if slot.item_id in begun])
            _move_to_tail(batch, [slot for slot in cancelled if slot.item_id not in begun], _waiting_state(batch))
    Item.objects.filter(pk__in=[item.pk for item in items]).update(withdrawn=withdrawn)


def lock_unclaimed_items(items: Sequence[Item]) -> set[int]:
    """Return the ids of the items that no worker was ever given, and keep them so until the transaction ends."""
    claimed = _claimed_item_ids(items)
    items = [item for item in items if item.pk not in claimed]
    for batch_id in items_by_batch([item.pk for item in items]):
        lock_batch(batch_id)
    list(Slot.objects.filter(item__in=items).select_for_update(no_key=True).values_list("pk"))
    # The question is asked again, as the locks may have waited for a claim.
    return {item.pk for item in items} - _claimed_item_ids(items)


def _claimed_item_ids(items: Sequence[Item]) -> set[int]:
    leased = Lease.objects.filter(item__in=items).values_list("item", flat=True)
    return {*leased, *Answer.objects.filter(item__in=items).values_list("item", flat=True)}


def take_back_items(batch_id: int, item_ids: Collection[int]) -> None:
    """Take back from a batch those of these items that nobody has answered or is answering in it."""
    lock_batch(batch_id)
    slots = _lock_slots(batch_id, item_ids)
    touched = {slot.item_id for slot in slots if slot.state in (SlotState.LEASED, SlotState.ANSWERED)}
    untouched = set(item_ids) - touched
    slots_of(batch_id, untouched).delete()
    BatchItem.objects.filter(batch=batch_id, item__in=untouched).delete()


def _batches_with_instalment_due() -> QuerySet[Batch]:
    # An instalment that found too few items, as in a batch that follows another, takes them as they come.
    due = Q(next_instalment_at=None) | Q(next_instalment_at__lte=timezone.now()) | Q(instalment_room__gt=0)
    return Batch.objects.filter(due, state=BatchState.OPEN, instalment_items__isnull=False)


def release_instalment(batch_id: int) -> int:
    """Open the items whose time has come, and return how many."""
    if not _batches_with_instalment_due().filter(pk=batch_id).exists():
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
    try_each(_batches_with_instalment_due().values_list("pk", flat=True), release_instalment)

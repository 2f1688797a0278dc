"""How many later turns a batch may yet get, if every response turns out usable. Items are counted by their depth."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Count, Q

from crowd import sql
from crowd.batches.chains import TurnSelection, branches_of
from crowd.models import MAX_TURNS, Answer, Batch, BatchState, SlotState
from crowd.review.usable import AWAITING_REVIEW

ItemsByDepth = Counter[int]


class NewItems(NamedTuple):
    """What opening a batch would give it at once."""

    items: ItemsByDepth
    answers: int
    # Those that count towards its most items.
    starts: int


def new_items_of(selection: TurnSelection) -> NewItems:
    first, answers = selection.count_new()
    turns = selection.all_turns()
    items = Counter({0: first}) + Counter(turn.depth for turn in turns)
    return NewItems(items, answers + selection.count_answers(turns), first + sum(turn.needs_room for turn in turns))


def own_turns(selection: TurnSelection, new_items: ItemsByDepth) -> ItemsByDepth:
    """Count the later turns that a batch would add to the items that it holds, and to these new ones."""
    if not selection.batch.max_turns:
        return Counter()
    next_turns = passed_on(selection, selection.batch, Counter())
    return next_turns + grown_from(selection, new_items + next_turns)


def grown_from(selection: TurnSelection, items: ItemsByDepth) -> ItemsByDepth:
    """Count the later turns that a batch would add to these new items of its own, to the ends of their dialogues."""
    batch, grown = selection.batch, Counter[int]()
    for depth in range(MAX_TURNS):
        if selection.continues(batch.pk, depth):
            grown[depth + 1] = (items[depth] + grown[depth]) * branches_of(batch, batch.answers_per_item)
    return +grown


def passed_on(selection: TurnSelection, source: Batch, new_items: ItemsByDepth) -> ItemsByDepth:
    """Count the next turns that a batch would get from the answers which `source` has yet to collect or pass on.

    `new_items` are those that `source` has yet to get. It may be the batch itself.
    """
    batch, turns = selection.batch, Counter[int]()
    for depth, count in new_items.items():
        if selection.continues(source.pk, depth):
            turns[depth + 1] += count * branches_of(batch, source.answers_per_item)
    held = Counter[int | None]()
    if batch.max_branches:
        held.update(batch.items.filter(depth__gt=0, withdrawn=False).values_list("source__item", flat=True).iterator())
    for (parent, depth), awaited in _awaited_answers(source).items():
        if selection.continues(source.pk, depth):
            turns[depth + 1] += branches_of(batch, held[parent] + awaited) - held[parent]
    return +turns


def _awaited_answers(batch: Batch) -> Counter[tuple[int, int]]:
    """Count the answers that are yet to be written, screened or reviewed, by their item and its depth."""
    is_closed = batch.state == BatchState.CLOSED
    states = [SlotState.LEASED] if is_closed else [SlotState.LEASED, SlotState.OPEN, SlotState.SCHEDULED]
    slots = batch.slots.filter(item__withdrawn=False).values_list("item", "item__depth")
    # Slots are added a moment after the answers per item are raised. A top-up has fewer on purpose.
    is_filled = is_closed or batch.selection.get("top_up")
    awaited = Counter[tuple[int, int]]()
    for item_id, depth, made, pending in slots.annotate(Count("pk"), pending=Count("pk", filter=Q(state__in=states))):
        awaited[item_id, depth] = pending if is_filled else pending + max(batch.answers_per_item - made, 0)
    unscreened = Answer.objects.alias(holder=sql.unindexed("batch")).filter(
        project=batch.project_id, screened=False, holder=batch.pk, hold=""
    )
    for answers in (unscreened, Answer.objects.filter(AWAITING_REVIEW, batch=batch)):
        awaited.update(answers.filter(item__withdrawn=False).values_list("item", "item__depth"))
    return +awaited

"""Longer dialogues: which responses a batch continues, and making the items of their later turns.

The item that a response answers is its parent. A batch's cap on branching counts, for each parent, the later turns that
the batch holds. Those are only ever added under the project's lock, so the cap cannot be overtaken.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

from django.db.models import Q

from crowd import sql
from crowd.batches.selection import Selection
from crowd.batches.slots import add_items, items_by_batch, slots_of, take_back_items
from crowd.models import LIVE_STATES, MAX_TURNS, Answer, Batch, EarlierTurn, Item, Origin, SlotState
from crowd.review.usable import usable_sources
from jobs.files import chunked
from projects.errors import invalid

# Uncapped branching grows so fast that one mistyped number could ask for millions of answers.
MAX_ANSWERS_IN_A_DIALOGUE = 10_000

_PARENTS_IN_A_QUERY = 500


def turn_at(depth: int) -> int:
    """Return the number of the turn that an item of this depth collects. The opening utterance is turn 1."""
    return depth + 2


def first_turn(batch: Batch) -> int:
    """Return the number of the first turn that the batch collects."""
    if batch.follows is not None and batch.follows.kind == batch.kind:
        return last_turn(batch.follows) + 1
    return turn_at(1 if batch.follows_imported else 0)


def last_turn(batch: Batch) -> int:
    return batch.max_turns or first_turn(batch)


def branches_of(batch: Batch, responses: int) -> int:
    """Return how many of this many responses to one turn the batch continues."""
    return min(responses, batch.max_branches or responses)


def most_answers_from_an_item(batch: Batch) -> int:
    """Count the answers that the batch collects for an item that it starts from, to the ends of its dialogues."""
    branches, turns = branches_of(batch, batch.answers_per_item), last_turn(batch) - first_turn(batch) + 1
    return batch.answers_per_item * sum(branches**step for step in range(max(turns, 1)))


def check_chain_settings(batch: Batch) -> None:
    """Refuse settings for longer dialogues that do not suit the batch's kind, or one another."""
    if not batch.task_kind.has_turns:
        for name in ("follows_imported", "max_turns", "max_branches", "allow_own_turns"):
            if getattr(batch, name):
                raise invalid(name, f"A batch of the kind {batch.kind} does not collect the turns of a dialogue.")
        return
    if batch.follows is not None and batch.follows_imported:
        raise invalid("follows_imported", "Follow either a batch or the imported responses, not both.")
    followed = batch.follows
    while followed is not None:
        if followed.pk == batch.pk:
            raise invalid("follows", "A batch cannot follow itself, or one that follows it. Set its turns instead.")
        followed = followed.follows
    first, last = first_turn(batch), last_turn(batch)
    if first > MAX_TURNS:
        raise invalid("follows", f"That batch's dialogues already have {MAX_TURNS} turns, which is the most.")
    if last < first:
        raise invalid("max_turns", f"This batch begins at turn {first}, so give {first} or more, or leave it empty.")
    if (answers := most_answers_from_an_item(batch)) > MAX_ANSWERS_IN_A_DIALOGUE:
        raise invalid(
            "max_branches",
            f"One item would grow into {answers:,} answers, and the most is {MAX_ANSWERS_IN_A_DIALOGUE:,}. Continue "
            "fewer of the responses to each turn, or ask for fewer turns.",
        )


class NextTurn(NamedTuple):
    """A response that a batch would continue."""

    answer: int
    parent: int
    # These two are of the item that asks for the next turn. It has no id until a batch first takes it.
    item: int | None
    depth: int
    # The response is the batch's own, so it does not count towards the batch's most items.
    is_own: bool
    # The withdrawn item whose place under the cap it takes, if any.
    replaces: int | None = None

    @property
    def needs_room(self) -> bool:
        return not self.is_own and self.replaces is None


class TurnSelection(Selection):
    """Finds the responses that a batch would continue now. Whatever changes something needs the project's lock."""

    def continues(self, source_id: int | None, depth: int) -> bool:
        """Return whether it continues that batch's responses to items of this depth. None is for imported ones."""
        batch = self.batch
        if source_id == batch.pk:
            return turn_at(depth) < (batch.max_turns or 0)
        if turn_at(depth) >= (batch.max_turns or MAX_TURNS):
            return False
        if source_id is None:
            return batch.follows_imported
        if batch.follows is None or source_id != batch.follows_id:
            return False
        # A follower begins where a batch that continues its own answers stops.
        return self.choice.reuse or turn_at(depth) >= (batch.follows.max_turns or 0)

    def all_turns(self) -> list[NextTurn]:
        """Return all that opening the batch would continue, in order."""
        turns, room = list[NextTurn](), self.room()
        # A batch that holds nothing has no own turns or places to refill, so the first that fit are all that it takes.
        takes_the_first = room is not None and room == self.limit and not (self.choice.sample or self.siblings)
        for parents in chunked(self._parents(), _PARENTS_IN_A_QUERY):
            turns += self.turns_of(parents)
            if takes_the_first and len(turns) >= (room or 0):
                break
        if self.choice.sample:
            Random(self.choice.seed).shuffle(turns)
        # What the experiment's other conditions have taken comes first, so that they all get the same.
        turns.sort(key=lambda turn: turn.item is None)
        return self.within_room(turns)

    def _parents(self) -> list[int]:
        batch = self.batch
        if not batch.has_history:
            return []
        sources = [Answer.objects.filter(batch=batch)] if batch.max_turns else []
        if batch.follows_imported:
            sources.append(Answer.objects.filter(project=batch.project_id, kind=batch.kind, origin=Origin.IMPORTED))
        elif batch.continues_others:
            sources.append(Answer.objects.filter(batch=batch.follows_id))
        return sorted({parent for answers in sources for parent in answers.values_list("item", flat=True).iterator()})

    def within_room(self, turns: Sequence[NextTurn], most: int | None = None) -> list[NextTurn]:
        """Return those of the turns that the batch's most items, its sample and `most` leave room for."""
        new = [turn for turn in turns if turn.needs_room]
        kept = {turn.answer for turn in new[: self.room()][:most]} if new else ()
        return [turn for turn in turns if turn.answer in kept or not turn.needs_room]

    def turns_of(self, parents: Collection[int], only: Collection[int] | None = None) -> list[NextTurn]:
        """Return the responses to these items that the cap leaves a place for. `only` names some that are chosen."""
        responses = self._responses_to(parents)
        parent_of = {turn.item: turn.parent for turn in responses if turn.item}
        held = set(items_by_batch(parent_of).get(self.batch.pk, ()))
        waiting = [turn for turn in responses if turn.item not in held]
        waiting = self._chosen_of(waiting) if only is None else [turn for turn in waiting if turn.answer in only]
        if (cap := self.batch.max_branches) is None:
            return self._available(waiting)
        places_taken = Counter(parent_of[item_id] for item_id in held)
        given_up = defaultdict(list)
        for item_id in self._idle_items(held):
            given_up[parent_of[item_id]].append(item_id)
        waiting = [turn for turn in waiting if places_taken[turn.parent] < cap or given_up[turn.parent]]
        turns = []
        for turn in sorted(self._available(waiting), key=lambda turn: turn.item is None):
            if places_taken[turn.parent] < cap:
                places_taken[turn.parent] += 1
                turns.append(turn)
            elif given_up[turn.parent]:
                turns.append(turn._replace(replaces=given_up[turn.parent].pop()))
        return turns

    def _responses_to(self, parents: Collection[int]) -> list[NextTurn]:
        """Return the responses to these items that come from where the batch takes its turns, oldest first."""
        answers = Answer.objects.filter(item__in=sql.listed(parents)).order_by("id")
        rows = answers.values_list("pk", "item", "item__depth", "batch", "origin", "derived_items")
        return [
            NextTurn(answer_id, parent, item_id, depth + 1, source_id == self.batch.pk)
            for answer_id, parent, depth, source_id, origin, item_id in rows
            if (source_id or origin == Origin.IMPORTED) and self.continues(source_id, depth)
        ]

    def _chosen_of(self, turns: list[NextTurn]) -> list[NextTurn]:
        """Return those that are the batch's own, or whose dialogue suits its metadata, split and options."""
        if not (others := {turn.parent for turn in turns if not turn.is_own}):
            return turns
        chosen = set(Item.objects.filter(self._chosen, pk__in=sql.listed(others)).values_list("pk", flat=True))
        return [turn for turn in turns if turn.is_own or turn.parent in chosen]

    def _available(self, turns: list[NextTurn]) -> list[NextTurn]:
        """Return those whose response is usable, and whose item, if there is one yet, the batch may take."""
        usable, free = usable_sources([turn.answer for turn in turns]), {}
        if made := [turn.item for turn in turns if turn.item]:
            states = Item.objects.filter(self._within_reach(), pk__in=made).values_list("pk", "withdrawn")
            free = self.answers_wanted([item_id for item_id, is_withdrawn in states if not is_withdrawn])
        return [turn for turn in turns if turn.answer in usable and (turn.item is None or turn.item in free)]

    @cached_property
    def _chosen(self) -> Q:
        return self.matching() & self._eligible()

    def _idle_items(self, item_ids: Collection[int]) -> list[int]:
        """Return those that are withdrawn, and in which the batch has no work that restoring them would bring back."""
        states = Item.objects.filter(pk__in=item_ids).values_list("pk", "withdrawn")
        withdrawn = {item_id for item_id, is_withdrawn in states if is_withdrawn}
        # Slots are read before answers, so that a submit in between is seen as one or the other.
        slots = slots_of(self.batch.pk, withdrawn).values_list("item", "state")
        begun = {item_id for item_id, state in slots if state != SlotState.CANCELLED}
        answers = Answer.objects.filter(item__in=withdrawn).values_list("item", "batch")
        return sorted(withdrawn - begun - {item_id for item_id, batch_id in answers if batch_id == self.batch.pk})

    def count_answers(self, turns: Sequence[NextTurn]) -> int:
        """Count the answers that the batch would ask for to these turns."""
        made = [turn.item for turn in turns if turn.item]
        wanted = sum(sum(self.answers_wanted(some).values()) for some in chunked(made, _PARENTS_IN_A_QUERY))
        return wanted + (len(turns) - len(made)) * self.batch.answers_per_item

    def take_turns(self, turns: Sequence[NextTurn]) -> int:
        """Give the batch these turns, which were found under the same lock, and return how many it took."""
        if not turns:
            return 0
        made = _make_items([turn.answer for turn in turns if turn.item is None])
        replaced = {turn.item or made[turn.answer]: turn.replaces for turn in turns}
        item_ids = list(replaced) if self.choice.reuse else self._take_from_closed_batches(list(replaced))
        if given_up := list(filter(None, map(replaced.get, item_ids))):
            take_back_items(self.batch.pk, given_up)
        return add_items(self.batch.pk, item_ids, self.answers_wanted(item_ids))


def _make_items(answer_ids: Sequence[int]) -> dict[int | None, int]:
    """Make the item that asks for the turn after each response, and return its id by the response's."""
    responses = list(Answer.objects.filter(pk__in=answer_ids).select_related("item").defer("data").order_by("id"))
    items = Item.objects.bulk_create(
        Item(
            project_id=response.project_id,
            kind=response.kind,
            source=response,
            root_id=response.item.root_id,
            depth=response.item.depth + 1,
            author_id=response.worker_id,
        )
        for response in responses
    )
    EarlierTurn.objects.bulk_create(_earlier_turns(items, responses), batch_size=2000)
    return {item.source_id: item.pk for item in items}


def _earlier_turns(items: Sequence[Item], responses: Sequence[Answer]) -> Iterator[EarlierTurn]:
    before = defaultdict(list)
    links = EarlierTurn.objects.filter(item__in={response.item_id for response in responses})
    for parent, answer_id in links.values_list("item", "answer"):
        before[parent].append(answer_id)
    for item, response in zip(items, responses, strict=True):
        # A parent of depth 0 has no earlier turns of its own, so the root is named too.
        answer_ids = {item.root_id, *before[response.item_id], response.pk}
        yield from (EarlierTurn(item=item, answer_id=one) for one in answer_ids if one is not None)


def offer_next_turns(project_id: int, responses: Sequence[Answer]) -> None:
    """Let the live batches continue these responses, or others in their place. Needs the project's lock."""
    sources = {response.batch_id for response in responses}
    continuing = Q(follows__in=sources - {None}) | Q(pk__in=sources - {None}, max_turns__isnull=False)
    if None in sources:
        continuing |= Q(follows_imported=True)
    live = Batch.objects.filter(continuing, project=project_id, kind=responses[0].kind, state__in=LIVE_STATES)
    for batch in live.select_related("follows").order_by("id"):
        selection = TurnSelection(batch)
        turns = selection.turns_of({response.item_id for response in responses})
        # Imported responses are taken only by an opening, which shows their cost.
        selection.take_turns(selection.within_room(turns, 0 if batch.follows_imported else None))

"""Kinds whose answers to one item are merged, and passed on together rather than one by one.

The kind decides what agrees and what is made of it. This module tells it which answers count and whether more are to
come, and sends what it disputes to review. Screening calls it, under the project's lock.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from django.db.models import Max

from crowd.kinds import AnswerData, TaskKind
from crowd.models import Answer, BatchState, Item, Slot, SlotState, Verdict, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable

# This prefix tells the holds that merging sets, and may lift again, from those that only a reviewer lifts.
DISPUTED = "Disagreement: "

_COLUMNS = ("item", "pk", "data", *USABILITY_COLUMNS)


@dataclass(frozen=True, slots=True)
class Vote:
    answer_id: int
    data: AnswerData
    accepted: bool


@dataclass(slots=True)
class Poll:
    """The answers to one item."""

    item_id: int
    wanted: int
    # No answer is still to come, or waits for a review that its batch demands.
    complete: bool
    # The answers that are usable, or held only by an earlier merge. The oldest comes first.
    votes: list[Vote] = field(default_factory=list)
    # Nothing that was worked out from these may stand: their workers have withdrawn.
    revoked: set[int] = field(default_factory=set)


@dataclass(slots=True)
class Merger:
    """What a kind made of some polls."""

    # The votes that need a reviewer, by answer id, each with a reason of at most 80 characters.
    disputed: dict[int, str] = field(default_factory=dict)
    # Every item ever made from these polls, by whether the votes now bear it out. Each one that stands has one of
    # the poll's answers as its `source`, by which a following batch finds it.
    supported: list[int] = field(default_factory=list)
    unsupported: list[int] = field(default_factory=list)


class MergingKind(TaskKind):
    @abstractmethod
    def merge(self, project_id: int, polls: Sequence[Poll]) -> Merger:
        """Make the items of the next kind that the complete polls call for. Must be safe to repeat."""


def merge_answers(kind: MergingKind, project_id: int, answer_ids: Collection[int]) -> Merger:
    """Merge afresh the items that these answers belong to, and hold or free their answers to match."""
    polls, holds = _read_polls(set(Answer.objects.filter(pk__in=answer_ids).values_list("item", flat=True)))
    merger = kind.merge(project_id, polls)
    complete = {poll.item_id for poll in polls if poll.complete}
    changes: dict[str, list[int]] = defaultdict(list)
    for answer_id, (item_id, held) in holds.items():
        reason = merger.disputed.get(answer_id)
        hold = DISPUTED + reason if reason else ""
        # An answer that is still to come may settle the matter without a reviewer.
        if hold != held and (item_id in complete or not hold):
            changes[hold].append(answer_id)
    for hold, changed in changes.items():
        Answer.objects.filter(pk__in=changed).update(hold=hold)
    return merger


def _read_polls(item_ids: Collection[int]) -> tuple[list[Poll], dict[int, tuple[int, str]]]:
    """Return the items' polls, and the item and present hold of each answer whose hold is merging's to set."""
    # Slots are read first: a submit writes both at once, so no poll can look complete while lacking an answer.
    slots = Slot.objects.filter(item__in=item_ids).values_list("item", "state", "batch__state")
    waiting = {
        item_id
        for item_id, state, batch_state in slots
        if state not in (SlotState.ANSWERED, SlotState.CANCELLED) and batch_state != BatchState.CLOSED
    }
    items = Item.objects.filter(pk__in=item_ids).values_list("pk").annotate(Max("batches__answers_per_item"))
    polls = {item_id: Poll(item_id, wanted or 1, item_id not in waiting) for item_id, wanted in items.order_by("id")}
    holds = {}
    for item_id, answer_id, data, *columns in sorted(Answer.objects.filter(item__in=item_ids).values_list(*_COLUMNS)):
        poll, unusable = polls[item_id], why_unusable(columns)
        named = dict(zip(USABILITY_COLUMNS, columns, strict=True))
        hold, verdict = named["hold"], named["decision__verdict"]
        held_otherwise = hold and not hold.startswith(DISPUTED)
        if verdict is None and not held_otherwise:
            holds[answer_id] = item_id, hold
        if named["worker__state"] == WorkerState.WITHDRAWN:
            poll.revoked.add(answer_id)
        elif unusable == "awaiting_review" and held_otherwise:
            poll.complete = False
        elif unusable in (None, "awaiting_review"):
            poll.votes.append(Vote(answer_id, data, accepted=verdict == Verdict.ACCEPT))
    return list(polls.values()), holds


def merge_unfinished_items(batch_id: int) -> None:
    """Have screening merge the items of a closing batch that will never get all their answers."""
    short = Slot.objects.filter(batch=batch_id, state__in=[SlotState.SCHEDULED, SlotState.OPEN, SlotState.LEASED])
    Answer.objects.filter(item__in=short.values("item")).update(screened=False)

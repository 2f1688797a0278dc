"""Whether an answer is usable, and what goes out with it if not. Screening and releases both use this one rule."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from crowd import sql
from crowd.kinds import KINDS
from crowd.models import Answer, EarlierTurn, FilterHit, Item, Verdict, WorkerState

AWAITING_REVIEW = Q(hold__gt="", decision=None)

USABILITY_COLUMNS = ("decision__verdict", "hold", "worker__state", "item__removed", "erased")

_REASON_BY_VERDICT: dict[str, str] = {
    Verdict.EXCLUDE: "excluded",
    Verdict.REJECT: "rejected",
    Verdict.RETURN: "returned",
}


def why_unusable(columns: Sequence[Any]) -> str | None:
    """Return why an answer does not count apart from filters, from its `USABILITY_COLUMNS`, or None if it does."""
    verdict, hold, worker_state, item_removed, erased = columns
    if erased:
        return "erased"
    if worker_state == WorkerState.WITHDRAWN:
        return "withdrawn"
    if item_removed:
        return "item_removed"
    if verdict is None:
        return "awaiting_review" if hold else None
    return _REASON_BY_VERDICT.get(verdict)


def usable_sources(answer_ids: Collection[int]) -> set[int]:
    """Return those of the answers that the filters have passed, and to which a worker may be asked to respond."""
    if not answer_ids:
        return set()
    listed, usable = sql.listed(answer_ids), set()
    hits = set(FilterHit.objects.filter(answer__in=listed).values_list("answer", "field"))
    columns = ("pk", "kind", "data", "screened", "item__withdrawn", *USABILITY_COLUMNS)
    rows = Answer.objects.filter(pk__in=listed).values_list(*columns)
    for answer_id, kind, data, is_screened, item_withdrawn, *usability in rows:
        # A hit on an added question takes out only that value, which no later worker sees.
        is_filtered = any((answer_id, field) in hits for field in KINDS[kind].fields)
        is_in_use = is_screened and not (item_withdrawn or is_filtered or why_unusable(usability))
        if is_in_use and KINDS[kind].can_be_continued(data):
            usable.add(answer_id)
    return usable


def later_answers(answers: Collection[int] | QuerySet[Answer]) -> QuerySet[Answer]:
    """Return the answers that were written on top of these, to the ends of their dialogues."""
    next_items = Item.objects.filter(source__in=answers).values("pk")
    return Answer.objects.filter(
        item__in=next_items.union(EarlierTurn.objects.filter(answer__in=answers).values("item"))
    )

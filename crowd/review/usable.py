"""Whether an answer is usable, apart from filters. Screening and releases both use this one rule."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from crowd.models import Verdict, WorkerState

AWAITING_REVIEW = Q(hold__gt="", decision=None)
# What `Answer.decided_as` can be.
DECIDED_AS = ["", *Verdict.values]
# This is true of every answer, but lets a count use the index that starts with the verdict.
EVERY_VERDICT = Q(decided_as__in=DECIDED_AS)

USABILITY_COLUMNS = ("decision__verdict", "hold", "worker__state", "item__removed", "erased")

_REASON_BY_VERDICT: dict[str, str] = {
    Verdict.EXCLUDE: "excluded",
    Verdict.REJECT: "rejected",
    Verdict.RETURN: "returned",
}


def why_unusable(columns: Sequence[Any]) -> str | None:
    """Return why an answer does not count, from its `USABILITY_COLUMNS`, or None if it does."""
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

"""Whether an answer counts, filters aside. Screening and releases both ask here."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from crowd.models import Verdict, WorkerState

AWAITING_REVIEW = Q(hold__gt="", decision=None)
# What `Answer.decided_as` can be.
DECIDED_AS = ["", *Verdict.values]
# True of every answer. It lets a count use the index that starts with the verdict.
EVERY_VERDICT = Q(decided_as__in=DECIDED_AS)

# What `why_unusable` takes, as lookups from an answer.
USABILITY_COLUMNS = ("decision__verdict", "hold", "worker__state", "item__removed")

_BY_VERDICT: dict[str, str] = {Verdict.EXCLUDE: "excluded", Verdict.REJECT: "rejected", Verdict.RETURN: "returned"}


def why_unusable(columns: Sequence[Any]) -> str | None:
    verdict, hold, worker_state, item_removed = columns
    if worker_state == WorkerState.WITHDRAWN:
        return "withdrawn"
    if item_removed:
        return "item_removed"
    if verdict is None:
        return "awaiting_review" if hold else None
    return _BY_VERDICT.get(verdict)

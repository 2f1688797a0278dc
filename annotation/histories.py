"""Reading the turns that come before a response, many items at a time."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from crowd.kinds import AnswerData
from crowd.models import EarlierTurn
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.text import is_no_response
from jobs.files import chunked

_ITEMS_IN_A_QUERY = 2000
_TURN_FIELDS = frozenset({"text", "verbal", "non_verbal"})
_COLUMNS = ("pk", "data", "worker", "origin", "corrected", *USABILITY_COLUMNS)


class Turn(NamedTuple):
    answer_id: int
    said: str
    # It is empty for the opening utterance, and where nothing was done.
    done: str
    worker_id: int | None
    origin: str
    corrected: bool
    # Why the answer does not count, apart from filters, if it does not.
    unusable: str | None


def said_and_done(data: AnswerData) -> tuple[str, str]:
    """Return what was said and what was done in an utterance or a response. "No response" is an empty text."""
    if "text" in data:
        return data["text"] or "", ""
    said, done = (data.get(field) or "" for field in ("verbal", "non_verbal"))
    return "" if is_no_response(said) else said, "" if is_no_response(done) else done


def turns_so_far(item_ids: Collection[int]) -> dict[int, list[Turn]]:
    """Return each item's turns, oldest first: its history, and then its utterance. Items of depth 0 are left out."""
    turns = defaultdict(list)
    for some in chunked(item_ids, _ITEMS_IN_A_QUERY):
        # A turn is always newer than the one that it answers.
        links = EarlierTurn.objects.filter(item__in=some).order_by("item", "answer")
        rows = links.values_list("item", *(f"answer__{name}" for name in _COLUMNS))
        for item_id, answer_id, data, worker_id, origin, corrected, *usability in rows:
            is_corrected = not _TURN_FIELDS.isdisjoint(corrected.split())
            turn = Turn(answer_id, *said_and_done(data), worker_id, origin, is_corrected, why_unusable(usability))
            turns[item_id].append(turn)
    return dict(turns)

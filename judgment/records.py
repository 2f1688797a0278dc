"""A batch's usable judgments as plain records, and the names of the systems that they judge."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from django.db.models import QuerySet

from crowd.models import Answer, Batch
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from judgment.models import CHOICE, HUMAN, NEGATIVE, TIE, JudgedItem

IMPORTED = "imported"

_AT_ONCE = 2000
_ITEM_COLUMNS = ("candidates", "right", "group", "is_gold")


class Judgment(NamedTuple):
    """One worker's judgment of one item. Places count in the item's own order, not the worker's."""

    # An unasked tie has neither an id nor a worker.
    id: int | None
    item: int
    worker: int | None
    # The answers to the batch's questions, by name.
    values: dict[str, Any]
    # A place or `TIE`. It is None in `rate`.
    choice: int | str | None
    # These two have an entry for each candidate.
    systems: tuple[str, ...]
    answers: tuple[int | None, ...]
    right: int | None
    # Items on one picture or one dialog share it.
    group: int
    is_gold: bool


def usable_judgments(batch: Batch, *, gold: bool = False, items: Collection[int] | None = None) -> Iterator[Judgment]:
    """Yield the judgments that count, oldest first: those of the gold items, or else those of all other items."""
    answers = Answer.objects.filter(batch=batch, item__withdrawn=False, item__judged__is_gold=gold)
    if items is not None:
        answers = answers.filter(item__in=items)
    shown = [f"item__judged__{name}" for name in _ITEM_COLUMNS]
    for answer_id, item_id, worker_id, data, *rest in _in_chunks(
        answers, "item", "worker", "data", *shown, *USABILITY_COLUMNS
    ):
        if not why_unusable(rest[len(shown) :]):
            yield _record(answer_id, item_id, worker_id, data, *rest[: len(shown)])


def unasked_ties(batch: Batch) -> Iterator[Judgment]:
    """Yield a tie for each comparison whose two sides say the same. No worker is paid to look at those."""
    identical = JudgedItem.objects.filter(batch=batch, is_identical=True, item__withdrawn=False)
    for item_id, *columns in _in_chunks(identical, *_ITEM_COLUMNS):
        yield _record(None, item_id, None, {CHOICE: TIE}, *columns)


def _in_chunks(rows: QuerySet[Any], *columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield each row's key and these columns. No query stays open, so the caller may write."""
    last = 0
    while chunk := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", *columns)[:_AT_ONCE]):
        yield from chunk
        if len(chunk) < _AT_ONCE:
            return
        last = chunk[-1][0]


def _record(answer_id: int | None, item_id: int, worker_id: int | None, data: dict[str, Any], *item: Any) -> Judgment:
    candidates, right, group, is_gold = item
    values = {name: value for name, value in data.items() if name != CHOICE}
    systems = tuple(candidate["system"] for candidate in candidates)
    answers = tuple(candidate["answer"] for candidate in candidates)
    return Judgment(answer_id, item_id, worker_id, values, data.get(CHOICE), systems, answers, right, group, is_gold)


def run_system(run_id: int) -> str:
    return f"run:{run_id}"


def answer_system(batch_id: int | None, condition: str | None) -> str:
    if condition:
        return f"condition:{condition}"
    return f"batch:{batch_id}" if batch_id else IMPORTED


def system_names(batch: Batch, systems: Collection[str]) -> dict[str, str]:
    """Return a different name for each of these systems of a batch, for staff to read."""
    batches = dict(batch.project.batches.values_list("pk", "name"))
    names = {}
    for system in systems:
        sort, _, which = system.partition(":")
        if sort == "run":
            names[system] = f"Run {which}"
        elif sort == "batch":
            names[system] = f"{batches.get(int(which), 'Batch')} (#{which})"
        elif sort == "condition":
            names[system] = f"Condition “{which}”"
        else:
            names[system] = {HUMAN: "Human", NEGATIVE: "Negative", IMPORTED: "Imported"}.get(system, system)
    return names

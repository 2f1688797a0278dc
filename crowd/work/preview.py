"""Trying a batch out as its admin: the items that it would show, and a submit's checks. Nothing here writes."""

import copy
from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from crowd.batches.selection import Selection
from crowd.kinds import AnswerData, JudgingKind, TaskKind
from crowd.models import Batch
from crowd.questions import Question
from crowd.work.submit import prepare_answer
from projects.errors import invalid

PREVIEW_ITEMS = 5


def preview_items(batch: Batch) -> list[dict[str, Any]]:
    """Present the first items that the batch holds, or else that it would take. The batch need not be saved."""
    if batch.pk is None:
        # No batch has this id, so the queries for what it holds find nothing.
        batch = copy.copy(batch)
        batch.pk = 0
    held = batch.items.filter(withdrawn=False).order_by("id").values_list("pk", flat=True)
    item_ids = list(held[:PREVIEW_ITEMS])
    if not item_ids and isinstance(kind := batch.task_kind, JudgingKind):
        return kind.examples(batch, PREVIEW_ITEMS) if batch.judge else []
    if not item_ids:
        selection = Selection(batch)
        item_ids = list(
            (selection.ordered_ids() if selection.choice.sample else selection.unheld_ids())[:PREVIEW_ITEMS]
        )
    return present_items(batch.task_kind, item_ids, batch.options)


def present_items(kind: TaskKind, item_ids: Sequence[int], options: dict[str, bool]) -> list[dict[str, Any]]:
    """Return the items as a claim would, but with their media at the address that an admin reads."""
    shown = kind.present(item_ids, kind.default_options() | options)
    return [
        {"id": pk, **shown[pk], "media_url": f"/api/v1/items/{pk}/media/" if shown[pk]["has_media"] else None}
        for pk in item_ids
        if pk in shown
    ]


def try_answer(
    kind: TaskKind, questions: Sequence[Question], item_id: int, answer: object, earlier: Sequence[AnswerData] = ()
) -> AnswerData:
    """Return what a submit would store, or raise what it would. `earlier` stands for the worker's stored answers."""
    data = prepare_answer(kind, questions, item_id, answer).data
    refuse_repeat(kind, data, earlier)
    return data


def refuse_repeat(kind: TaskKind, data: AnswerData, earlier: Sequence[AnswerData]) -> None:
    unrepeatable = kind.unrepeatable(data)
    if unrepeatable and unrepeatable in map(kind.unrepeatable, earlier):
        raise invalid(unrepeatable[0], _("You have written this line before. Please write a new one."))

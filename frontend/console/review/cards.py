"""An answer as the grid, the queue and audits show it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from crowd.kinds import KINDS
from crowd.models import Answer, WorkerState
from crowd.review.search import feedback_of, is_off_topic, is_replaced, with_details
from frontend.console.data import presented_items
from projects.models import Project


@dataclass(frozen=True)
class Card:
    answer: Answer
    item: dict[str, Any]
    fields: list[dict[str, Any]]
    # Empty until it has been reviewed.
    verdict: str
    feedback: str
    notes: list[str]

    @property
    def review_url(self) -> str | None:
        page = KINDS[self.answer.kind].review_page
        return page and reverse(page, args=[self.answer.project_id, self.answer.pk])


def cards_of(project: Project, answer_ids: Collection[int]) -> list[Card]:
    answers = with_details(project, answer_ids)
    shown = presented_items((answer.kind, answer.item_id) for answer in answers)
    return [
        Card(
            answer,
            shown[answer.item_id],
            _fields_of(answer),
            answer.decision.verdict if hasattr(answer, "decision") else "",
            feedback_of(answer),
            _notes_on(answer),
        )
        for answer in answers
    ]


def _fields_of(answer: Answer) -> list[dict[str, Any]]:
    kind, hits = KINDS[answer.kind], answer.hits.all()
    texts = kind.texts(answer.data)
    return [
        {"name": name, "label": label, "text": texts.get(name), "rules": [h.rule for h in hits if h.field == name]}
        for name, label in kind.fields.items()
    ]


def _notes_on(answer: Answer) -> list[str]:
    notes = {
        "likely off topic": is_off_topic(answer),
        "replaced": is_replaced(answer),
        "revision": hasattr(answer, "revision_of"),
        "revised since": hasattr(answer, "revision"),
        "item removed": answer.item.removed,
        "worker withdrew": answer.worker is not None and answer.worker.state == WorkerState.WITHDRAWN,
        f"{answer.pasted} characters pasted": bool(answer.pasted),
        answer.origin: answer.origin != "worker",
    }
    return [note for note, applies in notes.items() if applies]

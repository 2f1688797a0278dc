"""An answer as the grid, the queue and audits show it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from crowd.kinds import KINDS
from crowd.models import Answer, LedgerEntry, WorkerState
from crowd.pay.ledger import prices_by_answer
from crowd.review.decisions import answer_facts
from crowd.review.search import answers_with_details, feedback_of, is_off_topic, is_replaced
from frontend.console.imports import item_thumbnails
from projects.etags import etag_of
from projects.models import Project


@dataclass(frozen=True)
class AnswerCard:
    answer: Answer
    item: dict[str, Any]
    fields: list[dict[str, Any]]
    # Empty until it has been reviewed.
    verdict: str
    feedback: str
    notes: list[str]
    # What it earned, in minor units. A revision has the earning of the answer that it revises.
    earning: int

    @property
    def etag(self) -> str:
        return etag_of(answer_facts(self.answer))

    @property
    def review_url(self) -> str | None:
        page = KINDS[self.answer.kind].review_page
        return page and reverse(page, args=[self.answer.project_id, self.answer.pk])


def answer_cards(project: Project, answer_ids: Collection[int]) -> list[AnswerCard]:
    answers = answers_with_details(project, answer_ids)
    shown = item_thumbnails((answer.kind, answer.item_id) for answer in answers)
    earners = {one.pk: one.revision_of.first_id if hasattr(one, "revision_of") else one.pk for one in answers}
    entries = LedgerEntry.objects.filter(answer__in=earners.values())
    earnings = dict(prices_by_answer(entries).values_list("answer", "price"))
    return [
        AnswerCard(
            answer,
            shown[answer.item_id],
            _fields_of(answer),
            answer.decision.verdict if hasattr(answer, "decision") else "",
            feedback_of(answer),
            _notes_on(answer),
            earnings.get(earners[answer.pk], 0),
        )
        for answer in answers
    ]


def _fields_of(answer: Answer) -> list[dict[str, Any]]:
    kind, hits = KINDS[answer.kind], answer.hits.all()
    texts = kind.texts(answer.data)
    return [
        {"name": name, "label": label, "text": texts.get(name), "rules": [h.label for h in hits if h.field == name]}
        for name, label in kind.fields.items()
    ]


def _notes_on(answer: Answer) -> list[str]:
    notes = {
        "likely off topic": is_off_topic(answer),
        "corrected": bool(answer.corrected),
        "text erased": answer.erased,
        "replaced": is_replaced(answer),
        "revision": hasattr(answer, "revision_of"),
        "revised since": hasattr(answer, "revision"),
        "item removed": answer.item.removed,
        "what it answers is not kept": answer.item.withdrawn and not answer.item.removed,
        "worker withdrew": answer.worker is not None and answer.worker.state == WorkerState.WITHDRAWN,
        f"{answer.pasted} characters pasted": bool(answer.pasted),
        answer.origin: answer.origin != "worker",
    }
    return [note for note, applies in notes.items() if applies]

"""An answer as the grid, the queue and audits show it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from django.urls import reverse

from crowd.kinds import KINDS, AnswerData, TaskKind
from crowd.models import Answer, FilterHit, LedgerEntry, Wording, WorkerState
from crowd.pay.ledger import prices_by_answer
from crowd.questions import DRAWN_TYPES, Question, read_questions
from crowd.review.decisions import answer_facts
from crowd.review.search import answers_with_details, feedback_of, is_off_topic, is_replaced
from formats.plurals import pluralise
from frontend.console.imports import item_thumbnails
from judgment.models import CHOICE, TIE
from projects.etags import etag_of
from projects.models import Project

# These stand apart from the speaker's red and yellow.
_COLOURS = ("#00c2ff", "#ff4fd8", "#35d04a", "#ff8a00", "#9d7bff", "#ffffff")


@dataclass(frozen=True)
class ShownField:
    name: str
    label: str
    # None if there is no response.
    text: str | None
    type: str = "text"
    is_added: bool = False
    # A point or a box is drawn on the picture, in this colour.
    colour: str = ""
    place: Sequence[float] = ()
    rules: Sequence[str] = ()

    @property
    def outline(self) -> str:
        """Return the corners of a box, or a very short line for a point, for an SVG polyline."""
        if self.type == "point":
            # WebKit would scale a line of no length with the picture.
            return "{0},{1} {2:g},{1}".format(*self.place, self.place[0] + 0.0001)
        return "{0},{1} {2},{1} {2},{3} {0},{3} {0},{1}".format(*self.place)


@dataclass(frozen=True)
class AnswerCard:
    answer: Answer
    item: dict[str, Any]
    fields: list[ShownField]
    # Empty until it has been reviewed.
    verdict: str
    feedback: str
    notes: list[str]
    # What it earned, in minor units. A revision has the earning of the answer that it revises.
    earning: int

    @property
    def drawn(self) -> list[ShownField]:
        return [field for field in self.fields if field.place]

    @property
    def added_fields(self) -> list[ShownField]:
        return [field for field in self.fields if field.is_added]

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
    questions = questions_seen(answers)
    earners = {one.pk: one.revision_of.first_id if hasattr(one, "revision_of") else one.pk for one in answers}
    entries = LedgerEntry.objects.filter(answer__in=earners.values())
    earnings = dict(prices_by_answer(entries).values_list("answer", "price"))
    return [
        AnswerCard(
            answer,
            shown[answer.item_id],
            [
                *_choice_made(shown[answer.item_id], answer.data),
                *shown_fields(KINDS[answer.kind], questions[answer.pk], answer.data, answer.hits.all()),
            ],
            answer.decision.verdict if hasattr(answer, "decision") else "",
            feedback_of(answer),
            _notes_on(answer),
            earnings.get(earners[answer.pk], 0),
        )
        for answer in answers
    ]


def _choice_made(item: dict[str, Any], data: AnswerData) -> list[ShownField]:
    """Return the candidate that a judge chose, if they had to choose."""
    if (choice := data.get(CHOICE)) is None or not item.get("candidates"):
        return []
    text = "Neither is better" if choice == TIE else item["candidates"][choice] or item["candidate_actions"][choice]
    label = "Chose" if item["right"] is None else f"Chose {'rightly' if choice == item['right'] else 'wrongly'}"
    return [ShownField(CHOICE, label, text or None, "choice")]


def questions_seen(answers: Collection[Answer]) -> dict[int, Sequence[Question]]:
    """Return, by answer, its batch's questions as they were worded for its worker."""
    wordings = Wording.objects.filter(batch__in={one.batch_id for one in answers if one.wording})
    stored = {(batch, number): one for batch, number, one in wordings.values_list("batch", "number", "questions")}
    return {one.pk: read_questions(KINDS[one.kind], stored.get((one.batch_id or 0, one.wording))) for one in answers}


def card_label(kind: TaskKind, question: Question) -> str:
    """Return the admin's own label for a question, or else the kind's short name for it."""
    return question.label if isinstance(question.label, str) else kind.fields[question.name]


def shown_fields(
    kind: TaskKind, questions: Sequence[Question], data: AnswerData, hits: Collection[FilterHit] = ()
) -> list[ShownField]:
    """Return what the kind always asks, and then each question that the worker was shown."""
    texts = kind.texts(data)
    own = {} if kind.built_in_questions else kind.fields
    fields = [ShownField(name, label, texts.get(name)) for name, label in own.items()]
    colours = cycle(_COLOURS)
    for question in questions:
        name, value = question.name, data.get(question.name)
        colour = next(colours) if question.type in DRAWN_TYPES else ""
        if not question.is_shown(data):
            continue
        if question.built_in:
            fields.append(ShownField(name, card_label(kind, question), texts.get(name)))
        else:
            text = None if value is None else question.describe(value)
            drawn = (colour, value) if colour and value else ("", ())
            fields.append(ShownField(name, card_label(kind, question), text, question.type, True, *drawn))
    return [replace(one, rules=[hit.label for hit in hits if hit.field == one.name]) for one in fields]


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
        f"{pluralise(answer.pastes_blocked or 0, 'paste')} blocked": bool(answer.pastes_blocked),
        f"left the tab {pluralise(answer.tab_leaves or 0, 'time')}": bool(answer.tab_leaves),
        "AI assistant’s voice": bool(answer.assistant_voice),
        answer.origin: answer.origin != "worker",
    }
    return [note for note, applies in notes.items() if applies]

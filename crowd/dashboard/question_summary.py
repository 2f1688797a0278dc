"""Counting how each of a batch's questions was answered, and which wording its answers were given under."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, Expression, TextField, Value, When
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan, IsNull

from crowd.batches.questions import wordings_of
from crowd.models import Batch
from crowd.questions import Question, questions_of
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.review.value_search import JsonText
from formats.text import is_no_response

# No way of typing "no response" is longer.
_LONGEST_NO_RESPONSE = 24
_GIVEN = "given"


@dataclass
class QuestionSummary:
    question: Question
    # The usable answers whose workers were shown it, and those of them that answer it.
    shown: int = 0
    answered: int = 0
    _counts: Counter[Any] = field(default_factory=Counter)

    def add(self, value: Any, count: int) -> None:
        self.shown += count
        if value is not None:
            self.answered += count
            self._counts.update(dict.fromkeys(value if isinstance(value, list) else [value], count))

    @property
    def counts(self) -> list[dict[str, Any]]:
        """Return each choice, or each step of a scale, with the number of answers that give it."""
        question = self.question
        values = range(question.min, question.max + 1) if question.type == "scale" else question.choices
        return [{"value": value, "answers": self._counts[value]} for value in values]

    @property
    def mean(self) -> float | None:
        if self.question.type != "scale" or not self.answered:
            return None
        return sum(value * count for value, count in self._counts.items()) / self.answered


@dataclass(frozen=True)
class WordingVersion:
    number: int
    questions: Sequence[Question]
    # Whether or not they are usable.
    answers: int


@dataclass(frozen=True)
class BatchSummary:
    # The usable ones.
    answers: int
    questions: list[QuestionSummary]
    wordings: list[WordingVersion]


def summarise_questions(batch: Batch) -> BatchSummary:
    summaries = [QuestionSummary(question) for question in questions_of(batch)]
    usable, by_wording = 0, Counter[int]()
    for values, wording, is_usable, count in _groups_of_answers(batch):
        by_wording[wording] += count
        if is_usable:
            usable += count
            for summary in summaries:
                if summary.question.is_shown(values):
                    summary.add(values[summary.question.name], count)
    versions = [
        WordingVersion(number, questions, by_wording[number])
        for number, questions in wordings_of(batch).items()
        if by_wording[number] or number == batch.wording
    ]
    return BatchSummary(usable, summaries, versions)


def _groups_of_answers(batch: Batch) -> Iterator[tuple[dict[str, Any], int, bool, int]]:
    """Yield the values, wording, usability and size of each group of like answers, from one pass of the database."""
    questions = questions_of(batch)
    columns = {f"question_{number}": _column_for(question) for number, question in enumerate(questions)}
    # Answers to gold items test their workers, and say nothing of the data.
    answers = batch.answer_set.filter(item__on_demand=False)
    groups = answers.annotate(**columns).values(*columns, "wording", "item__withdrawn", *USABILITY_COLUMNS)
    for group in groups.annotate(size=Count("*")).iterator():
        values = {one.name: _read_value(one, group[column]) for one, column in zip(questions, columns, strict=True)}
        is_out = group["item__withdrawn"] or why_unusable([group[name] for name in USABILITY_COLUMNS])
        yield values, group["wording"], not is_out, group["size"]


def _column_for(question: Question) -> Expression:
    """Return a question's value, or a stand-in where it matters only that there is one."""
    value, given = JsonText("data", question.name), Value(_GIVEN, TextField())
    if question.type in ("choice", "scale"):
        return value
    if question.takes_no_response:
        return Case(When(GreaterThan(Length(value), _LONGEST_NO_RESPONSE), then=given), default=value)
    return Case(When(IsNull(value, False), then=given))


def _read_value(question: Question, text: str | None) -> Any:
    if text is None:
        return None
    if question.multiple or question.type == "scale":
        return json.loads(text)
    if question.type == "choice":
        return text
    return None if is_no_response(text) else _GIVEN

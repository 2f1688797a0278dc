"""Counting how each of a batch's questions was answered, and which wording its answers were given under."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, Expression, QuerySet, TextField, Value, When
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan, IsNull

from crowd.batches.questions import wordings_of
from crowd.counters.digests import WorkerSums, sums_of
from crowd.models import Answer, Batch
from crowd.questions import Question, questions_of
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.review.value_search import JsonText
from formats.text import is_no_response

# No way of typing "no response" is longer.
_LONGEST_NO_RESPONSE = 24
_GIVEN = "given"


@dataclass(frozen=True)
class QuestionSummary:
    question: Question
    # The usable answers whose workers were shown it, and those of them that answer it.
    shown: int
    answered: int
    # Each choice, or each step of a scale, as a `value` with the number of `answers` that give it.
    counts: list[dict[str, Any]]

    @property
    def mean(self) -> float | None:
        if self.question.type != "scale" or not self.answered:
            return None
        return sum(one["value"] * one["answers"] for one in self.counts) / self.answered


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
    total: Counter[str] = Counter()
    for sums in sums_of(batch, "questions").values():
        total.update(sums)
    summaries = []
    for number, question in enumerate(questions_of(batch)):
        values = enumerate(_values_of(question))
        counts = [{"value": value, "answers": total[f"{number} value {place}"]} for place, value in values]
        summaries.append(QuestionSummary(question, total[f"{number} shown"], total[f"{number} answered"], counts))
    versions = [
        WordingVersion(number, questions, total[f"wording {number}"])
        for number, questions in wordings_of(batch).items()
        if total[f"wording {number}"] or number == batch.wording
    ]
    return BatchSummary(total["usable"], summaries, versions)


def sum_questions(batch: Batch, answers: QuerySet[Answer]) -> WorkerSums:
    """Count each worker's answers. Questions and values go by their places, so that a digest holds no text."""
    questions = questions_of(batch)
    places = [{value: place for place, value in enumerate(_values_of(question))} for question in questions]
    by_worker: WorkerSums = defaultdict(lambda: defaultdict(int))
    for worker, values, wording, is_usable, count in _groups_of_answers(questions, answers):
        keys = [f"wording {wording}"]
        if is_usable:
            keys.append("usable")
            for number, question in enumerate(questions):
                if question.is_shown(values):
                    keys += _keys_for(number, values[question.name], places[number])
        for key in keys:
            by_worker[worker][key] += count
    return by_worker


def _values_of(question: Question) -> Sequence[Any]:
    return range(question.min, question.max + 1) if question.type == "scale" else question.choices


def _keys_for(number: int, value: Any, places: Mapping[Any, int]) -> list[str]:
    if value is None:
        return [f"{number} shown"]
    given = {places[one] for one in (value if isinstance(value, list) else [value]) if one in places}
    return [f"{number} shown", f"{number} answered", *(f"{number} value {place}" for place in given)]


def _groups_of_answers(
    questions: Sequence[Question], answers: QuerySet[Answer]
) -> Iterator[tuple[int, dict[str, Any], int, bool, int]]:
    """Yield the worker, values, wording, usability and size of each group of like answers."""
    columns = {f"question_{number}": _column_for(question) for number, question in enumerate(questions)}
    # Answers to gold items test their workers, and say nothing of the data.
    answers = answers.filter(item__on_demand=False)
    groups = answers.annotate(**columns).values(*columns, "worker", "wording", "item__withdrawn", *USABILITY_COLUMNS)
    for group in groups.annotate(size=Count("*")).iterator():
        values = {one.name: _read_value(one, group[column]) for one, column in zip(questions, columns, strict=True)}
        is_out = group["item__withdrawn"] or why_unusable([group[name] for name in USABILITY_COLUMNS])
        yield group["worker"], values, group["wording"], not is_out, group["size"]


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

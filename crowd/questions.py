"""A batch's typed questions: what one is, which of them a batch or a project asks, and what a valid answer to each is.

A kind's *built-in* questions, such as `verbal`, make its items and release rows. All others are *added* questions.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ValidationError
from django.utils.functional import Promise
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from crowd.filters.rules import AddedText
from formats.json_values import is_integer
from formats.text import is_no_response, is_storable, normalise

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from crowd.kinds import TaskKind
    from crowd.models import Batch
    from projects.models import Project

# A kind's own labels are translated when they are shown.
Label = str | Promise

MAX_TEXT_LENGTH = 2000

COMMON_KEYS = ("name", "type", "label", "help", "required", "shown_if")
KEYS_BY_TYPE = {
    "text": ("min_length", "max_length"),
    "choice": ("choices", "multiple", "min_choices", "max_choices"),
    "scale": ("min", "max", "min_label", "max_label"),
    "point": (),
    "box": (),
}
# These may change after a question has been answered.
WORDING_KEYS = ("label", "help", "min_label", "max_label")
DRAWN_TYPES = ("point", "box")


@dataclass(frozen=True, slots=True)
class Question:
    name: str
    type: str
    label: Label
    help: str = ""
    required: bool = True
    # It is asked only if the earlier `question` was answered with this `choice`.
    shown_if: Mapping[str, str] | None = None

    min_length: int | None = None
    max_length: int | None = None

    choices: Sequence[str] = ()
    multiple: bool = False
    min_choices: int | None = None
    max_choices: int | None = None

    min: int = 1
    max: int = 5
    min_label: str = ""
    max_label: str = ""

    # Only a kind sets the rest.
    built_in: bool = False
    # Null is the "No response" button, and so a valid answer even though one is required.
    takes_no_response: bool = False
    when_empty: Label = ""

    @property
    def value_type(self) -> str:
        """Return the type, with a choice of several told apart, since its value is a list."""
        return "multiple choice" if self.multiple else self.type

    def to_json(self) -> dict[str, Any]:
        """Return the question as REST takes it, with its label in the active language and no key that is unset."""
        values = {key: getattr(self, key) for key in (*COMMON_KEYS, *KEYS_BY_TYPE[self.type])}
        values["label"] = str(self.label)
        return {key: value for key, value in values.items() if value not in (None, "")}

    def describe(self, value: Any) -> str:
        """Return an answer to the question in words, for staff to read."""
        if self.type == "scale":
            end = {self.min: self.min_label, self.max: self.max_label}.get(value)
            return f"{value} on {self.min} to {self.max}" + (f" ({end})" if end else "")
        if self.type in DRAWN_TYPES:
            return f"{self.type.capitalize()} at {', '.join(f'{part:.2f}' for part in value)}"
        return "; ".join(value) if self.multiple else value

    def is_shown(self, values: Mapping[str, Any]) -> bool:
        """Return whether the question is asked of someone who gave these answers to the earlier ones."""
        if self.shown_if is None:
            return True
        chosen = values.get(self.shown_if["question"])
        return self.shown_if["choice"] in (chosen if isinstance(chosen, list) else [chosen])


AddedQuestions = Mapping[str, Question]


def read_questions(kind: "TaskKind", stored: Sequence[Mapping[str, Any]] | None) -> Sequence[Question]:
    """Return the questions of a stored list. None stands for the kind's own."""
    if stored is None:
        return kind.built_in_questions
    built_in = {question.name: question for question in kind.built_in_questions}
    return [replace(built_in[one["name"]], **one) if one["name"] in built_in else Question(**one) for one in stored]


def questions_of(batch: "Batch") -> Sequence[Question]:
    """Return the questions that a batch asks, in order. The batch need not be saved."""
    return read_questions(batch.task_kind, batch.questions)


def asks(batch: "Batch", name: str) -> bool:
    return any(question.name == name for question in questions_of(batch))


def added_questions(project: "Project", kind: str | None = None) -> dict[str, Question]:
    """Return the added questions of a project's batches by name, in the order in which they were first asked."""
    batches = batches_with_questions(project)
    return added_questions_in(batches.filter(kind=kind) if kind else batches)


def batches_with_questions(project: "Project") -> "QuerySet[Batch]":
    """Return the batches that have set their own questions, oldest first, with only the columns that those need."""
    return project.batches.filter(questions__isnull=False).only("project", "kind", "name", "questions").order_by("id")


def added_questions_in(batches: Iterable["Batch"]) -> dict[str, Question]:
    """Merge questions of one name, which have one type. The last batch words it, and it has every choice and step."""
    found: dict[str, Question] = {}
    for batch in batches:
        for question in questions_of(batch):
            if not question.built_in:
                earlier = found.get(question.name, question)
                found[question.name] = replace(
                    question,
                    choices=list(dict.fromkeys([*earlier.choices, *question.choices])),
                    min=min(earlier.min, question.min),
                    max=max(earlier.max, question.max),
                )
    return found


def added_values(kind: "TaskKind", data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of an answer's data that answers added questions."""
    own = {*kind.answer_fields(), *kind.optional_fields}
    return {name: value for name, value in data.items() if name not in own}


def added_search_lines(kind: "TaskKind", data: Mapping[str, Any]) -> list[str]:
    """Return the texts and choices among the added answers, and an empty line for each number."""
    values = [value for value in added_values(kind, data).values() if value is not None]
    parts = [part for value in values for part in (value if isinstance(value, list) else [value])]
    return [normalise(part) if isinstance(part, str) else "" for part in parts]


def added_texts(questions: AddedQuestions, data: Mapping[str, Any]) -> dict[str, str]:
    """Return what was written for the text questions among a project's added `questions`."""
    return {
        name: AddedText(data[name])
        for name, question in questions.items()
        if question.type == "text" and isinstance(data.get(name), str)
    }


def answerable(kind: "TaskKind", questions: Sequence[Question], item_id: int) -> Sequence[Question]:
    """Return the questions as they apply to one item. No point or box is required where there is no picture."""
    if not any(question.type in DRAWN_TYPES for question in questions) or kind.media(item_id):
        return questions
    return [replace(one, required=False) if one.type in DRAWN_TYPES else one for one in questions]


def clean_values(questions: Sequence[Question], answer: Mapping[str, Any]) -> dict[str, Any]:
    """Return a value for each question, null for one that was left out. Raises ValidationError with reasons by name."""
    values: dict[str, Any] = {}
    reasons: dict[str, list[str]] = {}
    for question in questions:
        # Whether it is asked cannot be told until the earlier answer is mended.
        if question.shown_if and question.shown_if["question"] in reasons:
            continue
        try:
            values[question.name] = _clean_value(question, answer.get(question.name, ""), question.is_shown(values))
        except ValidationError as fault:
            reasons[question.name] = fault.messages
    if reasons:
        raise ValidationError(reasons)
    return values


def _clean_value(question: Question, value: Any, is_shown: bool) -> Any:
    is_blank = question.type == "text" and isinstance(value, str) and not normalise(value)
    if is_blank or value in (None, "", []):
        if is_shown and question.required and not (value is None and question.takes_no_response):
            raise _unanswered(question)
        return None
    if not is_shown:
        raise ValidationError(_("This question does not apply, so please leave it empty."))
    return _CLEANERS[question.type](question, value)


def _unanswered(question: Question) -> ValidationError:
    return ValidationError(str(question.when_empty) or _("Please answer this question."))


def _clean_text(question: Question, value: object) -> str:
    if not isinstance(value, str):
        raise _unanswered(question)
    if len(value) > (limit := question.max_length or MAX_TEXT_LENGTH):
        raise ValidationError(too_long_message(limit))
    if not is_storable(value):
        raise ValidationError(_("The text holds a broken character. Please type it again."))
    if question.min_length and len(value.strip()) < question.min_length and not _is_declined(question, value):
        message = ngettext(
            "Please write at least %(limit)d character.",
            "Please write at least %(limit)d characters.",
            question.min_length,
        )
        raise ValidationError(message % {"limit": question.min_length})
    return value


def too_long_message(limit: int) -> str:
    message = ngettext(
        "Please keep it within %(limit)d character.", "Please keep it within %(limit)d characters.", limit
    )
    return message % {"limit": limit}


def _is_declined(question: Question, text: str) -> bool:
    return question.takes_no_response and is_no_response(text)


def _clean_choice(question: Question, value: object) -> str | list[str]:
    chosen = value if question.multiple else [value]
    if not isinstance(chosen, list) or not all(one in question.choices for one in chosen):
        raise ValidationError(_("Please choose from the choices that are given."))
    # The question's order makes equal answers equal.
    chosen = [choice for choice in question.choices if choice in chosen]
    if question.min_choices and len(chosen) < question.min_choices:
        message = ngettext(
            "Please choose at least %(limit)d.", "Please choose at least %(limit)d.", question.min_choices
        )
        raise ValidationError(message % {"limit": question.min_choices})
    if question.max_choices and len(chosen) > question.max_choices:
        message = ngettext("Please choose at most %(limit)d.", "Please choose at most %(limit)d.", question.max_choices)
        raise ValidationError(message % {"limit": question.max_choices})
    return chosen if question.multiple else chosen[0]


def _clean_scale(question: Question, value: Any) -> int:
    if not is_integer(value) or not question.min <= value <= question.max:
        bounds = {"min": question.min, "max": question.max}
        raise ValidationError(_("Please choose a whole number from %(min)d to %(max)d.") % bounds)
    return int(value)


def _are_fractions(value: object, count: int) -> bool:
    parts = value if isinstance(value, list) else []
    # Types are compared exactly, because isinstance takes true and false for numbers.
    return len(parts) == count and all(type(part) in (int, float) and 0 <= part <= 1 for part in parts)


def _clean_point(question: Question, value: Any) -> list[float]:
    if not _are_fractions(value, 2):
        raise ValidationError(_("Give [x, y] as fractions of the picture’s width and height, each from 0 to 1."))
    return [float(part) for part in value]


def _clean_box(question: Question, value: Any) -> list[float]:
    if not _are_fractions(value, 4):
        raise ValidationError(_("Give [left, top, right, bottom] as fractions of the picture, each from 0 to 1."))
    if value[0] >= value[2] or value[1] >= value[3]:
        raise ValidationError(_("Please draw a box that has a width and a height."))
    return [float(part) for part in value]


_CLEANERS = {
    "text": _clean_text,
    "choice": _clean_choice,
    "scale": _clean_scale,
    "point": _clean_point,
    "box": _clean_box,
}

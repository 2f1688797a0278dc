"""Checking the questions that an admin gives a batch, and keeping each version of their wording."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError

from crowd.kinds import KINDS
from crowd.models import Batch, BatchState, Lease, LeaseState, Wording
from crowd.questions import (
    COMMON_KEYS,
    DRAWN_TYPES,
    KEYS_BY_TYPE,
    MAX_TEXT_LENGTH,
    WORDING_KEYS,
    Question,
    asks,
    batches_with_questions,
    questions_of,
    read_questions,
)
from formats.json_values import is_integer
from formats.text import is_storable, normalise
from projects.errors import invalid
from projects.languages import SOURCE_LANGUAGE, page_language, using_language, using_project_language
from projects.models import Staff

MAX_QUESTIONS = 30
MAX_CHOICES = 100
MAX_CHOICE_LENGTH = 200
MAX_SCALE_STEPS = 100
MAX_SCALE_BOUND = 1000

_NAME = re.compile("[a-z][a-z0-9_]{0,29}")
# The worker's page keeps these in a draft, beside the answers.
_DRAFT_KEYS = ("at", "struck_out")
_LONGEST = {"label": 300, "help": 1000, "min_label": 100, "max_label": 100}
_RANGES = {
    "min_length": (0, MAX_TEXT_LENGTH),
    "max_length": (1, MAX_TEXT_LENGTH),
    "min_choices": (0, MAX_CHOICES),
    "max_choices": (1, MAX_CHOICES),
    "min": (-MAX_SCALE_BOUND, MAX_SCALE_BOUND),
    "max": (-MAX_SCALE_BOUND, MAX_SCALE_BOUND),
}

StoredQuestions = list[dict[str, Any]] | None


class _BadQuestion(ValueError):
    """The message ends a sentence that begins with the question's name."""


def clean_questions(batch: Batch, given: object) -> StoredQuestions:
    """Return the list to store for a batch, which need not be saved, or None if it is the kind's own.

    Raises ValidationError with a message for each bad question, which begins with its name in curly quotes.
    """
    if given is None:
        return None
    if not isinstance(given, list) or len(given) > MAX_QUESTIONS:
        raise invalid("questions", f"Give a list of at most {MAX_QUESTIONS} questions.")
    if not given and batch.task_kind.built_in_questions:
        raise invalid("questions", "The batch must ask at least one question.")
    elsewhere = _asked_elsewhere(batch)
    # A bad question stays in as None, so that one which depends on it is not blamed too.
    earlier: dict[str, Question | None] = {}
    reasons = []
    for number, entry in enumerate(given, start=1):
        name = entry.get("name") if isinstance(entry, dict) else None
        try:
            question = _parse_question(batch, entry)
            _check_place(question, earlier, elsewhere)
            earlier[question.name] = question
        except _BadQuestion as fault:
            is_named = isinstance(name, str) and name and is_storable(name)
            reasons.append(f"“{str(name)[:40]}”: {fault}." if is_named else f"Question {number}: {fault}.")
            earlier.setdefault(str(name), None)
    if reasons:
        raise ValidationError({"questions": reasons})
    stored = [_to_store(batch, question) for question in earlier.values() if question]
    return None if stored == [_to_store(batch, one) for one in batch.task_kind.built_in_questions] else stored


def _to_store(batch: Batch, question: Question) -> dict[str, Any]:
    """Return a question as it is stored. A built-in label is left out, so that each worker sees it translated."""
    stored = question.to_json()
    for own in batch.task_kind.built_in_questions:
        if own.name == question.name and stored["label"] in _translations(batch, own):
            del stored["label"]
    return stored


def _translations(batch: Batch, question: Question) -> Iterator[str]:
    standard = (using_language(SOURCE_LANGUAGE), using_language(page_language(batch.project.language)))
    for language in (*standard, using_project_language(batch.project)):
        with language:
            label = str(question.label)
        yield label


def _parse_question(batch: Batch, entry: object) -> Question:
    if not isinstance(entry, dict):
        raise _BadQuestion("give an object with a name, a type and a label")
    # Forms send every key, with nothing in those that do not apply.
    given = {key: value for key, value in entry.items() if value not in (None, "", [])}
    name, type_name = given.get("name"), given.get("type")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise _BadQuestion("a name has up to 30 small letters, digits and underscores, and begins with a letter")
    if not isinstance(type_name, str) or type_name not in KEYS_BY_TYPE:
        raise _BadQuestion(f"the type must be one of {', '.join(KEYS_BY_TYPE)}, not {type_name!r:.40}")
    keys = (*COMMON_KEYS, *KEYS_BY_TYPE[type_name])
    if given.get("multiple") is False:
        del given["multiple"]
    for key, value in given.items():
        if key not in keys:
            raise _BadQuestion(f"a {type_name} question has no key {key!r:.40}; its keys are {', '.join(keys)}")
        given[key] = _parse_setting(key, value)
    question = _build_question(batch, given)
    _check_limits(question)
    return question


def _parse_setting(key: str, value: Any) -> Any:
    if key in _LONGEST:
        return _parse_text(key, value, _LONGEST[key])
    if key in _RANGES and not (is_integer(value) and _RANGES[key][0] <= value <= _RANGES[key][1]):
        raise _BadQuestion(f"{key} must be a whole number from {_RANGES[key][0]} to {_RANGES[key][1]}")
    if key in ("required", "multiple") and not isinstance(value, bool):
        raise _BadQuestion(f"{key} must be true or false")
    if key == "choices":
        if not isinstance(value, list) or len(value) > MAX_CHOICES:
            raise _BadQuestion(f"choices must be a list of at most {MAX_CHOICES} texts")
        return [_parse_text("a choice", choice, MAX_CHOICE_LENGTH) for choice in value]
    if key == "shown_if":
        if not isinstance(value, dict) or value.keys() != {"question", "choice"}:
            raise _BadQuestion("shown_if must be an object with a question and a choice")
        return {part: _parse_text(f"the {part} in shown_if", text, MAX_CHOICE_LENGTH) for part, text in value.items()}
    return value


def _parse_text(what: str, value: object, limit: int) -> str:
    if not isinstance(value, str) or not is_storable(value) or not normalise(value) or len(value) > limit:
        raise _BadQuestion(f"{what} must be text of 1 to {limit} characters")
    return value.strip()


def _build_question(batch: Batch, given: Mapping[str, Any]) -> Question:
    kind, name = batch.task_kind, given["name"]
    for own in kind.built_in_questions:
        if own.name == name:
            if given["type"] != own.type:
                raise _BadQuestion(f"this built-in question has the type {own.type}")
            return replace(own, **given)
    if name in (*kind.answer_fields(), *kind.optional_fields):
        raise _BadQuestion(f"the {kind.name} task always asks for this, so list only the questions to add")
    if name in _DRAFT_KEYS or any(name in other.fields for other in KINDS.values()):
        raise _BadQuestion("Deixis uses this name for something else, so choose another")
    if "label" not in given:
        raise _BadQuestion("give it a label")
    if given["type"] in DRAWN_TYPES and kind.picture_path is None:
        raise _BadQuestion(f"a {kind.name} item has no single picture to draw a {given['type']} on")
    return Question(**given)


def _check_limits(question: Question) -> None:
    if question.type == "choice":
        if len(question.choices) < (1 if question.multiple else 2):
            raise _BadQuestion("give at least two choices")
        if repeated := [choice for choice in question.choices if question.choices.count(choice) > 1]:
            raise _BadQuestion(f"the choice {repeated[0]!r:.40} is given twice")
    if (question.min_choices or question.max_choices) and not question.multiple:
        raise _BadQuestion("min_choices and max_choices need multiple")
    if (question.min_choices or 0) > min(question.max_choices or MAX_CHOICES, len(question.choices)):
        raise _BadQuestion("min_choices is more than can be chosen")
    if (question.min_length or 0) > (question.max_length or MAX_TEXT_LENGTH):
        raise _BadQuestion("min_length is above max_length")
    if not 0 < question.max - question.min <= MAX_SCALE_STEPS:
        raise _BadQuestion(f"max must be above min, by at most {MAX_SCALE_STEPS}")


def _asked_elsewhere(batch: Batch) -> dict[str, tuple[Question, Batch]]:
    others = batches_with_questions(batch.project).exclude(pk=batch.pk)
    return {question.name: (question, other) for other in others for question in questions_of(other)}


def _check_place(
    question: Question, earlier: Mapping[str, Question | None], elsewhere: Mapping[str, tuple[Question, Batch]]
) -> None:
    """Check a question against those before it in the list, and against the project's other batches."""
    if question.name in earlier:
        raise _BadQuestion("an earlier question has the same name")
    if question.name in elsewhere:
        other, batch = elsewhere[question.name]
        if other.value_type != question.value_type:
            raise _BadQuestion(
                f"the batch {batch.name!r} asks this as a {other.value_type} question, and a name has one type in a "
                "project, so choose another name"
            )
    if question.shown_if:
        name, choice = question.shown_if["question"], question.shown_if["choice"]
        if name not in earlier:
            raise _BadQuestion(f"shown_if names {name!r:.40}, which is not an earlier question")
        if (deciding := earlier[name]) and choice not in deciding.choices:
            raise _BadQuestion(f"shown_if needs the choice {choice!r:.40}, which {name!r} does not have")


def changed_beyond_wording(before: Sequence[Question], after: Sequence[Question]) -> list[str]:
    """Return the names of the questions that were added, dropped or changed, or else of those that were moved."""
    old, new = _shapes(before), _shapes(after)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    return changed or [name for name, other in zip(old, new, strict=True) if name != other]


def _shapes(questions: Sequence[Question]) -> dict[str, dict[str, Any]]:
    return {
        one.name: {key: value for key, value in one.to_json().items() if key not in WORDING_KEYS} for one in questions
    }


def why_fixed(batch: Batch) -> str:
    """Return why only the wording of a batch's questions can change, or nothing if all of it can."""
    if batch.pk is None or batch.state == BatchState.DRAFT:
        return ""
    if batch.answer_set.exists():
        return "the batch has answers, so only its wording can change. Copy the batch to ask something else"
    if Lease.objects.filter(batch=batch, state=LeaseState.ACTIVE).exists():
        return "a worker is answering now, so only the wording can change. Copy the batch to ask something else"
    return ""


def require_changeable(batch: Batch, stored: StoredQuestions) -> None:
    """Refuse a change beyond wording once workers depend on the questions. Needs `lock_out_submits`."""
    changed = changed_beyond_wording(questions_of(batch), read_questions(batch.task_kind, stored))
    if changed and (reason := why_fixed(batch)):
        raise ValidationError({"questions": [f"“{name}”: {reason}." for name in changed]})


def require_text_to_follow(batch: Batch) -> None:
    """Refuse settings under which a batch would wait for turns that nobody is asked to write."""
    if batch.follows is not None and (name := _dropped_turn(batch.follows)):
        raise invalid("follows", f"That batch does not ask “{name}”, so its answers give nothing to respond to.")
    if name := _dropped_turn(batch):
        if batch.max_turns:
            raise invalid("questions", f"“{name}”: a longer dialogue goes on from it, so it cannot be dropped.")
        if batch.pk and (follower := batch.followers.first()):
            raise invalid(
                "questions", f"“{name}”: the batch {follower.name!r} responds to it, so it cannot be dropped."
            )


def _dropped_turn(batch: Batch) -> str | None:
    """Return the name of the question whose answer the next turn responds to, if the batch does not ask it."""
    spoken = next(iter(batch.task_kind.built_in_questions), None)
    return spoken.name if spoken and not asks(batch, spoken.name) else None


def lock_out_submits(batch_id: int) -> None:
    """Wait for the submits that are under way, and hold up later ones, which an ordinary lock on a batch does not."""
    Batch.objects.select_for_update().only("pk").get(pk=batch_id)


def record_wording(actor: Staff, batch: Batch) -> None:
    """Keep a saved batch's questions as its next version."""
    batch.wording += 1
    batch.save(update_fields=["wording"])
    Wording.objects.create(batch=batch, number=batch.wording, questions=batch.questions, created_by=actor)


def wordings_of(batch: Batch) -> dict[int, Sequence[Question]]:
    """Return every version of a batch's questions, by number. Version 0 is the kind's own list."""
    later = batch.wordings.order_by("number").values_list("number", "questions")
    return {number: read_questions(batch.task_kind, stored) for number, stored in [(0, None), *later]}

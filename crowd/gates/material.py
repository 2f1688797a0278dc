"""The shape of an onboarding's examples and questions."""

from collections.abc import Callable, Collection
from typing import Any

from django.core.exceptions import ValidationError

from crowd.gates.wording import clean_text
from crowd.models import Item
from formats.text import normalise
from projects.errors import invalid

MAX_ENTRIES = 30
MAX_CHOICES = 6
MAX_TEXT_LENGTH = 2000

Entry = dict[str, Any]
Cleaner = Callable[[int, object], Entry]


def clean_example(project_id: int, given: object) -> Entry:
    example = _with_fields(given, ("good", "text", "reason", "item"))
    if not isinstance(example["good"], bool):
        raise invalid("good", "Say whether the example is good (true) or bad (false).")
    return {
        "good": example["good"],
        "text": clean_text("text", example["text"], MAX_TEXT_LENGTH, "Write the example answer."),
        "reason": clean_text("reason", example["reason"], MAX_TEXT_LENGTH, "Say why it is good or bad."),
        "item": _clean_item(project_id, example["item"]),
    }


def clean_question(project_id: int, given: object) -> Entry:
    question = _with_fields(given, ("text", "choices", "right", "item"))
    text = clean_text("text", question["text"], MAX_TEXT_LENGTH, "Write the question.")
    if not isinstance(question["choices"], list) or not 2 <= len(question["choices"]) <= MAX_CHOICES:
        raise invalid("choices", f"Give from 2 to {MAX_CHOICES} choices.")
    choices = [clean_text("choices", one, MAX_TEXT_LENGTH, "Each choice needs a text.") for one in question["choices"]]
    if len(set(map(normalise, choices))) < len(choices):
        raise invalid("choices", "Two of the choices are the same.")
    if not is_choice(question["right"], choices):
        raise invalid("right", f"Give the place of the right choice, from 0 to {len(choices) - 1}.")
    return {
        "text": text,
        "choices": choices,
        "right": question["right"],
        "item": _clean_item(project_id, question["item"]),
    }


def clean_entries(field: str, project_id: int, given: object, clean: Cleaner) -> list[Entry]:
    if not isinstance(given, list) or len(given) > MAX_ENTRIES:
        raise invalid(field, f"Give a list of at most {MAX_ENTRIES} {field}.")
    entries, faults = [], []
    for number, entry in enumerate(given, 1):
        try:
            entries.append(clean(project_id, entry))
        except ValidationError as refusal:
            faults += [f"Number {number}, {part}: {reasons[0]}" for part, reasons in refusal.message_dict.items()]
    if faults:
        raise ValidationError({field: faults})
    return entries


def is_choice(place: object, choices: Collection[str]) -> bool:
    return type(place) is int and 0 <= place < len(choices)


def _with_fields(given: object, names: Collection[str]) -> Entry:
    if not isinstance(given, dict) or not given.keys() <= set(names):
        raise invalid("fields", f"Give an object with only these: {', '.join(names)}.")
    return {name: given.get(name) for name in names}


def _clean_item(project_id: int, item_id: object) -> int | None:
    if item_id is None:
        return None
    if type(item_id) is not int:
        raise invalid("item", "Give the number of one of the project's items, or none.")
    if not Item.objects.filter(pk=item_id, project=project_id).exists():
        raise invalid("item", f"This project has no item {item_id}.")
    return item_id

"""Validating, creating, changing and deleting onboardings, and resetting workers' results."""

from collections.abc import Callable, Collection

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet

from crowd.models import CHECK_ATTEMPTS, MAX_NAME_LENGTH, Item, Onboarding, OnboardingEntry, OnboardingResult
from crowd.onboarding.comprehension_check import is_choice
from crowd.work.worker_status import lock_worker
from formats.text import is_storable, normalise
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

MAX_ENTRIES = 30
MIN_CHOICES = 2
MAX_CHOICES = 6
MAX_TEXT_LENGTH = 2000
EntryCleaner = Callable[[int, object], OnboardingEntry]


def with_result_counts(onboardings: QuerySet[Onboarding]) -> QuerySet[Onboarding]:
    return onboardings.annotate(
        passed=Count("results", filter=Q(results__passed=True)),
        failed=Count("results", filter=Q(results__passed=False, results__attempts__gte=CHECK_ATTEMPTS)),
        trying=Count("results", filter=Q(results__passed=False, results__attempts__lt=CHECK_ATTEMPTS)),
    )


def onboarding_facts(onboarding: Onboarding) -> Facts:
    return {"Name": onboarding.name, "Examples": onboarding.examples, "Questions": onboarding.questions}


def deletion_facts(onboarding: Onboarding) -> Facts:
    return {**onboarding_facts(onboarding), "Workers' results deleted with it": onboarding.results.count()}


def result_facts(result: OnboardingResult) -> Facts:
    return {"Result": result.outcome, "Attempts": result.attempts}


def results_of(onboarding: Onboarding) -> QuerySet[OnboardingResult]:
    """Return the workers' results. Those who have not passed come first, as they are the ones to reset."""
    return onboarding.results.select_related("worker").order_by("passed", "-id")


@transaction.atomic
def create_onboarding(actor: Staff, project: Project, name: str, **entries: object) -> Onboarding:
    onboarding = _save_onboarding(Onboarding(project=project), {"name": name, **entries})
    audit(actor, "onboarding.create", project, onboarding=onboarding.pk)
    return onboarding


@transaction.atomic
def change_onboarding(actor: Staff, onboarding: Onboarding, etag: str | None = None, **changes: object) -> Onboarding:
    """Change the onboarding. Earlier results stand."""
    onboarding = _lock_onboarding(onboarding)
    require_etag(etag, onboarding_facts(onboarding))
    _save_onboarding(onboarding, changes)
    audit(actor, "onboarding.change", onboarding.project, onboarding=onboarding.pk)
    return onboarding


def _lock_onboarding(onboarding: Onboarding) -> Onboarding:
    lock_project(onboarding.project_id)
    if present := Onboarding.objects.filter(pk=onboarding.pk).first():
        return present
    raise Conflict("changed", "Nothing was done, because this onboarding has been deleted.")


def _save_onboarding(onboarding: Onboarding, given: dict[str, object]) -> Onboarding:
    if "name" in given:
        onboarding.name = clean_text("name", given["name"], MAX_NAME_LENGTH, "Give it a name.")
    for field, clean in (("examples", clean_example), ("questions", clean_question)):
        if field in given:
            setattr(onboarding, field, _clean_entries(field, onboarding.project_id, given[field], clean))
    if not onboarding.examples and not onboarding.questions:
        raise invalid("examples", "Add at least one example or one question.")
    onboarding.save()
    return onboarding


def require_unused(onboarding: Onboarding) -> None:
    if batch := onboarding.batches.first():
        raise Conflict("in_use", f"The batch “{batch.name}” uses this onboarding. Take it off that batch first.")


@transaction.atomic
def delete_onboarding(actor: Staff, onboarding: Onboarding, etag: str | None = None) -> None:
    onboarding = _lock_onboarding(onboarding)
    require_unused(onboarding)
    require_etag(etag, deletion_facts(onboarding))
    audit(actor, "onboarding.delete", onboarding.project, onboarding=onboarding.pk)
    onboarding.results.all().delete()
    onboarding.delete()


@transaction.atomic
def reset_result(actor: Staff, onboarding: Onboarding, worker_id: int, etag: str | None = None) -> None:
    """Delete the worker's result, which gives them every attempt again."""
    lock_worker(worker_id)
    result = onboarding.results.filter(worker=worker_id).first()
    if result is None:
        raise invalid("worker", f"Worker {worker_id} has no result to reset.")
    require_etag(etag, result_facts(result))
    result.delete()
    audit(actor, "onboarding.reset", onboarding.project, onboarding=onboarding.pk, worker=worker_id)


def clean_text(field: str, text: object, limit: int, when_empty: str) -> str:
    if not isinstance(text, str) or not normalise(text):
        raise invalid(field, when_empty)
    # A browser's form sends CRLF, and a script LF.
    text = text.replace("\r\n", "\n").strip()
    if len(text) > limit:
        raise invalid(field, f"Keep it within {limit:,} characters. It has {len(text):,}.")
    if not is_storable(text):
        raise invalid(field, "The text holds a NUL or a broken character.")
    return text


def clean_example(project_id: int, given: object) -> OnboardingEntry:
    example = _read_fields(given, ("good", "text", "reason", "item"))
    if not isinstance(example["good"], bool):
        raise invalid("good", "Say whether the example is good (true) or bad (false).")
    return {
        "good": example["good"],
        "text": clean_text("text", example["text"], MAX_TEXT_LENGTH, "Write the example answer."),
        "reason": clean_text("reason", example["reason"], MAX_TEXT_LENGTH, "Say why it is good or bad."),
        "item": _clean_item(project_id, example["item"]),
    }


def clean_question(project_id: int, given: object) -> OnboardingEntry:
    question = _read_fields(given, ("text", "choices", "right", "item"))
    text = clean_text("text", question["text"], MAX_TEXT_LENGTH, "Write the question.")
    if not isinstance(question["choices"], list) or not MIN_CHOICES <= len(question["choices"]) <= MAX_CHOICES:
        raise invalid("choices", f"Give from {MIN_CHOICES} to {MAX_CHOICES} choices.")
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


def _clean_entries(field: str, project_id: int, given: object, clean: EntryCleaner) -> list[OnboardingEntry]:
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


def _read_fields(given: object, names: Collection[str]) -> OnboardingEntry:
    if not isinstance(given, dict) or not given.keys() <= set(names):
        raise invalid("fields", f"Give an object with only these: {', '.join(names)}.")
    return {name: given.get(name) for name in names}


def _clean_item(project_id: int, item_id: object) -> int | None:
    if item_id is None:
        return None
    if type(item_id) is not int:
        raise invalid("item", "Give the number of one of the project's items, or none.")
    if not Item.objects.filter(pk=item_id, project=project_id, erased=False).exists():
        raise invalid("item", f"This project has no item {item_id}.")
    return item_id

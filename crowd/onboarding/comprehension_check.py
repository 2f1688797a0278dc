"""An onboarding as a worker meets it: the examples, and the comprehension check."""

import hashlib
import json
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils.translation import gettext as _

from crowd.kinds import KINDS, JudgingKind
from crowd.models import Item, Onboarding, OnboardingEntry, OnboardingResult, Worker, WorkerState
from crowd.work.eligibility import RefusalReason, lock_admitted_worker
from crowd.work.worker_status import WorkerStatus
from projects.errors import Conflict, invalid


def onboarding_for(status: WorkerStatus) -> Onboarding:
    if status.onboarding_id is None:
        raise Http404("This batch has no onboarding.")
    return Onboarding.objects.get(pk=status.onboarding_id)


def result_for(worker_id: int, onboarding: Onboarding) -> OnboardingResult:
    found = onboarding.results.filter(worker=worker_id).first()
    return found or OnboardingResult(worker_id=worker_id, onboarding=onboarding)


def questions_to_ask(onboarding: Onboarding) -> list[OnboardingEntry]:
    """Return the questions without their right choices. Nothing else of them may reach a worker."""
    return [{name: question[name] for name in ("text", "choices", "item")} for question in onboarding.questions]


def edition_of(onboarding: Onboarding) -> str:
    """Return a hash of the questions as they are shown. One that covered the right choices would give them away."""
    return hashlib.sha256(json.dumps(questions_to_ask(onboarding)).encode()).hexdigest()[:16]


def items_shown_in(onboarding: Onboarding) -> list[Item]:
    """Return the items of the examples and questions, except those that a withdrawn worker wrote."""
    ids = {entry["item"] for entry in [*onboarding.examples, *onboarding.questions]} - {None}
    # An item of judgments has no author of its own. It goes out of use when one of its writers withdraws.
    judging = [name for name, kind in KINDS.items() if isinstance(kind, JudgingKind)]
    items = Item.objects.filter(pk__in=ids).exclude(kind__in=judging, withdrawn=True)
    return list(items.exclude(author__state=WorkerState.WITHDRAWN))


def shown_item(status: WorkerStatus, item_id: int) -> Item:
    for item in items_shown_in(onboarding_for(status)):
        if item.pk == item_id:
            return item
    raise Http404("This batch's onboarding does not show that item.")


@transaction.atomic
def take_check(worker: Worker, batch_id: int, attempt: int, edition: str, choices: Any) -> OnboardingResult:
    """Mark one attempt: every choice must be right. `attempt` numbers it, so that sending it twice uses up one."""
    status = lock_admitted_worker(worker.pk, batch_id)
    if status.needs_consent:
        raise RefusalReason.CONSENT_NEEDED.as_conflict()
    result = result_for(worker.pk, onboarding_for(status))
    if result.attempts_left and attempt > result.attempts:
        mark_attempt(result, attempt, edition, choices)
        result.save()
    return result


def mark_attempt(result: OnboardingResult, attempt: int, edition: str, choices: Any) -> None:
    """Count the attempt in `result`, and say there whether it passed, without saving it."""
    onboarding = result.onboarding
    if attempt != result.attempts + 1 or edition != edition_of(onboarding):
        raise Conflict(
            "changed", _("The check changed while you were taking it. No attempt was used: please retake it.")
        )
    questions = onboarding.questions
    if (
        not isinstance(choices, list)
        or len(choices) != len(questions)
        or not all(is_choice(place, one["choices"]) for place, one in zip(choices, questions, strict=True))
    ):
        raise invalid("choices", _("Please answer every question. No attempt was used."))
    result.attempts = attempt
    result.passed = choices == [question["right"] for question in questions]


def is_choice(place: object, choices: Collection[str]) -> bool:
    return type(place) is int and 0 <= place < len(choices)

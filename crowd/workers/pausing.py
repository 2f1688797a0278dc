"""Pausing a worker in one project, by hand or by the pause rule. A pause touches neither answers nor pay."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.utils import timezone

from crowd.models import MAX_REASON_LENGTH, Answer, Participant, PauseRule, Scorecard, Watch, WorkerState
from crowd.quality.ranking import format_suspicion, ranking_of
from crowd.quality.signal_parameters import MIN_PAUSE_THRESHOLD
from formats.text import is_storable
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, etag_of, require_etag
from projects.models import Project, Staff, audit

_pause_listeners: list[Callable[[int, int], None]] = []


def register_pause_listener(listener: Callable[[int, int], None]) -> None:
    """Have `listener` called with a project's id and a worker's, in the transaction that begins the worker's pause."""
    _pause_listeners.append(listener)


def pause_facts(participant: Participant | None) -> Facts:
    if participant is None or participant.paused_at is None:
        return {"Paused": False}
    return {
        "Paused": True,
        "Reason": participant.pause_reason,
        "Since": f"{participant.paused_at:%Y-%m-%d %H:%M:%S} UTC",
    }


@transaction.atomic
def pause_worker(actor: Staff | None, project: Project, worker_id: int, reason: str, etag: str | None = None) -> None:
    if not is_storable(reason):
        raise invalid("reason", "The reason holds a broken character. Please type it again.")
    reason = reason.strip() or f"By {actor.name if actor else 'the operator'}"
    lock_project(project.pk)
    before = Participant.objects.filter(project=project, worker=worker_id).first()
    require_etag(etag, pause_facts(before))
    pause = {"paused_at": timezone.now(), "pause_reason": reason[:MAX_REASON_LENGTH]}
    Participant.objects.update_or_create(project=project, worker_id=worker_id, defaults=pause)
    audit(actor, "worker.pause", project, worker=worker_id)
    if before is None or before.paused_at is None:
        for listener in _pause_listeners:
            listener(project.pk, worker_id)


@transaction.atomic
def resume_worker(actor: Staff, project: Project, worker_id: int, etag: str | None = None) -> None:
    """End the worker's pause, if they have one. The pause rule then sees only their later answers."""
    lock_project(project.pk)
    participant = Participant.objects.filter(project=project, worker=worker_id, paused_at__isnull=False).first()
    if participant is None:
        return
    require_etag(etag, pause_facts(participant))
    Participant.objects.filter(pk=participant.pk).update(paused_at=None, pause_reason="")
    last = Answer.objects.filter(project=project, worker=worker_id).aggregate(last=Max("id", default=0))["last"]
    cleared = {"cleared_through": last, "rule_answers": 0, "rule_suspicion": 0}
    Scorecard.objects.update_or_create(participant=participant, defaults=cleared)
    # A score that is being worked out at this moment still counts the cleared answers.
    Watch.objects.filter(project=project).update(turn=F("turn") + 1)
    audit(actor, "worker.resume", project, worker=worker_id)


def pause_rule_of(project: Project) -> PauseRule:
    return PauseRule.objects.filter(project=project).first() or PauseRule(project=project)


def pause_rule_facts(rule: PauseRule) -> Facts:
    return {
        "The rule is on": rule.enabled,
        "Suspicion of at least": f"{rule.threshold * 100:g}%",
        "After at least this many answers": rule.least_answers,
    }


def proposed_rule(project: Project, **changes: Any) -> PauseRule:
    """Return the project's rule with these changes, validated and not saved."""
    rule = pause_rule_of(project)
    for name, value in changes.items():
        setattr(rule, name, value)
    if math.isnan(rule.threshold):
        raise invalid("threshold", f"Give a number from {MIN_PAUSE_THRESHOLD} to 1.")
    rule.clean_fields(exclude=["project"])
    return rule


def participants_to_pause(rule: PauseRule) -> QuerySet[Participant]:
    return ranking_of(rule.project).filter(
        paused_at=None,
        worker__state=WorkerState.ACTIVE,
        scorecard__rule_answers__gte=rule.least_answers,
        scorecard__rule_suspicion__gte=rule.threshold,
    )


def preview_etag_of(worker_ids: Iterable[int]) -> str:
    return etag_of({"Workers": sorted(worker_ids)})


@transaction.atomic
def set_pause_rule(
    actor: Staff, project: Project, etag: str | None = None, preview_etag: str | None = None, **changes: Any
) -> tuple[PauseRule, list[int]]:
    """Save the rule, and return it with the workers whom it paused at once. Turning it off resumes nobody."""
    lock_project(project.pk)
    require_etag(etag, pause_rule_facts(pause_rule_of(project)))
    rule = proposed_rule(project, **changes)
    due = list(participants_to_pause(rule).values_list("worker", flat=True)) if rule.enabled else []
    if due and preview_etag not in (None, preview_etag_of(due)):
        workers = "1 worker" if len(due) == 1 else f"{len(due):,} workers"
        raise Conflict(
            "changed", f"Nothing was done, because the preview showed otherwise: this would pause {workers}."
        )
    rule.save()
    settings = {"enabled": rule.enabled, "threshold": rule.threshold, "least_answers": rule.least_answers}
    audit(actor, "pause_rule.set", project, **settings)
    return rule, enforce_pause_rule(rule)


def enforce_pause_rule(rule: PauseRule) -> list[int]:
    """Pause those whom the rule catches, and return their ids. Needs the project's lock.

    A stale score waits, as it may rest on filter rules that have been undone.
    """
    if not rule.enabled:
        return []
    due = list(participants_to_pause(rule).filter(scorecard__stale=False))
    for participant in due:
        card = participant.scorecard
        score = f"suspicion {format_suspicion(card.rule_suspicion)} over {card.rule_answers} answers"
        pause_worker(None, rule.project, participant.worker_id, f"By the pause rule: {score}")
    return [participant.worker_id for participant in due]

"""A project's rule for pausing suspicious workers. It is off until an admin turns it on."""

import math
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from crowd.models import Participant, PauseRule, WorkerState
from crowd.participants import pause_worker
from crowd.signals.ranking import ranking_of
from crowd.signals.reasons import as_percent
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.etags import Facts, etag_of, require_etag
from projects.models import Project, Staff


def rule_of(project: Project) -> PauseRule:
    return PauseRule.objects.filter(project=project).first() or PauseRule(project=project)


def pause_rule_facts(rule: PauseRule) -> Facts:
    return {
        "The rule is on": rule.enabled,
        "Suspicion of at least": f"{rule.threshold * 100:g}%",
        "After at least this many answers": rule.least_answers,
    }


def proposed_rule(project: Project, **changes: Any) -> PauseRule:
    """The project's rule with these changes, checked and not saved."""
    rule = rule_of(project)
    for name, value in changes.items():
        setattr(rule, name, value)
    if math.isnan(rule.threshold):
        raise invalid("threshold", "Give a number from 0.5 to 1.")
    rule.clean_fields(exclude=["project"])
    return rule


def would_pause(rule: PauseRule) -> QuerySet[Participant]:
    """Whom the rule would pause now, were it on."""
    return ranking_of(rule.project).filter(
        paused_at=None,
        worker__state=WorkerState.ACTIVE,
        scorecard__rule_answers__gte=rule.least_answers,
        scorecard__rule_suspicion__gte=rule.threshold,
    )


def preview_etag_of(worker_ids: Iterable[int]) -> str:
    """Return the etag of the workers whom a preview lists."""
    return etag_of({"Workers": sorted(worker_ids)})


@transaction.atomic
def set_pause_rule(
    actor: Staff, project: Project, etag: str | None = None, preview_etag: str | None = None, **changes: Any
) -> tuple[PauseRule, list[int]]:
    """The rule, and the workers whom it paused at once. Turning it off resumes nobody."""
    lock_project(project.pk)
    require_etag(etag, pause_rule_facts(rule_of(project)))
    rule = proposed_rule(project, **changes)
    due = list(would_pause(rule).values_list("worker", flat=True)) if rule.enabled else []
    if due and preview_etag not in (None, preview_etag_of(due)):
        workers = "1 worker" if len(due) == 1 else f"{len(due):,} workers"
        raise Conflict(
            "changed", f"Nothing was done, because the preview showed otherwise: this would pause {workers}."
        )
    rule.save()
    settings = {"enabled": rule.enabled, "threshold": rule.threshold, "least_answers": rule.least_answers}
    audit(actor, "pause_rule.set", project, **settings)
    return rule, enforce(rule)


def enforce(rule: PauseRule) -> list[int]:
    """Needs the project's lock. A stale score waits, as it may rest on filter rules that have been undone."""
    if not rule.enabled:
        return []
    due = list(would_pause(rule).filter(scorecard__stale=False))
    for one in due:
        card = one.scorecard
        reason = f"By the pause rule: suspicion {as_percent(card.rule_suspicion)} over {card.rule_answers} answers"
        pause_worker(None, rule.project, one.worker_id, reason)
    return [one.worker_id for one in due]

"""Tallying how each worker's answers fared in review, and promoting the good workers of a pilot to a whitelist."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from django.db.models import Sum

from crowd.access import blocked_in
from crowd.dashboard.answer_stats import Acceptance, acceptance_by
from crowd.kinds import JudgingKind
from crowd.models import Batch, Seat, Whitelist, Worker, WorkerState
from crowd.workers.names import workers_by_id
from crowd.workers.whitelists import add_to_whitelist
from projects.errors import invalid
from projects.models import Project, Staff

MIN_REVIEWED_BOUNDS: dict[str, Any] = {"min_value": 0, "max_value": 1_000_000}
MIN_JUDGED_BOUNDS: dict[str, Any] = {"min_value": 1, "max_value": 1_000_000}
DEFAULT_MIN_JUDGED, DEFAULT_MIN_APPROVED_PERCENT = 5, Decimal(80)
PERCENT_BOUNDS: dict[str, Any] = {"min_value": 0, "max_value": 100, "decimal_places": 2}


@dataclass(frozen=True, kw_only=True)
class WorkerTally(Acceptance):
    worker: Worker
    suspicion: float
    # Their answers that a promotion's batch of judgments has judged, and those of them that it approved.
    judged: int | None = None
    approved: int | None = None


def worker_tallies(project: Project, batch_id: int | None = None) -> list[WorkerTally]:
    """Return a tally for each worker who has answered, the most suspect first."""
    batch_ids = [pk for pk in project.batches.values_list("pk", flat=True) if batch_id in (None, pk)]
    verdicts = defaultdict(Acceptance, acceptance_by("worker", project=project.pk, batch__in=batch_ids))
    seats = Seat.objects.filter(batch__in=batch_ids, answered__gt=0)
    answered = dict(seats.values_list("worker").annotate(Sum("answered")))
    suspicion = dict(project.participants.values_list("worker", "suspicion"))
    found = [
        WorkerTally(
            worker=worker,
            answers=answered[worker.pk],
            accepted=verdicts[worker.pk].accepted,
            excluded=verdicts[worker.pk].excluded,
            rejected=verdicts[worker.pk].rejected,
            suspicion=suspicion.get(worker.pk, 0),
        )
        for worker in workers_by_id(answered).values()
    ]
    return sorted(found, key=lambda tally: (-round(tally.suspicion, 2), tally.worker.pk))


@dataclass(frozen=True)
class PromotionRule:
    project: Project
    min_reviewed: int = 0
    min_accepted_percent: Decimal = Decimal(0)
    batch: Batch | None = None
    # A batch of judgments, and what it must have made of a worker's answers.
    judged_in: Batch | None = None
    min_judged: int = DEFAULT_MIN_JUDGED
    min_approved_percent: Decimal = DEFAULT_MIN_APPROVED_PERCENT
    # For each of its questions, the answers that approve. None stands for its defaults.
    good: object = None

    def is_met_by(self, tally: WorkerTally) -> bool:
        # Both sides are multiplied out, so that 7 of 10 is exactly 70%.
        is_good = tally.accepted * 100 >= self.min_accepted_percent * tally.reviewed
        if self.judged_in is not None:
            judged, approved = tally.judged or 0, tally.approved or 0
            is_good = is_good and judged >= self.min_judged and approved * 100 >= self.min_approved_percent * judged
        return tally.worker.state == WorkerState.ACTIVE and tally.reviewed >= self.min_reviewed and is_good

    def __str__(self) -> str:
        where = self.batch.name if self.batch else self.project.name
        reviewed = f"{self.min_reviewed} reviewed and {self.min_accepted_percent.normalize():f}% accepted"
        if self.judged_in is None:
            return f"At least {reviewed} in “{where}”"
        judged = f"{self.min_judged} judged and {self.min_approved_percent.normalize():f}% approved"
        also = f", and {reviewed}," if self.min_reviewed or self.min_accepted_percent else ""
        return f"At least {judged} by “{self.judged_in.name}”{also} in “{where}”"


def preview_promotion(whitelist: Whitelist, rule: PromotionRule) -> list[WorkerTally]:
    if rule.batch is not None and rule.batch.project_id != rule.project.pk:
        raise invalid("batch", "Choose a batch of this project.")
    if not rule.min_reviewed and rule.judged_in is None:
        raise invalid("min_reviewed", "Give at least 1, or name a batch of judgments to promote by.")
    left_out = set(whitelist.workers.values_list("pk", flat=True))
    left_out.update(blocked_in(rule.project.pk).values_list("pk", flat=True))
    found = _with_judgments(rule, worker_tallies(rule.project, rule.batch.pk if rule.batch else None))
    return [tally for tally in found if rule.is_met_by(tally) and tally.worker.pk not in left_out]


def _with_judgments(rule: PromotionRule, tallies: list[WorkerTally]) -> list[WorkerTally]:
    if rule.judged_in is None:
        return tallies
    kind = rule.judged_in.task_kind
    if rule.judged_in.project_id != rule.project.pk or not isinstance(kind, JudgingKind):
        raise invalid("judged_in", "Choose a batch of judgments of this project.")
    counts = kind.tally_judged(rule.judged_in, rule.good, rule.batch.pk if rule.batch else None)
    pairs = [(tally, counts.get(tally.worker.pk, (0, 0))) for tally in tallies]
    return [replace(tally, judged=judged, approved=approved) for tally, (judged, approved) in pairs]


def promote(
    actor: Staff,
    whitelist: Whitelist,
    rule: PromotionRule,
    only: Collection[int] | None = None,
    etag: str | None = None,
) -> list[WorkerTally]:
    """Add the workers who meet the rule. `only` holds those of a preview, so that nobody unseen is added."""
    chosen = [tally for tally in preview_promotion(whitelist, rule) if only is None or tally.worker.pk in only]
    add_to_whitelist(actor, whitelist, [tally.worker.pk for tally in chosen], str(rule), etag)
    return chosen

"""What reviewers made of some answers."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from crowd.dashboard.buckets import count_by
from crowd.kinds import KINDS
from crowd.models import Answer, Batch, Verdict
from crowd.usable import AWAITING_REVIEW, DECIDED_AS, EVERY_VERDICT
from projects.models import Project

_COUNTS: dict[str, Any] = {
    "answers": Count("*"),
    "accepted": Count("pk", filter=Q(decision__verdict=Verdict.ACCEPT)),
    "excluded": Count("pk", filter=Q(decision__verdict=Verdict.EXCLUDE)),
    "rejected": Count("pk", filter=Q(decision__verdict=Verdict.REJECT)),
    "held": Count("pk", filter=AWAITING_REVIEW),
    "returned": Count("pk", filter=Q(decision__verdict=Verdict.RETURN)),
}


@dataclass(frozen=True)
class Acceptance:
    answers: int = 0
    accepted: int = 0
    excluded: int = 0
    rejected: int = 0
    held: int = 0
    returned: int = 0

    @property
    def reviewed(self) -> int:
        return self.accepted + self.excluded + self.rejected

    @property
    def unreviewed(self) -> int:
        """Those that count as accepted for now."""
        return self.answers - self.reviewed - self.held - self.returned

    @property
    def rate(self) -> float | None:
        return self.accepted / self.reviewed if self.reviewed else None


def acceptance_of(answers: QuerySet[Answer]) -> Acceptance:
    return Acceptance(**answers.aggregate(**_COUNTS))


def acceptance_by_batch(answers: QuerySet[Answer]) -> dict[int, Acceptance]:
    return {row[0]: Acceptance(*row[1:]) for row in answers.values_list("batch").annotate(**_COUNTS)}


def acceptance_in(batch: Batch) -> Acceptance:
    """The same as `acceptance_of` its answers, from indexes alone."""
    answers = batch.answer_set.filter(project=batch.project_id, kind=batch.kind)
    counts = count_by(answers, "decided_as", DECIDED_AS)
    return Acceptance(
        answers=counts.total(),
        accepted=counts[Verdict.ACCEPT],
        excluded=counts[Verdict.EXCLUDE],
        rejected=counts[Verdict.REJECT],
        held=batch.answer_set.filter(AWAITING_REVIEW).count(),
        returned=counts[Verdict.RETURN],
    )


def answers_by_kind(project: Project) -> Counter[str]:
    return count_by(project.answer_set.filter(EVERY_VERDICT), "kind", list(KINDS))

"""Putting on a whitelist those whose pilot answers were good."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from crowd.access import blocked_in
from crowd.models import Batch, Whitelist, WorkerState
from crowd.review.tallies import Tally, tallies
from crowd.whitelists import add_to_whitelist
from projects.errors import invalid
from projects.models import Project, Staff


@dataclass(frozen=True)
class PromotionRule:
    project: Project
    min_reviewed: int
    min_accepted_percent: Decimal
    batch: Batch | None = None

    def is_met_by(self, tally: Tally) -> bool:
        # Multiplied out, so that 7 of 10 is exactly 70%.
        is_good = tally.accepted * 100 >= self.min_accepted_percent * tally.reviewed
        return tally.worker.state == WorkerState.ACTIVE and tally.reviewed >= self.min_reviewed and is_good

    def __str__(self) -> str:
        where = self.batch.name if self.batch else self.project.name
        share = f"{self.min_accepted_percent.normalize():f}%"
        return f"At least {self.min_reviewed} reviewed and {share} accepted in “{where}”"


def preview_promotion(whitelist: Whitelist, rule: PromotionRule) -> list[Tally]:
    """Those whom the rule would add."""
    if rule.batch is not None and rule.batch.project_id != rule.project.pk:
        raise invalid("batch", "Choose a batch of this project.")
    left_out = set(whitelist.workers.values_list("pk", flat=True))
    left_out.update(blocked_in(rule.project.pk).values_list("pk", flat=True))
    found = tallies(rule.project, rule.batch.pk if rule.batch else None)
    return [tally for tally in found if rule.is_met_by(tally) and tally.worker.pk not in left_out]


def promote(
    actor: Staff,
    whitelist: Whitelist,
    rule: PromotionRule,
    only: Collection[int] | None = None,
    etag: str | None = None,
) -> list[Tally]:
    """`only` holds the workers of a preview, so that nobody is added whom the admin has not seen."""
    chosen = [tally for tally in preview_promotion(whitelist, rule) if only is None or tally.worker.pk in only]
    add_to_whitelist(actor, whitelist, [tally.worker.pk for tally in chosen], str(rule), etag)
    return chosen

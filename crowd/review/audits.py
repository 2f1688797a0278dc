"""Quality audits: a seeded random sample of answers, read for faults."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Any

from django.db import transaction

from crowd.models import AuditEntry, QualityAudit
from crowd.review.search import matching_answers
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

DEFAULT_SIZE = 1000
SIZE_BOUNDS: dict[str, Any] = {"min_value": 1, "max_value": 10_000}
SEED_BOUNDS: dict[str, Any] = {"min_value": 0, "max_value": 2**31 - 1}
MAX_CATEGORIES = 30
MAX_CATEGORY_LENGTH = 100
CONFIDENCE = 0.95

DEFAULT_CATEGORIES = (
    "Spam",
    "Offensive",
    "Written for the wrong person",
    "A joke, or implausible",
    "Ignores what was said",
    "Ignores the picture",
    "Cannot be acted out",
    "The picture is unsuitable",
)


@dataclass(frozen=True)
class FaultRate:
    category: str
    count: int
    # These three are None until something has been read.
    rate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class AuditReport:
    size: int
    read: int
    any_fault: FaultRate
    rates: list[FaultRate]


def start_audit(
    actor: Staff,
    project: Project,
    name: str,
    size: int = DEFAULT_SIZE,
    seed: int = 0,
    categories: Sequence[str] = DEFAULT_CATEGORIES,
    search: Mapping[str, Any] | None = None,
) -> QualityAudit:
    """Draw a sample from the answers that `search` finds, by default the kept ones. If too few, draw them all."""
    names = list(dict.fromkeys(category.strip() for category in categories if category.strip()))
    if not 0 < len(names) <= MAX_CATEGORIES or max(map(len, names)) > MAX_CATEGORY_LENGTH:
        raise invalid("categories", f"Give 1 to {MAX_CATEGORIES}, each within {MAX_CATEGORY_LENGTH} characters.")
    scope = {"status": "kept", **(search or {})}
    population = sorted(matching_answers(project, **scope).values_list("pk", flat=True))
    if not population:
        raise Conflict("no_answers", "No answer matches, so there is nothing to draw from.")
    drawn = random.Random(seed).sample(population, min(size, len(population)))
    sample = QualityAudit(
        project=project,
        name=name,
        seed=seed,
        scope=scope,
        population=len(population),
        categories=names,
        created_by=actor,
    )
    sample.full_clean()
    with transaction.atomic():
        sample.save()
        entries = (AuditEntry(audit=sample, position=n, answer_id=pk) for n, pk in enumerate(drawn, start=1))
        AuditEntry.objects.bulk_create(entries)
        audit(actor, "quality_audit.start", project, quality_audit=sample.pk)
    return sample


def audit_entry_facts(entry: AuditEntry) -> Facts:
    return {"Read": entry.reviewer_id is not None, "Faults": "; ".join(entry.faults)}


@transaction.atomic
def record_faults(actor: Staff, entry: AuditEntry, faults: Collection[str], etag: str | None = None) -> None:
    """Record an answer's faults, or that it has none. An audit changes no verdict and no pay."""
    categories = entry.audit.categories
    if unknown := [fault for fault in faults if fault not in categories]:
        raise invalid("faults", f"“{unknown[0]}” is not among the audit's categories: {'; '.join(categories)}.")
    require_etag(etag, audit_entry_facts(AuditEntry.objects.select_for_update(no_key=True).get(pk=entry.pk)))
    entry.faults, entry.reviewer = [category for category in categories if category in faults], actor
    entry.save(update_fields=["faults", "reviewer"])
    audit(actor, "quality_audit.record", entry.audit.project, quality_audit=entry.audit_id, position=entry.position)


def summarise_audit(sample: QualityAudit) -> AuditReport:
    entries = list(sample.entries.values_list("reviewer", "faults"))
    read = [faults for reviewer, faults in entries if reviewer is not None]
    counts = Counter(fault for faults in read for fault in faults)
    return AuditReport(
        size=len(entries),
        read=len(read),
        any_fault=_fault_rate("Any fault", sum(map(bool, read)), len(read)),
        rates=[_fault_rate(category, counts[category], len(read)) for category in sample.categories],
    )


def _fault_rate(category: str, count: int, total: int) -> FaultRate:
    if not total:
        return FaultRate(category, 0, None, None, None)
    return FaultRate(category, count, count / total, *wilson_interval(count, total))


def wilson_interval(count: float, total: float, quantile: float | None = None) -> tuple[float, float]:
    """Return Wilson's confidence interval, which holds for rates near zero, unlike the usual rate ± error."""
    z = quantile or NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = (count + z**2 / 2) / (total + z**2)
    margin = z * sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    return (centre - margin if count else 0.0), (centre + margin if count < total else 1.0)

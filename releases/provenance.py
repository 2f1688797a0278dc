"""How a project's data was collected, as its records stand when a release is frozen. It fills the card."""

from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from django.db.models import Count, Max, Min, Sum

from crowd.batches.questions import wordings_of
from crowd.dashboard.wages import wage_of, work_by_batch, work_by_worker
from crowd.models import Batch, Origin, QualityAudit, Seat, WhitelistChange
from crowd.pay.ledger import prices_by_answer
from crowd.review.audits import AuditReport, summarise_audit
from projects.models import AuditEvent, Project
from releases.writing_evidence import writing_record

_PAUSE_BETWEEN_ROUNDS = timedelta(hours=12)


def collection_record(project: Project) -> dict[str, Any]:
    """Return the record of the work that people did. Generated workers have no part in it."""
    people = Seat.objects.filter(batch__project=project, answered__gt=0, worker__generated=False)
    work = work_by_worker(work_by_batch(people, project.ledger.filter(worker__generated=False)).values())
    totals = people.values_list("batch").annotate(Count("worker"), Sum("answered"))
    counts = {batch_id: (workers, answered) for batch_id, workers, answered in totals}
    answers = project.answer_set.filter(batch__in=list(counts), origin=Origin.WORKER)
    span = answers.aggregate(first=Min("created_at"), last=Max("created_at"))
    questions = [_questions(batch) for batch in project.batches.filter(wording__gt=0).order_by("id")]
    asked = [batch for batch in questions if batch["wordings"]]
    return {
        **({"questions": asked} if asked else {}),
        "workers": people.values("worker").distinct().count(),
        **{name: moment and moment.date().isoformat() for name, moment in span.items()},
        "currency": project.currency,
        "median_hourly_wage": wage_of(work.values(), None).hourly,
        "whitelist_rounds": _whitelist_rounds(project, span["last"]) if span["last"] else [],
        "batches": [_batch(batch, *counts[batch.pk]) for batch in project.batches.order_by("id") if batch.pk in counts],
        "audits": [
            _audit(audit, report)
            for audit in project.quality_audits.order_by("id")
            if (report := summarise_audit(audit)).read
        ],
    }


def _batch(batch: Batch, workers: int, answers: int) -> dict[str, Any]:
    began = batch.answer_set.aggregate(first=Min("created_at"))["first"]
    changes = AuditEvent.objects.filter(
        project=batch.project_id, action="batch.change", detail__batch=batch.pk, created_at__gt=began
    )
    prices = prices_by_answer(batch.ledger.filter(worker__generated=False))
    earned = prices.aggregate(least=Min("price"), most=Max("price"))
    return {
        **{name: getattr(batch, name) for name in ("name", "kind", "instructions", "answers_per_item", "rate")},
        **_condition(batch),
        "earned": [earned["least"] or 0, earned["most"] or 0],
        "instructions_edited": changes.filter(detail__has_key="instructions").exists(),
        "whitelisted": batch.whitelist_id is not None,
        "whitelist_changed": changes.filter(detail__has_key="whitelist").exists(),
        "writing": writing_record(batch),
        "workers": workers,
        "answers": answers,
    }


def _questions(batch: Batch) -> dict[str, Any]:
    """Return the versions of a batch's questions that were answered, by people or by programs."""
    answers = dict(batch.answer_set.order_by().values_list("wording").annotate(answers=Count("*")))
    wordings = [
        {"wording": number, "answers": answers[number], "questions": [question.to_json() for question in questions]}
        for number, questions in sorted(wordings_of(batch).items())
        if number in answers
    ]
    return {"batch": batch.pk, "name": batch.name, "kind": batch.kind, **_condition(batch), "wordings": wordings}


def _condition(batch: Batch) -> dict[str, str]:
    return {"condition": batch.condition} if batch.condition else {}


def _audit(audit: QualityAudit, report: AuditReport) -> dict[str, Any]:
    return {
        "name": audit.name,
        "population": audit.population,
        "status": audit.scope.get("status", ""),
        # The filters' values are withheld, since one may be a worker's name or an answer's text.
        "narrowed_by": sorted(name for name, value in audit.scope.items() if value and name != "status"),
        **asdict(report),
    }


def _whitelist_rounds(project: Project, until: datetime) -> list[dict[str, Any]]:
    """Group the additions to a project's whitelists into rounds, which end when a batch opens or after a long pause."""
    changes = WhitelistChange.objects.filter(whitelist__in=project.batches.values("whitelist"), added=True)
    added = list(changes.filter(created_at__lte=until).order_by("created_at").values_list("created_at", flat=True))
    openings = list(
        AuditEvent.objects.filter(project=project, action="batch.open").values_list("created_at", flat=True)
    )
    rounds: list[dict[str, Any]] = []
    for before, moment in pairwise([*added[:1], *added]):
        if not rounds or moment - before > _PAUSE_BETWEEN_ROUNDS or any(before < one < moment for one in openings):
            rounds.append({"date": moment.date().isoformat(), "added": 0})
        rounds[-1]["added"] += 1
    return rounds

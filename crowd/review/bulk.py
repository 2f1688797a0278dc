"""Deciding on every answer that a search finds. A few answers are decided at once, and many by a job."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db import transaction

from crowd.models import Review
from crowd.models.imports import as_spans
from crowd.review.decisions import (
    MAX_ANSWERS_AT_ONCE,
    checked_effect,
    decide_many,
    draft_review,
    extend_review,
    save_review,
)
from crowd.review.effects import ReviewEffect
from crowd.review.search import matching_answers
from crowd.work.screening import CHUNK
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import require_etag
from projects.models import Project, Staff


def preview_search(
    project: Project, search: Mapping[str, Any], verdict: str, feedback: str = "", replace: bool = False
) -> ReviewEffect:
    review = draft_review(project, verdict, feedback, replace, _keeps_rejections(search))
    return checked_effect(review, _find_answers(project, search))


def decide_search(
    actor: Staff,
    project: Project,
    search: Mapping[str, Any],
    verdict: str,
    feedback: str = "",
    replace: bool = False,
    etag: str | None = None,
) -> tuple[Review, Job | None]:
    """Decide on what the search finds at this moment. `search` holds the arguments of `matching_answers`.

    `etag` is that of the preview's facts.
    """
    review = draft_review(project, verdict, feedback, replace, _keeps_rejections(search))
    # This comes before the transaction, since a search by text reads every answer.
    found = _find_answers(project, search)
    if len(found) <= MAX_ANSWERS_AT_ONCE:
        return decide_many(actor, project, found, verdict, feedback, replace, review.keeps_rejections, etag=etag), None
    effect = checked_effect(review, found)
    require_etag(etag, effect.facts())
    spans = as_spans(effect.answer_ids)
    with transaction.atomic():
        lock_project(project.pk)
        waiting = project.jobs.filter(type=DECIDE.name, state__in=UNFINISHED).values_list("parameters", flat=True)
        if any(parameters["answers"] == spans for parameters in waiting):
            raise Conflict("deciding", "A job is already deciding on these answers. Wait for it, or cancel it.")
        save_review(actor, review)
        return review, enqueue(actor, project, DECIDE, "Decide on many answers", review=review.pk, answers=spans)


def _keeps_rejections(search: Mapping[str, Any]) -> bool:
    """Return whether rejections stand. Only a search for rejected answers lifts them, since that pays."""
    return search.get("status") != "rejected"


def _find_answers(project: Project, search: Mapping[str, Any]) -> list[int]:
    if not (found := sorted(matching_answers(project, **search).values_list("pk", flat=True))):
        raise Conflict("no_answers", "No answer matches, so nothing was decided.")
    return found


def chunks_with_progress(context: JobContext, answer_ids: Sequence[int]) -> Iterator[Sequence[int]]:
    for start in range(0, len(answer_ids), CHUNK):
        context.progress(start / len(answer_ids), f"Done {start:,} of {len(answer_ids):,} answers")
        yield answer_ids[start : start + CHUNK]


def _run_decide(context: JobContext) -> dict[str, Any]:
    review = Review.objects.get(pk=context.job.parameters["review"])
    answer_ids = [one for first, last in context.job.parameters["answers"] for one in range(first, last + 1)]
    for chunk in chunks_with_progress(context, answer_ids):
        with context.commit():
            lock_project(review.project_id)
            if Review.objects.filter(pk=review.pk, undone_at__isnull=False).exists():
                break
            extend_review(review, chunk)
    return {"answers": review.answers.count()}


DECIDE = JobType("decide", _run_decide)

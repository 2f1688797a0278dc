"""Listing past reviews, and undoing one."""

from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Exists, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact
from django.utils import timezone

from crowd.models import Decision, Review, ReviewCount
from crowd.review.bulk import chunks_with_progress
from crowd.review.decisions import MAX_ANSWERS_AT_ONCE, apply_reviews
from crowd.review.effects import ReviewedAnswer, ReviewEffect, effect_of_undo
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import require_etag
from projects.models import Staff, audit


def with_review_sizes(reviews: QuerySet[Review]) -> QuerySet[Review]:
    """Annotate each review with its `size`, its `first_answer`, and whether it is still `in_force` for any."""
    links: QuerySet[Any] = ReviewedAnswer.objects.filter(review=OuterRef("pk"))
    sizes = ReviewCount.objects.filter(review=OuterRef("pk")).values("review").annotate(total=Sum("count"))
    # Asked whether a review has any, PostgreSQL expects to meet one soon, and reads every decision instead.
    from_own = Decision.objects.filter(review__gte=OuterRef("pk")).order_by("review_id").values("review")
    has_decisions = Exact(Coalesce(Subquery(from_own[:1]), 0, output_field=BigIntegerField()), F("pk"))
    return reviews.select_related("reviewer").annotate(
        size=Coalesce(Subquery(sizes.values("total")), 0),
        in_force=has_decisions | Exists(Review.objects.filter(has_decisions, part_of=OuterRef("pk"))),
        first_answer=Subquery(links.order_by("answer").values("answer")[:1]),
    )


def preview_undo(review: Review) -> ReviewEffect:
    review = review.part_of or review
    if review.revisions.exists():
        raise Conflict("revised", "The writer has already sent a revision, so this cannot be undone. Decide on that.")
    effect = effect_of_undo(review)
    effect.require_payable()
    return effect


def undo_review(actor: Staff, review: Review, etag: str | None = None) -> Job | None:
    """Put each answer back to what its other reviews say. It is safe to repeat, as after a cancelled job."""
    review = review.part_of or review
    is_large = review.answers.all()[MAX_ANSWERS_AT_ONCE:].exists()
    if is_large:
        # This comes before the transaction, since it reads every one of the answers.
        require_etag(etag, preview_undo(review).facts())
    with transaction.atomic():
        lock_project(review.project_id)
        if not is_large:
            require_etag(etag, preview_undo(review).facts())
        if Review.objects.filter(Q(pk=review.pk) | Q(part_of=review), undone_at=None).update(undone_at=timezone.now()):
            audit(actor, "review.undo", review.project, review=review.pk)
        if is_large:
            return enqueue(actor, review.project, UNDO_REVIEW, "Undo a decision on many answers", review=review.pk)
        apply_reviews(actor, review.project_id, list(review.answers.values_list("pk", flat=True)))
    return None


def _run_undo(context: JobContext) -> dict[str, Any]:
    review = Review.objects.get(pk=context.job.parameters["review"])
    for chunk in chunks_with_progress(context, sorted(review.answers.values_list("pk", flat=True))):
        with context.commit():
            lock_project(review.project_id)
            apply_reviews(context.job.created_by, review.project_id, chunk)
    return {"answers": review.answers.count()}


UNDO_REVIEW = JobType("undo_review", _run_undo)

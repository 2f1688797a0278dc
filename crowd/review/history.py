"""What a list of reviews shows of each."""

from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from crowd.models import Decision, Review
from crowd.review.outcomes import ReviewedAnswer


def with_sizes(reviews: QuerySet[Review]) -> QuerySet[Review]:
    """`size` is how many answers each was given to; `in_force` is whether any of them still has its verdict."""
    links: QuerySet[Any] = ReviewedAnswer.objects.filter(review=OuterRef("pk"))
    return reviews.select_related("reviewer").annotate(
        size=Coalesce(Subquery(links.values("review").annotate(total=Count("pk")).values("total")), 0),
        in_force=Exists(Decision.objects.filter(review=OuterRef("pk"))),
        first_answer=Subquery(links.order_by("answer").values("answer")[:1]),
    )

"""What an answer's reviews add up to: its verdict, and whether another answer is collected in its place."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from crowd.models import Decision, Review, Revision, Verdict

ReviewedAnswer = Review.answers.through


@dataclass
class Outcomes:
    # The review whose verdict stands, by answer.
    latest: dict[int, Review] = field(default_factory=dict)
    replaced: set[int] = field(default_factory=set)

    def verdict_of(self, answer_id: int) -> str:
        """Return the verdict that stands, or an empty text if there is none."""
        return self.latest[answer_id].verdict if answer_id in self.latest else ""

    def apply(self, review: Review, answer_id: int) -> None:
        stays_rejected = review.keeps_rejections and self.verdict_of(answer_id) == Verdict.REJECT
        if review.verdict and not stays_rejected:
            self.latest[answer_id] = review
        if review.replace:
            self.replaced.add(answer_id)
        elif review.verdict == Verdict.ACCEPT and not stays_rejected:
            self.replaced.discard(answer_id)


def outcomes_of(answer_ids: Sequence[int], adding: Review | None = None, without: Review | None = None) -> Outcomes:
    """Work out the answers' outcomes from their reviews, or as they would be with one review more or less."""
    links = sorted(ReviewedAnswer.objects.filter(answer__in=answer_ids).values_list("review", "answer"))
    reviews = Review.objects.in_bulk({review_id for review_id, _ in links})
    outcomes = Outcomes()
    for review_id, answer_id in links:
        if not reviews[review_id].undone_at and reviews[review_id] != without:
            outcomes.apply(reviews[review_id], answer_id)
    if adding is not None:
        for answer_id in answer_ids:
            outcomes.apply(adding, answer_id)
    # Once revised, an answer stays returned: otherwise it would count beside its revision.
    for revision in Revision.objects.filter(returned__in=answer_ids).select_related("review"):
        outcomes.latest[revision.returned_id] = revision.review
    return outcomes


def keep_rejections_of_erased(outcomes: Outcomes, answer_ids: Sequence[int]) -> None:
    """Lifting one is refused when it is asked for. This covers a worker who is erased while a job waits."""
    decisions = Decision.objects.filter(answer__in=answer_ids, verdict=Verdict.REJECT)
    for decision in decisions.filter(answer__worker__erased_at__isnull=False).select_related("review"):
        if outcomes.verdict_of(decision.answer_id) != Verdict.REJECT:
            outcomes.latest[decision.answer_id] = decision.review

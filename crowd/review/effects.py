"""What an answer's reviews add up to, and how many answers and how much money one review more or less would move.

Nothing here writes.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from crowd.models import Answer, Decision, EntryKind, LedgerEntry, Review, Revision, Slot, SlotState, Verdict
from crowd.models.pay import PRICE_KINDS
from crowd.review.usable import later_answers
from formats.money import format_money
from jobs.files import chunked
from projects.errors import Conflict
from projects.etags import Facts
from projects.models import Project

ReviewedAnswer = Review.answers.through

_CHUNK = 2000
_UNUSABLE_VERDICTS = (Verdict.EXCLUDE, Verdict.REJECT, Verdict.RETURN)


@dataclass
class ReviewOutcomes:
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


def outcomes_of(
    answer_ids: Sequence[int], adding: Review | None = None, without: Review | None = None
) -> ReviewOutcomes:
    """Work out the answers' outcomes from their reviews, or as they would be with one review more or less."""
    links = sorted(ReviewedAnswer.objects.filter(answer__in=answer_ids).values_list("review", "answer"))
    reviews = Review.objects.in_bulk({review_id for review_id, _ in links})
    outcomes = ReviewOutcomes()
    for review_id, answer_id in links:
        is_left_out = without is not None and without.pk in (review_id, reviews[review_id].part_of_id)
        if not reviews[review_id].undone_at and not is_left_out:
            outcomes.apply(reviews[review_id], answer_id)
    if adding is not None:
        for answer_id in answer_ids:
            outcomes.apply(adding, answer_id)
    # Once revised, an answer stays returned: otherwise it would count beside its revision.
    for revision in Revision.objects.filter(returned__in=answer_ids).select_related("review"):
        outcomes.latest[revision.returned_id] = revision.review
    return outcomes


def keep_rejections_of_erased(outcomes: ReviewOutcomes, answer_ids: Sequence[int]) -> None:
    """Keep the rejections of erased workers, in case one is erased while a job waits to lift them."""
    decisions = Decision.objects.filter(answer__in=answer_ids, verdict=Verdict.REJECT)
    for decision in decisions.filter(answer__worker__erased_at__isnull=False).select_related("review"):
        if outcomes.verdict_of(decision.answer_id) != Verdict.REJECT:
            outcomes.latest[decision.answer_id] = decision.review


@dataclass
class ReviewEffect:
    """What a review, or undoing it, would change. Amounts are in minor units."""

    currency: str
    answer_ids: Sequence[int]
    # Answers that have another verdict now, or feedback that would be lost.
    overruled: int = 0
    rejections_kept: int = 0
    # Answers that were written on top of those that go out, such as the responses to an utterance.
    taken_along: int = 0
    taken_back: int = 0
    restored: int = 0
    released: int = 0
    held_again: int = 0
    replacements: int = 0
    replacements_cost: int = 0
    # Answers that count again although their replacement is written, or being written.
    surplus: int = 0
    surplus_cost: int = 0
    # A worker whose rejection would be lifted, and who could not be paid for it.
    erased_worker: int | None = None

    @property
    def answers(self) -> int:
        return len(self.answer_ids)

    @property
    def moves_money(self) -> bool:
        amounts = (self.taken_back, self.restored, self.released, self.held_again, self.replacements_cost)
        return any(amounts) or self.surplus > 0

    def facts(self) -> Facts:
        """List what an admin is told first. A figure of zero is left out."""
        counts = {
            "Earlier verdicts or feedback that change": self.overruled,
            "Rejections that stand": self.rejections_kept,
            "Later answers that go out with them": self.taken_along,
            "Replacements to collect": self.replacements,
            "Answers beyond those wanted, since a replacement is already written or begun": self.surplus,
        }
        amounts = {
            "Pay taken back": self.taken_back,
            "Pay restored": self.restored,
            "Held pay that becomes payable": self.released,
            "Pay that is held again": self.held_again,
            "Cost of the replacements": self.replacements_cost,
            "Cost of the answers beyond those wanted": self.surplus_cost,
        }
        money = {label: format_money(amount, self.currency) for label, amount in amounts.items() if amount}
        return {
            "Answers": self.answers,
            "Which answers": list(self.answer_ids),
            **{label: count for label, count in counts.items() if count},
            **(money or {"Money moved": "None"}),
        }

    def require_payable(self) -> None:
        if self.erased_worker is not None:
            raise Conflict(
                "erased",
                f"This would lift a rejection of worker {self.erased_worker}, who withdrew and whose identity is "
                "erased, so the pay could reach nobody. Nothing was changed. Decide on the other answers alone.",
            )


class _AnswerRow(NamedTuple):
    answer: int
    verdict: str
    feedback: str | None
    hold: str
    worker: int | None
    erased_at: object
    item: int
    batch: int | None
    rate: int | None
    lease: int | None
    slot: int | None
    awaits_slot: bool | None
    # A revision has no earning of its own, and moves that of the answer it revises.
    earning: int
    # The part of its own pay that is in no payout.
    unpaid: int


def effect_of_review(review: Review, answer_ids: Sequence[int]) -> ReviewEffect:
    """Return what an unsaved review would do to these answers, whose ids are sorted."""
    effect = _effect(review, answer_ids, lambda chunk: outcomes_of(chunk, adding=review))
    if review.verdict in ("", Verdict.REJECT):
        effect.rejections_kept = 0
    return effect


def effect_of_parts(project: Project, parts: Sequence[tuple[Review, Sequence[int]]]) -> ReviewEffect:
    """Return what several unsaved reviews would do together, each to answers of its own."""
    part_of = {answer_id: review for review, answer_ids in parts for answer_id in answer_ids}

    def outcomes_after(chunk: list[int]) -> ReviewOutcomes:
        outcomes = outcomes_of(chunk)
        for answer_id in chunk:
            outcomes.apply(part_of[answer_id], answer_id)
        return outcomes

    return _effect(Review(project=project), sorted(part_of), outcomes_after)


def effect_of_undo(review: Review) -> ReviewEffect:
    answer_ids = sorted(review.answers.values_list("pk", flat=True))
    effect = _effect(review, answer_ids, lambda chunk: outcomes_of(chunk, without=review))
    effect.overruled = effect.rejections_kept = 0
    return effect


def _effect(
    review: Review, answer_ids: Sequence[int], outcomes_after: Callable[[list[int]], ReviewOutcomes]
) -> ReviewEffect:
    effect = ReviewEffect(review.project.currency, answer_ids)
    counting_again: list[_AnswerRow] = []
    taken_along: set[int] = set()
    for chunk in chunked(answer_ids, _CHUNK):
        after, going_out = outcomes_after(chunk), []
        for row in _answer_rows(chunk):
            verdict = after.verdict_of(row.answer)
            _count_verdict(effect, row, verdict)
            if verdict == row.verdict and row.feedback:
                effect.overruled += after.latest[row.answer].feedback != row.feedback
            if verdict in _UNUSABLE_VERDICTS and row.verdict not in _UNUSABLE_VERDICTS:
                going_out.append(row.answer)
            if row.answer in after.replaced and row.slot is not None:
                effect.replacements += 1
                effect.replacements_cost += row.rate or 0
            elif row.lease and row.slot is None and not row.awaits_slot:
                is_still_replaced = row.answer in after.replaced or verdict == Verdict.RETURN
                if not is_still_replaced:
                    counting_again.append(row)
        taken_along.update(later_answers(going_out).values_list("pk", flat=True))
    effect.taken_along = len(taken_along)
    _count_surplus(effect, counting_again)
    return effect


def _answer_rows(answer_ids: Sequence[int]) -> Iterator[_AnswerRow]:
    price = LedgerEntry.objects.filter(answer=OuterRef("earner"), kind__in=PRICE_KINDS)
    unpaid = LedgerEntry.objects.filter(answer=OuterRef("pk"), payout_line=None).exclude(kind=EntryKind.CORRECTION)
    answers = Answer.objects.filter(pk__in=answer_ids).annotate(earner=Coalesce("revision_of__first", "pk"))
    rows = answers.annotate(earned=_sum_of(price), unpaid=_sum_of(unpaid))
    of_answer = ("pk", "decided_as", "decision__review__feedback", "hold", "worker", "worker__erased_at")
    of_slot = ("item", "batch", "batch__rate", "lease", "lease__slot", "lease__awaits_slot")
    return map(_AnswerRow._make, rows.values_list(*of_answer, *of_slot, "earned", "unpaid"))


def _sum_of(entries_of_one_answer: QuerySet[LedgerEntry]) -> Coalesce:
    return Coalesce(Subquery(entries_of_one_answer.values("answer").annotate(sum=Sum("amount")).values("sum")), 0)


def _count_verdict(effect: ReviewEffect, row: _AnswerRow, verdict: str) -> None:
    if verdict == row.verdict:
        effect.rejections_kept += verdict == Verdict.REJECT
        return
    effect.overruled += bool(row.verdict)
    if verdict == Verdict.REJECT:
        effect.taken_back += row.earning
    elif row.verdict == Verdict.REJECT:
        effect.restored += row.earning
        if row.erased_at:
            effect.erased_worker = row.worker
    if row.hold:
        if not verdict:
            effect.held_again += row.unpaid
        elif not row.verdict and verdict != Verdict.REJECT:
            effect.released += row.unpaid


def _count_surplus(effect: ReviewEffect, counting_again: Sequence[_AnswerRow]) -> None:
    for rows in chunked(counting_again, _CHUNK):
        slots = Slot.objects.filter(item__in=[row.item for row in rows])
        free = slots.exclude(state__in=[SlotState.LEASED, SlotState.ANSWERED]).values_list("item", "batch")
        room = Counter({(item, batch): count for item, batch, count in free.annotate(Count("pk"))})
        for row in rows:
            room[row.item, row.batch] -= 1
            if room[row.item, row.batch] < 0:
                effect.surplus += 1
                effect.surplus_cost += row.earning

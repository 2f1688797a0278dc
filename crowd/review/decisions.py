"""Giving verdicts, and collecting replacements.

A review is only ever added or marked undone. An answer's decision, its pay, its slot and the items made from it are
then all worked out from its remaining reviews, so an undo needs no steps of its own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery, Value
from django.db.models.functions import Coalesce

from crowd.batches import slots
from crowd.models import Answer, Decision, Lease, LeaseState, Review, Slot, SlotState, Verdict
from crowd.pay.rejections import take_back_or_restore_earnings
from crowd.review.effects import ReviewedAnswer, ReviewEffect, effect_of_review, keep_rejections_of_erased, outcomes_of
from crowd.review.return_to_writer import clean_comments, require_returnable, require_unrevised, update_returned_lease
from crowd.review.search import unusable_ids
from crowd.sweeping import try_each
from crowd.work.screening import update_derived_items
from jobs.files import chunked
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

MAX_ANSWERS_AT_ONCE = 1000


def answer_facts(answer: Answer) -> Facts:
    """List what a page shows of the answer's present decision."""
    decision = getattr(answer, "decision", None)
    return decision_facts(decision and decision.review)


def decision_facts(review: Review | None) -> Facts:
    if review is None:
        return {"Verdict": None, "Feedback": "", "Comments": {}}
    return {"Verdict": review.get_verdict_display(), "Feedback": review.feedback, "Comments": review.comments}


@transaction.atomic
def decide(
    actor: Staff,
    answer: Answer,
    verdict: str,
    feedback: str = "",
    replace: bool = False,
    comments: Mapping[str, str] | None = None,
    etag: str | None = None,
) -> Review:
    """Give one answer a verdict. `etag` is that of `answer_facts`."""
    lock_project(answer.project_id)
    require_unrevised(answer.pk)
    require_etag(etag, answer_facts(Answer.objects.select_related("decision__review").get(pk=answer.pk)))
    return decide_many(actor, answer.project, [answer.pk], verdict, feedback, replace, comments=comments)


def preview_many(
    project: Project, answer_ids: Collection[int], verdict: str, feedback: str = "", replace: bool = False
) -> ReviewEffect:
    review = draft_review(project, verdict, feedback, replace)
    return checked_effect(review, _require_own_answers(project, answer_ids))


@transaction.atomic
def decide_many(
    actor: Staff,
    project: Project,
    answer_ids: Collection[int],
    verdict: str,
    feedback: str = "",
    replace: bool = False,
    keeps_rejections: bool = False,
    comments: Mapping[str, str] | None = None,
    etag: str | None = None,
) -> Review:
    """Give the answers one verdict, or with `replace` and no verdict, only collect replacements.

    `etag` is that of the preview's facts.
    """
    found = _require_own_answers(project, answer_ids)
    review = draft_review(project, verdict, feedback, replace, keeps_rejections, clean_comments(found, comments or {}))
    lock_project(project.pk)
    effect = checked_effect(review, found)
    require_etag(etag, effect.facts())
    save_review(actor, review)
    extend_review(review, effect.answer_ids)
    return review


def _require_own_answers(project: Project, answer_ids: Collection[int]) -> list[int]:
    if not 0 < len(answer_ids) <= MAX_ANSWERS_AT_ONCE:
        raise invalid(
            "answers", f"Choose from 1 to {MAX_ANSWERS_AT_ONCE:,} answers. For more, decide on a whole search."
        )
    # The project is checked here, as a condition on it would draw SQLite to the wrong index.
    rows = Answer.objects.filter(pk__in=answer_ids).values_list("pk", "project")
    found = {pk for pk, project_id in rows if project_id == project.pk}
    if unknown := set(answer_ids) - found:
        raise invalid("answers", f"This project has no answer {min(unknown)}. Nothing was decided.")
    return sorted(found)


def draft_review(
    project: Project,
    verdict: str,
    feedback: str = "",
    replace: bool = False,
    keeps_rejections: bool = False,
    comments: Mapping[str, str] | None = None,
) -> Review:
    """Return a checked review that is not yet saved."""
    if verdict not in Verdict.values and (verdict or not replace):
        raise invalid("verdict", f"Choose one of: {', '.join(Verdict.values)}.")
    if replace and verdict == Verdict.ACCEPT:
        raise invalid("replace", "An accepted answer is not replaced. Exclude or reject it.")
    if replace and verdict == Verdict.RETURN:
        raise invalid("replace", "A returned answer is replaced by its revision. To ask another worker, exclude it.")
    if verdict == Verdict.RETURN and not (feedback.strip() or comments):
        raise invalid("feedback", "Tell the writer what to change, in the feedback or in a comment.")
    review = Review(
        project=project,
        verdict=verdict,
        feedback=feedback,
        comments=comments or {},
        replace=replace,
        keeps_rejections=keeps_rejections,
    )
    review.clean_fields(exclude=["project", "reviewer", "undone_at"])
    return review


def checked_effect(review: Review, answer_ids: Sequence[int]) -> ReviewEffect:
    """Return the draft's effect on those of these sorted answers that it applies to, or refuse it."""
    if review.verdict == Verdict.RETURN:
        if len(answer_ids) > MAX_ANSWERS_AT_ONCE:
            raise Conflict("not_returnable", f"At most {MAX_ANSWERS_AT_ONCE:,} answers can be returned at once.")
        require_returnable(answer_ids)
    if not review.verdict and not (answer_ids := _replaceable_ids(review.project, answer_ids)):
        raise Conflict(
            "nothing_to_replace",
            "Only a worker's answer that is excluded, rejected or filtered out can be replaced, and only once.",
        )
    effect = effect_of_review(review, answer_ids)
    effect.require_payable()
    return effect


def _replaceable_ids(project: Project, answer_ids: Sequence[int]) -> list[int]:
    found: list[int] = []
    for chunk in chunked(answer_ids, MAX_ANSWERS_AT_ONCE):
        filling = Lease.objects.filter(answer__in=unusable_ids(project, chunk), slot__isnull=False)
        found += filling.values_list("answer", flat=True)
    return sorted(found)


def save_review(actor: Staff, review: Review) -> None:
    """Store a draft review. Needs the project's lock."""
    review.reviewer = actor
    review.save()
    audit(actor, "answer.decide", review.project, review=review.pk, verdict=review.verdict, replace=review.replace)


def extend_review(review: Review, answer_ids: Sequence[int]) -> None:
    """Apply the review to these answers too. Needs the project's lock."""
    links = [ReviewedAnswer(review_id=review.pk, answer_id=answer_id) for answer_id in answer_ids]
    ReviewedAnswer.objects.bulk_create(links, ignore_conflicts=True)
    apply_reviews(review.reviewer, review.project_id, answer_ids)


def apply_reviews(actor: Staff, project_id: int, answer_ids: Sequence[int]) -> None:
    """Bring everything that depends on these answers' reviews up to date. Safe to repeat; needs the project's lock."""
    # The leases are locked first, so that no revision can be submitted between here and the end.
    leases = _lock_leases(answer_ids)
    outcomes = outcomes_of(answer_ids)
    keep_rejections_of_erased(outcomes, answer_ids)
    latest = outcomes.latest
    returned = {answer_id for answer_id, review in latest.items() if review.verdict == Verdict.RETURN}

    Decision.objects.filter(answer__in=answer_ids).delete()
    Decision.objects.bulk_create(
        Decision(answer_id=answer_id, review=review, verdict=review.verdict, reviewer_id=review.reviewer_id)
        for answer_id, review in latest.items()
    )
    verdict = Subquery(Decision.objects.filter(answer=OuterRef("pk")).values("verdict"))
    Answer.objects.filter(pk__in=answer_ids).update(decided_as=Coalesce(verdict, Value("")))
    take_back_or_restore_earnings(actor, answer_ids)
    _update_leases(leases, outcomes.replaced, returned)
    update_derived_items(project_id, Answer.objects.filter(pk__in=answer_ids))


def _lock_leases(answer_ids: Sequence[int]) -> dict[int, Lease]:
    """Lock the leases, and return them by answer id."""
    answers = Answer.objects.filter(pk__in=answer_ids).exclude(lease=None)
    lease_ids = list(answers.values_list("lease", flat=True))
    leases = Lease.objects.filter(pk__in=lease_ids).select_for_update(no_key=True).order_by("id")
    locked = {lease.pk: lease for lease in leases}
    # The answers are read again, since a revision may have taken a lease over meanwhile.
    return {answer_id: locked[lease_id] for answer_id, lease_id in answers.values_list("pk", "lease")}


def _update_leases(leases: Mapping[int, Lease], replaced: set[int], returned: set[int]) -> None:
    to_reopen: dict[int, list[int]] = defaultdict(list)
    for answer_id, lease in leases.items():
        update_returned_lease(lease, answer_id in returned)
        # A writer who declines to revise gives up the slot.
        frees_slot = lease.slot_id is None if answer_id in returned else answer_id in replaced
        if frees_slot and lease.slot_id is not None:
            to_reopen[lease.batch_id].append(lease.pk)
        elif frees_slot and lease.awaits_slot:
            Lease.objects.filter(pk=lease.pk).update(awaits_slot=False)
        elif not frees_slot and lease.slot_id is None:
            slots.give_slot_back(lease)
    for batch_id, lease_ids in to_reopen.items():
        slots.end_leases(batch_id, lease_ids, LeaseState.SUBMITTED)


def return_freed_slots() -> None:
    """Give answers their slots back where an undone replacement has since been given up. The sweep calls it."""
    free = Slot.objects.filter(item=OuterRef("item"), batch=OuterRef("batch"), state=SlotState.OPEN)
    waiting = Lease.objects.filter(Exists(free), awaits_slot=True)
    try_each(waiting.values_list("pk", "batch__project"), lambda ids: _return_slot(*ids))


@transaction.atomic
def _return_slot(lease_id: int, project_id: int) -> None:
    lock_project(project_id)
    for lease in Lease.objects.filter(pk=lease_id, awaits_slot=True).select_for_update(no_key=True):
        slots.give_slot_back(lease)
        update_derived_items(project_id, Answer.objects.filter(lease=lease))

"""Giving verdicts, collecting replacements, and undoing either.

A review is only ever added or marked undone. An answer's decision, its pay, its slot and the items made from it are
then all worked out from its remaining reviews, so an undo needs no steps of its own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery, Value
from django.db.models.functions import Coalesce

from crowd import slots
from crowd.models import Answer, Decision, Lease, LeaseState, Review, Revision, Slot, SlotState, Verdict
from crowd.pay.ledger import follow_verdicts
from crowd.review.returning import clean_comments, follow_return, require_returnable, require_unrevised
from crowd.review.search import unusable_ids
from crowd.screening import screen_again
from crowd.sweeping import for_each
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import Project, Staff

MOST_AT_ONCE = 1000

ReviewedAnswer = Review.answers.through


def decide(
    actor: Staff,
    answer: Answer,
    verdict: str,
    feedback: str = "",
    replace: bool = False,
    comments: Mapping[str, str] | None = None,
) -> Review:
    require_unrevised(answer.pk)
    return decide_many(actor, answer.project, [answer.pk], verdict, feedback, replace, comments=comments)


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
) -> Review:
    """With `replace` and no verdict, only collect replacements, for those that are already out."""
    if not 0 < len(answer_ids) <= MOST_AT_ONCE:
        raise invalid("answers", f"Choose from 1 to {MOST_AT_ONCE:,} answers. For more, decide on a whole search.")
    # The project is checked here, as a condition on it would draw SQLite to the wrong index.
    found = {
        pk for pk, owner in Answer.objects.filter(pk__in=answer_ids).values_list("pk", "project") if owner == project.pk
    }
    if unknown := set(answer_ids) - found:
        raise invalid("answers", f"This project has no answer {min(unknown)}. Nothing was decided.")
    review = start_review(
        actor, project, verdict, feedback, replace, keeps_rejections, clean_comments(found, comments or {})
    )
    if verdict == Verdict.RETURN:
        require_returnable(found)
    if not extend_review(review, sorted(found)):
        raise Conflict(
            "nothing_to_replace",
            "Only a worker's answer that is excluded, rejected or filtered out can be replaced, and only once.",
        )
    return review


def start_review(
    actor: Staff,
    project: Project,
    verdict: str,
    feedback: str,
    replace: bool,
    keeps_rejections: bool,
    comments: Mapping[str, str] | None = None,
) -> Review:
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
        reviewer=actor,
        verdict=verdict,
        feedback=feedback,
        comments=comments or {},
        replace=replace,
        keeps_rejections=keeps_rejections,
    )
    review.clean_fields(exclude=["project", "reviewer", "undone_at"])
    lock_project(project.pk)
    review.save()
    audit(actor, "answer.decide", project, review=review.pk, verdict=verdict, replace=replace)
    return review


def extend_review(review: Review, answer_ids: Sequence[int]) -> int:
    """Apply the review to these answers too, and return to how many it applied. Needs the project's lock."""
    if not review.verdict:
        filling = Lease.objects.filter(answer__in=unusable_ids(review.project, answer_ids), slot__isnull=False)
        answer_ids = list(filling.values_list("answer", flat=True))
    links = [ReviewedAnswer(review_id=review.pk, answer_id=answer_id) for answer_id in answer_ids]
    ReviewedAnswer.objects.bulk_create(links, ignore_conflicts=True)
    follow_reviews(review.reviewer, review.project_id, answer_ids)
    return len(answer_ids)


def follow_reviews(actor: Staff, project_id: int, answer_ids: Sequence[int]) -> None:
    """Bring everything that depends on these answers' reviews up to date. Safe to repeat; needs the project's lock."""
    # Locked first, so that no revision can be submitted between here and the end.
    leases = _lock_leases(answer_ids)
    links = list(ReviewedAnswer.objects.filter(answer__in=answer_ids).values_list("review", "answer"))
    reviews = Review.objects.in_bulk({review_id for review_id, _ in links})
    latest: dict[int, Review] = {}
    replaced: set[int] = set()
    for review_id, answer_id in sorted(links):
        review = reviews[review_id]
        if review.undone_at:
            continue
        is_rejected = answer_id in latest and latest[answer_id].verdict == Verdict.REJECT
        if review.verdict and not (review.keeps_rejections and is_rejected):
            latest[answer_id] = review
        if review.replace:
            replaced.add(answer_id)
        elif review.verdict == Verdict.ACCEPT:
            replaced.discard(answer_id)
    # Once revised, an answer stays returned: otherwise it would count beside its revision.
    for revision in Revision.objects.filter(returned__in=answer_ids).select_related("review"):
        latest[revision.returned_id] = revision.review
    returned = {answer_id for answer_id, review in latest.items() if review.verdict == Verdict.RETURN}

    Decision.objects.filter(answer__in=answer_ids).delete()
    Decision.objects.bulk_create(
        Decision(answer_id=answer_id, review=review, verdict=review.verdict, reviewer_id=review.reviewer_id)
        for answer_id, review in latest.items()
    )
    verdict = Subquery(Decision.objects.filter(answer=OuterRef("pk")).values("verdict"))
    Answer.objects.filter(pk__in=answer_ids).update(decided_as=Coalesce(verdict, Value("")))
    follow_verdicts(actor, answer_ids)
    _follow_leases(leases, replaced, returned)
    screen_again(project_id, Answer.objects.filter(pk__in=answer_ids))


def _lock_leases(answer_ids: Sequence[int]) -> dict[int, Lease]:
    """By answer."""
    answers = Answer.objects.filter(pk__in=answer_ids).exclude(lease=None)
    lease_ids = list(answers.values_list("lease", flat=True))
    locked = {
        one.pk: one for one in Lease.objects.filter(pk__in=lease_ids).select_for_update(no_key=True).order_by("id")
    }
    # Read again, since a revision may have taken a lease over meanwhile.
    return {answer_id: locked[lease_id] for answer_id, lease_id in answers.values_list("pk", "lease")}


def _follow_leases(leases: Mapping[int, Lease], replaced: set[int], returned: set[int]) -> None:
    to_reopen: dict[int, list[int]] = defaultdict(list)
    for answer_id, lease in leases.items():
        follow_return(lease, answer_id in returned)
        # A writer who declines to revise gives up the slot.
        wanted = lease.slot_id is None if answer_id in returned else answer_id in replaced
        if wanted and lease.slot_id is not None:
            to_reopen[lease.batch_id].append(lease.pk)
        elif wanted and lease.awaits_slot:
            Lease.objects.filter(pk=lease.pk).update(awaits_slot=False)
        elif not wanted and lease.slot_id is None:
            slots.give_slot_back(lease)
    for batch_id, lease_ids in to_reopen.items():
        slots.end_leases(batch_id, lease_ids, LeaseState.SUBMITTED)


def return_freed_slots() -> None:
    """For the sweep: a replacement was undone while being written, and its writer has since given it up."""
    free = Slot.objects.filter(item=OuterRef("item"), batch=OuterRef("batch"), state=SlotState.OPEN)
    waiting = Lease.objects.filter(Exists(free), awaits_slot=True)
    for_each(waiting.values_list("pk", "batch__project"), lambda ids: _return_slot(*ids))


@transaction.atomic
def _return_slot(lease_id: int, project_id: int) -> None:
    lock_project(project_id)
    for lease in Lease.objects.filter(pk=lease_id, awaits_slot=True).select_for_update(no_key=True):
        slots.give_slot_back(lease)
        screen_again(project_id, Answer.objects.filter(lease=lease))

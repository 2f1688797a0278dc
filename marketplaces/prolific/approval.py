"""Approving submissions on Prolific, and recording what it has done with each reward."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Exists, Q, QuerySet

from crowd.access import blocked_in
from crowd.models import Verdict
from crowd.review.usable import AWAITING_REVIEW
from jobs.actions import enqueue
from jobs.context import JobContext, Progress, sub_progress
from jobs.files import chunked
from jobs.models import Job
from jobs.registry import JobType
from marketplaces.entrances import require_kind
from marketplaces.models import PARTLY_APPROVED, SETTLED_BY_HAND, Entrance, EntranceKind, RewardState, Visit
from marketplaces.prolific.account import client_for, lock_for_payment, require_same_reward
from marketplaces.prolific.client import ProlificClient, ProlificError, Study, Submission, chunks_for_requests
from marketplaces.rewards import (
    MAX_VISITS_AT_ONCE,
    VisitsPreview,
    lock_visits,
    preview_visits,
    record_rewards,
    release_rewards,
    visits_with_ids,
)
from marketplaces.visits import FINISHED, answers_of_outer_visit, complete_full_visits, with_answer_counts
from projects.etags import require_etag
from projects.models import Staff, audit

CONFIRM_AFTER_SECONDS = 3.0

_AWAITING, _APPROVED, _SCREENED_OUT = "AWAITING REVIEW", "APPROVED", "SCREENED OUT"
_NOT_FOUND, _OTHER_PARTICIPANT = "NOT FOUND", "ANOTHER PARTICIPANT'S"
# REJECTED is left out, since an admin who rejects a submission would not expect its earnings among the next bonuses.
_NEVER_PAID = ("RETURNED", "TIMED OUT", _OTHER_PARTICIPANT)


def ready_to_approve(entrance: Entrance) -> QuerySet[Visit]:
    """Return the finished visits that no admin doubts. Suspicion and filter hits never hold back pay."""
    rejected = Q(decision__verdict=Verdict.REJECT) | Q(revisions__answer__decision__verdict=Verdict.REJECT)
    doubted = answers_of_outer_visit().filter(AWAITING_REVIEW | rejected)
    pending = entrance.visits.filter(reward_state=RewardState.PENDING).exclude(status__in=SETTLED_BY_HAND)
    finished = with_answer_counts(pending).filter(FINISHED)
    return finished.exclude(worker__in=blocked_in(entrance.batch.project_id)).exclude(Exists(doubted))


def preview_approval(entrance: Entrance, visit_ids: Collection[int] | None = None) -> VisitsPreview:
    """Describe the approval of these visits, or else of all that are ready."""
    require_kind(entrance, EntranceKind.PROLIFIC)
    visits = ready_to_approve(entrance) if visit_ids is None else visits_with_ids(entrance, visit_ids)
    return preview_visits(
        entrance, visits.exclude(reward_state=RewardState.PAID), "Rewards that Prolific pays, before fees"
    )


@transaction.atomic
def start_approval(
    actor: Staff, entrance: Entrance, visit_ids: Collection[int] | None = None, etag: str | None = None
) -> Job:
    """Approve these visits, or else all that are ready now. With an empty list, only read the submissions' states."""
    require_kind(entrance, EntranceKind.PROLIFIC)
    project = lock_for_payment(entrance.batch.project_id)
    effect, only_ready = preview_approval(entrance, visit_ids), visit_ids is None
    require_etag(etag, effect.facts)
    audit(actor, "prolific.approve", project, entrance=entrance.pk, visits=effect.visits)
    title = f"{'Approve' if visit_ids or only_ready else 'Check'} submissions of “{entrance.name}”"
    return enqueue(actor, project, APPROVE, title, entrance=entrance.pk, visits=effect.visits, only_ready=only_ready)


def _run_approve(context: JobContext) -> dict[str, Any]:
    entrance = Entrance.objects.select_related("batch__project").get(pk=context.job.parameters["entrance"])
    prolific = client_for(context.job.project.pk)
    study = prolific.study(entrance.study_id)
    require_same_reward(study, entrance)
    complete_full_visits(entrance)
    unsettled = entrance.visits.exclude(reward_state=RewardState.PAID).exclude(assignment="")
    counts = _record_statuses(context, prolific, entrance, study, unsettled, sub_progress(context.progress, 0, 0.5))

    chosen = context.job.parameters["visits"]
    only_ready = context.job.parameters.get("only_ready", chosen is None)
    # A doubt that an admin has raised since the job was asked for still holds a visit back.
    candidates = ready_to_approve(entrance) if only_ready else entrance.visits.all()
    if chosen is not None:
        candidates = candidates.filter(pk__in=chosen)
    awaiting = unsettled.filter(status=_AWAITING)
    asked = dict(awaiting.filter(pk__in=candidates.values("pk")).order_by("id").values_list("pk", "assignment"))
    for submission_ids in chunks_for_requests(list(asked.values())):
        context.progress(0.5, "Approving")
        prolific.approve(submission_ids)
    if asked:
        # Prolific approves in the background, and a reward is recorded only once it says that it has.
        time.sleep(CONFIRM_AFTER_SECONDS)
        counts += _record_statuses(
            context, prolific, entrance, study, unsettled.filter(pk__in=asked), sub_progress(context.progress, 0.5, 1)
        )

    unconfirmed = awaiting.filter(pk__in=asked).count()
    left = awaiting.count() - unconfirmed
    warnings = []
    if unconfirmed:
        warnings.append(f"Prolific has yet to confirm {unconfirmed:,} of the approvals. Check again in a few minutes.")
    if left and only_ready:
        warnings.append(
            f"{left:,} left awaiting review: the visit was unfinished when you asked, its worker is blocked, or one of "
            "its answers is held or rejected. Choose those that you want to approve all the same."
        )
    if partly := unsettled.filter(status=PARTLY_APPROVED, reward_state=RewardState.PENDING).count():
        warnings.append(
            f"{partly:,} partly approved on Prolific, which does not say how much it paid. Record each as paid, with "
            "the amount that Prolific's page shows."
        )
    return {
        "approvals_sent": len(asked),
        "rewards_paid": counts["paid"],
        "rewards_not_paid": counts["unpaid"],
        "awaiting_review": left + unconfirmed,
        "warnings": warnings,
    }


def _record_statuses(
    context: JobContext,
    prolific: ProlificClient,
    entrance: Entrance,
    study: Study,
    visits: QuerySet[Visit],
    progress: Progress,
) -> Counter[str]:
    rows = visits.order_by("id").values_list("pk", "assignment", "worker__prolific__participant_id")
    listed: dict[str, Submission] = {}
    for page in prolific.listed_submissions(entrance.study_id, {submission_id for _, submission_id, _ in rows}):
        listed |= page
        progress(0, f"Read {len(listed):,} submissions")
    counts: Counter[str] = Counter()
    for chunk in chunked(rows, MAX_VISITS_AT_ONCE):
        statuses = {}
        for visit_id, submission_id, participant_id in chunk:
            progress(counts["read"] / len(rows), "Reading submissions")
            statuses[visit_id] = _status_of(prolific, listed.get(submission_id), submission_id, participant_id)
            counts["read"] += 1
        with context.commit():
            lock_visits(entrance, entrance.visits.filter(pk__in=statuses))
            counts += _settle(context.job.created_by, entrance, study, statuses)
    return counts


def _settle(actor: Staff, entrance: Entrance, study: Study, statuses: dict[int, str]) -> Counter[str]:
    """Store the visits' statuses, and record the rewards that these settle. Needs the visits' locks."""
    counts: Counter[str] = Counter()
    for status in set(statuses.values()):
        Visit.objects.filter(pk__in=[pk for pk in statuses if statuses[pk] == status]).update(status=status)
    screened_out = [pk for pk, status in statuses.items() if status == _SCREENED_OUT]
    paid = [pk for pk, status in statuses.items() if status == _APPROVED]
    unpaid = [pk for pk, status in statuses.items() if status in _NEVER_PAID]
    if study.screen_out_reward:
        still_open = Visit.objects.filter(pk__in=screened_out).exclude(reward_state=RewardState.PAID)
        still_open.update(reward=study.screen_out_reward)
        paid += screened_out
    else:
        unpaid += screened_out
    if paid:
        counts["paid"] = record_rewards(actor, entrance, paid)
    if unpaid:
        counts["unpaid"] = release_rewards(actor, entrance, unpaid)
    return counts


def _status_of(prolific: ProlificClient, listed: Submission | None, submission_id: str, participant_id: str) -> str:
    try:
        # A submission can slip between two pages while the list changes.
        submission = listed or prolific.submission(submission_id)
    except ProlificError as error:
        if error.status in (400, 404):
            return _NOT_FOUND
        raise
    # Where two people were given one submission, its reward reaches only one of them.
    return submission.status if submission.participant_id in (participant_id, None) else _OTHER_PARTICIPANT


APPROVE = JobType("prolific_approve", _run_approve, in_order=False)

"""What a claim can come to."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from crowd import sql
from crowd.models import BatchState, WorkerState
from crowd.models.onboarding import CHECK_ATTEMPTS
from crowd.work.worker_status import WorkerStatus


class RefusalReason(StrEnum):
    NOT_ADMITTED = "not_admitted"
    NOT_OPEN = "not_open"
    PAUSED = "paused"
    CLOSED = "closed"
    TRY_AGAIN_LATER = "try_again_later"
    NEXT_INSTALMENT = "next_instalment"
    NO_WORK = "no_work"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"
    WORKER_PAUSED = "worker_paused"
    CONSENT_NEEDED = "consent_needed"
    ONBOARDING_NEEDED = "onboarding_needed"
    CHECK_FAILED = "check_failed"
    VISIT_DONE = "visit_done"
    CAP_REACHED = "cap_reached"
    DAILY_CAP_REACHED = "daily_cap_reached"
    DAILY_TIME_REACHED = "daily_time_reached"

    @property
    def message(self) -> str:
        return str(_MESSAGES[self])


_MESSAGES = {
    RefusalReason.NOT_ADMITTED: _("This task is only for selected workers, and you are not on its list."),
    RefusalReason.NOT_OPEN: _("This task has not opened yet."),
    RefusalReason.PAUSED: _("This task is paused. It will carry on here when it reopens."),
    RefusalReason.CLOSED: _("This task has closed. Thank you for your work."),
    RefusalReason.TRY_AGAIN_LATER: _("Nothing is free right now, but more may come. Try again later."),
    RefusalReason.NO_WORK: _("There is no more work for you in this task. Thank you!"),
    RefusalReason.NEXT_INSTALMENT: _("This round is finished. More work is on its way, so please come back later."),
    RefusalReason.BLOCKED: _("You can no longer work here. What you have earned is shown under “Your record”."),
    RefusalReason.WITHDRAWN: _("You have withdrawn, so there is no more work for you."),
    RefusalReason.WORKER_PAUSED: _(
        "Your work is paused while we read your answers. This does not change what you have earned."
    ),
    RefusalReason.CONSENT_NEEDED: _("Please read the consent form before you start."),
    RefusalReason.ONBOARDING_NEEDED: _("Please go through the introduction before you start."),
    RefusalReason.CHECK_FAILED: _("You did not pass the check in two attempts, so this task is not open to you."),
    RefusalReason.VISIT_DONE: _("You have finished. Thank you!"),
    RefusalReason.CAP_REACHED: _("You have given as many answers as one person may in this task. Thank you!"),
    RefusalReason.DAILY_CAP_REACHED: _(
        "You have given as many answers as one person may in a day. Please come back tomorrow."
    ),
    RefusalReason.DAILY_TIME_REACHED: _(
        "You have worked as long as one person may in a day. Please come back tomorrow."
    ),
}

# The batch is not for this worker at all, rather than out of work for them.
NO_ACCESS_REASONS = frozenset(
    {RefusalReason.NOT_ADMITTED, RefusalReason.BLOCKED, RefusalReason.WITHDRAWN, RefusalReason.CHECK_FAILED}
)


@dataclass(frozen=True, slots=True)
class Grant:
    lease_id: int
    item: dict[str, Any]
    expires_at: datetime
    draft: dict[str, Any] | None
    answered: int
    # What the answer earns, in minor units.
    rate: int
    # What the reviewer asks for, if they returned the item.
    returned: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: RefusalReason
    answered: int
    # When asking again will help, where that is known.
    retry_at: datetime | None = None


_BY_WORKER_STATE: dict[str, RefusalReason] = {
    WorkerState.BLOCKED: RefusalReason.BLOCKED,
    WorkerState.WITHDRAWN: RefusalReason.WITHDRAWN,
}
_BY_BATCH_STATE: dict[str, RefusalReason] = {
    BatchState.DRAFT: RefusalReason.NOT_OPEN,
    BatchState.PAUSED: RefusalReason.PAUSED,
    BatchState.CLOSED: RefusalReason.CLOSED,
}

_TODAY = """
    SELECT s.day_answers, s.day_seconds, s.day_ends_at FROM crowd_seat s
    WHERE s.worker_id = %(worker)s AND s.day_ends_at > %(now)s
        AND (SELECT b.project_id FROM crowd_batch b WHERE b.id = s.batch_id) = %(project)s
"""


def end_of_day(moment: datetime, time_zone: str) -> datetime:
    zone = ZoneInfo(time_zone)
    return datetime.combine(moment.astimezone(zone).date() + timedelta(days=1), time(), zone)


def access_refusal(standing: WorkerStatus) -> Refusal | None:
    """Why the worker may not even keep the item in hand."""
    reason = _BY_WORKER_STATE.get(standing.worker_state, None if standing.admitted else RefusalReason.NOT_ADMITTED)
    return Refusal(reason, standing.answered) if reason else None


def claim_refusal(standing: WorkerStatus) -> Refusal | None:
    """Why the worker gets no new item now, however many are free."""
    if refusal := access_refusal(standing):
        return refusal
    reason = _cap_reason(standing, 0) or _BY_BATCH_STATE.get(standing.batch_state) or _prerequisite_reason(standing)
    return Refusal(reason, standing.answered) if reason else _daily_cap_refusal(standing, 0)


def late_submit_refusal(standing: WorkerStatus) -> Refusal | None:
    """An answer whose lease ran out must fit under the caps beside the item that the worker has taken since."""
    in_hand = int(standing.held_lease_id is not None)
    reason = RefusalReason.CLOSED if standing.batch_state == BatchState.CLOSED else _cap_reason(standing, in_hand)
    return access_refusal(standing) or (
        Refusal(reason, standing.answered) if reason else _daily_cap_refusal(standing, in_hand)
    )


def answers_allowed(standing: WorkerStatus) -> int | None:
    """How many more answers the caps leave room for, if any of them counts answers."""
    rooms = [limit - standing.answered for limit in (standing.quota, standing.max_answers) if limit is not None]
    if standing.max_answers_per_day is not None:
        rooms.append(standing.max_answers_per_day - _work_today(standing)[0])
    return max(min(rooms), 0) if rooms else None


def _cap_reason(standing: WorkerStatus, in_hand: int) -> RefusalReason | None:
    for limit, reason in (
        (standing.quota, RefusalReason.VISIT_DONE),
        (standing.max_answers, RefusalReason.CAP_REACHED),
    ):
        if limit is not None and standing.answered + in_hand >= limit:
            return reason
    return None


def _prerequisite_reason(standing: WorkerStatus) -> RefusalReason | None:
    if standing.paused:
        return RefusalReason.WORKER_PAUSED
    if standing.needs_consent:
        return RefusalReason.CONSENT_NEEDED
    if standing.onboarding_id is None:
        return None
    passed, attempts = sql.fetch_one(
        "SELECT passed, attempts FROM crowd_onboardingresult WHERE worker_id = %(worker)s AND onboarding_id = %(id)s",
        worker=standing.worker_id,
        id=standing.onboarding_id,
    ) or (False, 0)
    if passed:
        return None
    return RefusalReason.CHECK_FAILED if attempts >= CHECK_ATTEMPTS else RefusalReason.ONBOARDING_NEEDED


def _daily_cap_refusal(standing: WorkerStatus, in_hand: int) -> Refusal | None:
    if standing.max_answers_per_day is None and standing.max_minutes_per_day is None:
        return None
    answers, seconds, ends_at = _work_today(standing)
    if standing.max_answers_per_day is not None and answers + in_hand >= standing.max_answers_per_day:
        return Refusal(RefusalReason.DAILY_CAP_REACHED, standing.answered, ends_at)
    if standing.max_minutes_per_day is not None and seconds >= standing.max_minutes_per_day * 60:
        return Refusal(RefusalReason.DAILY_TIME_REACHED, standing.answered, ends_at)
    return None


def _work_today(standing: WorkerStatus) -> tuple[int, float, datetime | None]:
    """The worker's answers and seconds in the whole project today, and when the day ends."""
    seats = sql.fetch_all(_TODAY, worker=standing.worker_id, project=standing.project_id, now=timezone.now())
    ends_at = min((sql.as_aware(seat[2]) for seat in seats), default=None)
    return sum(seat[0] for seat in seats), sum(seat[1] for seat in seats), ends_at

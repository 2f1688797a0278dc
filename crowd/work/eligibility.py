"""Whether a worker may have an item: admission, blocks, pauses, consent, onboarding and caps.

Onboarding costs a query only where it is on, and a daily cap only once the worker may have reached it.
"""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import TextChoices
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from crowd import sql
from crowd.models import CHECK_ATTEMPTS, BatchState, WorkerState
from crowd.work.worker_status import WorkerStatus, read_worker_status
from projects.errors import Conflict


class RefusalReason(TextChoices):
    NOT_ADMITTED = "not_admitted", _("This task is only for selected workers, and you are not on its list.")
    NOT_OPEN = "not_open", _("This task has not opened yet.")
    PAUSED = "paused", _("This task is paused. It will carry on here when it reopens.")
    CLOSED = "closed", _("This task has closed. Thank you for your work.")
    TRY_AGAIN_LATER = "try_again_later", _("Nothing is free right now, but more may come. Try again later.")
    NEXT_INSTALMENT = (
        "next_instalment",
        _("This round is finished. More work is on its way, so please come back later."),
    )
    NO_WORK = "no_work", _("There is no more work for you in this task. Thank you!")
    BLOCKED = "blocked", _("You can no longer work here. What you have earned is shown under “Your record”.")
    WITHDRAWN = "withdrawn", _("You have withdrawn, so there is no more work for you.")
    WORKER_PAUSED = (
        "worker_paused",
        _("Your work is paused while we read your answers. This does not change what you have earned."),
    )
    CONSENT_NEEDED = "consent_needed", _("Please read the consent form before you start.")
    DECLARATION_NEEDED = "declaration_needed", _("Please confirm that you will work without AI before you start.")
    ONBOARDING_NEEDED = "onboarding_needed", _("Please go through the introduction before you start.")
    CHECK_FAILED = "check_failed", _("You did not pass the check in two attempts, so this task is not open to you.")
    VISIT_DONE = "visit_done", _("You have finished. Thank you!")
    CAP_REACHED = "cap_reached", _("You have given as many answers as one person may in this task. Thank you!")
    DAILY_CAP_REACHED = (
        "daily_cap_reached",
        _("You have given as many answers as one person may in a day. Please come back tomorrow."),
    )
    DAILY_TIME_REACHED = (
        "daily_time_reached",
        _("You have worked as long as one person may in a day. Please come back tomorrow."),
    )

    @property
    def message(self) -> str:
        return str(self.label)

    def as_conflict(self) -> Conflict:
        return Conflict(self, self.message)


_BUSY = _("Many people are working right now, so there is a short wait. Every answer that you sent is saved.")

# These mean that the batch is not for the worker at all, rather than out of work for them.
NO_ACCESS_REASONS = frozenset(
    {RefusalReason.NOT_ADMITTED, RefusalReason.BLOCKED, RefusalReason.WITHDRAWN, RefusalReason.CHECK_FAILED}
)
# A worker may decline what these ask for.
AGREEMENT_REASONS = (RefusalReason.CONSENT_NEEDED, RefusalReason.DECLARATION_NEEDED)


@dataclass(frozen=True, slots=True)
class Grant:
    """A claim that succeeded."""

    lease_id: int
    item: dict[str, Any]
    expires_at: datetime
    draft: dict[str, Any] | None
    answered: int
    # What the answer earns, in minor units.
    rate: int
    # What the reviewer asks for, if they returned the item.
    returned: dict[str, Any] | None = None
    # These two are set only for a batch that has set its own questions.
    wording: int = 0
    questions: list[dict[str, Any]] | None = None


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: RefusalReason
    answered: int
    # When asking again will help, where that is known.
    retry_at: datetime | None = None
    # The server is past capacity. To a script, that is one more cause to try again later.
    is_busy: bool = False

    @property
    def message(self) -> str:
        return str(_BUSY) if self.is_busy else self.reason.message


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


def access_refusal(status: WorkerStatus) -> Refusal | None:
    """Return why the worker may not even keep the item in hand, if they may not."""
    reason = _BY_WORKER_STATE.get(status.worker_state, None if status.admitted else RefusalReason.NOT_ADMITTED)
    return Refusal(reason, status.answered) if reason else None


def lock_admitted_worker(worker_id: int, batch_id: int) -> WorkerStatus:
    status = read_worker_status(worker_id, batch_id, lock=True)
    if refusal := access_refusal(status):
        raise refusal.reason.as_conflict()
    return status


def claim_refusal(status: WorkerStatus) -> Refusal | None:
    """Return why the worker gets no new item, however many are free."""
    if refusal := access_refusal(status):
        return refusal
    reason = _cap_reason(status, 0) or _BY_BATCH_STATE.get(status.batch_state) or _prerequisite_reason(status)
    if reason:
        return Refusal(reason, status.answered)
    return _daily_cap_refusal(status, 0) if status.may_be_at_daily_cap else None


def late_submit_refusal(status: WorkerStatus) -> Refusal | None:
    """Return why an expired lease's answer is refused. It must fit under the caps beside any item taken since."""
    if refusal := access_refusal(status):
        return refusal
    in_hand = int(status.held_lease_id is not None)
    reason = RefusalReason.CLOSED if status.batch_state == BatchState.CLOSED else _cap_reason(status, in_hand)
    return Refusal(reason, status.answered) if reason else _daily_cap_refusal(status, in_hand)


def answers_allowed(status: WorkerStatus) -> int | None:
    rooms = [limit - status.answered for limit in (status.quota, status.max_answers) if limit is not None]
    if status.max_answers_per_day is not None:
        answers_today, _seconds, _ends_at = _work_today(status)
        rooms.append(status.max_answers_per_day - answers_today)
    return max(min(rooms), 0) if rooms else None


def _cap_reason(status: WorkerStatus, in_hand: int) -> RefusalReason | None:
    if status.quota is not None and status.answered + in_hand >= status.quota:
        return RefusalReason.VISIT_DONE
    if status.max_answers is not None and status.answered + in_hand >= status.max_answers:
        return RefusalReason.CAP_REACHED
    return None


def _prerequisite_reason(status: WorkerStatus) -> RefusalReason | None:
    if status.paused:
        return RefusalReason.WORKER_PAUSED
    if status.needs_consent:
        return RefusalReason.CONSENT_NEEDED
    if status.needs_declaration:
        return RefusalReason.DECLARATION_NEEDED
    if status.onboarding_id is None:
        return None
    passed, attempts = sql.fetch_one(
        "SELECT passed, attempts FROM crowd_onboardingresult WHERE worker_id = %(worker)s AND onboarding_id = %(id)s",
        worker=status.worker_id,
        id=status.onboarding_id,
    ) or (False, 0)
    if passed:
        return None
    return RefusalReason.CHECK_FAILED if attempts >= CHECK_ATTEMPTS else RefusalReason.ONBOARDING_NEEDED


def _daily_cap_refusal(status: WorkerStatus, in_hand: int) -> Refusal | None:
    if status.max_answers_per_day is None and status.max_minutes_per_day is None:
        return None
    answers, seconds, ends_at = _work_today(status)
    if status.max_answers_per_day is not None and answers + in_hand >= status.max_answers_per_day:
        return Refusal(RefusalReason.DAILY_CAP_REACHED, status.answered, ends_at)
    if status.max_minutes_per_day is not None and seconds >= status.max_minutes_per_day * 60:
        return Refusal(RefusalReason.DAILY_TIME_REACHED, status.answered, ends_at)
    return None


def _work_today(status: WorkerStatus) -> tuple[int, float, datetime | None]:
    """Return the worker's answers and seconds in the whole project today, and when the day ends."""
    seats = sql.fetch_all(_TODAY, worker=status.worker_id, project=status.project_id, now=timezone.now())
    if not seats:
        return 0, 0, None
    answers, seconds, day_ends = zip(*seats, strict=True)
    return sum(answers), sum(seconds), min(map(sql.as_aware, day_ends))

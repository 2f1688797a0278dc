"""What can stand between a worker and a new item. Onboarding and daily caps cost a query only if they are on."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.utils import timezone

from crowd import sql
from crowd.models import BatchState, WorkerState
from crowd.models.gates import CHECK_ATTEMPTS
from crowd.work.outcomes import Reason, Refusal
from crowd.work.standing import Standing

_BY_WORKER_STATE: dict[str, Reason] = {WorkerState.BLOCKED: Reason.BLOCKED, WorkerState.WITHDRAWN: Reason.WITHDRAWN}
_BY_BATCH_STATE: dict[str, Reason] = {
    BatchState.DRAFT: Reason.NOT_OPEN,
    BatchState.PAUSED: Reason.PAUSED,
    BatchState.CLOSED: Reason.CLOSED,
}

_TODAY = """
    SELECT s.day_answers, s.day_seconds, s.day_ends_at FROM crowd_seat s
    WHERE s.worker_id = %(worker)s AND s.day_ends_at > %(now)s
        AND (SELECT b.project_id FROM crowd_batch b WHERE b.id = s.batch_id) = %(project)s
"""


def end_of_day(moment: datetime, time_zone: str) -> datetime:
    zone = ZoneInfo(time_zone)
    return datetime.combine(moment.astimezone(zone).date() + timedelta(days=1), time(), zone)


def shut_out(standing: Standing) -> Refusal | None:
    """Why the worker may not even keep the item in hand."""
    reason = _BY_WORKER_STATE.get(standing.worker_state, None if standing.admitted else Reason.NOT_ADMITTED)
    return Refusal(reason, standing.answered) if reason else None


def barrier(standing: Standing) -> Refusal | None:
    """Why the worker gets no new item now, however many are free."""
    if refusal := shut_out(standing):
        return refusal
    reason = _used_up(standing, 0) or _BY_BATCH_STATE.get(standing.batch_state) or _gate(standing)
    return Refusal(reason, standing.answered) if reason else _daily_cap(standing, 0)


def barrier_to_late_submit(standing: Standing) -> Refusal | None:
    """An answer whose lease ran out must fit under the caps beside the item that the worker has taken since."""
    in_hand = int(standing.held_lease_id is not None)
    reason = Reason.CLOSED if standing.batch_state == BatchState.CLOSED else _used_up(standing, in_hand)
    return shut_out(standing) or (Refusal(reason, standing.answered) if reason else _daily_cap(standing, in_hand))


def answers_allowed(standing: Standing) -> int | None:
    """How many more answers the caps leave room for, if any of them counts answers."""
    rooms = [limit - standing.answered for limit in (standing.quota, standing.max_answers) if limit is not None]
    if standing.max_answers_per_day is not None:
        rooms.append(standing.max_answers_per_day - _today(standing)[0])
    return max(min(rooms), 0) if rooms else None


def _used_up(standing: Standing, in_hand: int) -> Reason | None:
    for limit, reason in ((standing.quota, Reason.VISIT_DONE), (standing.max_answers, Reason.CAP_REACHED)):
        if limit is not None and standing.answered + in_hand >= limit:
            return reason
    return None


def _gate(standing: Standing) -> Reason | None:
    if standing.paused:
        return Reason.WORKER_PAUSED
    if standing.needs_consent:
        return Reason.CONSENT_NEEDED
    if standing.onboarding_id is None:
        return None
    passed, attempts = sql.fetch_one(
        "SELECT passed, attempts FROM crowd_onboardingresult WHERE worker_id = %(worker)s AND onboarding_id = %(id)s",
        worker=standing.worker_id,
        id=standing.onboarding_id,
    ) or (False, 0)
    if passed:
        return None
    return Reason.CHECK_FAILED if attempts >= CHECK_ATTEMPTS else Reason.ONBOARDING_NEEDED


def _daily_cap(standing: Standing, in_hand: int) -> Refusal | None:
    if standing.max_answers_per_day is None and standing.max_minutes_per_day is None:
        return None
    answers, seconds, ends_at = _today(standing)
    if standing.max_answers_per_day is not None and answers + in_hand >= standing.max_answers_per_day:
        return Refusal(Reason.DAILY_CAP_REACHED, standing.answered, ends_at)
    if standing.max_minutes_per_day is not None and seconds >= standing.max_minutes_per_day * 60:
        return Refusal(Reason.DAILY_TIME_REACHED, standing.answered, ends_at)
    return None


def _today(standing: Standing) -> tuple[int, float, datetime | None]:
    """The worker's answers and seconds in the whole project today, and when the day ends."""
    seats = sql.fetch_all(_TODAY, worker=standing.worker_id, project=standing.project_id, now=timezone.now())
    ends_at = min((sql.aware(seat[2]) for seat in seats), default=None)
    return sum(seat[0] for seat in seats), sum(seat[1] for seat in seats), ends_at

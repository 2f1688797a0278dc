"""Handing a worker their next item."""

import json
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from crowd import sql
from crowd.kinds import KINDS
from crowd.models import Answer, BatchState, Slot, SlotState, Worker
from crowd.screening import screen_new_answers
from crowd.work.expiry import expire_leases
from crowd.work.outcomes import Grant, Reason, Refusal
from crowd.work.standing import SLOT_SUITS_WORKER, Standing, lock_worker, read_standing

# A rewind reads every open slot behind the cursor, so a worker who keeps asking gets one only this often.
REWIND_INTERVAL = timedelta(seconds=30)

_REFUSED_STATES: dict[str, Reason] = {
    BatchState.DRAFT: Reason.NOT_OPEN,
    BatchState.PAUSED: Reason.PAUSED,
    BatchState.CLOSED: Reason.CLOSED,
}

_NEXT_SLOT = f"""
    SELECT s.id FROM crowd_slot s
    WHERE s.batch_id = %(batch)s AND s.state = %(state)s AND s.position > %(cursor)s AND {SLOT_SUITS_WORKER}
    ORDER BY s.position LIMIT 1
"""

_START_LEASE = """
    INSERT INTO crowd_lease (worker_id, item_id, batch_id, slot_id, state, draft, started_at, expires_at)
    VALUES (%(worker)s, %(item)s, %(batch)s, %(slot)s, 'active', '', %(now)s, %(expires_at)s)
    ON CONFLICT (item_id, worker_id) DO UPDATE SET batch_id = excluded.batch_id, slot_id = excluded.slot_id,
        state = 'active', started_at = excluded.started_at, expires_at = excluded.expires_at
    RETURNING id, draft
"""

_MOVE_CURSOR = """
    INSERT INTO crowd_seat (worker_id, batch_id, position, rewound_at, answered)
    VALUES (%(worker)s, %(batch)s, %(position)s, %(rewound_at)s, 0)
    ON CONFLICT (worker_id, batch_id) DO UPDATE SET position = excluded.position, rewound_at = excluded.rewound_at
"""


def claim(worker: Worker, batch_id: int) -> Grant | Refusal:
    """The lease that the worker already holds in the batch, else a new one, else why there is none."""
    standing, outcome = _try_to_claim(worker.pk, batch_id)
    if isinstance(outcome, Refusal) and outcome.reason in (Reason.NO_WORK, Reason.TRY_AGAIN_LATER):
        # Do the scheduler's chores now, so that work never waits for it or for the broker.
        found = expire_leases(batch_id)
        if standing.follows_id is not None:
            found += screen_new_answers(standing.project_id, max_chunks=1)
        if found:
            _, outcome = _try_to_claim(worker.pk, batch_id)
    return outcome


@transaction.atomic
def _try_to_claim(worker_id: int, batch_id: int) -> tuple[Standing, Grant | Refusal]:
    lock_worker(worker_id)
    standing = read_standing(worker_id, batch_id)
    if not standing.admitted:
        return standing, Refusal(Reason.NOT_ADMITTED, standing.answered)
    if standing.batch_state != BatchState.OPEN:
        return standing, Refusal(_REFUSED_STATES[standing.batch_state], standing.answered)
    now = timezone.now()
    return standing, _resume_lease(standing, now) or _start_lease(standing, now)


def _resume_lease(standing: Standing, now: datetime) -> Grant | None:
    if standing.held_lease_id is None:
        return None
    held = sql.fetch_one(
        f"SELECT item_id, expires_at, draft FROM crowd_lease WHERE id = %(id)s AND state = 'active' {sql.locking()}",
        id=standing.held_lease_id,
    )
    if held is None:
        return None
    item_id, expires_at, draft = held[0], sql.aware(held[1]), held[2]
    if expires_at <= now:
        expires_at = now + timedelta(seconds=standing.lease_seconds)
        sql.execute(
            "UPDATE crowd_lease SET expires_at = %(at)s WHERE id = %(id)s", at=expires_at, id=standing.held_lease_id
        )
    return _grant(standing, standing.held_lease_id, item_id, expires_at, draft)


def _start_lease(standing: Standing, now: datetime) -> Grant | Refusal:
    seat = {"worker": standing.worker_id, "batch": standing.batch_id}
    cursor, rewound_at = standing.cursor, standing.rewound_at
    slot = _take_slot(standing, cursor)
    if slot is None and cursor > 0 and (rewound_at is None or now - rewound_at >= REWIND_INTERVAL):
        cursor, rewound_at = 0, now
        slot = _take_slot(standing, cursor)
    if slot is None:
        if (standing.tail, rewound_at) != (standing.cursor, standing.rewound_at):
            sql.execute(_MOVE_CURSOR, position=standing.tail, rewound_at=rewound_at, **seat)
        reason = Reason.TRY_AGAIN_LATER if _more_may_come(standing, cursor) else Reason.NO_WORK
        return Refusal(reason, standing.answered)

    slot_id, item_id, position = slot
    expires_at = now + timedelta(seconds=standing.lease_seconds)
    lease_id, draft = sql.insert(_START_LEASE, item=item_id, slot=slot_id, now=now, expires_at=expires_at, **seat)
    sql.execute(_MOVE_CURSOR, position=position, rewound_at=rewound_at, **seat)
    return _grant(standing, lease_id, item_id, expires_at, draft)


def _take_slot(standing: Standing, cursor: int) -> tuple[int, ...] | None:
    return sql.fetch_one(
        f"""
        UPDATE crowd_slot SET state = 'leased' WHERE id = ({_NEXT_SLOT} {sql.locking("SKIP LOCKED")})
        RETURNING id, item_id, position
        """,
        batch=standing.batch_id,
        worker=standing.worker_id,
        state="open",
        cursor=cursor,
    )


def _more_may_come(standing: Standing, cursor: int) -> bool:
    # In the order in which work flows, so that nothing slips from an unchecked stage into a checked one.
    if standing.follows_id is not None:
        upstream = Slot.objects.filter(batch=standing.follows_id, state__in=[SlotState.OPEN, SlotState.LEASED])
        if upstream.exclude(batch__state=BatchState.CLOSED).exists():
            return True
        if Answer.objects.filter(project=standing.project_id, screened=False, batch=standing.follows_id).exists():
            return True
    # An open slot shows here when another claim has locked it but not yet committed.
    return any(
        sql.fetch_one(_NEXT_SLOT, batch=standing.batch_id, worker=standing.worker_id, state=state, cursor=after)
        for state, after in (("open", cursor), ("leased", 0))
    )


def _grant(standing: Standing, lease_id: int, item_id: int, expires_at: datetime, draft: str) -> Grant:
    item = {"id": item_id, **KINDS[standing.kind].present([item_id], standing.options)[item_id]}
    return Grant(lease_id, item, expires_at, json.loads(draft) if draft else None, standing.answered)

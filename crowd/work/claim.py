"""Handing a worker their next item."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from crowd import sql
from crowd.instalments import release_instalment
from crowd.kinds import KINDS
from crowd.models import Batch, Lease, Worker
from crowd.progress import may_yield_more
from crowd.screening import screen_new_answers
from crowd.slots import take_slot_of
from crowd.work.barriers import barrier, shut_out
from crowd.work.expiry import expire_leases
from crowd.work.outcomes import Grant, Reason, Refusal
from crowd.work.revising import resume_returned
from crowd.work.standing import SLOT_SUITS_WORKER, Standing, lock_worker, read_standing

# A rewind reads every open slot behind the cursor, so a worker who keeps asking gets one only this often.
REWIND_INTERVAL = timedelta(seconds=30)

_OUT_OF_WORK = (Reason.NO_WORK, Reason.TRY_AGAIN_LATER, Reason.NEXT_INSTALMENT)

_NEXT_SLOT = f"""
    SELECT s.id FROM crowd_slot s
    WHERE s.batch_id = %(batch)s AND s.state = %(state)s AND s.position > %(cursor)s AND {SLOT_SUITS_WORKER}
    ORDER BY s.position LIMIT 1
"""

# A revived lease never loses by a cut: its text was begun at the old rate, which another tab may still show.
_START_LEASE = """
    INSERT INTO crowd_lease (worker_id, item_id, batch_id, slot_id, state, draft, started_at, expires_at, rate)
    VALUES (%(worker)s, %(item)s, %(batch)s, %(slot)s, 'active', '', %(now)s, %(expires_at)s,
        (SELECT rate FROM crowd_batch WHERE id = %(batch)s))
    ON CONFLICT (item_id, worker_id) DO UPDATE SET batch_id = excluded.batch_id, slot_id = excluded.slot_id,
        state = 'active', started_at = excluded.started_at, expires_at = excluded.expires_at,
        rate = CASE WHEN crowd_lease.batch_id = excluded.batch_id AND crowd_lease.rate > excluded.rate
            THEN crowd_lease.rate ELSE excluded.rate END
    RETURNING id, draft, rate
"""

_MOVE_CURSOR = """
    INSERT INTO crowd_seat (worker_id, batch_id, position, rewound_at, answered)
    VALUES (%(worker)s, %(batch)s, %(position)s, %(rewound_at)s, 0)
    ON CONFLICT (worker_id, batch_id) DO UPDATE SET position = excluded.position, rewound_at = excluded.rewound_at
"""


@dataclass(frozen=True, slots=True)
class _Held:
    """A lease that a claim has started or found."""

    lease_id: int
    item_id: int
    expires_at: datetime
    draft: str
    rate: int
    returned: dict[str, Any] | None = None


def claim(worker: Worker, batch_id: int) -> Grant | Refusal:
    """The lease that the worker already holds in the batch, else a new one, else why there is none.

    An item that they left half written, by leaving or by undoing a skip, comes before any other new one.
    """
    standing, outcome = _try_to_claim(worker.pk, batch_id)
    if isinstance(outcome, Refusal) and outcome.reason in _OUT_OF_WORK:
        # Do the scheduler's chores now, so that work never waits for it or for the broker.
        found = expire_leases(batch_id)
        if standing.follows_id is not None:
            found += screen_new_answers(standing.project_id, max_chunks=1)
        if standing.in_instalments:
            found += release_instalment(batch_id)
        if found:
            standing, outcome = _try_to_claim(worker.pk, batch_id)
    return outcome if isinstance(outcome, Refusal) else _grant(standing, outcome)


@sql.prepared()
def _try_to_claim(worker_id: int, batch_id: int) -> tuple[Standing, _Held | Refusal]:
    lock_worker(worker_id)
    standing = read_standing(worker_id, batch_id)
    if refusal := shut_out(standing):
        return standing, refusal
    now = timezone.now()
    # Before the batch's state, so that a reload cannot take away the item in hand.
    if held := _resume_lease(standing, now):
        return standing, held
    if resumed := resume_returned(standing, now):
        lease, asked = resumed
        return standing, _Held(lease.pk, lease.item_id, lease.expires_at, lease.draft, lease.rate, asked)
    if refusal := barrier(standing):
        return standing, refusal
    return standing, _revive_draft(standing, now) or _lease_next_slot(standing, now)


def _resume_lease(standing: Standing, now: datetime) -> _Held | None:
    if standing.held_lease_id is None:
        return None
    held = sql.fetch_one(
        f"""
        SELECT item_id, expires_at, draft, rate FROM crowd_lease WHERE id = %(id)s AND state = 'active' {sql.locking()}
        """,
        id=standing.held_lease_id,
    )
    if held is None:
        return None
    item_id, expires_at, draft, rate = held[0], sql.aware(held[1]), held[2], held[3]
    if expires_at <= now:
        expires_at = now + timedelta(seconds=standing.lease_seconds)
        # As if the sweep had ended it and it were revived. The time away is not time worked.
        rate = max(rate, Batch.objects.values_list("rate", flat=True).get(pk=standing.batch_id))
        Lease.objects.filter(pk=standing.held_lease_id).update(started_at=now, expires_at=expires_at, rate=rate)
    return _Held(standing.held_lease_id, item_id, expires_at, draft, rate)


def _revive_draft(standing: Standing, now: datetime) -> _Held | None:
    item_id = standing.drafted_item_id
    if item_id is None or (slot_id := take_slot_of(standing.batch_id, item_id)) is None:
        return None
    return _start_lease(standing, slot_id, item_id, now)


def _lease_next_slot(standing: Standing, now: datetime) -> _Held | Refusal:
    cursor, rewound_at = standing.cursor, standing.rewound_at
    slot = _take_slot(standing, cursor)
    if slot is None and cursor > 0 and (rewound_at is None or now - rewound_at >= REWIND_INTERVAL):
        cursor, rewound_at = 0, now
        slot = _take_slot(standing, cursor)
    if slot is not None:
        slot_id, item_id, position = slot
        return _start_lease(standing, slot_id, item_id, now, position=position, rewound_at=rewound_at)

    # Asked in the order in which work flows, so that nothing slips from an unchecked stage into a checked one.
    upstream = standing.follows_id is not None and may_yield_more(standing.project_id, standing.follows_id)
    # An open slot shows here when another transaction has locked it; the cursor then stays behind it.
    contested = _has_slot(standing, "open", cursor)
    _move_cursor(standing, cursor if contested else standing.tail, rewound_at)
    if not contested and standing.in_instalments and _has_slot(standing, "scheduled", 0):
        due = Batch.objects.values_list("next_instalment_at", flat=True).get(pk=standing.batch_id)
        return Refusal(Reason.NEXT_INSTALMENT, standing.answered, due)
    later = upstream or contested or _has_slot(standing, "leased", 0)
    return Refusal(Reason.TRY_AGAIN_LATER if later else Reason.NO_WORK, standing.answered)


def _start_lease(standing: Standing, slot_id: int, item_id: int, now: datetime, **cursor: Any) -> _Held:
    """With a `position` and `rewound_at`, it also moves the cursor there."""
    expires_at = now + timedelta(seconds=standing.lease_seconds)
    ids = {"worker": standing.worker_id, "batch": standing.batch_id, "item": item_id, "slot": slot_id}
    writes = [_MOVE_CURSOR, _START_LEASE] if cursor else [_START_LEASE]
    ((lease_id, draft, rate),) = sql.together(*writes, now=now, expires_at=expires_at, **ids, **cursor)
    return _Held(lease_id, item_id, expires_at, draft, rate)


def _move_cursor(standing: Standing, position: int, rewound_at: datetime | None) -> None:
    if (position, rewound_at) != (standing.cursor, standing.rewound_at):
        ids = {"worker": standing.worker_id, "batch": standing.batch_id}
        sql.execute(_MOVE_CURSOR, position=position, rewound_at=rewound_at, **ids)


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


def _has_slot(standing: Standing, state: str, cursor: int) -> bool:
    ids = {"worker": standing.worker_id, "batch": standing.batch_id}
    return sql.fetch_one(_NEXT_SLOT, state=state, cursor=cursor, **ids) is not None


def _grant(standing: Standing, held: _Held) -> Grant:
    """Present the item. It runs after the claim's transaction, since reading a long dialog takes a while."""
    with sql.planned_once():
        item = {"id": held.item_id, **KINDS[standing.kind].present([held.item_id], standing.options)[held.item_id]}
    draft = json.loads(held.draft) if held.draft else None
    return Grant(held.lease_id, item, held.expires_at, draft, standing.answered, held.rate, held.returned)

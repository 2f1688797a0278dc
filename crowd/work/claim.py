"""Handing a worker their next item."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.utils import timezone

from crowd import sql
from crowd.batches.progress import may_continue_itself, may_yield_more
from crowd.batches.slots import end_leases, release_instalment, take_slot_of
from crowd.kinds import KINDS, JudgingKind
from crowd.models import Answer, Batch, Lease, LeaseState, Worker
from crowd.questions import read_questions
from crowd.work.eligibility import Grant, Refusal, RefusalReason, access_refusal, claim_refusal
from crowd.work.leases import expire_leases
from crowd.work.screening import screen_new_answers
from crowd.work.worker_status import SLOT_SUITS_WORKER, WorkerStatus, kind_allows, read_worker_status

# A rewind reads every open slot behind the cursor, so a worker who keeps asking gets one only this often.
REWIND_INTERVAL = timedelta(seconds=30)

# Asked before each new item is looked for. It gives the seconds to wait if the server is past capacity.
RetrySeconds = Callable[[], float | None]

_OUT_OF_WORK = (RefusalReason.NO_WORK, RefusalReason.TRY_AGAIN_LATER, RefusalReason.NEXT_INSTALMENT)

# A revived lease keeps a higher old rate: its text was begun at that rate, which another tab may still show.
_START_LEASE = """
    INSERT INTO crowd_lease (worker_id, item_id, batch_id, slot_id, state, draft, started_at, expires_at, wording, rate)
    VALUES (%(worker)s, %(item)s, %(batch)s, %(slot)s, 'active', '', %(now)s, %(expires_at)s, %(wording)s,
        (SELECT rate FROM crowd_batch WHERE id = %(batch)s))
    ON CONFLICT (item_id, worker_id) DO UPDATE SET batch_id = excluded.batch_id, slot_id = excluded.slot_id,
        state = 'active', started_at = excluded.started_at, expires_at = excluded.expires_at,
        wording = excluded.wording,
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
class _HeldLease:
    lease_id: int
    item_id: int
    expires_at: datetime
    draft: str
    rate: int
    returned: dict[str, Any] | None = None


@cache
def _next_slot(kind: str) -> str:
    return f"""
        SELECT s.id FROM crowd_slot s
        WHERE s.batch_id = %(batch)s AND s.state = %(state)s AND s.position > %(cursor)s AND {SLOT_SUITS_WORKER}
            {KINDS[kind].slot_condition}
        ORDER BY s.position LIMIT 1
    """


def claim(worker: Worker, batch_id: int, retry_seconds: RetrySeconds | None = None) -> Grant | Refusal:
    """Return the lease that the worker already holds in the batch, else a new one, else why there is none.

    An item that they left half written, by leaving or by undoing a skip, comes before any other new one.
    """
    status, outcome = _try_to_claim(worker.pk, batch_id, retry_seconds)
    if isinstance(outcome, Refusal) and outcome.reason in _OUT_OF_WORK and not outcome.is_busy:
        # Do the sweep's work now, so that a worker never waits for the scheduler or the broker.
        found = expire_leases(batch_id)
        if status.follows_id is not None or status.max_turns or isinstance(KINDS[status.kind], JudgingKind):
            found += screen_new_answers(status.project_id, max_chunks=1)
        if status.in_instalments:
            found += release_instalment(batch_id)
        if found:
            status, outcome = _try_to_claim(worker.pk, batch_id)
    return outcome if isinstance(outcome, Refusal) else _grant(status, outcome)


@sql.prepared_transaction()
def _try_to_claim(
    worker_id: int, batch_id: int, retry_seconds: RetrySeconds | None = None
) -> tuple[WorkerStatus, _HeldLease | Refusal]:
    status = read_worker_status(worker_id, batch_id, lock=True)
    if refusal := access_refusal(status):
        return status, refusal
    now = timezone.now()
    # This comes before the batch's state is checked, so that a reload cannot take away the item in hand.
    if held := _resume_lease(status, now) or _resume_returned(status, now):
        if status.wording:
            Lease.objects.filter(pk=held.lease_id).exclude(wording=status.wording).update(wording=status.wording)
        return status, held
    if refusal := claim_refusal(status):
        return status, refusal
    if held := _revive_draft(status, now):
        return status, held
    if retry_seconds and (seconds := retry_seconds()):
        due = now + timedelta(seconds=seconds)
        return status, Refusal(RefusalReason.TRY_AGAIN_LATER, status.answered, due, is_busy=True)
    return status, _lease_next_slot(status, now)


def _resume_lease(status: WorkerStatus, now: datetime) -> _HeldLease | None:
    if status.held_lease_id is None:
        return None
    held = sql.fetch_one(
        f"""
        SELECT item_id, expires_at, draft, rate FROM crowd_lease WHERE id = %(id)s AND state = 'active' {sql.row_lock()}
        """,
        id=status.held_lease_id,
    )
    if held is None:
        return None
    item_id, expires_at, draft, rate = held
    if not kind_allows(status, item_id):
        end_leases(status.batch_id, [status.held_lease_id], LeaseState.EXPIRED)
        return None
    expires_at = sql.as_aware(expires_at)
    if expires_at <= now:
        expires_at = now + timedelta(seconds=status.lease_seconds)
        # Treat the lease as if it had expired and been revived. The time away is not time worked.
        rate = max(rate, Batch.objects.values_list("rate", flat=True).get(pk=status.batch_id))
        Lease.objects.filter(pk=status.held_lease_id).update(started_at=now, expires_at=expires_at, rate=rate)
    return _HeldLease(status.held_lease_id, item_id, expires_at, draft, rate)


def _resume_returned(status: WorkerStatus, now: datetime) -> _HeldLease | None:
    """Resume the lease of an answer that a reviewer returned. Needs the worker's lock."""
    if status.returned_lease_id is None or status.must_agree:
        return None
    returned = Lease.objects.filter(pk=status.returned_lease_id, state=LeaseState.RETURNED)
    if not (lease := returned.select_for_update(no_key=True).first()):
        return None
    if lease.expires_at <= now:
        lease.started_at, lease.expires_at = now, now + timedelta(seconds=status.lease_seconds)
        lease.save(update_fields=["started_at", "expires_at"])
    review = Answer.objects.select_related("decision__review").get(lease=lease).decision.review
    request = {"review": review.pk, "feedback": review.feedback, "comments": review.comments}
    return _HeldLease(lease.pk, lease.item_id, lease.expires_at, lease.draft, lease.rate, request)


def _revive_draft(status: WorkerStatus, now: datetime) -> _HeldLease | None:
    item_id = status.drafted_item_id
    if item_id is None or not kind_allows(status, item_id):
        return None
    if (slot_id := take_slot_of(status.batch_id, item_id)) is None:
        return None
    return _start_lease(status, slot_id, item_id, now)


def _lease_next_slot(status: WorkerStatus, now: datetime) -> _HeldLease | Refusal:
    cursor, rewound_at = status.cursor, status.rewound_at
    if gold := KINDS[status.kind].take_gold_slot(status, lambda: _has_slot(status, "open", cursor)):
        return _start_lease(status, *gold, now, position=cursor, rewound_at=rewound_at)
    slot = _take_slot(status, cursor)
    if slot is None and cursor > 0 and (rewound_at is None or now - rewound_at >= REWIND_INTERVAL):
        cursor, rewound_at = 0, now
        slot = _take_slot(status, cursor)
    if slot is not None:
        slot_id, item_id, position = slot
        return _start_lease(status, slot_id, item_id, now, position=position, rewound_at=rewound_at)

    # The stages are checked in the order of work, so that nothing slips from an unchecked one into a checked one.
    upstream = status.follows_id is not None and may_yield_more(status.project_id, status.follows_id)
    upstream = upstream or may_continue_itself(status.project_id, status.batch_id, status.max_turns)
    if isinstance(kind := KINDS[status.kind], JudgingKind):
        upstream = kind.may_get_more(Batch.objects.get(pk=status.batch_id))
    # An open slot shows here when another transaction has locked it; the cursor then stays behind it.
    contested = _has_slot(status, "open", cursor)
    _move_cursor(status, cursor if contested else status.tail, rewound_at)
    if not contested and status.in_instalments and _has_slot(status, "scheduled", 0):
        due = Batch.objects.values_list("next_instalment_at", flat=True).get(pk=status.batch_id)
        return Refusal(RefusalReason.NEXT_INSTALMENT, status.answered, due)
    later = upstream or contested or _has_slot(status, "leased", 0)
    return Refusal(RefusalReason.TRY_AGAIN_LATER if later else RefusalReason.NO_WORK, status.answered)


def _start_lease(status: WorkerStatus, slot_id: int, item_id: int, now: datetime, **cursor: Any) -> _HeldLease:
    """Start or revive a lease, which ends the claim. Given a `position` and `rewound_at`, also move the cursor."""
    expires_at = now + timedelta(seconds=status.lease_seconds)
    ids = {"worker": status.worker_id, "batch": status.batch_id, "item": item_id, "slot": slot_id}
    writes = [_MOVE_CURSOR, _START_LEASE] if cursor else [_START_LEASE]
    terms = {"now": now, "expires_at": expires_at, "wording": status.wording}
    ((lease_id, draft, rate),) = sql.finish_with(*sql.together(*writes), **terms, **ids, **cursor)[-1]
    return _HeldLease(lease_id, item_id, expires_at, draft, rate)


def _move_cursor(status: WorkerStatus, position: int, rewound_at: datetime | None) -> None:
    if (position, rewound_at) != (status.cursor, status.rewound_at):
        ids = {"worker": status.worker_id, "batch": status.batch_id}
        sql.execute(_MOVE_CURSOR, position=position, rewound_at=rewound_at, **ids)


def _take_slot(status: WorkerStatus, cursor: int) -> tuple[int, ...] | None:
    return sql.fetch_one(
        f"""
        UPDATE crowd_slot SET state = 'leased' WHERE id = ({_next_slot(status.kind)} {sql.row_lock("SKIP LOCKED")})
        RETURNING id, item_id, position
        """,
        batch=status.batch_id,
        worker=status.worker_id,
        state="open",
        cursor=cursor,
    )


def _has_slot(status: WorkerStatus, state: str, cursor: int) -> bool:
    ids = {"worker": status.worker_id, "batch": status.batch_id}
    return sql.fetch_one(_next_slot(status.kind), state=state, cursor=cursor, **ids) is not None


def _grant(status: WorkerStatus, held: _HeldLease) -> Grant:
    """Present the item. It runs after the claim's transaction, since reading a long dialog takes a while."""
    with sql.planned_once():
        item = KINDS[status.kind].present_to(status.worker_id, held.item_id, status.options)
    draft = json.loads(held.draft) if held.draft else None
    grant = Grant(held.lease_id, item, held.expires_at, draft, status.answered, held.rate, held.returned)
    if not status.wording:
        return grant
    questions = read_questions(KINDS[status.kind], json.loads(status.questions_json or "null"))
    return replace(grant, wording=status.wording, questions=[question.to_json() for question in questions])

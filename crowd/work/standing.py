"""Everything about one worker in one batch that decides what they are offered, read in one query."""

import json
from dataclasses import dataclass
from datetime import datetime

from django.http import Http404

from crowd import sql

# Scalar subqueries, because a planner may turn NOT EXISTS into a join over the worker's whole history.
SLOT_SUITS_WORKER = """
    COALESCE((SELECT l.state FROM crowd_lease l WHERE l.item_id = s.item_id AND l.worker_id = %(worker)s), 'expired')
        = 'expired'
    AND COALESCE((SELECT i.author_id FROM crowd_item i WHERE i.id = s.item_id), 0) <> %(worker)s
"""

_STANDING = """
    SELECT b.project_id, b.kind, b.state, b.options, b.lease_seconds, b.last_position, b.follows_id,
        b.whitelist_id IS NULL OR EXISTS (
            SELECT 1 FROM crowd_whitelistmember m WHERE m.whitelist_id = b.whitelist_id AND m.worker_id = %(worker)s
        ),
        seat.position, seat.rewound_at, seat.answered,
        (SELECT l.id FROM crowd_lease l WHERE l.worker_id = %(worker)s AND l.batch_id = b.id AND l.state = 'active')
    FROM crowd_batch b
    LEFT JOIN crowd_seat seat ON seat.worker_id = %(worker)s AND seat.batch_id = b.id
    WHERE b.id = %(batch)s
"""


@dataclass(frozen=True, slots=True)
class Standing:
    worker_id: int
    batch_id: int
    project_id: int
    kind: str
    batch_state: str
    options: dict[str, bool]
    lease_seconds: int
    tail: int
    follows_id: int | None
    admitted: bool
    cursor: int
    rewound_at: datetime | None
    answered: int
    held_lease_id: int | None


def lock_worker(worker_id: int) -> None:
    """One worker's requests take turns, so that two tabs or a retry cannot race each other."""
    sql.fetch_one(f"SELECT 1 FROM crowd_worker WHERE id = %(worker)s {sql.locking()}", worker=worker_id)


def read_standing(worker_id: int, batch_id: int) -> Standing:
    row = sql.fetch_one(_STANDING, worker=worker_id, batch=batch_id)
    if row is None:
        raise Http404("There is no such batch.")
    project_id, kind, state, options, seconds, tail, follows_id, admitted, cursor, rewound_at, answered, held = row
    return Standing(
        worker_id=worker_id,
        batch_id=batch_id,
        project_id=project_id,
        kind=kind,
        batch_state=state,
        options=json.loads(options),
        lease_seconds=seconds,
        tail=tail,
        follows_id=follows_id,
        admitted=bool(admitted),
        cursor=cursor or 0,
        rewound_at=rewound_at and sql.aware(rewound_at),
        answered=answered or 0,
        held_lease_id=held,
    )


def count_items_left(standing: Standing, limit: int) -> int:
    """How many items the worker could still be offered, counting no further than `limit`."""
    rows = sql.fetch_all(
        f"""
        SELECT DISTINCT item_id FROM (
            SELECT s.item_id FROM crowd_slot s
            WHERE s.batch_id = %(batch)s AND s.state = 'open' AND s.position > %(cursor)s AND {SLOT_SUITS_WORKER}
            ORDER BY s.position
            LIMIT %(limit)s * (SELECT answers_per_item FROM crowd_batch WHERE id = %(batch)s)
        ) AS ahead
        """,
        batch=standing.batch_id,
        worker=standing.worker_id,
        cursor=standing.cursor,
        limit=limit,
    )
    return min(len(rows) + (standing.held_lease_id is not None), limit)

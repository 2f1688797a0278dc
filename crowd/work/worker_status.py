"""One worker's status in one batch, read in one query."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import Http404
from django.utils import timezone

from crowd import sql
from crowd.kinds import KINDS

# These are scalar subqueries, because a planner may turn NOT EXISTS into a join over the worker's whole history.
SLOT_SUITS_WORKER = """
    COALESCE((SELECT l.state FROM crowd_lease l WHERE l.item_id = s.item_id AND l.worker_id = %(worker)s), 'expired')
        = 'expired'
    AND ((
        SELECT CASE WHEN i.depth = 0 THEN COALESCE(i.author_id, 0) <> %(worker)s ELSE (
            SELECT MAX(CASE WHEN (SELECT a.worker_id FROM crowd_answer a WHERE a.id = t.answer_id) = %(worker)s
                THEN 1 END)
            FROM crowd_earlierturn t WHERE t.item_id = i.id
        ) IS NULL END
        FROM crowd_item i WHERE i.id = s.item_id
    ) OR (SELECT own.allow_own_turns FROM crowd_batch own WHERE own.id = s.batch_id))
"""

# The columns are in the order of WorkerStatus's fields.
# `crowd.access.batches_admitting` states the same rule of admission, for many batches.
# In an experiment, a worker's first seat fixes their arm. Adding 0 keeps the planner on the worker's index.
_WORKER_STATUS = """
    SELECT b.project_id, b.kind, b.state, b.options, b.lease_seconds, b.last_position, b.follows_id,
        CASE WHEN b.whitelist_id IS NULL THEN COALESCE(seat.entered, FALSE) OR COALESCE((
            SELECT sh.ended_at IS NULL OR sh.ended_at >= w.created_at FROM projects_sharing sh
            WHERE sh.project_id = b.project_id AND sh.staff_id = w.invited_by_id
        ), FALSE) OR (SELECT a.id FROM crowd_admission a WHERE a.worker_id = w.id AND a.batch_id = b.id) IS NOT NULL
        ELSE EXISTS (
            SELECT 1 FROM crowd_whitelistmember m WHERE m.whitelist_id = b.whitelist_id AND m.worker_id = w.id
        ) END AND (b.arm IS NULL OR b.arm = COALESCE((
            SELECT other.arm FROM crowd_seat taken JOIN crowd_batch other ON other.id = taken.batch_id
            WHERE taken.worker_id = w.id AND other.project_id = b.project_id AND other.experiment = b.experiment
            ORDER BY taken.id + 0 LIMIT 1
        ), b.arm)),
        COALESCE(seat.position, 0), seat.rewound_at, COALESCE(seat.answered, 0),
        (SELECT l.id FROM crowd_lease l WHERE l.worker_id = w.id AND l.batch_id = b.id AND l.state = 'active'),
        CASE WHEN w.state = 'active' AND (
            SELECT k.id FROM crowd_projectblock k WHERE k.worker_id = w.id AND k.project_id = b.project_id
        ) IS NOT NULL THEN 'blocked' ELSE w.state END,
        (SELECT paused_at IS NOT NULL FROM crowd_participant WHERE worker_id = w.id AND project_id = b.project_id),
        (
            SELECT (SELECT c.id FROM crowd_consent c WHERE c.worker_id = w.id AND c.text_id = t.id) IS NULL
            FROM crowd_consenttext t WHERE t.project_id = b.project_id ORDER BY t.version DESC LIMIT 1
        ),
        b.onboarding_id, b.max_answers_per_worker, b.max_answers_per_day, b.max_minutes_per_day, seat.quota,
        b.instalment_items IS NOT NULL,
        (SELECT MIN(l.id) FROM crowd_lease l WHERE l.worker_id = w.id AND l.batch_id = b.id AND l.state = 'returned'),
        (
            SELECT l.item_id FROM crowd_lease l
            WHERE l.worker_id = w.id AND l.batch_id = b.id AND l.state = 'expired' AND l.draft <> '' AND (
                SELECT MAX(CASE WHEN s.state = 'open' AND s.batch_id = l.batch_id THEN 1 END)
                FROM crowd_slot s WHERE s.item_id = l.item_id
            ) = 1
            ORDER BY l.expires_at DESC LIMIT 1
        ),
        b.wording, b.questions, b.max_turns,
        CASE WHEN b.ask_declaration THEN (
            SELECT d.id FROM crowd_declaration d WHERE d.worker_id = w.id AND d.batch_id = b.id
        ) IS NULL END,
        CASE WHEN COALESCE(b.max_answers_per_day, b.max_minutes_per_day) IS NOT NULL THEN (
            SELECT SUM(today.day_answers) >= b.max_answers_per_day
                OR SUM(today.day_seconds) / 60 >= b.max_minutes_per_day
            FROM crowd_seat today WHERE today.worker_id = w.id AND today.day_ends_at > %(now)s
        ) END
    FROM crowd_batch b
    JOIN crowd_worker w ON w.id = %(worker)s
    LEFT JOIN crowd_seat seat ON seat.worker_id = w.id AND seat.batch_id = b.id
    WHERE b.id = %(batch)s
"""


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    worker_id: int
    batch_id: int
    project_id: int
    kind: str
    batch_state: str
    options: dict[str, bool]
    lease_seconds: int
    # The position of the batch's last slot.
    tail: int
    follows_id: int | None
    admitted: bool
    cursor: int
    rewound_at: datetime | None
    answered: int
    held_lease_id: int | None
    worker_state: str
    paused: bool
    needs_consent: bool
    onboarding_id: int | None
    max_answers: int | None
    max_answers_per_day: int | None
    max_minutes_per_day: int | None
    quota: int | None
    in_instalments: bool
    returned_lease_id: int | None = None
    # The latest item that they left half written, of those that are still free.
    drafted_item_id: int | None = None
    wording: int = 0
    questions_json: str | None = None
    max_turns: int | None = None
    needs_declaration: bool = False
    # Their work today reaches one of the batch's daily caps, if that in other projects is counted too.
    may_be_at_daily_cap: bool = False

    @property
    def must_agree(self) -> bool:
        return self.needs_consent or self.needs_declaration

    @property
    def has_work_in_hand(self) -> bool:
        """Return whether the worker has an item to finish or revise, which they may even past a cap or a pause."""
        return bool(self.held_lease_id or (self.returned_lease_id and not self.must_agree))


def worker_lock() -> str:
    """Return the statement that makes one worker's requests take turns, so that two tabs or a retry cannot race."""
    return f"SELECT {sql.planner_settings()} FROM crowd_worker WHERE id = %(worker)s {sql.row_lock()}"


def lock_worker(worker_id: int) -> None:
    sql.execute(worker_lock(), worker=worker_id)


def read_worker_status(worker_id: int, batch_id: int, lock: bool = False) -> WorkerStatus:
    """Read a worker's status, with `lock` after taking their lock."""
    statements = (worker_lock(), _WORKER_STATUS) if lock else (_WORKER_STATUS,)
    rows = sql.fetch_each(*statements, worker=worker_id, batch=batch_id, now=timezone.now())[-1]
    if not rows:
        raise Http404("There is no such batch.")
    values: dict[str, Any] = dict(zip(WorkerStatus.__slots__, (worker_id, batch_id, *rows[0]), strict=True))
    values["options"] = json.loads(values["options"])
    if values["rewound_at"]:
        values["rewound_at"] = sql.as_aware(values["rewound_at"])
    for name in ("admitted", "paused", "needs_consent", "needs_declaration", "in_instalments", "may_be_at_daily_cap"):
        values[name] = bool(values[name])
    return WorkerStatus(*values.values())


def kind_allows(status: WorkerStatus, item_id: int) -> bool:
    """Return whether the kind still lets a worker have an item that they left. They may have seen too much since."""
    if not (condition := KINDS[status.kind].slot_condition):
        return True
    query = f"SELECT 1 FROM crowd_slot s WHERE s.item_id = %(item)s {condition} LIMIT 1"
    return sql.fetch_one(query, item=item_id, worker=status.worker_id) is not None


def count_items_left(status: WorkerStatus, limit: int) -> int:
    rows = sql.fetch_all(
        f"""
        SELECT DISTINCT item_id FROM (
            SELECT s.item_id FROM crowd_slot s
            WHERE s.batch_id = %(batch)s AND s.state = 'open' AND s.position > %(cursor)s AND {SLOT_SUITS_WORKER}
                {KINDS[status.kind].slot_condition}
            ORDER BY s.position
            LIMIT %(limit)s * (SELECT answers_per_item FROM crowd_batch WHERE id = %(batch)s)
        ) AS ahead
        """,
        batch=status.batch_id,
        worker=status.worker_id,
        cursor=status.cursor,
        limit=limit,
    )
    return min(len(rows) + bool(status.held_lease_id) + bool(status.returned_lease_id), limit)

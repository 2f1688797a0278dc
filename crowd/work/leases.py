"""Reading and locking a worker's own lease, and keeping its draft."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd import sql
from crowd.models import Lease, LeaseState, Worker
from crowd.work.barriers import shut_out
from crowd.work.revising import keep_unwanted_revision
from crowd.work.standing import lock_worker, read_standing
from projects.errors import Conflict, invalid

MAX_DRAFT_BYTES = 200_000
MAX_FLAG_LENGTH = 500


@dataclass(frozen=True, slots=True)
class OwnLease:
    id: int
    state: str
    slot_id: int | None
    item_id: int
    batch_id: int
    project_id: int
    kind: str
    seconds: int
    started_at: datetime
    expires_at: datetime
    hold_for_review: bool
    rate: int
    currency: str
    time_zone: str


def lock_own_lease(worker: Worker, lease_id: int) -> OwnLease:
    lock_worker(worker.pk)
    row = sql.fetch_one(
        f"""
        SELECT l.id, l.state, l.slot_id, l.item_id, l.batch_id, b.project_id, b.kind, b.lease_seconds,
            l.started_at, l.expires_at, b.hold_for_review, l.rate, p.currency, p.time_zone
        FROM crowd_lease l JOIN crowd_batch b ON b.id = l.batch_id JOIN projects_project p ON p.id = b.project_id
        WHERE l.id = %(lease)s AND l.worker_id = %(worker)s {sql.locking("OF l")}
        """,
        lease=lease_id,
        worker=worker.pk,
    )
    if row is None:
        raise Http404("You have no such lease.")
    return OwnLease(*row)


def refuse_skipped(state: str) -> None:
    if state == LeaseState.SKIPPED:
        raise Conflict("skipped", _("You skipped this item, so it can no longer be answered."))


def refuse_unwanted_revision(lease_id: int, draft: str) -> None:
    """Call it outside a transaction, since the refusal would roll back the draft that it keeps."""
    if len(draft) <= MAX_DRAFT_BYTES and keep_unwanted_revision(lease_id, draft):
        raise Conflict("submitted", _("This no longer needs revising, so your revision was not submitted."))


def save_draft(worker: Worker, lease_id: int, draft: Any) -> datetime | None:
    """Keep unfinished text. Typing shows that the worker is there, so it renews an active lease; returns its end."""
    text = json.dumps(draft)
    if not isinstance(draft, dict) or len(text) > MAX_DRAFT_BYTES:
        raise invalid("draft", f"Send an object of at most {MAX_DRAFT_BYTES} bytes.")
    with transaction.atomic():
        lease = lock_own_lease(worker, lease_id)
        refuse_skipped(lease.state)
        if lease.state != LeaseState.SUBMITTED:
            return _store_draft(worker, lease, text)
    refuse_unwanted_revision(lease_id, text)
    raise Conflict("submitted", _("You already finished this item, perhaps in another tab."))


def _store_draft(worker: Worker, lease: OwnLease, text: str) -> datetime | None:
    if lease.state == LeaseState.EXPIRED or shut_out(read_standing(worker.pk, lease.batch_id)):
        Lease.objects.filter(pk=lease.id).update(draft=text)
        return None
    expires_at = timezone.now() + timedelta(seconds=lease.seconds)
    Lease.objects.filter(pk=lease.id).update(draft=text, expires_at=expires_at)
    return expires_at


def item_of(worker: Worker, lease_id: int) -> tuple[str, int]:
    """The kind and id of an item that this worker was given and has not skipped."""
    kind, item_id, state = read_own_lease(worker, lease_id)
    if state == LeaseState.SKIPPED:
        raise Http404("You have no such lease.")
    return kind, item_id


def read_own_lease(worker: Worker, lease_id: int) -> tuple[str, int, str]:
    """The lease's kind, item and state, read without a lock."""
    row = sql.fetch_one(
        """
        SELECT (SELECT kind FROM crowd_item i WHERE i.id = l.item_id), l.item_id, l.state FROM crowd_lease l
        WHERE l.id = %(lease)s AND l.worker_id = %(worker)s
        """,
        lease=lease_id,
        worker=worker.pk,
    )
    if row is None:
        raise Http404("You have no such lease.")
    return row[0], row[1], row[2]

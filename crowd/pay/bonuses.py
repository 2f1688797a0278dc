"""Bonuses and corrections that an admin gives.

Each request carries a key. Its audit row keeps the key, and is looked up under the project's lock, so a request that
arrives twice adds its entries once.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from crowd.access import blocked_in, require_seen_workers
from crowd.models import Batch, EntryKind, LedgerEntry, Worker, WorkerState
from crowd.models.pay import MAX_NOTE_LENGTH
from formats.money import format_money
from formats.text import is_storable
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import AuditEvent, Project, Staff, audit

MAX_AMOUNT = 100_000_000
MAX_KEY_LENGTH = 100
MAX_WORKERS = 10_000
REPEAT_WINDOW = timedelta(days=1)

_AUDIT_ACTION = "pay.adjust"


@dataclass(frozen=True)
class AdjustmentResult:
    entry_ids: list[int]
    # The key had been used before, and these are the entries of that time.
    duplicate: bool


@dataclass(frozen=True)
class AdjustmentPreview:
    worker_ids: list[int]
    amount: int
    currency: str
    # How many of the workers were given the same amount, of the same kind, within `REPEAT_WINDOW`.
    repeats: int

    @property
    def total(self) -> int:
        return self.amount * len(self.worker_ids)

    def facts(self) -> Facts:
        repeats = {"Workers who were already given this in the last day": self.repeats} if self.repeats else {}
        return {
            "Workers": len(self.worker_ids),
            "Which workers": self.worker_ids,
            "For each": format_money(self.amount, self.currency),
            "In all": format_money(self.total, self.currency),
            **repeats,
        }


def preview_adjustment(
    actor: Staff,
    project: Project,
    kind: str,
    workers: Collection[int] | None,
    amount: int,
    note: str = "",
    batch: Batch | None = None,
) -> AdjustmentPreview:
    _check_values(project, kind, amount, note, batch)
    worker_ids = _active_workers(batch) if workers is None else sorted(set(workers))
    _check_workers(actor, worker_ids, amount)
    same = project.ledger.filter(worker__in=worker_ids, kind=kind, answer=None, amount=amount)
    recent = same.filter(created_at__gte=timezone.now() - REPEAT_WINDOW)
    return AdjustmentPreview(worker_ids, amount, project.currency, recent.values("worker").distinct().count())


@transaction.atomic
def add_adjustment(
    actor: Staff,
    project: Project,
    kind: str,
    workers: Collection[int] | None,
    amount: int,
    key: str,
    note: str = "",
    batch: Batch | None = None,
    etag: str | None = None,
) -> AdjustmentResult:
    """Add a bonus, or a correction of either sign, of the same amount for each worker.

    With a batch, it counts towards that batch's cost and wage. If `workers` is None, it is for each active worker
    who has answered in the batch. `etag` is that of the preview's facts.
    """
    if not 0 < len(key) <= MAX_KEY_LENGTH or not is_storable(key):
        raise invalid("key", f"Give a text of 1 to {MAX_KEY_LENGTH} characters.")
    project = lock_project(project.pk)
    shared = {"kind": str(kind), "amount": amount, "note": note, "batch_id": batch and batch.pk}
    request = {**shared, "workers": None if workers is None else sorted(set(workers))}
    # Without a prefix, SQLite would compare a key such as 123 or null as JSON, not as text.
    key = f"key:{key}"
    if earlier := AuditEvent.objects.filter(project=project, action=_AUDIT_ACTION, detail__key=key).first():
        if earlier.detail["request"] != request:
            raise Conflict("key_used", "This key was used for another bonus or correction. Choose a new one.")
        return AdjustmentResult(earlier.detail["entries"], duplicate=True)
    # This comes after the key, so that a repeat is recognised even if more people have answered since.
    preview = preview_adjustment(actor, project, kind, workers, amount, note, batch)
    require_etag(etag, preview.facts())
    # An erasure holds the worker's row while it asks what is owed, so one of the two sees the other.
    recipients = Worker.objects.filter(pk__in=preview.worker_ids).order_by("pk")
    list(recipients.select_for_update(no_key=True).values_list("pk"))
    _refuse_erased(preview.worker_ids, amount)
    entries = LedgerEntry.objects.bulk_create(
        LedgerEntry(project=project, worker_id=worker_id, currency=project.currency, created_by=actor, **shared)
        for worker_id in preview.worker_ids
    )
    entry_ids = [entry.pk for entry in entries]
    audit(actor, _AUDIT_ACTION, project, key=key, request=request, entries=entry_ids)
    return AdjustmentResult(entry_ids, duplicate=False)


def _active_workers(batch: Batch | None) -> list[int]:
    if batch is None:
        raise invalid("batch", "Choose the batch whose workers are to get it.")
    seats = batch.seat_set.filter(answered__gt=0, worker__state=WorkerState.ACTIVE)
    seats = seats.exclude(worker__in=blocked_in(batch.project_id)).order_by("worker")
    if not (worker_ids := list(seats.values_list("worker", flat=True))):
        raise invalid("batch", "No active worker has answered in this batch.")
    return worker_ids


def _check_values(project: Project, kind: str, amount: int, note: str, batch: Batch | None) -> None:
    if kind == EntryKind.BONUS and amount <= 0:
        raise invalid("amount", "A bonus is more than zero. To take money back, add a correction.")
    if amount == 0:
        raise invalid("amount", "Give an amount above zero to add money, or below zero to take it back.")
    if kind == EntryKind.CORRECTION and not note.strip():
        raise invalid("note", "Say what this corrects. The worker sees it.")
    if abs(amount) > MAX_AMOUNT:
        raise invalid("amount", f"One entry is at most {format_money(MAX_AMOUNT, project.currency)}.")
    if len(note) > MAX_NOTE_LENGTH or not is_storable(note):
        raise invalid("note", f"Write plain text of at most {MAX_NOTE_LENGTH} characters.")
    if batch is not None and batch.project_id != project.pk:
        raise invalid("batch", "Choose a batch of this project.")


def _check_workers(actor: Staff, worker_ids: list[int], amount: int) -> None:
    if not 0 < len(worker_ids) <= MAX_WORKERS:
        raise invalid("workers", f"Choose from 1 to {MAX_WORKERS:,} workers.")
    require_seen_workers(actor, worker_ids, "Nothing was added.")
    _refuse_erased(worker_ids, amount)


def _refuse_erased(worker_ids: list[int], amount: int) -> None:
    """Refuse to add to the pay of an erased worker. What they are owed can only be written off."""
    erased = Worker.objects.filter(pk__in=worker_ids, erased_at__isnull=False).order_by("pk")
    if amount > 0 and (erased_ids := ", ".join(str(worker.pk) for worker in erased[:10])):
        raise invalid("workers", f"Worker {erased_ids} withdrew and cannot be reached. Nothing was added.")

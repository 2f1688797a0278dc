"""Bonuses and corrections that an admin gives.

Each request carries a key. Its audit row keeps the key, and is looked up under the project's lock, so a request that
arrives twice adds its entries once.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction

from crowd.models import Batch, EntryKind, LedgerEntry, Worker, WorkerState
from formats.money import format_money
from formats.text import is_storable
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import Conflict, invalid
from projects.models import AuditEvent, Project, Staff

MAX_AMOUNT = 100_000_000
MAX_NOTE_LENGTH = 300
MAX_KEY_LENGTH = 100
MOST_WORKERS = 10_000

_ACTION = "pay.adjust"


@dataclass(frozen=True)
class Adjustment:
    entry_ids: list[int]
    # The key had been used before, and these are the entries of that time.
    duplicate: bool


def give_bonus(
    actor: Staff,
    project: Project,
    workers: Collection[int] | None,
    amount: int,
    key: str,
    note: str = "",
    batch: Batch | None = None,
) -> Adjustment:
    """The same amount to each worker. With a batch, it counts towards that batch's cost and wage.

    If `workers` is None, to each active worker who has answered in the batch.
    """
    if amount <= 0:
        raise invalid("amount", "A bonus is more than zero. To take money back, add a correction.")
    return _adjust(actor, project, EntryKind.BONUS, workers, amount, key, note, batch)


def add_correction(
    actor: Staff,
    project: Project,
    workers: Collection[int] | None,
    amount: int,
    key: str,
    note: str = "",
    batch: Batch | None = None,
) -> Adjustment:
    """Like a bonus, but of either sign, and with a reason."""
    if amount == 0:
        raise invalid("amount", "Give an amount above zero to add money, or below zero to take it back.")
    if not note.strip():
        raise invalid("note", "Say what this corrects. The worker sees it.")
    return _adjust(actor, project, EntryKind.CORRECTION, workers, amount, key, note, batch)


@transaction.atomic
def _adjust(
    actor: Staff,
    project: Project,
    kind: EntryKind,
    workers: Collection[int] | None,
    amount: int,
    key: str,
    note: str,
    batch: Batch | None,
) -> Adjustment:
    project, worker_ids = lock_project(project.pk), None if workers is None else sorted(set(workers))
    _check_values(project, amount, key, note, batch)
    shared = {"kind": kind.value, "amount": amount, "note": note, "batch_id": batch and batch.pk}
    # With a prefix, as SQLite would compare a key such as 123 or null as JSON, not as text.
    request, key = {**shared, "workers": worker_ids}, f"key:{key}"
    if earlier := AuditEvent.objects.filter(project=project, action=_ACTION, detail__key=key).first():
        if earlier.detail["request"] != request:
            raise Conflict("key_used", "This key was used for another bonus or correction. Choose a new one.")
        return Adjustment(earlier.detail["entries"], duplicate=True)
    # Only now, so that a repeat is known for one even if more people have answered since.
    if worker_ids is None:
        worker_ids = _active_workers(batch)
    _check_workers(worker_ids, kind)
    entries = LedgerEntry.objects.bulk_create(
        LedgerEntry(project=project, worker_id=worker_id, currency=project.currency, created_by=actor, **shared)
        for worker_id in worker_ids
    )
    entry_ids = [entry.pk for entry in entries]
    audit(actor, _ACTION, project, key=key, request=request, entries=entry_ids)
    return Adjustment(entry_ids, duplicate=False)


def _active_workers(batch: Batch | None) -> list[int]:
    if batch is None:
        raise invalid("batch", "Choose the batch whose workers are to get it.")
    seats = batch.seat_set.filter(answered__gt=0, worker__state=WorkerState.ACTIVE).order_by("worker")
    if not (worker_ids := list(seats.values_list("worker", flat=True))):
        raise invalid("batch", "No active worker has answered in this batch.")
    return worker_ids


def _check_values(project: Project, amount: int, key: str, note: str, batch: Batch | None) -> None:
    if abs(amount) > MAX_AMOUNT:
        raise invalid("amount", f"One entry is at most {format_money(MAX_AMOUNT, project.currency)}.")
    if not 0 < len(key) <= MAX_KEY_LENGTH or not is_storable(key):
        raise invalid("key", f"Give a text of 1 to {MAX_KEY_LENGTH} characters.")
    if len(note) > MAX_NOTE_LENGTH or not is_storable(note):
        raise invalid("note", f"Write plain text of at most {MAX_NOTE_LENGTH} characters.")
    if batch is not None and batch.project_id != project.pk:
        raise invalid("batch", "Choose a batch of this project.")


def _check_workers(worker_ids: list[int], kind: EntryKind) -> None:
    if not 0 < len(worker_ids) <= MOST_WORKERS:
        raise invalid("workers", f"Choose from 1 to {MOST_WORKERS:,} workers.")
    erased_at = dict(Worker.objects.filter(pk__in=worker_ids).values_list("pk", "erased_at"))
    if unknown := [str(one) for one in worker_ids if one not in erased_at]:
        raise invalid("workers", f"No worker has the id {', '.join(unknown[:10])}. Nothing was added.")
    if kind == EntryKind.BONUS and (gone := [str(one) for one in worker_ids if erased_at[one]]):
        raise invalid("workers", f"Worker {', '.join(gone[:10])} withdrew and cannot be reached. Nothing was added.")

"""Whether the workers whom a batch admits can give all the answers that it still wants."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Q

from crowd.access import blocked_in, invited_to
from crowd.dashboard.remaining import Remaining
from crowd.filling import free_items_of
from crowd.models import Batch, BatchState, Item, Lease, LeaseState, OnboardingResult, SlotState, Worker, WorkerState
from crowd.models.gates import CHECK_ATTEMPTS
from crowd.progress import BatchProgress

# Slots that nobody can take gather at the head of the queue, so its first ones tell of the rest.
_SLOTS_LOOKED_AT = 200

# Each says whether newcomers can enter the batch by themselves, so that more may come at any time.
OPEN_ENTRANCES: list[Callable[[Batch], bool]] = []


@dataclass(frozen=True)
class Shortage:
    workers: int
    cause: str


def shortage_of(batch: Batch, progress: BatchProgress, remaining: Remaining) -> Shortage | None:
    """Return why the batch cannot finish without more workers, or None if nothing shows that."""
    wanted = remaining.answers - progress.leased
    if batch.state == BatchState.CLOSED or wanted <= 0:
        return None
    if batch.whitelist_id is None and any(lets_in(batch) for lets_in in OPEN_ENTRANCES):
        return None
    workers = _working(batch)
    if len(workers) < batch.answers_per_item and (remaining.upstream or batch.state == BatchState.DRAFT):
        return Shortage(len(workers), f"each item needs {batch.answers_per_item}" if workers else "someone must answer")
    if (room := _room_under_cap(batch, workers)) is not None and room < wanted:
        return Shortage(len(workers), f"their cap leaves room for {room:,} of the {wanted:,} answers still wanted")
    if _has_stuck_item(batch, progress, workers):
        return Shortage(len(workers), "some items need a worker who has not written, answered or skipped them")
    return None


def _working(batch: Batch) -> set[int]:
    entered = Q(pk__in=batch.seat_set.filter(entered=True).values("worker"))
    admitted = Q(whitelists=batch.whitelist_id) if batch.whitelist_id else invited_to(batch) | entered
    results = OnboardingResult.objects.filter(onboarding=batch.onboarding_id or 0)
    failed = results.filter(passed=False, attempts__gte=CHECK_ATTEMPTS).values("worker")
    paused = batch.project.participants.filter(paused_at__isnull=False).values("worker")
    workers = Worker.objects.filter(admitted, state=WorkerState.ACTIVE).exclude(pk__in=blocked_in(batch.project_id))
    return set(workers.exclude(pk__in=paused).exclude(pk__in=failed).values_list("pk", flat=True))


def _room_under_cap(batch: Batch, workers: set[int]) -> int | None:
    if batch.max_answers_per_worker is None:
        return None
    answered = dict(batch.seat_set.values_list("worker", "answered"))
    return sum(max(batch.max_answers_per_worker - answered.get(worker, 0), 0) for worker in workers)


def _has_stuck_item(batch: Batch, progress: BatchProgress, workers: set[int]) -> bool:
    if batch.state == BatchState.DRAFT:
        items = free_items_of(batch).order_by("id").values_list("pk", flat=True)
        wanted = dict.fromkeys(
            items[: min(_SLOTS_LOOKED_AT, batch.max_items or _SLOTS_LOOKED_AT)], batch.answers_per_item
        )
    else:
        # Later instalments matter only once nothing is on offer.
        slots = batch.slots.filter(state=SlotState.OPEN if progress.open else SlotState.SCHEDULED).order_by("position")
        wanted = Counter(slots.values_list("item", flat=True)[:_SLOTS_LOOKED_AT])
    leases = Lease.objects.filter(item__in=list(wanted)).exclude(state=LeaseState.EXPIRED)
    authors = Item.objects.filter(pk__in=list(wanted)).values_list("pk", "author")
    barred: dict[int, set[int | None]] = defaultdict(set)
    for item_id, worker_id in leases.values_list("item", "worker").union(authors, all=True):
        barred[item_id].add(worker_id)
    return any(count > len(workers) - len(barred[item_id] & workers) for item_id, count in wanted.items())

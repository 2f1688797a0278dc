"""Payouts that the admin pays from a file. A marketplace settles its own."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Q, Sum

from crowd.identities import IDENTITY_SOURCES
from crowd.models import Batch, Payout, PayoutShare, Worker
from crowd.pay import payouts
from crowd.reservations import unreserved
from formats.money import to_major
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Project, Staff

# A payout file's last columns, by name. Each gives its cells by worker, for a project's id and these workers' ids.
EXTRA_COLUMNS: dict[str, Callable[[int, Collection[int]], dict[int, str]]] = {}


@dataclass(frozen=True)
class Selection:
    """What a payout takes. By default: all that is payable to workers who can still be reached."""

    batches: Collection[Batch] = ()
    workers: Collection[int] = ()
    minimum: int | None = None
    include_erased: bool = False


@dataclass(frozen=True)
class Payment:
    worker: Worker
    amount: int


@dataclass(frozen=True)
class Preview:
    payments: list[Payment]
    # Selected, but not paid this time.
    below_minimum: int
    owed_to_erased: int

    @property
    def total(self) -> int:
        return sum(payment.amount for payment in self.payments)


def preview_payout(project: Project, selection: Selection) -> Preview:
    return _preview(project, selection, _selected_entries(project, selection))


@transaction.atomic
def create_file_payout(actor: Staff, project: Project, selection: Selection) -> Payout:
    lock_project(project.pk)
    only = _selected_entries(project, selection)
    preview = _preview(project, selection, only)
    if not preview.payments and (preview.below_minimum or preview.owed_to_erased):
        raise Conflict("nothing_owed", "All that is payable is below the minimum, or owed to workers who withdrew.")
    return payouts.create_payout(actor, project, only & Q(worker__in=[one.worker.pk for one in preview.payments]))


def _selected_entries(project: Project, selection: Selection) -> Q:
    if any(batch.project_id != project.pk for batch in selection.batches):
        raise invalid("batches", "Choose batches of this project.")
    known = Worker.objects.filter(pk__in=selection.workers).values_list("pk", flat=True)
    if unknown := set(selection.workers) - set(known):
        raise invalid("workers", f"No worker has the id {min(unknown)}.")
    only = unreserved(project) & (Q(worker__in=selection.workers) if selection.workers else Q())
    if not selection.batches:
        return only
    # What a worker was overpaid elsewhere is taken off too, or paying batch by batch would never recover it.
    chosen = Q(batch__in=selection.batches)
    elsewhere = payouts.sums_by_worker(payouts.payable_entries(project).filter(only).exclude(chosen))
    return only & (chosen | Q(worker__in=[worker_id for worker_id, amount in elsewhere.items() if amount < 0]))


def _preview(project: Project, selection: Selection, only: Q) -> Preview:
    paid, below_minimum, owed_to_erased = [], 0, 0
    for payment in _payments(payouts.sums_by_worker(payouts.payable_entries(project).filter(only))):
        if payment.amount <= 0:
            continue
        if payment.worker.erased_at and not selection.include_erased:
            owed_to_erased += payment.amount
        elif payment.amount < (selection.minimum or 0):
            below_minimum += payment.amount
        else:
            paid.append(payment)
    return Preview(paid, below_minimum, owed_to_erased)


def _payments(amounts: Mapping[int, int]) -> list[Payment]:
    workers = Worker.objects.in_bulk(amounts)
    return [Payment(workers[worker_id], amount) for worker_id, amount in amounts.items()]


def payments_of(payout: Payout) -> list[Payment]:
    return _payments(payouts.amounts_by_worker(payout))


def with_sums(some: Sequence[Payout]) -> list[tuple[Payout, int, int]]:
    """Each payout, with how many workers it pays and its total."""
    shares = PayoutShare.objects.filter(payout__in=some).values_list("payout")
    rows = shares.annotate(workers=Count("*"), total=Sum("amount"))
    sums = {payout_id: (workers, total) for payout_id, workers, total in rows}
    return [(payout, *sums.get(payout.pk, (0, 0))) for payout in some]


def file_rows(payout: Payout) -> Iterator[Sequence[object]]:
    """One row a worker. The amounts never change, since neither entries nor a payout's lines do."""
    _require_file(payout)
    payments = payments_of(payout)
    if not payments:
        raise Conflict("void", "This payout is void, so it has no file. Its amounts are payable again.")
    worker_ids = [payment.worker.pk for payment in payments]
    known_as = {column: source.ids_of(worker_ids) for column, source in sorted(IDENTITY_SOURCES.items())}
    extra = {column: cells_of(payout.project_id, worker_ids) for column, cells_of in EXTRA_COLUMNS.items()}
    yield ("worker", "name", *known_as, "amount", "amount_minor", "currency", "worker_state", "payout", *extra)
    for payment in payments:
        worker, money = payment.worker, (to_major(payment.amount, payout.currency), payment.amount, payout.currency)
        outside_ids = (ids.get(worker.pk, "") for ids in known_as.values())
        extra_cells = (cells.get(worker.pk, "") for cells in extra.values())
        yield (worker.pk, worker.name, *outside_ids, *money, worker.state, payout.pk, *extra_cells)


def mark_file_paid(actor: Staff, payout: Payout) -> None:
    _require_file(payout)
    payouts.mark_paid(actor, payout)


def void_file(actor: Staff, payout: Payout) -> None:
    _require_file(payout)
    payouts.void_payout(actor, payout)


def _require_file(payout: Payout) -> None:
    if payout.channel != payouts.FILE_CHANNEL:
        raise Conflict("not_a_file", f"This payout is paid through {payout.channel}, and is settled there.")

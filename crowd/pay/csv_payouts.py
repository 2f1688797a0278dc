"""Payouts that an admin pays from a CSV file: choosing, making, downloading and settling them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import Count, Q, Sum
from django.http import HttpResponse
from django.utils import timezone

from crowd.access import require_seen_workers
from crowd.marketplace import marketplace, unreserved_entries
from crowd.models import Batch, LedgerEntry, Payout, PayoutShare, PayoutState, Worker
from crowd.pay import payouts
from crowd.pay.balances import payable_from_counter
from crowd.workers.names import workers_by_id
from formats.money import format_money, to_major
from projects.actions import lock_project
from projects.downloads import csv_attachment
from projects.errors import Conflict, invalid
from projects.etags import Facts, StaleEtag, require_etag
from projects.models import Project, Staff, audit

# One transaction takes about this many, so that no submit waits long for SQLite's one write lock.
ENTRIES_AT_ONCE = 10_000


@dataclass(frozen=True)
class PayoutSelection:
    """Which entries a payout takes. By default it takes all that is payable to workers who can be reached."""

    batches: Collection[Batch] = ()
    workers: Collection[int] = ()
    minimum: int | None = None
    include_erased: bool = False
    # The newest ledger entry that a preview knew of. Later pay waits for the next payout, but a deduction does not.
    up_to: int | None = None


@dataclass(frozen=True)
class Payment:
    worker: Worker
    amount: int


@dataclass(frozen=True)
class PayoutPreview:
    payments: list[Payment]
    currency: str
    up_to: int
    # These amounts are selected, but not paid this time.
    below_minimum: int
    owed_to_erased: int

    @property
    def total(self) -> int:
        return sum(payment.amount for payment in self.payments)

    def facts(self) -> Facts:
        return payment_facts(self.payments, self.currency)


def payment_facts(payments: Sequence[Payment], currency: str) -> Facts:
    return {
        "Workers": len(payments),
        "Total": format_money(sum(payment.amount for payment in payments), currency),
        "Each worker's amount": [[payment.worker.pk, payment.amount] for payment in payments],
    }


def preview_payout(actor: Staff, project: Project, selection: PayoutSelection) -> PayoutPreview:
    """Work out a payout for a page. It may use the counter, since the payout sums the ledger and checks its etag."""
    selection = _checked(actor, project, selection)
    if selection.batches or selection.workers:
        return _preview(project, selection, _selected_entries(project, selection))
    return _preview_of(project, selection, payable_from_counter(project, selection.up_to or 0))


def _checked(actor: Staff, project: Project, selection: PayoutSelection) -> PayoutSelection:
    """Refuse a selection of others' batches or workers, and return it with its last entry fixed."""
    if any(batch.project_id != project.pk for batch in selection.batches):
        raise invalid("batches", "Choose batches of this project.")
    require_seen_workers(actor, selection.workers)
    if selection.up_to is None:
        selection = replace(selection, up_to=LedgerEntry.objects.order_by("-id").values_list("pk", flat=True).first())
    return selection


def create_file_payout(actor: Staff, project: Project, selection: PayoutSelection, etag: str | None = None) -> Payout:
    """Make the payout, a group of workers at a time. Each worker's payment is whole at every moment."""
    selection = _checked(actor, project, selection)
    preview = _preview(project, selection, _selected_entries(project, selection))
    if not preview.payments and (preview.below_minimum or preview.owed_to_erased):
        raise Conflict("nothing_owed", "All that is payable is below the minimum, or owed to workers who withdrew.")
    if preview.payments:
        require_etag(etag, preview.facts())
    payout = None
    try:
        for group in _in_groups(project, preview.payments):
            part = replace(selection, workers=[payment.worker.pk for payment in group], up_to=preview.up_to)
            payout = _add_to_payout(actor, project, payout, part, None if etag is None else group)
    except StaleEtag:
        if payout is not None:
            payouts.void_payout(actor, payout)
        raise
    if payout is None:
        raise payouts.nothing_owed_error()
    return payout


def _in_groups(project: Project, payments: Sequence[Payment]) -> Iterator[list[Payment]]:
    entries = dict(payouts.payable_entries(project).values_list("worker").annotate(count=Count("*")))
    group: list[Payment] = []
    size = 0
    for payment in payments:
        group.append(payment)
        size += entries.get(payment.worker.pk, 0)
        if size >= ENTRIES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


@transaction.atomic
def _add_to_payout(
    actor: Staff, project: Project, payout: Payout | None, selection: PayoutSelection, shown: Sequence[Payment] | None
) -> Payout | None:
    """Add the selected payments and return the payout, which is made with its first payment."""
    lock_project(project.pk)
    only = _selected_entries(project, selection)
    payments = _preview(project, selection, only).payments
    if shown is not None and payments != shown:
        raise StaleEtag("Nothing was done, because the amounts changed while the payout was being made.", "")
    if not payments:
        return payout
    only &= Q(worker__in=[payment.worker.pk for payment in payments])
    if payout is None:
        return payouts.create_payout(actor, project, only)
    payouts.extend_payout(payout, only)
    return payout


def _selected_entries(project: Project, selection: PayoutSelection) -> Q:
    only = unreserved_entries(project) & (Q(pk__lte=selection.up_to or 0) | Q(amount__lt=0))
    if selection.workers:
        only &= Q(worker__in=selection.workers)
    if not selection.batches:
        return only
    # What a worker was overpaid elsewhere is taken off too, or paying batch by batch would never recover it.
    chosen = Q(batch__in=selection.batches)
    elsewhere = payouts.sums_by_worker(payouts.payable_entries(project).filter(only).exclude(chosen))
    return only & (chosen | Q(worker__in=[worker_id for worker_id, amount in elsewhere.items() if amount < 0]))


def _preview(project: Project, selection: PayoutSelection, only: Q) -> PayoutPreview:
    return _preview_of(project, selection, payouts.sums_by_worker(payouts.payable_entries(project).filter(only)))


def _preview_of(project: Project, selection: PayoutSelection, amounts: Mapping[int, int]) -> PayoutPreview:
    paid, below_minimum, owed_to_erased = [], 0, 0
    for payment in _payments({worker_id: amount for worker_id, amount in amounts.items() if amount > 0}):
        if payment.worker.erased_at and not selection.include_erased:
            owed_to_erased += payment.amount
        elif payment.amount < (selection.minimum or 0):
            below_minimum += payment.amount
        else:
            paid.append(payment)
    return PayoutPreview(paid, project.currency, selection.up_to or 0, below_minimum, owed_to_erased)


def _payments(amounts: Mapping[int, int]) -> list[Payment]:
    workers = workers_by_id(amounts)
    return [Payment(workers[worker_id], amount) for worker_id, amount in amounts.items()]


def payments_of(payout: Payout) -> list[Payment]:
    return _payments(payouts.amounts_by_worker(payout))


def payouts_with_totals(listed: Sequence[Payout]) -> list[tuple[Payout, int, int]]:
    """Return each payout with how many workers it pays and its total."""
    shares = PayoutShare.objects.filter(payout__in=listed).values_list("payout")
    rows = shares.annotate(workers=Count("*"), total=Sum("amount"))
    sums = {payout_id: (workers, total) for payout_id, workers, total in rows}
    return [(payout, *sums.get(payout.pk, (0, 0))) for payout in listed]


@transaction.atomic
def mark_file_payout_paid(actor: Staff, payout: Payout, etag: str | None = None) -> None:
    _lock_unchanged(payout, etag)
    payouts.mark_paid(actor, payout)


@transaction.atomic
def void_file_payout(actor: Staff, payout: Payout, etag: str | None = None) -> None:
    _lock_unchanged(payout, etag)
    payouts.void_payout(actor, payout)


@transaction.atomic
def mark_payment_unpaid(actor: Staff, payout: Payout, worker: int, etag: str | None = None) -> None:
    """Take a payment that bounced, or was never sent, out of its payout. Its entries are payable again."""
    _lock_unchanged(payout, etag)
    share = payout.shares.filter(worker=worker).first()
    if share is None:
        raise invalid("worker", f"This payout has no payment to worker {worker}.")
    payouts.remove_share(share)
    if not payout.shares.exists():
        Payout.objects.filter(pk=payout.pk).update(state=PayoutState.VOID, settled_at=timezone.now())
    audit(actor, "payout.unpaid", payout.project, payout=payout.pk, amounts={worker: share.amount})


def _lock_unchanged(payout: Payout, etag: str | None) -> None:
    _require_file_payout(payout)
    lock_project(payout.project_id)
    require_etag(etag, payment_facts(payments_of(payout), payout.currency))


def _require_file_payout(payout: Payout) -> None:
    if payout.channel != payouts.FILE_CHANNEL:
        raise Conflict("not_a_file", f"This payout is paid through {payout.channel}, and is settled there.")


def payout_download(payout: Payout) -> HttpResponse:
    return csv_attachment(f"payout-{payout.pk}.csv", _file_rows(payout))


def _file_rows(payout: Payout) -> Iterator[Sequence[object]]:
    _require_file_payout(payout)
    payments = payments_of(payout)
    if not payments:
        raise Conflict("void", "This payout is void, so it has no file. Its amounts are payable again.")
    worker_ids = [payment.worker.pk for payment in payments]
    outside_ids = marketplace().ids_of(worker_ids)
    details = marketplace().payment_details_of(payout.project_id, worker_ids)
    header = ["worker", "name", marketplace().id_column, "amount", "amount_minor", "currency", "worker_state", "payout"]
    yield [*header, "payment_details"] if details else header
    for payment in payments:
        worker = payment.worker
        money = (to_major(payment.amount, payout.currency), payment.amount, payout.currency)
        row = [worker.pk, worker.name, outside_ids.get(worker.pk, ""), *money, worker.state, payout.pk]
        yield [*row, details.get(worker.pk, "")] if details else row

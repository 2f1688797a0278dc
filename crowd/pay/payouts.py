"""Gathering what workers are owed into payouts."""

from collections import Counter

from django.core.exceptions import EmptyResultSet
from django.db import connection, transaction
from django.db.models import Count, Q, QuerySet, Sum, Value
from django.utils import timezone

from crowd.models import Answer, LedgerEntry, Payout, PayoutBlock, PayoutShare, PayoutState
from crowd.paging import grouped_by_block
from crowd.review.usable import AWAITING_REVIEW
from jobs.models import UNFINISHED
from projects.actions import lock_project
from projects.errors import Conflict
from projects.models import Project, Staff, audit

FILE_CHANNEL = "file"
REPRICING_JOB = "reprice"


def held_answers(project: Project) -> QuerySet[Answer]:
    # They are found by batch, since that index holds only the held answers.
    return Answer.objects.filter(AWAITING_REVIEW, batch__in=project.batches.all())


def payable_entries(project: Project) -> QuerySet[LedgerEntry]:
    """Return the entries that are in no payout, and whose answer is not waiting for a review."""
    unpaid = LedgerEntry.objects.filter(project=project, payout_line=None).exclude(amount=0)
    return unpaid.exclude(answer__in=held_answers(project))


@transaction.atomic
def create_payout(actor: Staff, project: Project, only: Q | None = None, channel: str = FILE_CHANNEL) -> Payout:
    """Make a payout of the payable entries that `only` selects. A sum of zero or less is carried forward."""
    project = lock_project(project.pk)
    if project.jobs.filter(type=REPRICING_JOB, state__in=UNFINISHED).exists():
        raise Conflict(
            "repricing", "Answers are being repriced, so the amounts are about to change. Wait for that job."
        )
    payout = Payout.objects.create(project=project, channel=channel, currency=project.currency, created_by=actor)
    extend_payout(payout, only or Q())
    audit(actor, "payout.create", project, payout=payout.pk)
    return payout


def extend_payout(payout: Payout, only: Q) -> None:
    """Add the payments of workers who have none in it yet. Needs the project's lock."""
    if not Payout.objects.filter(pk=payout.pk, state=PayoutState.PREPARED).exists():
        raise Conflict("settled", "This payout was marked paid or void before all its workers were in it.")
    entries = payable_entries(payout.project).filter(only)
    owed = {worker_id: amount for worker_id, amount in sums_by_worker(entries).items() if amount > 0}
    rows = entries.filter(worker__in=owed).annotate(target=Value(payout.pk)).values_list("pk", "target")
    if not _insert_lines(rows):
        raise nothing_owed_error()
    # The lines are summed again, since a submit takes no project lock and may have added an entry meanwhile.
    _record_shares(payout, Q(project=payout.project_id, worker__in=owed))


def nothing_owed_error() -> Conflict:
    return Conflict("nothing_owed", "Nobody is owed anything that is not already in a payout or awaiting review.")


def _insert_lines(rows: "QuerySet[LedgerEntry, tuple[int, int]]") -> int:
    try:
        select, parameters = rows.query.sql_with_params()
    except EmptyResultSet:
        return 0
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO crowd_payoutline (entry_id, payout_id) {select}", parameters)
        return cursor.rowcount


def sums_by_worker(entries: QuerySet[LedgerEntry]) -> dict[int, int]:
    return dict(entries.values_list("worker").annotate(total=Sum("amount")).order_by("worker"))


def amounts_by_worker(payout: Payout) -> dict[int, int]:
    return dict(payout.shares.order_by("worker").values_list("worker", "amount"))


def _record_shares(payout: Payout, only: Q) -> None:
    entries = LedgerEntry.objects.filter(only, payout_line__payout=payout)
    sums = sums_by_worker(entries)
    PayoutShare.objects.bulk_create(PayoutShare(payout=payout, worker_id=pk, amount=sums[pk]) for pk in sums)
    _count_lines(payout, entries, 1)


def remove_share(share: PayoutShare) -> None:
    """Take one worker's payment out of its payout. Needs the project's lock."""
    payout = share.payout
    _count_lines(payout, LedgerEntry.objects.filter(worker=share.worker_id, payout_line__payout=payout), -1)
    payout.lines.filter(entry__worker=share.worker_id).delete()
    share.delete()


def _count_lines(payout: Payout, entries: QuerySet[LedgerEntry], sign: int) -> None:
    """Add these entries to the payout's counts by block, or with a sign of -1 take them off."""
    counts = Counter(dict(payout.blocks.values_list("number", "count")))
    counts.update({number: sign * count for number, count in grouped_by_block(entries).annotate(Count("pk"))})
    PayoutBlock.objects.bulk_create(
        (PayoutBlock(payout=payout, number=number, count=count) for number, count in counts.items()),
        update_conflicts=True,
        unique_fields=["payout", "number"],
        update_fields=["count"],
    )


@transaction.atomic
def mark_paid(actor: Staff, payout: Payout) -> None:
    _settle(actor, payout, PayoutState.PAID)


@transaction.atomic
def void_payout(actor: Staff, payout: Payout) -> None:
    """Cancel a payout that was never paid, so that its entries are owed again."""
    _settle(actor, payout, PayoutState.VOID)
    payout.lines.all().delete()
    payout.shares.all().delete()
    payout.blocks.all().delete()


def _settle(actor: Staff, payout: Payout, state: PayoutState) -> None:
    lock_project(payout.project_id)
    prepared = Payout.objects.filter(pk=payout.pk, state=PayoutState.PREPARED)
    if not prepared.update(state=state, settled_at=timezone.now()):
        raise Conflict("settled", "This payout is already marked paid or void.")
    # A marketplace writes its own lines, and settles them at once.
    if not payout.shares.exists():
        _record_shares(payout, Q())
    # A void payout loses its lines, so this row alone tells what its file held.
    audit(actor, f"payout.{state}", payout.project, payout=payout.pk, amounts=amounts_by_worker(payout))

"""Searching and downloading the ledger. An earning is written by the submit, in the answer's transaction."""

import codecs
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Count, F, QuerySet, Sum
from django.http import StreamingHttpResponse

from crowd.marketplace import marketplace
from crowd.models import Batch, Lease, LedgerBlockCount, LedgerEntry, Worker
from crowd.models.pay import PRICE_KINDS
from crowd.paging import CountedIds, grouped_by_block
from formats.csv_export import spreadsheet_csv
from formats.money import to_major
from projects.models import Project

_FILE_COLUMNS = (
    *("entry", "time", "worker", "name", "kind", "amount", "amount_minor", "currency"),
    *("batch", "answer", "payout", "note", "added_by"),
)
_ROWS_AT_ONCE = 2000


def matching_entries(
    project: Project,
    worker: int | None = None,
    batch: int | None = None,
    payout: int | None = None,
    kind: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[LedgerEntry]:
    """Return the entries that match. Both dates are included, and are days of the project's time zone."""
    zone = ZoneInfo(project.time_zone)
    conditions = {
        "worker": worker,
        "batch": batch,
        "payout_line__payout": payout,
        "kind": kind,
        "created_at__gte": since and datetime.combine(_clamp_day(since), time.min, zone),
        "created_at__lte": until and datetime.combine(_clamp_day(until), time.max, zone),
    }
    return project.ledger.filter(**{lookup: value for lookup, value in conditions.items() if value})


def find_entries(project: Project, **search: Any) -> tuple[Sequence[int], int]:
    """Return the ids of the entries that `matching_entries` gives, newest first and for a paginator, and their sum."""
    entries, given = matching_entries(project, **search), {name: value for name, value in search.items() if value}
    if given.keys() == {"payout"}:
        return _entries_paid_by(project, given["payout"])
    if given.keys() <= {"batch", "kind"}:
        counts = LedgerBlockCount.objects.filter(project=project.pk, **given)
        rows = list(counts.values_list("block").annotate(Sum("count"), Sum("amount")))
    else:
        rows = list(grouped_by_block(entries).annotate(Count("pk"), Sum("amount")))
    ids = CountedIds(entries, {block: int(count) for block, count, _ in rows}, newest_first=True)
    return ids, int(sum(amount for *_, amount in rows))


def _entries_paid_by(project: Project, payout_id: int) -> tuple[Sequence[int], int]:
    """Find a payout's entries from its lines and its workers' shares, without a join to the ledger."""
    if not (payout := project.payouts.filter(pk=payout_id).first()):
        return [], 0
    counts = dict(payout.blocks.values_list("number", "count"))
    total = payout.shares.aggregate(total=Sum("amount", default=0))["total"]
    return CountedIds(payout.lines.all(), counts, newest_first=True, column="entry_id"), int(total)


def prices_by_answer(entries: QuerySet[LedgerEntry]) -> QuerySet[Any]:
    """Group the entries by `worker` and `answer`, each with the `price` that the answer earns unless it is rejected."""
    return entries.filter(kind__in=PRICE_KINDS).values("worker", "answer").annotate(price=Sum("amount"))


def _clamp_day(day: date) -> date:
    # In UTC, the calendar's first and last days may lie outside it.
    return min(max(day, date(1, 1, 2)), date(9999, 12, 30))


def entries_with_details(entry_ids: Sequence[int]) -> list[LedgerEntry]:
    entries = LedgerEntry.objects.filter(pk__in=entry_ids).select_related("worker", "batch", "created_by")
    return list(entries.annotate(payout=F("payout_line__payout")).order_by("-id"))


def ledger_download(project: Project, entries: QuerySet[LedgerEntry]) -> StreamingHttpResponse:
    """Stream the entries as CSV, since the ledger has a row for every answer."""
    headers = {"Content-Disposition": f'attachment; filename="ledger-{project.pk}.csv"', "Cache-Control": "no-store"}
    parts = _csv_chunks(_file_rows(project, entries))
    return StreamingHttpResponse(parts, content_type="text/csv; charset=utf-8", headers=headers)


def _file_rows(project: Project, entries: QuerySet[LedgerEntry]) -> Iterator[Sequence[object]]:
    zone = ZoneInfo(project.time_zone)
    names = dict(Worker.objects.values_list("pk", "name"))
    batches = dict(Batch.objects.filter(project=project).values_list("pk", "name"))
    fields = ("pk", "created_at", "worker", "kind", "amount", "currency", "batch", "answer", "note")
    rows = entries.annotate(payout=F("payout_line__payout"), added_by=F("created_by__name")).order_by("id")
    yield _FILE_COLUMNS
    for row in rows.values_list(*fields, "payout", "added_by", named=True).iterator():
        moment = row.created_at.astimezone(zone).isoformat(timespec="seconds")
        money = (to_major(row.amount, row.currency), row.amount, row.currency)
        origin = (batches.get(row.batch), row.answer, row.payout, row.note, row.added_by)
        yield (row.pk, moment, row.worker, names.get(row.worker), row.kind, *money, *origin)


def _csv_chunks(rows: Iterator[Sequence[object]]) -> Iterator[bytes]:
    yield spreadsheet_csv(islice(rows, _ROWS_AT_ONCE))
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        yield spreadsheet_csv(part).removeprefix(codecs.BOM_UTF8)


def has_recorded_amounts(project: Project) -> bool:
    """Return whether any rate, reward or ledger entry is in the project's currency, which fixes it."""
    # Unpaid work leaves earnings of zero, which are the same in every currency.
    return (
        project.batches.filter(rate__gt=0).exists()
        or project.ledger.exclude(amount=0).exists()
        or Lease.objects.filter(batch__project=project, rate__gt=0).exists()
        or marketplace().has_rewards(project)
    )

"""Reading the ledger."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from django.db.models import F, QuerySet

from crowd.models import Batch, LedgerEntry, Worker
from formats.money import to_major
from projects.models import Project

COLUMNS = (
    *("entry", "time", "worker", "name", "kind", "amount", "amount_minor", "currency"),
    *("batch", "answer", "payout", "note", "added_by"),
)


def matching_entries(
    project: Project,
    worker: int | None = None,
    batch: int | None = None,
    payout: int | None = None,
    kind: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[LedgerEntry]:
    """Both dates are included, and are days of the project's time zone."""
    zone = ZoneInfo(project.time_zone)
    conditions = {
        "worker": worker,
        "batch": batch,
        "payout_line__payout": payout,
        "kind": kind,
        "created_at__gte": since and datetime.combine(_convertible(since), time.min, zone),
        "created_at__lte": until and datetime.combine(_convertible(until), time.max, zone),
    }
    return project.ledger.filter(**{lookup: value for lookup, value in conditions.items() if value})


def _convertible(day: date) -> date:
    # In UTC, the calendar's first and last days may lie outside it.
    return min(max(day, date(1, 1, 2)), date(9999, 12, 30))


def newest_ids(entries: QuerySet[LedgerEntry]) -> "QuerySet[LedgerEntry, int]":
    """Pages are cut from the ids alone, which an index holds."""
    return entries.order_by("-id").values_list("pk", flat=True)


def with_details(entry_ids: Sequence[int]) -> list[LedgerEntry]:
    entries = LedgerEntry.objects.filter(pk__in=entry_ids).select_related("worker", "batch", "created_by")
    return list(entries.annotate(payout=F("payout_line__payout")).order_by("-id"))


def ledger_rows(project: Project, entries: QuerySet[LedgerEntry]) -> Iterator[Sequence[object]]:
    zone = ZoneInfo(project.time_zone)
    names = dict(Worker.objects.values_list("pk", "name"))
    batches = dict(Batch.objects.filter(project=project).values_list("pk", "name"))
    columns = ("answer", "payout_line__payout", "note", "created_by__name")
    rows = entries.order_by("id").values_list(
        "pk", "created_at", "worker", "kind", "amount", "currency", "batch", *columns
    )
    yield COLUMNS
    for pk, created_at, worker, kind, amount, currency, batch, *rest in rows.iterator():
        moment = created_at.astimezone(zone).isoformat(timespec="seconds")
        money = (to_major(amount, currency), amount, currency)
        yield (pk, moment, worker, names.get(worker), kind, *money, batches.get(batch), *rest)

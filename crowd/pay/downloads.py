"""The ledger and payouts as files for a spreadsheet."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import islice

from django.db.models import QuerySet
from django.http import HttpResponse, StreamingHttpResponse

from crowd.models import LedgerEntry, Payout
from crowd.pay.entries import ledger_rows
from crowd.pay.files import file_rows
from formats.spreadsheet import spreadsheet_csv
from projects.downloads import csv_attachment
from projects.models import Project

_ROWS_AT_ONCE = 2000


def payout_download(payout: Payout) -> HttpResponse:
    return csv_attachment(f"payout-{payout.pk}.csv", file_rows(payout))


def ledger_download(project: Project, entries: QuerySet[LedgerEntry]) -> StreamingHttpResponse:
    """Made as it is sent, as the ledger has a row for every answer."""
    headers = {"Content-Disposition": f'attachment; filename="ledger-{project.pk}.csv"', "Cache-Control": "no-store"}
    parts = _in_parts(ledger_rows(project, entries))
    return StreamingHttpResponse(parts, content_type="text/csv; charset=utf-8", headers=headers)


def _in_parts(rows: Iterator[Sequence[object]]) -> Iterator[bytes]:
    yield spreadsheet_csv(islice(rows, _ROWS_AT_ONCE))
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        yield spreadsheet_csv(part).removeprefix(codecs.BOM_UTF8)

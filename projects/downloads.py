from collections.abc import Iterable, Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from formats.spreadsheet import spreadsheet_csv


def attachment(name: str, content: bytes, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(
        content, content_type, headers={"Content-Disposition": disposition, "Cache-Control": "no-store"}
    )


def csv_attachment(name: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    return attachment(name, spreadsheet_csv(rows), "text/csv; charset=utf-8")

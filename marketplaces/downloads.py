"""Downloads and addresses, the same in the console and over REST."""

from django.http import HttpRequest, HttpResponse

from marketplaces.entrances import entry_path
from marketplaces.links import link_file_bytes
from marketplaces.models import Entrance, LinkFile, Reconciliation
from marketplaces.reconciling import COLUMNS
from projects.downloads import attachment, csv_attachment
from projects.links import public_url

_TYPES = {"tsv": "text/tab-separated-values", "csv": "text/csv"}


def entry_url(entrance: Entrance, request: HttpRequest) -> str | None:
    parts = entry_path(entrance)
    return public_url(parts[0], request) + parts[1] if parts else None


def link_file_download(file: LinkFile, request: HttpRequest) -> HttpResponse:
    content = link_file_bytes(file, public_url("/", request).removesuffix("/"))
    return attachment(f"links-{file.pk}.{file.format}", content, f"{_TYPES[file.format]}; charset={file.encoding}")


def report_download(reconciliation: Reconciliation) -> HttpResponse:
    rows = ([row[column] for column in COLUMNS] for row in reconciliation.rows)
    return csv_attachment(f"reconciliation-{reconciliation.pk}.csv", [COLUMNS, *rows])

"""Making single-use links, and writing them into the file that a marketplace wants uploaded."""

import os
from typing import BinaryIO

from django.conf import settings
from django.db import transaction
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse

from formats.decoding import detect_encoding
from formats.errors import FormatError
from formats.marketplace_files import (
    CODE,
    ID,
    LINK,
    LINK_FILE_ENCODINGS,
    LINK_FILE_FORMATS,
    PLAIN_TEMPLATE,
    LinkTemplate,
    read_template,
    write_link_file,
)
from marketplaces.entrances import lock_entrance, require_kind
from marketplaces.models import Entrance, EntranceKind, Link, LinkFile
from projects.credentials import public_url
from projects.downloads import attachment
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

# Every row of a link file repeats its template.
MAX_TEMPLATE_CHARACTERS = 20_000
MAX_TEMPLATE_BYTES = 1_000_000

_CONTENT_TYPES = {"tsv": "text/tab-separated-values", "csv": "text/csv"}


def count_links(entrance: Entrance) -> int:
    return entrance.link_files.aggregate(count=Sum("count", default=0))["count"]


def link_facts(entrance: Entrance) -> Facts:
    return {"Links made so far": count_links(entrance), "Fixed code": entrance.fixed_code}


def make_links(
    actor: Staff,
    entrance: Entrance,
    count: int,
    template: BinaryIO | None = None,
    format: str = "tsv",
    encoding: str = "utf-8",
    template_encoding: str = "",
    etag: str | None = None,
) -> LinkFile:
    require_kind(entrance, EntranceKind.LINKS)
    if not 0 < count <= settings.LINK_FILE_MAX_ROWS:
        raise invalid("count", f"One file holds from 1 to {settings.LINK_FILE_MAX_ROWS:,} links.")
    for field, value, choices in (("format", format, LINK_FILE_FORMATS), ("encoding", encoding, LINK_FILE_ENCODINGS)):
        if value not in choices:
            raise invalid(field, f"Choose one of: {', '.join(choices)}.")
    if template:
        require_max_size(template, "template", MAX_TEMPLATE_BYTES)
    try:
        read_as = detect_encoding(template, template_encoding) if template else ""
        form = read_template(template, read_as) if template else PLAIN_TEMPLATE
        if sum(map(len, form.header + form.pattern)) > MAX_TEMPLATE_CHARACTERS:
            raise invalid("template", f"Its header and row may hold {MAX_TEMPLATE_CHARACTERS:,} characters in all.")
        write_link_file(form, [], format, encoding, settings.LINK_FILE_FORBIDDEN)
    except FormatError as error:
        raise invalid("template", str(error)) from error
    file = LinkFile(header=form.header, pattern=form.pattern, template_encoding=read_as)
    file.entrance, file.format, file.encoding, file.count = entrance, format, encoding, count
    _store_links(actor, file, etag)
    return file


def require_max_size(file: BinaryIO, field: str, most_bytes: int) -> None:
    if file.seek(0, os.SEEK_END) > most_bytes:
        raise invalid(field, f"The file may have at most {most_bytes // 1_000_000} MB.")
    file.seek(0)


@transaction.atomic
def _store_links(actor: Staff, file: LinkFile, etag: str | None) -> None:
    entrance = lock_entrance(file.entrance_id)
    require_etag(etag, link_facts(entrance))
    if not entrance.fixed_code and any(CODE in cell for cell in file.pattern):
        raise invalid("template", f"{CODE} stands for a fixed code, and this entrance has none.")
    first = count_links(entrance) + 1
    file.save()
    # Yahoo! allows 20 ASCII letters and digits. With letters at both joints, a spreadsheet takes none for a number.
    question_ids = (f"T{entrance.pk}Q{number:05}" for number in range(first, first + file.count))
    Link.objects.bulk_create(Link(file=file, question_id=question_id) for question_id in question_ids)
    audit(actor, "links.make", entrance.batch.project, entrance=entrance.pk, count=file.count)


def link_file_download(file: LinkFile, request: HttpRequest) -> HttpResponse:
    site = public_url("/", request).removesuffix("/")
    code = file.entrance.fixed_code
    rows = (
        {ID: question_id, LINK: f"{site}/m/link/{key}/", CODE: code}
        for question_id, key in file.links.order_by("id").values_list("question_id", "key")
    )
    content = write_link_file(LinkTemplate(file.header, file.pattern), rows, file.format, file.encoding)
    content_type = f"{_CONTENT_TYPES[file.format]}; charset={file.encoding}"
    return attachment(f"links-{file.pk}.{file.format}", content, content_type)

"""Single-use links, in the requester's own file."""

import os
from typing import BinaryIO

from django.conf import settings
from django.db import transaction
from django.db.models import Sum

from formats.link_files import (
    CODE,
    ENCODINGS,
    FORMATS,
    ID,
    LINK,
    PLAIN_TEMPLATE,
    Template,
    read_template,
    write_link_file,
)
from formats.problems import FormatError
from marketplaces.entrances import lock_entrance, require_kind
from marketplaces.models import Entrance, EntranceKind, Link, LinkFile
from projects.audit import audit
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Staff

# Every row repeats them.
MAX_TEMPLATE_CHARACTERS = 20_000
MAX_TEMPLATE_BYTES = 1_000_000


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
    etag: str | None = None,
) -> LinkFile:
    require_kind(entrance, EntranceKind.LINKS)
    if not 0 < count <= settings.LINK_FILE_MAX_ROWS:
        raise invalid("count", f"One file holds from 1 to {settings.LINK_FILE_MAX_ROWS:,} links.")
    for field, value, choices in (("format", format, FORMATS), ("encoding", encoding, ENCODINGS)):
        if value not in choices:
            raise invalid(field, f"Choose one of: {', '.join(choices)}.")
    if template:
        require_size(template, "template", MAX_TEMPLATE_BYTES)
    try:
        form = read_template(template) if template else PLAIN_TEMPLATE
        if sum(map(len, form.header + form.pattern)) > MAX_TEMPLATE_CHARACTERS:
            raise invalid("template", f"Its header and row may hold {MAX_TEMPLATE_CHARACTERS:,} characters in all.")
        write_link_file(form, [], format, encoding, settings.LINK_FILE_FORBIDDEN)
    except FormatError as error:
        raise invalid("template", str(error)) from error
    return _store_links(actor, entrance.pk, form, count, format, encoding, etag)


def require_size(file: BinaryIO, field: str, most_bytes: int) -> None:
    if file.seek(0, os.SEEK_END) > most_bytes:
        raise invalid(field, f"The file may have at most {most_bytes // 1_000_000} MB.")
    file.seek(0)


@transaction.atomic
def _store_links(
    actor: Staff, entrance_id: int, form: Template, count: int, format: str, encoding: str, etag: str | None
) -> LinkFile:
    entrance = lock_entrance(entrance_id)
    require_etag(etag, link_facts(entrance))
    if not entrance.fixed_code and any(CODE in cell for cell in form.pattern):
        raise invalid("template", f"{CODE} stands for a fixed code, and this entrance has none.")
    made = count_links(entrance)
    file = entrance.link_files.create(
        header=form.header, pattern=form.pattern, format=format, encoding=encoding, count=count
    )
    # Yahoo! allows 20 ASCII letters and digits. With letters at both joints, a spreadsheet takes none for a number.
    links = (Link(file=file, question_id=f"T{entrance.pk}Q{made + number:05}") for number in range(1, count + 1))
    Link.objects.bulk_create(links)
    audit(actor, "links.make", entrance.batch.project, entrance=entrance.pk, count=count)
    return file


def link_file_bytes(file: LinkFile, site: str) -> bytes:
    """`site` is the address at which workers reach us."""
    code = file.entrance.fixed_code
    rows = (
        {ID: question_id, LINK: f"{site}/m/link/{key}/", CODE: code}
        for question_id, key in file.links.order_by("id").values_list("question_id", "key")
    )
    return write_link_file(Template(file.header, file.pattern), rows, file.format, file.encoding)

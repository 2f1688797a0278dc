"""Single-use links, in the requester's own file."""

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
from projects.models import Staff


@transaction.atomic
def make_links(
    actor: Staff,
    entrance: Entrance,
    count: int,
    template: BinaryIO | None = None,
    format: str = "tsv",
    encoding: str = "utf-8",
) -> LinkFile:
    require_kind(entrance, EntranceKind.LINKS)
    if not 0 < count <= settings.LINK_FILE_MAX_ROWS:
        raise invalid("count", f"One file holds from 1 to {settings.LINK_FILE_MAX_ROWS:,} links.")
    for field, value, choices in (("format", format, FORMATS), ("encoding", encoding, ENCODINGS)):
        if value not in choices:
            raise invalid(field, f"Choose one of: {', '.join(choices)}.")
    try:
        form = read_template(template) if template else PLAIN_TEMPLATE
        write_link_file(form, [], format, encoding, settings.LINK_FILE_FORBIDDEN)
    except FormatError as error:
        raise invalid("template", str(error)) from error
    if not entrance.fixed_code and any(CODE in cell for cell in form.pattern):
        raise invalid("template", f"{CODE} stands for a fixed code, and this entrance has none.")

    lock_entrance(entrance.pk)
    made = entrance.link_files.aggregate(count=Sum("count", default=0))["count"]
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

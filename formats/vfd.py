"""The published vfd.tsv: an utterance on an image, and one person's verbal and non-verbal response, per row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import BinaryIO, NamedTuple

from formats import gazefollow
from formats.cells import (
    GF_ID_COLUMN_KEYS,
    IMAGE_COLUMN_KEYS,
    MAX_TEXT_LENGTH,
    BadRow,
    check_width,
    column_key,
    find_columns,
    quote_cell,
    read_id,
    read_path,
    read_text,
    refuse_doubled_columns,
)
from formats.errors import FormatError, Problem
from formats.tables import TableNotFound, no_usable_row, read_table

_SPELLINGS = {
    "utterance": ("utterance", "utterances", "発話"),
    "image": IMAGE_COLUMN_KEYS,
    "gf_id": GF_ID_COLUMN_KEYS,
    "verbal": ("verbalresponse", "verbalresponses", "verbal", "言語応答"),
    "non_verbal": ("nonverbalresponse", "nonverbalresponses", "nonverbal", "非言語応答"),
}
_SELECTION_COLUMN = re.compile(r"label|groundtruth|negatives?\d*")
_RESPONSE_COLUMN = re.compile("respon|answer|reply|verbal")
_EXPECTED = "The header should name utterance, image_path, gf_id, verbal_response and non_verbal_response."


class VfdRow(NamedTuple):
    utterance: str
    image: str
    gf_id: str
    verbal: str | None
    non_verbal: str | None
    line: int


@dataclass(frozen=True, slots=True)
class VfdFile:
    rows: list[VfdRow]
    problems: list[Problem]


def read_vfd(file: BinaryIO, encoding: str = "") -> VfdFile:
    """Read every row, equal ones too, as they are different people's answers. Raise FormatError if none is usable."""
    found = list(vfd_rows(file, encoding))
    rows = [one for one in found if isinstance(one, VfdRow)]
    problems = [one for one in found if isinstance(one, Problem)]
    if not rows:
        raise no_usable_row(problems)
    return VfdFile(rows, problems)


def vfd_rows(file: BinaryIO, encoding: str = "") -> Iterator[VfdRow | Problem]:
    """Yield a file's rows and problems one at a time."""
    try:
        table = read_table(file, _is_header, encoding)
    except TableNotFound as error:
        raise _not_vfd(error.head) from None
    header = table.first[1]
    columns = find_columns(header, _SPELLINGS)
    _check_header(header, columns)
    # Editors trim trailing tabs, so a row may stop short of its responses.
    needed = max(1, *(columns.get(name, 0) for name in ("utterance", "image", "gf_id"))) + 1
    # A column that the file lacks is read from an empty cell after the row's end.
    width, pick = len(header), itemgetter(*(columns.get(name, -1) for name in _SPELLINGS))

    for row in table.rows:
        if isinstance(row, Problem):
            yield row
            continue
        line, cells = row
        if cells == header:
            continue  # Two files were joined.
        try:
            if len(cells) != width:
                check_width(cells, header, needed)
                cells += [""] * (width - len(cells))
            utterance, image, gf_id, verbal, non_verbal = pick([*cells, ""])
            if not utterance.strip():
                raise BadRow("The utterance is empty.")
            if len(utterance) + len(verbal) + len(non_verbal) > MAX_TEXT_LENGTH:
                read_text("utterance", utterance)
                read_text("verbal response", verbal)
                read_text("non-verbal response", non_verbal)
            yield VfdRow(utterance, read_path(image), read_id(gf_id), verbal or None, non_verbal or None, line)
        except BadRow as error:
            yield Problem(line, str(error))
    yield from table.problems


def _is_header(cells: list[str]) -> bool:
    columns = find_columns(cells, _SPELLINGS)
    return "utterance" in columns and len(columns) > 1


def _check_header(header: list[str], columns: dict[str, int]) -> None:
    refuse_doubled_columns(header, columns)
    unknown = {column_key(name): quote_cell(name) for i, name in enumerate(header) if i not in columns.values()}
    if key := next(filter(_SELECTION_COLUMN.fullmatch, unknown), None):
        raise FormatError(
            f"The column {unknown[key]} marks a response selection file, whose wrong candidates would pass as answers. "
            "Give vfd.tsv, choose the format vfd-selection, or remove the column if every row is a real answer."
        )
    both = "verbal" in columns and "non_verbal" in columns
    if not both and (key := next(filter(_RESPONSE_COLUMN.search, unknown), None)):
        raise FormatError(f"The column {unknown[key]} is neither the verbal nor the non-verbal response. {_EXPECTED}")


def _not_vfd(head: list[list[str]]) -> FormatError:
    if any(gazefollow.is_gaze_header(cells) or gazefollow.is_gazefollow_row(cells) for cells in head):
        return FormatError("The file holds gaze annotations and no utterances. Use the format gazefollow.")
    if any(len(find_columns(cells, _SPELLINGS)) > 1 for cells in head):
        return FormatError(f"The header has no utterance column. {_EXPECTED}")
    return FormatError(f"The file has no header for utterances and responses. {_EXPECTED}")

"""Read a catalogue's records from a table, a JSON list or one of SIMMC's files."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from formats.cells import BadRow, check_width, column_key, find_columns, quote_cell, read_id, refuse_doubled_columns
from formats.errors import FormatError, Problem
from formats.json_files import read_json_text
from formats.simmc.catalogue import plain_type, read_catalogue
from formats.tables import TableNotFound, read_table
from formats.text import is_storable, normalise
from simulator.domains.domain_file import MAX_PRODUCTS
from simulator.domains.files import BadFile, DomainProblems, read_bytes
from simulator.settings import MAX_CATALOGUE_BYTES

MAX_ID, MAX_TEXT = 200, 60
COLUMNS = {
    "id": ("id", "productid", "sku"),
    "type": ("type", "producttype", "category"),
    "color": ("color", "colour"),
    "pattern": ("pattern",),
    "brand": ("brand",),
    "size": ("size",),
    "price": ("price", "priceusd"),
    "rating": ("rating", "customerrating", "customerreview"),
}
# What spreadsheets and databases write in an empty cell.
_EMPTY_CELLS = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"})
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,. '])\d{3})(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e[+-]\d+")
_PLAIN = re.compile(r"(?=.*\d)(\d*)(?:[.,](\d+))?")


@dataclass(frozen=True)
class Record:
    place: str
    id: str
    fields: dict[str, Any]


def read_records(path: Path, file: str, problems: DomainProblems) -> list[Record]:
    records: list[Record] = []
    found_before = len(problems)
    try:
        data = read_bytes(path, MAX_CATALOGUE_BYTES)
        is_json = path.suffix.lower() == ".json" or re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*\{)", data)
        for number, (place, fields) in enumerate(_json_entries(data) if is_json else _table_entries(data), 1):
            if number > MAX_PRODUCTS:
                raise BadFile(f"A catalogue can have at most {MAX_PRODUCTS} products.")
            try:
                if isinstance(fields, str):
                    raise BadRow(fields)
                records.append(_parse_record(place, number, fields))
            except BadRow as error:
                problems.add(file, place, str(error))
    except (BadFile, FormatError) as error:
        problems.add(file, "", str(error))
    if not records and len(problems) == found_before:
        problems.add(file, "", "The catalogue has no products.")
    return records


def _table_entries(data: bytes) -> Iterator[tuple[str, dict[str, Any] | str]]:
    """Yield each row's place, and its cells by column or why it is unreadable."""
    try:
        table = read_table(BytesIO(data), lambda cells: {"type", "color"} <= find_columns(cells, COLUMNS).keys())
    except TableNotFound as error:
        named = max((find_columns(cells, COLUMNS) for cells in error.head), key=len, default={})
        missing = " or ".join(f'"{name}"' for name in ("type", "color") if name not in named)
        raise BadFile(f"There is no column named {missing}. The first row should name the columns.") from error
    header = [name.strip() for name in table.first[1]]
    refuse_doubled_columns(header, {name: index for index, name in enumerate(header) if column_key(name)})
    for row in (*table.problems, *table.rows):
        if isinstance(row, Problem):
            yield f"line {row.line}", row.cause
        elif [cell.strip() for cell in row[1]] != header:
            line, cells = row
            try:
                check_width(cells, header, max(find_columns(header, COLUMNS).values()) + 1)
                yield f"line {line}", {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
            except BadRow as error:
                yield f"line {line}", str(error)


def _json_entries(data: bytes) -> Iterator[tuple[str, dict[str, Any] | str]]:
    text = read_json_text(data)
    try:
        document = json.loads(text, object_pairs_hook=_refuse_repeated_keys, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise BadFile(f"This is not valid JSON: {error}.") from error
    if isinstance(document, dict) and isinstance(document.get("products"), list):
        document = document["products"]
    if isinstance(document, list):
        for number, fields in enumerate(document, 1):
            yield f"product {number}", fields if isinstance(fields, dict) else "It should be an object."
    elif isinstance(document, dict):
        for key, fields in read_catalogue(text.encode()).items():
            yield f"product {quote_cell(key[-40:])}", {**fields, "id": key, "type": plain_type(fields["type"])}
    else:
        raise BadFile("The file should hold a list of products, or an object of products by id.")


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise BadFile(f"The key {quote_cell(key)} is there twice in one object. Rename or remove one.")
        found[key] = value
    return found


def _parse_record(place: str, number: int, given: dict[str, Any]) -> Record:
    if not is_storable(json.dumps(given, ensure_ascii=False)):
        raise BadRow("It holds half a surrogate pair, which is not text.")
    names = list(given)
    columns = {field: names[index] for field, index in find_columns(names, COLUMNS).items()}
    fields = {name: value for name, value in given.items() if name not in columns.values()}
    known = {field: _parse_text(field, given[name]) for field, name in columns.items()}
    for field in ("type", "color", "id") if "id" in known else ("type", "color"):
        if not known.get(field):
            raise BadRow(f"It has no {field}.")
    for field in ("type", "color", "pattern"):
        text = known.get(field)
        fields[field] = text and text.lower()
    fields |= {"brand": known.get("brand"), "size": read_id(known.get("size") or "") or None}
    for field, most in (("price", 1e9), ("rating", 5)):
        value = given[columns[field]] if known.get(field) else None
        fields[field] = None if value is None else _parse_bounded_number(field, value, most)
    return Record(place, read_id(known.get("id") or str(number)), fields)


def _parse_text(field: str, value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool | list | dict):
        raise BadRow(f"Its {field} should be text or a number; it is {quote_cell(json.dumps(value))}.")
    text = " ".join(str(value).split())
    if len(text) > (most := MAX_ID if field == "id" else MAX_TEXT):
        raise BadRow(f"Its {field} is longer than {most} characters.")
    if _CONTROL.search(text):
        raise BadRow(f"Its {field}, {quote_cell(text)}, holds a control character. Type it again.")
    return None if text.lower() in _EMPTY_CELLS else text


def _parse_bounded_number(field: str, value: str | float, most: float) -> float:
    number = _parse_number(field, value) if isinstance(value, str) else float(value)
    if not (math.isfinite(number) and 0 <= number <= most):
        raise BadRow(f"Its {field} should be from 0 to {most:,.0f}; it is {quote_cell(str(value))}.")
    return number


def _parse_number(field: str, cell: str) -> float:
    text = normalise(cell)
    if _SCIENTIFIC.fullmatch(text):
        return float(text)
    if field == "price":
        text = re.sub(r"^(?:us)?\$ ?|^usd ?| ?\$$| ?usd$", "", text)
    grouped, plain = _GROUPED.fullmatch(text), _PLAIN.fullmatch(text)
    # Only a price can be in the thousands, and "$1,299" is how dollars are written.
    if grouped and field == "price":
        if plain and not ("$" in cell and "," in text):
            whole, part = plain.groups()
            raise BadRow(
                f"Its price, {quote_cell(cell)}, can be read in two ways. Write {whole}{part} or {whole}.{part[:2]}."
            )
        whole = text[: -len(grouped[2]) - 1] if grouped[2] else text
        return float(f"{whole.replace(grouped[1], '')}.{grouped[2] or 0}")
    if plain:
        return float(f"{plain[1]}.{plain[2] or 0}")
    example = "19.99, in dollars" if field == "price" else "4.5"
    raise BadRow(f"Its {field} should be a number such as {example}; it is {quote_cell(cell)}.")

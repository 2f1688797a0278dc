"""Inserting and updating many rows at once, on both databases. It is several times faster than the ORM.

A row is a list of plain values, in which JSON and times are given as text.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import Model

from crowd import sql

Rows = Sequence[Sequence[Any]]


def reserve_ids(table: str, count: int) -> list[int]:
    """Return ids for `insert_many`. On SQLite they are safe only within the transaction that uses them."""
    if connection.vendor == "postgresql":
        sequence = "SELECT pg_get_serial_sequence(%(table)s, 'id')::regclass"
        statement = f"SELECT ARRAY(SELECT nextval(({sequence})) FROM generate_series(1, %(count)s))"
        return list(sql.fetch_all(statement, table=table, count=count)[0][0])
    ((last,),) = sql.fetch_all("SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = %(table)s", table=table)
    return list(range(last + 1, last + 1 + count))


def insert_many(
    table: str, ids: Sequence[int] | None, shared: Mapping[str, Any], columns: Sequence[str], rows: Rows
) -> None:
    """Insert rows, each with the `shared` values too. Without `ids`, the database chooses them."""
    if not rows:
        return
    names, values = [*shared, *columns], list[Sequence[Any]](zip(*rows, strict=True))
    if ids is not None:
        names, values = [*names, "id"], [*values, ids]
    adapt = connection.ops.adapt_datetimefield_value
    constants = [str(adapt(one)) if isinstance(one, datetime) else one for one in shared.values()]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            start = "".join(f"{cell}\t" for cell in map(_copy_cell, constants))
            lines = map("\t".join, zip(*map(_copy_cells, values), strict=True))
            with connection.wrap_database_errors, cursor.copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
                copy.write(start + f"\n{start}".join(lines) + "\n")
        else:
            statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join(['%s'] * len(names))})"
            cursor.executemany(statement, [(*constants, *row) for row in zip(*values, strict=True)])


def _copy_cells(column: Sequence[Any]) -> Iterable[str]:
    """Write a column in COPY's text format. That takes a quarter of the time of psycopg's `write_row`."""
    types = set(map(type, column))
    if types <= {int, bool}:
        return map(str, column)
    if types == {str}:
        # No text that can be stored holds a NUL.
        return _copy_cell("\0".join(column)).split("\0")
    return map(_copy_cell, column)


def _copy_cell(value: object) -> str:
    if value is None:
        return r"\N"
    if isinstance(value, bytes):
        return rf"\\x{value.hex()}"
    return str(value).replace("\\", r"\\").replace("\t", r"\t").replace("\n", r"\n").replace("\r", r"\r")


def update_rows(model: type[Model], columns: Sequence[str], rows: Rows, condition: str = "TRUE") -> None:
    """Update those of the rows that meet an SQL condition. Each is given as its new values, and then its key."""
    if not rows:
        return
    key, source, is_postgresql = model._meta.pk.attname, "", connection.vendor == "postgresql"
    values = ["%s"] * (len(columns) + 1)
    if is_postgresql:
        values, source = _given_values(model, [*columns, key]), "FROM jsonb_array_elements(%s::jsonb) AS given"
    changes = ", ".join(f"{name} = {value}" for name, value in zip(columns, values[:-1], strict=True))
    statement = f"UPDATE {model._meta.db_table} SET {changes} {source} WHERE {key} = {values[-1]} AND {condition}"
    with connection.cursor() as cursor:
        if is_postgresql:
            cursor.execute(statement, [json.dumps(rows, ensure_ascii=False)])
        else:
            cursor.executemany(statement, rows)


def _given_values(model: type[Model], columns: Sequence[str]) -> list[str]:
    types = {field.column: field.db_type(connection) for field in model._meta.fields}
    return [f"(given ->> {place})::{types[name]}" for place, name in enumerate(columns)]

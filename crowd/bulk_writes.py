"""Updating a few hundred rows of a model, several times faster than the ORM, which keeps locks short.

A row is a list of plain values, in which JSON and times are given as text.
"""

import json
from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

Rows = Sequence[Sequence[Any]]

_GIVEN = "jsonb_array_elements(%s::jsonb) AS given"


def update_rows(model: type[Model], columns: Sequence[str], rows: Rows, condition: str = "TRUE") -> None:
    """Update those of the rows that meet an SQL condition. Each is given as its new values, and then its key."""
    key, source = model._meta.pk.attname, ""
    values = ["%s"] * (len(columns) + 1)
    if connection.vendor == "postgresql":
        values, source = _given_values(model, [*columns, key]), f"FROM {_GIVEN}"
    changes = ", ".join(f"{name} = {value}" for name, value in zip(columns, values[:-1], strict=True))
    _execute(f"UPDATE {model._meta.db_table} SET {changes} {source} WHERE {key} = {values[-1]} AND {condition}", rows)


def _given_values(model: type[Model], columns: Sequence[str]) -> list[str]:
    types = {field.column: field.db_type(connection) for field in model._meta.fields}
    return [f"(given ->> {place})::{types[name]}" for place, name in enumerate(columns)]


def _execute(statement: str, rows: Rows) -> None:
    if not rows:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(statement, [json.dumps(rows, ensure_ascii=False)])
        else:
            cursor.executemany(statement, rows)

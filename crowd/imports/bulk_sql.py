"""Inserting many rows at once, on both databases."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import connection

from crowd import sql


def reserve_ids(table: str, count: int) -> list[int]:
    """Return ids for `insert_many`. On SQLite they are safe only within the transaction that uses them."""
    if connection.vendor == "postgresql":
        ((sequence,),) = sql.fetch_all("SELECT pg_get_serial_sequence(%(table)s, 'id')", table=table)
        statement = "SELECT ARRAY(SELECT nextval(%(sequence)s) FROM generate_series(1, %(count)s))"
        return list(sql.fetch_all(statement, sequence=sequence, count=count)[0][0])
    ((last,),) = sql.fetch_all("SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = %(table)s", table=table)
    return list(range(last + 1, last + 1 + count))


def insert_many(
    table: str, ids: Sequence[int], shared: Mapping[str, Any], columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Insert rows, each with the `shared` values too, several times faster than the ORM's bulk_create."""
    names = ["id", *shared, *columns]
    adapt = connection.ops.adapt_datetimefield_value
    constants = [str(adapt(one)) if isinstance(one, datetime) else one for one in shared.values()]
    values = [(one, *constants, *row) for one, row in zip(ids, rows, strict=True)]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        elif values:
            cursor.executemany(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join(['%s'] * len(names))})", values
            )

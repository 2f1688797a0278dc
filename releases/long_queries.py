"""Reading the rows of one long query in chunks, while PostgreSQL works on the next."""

import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from jobs.threads import quick_thread_switches


def reading_ahead() -> AbstractContextManager[object]:
    """Return a block in which `query_chunks` starts at once. Outside it, PostgreSQL first stores the whole result.

    It is for reading only. On SQLite a transaction would take the write lock, and none is needed.
    """
    return transaction.atomic() if connection.vendor == "postgresql" else nullcontext()


def query_chunks(rows: QuerySet[Any, Any], size: int) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the tuples of a `values_list`, all as of one moment. Django converts no value, so cast JSON to text."""
    statement, parameters = rows.query.sql_with_params()
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            yield from iter(partial(cursor.fetchmany, size), [])
        return
    connection.ensure_connection()
    name, is_held = f"chunks_{secrets.token_hex(8)}", not connection.in_atomic_block
    with (
        connection.wrap_database_errors,
        connection.connection.cursor(name, binary=True, scrollable=False, withhold=is_held) as cursor,
        quick_thread_switches(),
        ThreadPoolExecutor(1) as helper,
    ):
        cursor.execute(statement, parameters)
        # psycopg lets threads take turns on a connection, so the caller may go on making queries.
        ahead = helper.submit(cursor.fetchmany, size)
        while chunk := ahead.result():
            ahead = helper.submit(cursor.fetchmany, size)
            yield chunk

"""Plain SQL that runs on both databases. Claim and submit use it because the ORM would triple their CPU time."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import psycopg
from django.db import connection, transaction
from django.db.models import F
from django.db.models.expressions import CombinedExpression, RawSQL

_is_prepared = ContextVar("is_prepared", default=False)

_PLANNER_SETTINGS = {"enable_seqscan": "off", "jit": "off", "plan_cache_mode": "force_generic_plan"}


@contextmanager
def planned_once() -> Iterator[None]:
    """Have PostgreSQL plan these statements once for each connection. Planning a lookup by key outweighs running it."""
    token = _is_prepared.set(connection.vendor == "postgresql")
    try:
        yield
    finally:
        _is_prepared.reset(token)


@contextmanager
def prepared_transaction() -> Iterator[None]:
    with planned_once(), transaction.atomic():
        yield


def planner_settings() -> str:
    """Return the select list that sets up the planner, for the first statement of a prepared transaction.

    That spares the settings a round trip of their own. They are needed because a plan outlives the moment at which it
    was made, when a table may have been small enough to read whole.
    """
    if not _is_prepared.get():
        return "1"
    return ", ".join(f"set_config('{name}', '{value}', TRUE)" for name, value in _PLANNER_SETTINGS.items())


def _cursor() -> Any:
    if not _is_prepared.get():
        return connection.cursor()
    connection.ensure_connection()
    # Django's own cursor writes the values into the statement, so that no two are alike.
    return connection._prepare_cursor(psycopg.Cursor(connection.connection))  # type: ignore[attr-defined]


def execute(sql: str, **parameters: Any) -> None:
    with _cursor() as cursor:
        cursor.execute(sql, _adapt_parameters(parameters))


def fetch_all(sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
    with _cursor() as cursor:
        cursor.execute(sql, _adapt_parameters(parameters))
        return cursor.fetchall()


def fetch_one(sql: str, **parameters: Any) -> tuple[Any, ...] | None:
    rows = fetch_all(sql, **parameters)
    return rows[0] if rows else None


def execute_together(*statements: str, **parameters: Any) -> list[tuple[Any, ...]]:
    """Run writes to different tables, of which none reads what another writes, and return the last one's rows."""
    *first, last = statements
    if first and connection.vendor == "postgresql":
        last = f"WITH {', '.join(f'step{number} AS ({one})' for number, one in enumerate(first))} {last}"
    else:
        for statement in first:
            execute(statement, **parameters)
    return fetch_all(last, **parameters)


def row_lock(clause: str = "") -> str:
    """Return PostgreSQL's locking clause. SQLite needs none: its transactions begin by taking the only write lock."""
    return f"FOR NO KEY UPDATE {clause}" if connection.vendor == "postgresql" else ""


def as_aware(moment: datetime) -> datetime:
    """Add the zone that SQLite leaves off its UTC times."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _adapt_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
        for name, value in parameters.items()
    }


def fetch_among(sql: str, values: Collection[Any], kind: str = "bigint") -> list[tuple[Any, ...]]:
    """Run a query that has one `{among}` after a column of numbers or of UUIDs in hex."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(sql.format(among=f"= ANY(%s::{kind}[])"), ["{" + ",".join(map(str, values)) + "}"])
        else:
            cursor.execute(sql.format(among="IN (SELECT value FROM json_each(%s))"), [json.dumps(list(values))])
        return cursor.fetchall()


def listed(ids: Collection[int]) -> RawSQL:
    """Return a subquery for an `__in` lookup. Unlike a plain list, it is one parameter however many ids it has."""
    if connection.vendor == "postgresql":
        return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])


def unindexed(column: str) -> CombinedExpression:
    """Return a column of numbers in a form that keeps the planner off the indexes which start with it."""
    return F(column) + 0

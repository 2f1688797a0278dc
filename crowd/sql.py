"""Plain SQL that runs on both databases. Claim and submit use it because the ORM would triple their CPU time."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import F
from django.db.models.expressions import CombinedExpression, RawSQL

from crowd import pipeline

Rows = list[tuple[Any, ...]]

_IS_POSTGRESQL = connection.vendor == "postgresql"
# The connection within `planned_once`. Django would look it up afresh at each use.
_planning: ContextVar[BaseDatabaseWrapper | None] = ContextVar("planning", default=None)

_PLANNER_SETTINGS = {"enable_seqscan": "off", "jit": "off", "plan_cache_mode": "force_generic_plan"}
_SET_UP_PLANNER = ", ".join(f"set_config('{name}', '{value}', TRUE)" for name, value in _PLANNER_SETTINGS.items())


@contextmanager
def planned_once() -> Iterator[None]:
    """Have these statements planned once for each connection, and run them without Django's cursors.

    For a lookup by key, the planning and the cursor each outweigh the lookup.
    """
    token = _planning.set(_planning.get() or connections[DEFAULT_DB_ALIAS])
    try:
        yield
    finally:
        _planning.reset(token)


@contextmanager
def prepared_transaction() -> Iterator[None]:
    """Run a short transaction within `planned_once`."""
    database: Any = connection
    with planned_once(), nullcontext() if _IS_POSTGRESQL else database.next_turn(), transaction.atomic():
        yield


def planner_settings() -> str:
    """Return the select list that sets up the planner, for the first statement of a prepared transaction.

    That spares the settings a statement of their own. They are needed because a plan outlives the moment at which it
    was made, when a table may have been small enough to read whole.
    """
    return _SET_UP_PLANNER if _IS_POSTGRESQL and _planning.get() else "1"


def fetch_each(*statements: str, **parameters: Any) -> list[Rows]:
    """Run the statements in order, and return the rows of each. Within `planned_once` they share a round trip."""
    if (database := _planning.get()) is None:
        adapted = _adapt_parameters(connection, parameters)
        with connection.cursor() as cursor:
            return [_fetch_with(cursor, statement, adapted) for statement in statements]
    if database.connection is None:
        database.ensure_connection()
    database.validate_no_broken_transaction()
    if database.queries_logged:
        database.queries_log.extend({"sql": statement, "time": "0"} for statement in statements)
    with database.wrap_database_errors:
        if _IS_POSTGRESQL:
            return pipeline.run(database.connection, statements, parameters)
        adapted = _adapt_parameters(database, parameters)
        return [database.connection.execute(_for_sqlite(statement), adapted).fetchall() for statement in statements]


def finish_with(*statements: str, **parameters: Any) -> list[Rows]:
    """Run the last statements of a prepared transaction, and commit it in the same round trip. Nothing may follow."""
    database = _planning.get()
    if _IS_POSTGRESQL and database and len(database.atomic_blocks) == 1:
        return fetch_each(*statements, "COMMIT", **parameters)[:-1]
    return fetch_each(*statements, **parameters)


def _fetch_with(cursor: Any, statement: str, parameters: dict[str, Any]) -> Rows:
    cursor.execute(statement, parameters)
    return cursor.fetchall() if cursor.description else []


@lru_cache(maxsize=200)
def _for_sqlite(statement: str) -> str:
    return statement % {name: f":{name}" for name in re.findall(r"%\((\w+)\)s", statement)}


def execute(sql: str, **parameters: Any) -> None:
    fetch_each(sql, **parameters)


def fetch_all(sql: str, **parameters: Any) -> Rows:
    return fetch_each(sql, **parameters)[0]


def fetch_one(sql: str, **parameters: Any) -> tuple[Any, ...] | None:
    (rows,) = fetch_each(sql, **parameters)
    return rows[0] if rows else None


@cache
def together(*writes: str) -> tuple[str, ...]:
    """Return as few statements as will do writes to different tables, of which none reads what another writes.

    The last statement gives the last write's rows.
    """
    *first, last = writes
    if not (first and _IS_POSTGRESQL):
        return writes
    return (f"WITH {', '.join(f'step{number} AS ({one})' for number, one in enumerate(first))} {last}",)


def row_lock(clause: str = "") -> str:
    """Return PostgreSQL's locking clause. SQLite needs none: its transactions begin by taking the only write lock."""
    return f"FOR NO KEY UPDATE {clause}" if _IS_POSTGRESQL else ""


def as_aware(moment: datetime) -> datetime:
    """Add the zone that SQLite leaves off its UTC times."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _adapt_parameters(database: BaseDatabaseWrapper, parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: database.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
        for name, value in parameters.items()
    }


def fetch_among(sql: str, values: Collection[Any], kind: str = "bigint") -> list[tuple[Any, ...]]:
    """Run a query that has one `{among}` after a column of numbers or of UUIDs in hex."""
    with connection.cursor() as cursor:
        if _IS_POSTGRESQL:
            cursor.execute(sql.format(among=f"= ANY(%s::{kind}[])"), ["{" + ",".join(map(str, values)) + "}"])
        else:
            cursor.execute(sql.format(among="IN (SELECT value FROM json_each(%s))"), [json.dumps(list(values))])
        return cursor.fetchall()


def listed(ids: Collection[int]) -> RawSQL:
    """Return a subquery for an `__in` lookup. Unlike a plain list, it is one parameter however many ids it has."""
    if _IS_POSTGRESQL:
        return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])


def unindexed(column: str) -> CombinedExpression:
    """Return a column of numbers in a form that keeps the planner off the indexes which start with it."""
    return F(column) + 0

"""Plain SQL that runs on both databases. Claim and submit use it because the ORM would triple their CPU time."""

from datetime import UTC, datetime
from typing import Any

from django.db import connection


def execute(sql: str, **parameters: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql, _adapted(parameters))


def fetch_all(sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, _adapted(parameters))
        return cursor.fetchall()


def fetch_one(sql: str, **parameters: Any) -> tuple[Any, ...] | None:
    rows = fetch_all(sql, **parameters)
    return rows[0] if rows else None


def insert(sql: str, **parameters: Any) -> tuple[Any, ...]:
    """Run an INSERT … RETURNING."""
    return fetch_all(sql, **parameters)[0]


def locking(clause: str = "") -> str:
    """A row lock on PostgreSQL. SQLite needs none: its transactions begin by taking the only write lock."""
    return f"FOR NO KEY UPDATE {clause}" if connection.vendor == "postgresql" else ""


def aware(moment: datetime) -> datetime:
    """SQLite returns UTC times without their zone."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _adapted(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: connection.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
        for name, value in parameters.items()
    }

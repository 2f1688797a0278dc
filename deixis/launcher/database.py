"""Connecting to the database, and migrating it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from crowd import sql

_ADVISORY_LOCK = int.from_bytes(b"deixis")


def connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise CommandError(f"The database cannot be reached: {error}") from error


@contextmanager
def schema_lock() -> Iterator[None]:
    """Make commands that start together, such as `serve` and `token`, take turns, on one machine or on several."""
    with (settings.DATA_DIR / "migrate.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        connect()
        if connection.vendor != "postgresql":
            yield
            return
        while sql.fetch_one("SELECT pg_try_advisory_lock(%(key)s)", key=_ADVISORY_LOCK) != (True,):
            sleep(0.2)
        try:
            yield
        finally:
            sql.execute("SELECT pg_advisory_unlock(%(key)s)", key=_ADVISORY_LOCK)


def migrate() -> None:
    with schema_lock():
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)

"""Connecting to the database, and migrating it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from projects.advisory_locks import Lock, advisory_lock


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
        with advisory_lock(Lock.SCHEMA) if connection.vendor == "postgresql" else nullcontext():
            yield


def migrate() -> None:
    with schema_lock():
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)

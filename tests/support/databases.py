"""The database of the tests that call the app in their own process."""

import hashlib
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import django
import pytest
from django.db import connection
from django.db.backends.signals import connection_created
from django.db.transaction import Atomic

from testkit.server import Server
from tests import ROOT

_CACHE = ROOT / ".cache" / "test-databases"
# Otherwise one test's queries would be planned for another test's rows.
_OWN_TABLES = "relnamespace = 'public'::regnamespace AND relkind = 'r' AND reltuples >= 0"
_FORGET_STATISTICS = [
    f"DELETE FROM pg_statistic WHERE starelid IN (SELECT oid FROM pg_class WHERE {_OWN_TABLES})",
    f"UPDATE pg_class SET reltuples = -1, relpages = 0 WHERE {_OWN_TABLES}",
]
# A test that chose high ids would otherwise make every later test's rows come late.
_RESET_HORIZONS = "SELECT setval(oid, 1, FALSE) FROM pg_class WHERE relkind = 'S' AND relname ~ '^counter_horizon_'"


def copy_migrated_sqlite():
    """Put a migrated database where Django looks for its test database. It is kept until a migration changes."""
    migrations = b"".join(path.read_bytes() for path in sorted(ROOT.glob("*/migrations/*.py")))
    kept = _CACHE / f"django-{django.__version__}-{hashlib.sha256(migrations).hexdigest()[:16]}.sqlite3"
    if not kept.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
            Server(Path(folder)).output_of("migrate")
            # Moved into place whole, since several test processes may be here at once.
            Path(folder, "data/deixis.sqlite3").replace(kept)
    shutil.copy(kept, connection.creation._get_test_db_name())


def copy_migrated_postgresql(server):
    """Make Django's test database a copy of a stopped server's."""
    name = connection.creation._get_test_db_name()
    with connection._nodb_cursor() as cursor:
        cursor.execute(f"DROP DATABASE IF EXISTS {name}")
        cursor.execute(f"CREATE DATABASE {name} TEMPLATE {server.database}")


def flush_by_deleting(operations, style, tables, **options):
    """Return SQL to use in place of TRUNCATE, which makes new files for every table and index, however small."""
    deletions = [f"DELETE FROM {operations.quote_name(table)}" for table in tables]
    return ["; ".join([*deletions, *_FORGET_STATISTICS, _RESET_HORIZONS])]


@contextmanager
def simulated_commits():
    """Within a test's transaction, run each `on_commit` callback at the moment when production would."""
    depth = len(connection.atomic_blocks)
    register, leave_block = connection.on_commit, Atomic.__exit__

    def run_due_callbacks():
        if len(connection.atomic_blocks) == depth:
            due, connection.run_on_commit = connection.run_on_commit, []
            for _, callback, _ in due:
                callback()

    def on_commit(callback, robust=False):
        register(callback, robust)
        run_due_callbacks()

    def leave_block_and_commit(block, *exception):
        # Django drops the callbacks of a block that it rolls back.
        leave_block(block, *exception)
        run_due_callbacks()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "on_commit", on_commit)
        patch.setattr(Atomic, "__exit__", leave_block_and_commit)
        yield


@contextmanager
def single_connection():
    """Fail the test if another thread connects, since it would see none of the test's rows and wait for its lock."""
    advice = "This test uses a second database connection, so it needs the `transactional_db` fixture."
    refused = []

    def refuse(connection, **others):
        refused.append(connection)
        connection.close()
        pytest.fail(advice)

    connection_created.connect(refuse)
    try:
        with pytest.MonkeyPatch.context() as patch:
            # A job's heartbeat is such a thread.
            patch.setattr("jobs.context.BEAT_SECONDS", 3600)
            yield
    finally:
        connection_created.disconnect(refuse)
    assert not refused, advice


def spread_ids():
    """Start each SQLite table's ids in a range of its own, so that no test passes because all its ids are 1."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM sqlite_sequence WHERE name != 'django_migrations'")
        tables = [table for table in connection.introspection.table_names() if table != "django_migrations"]
        starts = [(table, 100 * number) for number, table in enumerate(tables, start=1)]
        cursor.executemany("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", starts)

"""Django's SQLite backend, with writers taking turns, and with the two steps that purge its files."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db.backends.sqlite3 import base

_WAIT_FOR_READERS_MS = 250


class DatabaseWrapper(base.DatabaseWrapper):
    @contextmanager
    def _next_turn(self) -> Iterator[None]:
        # SQLite's waiters only poll, so a job that writes chunk after chunk could keep workers out for minutes.
        # Whoever is next holds this lock while waiting, and the last writer has to queue behind it.
        with Path(f"{self.settings_dict['NAME']}-turn").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield

    def _start_transaction_under_autocommit(self) -> None:
        with self._next_turn():
            super()._start_transaction_under_autocommit()  # type: ignore[misc]

    def vacuum(self) -> None:
        """Write the database afresh, with nothing in it but its present rows. Writers wait meanwhile."""
        with self._next_turn(), self.cursor() as cursor:
            # Some builds of SQLite keep samples of indexed values here, for their planner.
            if cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat4'").fetchall():
                cursor.execute("DELETE FROM sqlite_stat4")
            cursor.execute("VACUUM")

    def empty_log(self) -> bool:
        """Move the write-ahead log into the database and truncate it. Return False if a reader still needs it."""
        with self.cursor() as cursor:
            # This does the copying without holding up any writer.
            _, pages, copied = cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if copied < pages:
                return False
            (usual_wait,) = cursor.execute("PRAGMA busy_timeout").fetchone()
            cursor.execute(f"PRAGMA busy_timeout = {_WAIT_FOR_READERS_MS}")
            try:
                with self._next_turn():
                    is_busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                cursor.execute(f"PRAGMA busy_timeout = {usual_wait}")
        return not is_busy

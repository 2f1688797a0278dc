"""Django's SQLite backend, with writers taking turns, and with the two steps that purge its files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.backends.sqlite3 import base

_WAIT_FOR_READERS_MS = 250


class DatabaseWrapper(base.DatabaseWrapper):
    _has_turn = False

    @contextmanager
    def next_turn(self) -> Iterator[None]:
        """Be the next to write. Whoever is next holds this lock while waiting, and the last writer queues behind it.

        SQLite's waiters only poll, so a job that writes chunk after chunk could keep workers out for minutes. A short
        transaction may hold the lock to its end, so that the next is woken at once and not at its next poll.
        """
        if self._has_turn or self.in_atomic_block:
            yield
            return
        turn = os.open(f"{self.settings_dict['NAME']}-turn", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(turn, fcntl.LOCK_EX)
            self._has_turn = True
            yield
        finally:
            self._has_turn = False
            os.close(turn)

    def _start_transaction_under_autocommit(self) -> None:
        with self.next_turn():
            super()._start_transaction_under_autocommit()  # type: ignore[misc]

    def vacuum(self) -> None:
        """Write the database afresh, with nothing in it but its present rows. Writers wait meanwhile."""
        with self.next_turn(), self.cursor() as cursor:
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
                with self.next_turn():
                    is_busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                cursor.execute(f"PRAGMA busy_timeout = {usual_wait}")
        return not is_busy

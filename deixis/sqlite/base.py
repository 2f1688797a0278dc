"""Django's SQLite backend, with writers taking turns."""

import fcntl
from pathlib import Path

from django.db.backends.sqlite3 import base


class DatabaseWrapper(base.DatabaseWrapper):
    def _start_transaction_under_autocommit(self) -> None:
        # SQLite's waiters only poll, so a job that writes chunk after chunk could keep workers out for minutes.
        # Whoever is next holds this lock while waiting, and the last writer has to queue behind it.
        with Path(f"{self.settings_dict['NAME']}-turn").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            super()._start_transaction_under_autocommit()  # type: ignore[misc]

"""Ridding SQLite's files of what was deleted from its tables. On PostgreSQL, that is left to autovacuum.

Deleted text stays in free pages, in the unused parts of pages that once held it, and in the write-ahead log. Only a
VACUUM clears all of the first two, and only a checkpoint that truncates the log clears the last.
"""

import time
from collections.abc import Callable
from typing import Any, cast

from django.db import connection
from django.db.models import F
from django.utils import timezone

from crowd.models import Purge

# A VACUUM holds up every writer, so those that no job waits for take at most a tenth of the server's time.
_REST_PER_SECOND = 9
_POLL_SECONDS = 0.5


def request_purge() -> None:
    """Note that private data was deleted. In the transaction that deletes it, the note outlives any crash."""
    if connection.vendor == "sqlite":
        Purge.objects.get_or_create(pk=1)
        Purge.objects.update(requested=F("requested") + 1)


def is_purge_due() -> bool:
    return Purge.objects.filter(done__lt=F("requested")).exists()


def purge_if_due() -> None:
    """Take a requested purge as far as it goes without waiting. The sweep calls it."""
    if not Purge.objects.filter(rest_until__gt=timezone.now(), vacuumed__lt=F("requested")).exists():
        _try_to_purge()


def purge_database(while_waiting: Callable[[str], None] = lambda message: None) -> None:
    """Carry out a requested purge now, waiting for any reader that still needs the log."""
    while_waiting("Compacting the database")
    while not _try_to_purge():
        while_waiting("Waiting for a backup or another long read of the database to end")
        time.sleep(_POLL_SECONDS)


def _try_to_purge() -> bool:
    """Return False if a reader keeps the log from being emptied."""
    purge = Purge.objects.filter(done__lt=F("requested")).first()
    # A transaction cannot be purged from within. The request stays, for the sweep.
    if purge is None or connection.in_atomic_block or connection.vendor != "sqlite":
        return True
    sqlite = cast(Any, connection)
    if purge.vacuumed < purge.requested:
        began = timezone.now()
        sqlite.vacuum()
        ended = timezone.now()
        Purge.objects.update(vacuumed=purge.requested, rest_until=ended + _REST_PER_SECOND * (ended - began))
    if not sqlite.empty_log():
        return False
    Purge.objects.filter(done__lt=purge.requested).update(done=purge.requested)
    return True

"""PostgreSQL's locks that span transactions, and that a killed process gives up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import IntEnum, unique

from django.db import connection


@unique
class Lock(IntEnum):
    """Advisory locks have one range of numbers, which any other program in the database shares."""

    FILE_STORE = int.from_bytes(b"deixis")
    SCHEMA = int.from_bytes(b"deixis-s")


@contextmanager
def advisory_lock(lock: Lock, shared: bool = False) -> Iterator[None]:
    # It belongs to a transaction on a connection of its own, since a pooler would lose one of the session's.
    with closing(connection.copy()) as own:
        own.set_autocommit(False)
        try:
            with own.cursor() as cursor:
                cursor.execute(f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}({lock.value})")
            yield
        finally:
            own.rollback()

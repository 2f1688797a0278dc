"""The triggers by which the database notes each change to a counted row, whatever code makes it.

They only insert, so writers share no row and wait for none. They are made from the counters' definitions when counting
starts and not by a migration, since SQLite drops a table's triggers whenever a migration remakes the table.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from crowd import sql
from crowd.models.counters import StoredCount

_LOCK_TIMEOUT = "500ms"
_SIGNS = {"INSERT": {"NEW": 1}, "UPDATE": {"OLD": -1, "NEW": 1}, "DELETE": {"OLD": -1}}


@contextmanager
def taking_turns() -> Iterator[None]:
    """Run a transaction that sees one moment, and beside which no other changes the stored totals or their triggers."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if connection.vendor == "postgresql":
            if is_outermost:
                sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            # It lets readers through. The snapshot is taken only by the next statement.
            sql.execute("LOCK TABLE counter_watermark IN EXCLUSIVE MODE")
        yield


def horizon_of(source: str) -> str:
    """Return the name of PostgreSQL's sequence that holds the highest id which is or is about to be in the totals.

    A row that is inserted below it is late, and must be noted. Unlike a table, a sequence is read without a query.
    """
    return f"counter_horizon_{source}"


def create_triggers(source: str, counters: list[type[StoredCount]]) -> None:
    def notes(event: str) -> str:
        return "; ".join(_note_sql(counter, event) for counter in counters)

    create_trigger(f"counter_delete_{source}", source, "DELETE", "TRUE", notes("DELETE"))
    # SQLite has one writer at a time, so no row comes late.
    if connection.vendor == "postgresql":
        sql.execute(f"CREATE SEQUENCE IF NOT EXISTS {horizon_of(source)}")
        is_late = f"NEW.id <= pg_sequence_last_value('{horizon_of(source)}')"
        create_trigger(f"counter_insert_{source}", source, "INSERT", is_late, notes("INSERT"))
    for counter in counters:
        read = f"{counter.values_sql('OLD')} {counter.condition.format(row='OLD')}"
        columns = sorted(set(re.findall(r"OLD\.(\w+)", read)))
        old, new = (", ".join(f"{row}.{column}" for column in columns) for row in ("OLD", "NEW"))
        differs = "IS DISTINCT FROM" if connection.vendor == "postgresql" else "IS NOT"
        has_changed = counter.has_changed or f"({old}) {differs} ({new})"
        name, event = f"{counter._meta.db_table}_update", f"UPDATE OF {', '.join(columns)}"
        create_trigger(name, source, event, has_changed, _note_sql(counter, "UPDATE"))


def create_trigger(name: str, table: str, event: str, condition: str, statement: str) -> None:
    """Have the database run a statement after each row's event. Needs `taking_turns`."""
    definition, body = f"TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW WHEN ({condition})", f"BEGIN {statement};"
    if connection.vendor == "postgresql":
        # Making a trigger waits for the table's writers, and later writers queue behind it.
        sql.execute(f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT}'")
        # It would also wait for a vacuum, which can take minutes. No writer queues behind this weaker lock.
        sql.execute(f"LOCK TABLE {table} IN SHARE UPDATE EXCLUSIVE MODE")
        function = f"FUNCTION {name}()"
        sql.execute(f"CREATE OR REPLACE {function} RETURNS trigger LANGUAGE plpgsql AS $${body} RETURN NULL; END$$")
        sql.execute(f"CREATE OR REPLACE {definition} EXECUTE {function}")
    else:
        sql.execute(f"DROP TRIGGER IF EXISTS {name}")
        sql.execute(f"CREATE {definition} {body} END")


@contextmanager
def unless_table_is_busy() -> Iterator[None]:
    """Give up the block if a trigger cannot be made just now. A later sweep tries again."""
    try:
        yield
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise


def _note_sql(counter: type[StoredCount], event: str) -> str:
    notes = " UNION ALL ".join(
        f"SELECT {row}.id, {counter.values_sql(row, sign)} WHERE {counter.condition.format(row=row)}"
        for row, sign in _SIGNS[event].items()
    )
    return f"INSERT INTO {counter._meta.db_table} (changed_row, {counter.columns()}) {notes}"


def drop_triggers(source: str) -> None:
    """Drop the counters' triggers on a table, those of earlier versions too."""
    if connection.vendor == "postgresql":
        listing = "SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass(%(source)s)"
        drop = "DROP FUNCTION {}() CASCADE"
    else:
        listing = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = %(source)s"
        drop = "DROP TRIGGER {}"
    for (name,) in sql.fetch_all(listing, source=source):
        if name.startswith("counter_"):
            sql.execute(drop.format(name))

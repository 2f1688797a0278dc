"""The triggers by which the database notes each change to a counted row, whatever code makes it.

They only insert, so writers share no row and wait for none. They are made from the counters' definitions when counting
starts and not by a migration, since SQLite drops a table's triggers whenever a migration remakes the table.
"""

import re

from django.db import connection

from crowd import sql
from crowd.models.counters import StoredCount

_SIGNS = {"INSERT": {"NEW": 1}, "UPDATE": {"OLD": -1, "NEW": 1}, "DELETE": {"OLD": -1}}


def horizon_of(source: str) -> str:
    """Return the name of PostgreSQL's sequence that holds the highest id which is or is about to be in the totals.

    A row that is inserted below it is late, and must be noted. Unlike a table, a sequence is read without a query.
    """
    return f"counter_horizon_{source}"


def create_triggers(counter: type[StoredCount]) -> None:
    name, source = counter._meta.db_table, counter.source
    old, new = (f"{counter.values_sql(row)}, {counter.condition.format(row=row)}" for row in ("OLD", "NEW"))
    watched = ", ".join(sorted(set(re.findall(r"OLD\.(\w+)", old))))
    old, new = (re.sub(r"\) AS \w+,", "),", values) for values in (old, new))
    if connection.vendor == "postgresql":
        sql.execute(f"CREATE SEQUENCE IF NOT EXISTS {horizon_of(source)}")
        is_late = f"NEW.id <= pg_sequence_last_value('{horizon_of(source)}')"
        conditions = {"UPDATE": f"({old}) IS DISTINCT FROM ({new})", "DELETE": "TRUE", "INSERT": is_late}
    else:
        # SQLite has one writer at a time, so no row comes late.
        conditions = {"UPDATE": f"({old}) IS NOT ({new})", "DELETE": "TRUE"}
    for event, condition in conditions.items():
        trigger, body = f"{name}_{event.lower()}", f"BEGIN {_note_sql(counter, event)};"
        when = f"UPDATE OF {watched}" if event == "UPDATE" else event
        definition = f"TRIGGER {trigger} AFTER {when} ON {source} FOR EACH ROW WHEN ({condition})"
        if connection.vendor == "postgresql":
            function = f"FUNCTION {trigger}()"
            sql.execute(f"CREATE OR REPLACE {function} RETURNS trigger LANGUAGE plpgsql AS $${body} RETURN NULL; END$$")
            sql.execute(f"CREATE OR REPLACE {definition} EXECUTE {function}")
        else:
            sql.execute(f"DROP TRIGGER IF EXISTS {trigger}")
            sql.execute(f"CREATE {definition} {body} END")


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

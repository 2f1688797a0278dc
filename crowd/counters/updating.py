"""Adding new rows and noted changes to the stored totals. No count depends on this, only the time that it takes."""

import time
from collections.abc import Sequence
from typing import Any

from django.db import connection

from crowd import sql
from crowd.counters.digests import WATCHED_TABLES, forget_digests, update_digests
from crowd.counters.triggers import create_triggers, drop_triggers, horizon_of, taking_turns, unless_table_is_busy
from crowd.models.counters import Digest, StoredCount, Watermark, all_counters

ROWS_AT_ONCE = 20_000
SECONDS_PER_SWEEP = 2.0
# How long to wait for the transactions that are writing to a table. A longer one leaves its rows to a later sweep.
WAIT_SECONDS = 0.5

_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND relation = to_regclass(%(source)s) AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
"""


def update_counters(seconds: float = float("inf")) -> None:
    """Bring the stored totals up to date. Once the time is up, each table still gets one step."""
    deadline = time.monotonic() + seconds
    for source, counters in _counters_by_source().items():
        with unless_table_is_busy():
            while _take_step(source, counters) and time.monotonic() < deadline:
                pass
    update_digests(deadline)


def update_in_sweep() -> None:
    update_counters(SECONDS_PER_SWEEP)


def count_pending(source: str) -> int:
    """Return how many of a table's rows are not in the stored totals yet."""
    through = Watermark.objects.filter(source=source).values_list("through", flat=True).first() or 0
    return int(sql.fetch_all(f"SELECT COUNT(*) FROM {source} WHERE id > %(through)s", through=through)[0][0])


def recount() -> None:
    """Throw the stored totals away and count every row again. Pages are right meanwhile, and people can work."""
    for source, counters in _counters_by_source().items():
        with taking_turns():
            _forget(source, counters)
    forget_digests()
    update_counters()


def stop_counting() -> None:
    """Drop the totals and their triggers, which the next sweep makes anew."""
    tables = connection.introspection.table_names()
    if Watermark._meta.db_table not in tables:
        return
    if Digest._meta.db_table in tables:
        forget_digests()
    for table in WATCHED_TABLES - _counters_by_source().keys():
        drop_triggers(table)
    for source, counters in _counters_by_source().items():
        with taking_turns():
            drop_triggers(source)
            _forget(source, [counter for counter in counters if counter._meta.db_table in tables])


def stop_counting_for_migrations(plan: Sequence[Any] = (), **others: Any) -> None:
    """Keep the triggers out of the way of migrations, which may change the tables or what is counted."""
    if plan:
        stop_counting()


def _counters_by_source() -> dict[str, list[type[StoredCount]]]:
    counters = all_counters()
    return {one.source: [other for other in counters if other.source == one.source] for one in counters}


def _forget(source: str, counters: list[type[StoredCount]]) -> None:
    Watermark.objects.filter(source=source).delete()
    for counter in counters:
        sql.execute(f"DELETE FROM {counter._meta.db_table}")


def _take_step(source: str, counters: list[type[StoredCount]]) -> bool:
    """Add the noted changes and some new rows to a table's totals, and return whether more rows are left."""
    noted = " OR ".join(f"EXISTS (SELECT 1 FROM {one._meta.db_table} WHERE changed_row > 0)" for one in counters)
    ((through, last, has_changes),) = sql.fetch_all(
        f"SELECT (SELECT through FROM counter_watermark WHERE source = %(source)s), MAX(id), {noted} FROM {source}",
        source=source,
    )
    has_new_rows = (last or 0) > (through or 0)
    if not (has_new_rows or has_changes):
        return False
    if through is None:
        _start_counting(source, counters)
    target = _next_watermark(source, through or 0) if has_new_rows else 0
    if target and not _await_writers(source, target):
        target = 0
    with taking_turns():
        # It is missing if a recount or a migration has come between.
        if watermark := Watermark.objects.filter(source=source).first():
            after, watermark.through = watermark.through, max(watermark.through, target)
            for counter in counters:
                _add_to_totals(counter, after, watermark.through)
            watermark.save(force_update=True)
    return 0 < target < last if has_new_rows else False


def _start_counting(source: str, counters: list[type[StoredCount]]) -> None:
    with taking_turns():
        if Watermark.objects.get_or_create(source=source)[1]:
            create_triggers(source, counters)


def _next_watermark(source: str, through: int) -> int:
    ids = f"SELECT id FROM {source} WHERE id > %(through)s ORDER BY id LIMIT {ROWS_AT_ONCE}"
    return int(sql.fetch_all(f"SELECT COALESCE(MAX(id), 0) FROM ({ids}) AS ids", through=through)[0][0])


def _await_writers(source: str, target: int) -> bool:
    """Return True once every row up to this id is committed, or will be noted by a trigger when it comes.

    PostgreSQL commits ids out of order. An insert that read the horizon before it was raised holds a lock on its table
    until its transaction ends, so it is enough to outwait those that hold one afterwards.
    """
    if connection.vendor != "postgresql":
        return True
    with taking_turns():
        raise_it = "SELECT setval(%(name)s, GREATEST(pg_sequence_last_value(%(name)s), %(target)s))"
        sql.execute(raise_it, name=horizon_of(source), target=target)
    deadline = time.monotonic() + WAIT_SECONDS
    writers = set(sql.fetch_all(_WRITERS, source=source))
    while writers and time.monotonic() < deadline:
        time.sleep(0.02)
        writers &= set(sql.fetch_all(_WRITERS, source=source))
    return not writers


def _add_to_totals(counter: type[StoredCount], after: int, through: int) -> None:
    table, keys = counter._meta.db_table, ", ".join(counter.keys)
    sql.execute(f"""
        INSERT INTO {table} (changed_row, {counter.columns()})
        SELECT 0, {keys}, {", ".join(f"SUM({name})" for name in counter.sums)}
        FROM ({counter.changes_sql(str(after))} UNION ALL {counter.rows_sql(str(after), str(through))}) AS parts
        GROUP BY {keys}
        ON CONFLICT ({keys}) WHERE changed_row = 0
        DO UPDATE SET {", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in counter.sums)}
    """)
    # A change to a row beyond the old watermark goes too, since that row is counted as it is now.
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table} WHERE changed_row > 0")
        if cursor.rowcount:
            cursor.execute(f"DELETE FROM {table} WHERE changed_row = 0 AND count = 0")

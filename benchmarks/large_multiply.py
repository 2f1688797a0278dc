"""Multiplies the answered batch of benchmarks.large inside PostgreSQL, in the schema of any version."""

from typing import Any

import psycopg

# The batch's items that were made from imported utterances, which are all but a few.
_ITEMS = """
    SELECT i.id FROM crowd_item i JOIN crowd_answer u ON u.id = i.source_id
    WHERE u.batch_id IS NULL AND i.id IN (SELECT item_id FROM crowd_slot WHERE batch_id = %(batch)s)
"""
_ANSWERS = f"SELECT id FROM crowd_answer WHERE item_id IN ({_ITEMS}) AND batch_id = %(batch)s"
_SOURCES = f"SELECT source_id FROM crowd_item WHERE id IN ({_ITEMS})"
_ENTRIES = f"SELECT id FROM crowd_ledgerentry WHERE answer_id IN ({_ANSWERS})"
_REVIEWS = f"SELECT review_id FROM crowd_review_answers WHERE answer_id IN ({_ANSWERS})"

# The rows to copy. The copies belong to the same batch, workers, speakers and payout.
_COPIED = {
    "crowd_item": f"id IN ({_ITEMS})",
    "crowd_batchitem": f"item_id IN ({_ITEMS})",
    "crowd_slot": f"item_id IN ({_ITEMS})",
    "crowd_lease": f"item_id IN ({_ITEMS})",
    "crowd_answer": f"id IN ({_ANSWERS} UNION ALL {_SOURCES})",
    "crowd_filterhit": f"answer_id IN ({_ANSWERS} UNION ALL {_SOURCES})",
    "crowd_reading": f"answer_id IN ({_ANSWERS})",
    "crowd_review": f"id IN ({_REVIEWS})",
    "crowd_review_answers": f"answer_id IN ({_ANSWERS})",
    "crowd_decision": f"answer_id IN ({_ANSWERS})",
    "crowd_ledgerentry": f"id IN ({_ENTRIES})",
    "crowd_payoutline": f"entry_id IN ({_ENTRIES})",
}
_COLUMNS = """
    SELECT a.attname, c.confrelid::regclass::text FROM pg_attribute a
    LEFT JOIN pg_constraint c ON c.conrelid = a.attrelid AND c.contype = 'f' AND c.conkey = ARRAY[a.attnum]
    WHERE a.attrelid = %s::regclass AND a.attnum > 0 AND NOT a.attisdropped
"""
_PLAIN_INDEXES = """
    SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = %s::regclass AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
"""
_TOTALS = [
    """UPDATE crowd_seat s SET answered = answered + added, seconds = seconds * (answered + added) / answered
        FROM (SELECT worker_id, COUNT(*) * (%(times)s - 1) AS added FROM old_crowd_lease GROUP BY 1) AS copies
        WHERE s.worker_id = copies.worker_id AND s.batch_id = %(batch)s""",
    """UPDATE crowd_batch SET last_position = last_position * %(times)s, max_items = max_items * %(times)s
        WHERE id = %(batch)s""",
    """UPDATE crowd_payoutshare s SET amount = amount + added FROM (
            SELECT payout_id, worker_id, SUM(amount) * (%(times)s - 1) AS added
            FROM old_crowd_payoutline l JOIN old_crowd_ledgerentry e ON e.id = l.entry_id GROUP BY 1, 2
        ) AS copies WHERE s.payout_id = copies.payout_id AND s.worker_id = copies.worker_id""",
    "UPDATE crowd_watch SET read_through = (SELECT MAX(id) FROM crowd_answer)",
]
_PAYOUT_BLOCKS = """
    DELETE FROM crowd_payoutblock;
    INSERT INTO crowd_payoutblock (payout_id, number, count)
    SELECT payout_id, entry_id / 8192, COUNT(*) FROM crowd_payoutline GROUP BY 1, 2
"""


def multiply_batch(url: str, batch: int, times: int) -> None:
    """Give the batch this many times its answers, with all the rows that go with them."""
    given = {"batch": batch, "times": times}
    with psycopg.connect(url, cursor_factory=psycopg.ClientCursor) as database:
        # This spares a check of each foreign key. `deixis doctor` checks the outcome.
        database.execute("SET session_replication_role = replica; SET maintenance_work_mem = '1GB'")
        database.execute("SET work_mem = '256MB'")
        tables = [table for table in _COPIED if _value_of(database, f"SELECT to_regclass('{table}')")]
        columns = {table: dict(database.execute(_COLUMNS, [table]).fetchall()) for table in tables}
        spans = {one: _value_of(database, f"SELECT MAX(id) FROM {one}") or 0 for one in tables if "id" in columns[one]}
        for table in tables:
            database.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table} WHERE {_COPIED[table]}", given)
        for table in tables:
            values = _copied_values(table, columns[table], spans)
            indexes = database.execute(_PLAIN_INDEXES, [table]).fetchall()
            for name, _ in indexes:
                database.execute(f"DROP INDEX {name}")
            into = ", ".join(f'"{name}"' for name in values)
            database.execute(
                f"INSERT INTO {table} ({into}) SELECT {', '.join(values.values())}"
                f" FROM generate_series(1, %(times)s - 1) AS copy,"
                f" LATERAL (SELECT *, copy AS number FROM old_{table} ORDER BY 1) AS old",
                given,
            )
            for _, definition in indexes:
                database.execute(definition)
            if table in spans:
                database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), MAX(id)) FROM {table}")
        for statement in _TOTALS:
            database.execute(statement, given)
        if _value_of(database, "SELECT to_regclass('crowd_payoutblock')"):
            database.execute(_PAYOUT_BLOCKS)


def _copied_values(table: str, columns: dict[str, str | None], spans: dict[str, int]) -> dict[str, str]:
    """Return the expression for each column of a copy. `columns` gives the table that each refers to, if any."""
    values = {}
    for name, target in columns.items():
        span = spans.get(table if name == "id" else target or "")
        values[name] = f'old."{name}" + copy * {span}' if span else f'old."{name}"'
    if table == "crowd_answer":
        values["item_id"] = f"CASE WHEN batch_id IS NULL THEN item_id ELSE {values['item_id']} END"
        values["import_key"] = "md5(import_key::text || copy)::uuid"
    if table == "crowd_slot":
        values["position"] += " + copy * (SELECT last_position FROM crowd_batch WHERE id = %(batch)s)"
    return values


def _value_of(database: psycopg.Connection[Any], query: str) -> Any:
    return database.execute(query).fetchall()[0][0]

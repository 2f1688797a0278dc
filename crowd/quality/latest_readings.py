"""Fetching the latest readings of many workers, at a cost that does not depend on the project's size."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db import connection

from crowd import sql
from jobs.files import chunked

# For many more, PostgreSQL would compile the statement to machine code, which takes longer than running it.
_ROWS_AT_ONCE = 1000


def latest_readings(project_id: int, worker_ids: Iterable[int], count: int, columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield these columns of each worker's latest readings `r` and their answers `a`, oldest first for each worker."""
    # The range keeps the planner from walking back through everyone's readings by their primary key.
    own = f"""
        FROM crowd_reading WHERE worker_id = w.id AND project_id BETWEEN {project_id:d} AND {project_id:d}
        ORDER BY project_id DESC, answer_id DESC LIMIT {count:d}
    """
    if connection.vendor == "postgresql":
        # The second limit keeps it from reading all answers for a hash join.
        joins = f", LATERAL (SELECT * {own}) r, LATERAL (SELECT * FROM crowd_answer WHERE id = r.answer_id LIMIT 1) a"
    else:
        joins = f"""
            CROSS JOIN crowd_reading r ON r.answer_id IN (SELECT answer_id {own})
            CROSS JOIN crowd_answer a ON a.id = r.answer_id
        """
    statement = f"SELECT {columns} FROM crowd_worker w {joins} WHERE w.id {{among}} ORDER BY w.id, r.answer_id"
    for some in chunked(worker_ids, _ROWS_AT_ONCE // count):
        yield from sql.fetch_among(statement, some)

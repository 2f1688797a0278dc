"""Noticing that an imported file may be meant to correct an earlier one."""

import sqlite3
from collections.abc import Collection, Iterable

from django.db.models import Max

from crowd import sql
from projects.models import Project


class TwinCounter:
    """Counts the items to which a file adds an answer while it lacks an earlier one, as a corrected file would."""

    def __init__(self, project: Project, database: sqlite3.Connection) -> None:
        self._database = database
        self.last_earlier_id = project.answer_set.aggregate(last=Max("pk", default=0))["last"]
        database.executescript("CREATE TABLE rivals (id PRIMARY KEY, item); CREATE TABLE repeated (id PRIMARY KEY)")

    def note(self, repeated_ids: Collection[int], answered_item_ids: Collection[int]) -> None:
        if not self.last_earlier_id:
            return
        statement = "SELECT id, item_id, import_key FROM crowd_answer WHERE item_id {among}"
        answers = sql.fetch_among(statement, answered_item_ids)
        rivals = [(one, item_id) for one, item_id, key in answers if key and one <= self.last_earlier_id]
        self.note_rivals(rivals)
        self._database.executemany("INSERT OR IGNORE INTO repeated VALUES (?)", zip(repeated_ids))

    def note_rivals(self, rivals: Iterable[tuple[int, int]]) -> None:
        """Note earlier answers, each with its item, that the file's new ones may correct."""
        self._database.executemany("INSERT OR IGNORE INTO rivals VALUES (?, ?)", rivals)

    def count(self) -> int:
        statement = "SELECT COUNT(DISTINCT item) FROM rivals WHERE id NOT IN (SELECT id FROM repeated)"
        return int(self._database.execute(statement).fetchone()[0])

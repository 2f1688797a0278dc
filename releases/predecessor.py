"""A release that is being reissued, as the writers of its successor read it."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from crowd.kinds import MediaFile
from releases.draft import Draft
from releases.frozen import FrozenRelease, Row
from releases.models import GONE, LEFT_OUT, SPLITS, split_file

ROWS_DROPPED = "rows_dropped"


class RemainingRow(NamedTuple):
    # Its place in the old split file, from 0.
    place: int
    # Its line in that file. A row that does not change is written as this, so that it keeps every byte.
    line: str
    # Its fields, in which any other row's text that must go is blank.
    row: Row


class Predecessor:
    """Gives writers the rows that remain, and records what the successor lacks or changes."""

    def __init__(
        self,
        frozen: FrozenRelease,
        scrubbed_rows: Callable[[str, str], Iterator[Row]],
        draft: Draft,
        database: sqlite3.Connection,
    ) -> None:
        self.frozen, self._scrubbed_rows, self._stats, self._database = frozen, scrubbed_rows, draft.stats, database
        answers = frozen.release.project.answer_set.exclude(worker=None)
        worker_ids = answers.order_by().values_list("worker", flat=True).distinct()
        self._worker_ids = {draft.stats.pseudonym(worker_id): worker_id for worker_id in worker_ids}
        # By task and split, the rows that were dropped for each cause.
        self.dropped: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        # By task and split, whatever else a writer changed. The names are shown to readers, as words.
        self.changed: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        # The tasks whose writers cannot say which further files are theirs, or what those hold.
        self.undescribed_tasks: list[str] = []
        # The highest id of an answer that the old release left out, or that is dropped.
        self.latest_left_out = 0
        database.execute("CREATE TABLE named (path PRIMARY KEY, remains) WITHOUT ROWID")
        self._inherit_left_out()

    def _inherit_left_out(self) -> None:
        if LEFT_OUT in self.frozen.release.files:
            for record in self.frozen.records(LEFT_OUT):
                self._leave_out(record["task"], record["id"], record["cause"])
        # The manifest also counts what has no line in that file.
        for task in self.frozen.tasks:
            entry = self.frozen.entry(task)
            self._stats.left_out[task] = Counter(entry["left_out"])
            self._stats.filtered_by[task] = Counter(entry.get("filtered_by", {}))

    def _leave_out(self, task: str, answer_id: int, cause: str) -> None:
        self._stats.leave_out(task, answer_id, cause)
        self.latest_left_out = max(self.latest_left_out, answer_id)

    def remaining_rows(
        self,
        task: str,
        split: str,
        answer_and_example: Callable[[Row], tuple[int, str]],
        media_of: Callable[[Row], Iterable[str]],
    ) -> Iterator[RemainingRow]:
        """Yield a split's rows that remain, in order, and count the others. Call it once for each split.

        `media_of` gives the paths of a row's media files, or of folders of them.
        """
        note = "INSERT INTO named VALUES (?1, ?2) ON CONFLICT DO UPDATE SET remains = 1 WHERE ?2 AND NOT remains"
        lines = self.frozen.lines(split_file(task, split))
        for place, (line, row) in enumerate(zip(lines, self._scrubbed_rows(task, split), strict=True)):
            if cause := row.get(GONE):
                stored = json.loads(line)
                self._database.executemany(note, ((path, False) for path in media_of(stored)))
                self._leave_out(task, answer_and_example(stored)[0], cause)
                self.dropped[task, split][cause] += 1
            else:
                self._database.executemany(note, ((path, True) for path in media_of(row)))
                yield RemainingRow(place, line.decode() + "\n", row)

    def worker_of(self, row: Row) -> int | None:
        """Return the id of the worker whose pseudonym a row has."""
        return self._worker_ids.get(row.get("worker"))

    @property
    def keeps_other_files(self) -> bool:
        """Whether files that no row or writer accounts for belong to tasks that have lost no row."""
        lost = any(self.dropped[task, split] for task in self.undescribed_tasks for split in SPLITS)
        return bool(self.undescribed_tasks) and not lost

    def pass_on_media(self) -> None:
        """List in the successor those of the old release's media files that it still needs."""
        keeps_others = self.keeps_other_files
        for entry in self.frozen.media():
            paths = [entry["path"], *map(str, PurePosixPath(entry["path"]).parents)]
            statement = f"SELECT MAX(remains) FROM named WHERE path IN ({', '.join('?' * len(paths))})"
            ((remains,),) = self._database.execute(statement, paths)
            if remains or (remains is None and keeps_others):
                self._stats.add_media(MediaFile(entry["storage_name"], entry["sha256"]), entry["path"])

    def changes(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Return the manifest's record of what changed, by task and split."""
        return {
            task: {
                split: {ROWS_DROPPED: dict(self.dropped[task, split]), **self.changed[task, split]} for split in SPLITS
            }
            for task in self.frozen.tasks
        }


def changes_table(manifest: Mapping[str, Any]) -> list[tuple[str, str, list[int]]]:
    """Return what a reissue changed as lines of a table: a task, a change in words, and its count in each split."""
    table = []
    for task, splits in sorted(manifest.get("reissue", {}).get("tasks", {}).items(), reverse=True):
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for split, record in splits.items():
            for cause, count in record[ROWS_DROPPED].items():
                counts[f"Rows dropped: {cause}"][split] = count
            for name in record.keys() - {ROWS_DROPPED}:
                counts[name.replace("_", " ").capitalize()][split] = record[name]
        for change in sorted(counts, key=lambda change: (not change.startswith("Rows dropped"), change)):
            if counts[change].total():
                table.append((task, change, [counts[change][split] for split in SPLITS]))
    return table

"""A release that is being frozen: its scratch folder, and the counts that its writers gather for the manifest."""

import hashlib
import hmac
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from posixpath import splitext
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO

from crowd.kinds import MediaFile
from crowd.models import Consent, Worker
from formats.json_files import json_text
from jobs.context import JobContext
from jobs.files import scratch_database, scratch_folder
from projects.models import Project
from releases.frozen import Row
from releases.models import LEFT_OUT, MEDIA_INDEX, SPLITS, Release, split_file
from releases.near_duplicates import NearDuplicateCounts
from releases.splits import SplitPlan, Splitter


class ReleaseStats:
    """The rows that were kept and left out, their people and their media, over all tasks."""

    def __init__(self, database: sqlite3.Connection, left_out: TextIO, project: Project) -> None:
        salt = project.pseudonym_salt
        self._consenting = set(Consent.objects.filter(text__project=project).values_list("worker", flat=True))
        self._generated = set(Worker.objects.filter(generated=True).values_list("pk", flat=True))
        self._database, self._left_out_file = database, left_out
        self.left_out: dict[str, Counter[str]] = defaultdict(Counter)
        # By task, the rows that each filter rule left out.
        self.filtered_by: dict[str, Counter[str]] = defaultdict(Counter)
        self.origins: Counter[str] = Counter()
        self.corrected_rows = 0
        # By experiment and condition, the rows of each task.
        self.conditions: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        # The values in kept rows that are null because they may not be published.
        self.withheld_values = 0
        self.workers: set[int] = set()
        # Kept rows by each worker who had a hand in them, or wrote one of their negatives.
        self.contributors: Counter[int] = Counter()
        # Of the kept rows, those that hold a person's work, and those whose people have all agreed.
        self.consent = {"rows": 0, "agreed": 0}
        self.near_duplicates: NearDuplicateCounts | None = None
        self.warnings: list[str] = []
        self.pseudonym = cache(partial(pseudonym_of, salt))
        database.execute("CREATE TABLE media (path PRIMARY KEY, sha256, storage_name) WITHOUT ROWID")

    def leave_out(self, task: str, answer_id: int, cause: str, rule: str = "") -> None:
        self.left_out[task][cause] += 1
        if rule:
            self.filtered_by[task][rule] += 1
        self._left_out_file.write(f'{{"task": "{task}", "id": {answer_id}, "cause": "{cause}"}}\n')

    def keep(
        self,
        origins: Iterable[str],
        worker_id: int | None,
        other_worker_ids: Iterable[int] = (),
        quoted_worker_ids: Iterable[int] = (),
        corrected: bool = False,
        rows: int = 1,
    ) -> None:
        """Count a kept row, or several that are alike in all this."""
        self.corrected_rows += corrected * rows
        for origin in origins:
            self.origins[origin] += rows
        if worker_id is not None:
            self.workers.add(worker_id)
        authors = {*other_worker_ids} if worker_id is None else {worker_id, *other_worker_ids}
        for one in authors.union(quoted_worker_ids):
            self.contributors[one] += rows
        if people := authors - self._generated:
            self.consent["rows"] += rows
            self.consent["agreed"] += rows if people <= self._consenting else 0

    def count_condition(self, task: str, added: Row) -> None:
        """Count a kept row under its condition, given its added columns."""
        if added.get("condition"):
            self.conditions[added.get("experiment") or "", added["condition"]][task] += 1

    @property
    def generated_workers(self) -> int:
        return len(self.workers & self._generated)

    def add_media(self, media: MediaFile, path: str = "") -> str:
        """List a stored file in the release, and return its path there."""
        path = path or media_path(media)
        self.add_media_files([(path, media.sha256, media.storage_name)])
        return path

    def add_media_files(self, files: Iterable[tuple[str, str, str]]) -> None:
        """List stored files, each given as its path in the release, its SHA-256 and its storage name."""
        self._database.executemany("INSERT OR IGNORE INTO media VALUES (?, ?, ?)", files)

    def write_media_index(self, folder: Path) -> int:
        """Write the index, and return how many files it lists."""
        count = 0
        with _open_lines(folder / MEDIA_INDEX) as index:
            for texts in self._database.execute("SELECT path, sha256, storage_name FROM media ORDER BY path"):
                path, sha256, storage_name = map(json_text, texts)
                index.write(f'{{"path": {path}, "sha256": {sha256}, "storage_name": {storage_name}}}\n')
                count += 1
        return count


@dataclass(frozen=True)
class Draft:
    release: Release
    folder: Path
    stats: ReleaseStats
    _stack: ExitStack

    def splitter(self, plan: SplitPlan) -> Splitter:
        return Splitter(self._stack.enter_context(scratch_database(self.folder, megabytes=5)), plan)

    def scratch_file(self) -> BinaryIO:
        """Return a file for working data. It is deleted when the draft is closed."""
        return self._stack.enter_context(TemporaryFile(dir=self.folder))

    def open_split_files(self, task: str) -> dict[str, TextIO]:
        """Return a task's files by split. They are closed with the draft."""
        (self.folder / task).mkdir()
        return {
            split: self._stack.enter_context(_open_lines(self.folder / split_file(task, split))) for split in SPLITS
        }

    def close(self) -> None:
        self._stack.close()


@contextmanager
def open_draft(context: JobContext, release: Release) -> Iterator[Draft]:
    with scratch_folder(context.job) as folder, scratch_database(folder, megabytes=2) as database, ExitStack() as stack:
        left_out = stack.enter_context(_open_lines(folder / LEFT_OUT))
        yield Draft(release, folder, ReleaseStats(database, left_out, release.project), stack)


def _open_lines(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="\n")


def media_path(media: MediaFile) -> str:
    """Return a file's path in a release. With 256 folders, none has 10,000 files until there are some 2.4 million."""
    return f"media/{media.sha256[:2]}/{media.sha256}{splitext(media.storage_name)[1]}"


def pseudonym_of(salt: str, worker_id: int | None) -> str | None:
    if worker_id is None:
        return None
    return "w" + hmac.new(salt.encode(), str(worker_id).encode(), hashlib.sha256).hexdigest()[:12]

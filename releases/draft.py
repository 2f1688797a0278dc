"""What freezing has found so far, whichever task it came from."""

import hashlib
import hmac
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TextIO

from crowd.kinds import MediaFile
from crowd.models import Consent, Worker
from formats.json_files import json_line
from projects.models import Project
from releases.models import MEDIA_INDEX


class ReleaseStats:
    def __init__(self, database: sqlite3.Connection, left_out: TextIO, project: Project) -> None:
        salt = project.pseudonym_salt
        self._consenting = set(Consent.objects.filter(text__project=project).values_list("worker", flat=True))
        self._generated = set(Worker.objects.filter(generated=True).values_list("pk", flat=True))
        self._database, self._left_out_file = database, left_out
        self.left_out: dict[str, Counter[str]] = defaultdict(Counter)
        # By task, the rows that each filter rule left out.
        self.filtered_by: dict[str, Counter[str]] = defaultdict(Counter)
        self.origins: Counter[str] = Counter()
        self.workers: set[int] = set()
        # Kept rows by each worker who had a hand in them.
        self.contributors: Counter[int] = Counter()
        # Of the kept rows, those that hold a person's work, and those whose people have all agreed.
        self.consent = {"rows": 0, "agreed": 0}
        self.near_duplicates: dict[str, int] | None = None
        self.warnings: list[str] = []
        self.pseudonym = cache(lambda worker_id: None if worker_id is None else _pseudonym(salt, worker_id))
        database.execute("CREATE TABLE media (path PRIMARY KEY, sha256, storage_name) WITHOUT ROWID")

    def leave_out(self, task: str, answer_id: int, cause: str, rule: str = "") -> None:
        self.left_out[task][cause] += 1
        if rule:
            self.filtered_by[task][rule] += 1
        self._left_out_file.write(f'{{"task": "{task}", "id": {answer_id}, "cause": "{cause}"}}\n')

    def keep(self, origins: Iterable[str], worker_id: int | None, other_worker_ids: Iterable[int] = ()) -> None:
        for origin in origins:
            self.origins[origin] += 1
        if worker_id is not None:
            self.workers.add(worker_id)
        agreed = []
        for one in other_worker_ids if worker_id is None else (worker_id, *other_worker_ids):
            self.contributors[one] += 1
            if one not in self._generated:
                agreed.append(one in self._consenting)
        if agreed:
            self.consent["rows"] += 1
            self.consent["agreed"] += all(agreed)

    @property
    def generated_workers(self) -> int:
        return len(self.workers & self._generated)

    def add_media(self, media: MediaFile, path: str = "") -> str:
        """Returns its path within the release."""
        path = path or media_path(media)
        self._database.execute("INSERT OR IGNORE INTO media VALUES (?, ?, ?)", [path, media.sha256, media.storage_name])
        return path

    def write_media_index(self, folder: Path) -> int:
        """Returns how many files it lists."""
        count = 0
        with (folder / MEDIA_INDEX).open("w", encoding="utf-8", newline="\n") as index:
            for path, sha256, storage_name in self._database.execute("SELECT * FROM media ORDER BY path"):
                index.write(json_line({"path": path, "sha256": sha256, "storage_name": storage_name}))
                count += 1
        return count


def media_path(media: MediaFile) -> str:
    """In 256 folders, so that none has 10,000 files until there are some 2.4 million."""
    return f"media/{media.sha256[:2]}/{media.sha256}{PurePosixPath(media.storage_name).suffix}"


def _pseudonym(salt: str, worker_id: int) -> str:
    return "w" + hmac.new(salt.encode(), str(worker_id).encode(), hashlib.sha256).hexdigest()[:12]

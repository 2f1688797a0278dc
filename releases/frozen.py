"""Reading a frozen release's files. Exports and reports read nothing else."""

import hashlib
import heapq
import json
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.core.files.storage import default_storage

from jobs.context import JobFailed
from projects.errors import Conflict
from projects.models import Project
from releases.models import MEDIA_INDEX, SPLITS, Release, split_file

Row = dict[str, Any]
# Column types by name. A type is text, whole, number or truth; a list of one type; or a mapping of columns.
Columns = Mapping[str, Any]

_BLOCK = 1 << 18


class FrozenRelease:
    def __init__(self, release: Release, manifest: dict[str, Any] | None = None) -> None:
        self.release = release
        self.manifest: dict[str, Any] = manifest or release.manifest or {}
        # PostgreSQL does not keep the order of a JSON object's keys.
        self.tasks = sorted(self.manifest["tasks"], reverse=True)
        self.total_rows = sum(map(self.count, self.tasks))

    def entry(self, task: str) -> dict[str, Any]:
        """Return a task's entry in the manifest, which is empty if the release lacks the task."""
        return dict(self.manifest["tasks"].get(task, {}))

    def added_columns(self, task: str) -> Columns:
        """Return the columns that this release's study added to a task's rows."""
        return _read_columns(self.entry(task).get("added_columns", []))

    def count(self, task: str, split: str | None = None) -> int:
        splits = self.entry(task).get("splits", {})
        return sum(counts["rows"] for name, counts in splits.items() if split in (None, name))

    def simulated_counts(self) -> dict[str, int]:
        """Return how many rows come from a simulator, for each task that has any."""
        return {task: count for task in self.tasks if (count := self.entry(task).get("simulated"))}

    def parts(self) -> list[tuple[str, str]]:
        """Return each task and split that has rows."""
        return [(task, split) for task in self.tasks for split in SPLITS if self.count(task, split)]

    def blocks(self, name: str) -> Iterator[bytes]:
        """Yield a file's bytes, and fail at the end if they are not what was frozen."""
        digest, expected = hashlib.sha256(), self.manifest["files"].get(name)
        for block in stored_blocks(self.release.files[name], f"{name} of the release “{self.release.name}”"):
            digest.update(block)
            yield block
        if expected and digest.hexdigest() != expected["sha256"]:
            raise JobFailed(f"{name} of “{self.release.name}” no longer matches its manifest. Restore it.")

    def records(self, name: str) -> Iterator[Row]:
        rest = b""
        for block in self.blocks(name):
            *lines, rest = (rest + block).split(b"\n")
            try:
                yield from json.loads(b"[" + b",".join(lines) + b"]")
            except ValueError as error:
                raise JobFailed(
                    f"{name} of the release “{self.release.name}” is damaged. Restore it from a backup."
                ) from error

    def lines(self, name: str) -> Iterator[bytes]:
        """Yield a file's lines, without their line breaks."""
        rest = b""
        for block in self.blocks(name):
            *lines, rest = (rest + block).split(b"\n")
            yield from lines

    def rows(self, task: str, split: str) -> Iterator[Row]:
        return self.records(split_file(task, split))

    def media(self) -> Iterator[Row]:
        return self.records(MEDIA_INDEX)

    def merged_rows(self, tasks: Collection[str], field: str) -> Iterator[Row]:
        """Yield one row for each id in these tasks, with its `split`, and each task's `field` under the task's name."""

        def labelled(task: str, split: str) -> Iterator[Row]:
            return (row | {task: row[field], "split": split} for row in self.rows(task, split))

        parts = [labelled(task, split) for task, split in self.parts() if task in tasks]
        for _, (first, *others) in groupby(heapq.merge(*parts, key=itemgetter("id")), key=itemgetter("id")):
            for other in others:
                first = other | first
            yield first


def columns_entry(columns: Columns) -> dict[str, Any]:
    """Return the part of a task's entry in the manifest that `FrozenRelease.added_columns` reads."""
    return {"added_columns": _listed_columns(columns)} if columns else {}


def _listed_columns(columns: Columns) -> list[Row]:
    # They are a list, since PostgreSQL does not keep the order of an object's keys.
    return [
        {"name": name, "columns": _listed_columns(kind)} if isinstance(kind, Mapping) else {"name": name, "type": kind}
        for name, kind in columns.items()
    ]


def _read_columns(listed: list[Row]) -> Columns:
    return {one["name"]: _read_columns(one["columns"]) if "columns" in one else one["type"] for one in listed}


def stored_blocks(storage_name: str, description: str) -> Iterator[bytes]:
    try:
        with default_storage.open(storage_name) as file:
            yield from file.chunks(_BLOCK)
    except FileNotFoundError as error:
        raise JobFailed(f"{description} is missing from storage. Restore it from a backup.") from error


def require_frozen(release: Release) -> None:
    if not release.is_frozen:
        raise Conflict("not_frozen", f"This release has no files: its job is {release.job.state}.")


def last_frozen_at(project: Project) -> datetime | None:
    """Return when the project's answers were last read into a release. A published release holds none of them."""
    frozen = project.releases.filter(manifest__isnull=False).exclude(manifest__has_key="published")
    return frozen.order_by("-job__started_at").values_list("job__started_at", flat=True).first()


def released_files(project: Project) -> set[str]:
    """Return the storage names of the media that the project's releases point to."""
    frozen = project.releases.filter(manifest__isnull=False)
    return {row["storage_name"] for release in frozen for row in FrozenRelease(release).media()}

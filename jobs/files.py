"""A job's working data: a scratch folder and database, rows in chunks, and the way from there into storage."""

import hashlib
import re
import secrets
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from jobs.context import JobContext
from jobs.models import Job, JobState

Row = TypeVar("Row")

# An upload that no job names, and that has not grown for this long, belongs to no request any more.
ABANDONED_UPLOAD_SECONDS = 3600


@contextmanager
def scratch_folder(job: Job) -> Iterator[Path]:
    # It lies within the data folder, because the system's temporary one is often small or held in memory.
    for left_by_a_crash in settings.SCRATCH_DIR.glob(f"job-{job.pk}-*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    folder = settings.SCRATCH_DIR / f"job-{job.pk}-{job.attempt}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def delete_abandoned_scratch(own_job: Job) -> None:
    """Delete what killed processes left in this machine's scratch folder, since it may hold copies of anything."""
    # The folder is listed first, so that whatever it has belongs to a job that has started by the query.
    paths, now = list(settings.SCRATCH_DIR.iterdir()), time.time()
    running = Job.objects.filter(state=JobState.RUNNING).exclude(pk=own_job.pk)
    starts = {pk: started.timestamp() for pk, started in running.values_list("pk", "started_at") if started}
    for path in paths:
        with suppress(FileNotFoundError):
            changed_at = path.stat().st_mtime
            if of_job := re.fullmatch(r"job-(\d+)-\d+", path.name):
                if int(of_job[1]) not in starts:
                    shutil.rmtree(path)
            elif path.name.startswith("tmp") and path.is_dir() and changed_at < min(starts.values(), default=now) - 1:
                # This is a scratch database, which does not say whose it is.
                shutil.rmtree(path)


def delete_half_received_uploads() -> None:
    """Delete the files in this machine's scratch folder into which a killed process was receiving an upload."""
    for path in settings.SCRATCH_DIR.glob("*.upload*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - ABANDONED_UPLOAD_SECONDS:
                path.unlink()


@contextmanager
def scratch_database(folder: Path | None = None, megabytes: int = 12) -> Iterator[sqlite3.Connection]:
    """Yield a throwaway SQLite database, for working data that would not fit in memory.

    Give a job's scratch folder where there is one, since that is cleared after a crash. It may use `megabytes` for its
    cache, and as much again while it sorts.
    """
    with (
        TemporaryDirectory(dir=folder or settings.SCRATCH_DIR) as own_folder,
        closing(sqlite3.connect(f"{own_folder}/db")) as database,
    ):
        database.executescript(
            f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-{1000 * megabytes}"
        )
        yield database


class _MovableFile(File):
    def temporary_file_path(self) -> str:
        """Return the path, from which Django's storage in a folder then moves the file and does not copy it."""
        return str(self.name)


@contextmanager
def store_files(folder: Path, names: Iterable[str], prefix: str, move: bool = False) -> Iterator[dict[str, str]]:
    """Copy files into storage and yield their storage names. They are deleted again if the block fails.

    With `move`, they may be gone from the folder afterwards.
    """
    # Each attempt has its own folder, so that a late one cannot overwrite files that are already offered.
    prefix = f"{prefix}/{secrets.token_hex(4)}"
    stored: dict[str, str] = {}
    try:
        for name in names:
            with (folder / name).open("rb") as file:
                stored[name] = default_storage.save(f"{prefix}/{name}", (_MovableFile if move else File)(file))
        yield stored
    except Exception:
        for storage_name in stored.values():
            default_storage.delete(storage_name)
        raise


def checksum_and_size(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "bytes": path.stat().st_size}


def delete_stored_folder(context: JobContext, folder: str, keep: Collection[str] = ()) -> int:
    """Delete a storage folder's files, except those to keep, and return how many were deleted.

    It goes by the storage's own listing, so that it also finds what a killed worker left.
    """
    context.stop_if_revoked()
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return 0
    unwanted = [name for name in (f"{folder}/{file}" for file in files) if name not in keep]
    for name in unwanted:
        default_storage.delete(name)
    removed = len(unwanted) + sum(delete_stored_folder(context, f"{folder}/{name}", keep) for name in folders)
    if len(unwanted) == len(files) and isinstance(default_storage, FileSystemStorage):
        # This refuses if anything is left in the folder.
        with suppress(OSError):
            default_storage.delete(folder)
    return removed


def chunked(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, size)):
        yield chunk

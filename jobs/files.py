"""Jobs build files in a scratch folder and then put them into storage."""

import hashlib
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from jobs.context import JobContext
from jobs.models import Job


@contextmanager
def scratch_folder(job: Job) -> Iterator[Path]:
    # Within the data folder, because the system's temporary one is often small or held in memory.
    for left_by_a_crash in settings.SCRATCH_DIR.glob(f"job-{job.pk}-*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    folder = settings.SCRATCH_DIR / f"job-{job.pk}-{job.attempt}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def stored_files(folder: Path, names: Iterable[str], prefix: str) -> Iterator[dict[str, str]]:
    """Copy files into storage and yield their storage names. They are deleted again if the block fails."""
    # A folder for each attempt, so that a late one cannot overwrite files that are already offered.
    prefix = f"{prefix}/{secrets.token_hex(4)}"
    stored: dict[str, str] = {}
    try:
        for name in names:
            with (folder / name).open("rb") as file:
                stored[name] = default_storage.save(f"{prefix}/{name}", File(file))
        yield stored
    except Exception:
        for storage_name in stored.values():
            default_storage.delete(storage_name)
        raise


def fingerprint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "bytes": path.stat().st_size}


def remove_stored(context: JobContext, folder: str, keep: Collection[str] = ()) -> int:
    """Goes by the storage's own listing, so that it also finds what a killed worker left. Returns how many."""
    context.stop_if_revoked()
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return 0
    unwanted = [name for name in (f"{folder}/{file}" for file in files) if name not in keep]
    for name in unwanted:
        default_storage.delete(name)
    removed = len(unwanted) + sum(remove_stored(context, f"{folder}/{name}", keep) for name in folders)
    if len(unwanted) == len(files) and isinstance(default_storage, FileSystemStorage):
        # This refuses if anything is left in the folder.
        with suppress(OSError):
            default_storage.delete(folder)
    return removed

"""Jobs build files in a scratch folder and then put them into storage."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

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

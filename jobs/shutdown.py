"""For a job whose work must not be cut off halfway: hearing that its worker is stopping, and delaying that."""

import fcntl
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from celery import signals
from django.conf import settings

from jobs.context import JobRevoked

# Only the worker's main process gets the signal. It shares this byte with the processes that it forks for jobs.
_is_shutting_down = mmap.mmap(-1, 1)


@signals.worker_shutting_down.connect
def _tell_jobs(**arguments: Any) -> None:
    _is_shutting_down[0] = 1


def stop_if_shutting_down() -> None:
    """End this attempt if the worker has been asked to stop. The sweep starts the job again, as after a kill."""
    if _is_shutting_down[0]:
        raise JobRevoked


def shutdown_lock_path() -> Path:
    return Path(settings.DATA_DIR) / "shutdown.lock"


@contextmanager
def delaying_shutdown() -> Iterator[None]:
    """Have `deixis serve` wait for this block before it kills the processes that it has asked to stop."""
    with shutdown_lock_path().open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield

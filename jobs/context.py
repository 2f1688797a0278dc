"""What a running job holds: its row, a heartbeat, and the right to write."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs.models import Job, JobState

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
QUIET_BEAT_SECONDS = 2.0


class JobFailed(Exception):
    """An expected failure. The message is shown to the user as the cause."""


class JobRevoked(Exception):
    """The job was cancelled, or handed to a later attempt."""


class JobHandedOver(Exception):
    """Parts do the rest. The job stays running, but has no heartbeat and holds no worker."""


class Progress(Protocol):
    def __call__(self, fraction: float, message: str = "") -> None: ...


def no_progress(fraction: float, message: str = "") -> None:
    """Ignore the progress of work that runs outside a job."""


def sub_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a Progress with which one step counts from 0 to 1, while it fills only a stretch of the whole."""

    def report(fraction: float, message: str = "") -> None:
        progress(start + fraction * (end - start), message)

    return report


class JobContext:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._status = (0.0, "")
        self._revoked = threading.Event()

    def current_attempt(self) -> QuerySet[Job]:
        """Select the job's row, as long as this attempt still owns it."""
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=JobState.RUNNING)

    def progress(self, fraction: float, message: str = "") -> None:
        """Report progress; this is also where a cancelled job stops. It costs no query."""
        self._status = (min(max(fraction, 0.0), 1.0), message[:200])
        self.stop_if_revoked()

    def stop_if_revoked(self) -> None:
        if self._revoked.is_set():
            raise JobRevoked

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Open a transaction, or raise JobRevoked if this attempt no longer owns the job."""
        with transaction.atomic():
            if not self.current_attempt().select_for_update(no_key=True).exists():
                raise JobRevoked
            yield

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        ended = threading.Event()
        thread = threading.Thread(target=self._beat, args=[ended], daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _beat(self, ended: threading.Event) -> None:
        written, written_at = self._status, time.monotonic()
        while not ended.wait(BEAT_SECONDS):
            status = self._status
            fraction, message = status
            if status == written and time.monotonic() - written_at < QUIET_BEAT_SECONDS:
                continue
            try:
                with transaction.atomic():
                    attempt = self.current_attempt()
                    if not attempt.update(heartbeat_at=timezone.now(), progress=fraction, message=message):
                        self._revoked.set()
                written, written_at = status, time.monotonic()
            except DatabaseError:
                logger.warning("Job %s missed a heartbeat", self.job.pk, exc_info=True)
                connection.close()
        connection.close()

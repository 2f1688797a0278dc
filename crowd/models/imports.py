"""Imports, and the record of what each one brought, by which it can be undone.

A job records its rows inside `recording`. Outside it, as in the demo's seeding, the `note_` functions do nothing.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.db import connection, models

from crowd import sql
from crowd.models.answers import Answer
from crowd.models.batches import Item
from crowd.models.review import Review
from jobs.context import JobRevoked
from jobs.models import Job, JobState
from projects.models import Project

# These are what `ImportNote.subject` can be in any format. A task app adds subjects of its own.
ITEMS, ANSWERS, STORED_FILES = "items", "answers", "stored files"


class ImportState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    AWAITING_CONFIRMATION = "awaiting_confirmation", "awaiting confirmation"
    AWAITING_COLUMNS = "awaiting_columns", "awaiting columns"
    DISCARDED = "discarded"
    UNDOING = "undoing"
    PARTLY_UNDONE = "partly_undone", "partly undone"
    UNDONE = "undone"


class Import(models.Model):
    """One upload, or one simulation's dialogs that were added to a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    job = models.OneToOneField(Job, models.CASCADE, related_name="+", help_text="For a replacement, its preview.")
    unproven = models.CharField(max_length=300, blank=True, help_text="Why an earlier version's cannot be undone.")
    review = models.ForeignKey(
        Review, models.SET_NULL, null=True, related_name="+", help_text="It excludes the answers that were left out."
    )

    replaces = models.BooleanField(default=False, help_text="It is a corrected file.")
    keeps_upload = models.BooleanField(default=False, help_text="The corrected file is kept for a confirmation.")
    apply_job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    matched_preview = models.BooleanField(default=False, help_text="Its apply job found what the preview showed.")

    undo_job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)

    @property
    def format(self) -> str:
        return str(self.job.parameters.get("format", "simulation"))

    @property
    def is_preview(self) -> bool:
        """Whether its job only reads the table's first rows. Once the columns are chosen, it gets another job."""
        return "after_preview" in self.job.parameters

    @property
    def latest_job(self) -> Job:
        return self.undo_job or self.apply_job or self.job

    @property
    def state(self) -> ImportState:
        if self.undone_at:
            return ImportState.UNDONE
        if self.undo_job:
            return ImportState.PARTLY_UNDONE if self.undo_job.is_finished else ImportState.UNDOING
        if self.is_preview and self.job.state == JobState.DONE:
            return ImportState.AWAITING_COLUMNS if self.keeps_upload else ImportState.DISCARDED
        if self.replaces and not self.apply_job and self.job.state == JobState.DONE:
            return ImportState.AWAITING_CONFIRMATION if self.keeps_upload else ImportState.DISCARDED
        return ImportState(self.latest_job.state)


class ImportNote(models.Model):
    """Some rows that an import brought. It is written in the transaction that stores them."""

    record = models.ForeignKey(Import, models.CASCADE, db_index=False, related_name="notes")
    subject = models.CharField(max_length=20)
    added = models.JSONField(default=list, help_text="Spans of the ids that were new.")
    known = models.JSONField(default=list, help_text="Spans of the ids that the project had, and the file has too.")
    details = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["record", "subject"], name="notes_by_import")]


class ImportedRow(models.Model):
    """The id, the split and the unmapped columns of a table's row. `crowd/imports/rows.py` finds an item's row.

    A picture's or a speaker's row has an item, and a response's has an answer. An utterance's has both: the utterance,
    and the item that asks for responses to it.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="imported_rows")
    item = models.OneToOneField(Item, models.CASCADE, null=True, related_name="imported_row")
    answer = models.OneToOneField(Answer, models.CASCADE, null=True, related_name="imported_row")
    source_id = models.CharField(max_length=200, blank=True, help_text="Exactly as the file has it.")
    split = models.CharField(max_length=10, blank=True, help_text="train, validation or test, if the file says.")
    metadata = models.JSONField(default=dict, help_text="By column. Values are text, unless the file was JSON.")


def as_spans(ids: Iterable[int]) -> list[list[int]]:
    """Write sorted ids as the first and last of each unbroken run, which keeps a row small."""
    spans: list[list[int]] = []
    for one in ids:
        if spans and spans[-1][1] == one - 1:
            spans[-1][1] = one
        else:
            spans.append([one, one])
    return spans


@dataclass
class _Recording:
    import_id: int
    unwritten_files: set[str] = field(default_factory=set)

    def write_files(self) -> None:
        names, self.unwritten_files = sorted(self.unwritten_files), set()
        if names:
            ImportNote.objects.create(record_id=self.import_id, subject=STORED_FILES, details=names)


_recording = ContextVar[_Recording | None]("recording", default=None)
_FILES_IN_A_NOTE = 500


@contextmanager
def recording(record: Import) -> Iterator[None]:
    current = _Recording(record.pk)
    token = _recording.set(current)
    try:
        yield
    finally:
        _recording.reset(token)
        current.write_files()


def note_rows(subject: str, added: Collection[int] = (), known: Collection[int] = (), details: Any = None) -> None:
    """Record that the running import brought these rows. Call it in the transaction that stores them."""
    current = _recording.get()
    if current is None or not (added or known):
        return
    # A cancelled job runs on until its next heartbeat, and must store nothing behind its undo.
    lock = "FOR SHARE" if connection.vendor == "postgresql" else ""
    standing = f"SELECT 1 FROM crowd_import WHERE id = %(id)s AND undo_job_id IS NULL {lock}"
    if not sql.fetch_one(standing, id=current.import_id):
        raise JobRevoked
    spans = {"added": as_spans(sorted(set(added))), "known": as_spans(sorted(set(known)))}
    ImportNote.objects.create(record_id=current.import_id, subject=subject, details=details, **spans)


def note_stored_file(storage_name: str) -> str:
    """Record a file, so that undoing finds it even if the import stops before any row names it. Return its name."""
    if current := _recording.get():
        current.unwritten_files.add(storage_name)
        if len(current.unwritten_files) >= _FILES_IN_A_NOTE:
            current.write_files()
    return storage_name

"""Importing users' files. Task apps register the formats that are defined here, and `job.py` runs them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from formats.errors import Problem
from formats.media_sources import MediaSource
from jobs.context import JobContext, Progress
from projects.models import Project, Staff

MAX_PROBLEMS_LISTED = 1000


@dataclass(frozen=True)
class ImportReport:
    counts: dict[str, int]
    problems: list[Problem]
    warnings: list[str]
    # The number of bad rows, if `problems` does not list them all.
    bad_rows: int = 0


@dataclass(frozen=True)
class ImportFormat:
    name: str
    label: str
    # It must read the whole file before it stores anything, and add nothing when run again.
    # It is given the project, the file, the media if any and a Progress, and by name `encoding` and the options.
    run: Callable[..., ImportReport]
    # Each option that it takes, with its values.
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # It starts whatever is to follow the import, for the admin who asked for it.
    then: Callable[[Staff, Project], object] | None = None


@dataclass(frozen=True)
class MediaFormat:
    """A format without a table. The uploaded file, the zip and the folder all count as media, and any one will do."""

    name: str
    label: str
    # It must add nothing when run again. A problem's line is its file's number, in the order read.
    run: Callable[[Project, Sequence[MediaSource], Progress], ImportReport]


@dataclass(frozen=True)
class ReleaseFormat:
    """A format that the import's own job turns into a release."""

    name: str
    label: str
    # It is given the job's context, the file, the media if any and the encoding that the user named.
    run: Callable[[JobContext, BinaryIO, MediaSource | None, str], ImportReport]


AnyFormat = ImportFormat | MediaFormat | ReleaseFormat
IMPORT_FORMATS: dict[str, AnyFormat] = {}


def register_import_format(import_format: AnyFormat) -> None:
    IMPORT_FORMATS[import_format.name] = import_format

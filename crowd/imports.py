"""Taking in an upload and running its import as a job. Each task app registers the formats that it reads."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from formats.media import MediaSource, open_folder, open_zip
from formats.problems import FormatError, Problem
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed, Progress
from jobs.models import Job
from jobs.registry import JobType, register_job_type
from projects.audit import audit
from projects.errors import invalid
from projects.models import Project, Staff

MAX_PROBLEMS_LISTED = 1000


@dataclass(frozen=True)
class ImportReport:
    counts: dict[str, int]
    problems: list[Problem]
    warnings: list[str]


@dataclass(frozen=True)
class ImportFormat:
    name: str
    label: str
    # Must read the whole file before it stores anything, and add nothing when run again.
    run: Callable[[Project, BinaryIO, MediaSource | None, Progress], ImportReport]


IMPORT_FORMATS: dict[str, ImportFormat] = {}


def register_import_format(import_format: ImportFormat) -> None:
    IMPORT_FORMATS[import_format.name] = import_format


def start_import(
    actor: Staff,
    project: Project,
    format: str,
    file: UploadedFile,
    media: UploadedFile | None = None,
    folder: str = "",
) -> Job:
    if format not in IMPORT_FORMATS:
        raise invalid("format", f"Choose one of: {', '.join(IMPORT_FORMATS)}.")
    if media and folder:
        raise invalid("folder", "Give a zip or a server folder, not both.")
    folder = folder and str(_allowed_folder(folder))
    # Stored before the transaction, which on SQLite would stop every worker while gigabytes are copied.
    stem = f"uploads/{secrets.token_hex(16)}"
    stored = {
        "file": default_storage.save(f"{stem}.table", file),
        "media": media and default_storage.save(f"{stem}.zip", media),
    }
    with transaction.atomic():
        job = enqueue(actor, project, IMPORT, f"Import {file.name}", format=format, folder=folder, **stored)
        audit(actor, "import.start", project, job=job.pk)
    return job


def _allowed_folder(name: str) -> Path:
    """An admin may name only folders within those that the operator has set aside."""
    roots = [root.resolve() for root in settings.IMPORT_DIRS]
    for root in roots:
        try:
            folder = (root / name).resolve()
            if folder.is_relative_to(root) and folder.is_dir():
                return folder
        except (OSError, RuntimeError):
            continue
    places = " or ".join(map(str, roots))
    raise invalid("folder", f"There is no such folder within {places}. DEIXIS_IMPORT_DIRS sets where imports may read.")


@contextmanager
def _opened_media(parameters: dict[str, Any]) -> Iterator[MediaSource | None]:
    with ExitStack() as stack:
        if parameters["media"]:
            yield open_zip(_binary(stack.enter_context(default_storage.open(parameters["media"]))))
        else:
            yield open_folder(Path(parameters["folder"])) if parameters["folder"] else None


def _binary(file: IO[Any]) -> BinaryIO:
    return cast(BinaryIO, file)


def _run(context: JobContext) -> dict[str, Any]:
    parameters = context.job.parameters
    context.progress(0, "Reading the file")
    try:
        with default_storage.open(parameters["file"]) as file, _opened_media(parameters) as media:
            report = IMPORT_FORMATS[parameters["format"]].run(
                context.job.project, _binary(file), media, context.progress
            )
    except FormatError as error:
        raise JobFailed(str(error)) from error
    problems = sorted(report.problems, key=lambda problem: problem.line)
    return {
        **report.counts,
        "bad_rows": len(problems),
        "problems": [{"line": problem.line, "cause": problem.cause} for problem in problems[:MAX_PROBLEMS_LISTED]],
        "warnings": report.warnings,
    }


def _delete_uploads(job: Job) -> None:
    # The original photographs may hold GPS positions and the like.
    for name in filter(None, [job.parameters["file"], job.parameters["media"]]):
        default_storage.delete(name)


IMPORT = register_job_type(JobType("import", _run, clean_up=_delete_uploads))

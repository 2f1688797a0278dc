"""Validating and storing an upload, and running its import as a job.

A table's upload can wait, while a job reads its first rows and an admin chooses its columns.
"""

import io
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet

from crowd.imports import (
    IMPORT_FORMATS,
    MAX_PROBLEMS_LISTED,
    AnyFormat,
    ColumnChoice,
    ImportFormat,
    ImportReport,
    MediaFormat,
    ReleaseFormat,
)
from crowd.models import Import
from crowd.models.imports import ImportState, recording
from formats.decoding import characters_as_read, check_encoding, detect_encoding
from formats.errors import FormatError
from formats.media_sources import open_folder, open_photo_upload, open_zip
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.models import Job, JobState
from jobs.registry import JOB_TYPES, JobType
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.models import Project, Staff, audit


def start_import(
    actor: Staff,
    project: Project,
    format: str,
    file: UploadedFile | None = None,
    media: UploadedFile | None = None,
    folder: str = "",
    preview: bool = False,
    **options: str,
) -> Job:
    # The files are stored before the transaction, which on SQLite would stop every worker while gigabytes are copied.
    parameters = store_upload(format, file, media, folder, preview, **options)
    return add_import(actor, project, IMPORT, f"Import {parameters['file_name']}", parameters, preview=preview)


@transaction.atomic
def add_import(
    actor: Staff,
    project: Project,
    job_type: JobType,
    title: str,
    parameters: Mapping[str, Any],
    replaces: bool = False,
    preview: bool = False,
) -> Job:
    if preview:
        job_type, parameters = PREVIEW_TABLE, {**parameters, "after_preview": {"type": job_type.name}}
    job = enqueue(actor, project, job_type, title, **parameters)
    audit(actor, "import.start", project, job=job.pk)
    Import.objects.create(project=project, job=job, replaces=replaces, keeps_upload=replaces or preview)
    return job


def column_choice(record: Import) -> ColumnChoice:
    import_format = IMPORT_FORMATS[record.format]
    assert isinstance(import_format, ImportFormat) and import_format.columns
    return import_format.columns


def first_rows_of(record: Import) -> dict[str, Any]:
    """Return what a table's preview found, or refuse if its columns are not waiting to be chosen."""
    if record.state != ImportState.AWAITING_COLUMNS:
        raise Conflict(
            "not_awaiting_columns", f"This is no table that awaits its columns. It is {record.state.label.lower()}."
        )
    return record.job.result or {}


@transaction.atomic
def choose_columns(actor: Staff, record: Import, **options: str) -> Job:
    """Go on with a table that was uploaded for a preview. Without `columns`, those that were guessed are taken."""
    lock_project(record.project_id)
    record = Import.objects.get(pk=record.pk)
    header, choice, preview = first_rows_of(record)["header"], column_choice(record), record.job
    parameters = dict(preview.parameters)
    options = parameters["options"] = parameters["options"] | options
    _check_options(IMPORT_FORMATS[record.format], options)
    try:
        choice.match(header, choice.parse(options["columns"]) if options.get("columns") else None)
    except FormatError as error:
        raise invalid("columns", str(error)) from error
    job_type = JOB_TYPES[parameters.pop("after_preview")["type"]]
    record.job, record.keeps_upload = (
        enqueue(actor, record.project, job_type, preview.title, **parameters),
        record.replaces,
    )
    record.save(update_fields=["job", "keeps_upload"])
    # The upload is now the new job's, and the first rows are not kept.
    Job.objects.filter(pk=preview.pk).update(
        parameters={"import": record.pk, "file_name": parameters["file_name"]}, result={}
    )
    audit(actor, "import.columns", record.project, job=record.job_id, **{"import": record.pk})
    return record.job


def _run_table_preview(context: JobContext) -> dict[str, Any]:
    context.progress(0, "Reading the first rows")
    given = context.job.parameters
    try:
        with open_cancellable(context, given["file"]) as file:
            encoding = detect_encoding(file, given["encoding"])
            found = column_choice(Import.objects.get(job=context.job)).first_rows(file, encoding)
    except FormatError as error:
        raise JobFailed(str(error)) from error
    return found | {"encoding": encoding or None}


def imports_of(project: Project) -> QuerySet[Import]:
    jobs = ("job", "apply_job", "undo_job")
    return project.imports.select_related(*jobs).defer(*(f"{job}__result" for job in jobs)).order_by("-id")


def store_upload(
    format: str,
    file: UploadedFile | None,
    media: UploadedFile | None,
    folder: str,
    preview: bool = False,
    encoding: str = "",
    name_encoding: str = "",
    **options: str,
) -> dict[str, Any]:
    """Check and store an upload, and return its job's parameters.

    `encoding` is that of the file's text, and `name_encoding` that of the media's file names.
    """
    if format not in IMPORT_FORMATS:
        raise invalid("format", f"Choose one of: {', '.join(IMPORT_FORMATS)}.")
    _check_options(IMPORT_FORMATS[format], options)
    if preview and not getattr(IMPORT_FORMATS[format], "columns", None):
        raise invalid("preview", f"The {format} format has no columns to choose.")
    encodings = {"encoding": encoding, "name_encoding": name_encoding}
    _check_encodings(encodings)
    if not file and not isinstance(IMPORT_FORMATS[format], MediaFormat):
        raise invalid("file", f"The {format} format needs its table.")
    if not (file or media or folder):
        raise invalid("file", "Give a zip, a single file or a server folder.")
    if media and folder:
        raise invalid("folder", "Give a zip or a server folder, not both.")
    name = (file or media or Path(folder)).name or folder
    if folder:
        folder = str(_allowed_folder(folder))
    stem = f"uploads/{secrets.token_hex(16)}"
    stored = {
        "file": file and default_storage.save(f"{stem}.table", file),
        "media": media and default_storage.save(f"{stem}.zip", media),
    }
    return {"format": format, "folder": folder, "file_name": name, "options": options, **encodings, **stored}


def _check_options(import_format: AnyFormat, options: Mapping[str, str]) -> None:
    known = import_format.options if isinstance(import_format, ImportFormat) else {}
    for name, value in options.items():
        if name == "columns" and isinstance(import_format, ImportFormat) and import_format.columns:
            try:
                import_format.columns.parse(value)
            except FormatError as error:
                raise invalid(name, str(error)) from error
        elif name not in known:
            raise invalid(name, f"The {import_format.name} format has no such option.")
        elif value not in known[name]:
            raise invalid(name, f"Choose one of: {', '.join(known[name])}.")


def _check_encodings(encodings: Mapping[str, str]) -> None:
    for name, value in encodings.items():
        try:
            if value:
                check_encoding(value)
        except FormatError as error:
            raise invalid(name, str(error)) from error


def _allowed_folder(name: str) -> Path:
    """Resolve a server folder, refusing any outside those that the operator has set aside."""
    roots = [root.resolve() for root in settings.IMPORT_DIRS]
    for root in roots:
        try:
            folder = (root / name).resolve()
            if folder.is_relative_to(root) and folder.is_dir():
                return folder
        except (OSError, RuntimeError, ValueError):
            continue
    places = " or ".join(map(str, roots))
    raise invalid("folder", f"There is no such folder within {places}. DEIXIS_IMPORT_DIRS sets where imports may read.")


class _CancellableFile(io.RawIOBase):
    """An upload whose every read heeds Cancel, whichever reader or library makes it."""

    def __init__(self, file: IO[bytes], context: JobContext) -> None:
        self._file, self._context = file, context

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        self._context.stop_if_revoked()
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_cancellable(context: JobContext, storage_name: str) -> Iterator[BinaryIO]:
    with default_storage.open(storage_name) as file:
        yield io.BufferedReader(_CancellableFile(file, context), 64 * 1024)


def _read_upload(context: JobContext) -> dict[str, Any]:
    parameters, project = context.job.parameters, context.job.project
    import_format = IMPORT_FORMATS[parameters["format"]]
    chosen_encoding, name_encoding = parameters.get("encoding", ""), parameters.get("name_encoding", "")
    with ExitStack() as stack:
        file = parameters["file"] and stack.enter_context(open_cancellable(context, parameters["file"]))
        sources = []
        if file and isinstance(import_format, MediaFormat):
            sources.append(open_photo_upload(file, parameters["file_name"], name_encoding))
        if parameters["media"]:
            archive = stack.enter_context(open_cancellable(context, parameters["media"]))
            sources.append(open_zip(archive, name_encoding))
        elif parameters["folder"]:
            sources.append(open_folder(Path(parameters["folder"]), name_encoding, context.stop_if_revoked))
        media = sources[-1] if sources else None
        encoding = "" if isinstance(import_format, MediaFormat) else detect_encoding(file, chosen_encoding)
        characters = characters_as_read(file, encoding)

        if isinstance(import_format, MediaFormat):
            report = import_format.run(project, sources, context.progress)
        elif isinstance(import_format, ReleaseFormat):
            report = import_format.run(context, file, media, chosen_encoding)
        else:
            options = parameters.get("options", {})
            report = import_format.run(project, file, media, context.progress, encoding=encoding, **options)
            if import_format.then:
                import_format.then(context.job.created_by, project)
    name_encoding = next((source.encoding for source in sources if source.encoding), "")
    encodings = {"encoding": encoding or None, "name_encoding": name_encoding or None}
    return import_result(report) | encodings | ({"characters_as_read": characters} if characters else {})


def _run_import(context: JobContext) -> dict[str, Any]:
    context.progress(0, "Reading the file")
    try:
        with recording(Import.objects.get(job=context.job)):
            return _read_upload(context)
    except FormatError as error:
        raise JobFailed(str(error)) from error


def import_result(report: ImportReport) -> dict[str, Any]:
    problems = sorted(report.problems, key=lambda problem: problem.line)
    warnings = report.warnings
    if twins := report.counts.get("twins"):
        warnings = [
            f"Rows that may be twins of earlier ones, with other points or text: {twins:,}. If this file corrects an "
            "earlier one, undo this import, and import the file again as a corrected file (replace).",
            *warnings,
        ]
    return {
        **report.counts,
        "bad_rows": report.bad_rows or len(problems),
        "problems": [{"line": problem.line, "cause": problem.cause} for problem in problems[:MAX_PROBLEMS_LISTED]],
        "warnings": warnings,
        **({"columns": report.columns} if report.columns else {}),
    }


def delete_uploads(job: Job) -> None:
    # The original photographs may hold GPS positions and the like.
    for name in filter(None, [job.parameters.get("file"), job.parameters.get("media")]):
        default_storage.delete(name)


def discard_uploads(records: QuerySet[Import]) -> None:
    """Delete the uploads that these imports keep for an admin's next step, and any first rows that were read."""
    for record in records.filter(keeps_upload=True).select_related("job"):
        # The lock keeps an upload from being deleted just as its columns are chosen.
        with transaction.atomic():
            lock_project(record.project_id)
            if not Import.objects.filter(pk=record.pk, job=record.job_id).update(keeps_upload=False):
                continue
            if record.is_preview and record.job.result:
                Job.objects.filter(pk=record.job_id).update(result={})
            delete_uploads(record.job)


def discard_unless_previewed(job: Job) -> None:
    discard_uploads(Import.objects.filter(job=job).exclude(job__state=JobState.DONE))


IMPORT = JobType("import", _run_import, clean_up=delete_uploads)
PREVIEW_TABLE = JobType("preview_table", _run_table_preview, clean_up=discard_unless_previewed)

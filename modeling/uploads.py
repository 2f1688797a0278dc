"""Uploaded predictions: storing the file, and the job that scores it as a run."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from crowd.imports.job import delete_uploads, open_cancellable
from crowd.privacy.text_erasure import erased_text_finder
from formats.decoding import check_encoding, detect_encoding
from formats.errors import FormatError
from formats.video import frame_rate
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.deletion import name_some
from jobs.files import scratch_folder, store_files
from jobs.registry import JobType
from modeling.actions import as_validation_errors
from modeling.learn.dialogs.predictions import boxes_needed, read_test_rows, score_dialog_file
from modeling.learn.errors import RunError
from modeling.learn.prediction_lines import MAX_FILE_BYTES
from modeling.learn.release_checks import check_task, release_identity
from modeling.learn.run_files import RESULT, SCORES, write_json
from modeling.learn.selection.prediction_files import score_file
from modeling.learn.settings import DIALOGS
from modeling.models import UPLOADED, Run
from modeling.training_job import fetch_files, until_cancelled
from projects.errors import invalid
from projects.models import Staff, audit
from releases.frozen import FrozenRelease, stored_blocks
from releases.holds import fail_unless_usable, require_usable
from releases.models import Release, split_file

# What an uploader can say that their model read.
INPUTS = ("U", "U+I", "U+I+G", "H+U", "H+U+I", "H+U+I+G")


def upload_predictions(
    actor: Staff, release: Release, task: str, name: str, file: UploadedFile, inputs: str = "", encoding: str = ""
) -> Run:
    require_usable(release)
    with as_validation_errors():
        check_task(release.manifest or {}, task, ("test",))
    if (file.size or 0) > MAX_FILE_BYTES:
        raise invalid("file", f"It is larger than {MAX_FILE_BYTES // 1024**2} MB. Keep only the ids and predictions.")
    try:
        if encoding:
            check_encoding(encoding)
    except FormatError as error:
        raise invalid("encoding", str(error)) from error
    # The file is stored before the transaction, which on SQLite would stop every other write meanwhile.
    stored = default_storage.save(f"uploads/{secrets.token_hex(16)}.jsonl", file)
    with transaction.atomic():
        title = f"Score “{name}” on “{release.name}”"
        # An erasure tells a waiting upload from an abandoned one by a job that has both `file` and `media`.
        job = enqueue(actor, release.project, SCORE_UPLOAD, title, file=stored, media=None, encoding=encoding)
        settings = {"recipe": UPLOADED, "inputs": inputs}
        run = Run.objects.create(release=release, task=task, recipe=UPLOADED, name=name, settings=settings, job=job)
        audit(actor, "run.upload", release.project, run=run.pk)
    return run


def _score_upload(context: JobContext) -> dict[str, Any]:
    run = Run.objects.select_related("release").get(job=context.job)
    # An earlier attempt may have died between storing the result and saying so.
    if run.metrics is None:
        fail_unless_usable(run.release)
        try:
            _score_and_store(context, run)
        except (FormatError, RunError) as error:
            raise JobFailed(str(error)) from error
    shown = {name: run.details[name] for name in ("warnings", "at_chance", "missing")}
    return {"run": run.pk, "metrics": run.metrics, **shown}


def _score_and_store(context: JobContext, run: Run) -> None:
    context.progress(0, "Reading the file")
    frozen, given = FrozenRelease(run.release), context.job.parameters
    with scratch_folder(context.job) as folder:
        _copy_file(context, frozen, split_file(run.task, "test"), folder)
        with open_cancellable(context, given["file"]) as file:
            encoding = detect_encoding(file, given["encoding"])
            score = _score_dialogs if run.task == DIALOGS else _score_responses
            names = score(context, run, folder, file, encoding)
        run.details["release"] = release_identity(frozen.manifest)
        if not given["encoding"] and not encoding.startswith("utf"):
            run.details["warnings"].append(f"The file was read as {encoding}. If that is wrong, name its encoding.")
        write_json(folder / RESULT, {"metrics": run.metrics, "details": run.details})
        with store_files(folder, [RESULT, *names], f"runs/{run.pk}") as run.files, context.commit():
            fail_unless_usable(run.release)
            run.save(update_fields=["metrics", "details", "files"])


def _copy_file(context: JobContext, frozen: FrozenRelease, name: str, folder: Path) -> Path:
    (path := folder / name).parent.mkdir(exist_ok=True)
    with path.open("wb") as copy:
        copy.writelines(until_cancelled(context, frozen.blocks(name)))
    return path


def _score_responses(context: JobContext, run: Run, folder: Path, file: BinaryIO, encoding: str) -> list[str]:
    """Give the run its metrics and details, write its predictions into the folder, and return their files' names."""
    scored = score_file(folder / run.task, file, encoding, lambda done: context.progress(done, "Scoring"))
    _refuse_erased_text(context, run, scored.lines)
    run.metrics, run.details = scored.metrics, scored.details
    scored.write(folder)
    return [SCORES]


def _score_dialogs(context: JobContext, run: Run, folder: Path, file: BinaryIO, encoding: str) -> list[str]:
    """Do for dialogs what `_score_responses` does."""
    frozen, rows = FrozenRelease(run.release), read_test_rows(folder / DIALOGS)
    stored = {f"../{one['path']}": one["storage_name"] for one in frozen.media()}
    boxes = set(filter(None, map(boxes_needed, rows)))
    fetch_files(context, folder, ((path.removeprefix("../"), stored[path]) for path in boxes))
    context.progress(0, "Scoring")
    scored = score_dialog_file(folder / DIALOGS, file, encoding)
    _refuse_erased_text(context, run, scored.lines)
    for done, (row, line) in enumerate(zip(rows, scored.lines, strict=True)):
        if video := row["media"].get("video"):
            context.progress(done / len(rows), "Reading the videos")
            line["fps"] = frame_rate(b"".join(stored_blocks(stored[video], "A video")))
    run.metrics, run.details = scored.metrics, scored.details
    return scored.write(folder, _copy_file(context, frozen, "simmc/test.json", folder))


def written_texts(line: Mapping[str, Any]) -> Iterator[str]:
    """Yield the texts that a model wrote in one line of a run's predictions, with the acts and slots of a dialog."""

    def texts_in(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list | tuple):
            for inner in [*value, *value.values()] if isinstance(value, dict) else value:
                yield from texts_in(inner)

    return texts_in([line.get("text"), *(list(turn.values()) for turn in line.get("turns", ()))])


def _refuse_erased_text(context: JobContext, run: Run, lines: Sequence[Mapping[str, Any]]) -> None:
    """Keep a model that learned a text before its erasure from bringing it back."""
    if holds_erased_text := erased_text_finder(run.release.project):
        ids = (
            line["id"] for line in until_cancelled(context, lines) if any(map(holds_erased_text, written_texts(line)))
        )
        if named := name_some(ids):
            raise JobFailed(
                f"Some responses hold text that was erased from the project, so nothing was scored. Their ids: "
                f"{named}. Write null in their place."
            )


SCORE_UPLOAD = JobType(
    "score_predictions", _score_upload, in_order=False, open_to_researchers=True, clean_up=delete_uploads
)

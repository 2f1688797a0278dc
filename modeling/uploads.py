"""Uploaded predictions: storing the file, and the job that scores it as a run."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from crowd.imports.job import delete_uploads, open_cancellable
from crowd.privacy.text_erasure import erased_text_finder
from formats.decoding import check_encoding, detect_encoding
from formats.errors import FormatError
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.deletion import name_some
from jobs.files import scratch_folder, store_files
from jobs.registry import JobType
from modeling.actions import as_validation_errors
from modeling.learn.errors import RunError
from modeling.learn.release_checks import release_identity
from modeling.learn.run_files import RESULT, SCORES, write_json
from modeling.learn.selection.prediction_files import MAX_FILE_BYTES, check_predicted_task, score_file
from modeling.models import UPLOADED, Run
from modeling.training_job import until_cancelled
from projects.errors import invalid
from projects.models import Staff, audit
from releases.frozen import FrozenRelease
from releases.holds import fail_unless_usable, require_usable
from releases.models import Release, split_file

# What an uploader can say that their model read.
INPUTS = ("U", "U+I", "U+I+G", "H+U", "H+U+I", "H+U+I+G")


def upload_predictions(
    actor: Staff, release: Release, task: str, name: str, file: UploadedFile, inputs: str = "", encoding: str = ""
) -> Run:
    require_usable(release)
    with as_validation_errors():
        check_predicted_task(release.manifest or {}, task)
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
        with (folder / "test.jsonl").open("wb") as copy:
            copy.writelines(until_cancelled(context, frozen.blocks(split_file(run.task, "test"))))
        with open_cancellable(context, given["file"]) as file:
            encoding = detect_encoding(file, given["encoding"])
            scored = score_file(folder, file, encoding, lambda done: context.progress(done, "Scoring"))
        _refuse_erased_text(context, run, scored.lines)
        run.metrics, run.details = scored.metrics, scored.details | {"release": release_identity(frozen.manifest)}
        if not given["encoding"] and not encoding.startswith("utf"):
            run.details["warnings"].append(f"The file was read as {encoding}. If that is wrong, name its encoding.")
        scored.write(folder)
        write_json(folder / RESULT, {"metrics": run.metrics, "details": run.details})
        with store_files(folder, [RESULT, SCORES], f"runs/{run.pk}") as run.files, context.commit():
            fail_unless_usable(run.release)
            run.save(update_fields=["metrics", "details", "files"])


def _refuse_erased_text(context: JobContext, run: Run, lines: Sequence[Mapping[str, Any]]) -> None:
    """Keep a model that learned a text before its erasure from bringing it back."""
    if holds_erased_text := erased_text_finder(run.release.project):
        ids = (line["id"] for line in until_cancelled(context, lines) if holds_erased_text(line.get("text") or ""))
        if named := name_some(ids):
            raise JobFailed(
                f"Some responses hold text that was erased from the project, so nothing was scored. Their ids: "
                f"{named}. Write null in their place."
            )


SCORE_UPLOAD = JobType(
    "score_predictions", _score_upload, in_order=False, open_to_researchers=True, clean_up=delete_uploads
)

"""Replacing points and text from a corrected file: a job that previews the differences, and one that applies them.

Both jobs run the format's `compare`. The second goes on only if it finds what the first one showed.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone

from crowd.filters.hits import current_rule_set, matcher_for
from crowd.imports import IMPORT_FORMATS, Comparison, ImportFormat, Outcome
from crowd.imports.job import (
    add_import,
    discard_unless_previewed,
    discard_uploads,
    import_result,
    open_cancellable,
    store_upload,
)
from crowd.imports.undo import replace_paid_answers
from crowd.models import Answer, ErasureKind, Import, Item
from crowd.models.imports import ImportState, recording
from crowd.privacy.erasure import Eraser, Scope
from crowd.review.usable import later_answers
from formats.decoding import detect_encoding
from formats.errors import FormatError
from formats.money import format_money
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed, Progress, sub_progress
from jobs.deletion import OwnedFiles
from jobs.models import Job, JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

# A corrected file that nobody confirms is deleted after this long.
KEPT_FOR = timedelta(hours=24)
# A preview lists this many differences of each outcome.
MAX_DIFFERENCES_LISTED = 200


def start_replacement(
    actor: Staff,
    project: Project,
    format: str,
    file: UploadedFile | None = None,
    media: UploadedFile | None = None,
    folder: str = "",
    preview: bool = False,
    **options: str,
) -> Job:
    """Queue the preview of a corrected file. Nothing changes until `apply_replacement` confirms it."""
    able = [name for name, one in IMPORT_FORMATS.items() if isinstance(one, ImportFormat) and one.compare]
    if format not in able:
        raise invalid("format", f"A corrected file can replace rows in these formats: {', '.join(able)}.")
    if media or folder:
        raise invalid("replace", "Give the corrected file alone. To attach images, import it again afterwards.")
    parameters = store_upload(format, file, None, "", preview, **options)
    title = f"Corrected file {parameters['file_name']}"
    return add_import(actor, project, PREVIEW_REPLACEMENT, title, parameters, replaces=True, preview=preview)


def _format_of(record: Import) -> ImportFormat:
    import_format = IMPORT_FORMATS[record.format]
    assert isinstance(import_format, ImportFormat)
    return import_format


@contextmanager
def _corrected_file(context: JobContext, record: Import) -> Iterator[tuple[Any, dict[str, str]]]:
    """Yield the file, and the encoding and options to read it with."""
    given = record.job.parameters
    try:
        with open_cancellable(context, given["file"]) as file:
            yield file, {"encoding": detect_encoding(file, given["encoding"]), **given["options"]}
    except FormatError as error:
        raise JobFailed(str(error)) from error
    except FileNotFoundError as error:
        raise JobFailed("The corrected file is no longer kept. Upload it again.") from error


def _comparisons(context: JobContext, record: Import, progress: Progress) -> Iterator[Comparison]:
    compare = _format_of(record).compare
    assert compare is not None
    with _corrected_file(context, record) as (file, options):
        for comparison in compare(record.project, file, progress, **options):
            # What an item shows is also shown for the turns that follow its imported answers.
            later = Item.objects.filter(source__item__in=comparison.item_ids, source__worker=None)
            comparison.item_ids = sorted({*comparison.item_ids, *later.values_list("pk", flat=True)})
            yield comparison


def _summarise(context: JobContext, record: Import, progress: Progress) -> dict[str, Any]:
    counts, listed, digest = Counter[str](), [], hashlib.sha256()
    paid = cost = 0
    for comparison in _comparisons(context, record, progress):
        counts["unchanged"] += comparison.unchanged
        for difference in comparison.differences:
            counts[difference.outcome] += 1
            digest.update(json.dumps(asdict(difference)).encode())
            if counts[difference.outcome] <= MAX_DIFFERENCES_LISTED:
                listed.append(asdict(difference))
        answers = Answer.objects.filter(item__in=comparison.item_ids, worker__isnull=False)
        # A turn goes out with any that comes before it.
        for some in (answers, later_answers(answers)):
            paid += some.count()
            cost += some.exclude(lease__slot=None).aggregate(cost=Sum("batch__rate", default=0))["cost"]
    return {
        **{name: counts[name] for name in (*(outcome.value for outcome in Outcome), "unchanged")},
        "paid_answers": paid,
        "cost": cost,
        "differences": listed,
        "digest": digest.hexdigest(),
    }


def _run_preview(context: JobContext) -> dict[str, Any]:
    context.progress(0, "Reading the file")
    return _summarise(context, Import.objects.get(job=context.job), context.progress)


def replacement_facts(record: Import) -> Facts:
    """List what the preview found, or refuse if there is nothing to confirm."""
    if record.state != ImportState.AWAITING_CONFIRMATION:
        state = record.state.label.lower()
        raise Conflict(
            "not_awaiting_confirmation", f"This is no corrected file that awaits confirmation. It is {state}."
        )
    found = record.job.result or {}
    facts = {
        "Changed": found["changed"],
        "Added": found["added"],
        "Unchanged": found["unchanged"],
        "In the project but not in the file, and kept": found["unmatched"],
        "Ambiguous, and passed over": found["ambiguous"],
        "Bad rows, passed over": found["bad"],
        "Paid answers written for what changes": found["paid_answers"],
        "Which differences": [found["digest"]],
    }
    if found["paid_answers"]:
        facts["Cost of collecting them again"] = format_money(found["cost"], record.project.currency)
    return facts


@transaction.atomic
def apply_replacement(actor: Staff, record: Import, collect_again: bool = False, etag: str | None = None) -> Job:
    """Start the job that applies a preview. With `collect_again`, paid answers to what changes are replaced."""
    lock_project(record.project_id)
    record = Import.objects.get(pk=record.pk)
    facts = replacement_facts(record)
    require_etag(etag, facts)
    if not facts["Changed"] and not facts["Added"]:
        raise Conflict("no_differences", "The file would change nothing and add nothing.")
    title, ids = f"Replace from {record.job.parameters['file_name']}", {"import": record.pk}
    record.apply_job = enqueue(actor, record.project, APPLY_REPLACEMENT, title, collect_again=collect_again, **ids)
    record.save(update_fields=["apply_job"])
    audit(actor, "import.replace", record.project, job=record.apply_job.pk, collect_again=collect_again, **ids)
    return record.apply_job


def _require_as_shown(context: JobContext, record: Import) -> None:
    found, shown = _summarise(context, record, sub_progress(context.progress, 0, 0.3)), record.job.result or {}
    if found["digest"] != shown["digest"]:
        raise JobFailed(
            "Nothing was replaced, because the project's rows have changed since the preview. Upload the file again."
        )
    if (found["paid_answers"], found["cost"]) != (shown["paid_answers"], shown["cost"]):
        raise JobFailed(
            "Nothing was replaced, because the paid answers to what changes, or their cost, are no longer those of the "
            f"preview: there are now {found['paid_answers']:,}. Pause the batch, and upload the file again."
        )
    with context.commit():
        Import.objects.filter(pk=record.pk).update(matched_preview=True)


def _run_apply(context: JobContext) -> dict[str, Any]:
    record, actor = Import.objects.get(pk=context.job.parameters["import"]), context.job.created_by
    # After a crash, what was already replaced no longer differs.
    if not record.matched_preview:
        _require_as_shown(context, record)
    passed_over: set[int | str | None] = set()
    for comparison in _comparisons(context, record, sub_progress(context.progress, 0.3, 0.7)):
        passed_over.update(one.row for one in comparison.differences if one.outcome == Outcome.AMBIGUOUS)
        # Compiling the filter rules can be slow, so it is done before the lock.
        matcher_for(current_rule_set(record.project))
        with context.commit():
            lock_project(record.project_id)
            comparison.apply(actor)
            if context.job.parameters["collect_again"]:
                replace_paid_answers(actor, record, comparison.item_ids, record.project.created_at)
    # The changed rows are now known ones, so an ordinary import adds only the new rows.
    with recording(record), _corrected_file(context, record) as (file, options):
        progress = sub_progress(context.progress, 0.7, 1)
        report = _format_of(record).run(record.project, file, None, progress, passed_over=passed_over, **options)
    shown, result = record.job.result or {}, import_result(report)
    return {
        **{name: shown[name] for name in ("changed", "added", "ambiguous")},
        "paid_answers_left_out": shown["paid_answers"] if context.job.parameters["collect_again"] else 0,
        **{name: result[name] for name in ("bad_rows", "problems")},
    }


def _discard_applied(job: Job) -> None:
    discard_uploads(Import.objects.filter(apply_job=job))


def discard_unconfirmed() -> None:
    """Delete the corrected files and previewed tables that were not confirmed in time. The sweep calls it."""
    discard_uploads(Import.objects.filter(apply_job=None, job__finished_at__lt=timezone.now() - KEPT_FOR))


def _kept_uploads(records: QuerySet[Import]) -> list[str]:
    jobs = (record.job for record in records.filter(keeps_upload=True).select_related("job"))
    return [job.parameters[part] for job in jobs for part in ("file", "media") if job.parameters[part]]


def _delete_kept_uploads(context: JobContext, storage_names: Sequence[str]) -> None:
    for name in storage_names:
        default_storage.delete(name)


def _erase_previews(context: JobContext, scope: Scope) -> None:
    """Delete the kept uploads and the listed differences, which may hold what is being erased."""
    previewed = scope.project.imports.filter(job__state=JobState.DONE)
    discard_uploads(previewed)
    for record in previewed.filter(replaces=True).select_related("job"):
        Job.objects.filter(pk=record.job_id).update(result={**(record.job.result or {}), "differences": []})


PREVIEW_REPLACEMENT = JobType("preview_replacement", _run_preview, clean_up=discard_unless_previewed)
APPLY_REPLACEMENT = JobType("apply_replacement", _run_apply, clean_up=_discard_applied)
REPLACEMENT_ERASER = Eraser("corrected files", ErasureKind.values, _erase_previews)
CORRECTED_FILES = OwnedFiles(Import, _kept_uploads, _delete_kept_uploads)

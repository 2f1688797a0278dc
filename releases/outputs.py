"""Outputs are exports and reports. This has their registries, the job that makes one, and a report's files."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction

from formats.charts.figures import Chart, Figure, as_latex
from jobs.actions import end_job, enqueue
from jobs.context import JobContext, JobFailed
from jobs.files import checksum_and_size, delete_stored_folder, scratch_folder, store_files
from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import JobType
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit
from releases.frozen import FrozenRelease, stored_blocks
from releases.holds import fail_unless_usable, require_usable
from releases.models import Output, Release

Result = dict[str, Any]

REPORT_JSON, REPORT_ZIP = "report.json", "report.zip"
# The longest text of each option, for the API and the console alike.
MAX_LENGTHS = {"licence": 200, "creator": 200, "url": 500, "encoder": 200}


@dataclass(frozen=True)
class OutputContext:
    """What an export or a report is made from, and where its files go."""

    context: JobContext
    frozen: FrozenRelease
    options: Mapping[str, Any]
    # For working files.
    scratch: Path
    # What is put here is offered for download.
    offered: Path


@dataclass(frozen=True)
class OutputKind:
    name: str
    label: str
    job_type: JobType
    make: Callable[[OutputContext], Result]
    # Why it cannot be made of a release, if it cannot.
    objection: Callable[[FrozenRelease], str] = lambda frozen: ""
    # Checks what was asked for, and fills in the rest.
    complete_options: Callable[[Release, Mapping[str, Any]], dict[str, Any]] = lambda release, given: (
        options_with_defaults(given)
    )
    # Draws a report's result. It is also given the numbers of whatever the reader has picked out.
    figures: Callable[[Result, list[int]], list[Figure]] = lambda result, picked: []


EXPORTS: dict[str, OutputKind] = {}
REPORTS: dict[str, OutputKind] = {}


def register_export(kind: OutputKind) -> None:
    EXPORTS[kind.name] = kind


def register_report(kind: OutputKind) -> None:
    REPORTS[kind.name] = kind


def options_with_defaults(given: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    if unknown := sorted(given.keys() - defaults.keys()):
        raise invalid(unknown[0], "This kind of report has no such option.")
    return defaults | dict(given)


def require_publish_extra(*packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise JobFailed(
            f'This needs the publish extra ({missing[0]} is missing): pip install "/path/to/deixis[publish]"'
        )


@transaction.atomic
def start_output(actor: Staff, release: Release, kind: OutputKind, /, **options: Any) -> Output:
    require_usable(release)
    if objection := kind.objection(FrozenRelease(release)):
        raise invalid("format" if kind.name in EXPORTS else "kind", objection)
    job = enqueue(actor, release.project, kind.job_type, f"{kind.label} of “{release.name}”")
    output = Output.objects.create(
        release=release, kind=kind.name, options=kind.complete_options(release, options), job=job
    )
    require_offered(output)
    audit(actor, "output.start", release.project, release=release.pk, kind=kind.name)
    return output


def output_facts(output: Output) -> Facts:
    """Return the facts of an output's etag, so that a Cancel button cannot delete what the job has since made."""
    return {"Its job has ended": output.job.is_finished}


@transaction.atomic
def delete_output(actor: Staff, output: Output, etag: str | None = None) -> None:
    """Cancel or delete an output. It can always be made again from its release."""
    output.job = Job.objects.select_for_update(no_key=True).get(pk=output.job_id)
    if not Output.objects.filter(pk=output.pk).exists():
        return
    require_etag(etag, output_facts(output))
    end_job(output.job, Job.objects.filter(pk=output.job_id, state__in=UNFINISHED), JobState.CANCELLED)
    files = Output.objects.values_list("files", flat=True).get(pk=output.pk)
    audit(actor, "output.delete", output.release.project, release=output.release_id, kind=output.kind)
    output.delete()
    for file in files.values():
        transaction.on_commit(partial(default_storage.delete, file["stored"]))


def releases_in(output: Output) -> list[Release]:
    """Return the releases that an output is made from. A comparison has two."""
    return [output.release, *Release.objects.filter(pk=output.options.get("other"))]


def require_offered(output: Output) -> None:
    for release in releases_in(output):
        require_usable(release)


def require_result(output: Output) -> Result:
    if output.result is None:
        raise Conflict("not_ready", f"There is nothing to download: its job is {output.job.state}.")
    return dict(output.result)


def _make(context: JobContext) -> dict[str, Any]:
    output = Output.objects.select_related("release__project").get(job=context.job)
    prefix = f"outputs/{output.pk}"
    # An earlier attempt may have died between storing the result and saying so, or while storing it.
    if output.result is None:
        delete_stored_folder(context, prefix)
        fail_unless_usable(*releases_in(output))
        with scratch_folder(context.job) as folder:
            offered = folder / "offered"
            offered.mkdir()
            result = (EXPORTS | REPORTS)[output.kind].make(
                OutputContext(context, FrozenRelease(output.release), output.options, folder, offered)
            )
            sums = {path.name: checksum_and_size(path) for path in sorted(offered.iterdir())}
            with store_files(offered, sums, prefix) as stored, context.commit():
                fail_unless_usable(*releases_in(output))
                output.result, output.files = result, {name: {**sums[name], "stored": stored[name]} for name in sums}
                output.save(update_fields=["result", "files"])
    summary = {name: value for name, value in (output.result or {}).items() if name in ("rows", "warnings")}
    return {"export" if output.kind in EXPORTS else "report": output.pk, **summary}


def figures_of(report: Output, picked: Sequence[int] = ()) -> list[Figure]:
    """Draw a report's figures from its stored result, which takes milliseconds."""
    return REPORTS[report.kind].figures(require_result(report), list(picked))


def figure_files(report: Output, picked: Sequence[int] = ()) -> dict[str, bytes]:
    files = {one.file_name: one.svg if isinstance(one, Chart) else as_latex(one) for one in figures_of(report, picked)}
    files[REPORT_JSON] = json.dumps(report.result, ensure_ascii=False, indent=1, sort_keys=True) + "\n"
    return {name: text.encode() for name, text in files.items()}


def zip_report(report: Output, picked: Sequence[int] = ()) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in figure_files(report, picked).items():
            archive.writestr(name, data)
        for name, file in report.files.items():
            with archive.open(name, "w") as target:
                target.writelines(stored_blocks(file["stored"], name))
    return out.getvalue()


def parse_picked(text: str) -> list[int]:
    """Return the numbers in a text such as "1, 5 7", ignoring anything else."""
    return [int(one) for one in text.replace(",", " ").split() if one.isascii() and one.isdecimal() and len(one) < 5]


EXPORT = JobType("export", _make, in_order=False, open_to_researchers=True)
REPORT = JobType("report", _make, in_order=False, open_to_researchers=True)
# A report that runs a model takes its turn with training.
MODEL_REPORT = JobType("model_report", _make, "training", in_order=False, open_to_researchers=True)

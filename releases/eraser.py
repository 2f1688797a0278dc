"""The releases' part in an erasure: it holds the releases that have the material, and takes it out of their files."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from crowd.models import ErasureKind
from crowd.privacy.erasure import Eraser, Scope
from jobs.actions import end_job
from jobs.context import JobContext
from jobs.files import checksum_and_size, delete_stored_folder, scratch_folder, store_files
from jobs.models import UNFINISHED, Job, JobState
from projects.content_store import delete_unless_used, unused_copies
from projects.etags import Facts
from releases.frozen import FrozenRelease
from releases.holds import backups_of
from releases.manifest import manifest_text, quotes_own_rules, with_rules_withheld
from releases.models import MANIFEST, MEDIA_INDEX, ErasureCheck, Output, Release, split_file
from releases.scrubbing import Scrubber, Unwanted, whole_lines
from releases.writers import writers_in

# A job notices within two seconds that it has been ended.
_SECONDS_TO_STOP = 10
_MOST_DATES = 10
_MOST_REMEMBERED = 1000
# Whether a release holds some material, by a hash of both. A request reads the files before its transaction, and
# finds the answer here within it.
_found: dict[bytes, bool] = {}


def releases_holding(scope: Scope) -> list[int]:
    """Return the ids of the releases whose rows hold, or held, what is being erased."""
    return [release_id for release_id, found in _check_releases(scope).items() if found]


def _check_releases(scope: Scope, afresh: bool = False) -> dict[int, bool]:
    """Return whether each release holds the material. One that was found not to is read again only if `afresh`."""
    checks = ErasureCheck.objects.filter(erasure=scope.erasure_id) if scope.erasure_id else ErasureCheck.objects.none()
    checked = dict((checks.filter(found=True) if afresh else checks).values_list("release", "found"))
    unwanted = Unwanted.of(scope)
    material = [scope.answer_ids, sorted(unwanted.pictures), sorted(unwanted.texts)]
    for release in _frozen_releases(scope).exclude(pk__in=list(checked)).iterator(1):
        key = hashlib.sha256(ascii([release.files, material]).encode()).digest()
        if (found := _found.get(key)) is None:
            if len(_found) >= _MOST_REMEMBERED:
                _found.clear()
            found = _found[key] = Scrubber(FrozenRelease(release), unwanted).finds_anything()
        checked[release.pk] = found
    return checked


def _frozen_releases(scope: Scope) -> QuerySet[Release]:
    return scope.project.releases.filter(manifest__isnull=False).defer("contributors").order_by("id")


def _outputs_of(release_ids: Iterable[int]) -> QuerySet[Output]:
    # A comparison also quotes the other release.
    ids = list(release_ids)
    return Output.objects.filter(Q(release__in=ids) | Q(options__other__in=ids))


def _facts(scope: Scope) -> Facts:
    held = releases_holding(scope)
    names = _frozen_releases(scope).filter(pk__in=held).values_list("name", flat=True)
    dates = sorted({moment.date().isoformat() for moment in backups_of(scope.project)})
    if len(dates) > _MOST_DATES:
        dates = [f"All from {dates[0]} to {dates[-1]}"]
    return {
        "Releases that will need reissuing": ", ".join(names) or "None",
        "Exports and reports that are deleted": _outputs_of(held).count(),
        "Backups that may still hold it": ", ".join(dates) or "None",
    }


def _mark(scope: Scope, afresh: bool = False) -> None:
    checks = [
        ErasureCheck(erasure_id=scope.erasure_id, release_id=release_id, found=found)
        for release_id, found in _check_releases(scope, afresh).items()
    ]
    ErasureCheck.objects.bulk_create(
        checks, update_conflicts=True, unique_fields=["release", "erasure"], update_fields=["found"]
    )


def _erase(context: JobContext, scope: Scope) -> None:
    # Since the request, a release may have been frozen, or the scope may have grown.
    _mark(scope, afresh=True)
    held, unwanted = releases_holding(scope), Unwanted.of(scope)
    for release in _frozen_releases(scope).iterator(1):
        manifest = _scrubbed_manifest(release, scope)
        if release.pk in held or manifest != release.manifest:
            _delete_outputs(context, _outputs_of([release.pk]))
            _rewrite(context, release, manifest, unwanted if release.pk in held else None)
    # This also finds the files that a killed freeze, or a killed attempt at this, left behind.
    for pk, files in scope.project.releases.values_list("pk", "files"):
        delete_stored_folder(context, f"releases/{pk}", keep=set(files.values()))


def _scrubbed_manifest(release: Release, scope: Scope) -> dict[str, Any]:
    manifest = dict(release.manifest or {})
    if scope.kind != ErasureKind.TEXT:
        return manifest
    # An early manifest quotes the project's own rules, which may hold any part of the text in any spelling.
    if quotes_own_rules(manifest):
        manifest = with_rules_withheld(manifest, release.rule_set)
    names = ("name", "project", "parent", "reissue", "collection", "conditions", "warnings")
    typed = {name: manifest[name] for name in names if name in manifest}
    return {**manifest, **Unwanted.of(scope).masked(typed)}


def _rewrite(context: JobContext, release: Release, manifest: dict[str, Any], unwanted: Unwanted | None) -> None:
    """Store new copies of the files that change, and switch the release to them all at once."""
    with scratch_folder(context.job) as folder:
        if unwanted:
            _write_scrubbed(Scrubber(FrozenRelease(release), unwanted, context.progress), folder)
        written = {name: checksum_and_size(folder / name) for name in manifest["files"] if (folder / name).exists()}
        changed = {name: sums for name, sums in written.items() if sums["sha256"] != manifest["files"][name]["sha256"]}
        manifest = manifest | {"files": manifest["files"] | changed}
        (folder / MANIFEST).write_text(manifest_text(manifest), encoding="utf-8")
        with store_files(folder, [MANIFEST, *changed], f"releases/{release.pk}") as stored, context.commit():
            Release.objects.filter(pk=release.pk).update(manifest=manifest, files=release.files | stored)


def _write_scrubbed(scrubber: Scrubber, folder: Path) -> None:
    frozen = scrubber.frozen
    for task, split in frozen.parts():
        # A lost file stays lost, so that `deixis doctor` goes on saying so.
        if default_storage.exists(frozen.release.files[split_file(task, split)]):
            (folder / task).mkdir(exist_ok=True)
            with (folder / split_file(task, split)).open("wb") as file:
                file.writelines(scrubber.lines(task, split))
    for writer in writers_in(frozen):
        writer.scrub_own_files(frozen, folder)
    if not scrubber.unused_media:
        return
    unused, release = set(), frozen.release
    with (folder / MEDIA_INDEX).open("wb") as index:
        for line in _media_lines(release.files):
            if (entry := json.loads(line))["path"] in scrubber.unused_media:
                unused.add(entry["storage_name"])
            else:
                index.write(line)
    # Only releases may still know of these, as with the speech of a paraphrase that has since been voiced again.
    # The last release to lose one deletes it.
    unused.intersection_update(unused_copies(unused))
    for files in release.project.releases.exclude(pk=release.pk).values_list("files", flat=True):
        if unused and MEDIA_INDEX in files:
            unused.difference_update(json.loads(line)["storage_name"] for line in _media_lines(files))
    delete_unless_used(unused)


def _media_lines(files: dict[str, str]) -> Iterator[bytes]:
    return (line for block in whole_lines(files[MEDIA_INDEX]) for line in block.splitlines(True))


def _delete_outputs(context: JobContext, outputs: QuerySet[Output]) -> None:
    job_ids = list(outputs.values_list("job", flat=True))
    stop_jobs(job_ids)
    # The files go first, since only the rows can tell a second attempt where they are.
    for pk in outputs.values_list("pk", flat=True):
        delete_stored_folder(context, f"outputs/{pk}")
    with context.commit():
        Job.objects.filter(pk__in=job_ids).update(result=None)
        outputs.filter(job__in=job_ids).delete()


def stop_jobs(job_ids: list[int]) -> None:
    """End those of these jobs that are unfinished, and clear away the scratch files of all."""
    running = list(Job.objects.filter(pk__in=job_ids, state=JobState.RUNNING).values_list("pk", flat=True))
    for job in Job.objects.filter(pk__in=job_ids, state__in=UNFINISHED):
        with transaction.atomic():
            unfinished = Job.objects.filter(pk=job.pk, state__in=UNFINISHED)
            end_job(job, unfinished, JobState.FAILED, error="It was stopped, because some of its data is being erased.")
    # A job clears its own folder once its process has ended, and may write there until then.
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while _scratch_folders(running) and time.monotonic() < deadline:
        time.sleep(0.1)
    for folder in _scratch_folders(job_ids):
        shutil.rmtree(folder, ignore_errors=True)


def _scratch_folders(job_ids: Iterable[int]) -> list[Path]:
    return [folder for job_id in job_ids for folder in settings.SCRATCH_DIR.glob(f"job-{job_id}-*")]


def _leftovers(scope: Scope) -> Iterator[str]:
    held = list(ErasureCheck.objects.filter(erasure=scope.erasure_id, found=True).values_list("release", flat=True))
    if count := _outputs_of(held).filter(result__isnull=False).count():
        yield f"Exports and reports of releases that held it remain: {count:,}."
    for release in _frozen_releases(scope).filter(pk__in=held).iterator(1):
        if Scrubber(FrozenRelease(release), Unwanted.of(scope)).finds_anything():
            yield f"The files of release {release.pk} still hold it."


RELEASES_ERASER = Eraser("releases", ErasureKind.values, _erase, facts=_facts, leftovers=_leftovers, mark=_mark)

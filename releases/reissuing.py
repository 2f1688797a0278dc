"""Reissuing a release: making a successor from its files, without what was erased or withdrawn."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.db import transaction

from crowd.privacy.erasure import count_erasures, erased_since
from formats.plurals import pluralise
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed, sub_progress
from jobs.files import delete_stored_folder, scratch_database
from jobs.models import JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Staff, audit
from releases.builder import save_release
from releases.draft import Draft, open_draft
from releases.frozen import FrozenRelease, require_frozen
from releases.holds import holds_on, withdrawn_contributors
from releases.manifest import public_manifest
from releases.models import GONE, LEFT_OUT, MANIFEST, MEDIA_INDEX, SPLITS, Release, split_file
from releases.predecessor import ROWS_DROPPED, Predecessor
from releases.scrubbing import without_withdrawn
from releases.writers import TaskWriter, Written, writer_of

_SETTINGS = [
    *["project", "seed", "ratios", "dialog_ratios", "split_by", "held_out", "worker_disjoint"],
    *["group_near_duplicates", "parent", "licence", "rule_set"],
]
# These entries of a manifest tell how the data came to be, which a reissue does not change.
_INHERITED = ("language", "rule_set", "collection", "published")
# Words of the warnings that `build_manifest` gives anew.
_RECOUNTED_WARNINGS = ("generated text, which", "workers apart cost", "may be a worker's name")
_MAX_NAME_LENGTH = Release._meta.get_field("name").max_length or 0


class _MoreMustGo(Exception):
    """An erasure or a withdrawal came after the old release was read."""


def reissuing_facts(release: Release) -> Facts:
    """Return what a successor would lack, or refuse if the release needs none. It searches the release's files."""
    _require_need(release)
    return _losses(release)


def _require_need(release: Release) -> None:
    require_frozen(release)
    if (successor := successor_of(release)) and not has_failed(successor):
        raise Conflict("already_reissued", f"“{release.name}” has been reissued as {successor}. Use that one.")
    if not (holds_on(release) or withdrawn_contributors(release)):
        raise Conflict("not_held", f"“{release.name}” holds nothing erased or withdrawn, so it needs no reissue.")


def _losses(release: Release) -> Facts:
    holds, workers, frozen = holds_on(release), withdrawn_contributors(release), FrozenRelease(release)
    erasures, scrubber = sorted(erasure.pk for erasure in holds.erasures + holds.awaited), without_withdrawn(frozen)
    # Counting the stubs by their key spares parsing every row. Within a text, its quotes would be escaped.
    dropped = sum(lines.count(f'"{GONE}": "'.encode()) for part in frozen.parts() for lines in scrubber.lines(*part))
    return {
        "Erasures to leave out": len(erasures),
        "Withdrawn workers to leave out": len(workers),
        "Which erasures and workers": [erasures, workers],
        "Rows to drop": dropped,
        "Rows that remain": frozen.total_rows - dropped,
    }


def successor_of(release: Release) -> Release | None:
    return Release.objects.filter(reissue_of=release).select_related("job").first()


def has_failed(successor: Release) -> bool:
    return not successor.is_frozen and successor.job.state in (JobState.FAILED, JobState.CANCELLED)


def reissue_release(actor: Staff, release: Release, name: str = "", etag: str | None = None) -> Release:
    """Queue the making of a release's successor, and return it. Asking again returns the same one."""
    # The files are searched before the transaction. What is taken back meanwhile would have to go in any case.
    if etag is not None and release.is_frozen:
        require_etag(etag, _losses(release))
    return _queue_successor(actor, release, name)


@transaction.atomic
def _queue_successor(actor: Staff, release: Release, name: str) -> Release:
    lock_project(release.project_id)
    successor = successor_of(release)
    # One that is held in its turn is no answer to the request, which is refused below.
    if successor and not has_failed(successor) and not holds_on(successor):
        return successor
    _require_need(release)
    successor = successor or Release(reissue_of=release, **{field: getattr(release, field) for field in _SETTINGS})
    successor.name = name or successor.name or _next_name(release.name)
    successor.clean_fields(exclude=["job", "manifest", "files", "contributors"])
    successor.job = enqueue(actor, release.project, REISSUE, f"Reissue “{release.name}”")
    successor.save()
    audit(actor, "release.reissue", release.project, release=release.pk, successor=successor.pk)
    return successor


def _next_name(name: str) -> str:
    """Return "v1, reissue 1" for "v1", and "v1, reissue 2" for that."""
    stem, separator, number = name.rpartition(", reissue ")
    if not (separator and number.isdecimal()):
        stem, number = name, "0"
    ending = f", reissue {int(number) + 1}"
    return (stem[: _MAX_NAME_LENGTH - len(ending)] + ending)[:_MAX_NAME_LENGTH]


def _reissue(context: JobContext) -> dict[str, Any]:
    successors = Release.objects.select_related("project", "rule_set", "reissue_of").filter(job=context.job)
    # An earlier attempt may have died between storing it and saying so.
    while not (successor := successors.get()).manifest:
        with suppress(_MoreMustGo):
            _build(context, successor)
    delete_stored_folder(context, f"releases/{successor.pk}", keep=set(successor.files.values()))
    frozen, changes = FrozenRelease(successor), successor.manifest["reissue"]["tasks"]
    totals: Counter[str] = Counter()
    for record in (record for splits in changes.values() for record in splits.values()):
        totals.update(record | {ROWS_DROPPED: sum(record[ROWS_DROPPED].values())})
    rows = {task: frozen.count(task) for task in frozen.tasks}
    return {
        "release": successor.pk,
        "rows": rows,
        **totals,
        "changes": changes,
        "warnings": frozen.manifest["warnings"],
    }


def _build(context: JobContext, successor: Release) -> None:
    erasures = count_erasures(successor.project_id)
    if not (release := successor.reissue_of):
        raise JobFailed("The release that was to be reissued has been deleted.")
    withdrawn = withdrawn_contributors(release)

    def require_nothing_more_to_go() -> None:
        if erased_since(release.project_id, erasures) or withdrawn_contributors(release) != withdrawn:
            raise _MoreMustGo

    frozen = FrozenRelease(release, public_manifest(FrozenRelease(release)))
    writers = _writers_of(frozen)
    with open_draft(context, successor) as draft, scratch_database(draft.folder) as database:
        old = Predecessor(frozen, without_withdrawn(frozen, sub_progress(context.progress, 0, 0)).rows, draft, database)
        draft.stats.warnings += _lasting_warnings(frozen, writers)
        tasks: dict[str, Written] = {}
        share = 0.95 / len(writers)
        for number, (writer, own_tasks) in enumerate(writers.items()):
            progress = sub_progress(context.progress, number * share, (number + 1) * share)
            tasks |= writer.reissue(draft, old, own_tasks, progress)
        if not any(split["rows"] for written in tasks.values() for split in written.entry["splits"].values()):
            raise JobFailed(f"No row of “{release.name}” would remain. Delete it, or freeze a new release.")
        old.pass_on_media()
        more = {name: frozen.manifest[name] for name in _INHERITED if name in frozen.manifest}
        more["reissue"] = {
            "of": {"id": release.pk, "name": release.name},
            "original": frozen.manifest.get("reissue", {}).get("original", release.pk),
            "tasks": old.changes(),
        }
        save_release(context, draft, _with_other_files(draft, old, tasks), more, require_nothing_more_to_go)


def _writers_of(frozen: FrozenRelease) -> dict[TaskWriter, list[str]]:
    writers: dict[TaskWriter, list[str]] = {}
    for task in frozen.tasks:
        writers.setdefault(writer_of(task), []).append(task)
    return writers


def _lasting_warnings(frozen: FrozenRelease, writers: Iterable[TaskWriter]) -> Iterator[str]:
    recounted = [*_RECOUNTED_WARNINGS, *(words for writer in writers for words in writer.recounted_warnings)]
    return (warning for warning in frozen.manifest["warnings"] if not any(words in warning for words in recounted))


def _with_other_files(draft: Draft, old: Predecessor, tasks: Mapping[str, Written]) -> Mapping[str, Written]:
    """Copy the old files that no writer made again, unless they may hold a dropped row."""
    made = {MANIFEST, MEDIA_INDEX, LEFT_OUT, *(split_file(task, split) for task in tasks for split in SPLITS)}
    made.update(name for written in tasks.values() for name in written.files)
    others = sorted(old.frozen.release.files.keys() - made)
    if others and not old.keeps_other_files:
        files = pluralise(len(others), "file")
        draft.stats.warnings.append(f"The reissue left out {files} that may hold dropped rows: {', '.join(others)}.")
        return tasks
    for name in others:
        (draft.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (draft.folder / name).open("wb") as copy:
            copy.writelines(old.frozen.blocks(name))
    task, written = next(iter(tasks.items()))
    return {**tasks, task: Written(written.entry, [*written.files, *others])}


REISSUE = JobType("reissue", _reissue)

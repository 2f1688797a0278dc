"""Erasing a dialog's video or stills, wherever they are shown, and the speech made from them or from erased text."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet

from crowd.models import Erasure, ErasureKind
from crowd.privacy.erasure import MEDIA_KINDS, Eraser, Scope, make_scope, reimport_digests, start_erasure
from jobs.context import JobContext, JobFailed
from jobs.files import chunked
from paraphrase.models import CAPTIONS, VIDEO, Dialog, Paraphrase, Pictures, media_in
from paraphrase.releasing.rows import DIALOGS
from projects.content_store import delete_unless_used, files_in, folders_in, sha256_of
from projects.errors import Conflict
from projects.etags import Facts
from projects.models import Project, Staff
from releases.frozen import FrozenRelease
from releases.models import SPLITS
from simulations.models import SimulationFile

_CHUNK = 500


def dialog_scope(dialog: Dialog) -> Scope:
    files = Dialog.objects.values_list("files", flat=True).get(pk=dialog.pk)
    if not (media := media_in(files)):
        if Dialog.objects.filter(pk=dialog.pk, item__erased=True).exists():
            raise Conflict("already_erased", "This dialog's media have already been erased.")
        raise Conflict("no_media", "This dialog has no video and no stills. To stop using it, remove its item.")
    digests = reimport_digests(name for name in media if name != files.get(VIDEO))
    return make_scope(dialog.project, ErasureKind.DIALOG_MEDIA, storage_names=media, digests=digests)


def erase_dialog_media(actor: Staff, dialog: Dialog, etag: str | None = None) -> Erasure:
    return start_erasure(actor, dialog.project, lambda: dialog_scope(dialog), etag)


def _showing(scope: Scope) -> Iterator[tuple[int, set[str]]]:
    """Yield each dialog that shows one of the scope's files, with its storage names for them."""
    digests = scope.digests
    for item_id, files in scope.project.dialogs.values_list("pk", "files").iterator(_CHUNK):
        if shown := {stored for stored in media_in(files) if sha256_of(stored) in digests}:
            yield item_id, shown


def _spoken(item_ids: list[int]) -> QuerySet[Paraphrase]:
    return Paraphrase.objects.filter(answer__item__in=item_ids, speech__isnull=False)


def _add_dialogs(scope: Scope) -> Scope:
    shown = dict(_showing(scope))
    if not (item_ids := sorted({*shown, *scope.details.get("dialogs", ())})):
        return scope
    spoken: list[Any] = []
    for some in chunked(item_ids, _CHUNK):
        spoken += _spoken(some).values_list("speech__files", flat=True)
    return scope.including(
        item_ids,
        [*set[str]().union(*shown.values()), *(files[VIDEO] for files in spoken)],
        dialogs=item_ids,
        simulation_files=_simulated_copies(scope.project, set[str]().union(*shown.values())),
        # Other dialogs may have the same captions or boxes, so these get no tombstone.
        speech_files=[stored for files in spoken for name, stored in files.items() if name != VIDEO],
    )


def _simulated_copies(project: Project, storage_names: Collection[str]) -> Iterator[int]:
    """Yield the ids of the files of the project's simulations that are one of these videos."""
    videos = SimulationFile.objects.filter(simulation__project=project, path__endswith=".mp4")
    for name in (one for one in storage_names if one.endswith(".mp4") and default_storage.exists(one)):
        for pk, copy in videos.filter(size=default_storage.size(name)).values_list("pk", "storage_name"):
            with suppress(FileNotFoundError), default_storage.open(copy) as file:
                if hashlib.sha256(file.read()).hexdigest() == sha256_of(name):
                    yield pk


def _simulation_files(scope: Scope) -> QuerySet[SimulationFile]:
    return SimulationFile.objects.filter(pk__in=scope.details.get("simulation_files", ()))


def _facts(scope: Scope) -> Facts:
    if not (item_ids := scope.details.get("dialogs")):
        return {}
    spoken = sum(_spoken(some).count() for some in chunked(item_ids, _CHUNK))
    facts = {"Dialogs that show it": len(item_ids), "Spoken videos deleted": spoken}
    if simulated := _simulation_files(scope).count():
        facts["Videos deleted from simulations"] = simulated
    return facts


def _stop_showing(scope: Scope) -> None:
    for some in chunked(scope.details.get("dialogs", ()), _CHUNK):
        for item_id, files in list(Dialog.objects.filter(pk__in=some).values_list("pk", "files")):
            kept = {name: stored for name, stored in files.items() if sha256_of(stored) not in scope.sha256s}
            Dialog.objects.filter(pk=item_id).update(files=kept, pictures=Pictures.NONE, awaits_scene=False)
        _spoken(some).update(speech=None)


def _erase(context: JobContext, scope: Scope) -> None:
    if scope.details.get("dialogs"):
        # The files go first, since only the rows can tell a second attempt where they are.
        for name in _simulation_files(scope).values_list("storage_name", flat=True):
            default_storage.delete(name)
        with context.commit():
            _stop_showing(scope)
            _simulation_files(scope).delete()
        delete_unless_used([*scope.details["speech_files"], *_stray_speech(scope)])


def _erase_speech(context: JobContext, scope: Scope) -> None:
    for some in chunked(scope.answer_ids, _CHUNK):
        with context.commit():
            Paraphrase.objects.filter(pk__in=some).update(speech=None)
    delete_unless_used(_stray_speech(scope))


def _stray_speech(scope: Scope) -> list[str]:
    """Return the videos and captions that no row names, and that no release has for another answer.

    They are speech that was replaced or cut off, and nothing tells any more which dialog they show or what they say.
    """
    stored = (name for folder in folders_in(f"dialogs/{scope.project.pk}") for name in files_in(folder))
    spoken = {name for name in stored if name.endswith((".mp4", ".vtt"))}
    if not (strays := spoken - files_in_use(spoken)):
        return []
    released = set(_released_speech(scope.project, but_for=set(scope.answer_ids)))
    return [name for name in strays if sha256_of(name) not in released]


def _released_speech(project: Project, but_for: set[int]) -> Iterator[str]:
    for frozen in map(FrozenRelease, project.releases.exclude(manifest=None)):
        if not frozen.count(DIALOGS):
            continue
        # A release that has lost its own files must not hold up an erasure.
        with suppress(JobFailed):
            sha256_by_path = {f"../{one['path']}": one["sha256"] for one in frozen.media()}
            for row in (row for split in SPLITS for row in frozen.rows(DIALOGS, split)):
                if row["answer"] not in but_for:
                    yield from (sha256_by_path.get(row["media"].get(name), "") for name in (VIDEO, CAPTIONS))


def files_in_use(storage_names: Collection[str]) -> set[str]:
    """Return those of the files that a dialog or its speech has."""
    wanted = {name for name in storage_names if name.startswith("dialogs/")}
    project_ids, used = {int(name.split("/")[1]) for name in wanted}, set[str]()
    spoken = Paraphrase.objects.filter(answer__project__in=project_ids, speech__isnull=False)
    for rows, column in ((Dialog.objects.filter(project__in=project_ids), "files"), (spoken, "speech__files")):
        for files in rows.values_list(column, flat=True).iterator(_CHUNK):
            used |= wanted.intersection(files.values())
    return used


def _leftovers(scope: Scope) -> Iterator[str]:
    for item_id, _ in _showing(scope):
        yield f"The dialog of item {item_id} still has the file."
    if any(_spoken(some).exists() for some in chunked(scope.details.get("dialogs", ()), _CHUNK)):
        yield "A paraphrase still has its spoken video."
    if _simulation_files(scope).exists():
        yield "A simulation still has the video."


DIALOG_ERASER = Eraser(
    "the dialogs",
    MEDIA_KINDS,
    _erase,
    facts=_facts,
    leftovers=_leftovers,
    mark=_stop_showing,
    widen=_add_dialogs,
    is_source=True,
)
# As a source, it runs once the answers have lost the text, and with it their speech.
SPEECH_ERASER = Eraser("the speech", [ErasureKind.TEXT], _erase_speech, is_source=True)

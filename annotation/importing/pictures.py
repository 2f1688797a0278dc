"""Storing the pictures that an import refers to, and taking them away when it is undone."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import Q

from annotation.importing.speakers import POINTS
from annotation.models import MAX_PATH_LENGTH, Photo, Picture, Speaker
from crowd.imports.undo_plan import ImportUndoer, UndoPlan
from crowd.models import ImportedRow
from crowd.models.imports import note_rows, note_stored_file
from crowd.privacy.erasure import WAS_ERASED, image_digests, path_digest, tombstoned
from formats.errors import FormatError
from formats.images import prepare_image
from formats.media_sources import MediaSource
from jobs.context import JobContext, Progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.content_store import adding_files, sha256_of, store_by_hash
from projects.etags import Facts
from projects.models import Project
from releases.actions import delete_release, release_obstacles
from releases.frozen import last_frozen_at, released_files
from releases.models import Release

CHUNK = 500
# The subjects of an import's notes on the pictures that it names, and on those whose files came with it.
PICTURES, PICTURE_FILES = "pictures", "picture files"
# The subject of its notes on the ids, splits and metadata that it brought.
ROWS = "rows"
FILE_FIELDS = [
    "storage_name",
    "sha256",
    "source_sha256",
    "content_hash",
    "width",
    "height",
    "source_width",
    "source_height",
]


@dataclass
class StoredPictures:
    ids: dict[str, int] = field(default_factory=dict)
    # Paths whose rows cannot be imported, with the cause.
    faults: dict[str, str] = field(default_factory=dict)
    text_only: set[str] = field(default_factory=set)
    files_added: int = 0

    def warnings(self, had_media: bool) -> list[str]:
        return text_only_warnings(len(self.text_only), self.text_only, had_media)


def text_only_warnings(count: int, examples: Collection[str], had_media: bool) -> list[str]:
    if not count:
        return []
    images = f"The image {min(examples)}" if count == 1 else f"{count:,} images, such as {min(examples)},"
    where = f"{'was' if count == 1 else 'were'} not found among the media" if had_media else "came without media"
    may_be_misread = had_media and not all(path.isascii() for path in examples)
    return [
        f"{images} {where}, so {'its' if count == 1 else 'their'} rows are text-only. "
        "Import the same file again with the images to attach them."
        + (" If they are there, name the encoding of the zip’s file names (name_encoding)." if may_be_misread else "")
    ]


def store_pictures(
    project: Project, paths: Collection[str], media: MediaSource | None, progress: Progress
) -> StoredPictures:
    stored = StoredPictures()
    distinct = list(dict.fromkeys(paths))
    members = {} if media is None else _find_members(distinct, media, stored.faults, progress)
    distinct = [path for path in distinct if path not in stored.faults]
    done = 0
    for chunk in chunked(distinct, CHUNK):
        known = {picture.path: picture for picture in project.pictures.filter(path__in=chunk)}
        without_file = [path for path in chunk if path not in known or not known[path].storage_name]
        pictures, attached, erased = [], set(), erased_paths(project, without_file)
        with adding_files():
            for path in chunk:
                done += 1
                progress(done / len(distinct), f"Picture {done:,} of {len(distinct):,}")
                picture = known.get(path) or Picture(project=project, path=path)
                try:
                    if media is not None and path in members and attach_file(picture, media.read(members[path])):
                        attached.add(path)
                    if path in erased and not picture.storage_name:
                        raise FormatError(WAS_ERASED)
                    pictures.append(picture)
                except FormatError as error:
                    stored.faults[path] = f"{path[:MAX_PATH_LENGTH]}: {error}"
            with transaction.atomic():
                lock_project(project.pk)
                save_pictures(pictures, members, attached)
        stored.ids.update((picture.path, picture.pk) for picture in pictures)
        stored.text_only.update(picture.path for picture in pictures if not picture.storage_name)
        stored.files_added += len(attached)
    return stored


def erased_paths(project: Project, paths: Collection[str]) -> set[str]:
    """Return those of the paths whose picture was erased from the project."""
    path_by_digest = {path_digest(project, path): path for path in paths}
    return {path_by_digest[digest] for digest in tombstoned(project.pk, path_by_digest)}


def check_path(path: str) -> None:
    if len(path) > MAX_PATH_LENGTH:
        raise FormatError(f"The path is longer than {MAX_PATH_LENGTH} characters.")


def save_pictures(pictures: Sequence[Picture], with_file: Collection[str], attached: Collection[str]) -> None:
    """Store the pictures that an import names. Needs the project's lock.

    `with_file` has the paths whose files came with the import, and `attached` those that had no file before.
    """
    known, new = [one for one in pictures if one.pk], [one for one in pictures if one.pk is None]
    Picture.objects.bulk_update([one for one in known if one.path in attached], FILE_FIELDS, batch_size=100)
    Picture.objects.bulk_create(new)
    note_rows(PICTURES, added=[one.pk for one in new], known=[one.pk for one in known])
    note_rows(
        PICTURE_FILES,
        added=[one.pk for one in pictures if one.path in attached],
        known=[one.pk for one in known if one.path in with_file and one.path not in attached],
    )


def _find_members(
    paths: Sequence[str], media: MediaSource, faults: dict[str, str], progress: Progress
) -> dict[str, str]:
    """Return the file that each path means. One in doubt goes to `faults`: a wrong picture is worse than none."""
    media.expect(paths)
    claimants: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        progress(0, "Finding the pictures")
        try:
            if member := media.find(path):
                claimants[member].append(path)
        except FormatError as error:
            faults[path] = f"{path[:MAX_PATH_LENGTH]}: {error}"
    members = {}
    for member, rivals in claimants.items():
        longest = max(rivals, key=len)
        one_path = all(_ends_with(longest, path) for path in rivals)
        for path in rivals:
            if one_path or _ends_with(member, path):
                members[path] = member
            else:
                faults[path] = f"Several paths, {path} among them, could mean {member}. Keep the folders in the media."
    return members


def _ends_with(path: str, ending: str) -> bool:
    parts, last = (PurePosixPath(one.casefold()).parts for one in (path, ending))
    return parts[-len(last) :] == last


def attach_file(picture: Picture, source: bytes) -> bool:
    """Store the image if the picture has none yet, and say whether it was stored. Needs `adding_files`."""
    source_sha256 = hashlib.sha256(source).hexdigest()
    if source_sha256 == picture.source_sha256:
        return False
    image = prepare_image(source)
    any_file = path_digest(picture.project, picture.path, whatever_its_file=True)
    if tombstoned(picture.project_id, [any_file, *image_digests(source, image)]):
        raise FormatError(WAS_ERASED)
    if picture.storage_name:
        if image.content_hash != picture.content_hash:
            raise FormatError("The project already has a different image under this path. Give this one another name.")
        return False
    picture.storage_name = note_stored_file(store_by_hash("pictures", image.data, ".jpg"))
    picture.sha256 = sha256_of(picture.storage_name)
    picture.source_sha256, picture.content_hash = source_sha256, image.content_hash
    picture.width, picture.height = image.width, image.height
    picture.source_width, picture.source_height = image.source_size
    return True


class PictureUndoer(ImportUndoer):
    formats = ("gazefollow", "vfd", "photos", "vfd-selection", "table")
    item_models = (Speaker, Photo)

    def __init__(self, plan: UndoPlan) -> None:
        super().__init__(plan)
        self._pictures, self._files, self._points = map(plan.going, (PICTURES, PICTURE_FILES, POINTS))

    def later_items(self) -> Iterator[int]:
        for picture_ids in chunked(self._pictures, CHUNK):
            yield from Speaker.objects.filter(picture__in=picture_ids, needs_no_marks=True).values_list("pk", flat=True)

    def last_frozen_at(self) -> datetime | None:
        return last_frozen_at(self.plan.project)

    def released_files(self) -> set[str]:
        return released_files(self.plan.project)

    def facts(self) -> Facts:
        facts: dict[str, object] = {"Picture files to delete, unless something else needs them": len(self._files)}
        if release := self._release():
            facts["Its release"] = _why_release_stays(release) or f"“{release.name}” is deleted."
        return facts

    def stripped_items(self) -> Iterator[list[int]]:
        for picture_ids in chunked(self.plan.brought(PICTURES), CHUNK):
            speakers = Speaker.objects.filter(picture__in=picture_ids, photo=None, item__erased=False)
            stripped = [
                item_id
                for item_id, picture_id in speakers.values_list("pk", "picture")
                if item_id not in self.plan.items and (item_id in self._points or picture_id in self._files)
            ]
            yield from chunked(stripped, CHUNK)

    def finish(self, context: JobContext) -> list[str]:
        warnings = self._delete_release(context)
        for item_ids in chunked((one for one in self._points if one not in self.plan.items), CHUNK):
            context.progress(0.85, "Taking points away")
            with self.plan.commit(context):
                Speaker.objects.filter(pk__in=item_ids).update(eye_x=None, eye_y=None, gaze_x=None, gaze_y=None)
        for row_ids in chunked(self.plan.going(ROWS), CHUNK):
            context.progress(0.85, "Taking ids and metadata away")
            with self.plan.commit(context):
                ImportedRow.objects.filter(pk__in=row_ids).delete()
        released = self.plan.released_files
        for picture_ids in chunked(self.plan.brought(PICTURES), CHUNK):
            context.progress(0.9, "Deleting pictures")
            with self.plan.commit(context):
                self._undo_pictures(picture_ids, released)
        return warnings

    def _undo_pictures(self, picture_ids: Sequence[int], released: set[str]) -> None:
        left_out: dict[int, list[int]] = defaultdict(list)
        in_use, erased, deleted, freed = set(), set(), [], []
        for item_id, picture_id, photo_id, is_erased in _items_on(picture_ids):
            if item_id in self.plan.items or photo_id in self.plan.items:
                left_out[picture_id].append(item_id)
            else:
                in_use.add(picture_id)
            if is_erased:
                erased.add(picture_id)
        # An erasure knows its pictures by their ids, so those are left to it.
        for picture in Picture.objects.filter(pk__in=set(picture_ids) - erased, set_aside=False, erased=False):
            goes = picture.pk in self._pictures and picture.pk not in in_use
            loses_file = goes or picture.pk in self._files
            is_needed = picture.pk in left_out or (loses_file and picture.storage_name in released)
            if loses_file:
                freed.append(picture.storage_name)
            if goes and is_needed:
                self._set_aside(picture, picture)
            elif goes:
                deleted.append(picture.pk)
            else:
                if is_needed:
                    self._move_to_copy(picture, left_out[picture.pk])
                if loses_file:
                    Picture.objects.filter(pk=picture.pk).update(**_file_of(Picture()))
        Picture.objects.filter(pk__in=deleted).delete()
        self.plan.free_files(freed)

    def _move_to_copy(self, picture: Picture, item_ids: Sequence[int]) -> None:
        """Let the items that are left out keep the file, where no later import will find them."""
        copy = Picture(project_id=picture.project_id, **_file_of(picture))
        self._set_aside(copy, picture)
        for model in (Speaker, Photo):
            model.objects.filter(pk__in=item_ids).update(picture=copy)

    def _set_aside(self, picture: Picture, original: Picture) -> None:
        ending = f" (picture {original.pk} of undone import {self.plan.record.pk})"
        picture.path, picture.set_aside = original.path[: MAX_PATH_LENGTH - len(ending)] + ending, True
        picture.save()

    def _release(self) -> Release | None:
        return Release.objects.filter(job=self.plan.record.job_id).first()

    def _delete_release(self, context: JobContext) -> list[str]:
        """Delete the release that the import made, and return a warning if it has to stay."""
        with self.plan.commit(context):
            if release := self._release():
                if reason := _why_release_stays(release):
                    return [reason]
                delete_release(context.job.created_by, release)
        return []


def _why_release_stays(release: Release) -> str:
    obstacles = release_obstacles(release)
    return " ".join([f"The release “{release.name}” stays.", *obstacles]) if obstacles else ""


def _file_of(picture: Picture) -> dict[str, object]:
    return {name: getattr(picture, name) for name in FILE_FIELDS}


def _items_on(picture_ids: Sequence[int]) -> Iterator[tuple[int, int, int | None, bool]]:
    """Yield each item of these pictures, with its picture, the photograph that it comes from, and if it is erased."""
    on_them = Q(picture__in=picture_ids)
    yield from Speaker.objects.filter(on_them).values_list("pk", "picture", "photo", "item__erased")
    yield from Photo.objects.filter(on_them).values_list("pk", "picture", "item", "item__erased")

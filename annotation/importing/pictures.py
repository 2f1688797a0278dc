"""Storing the pictures that an imported table refers to."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from django.db import transaction

from annotation.models import MAX_PATH_LENGTH, Picture
from crowd.privacy.erasure import WAS_ERASED, image_digests, path_digest, tombstoned
from formats.errors import FormatError
from formats.images import prepare_image
from formats.media_sources import MediaSource
from jobs.context import Progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.content_store import adding_files, sha256_of, store_by_hash
from projects.models import Project

CHUNK = 500
_FILE_FIELDS = ["storage_name", "sha256", "source_sha256", "content_hash", "width", "height"]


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
        pictures, attached, erased = [], set(), erased_paths(project, chunk)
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
                save_pictures([picture for picture in pictures if picture.pk is None or picture.path in attached])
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


def save_pictures(pictures: Sequence[Picture]) -> None:
    """Insert the new pictures, and record the files that the others were given. Needs the project's lock."""
    Picture.objects.bulk_update([picture for picture in pictures if picture.pk], _FILE_FIELDS, batch_size=100)
    Picture.objects.bulk_create([picture for picture in pictures if picture.pk is None])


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
    picture.storage_name = store_by_hash("pictures", image.data, ".jpg")
    picture.sha256 = sha256_of(picture.storage_name)
    picture.source_sha256, picture.content_hash = source_sha256, image.content_hash
    picture.width, picture.height = image.width, image.height
    return True

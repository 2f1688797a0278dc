"""Importing a lab's own photographs as items of the gaze task."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from django.db import transaction

from annotation.gaze import GazeKind
from annotation.importing.pictures import attach_file, check_path, save_pictures
from annotation.models import Photo, Picture
from crowd.imports import ImportReport
from crowd.models import Item
from crowd.models.imports import ITEMS, note_rows
from formats.errors import FormatError, Problem
from formats.media_sources import MediaSource, canonical_path, read_photo
from jobs.context import Progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.content_store import adding_files
from projects.models import Project

# A photograph takes a while to decode, so few are stored at a time, and an import that is stopped loses little.
CHUNK = 50
COPIES_NAMED = 10


def import_photos(project: Project, sources: Sequence[MediaSource], progress: Progress) -> ImportReport:
    for source in sources:
        source.check_names()
    # Shorter names come first, so that "a.jpg" is kept and "a copy.jpg" is the duplicate.
    files = [(source, name) for source in sources for name in sorted(source.names, key=len)]
    if not files:
        raise FormatError("There are no files in it, apart from hidden ones. Give a zip or a folder of photographs.")
    importer, problems = _PhotoImporter(project), []
    for chunk in chunked(enumerate(files, start=1), CHUNK):
        with adding_files():
            for number, (source, name) in chunk:
                progress(number / len(files), f"File {number:,} of {len(files):,}")
                try:
                    importer.add(canonical_path(name), read_photo(source, name))
                except FormatError as error:
                    cause = str(error) if str(error).startswith(name) else f"{_shortened(name)}: {error}"
                    problems.append(Problem(number, cause))
            importer.save()
    if len(problems) == len(files):
        others = f" (and {len(problems) - 3:,} more)" if len(problems) > 3 else ""
        raise FormatError(f"No photograph could be read. {' '.join(one.cause for one in problems[:3])}{others}")
    counts = {"files": len(files), **importer.counts, "duplicates": len(importer.copies)}
    return ImportReport(counts, problems, _warnings(importer.copies))


class _PhotoImporter:
    """Adds photographs to a project, each once. A project's imports run one at a time, so no other adds any."""

    def __init__(self, project: Project) -> None:
        self.counts = Counter(photos_added=0, already_imported=0)
        # The path of each duplicate, with that of the photograph which it repeats.
        self.copies: list[tuple[str, str]] = []
        self._project = project
        self._new: dict[str, Picture] = {}
        # The paths of the photographs that were found again since the last save.
        self._repeated: set[str] = set()
        self._attached: set[str] = set()
        photos = project.pictures.filter(set_aside=False).exclude(photo=None)
        known = photos.values_list("path", "source_sha256", "content_hash")
        self._path_by_hash = {digest: path for path, *digests in known for digest in digests}

    def add(self, path: str, data: bytes) -> None:
        check_path(path)
        # The file's own hash spares decoding what was imported before.
        original = self._path_by_hash.get(hashlib.sha256(data).hexdigest())
        if original is None:
            known = self._new.get(path) or self._project.pictures.filter(path=path).first()
            picture = known or Picture(project=self._project, path=path)
            is_attached = attach_file(picture, data)
            original = self._path_by_hash.get(picture.content_hash)
            if original is None:
                self._new[path] = picture
                if is_attached:
                    self._attached.add(path)
                self._path_by_hash |= {picture.source_sha256: path, picture.content_hash: path}
                self.counts["photos_added"] += 1
                return
        self._repeated.add(original)
        if original == path:
            self.counts["already_imported"] += 1
        else:
            self.copies.append((path, original))

    @transaction.atomic
    def save(self) -> None:
        pictures, self._new = list(self._new.values()), {}
        lock_project(self._project.pk)
        repeated, self._repeated = list(self._project.pictures.filter(path__in=self._repeated)), set()
        save_pictures(pictures + repeated, {one.path for one in pictures + repeated}, self._attached)
        self._attached = set()
        items = Item.objects.bulk_create(Item(project=self._project, kind=GazeKind.name) for _ in pictures)
        Photo.objects.bulk_create(Photo(item=item, picture=one) for item, one in zip(items, pictures, strict=True))
        known = Photo.objects.filter(picture__in=repeated).values_list("pk", flat=True)
        note_rows(ITEMS, added=[item.pk for item in items], known=list(known))


def _shortened(name: str) -> str:
    return name if len(name) <= 200 else f"…{name[-200:]}"


def _warnings(copies: Sequence[tuple[str, str]]) -> list[str]:
    named = "; ".join(f"{path} repeats {original}" for path, original in copies[:COPIES_NAMED])
    others = f"; and {len(copies) - COPIES_NAMED:,} more" if len(copies) > COPIES_NAMED else ""
    return [f"Each photograph is kept once: {named}{others}."] if copies else []

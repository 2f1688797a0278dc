"""Erasing pictures: finding their copies and look-alikes, and clearing what their rows and the imports say of them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from django.db.models import Q, QuerySet

from annotation.models import Photo, Picture, Speaker
from crowd.models import Erasure, ErasureKind, ImportedRow
from crowd.privacy.erasure import (
    MEDIA_KINDS,
    Eraser,
    Scope,
    erasure_facts,
    make_scope,
    path_digest,
    reimport_digests,
    start_erasure,
)
from crowd.privacy.text_columns import replaced_in
from jobs.context import JobContext
from jobs.deletion import OwnedFiles
from jobs.files import chunked
from projects.content_store import delete_unless_used, sha256_of
from projects.errors import Conflict, invalid
from projects.etags import Facts
from projects.models import Staff
from releases.models import PictureSketch
from releases.near_duplicates import find_look_alikes

MAX_AT_ONCE = 200

_STAND_IN = "(erased picture)"
_WITHOUT_FILE = dict.fromkeys(["storage_name", "sha256", "source_sha256", "content_hash"], "")
_WITHOUT_SIZE = dict.fromkeys(["width", "height", "source_width", "source_height"])


@dataclass(frozen=True)
class Preview:
    scope: Scope
    facts: Facts
    # Those that were chosen, and every other with the same pixels.
    pictures: list[Picture]
    near_duplicates: list[Picture]
    # The project's pictures that there was no time to read. The next preview goes on with them.
    not_compared: int


def picture_scope(picture: Picture, also: Collection[int] = ()) -> Scope:
    """Return the scope of erasing a picture, with these others of its project."""
    project, ids = picture.project, {picture.pk, *also}
    if len(ids) > MAX_AT_ONCE:
        raise invalid("also", f"Erase at most {MAX_AT_ONCE} pictures at once.")
    chosen = project.pictures.in_bulk(ids)
    if unknown := ids - chosen.keys():
        raise invalid("also", f"This project has no picture {min(unknown)}.")
    if chosen[picture.pk].erased:
        raise Conflict("already_erased", "This picture has already been erased.")
    wanted = [one for one in chosen.values() if not one.erased]
    digests = reimport_digests(one.storage_name for one in wanted if one.storage_name)
    return make_scope(project, ErasureKind.PICTURE, pictures=sorted(one.pk for one in wanted), digests=digests)


def preview_erasure(picture: Picture, also: Collection[int] = ()) -> Preview:
    scope = picture_scope(picture, also)
    pictures = list(_pictures_in(scope))
    others = picture.project.pictures.exclude(storage_name="").exclude(pk__in=[one.pk for one in pictures])
    files = others.values_list("sha256", "storage_name").distinct().order_by("sha256")
    alike, not_compared = find_look_alikes(picture.storage_name, files.iterator()) if picture.storage_name else ([], 0)
    near_duplicates = list(others.filter(sha256__in=alike[: MAX_AT_ONCE - 1]).order_by("path")[: MAX_AT_ONCE - 1])
    return Preview(scope, erasure_facts(scope), pictures, near_duplicates, not_compared)


def erase_picture(actor: Staff, picture: Picture, also: Collection[int] = (), etag: str | None = None) -> Erasure:
    return start_erasure(actor, picture.project, lambda: picture_scope(picture, also), etag)


def _pictures_in(scope: Scope) -> QuerySet[Picture]:
    return Picture.objects.filter(pk__in=scope.details.get("pictures", ())).order_by("pk")


def _with_same_pixels(scope: Scope) -> Q:
    # A copy that came from an export has the stored file as its source.
    return Q(sha256__in=scope.digests) | Q(source_sha256__in=scope.digests) | Q(content_hash__in=scope.digests)


def _add_copies(scope: Scope) -> Scope:
    pictures = list(scope.project.pictures.filter(_with_same_pixels(scope) | Q(pk__in=_pictures_in(scope))))
    if not pictures:
        return scope
    digests = {digest for one in pictures for digest in (one.source_sha256, one.content_hash) if digest}
    for one in pictures:
        if not one.erased:
            digests.add(path_digest(scope.project, one.path))
            if not one.storage_name:
                digests.add(path_digest(scope.project, one.path, whatever_its_file=True))
    rows = (model.objects.filter(picture__in=pictures).values_list("pk", flat=True) for model in (Photo, Speaker))
    return scope.including(
        [item_id for item_ids in rows for item_id in item_ids],
        [one.storage_name for one in pictures if one.storage_name],
        pictures=[one.pk for one in pictures],
        digests=digests,
    )


def _facts(scope: Scope) -> Facts:
    ids = scope.details.get("pictures", [])
    return {"Pictures": len(ids), "Which pictures": ids} if ids else {}


def _stop_showing(scope: Scope) -> None:
    _pictures_in(scope).update(erased=True, **_WITHOUT_SIZE, **_WITHOUT_FILE)


def _erased_path(picture_id: int) -> str:
    return f"(erased picture {picture_id})"


def _paths(scope: Scope) -> list[str]:
    return [path for pk, path in _pictures_in(scope).values_list("pk", "path") if path != _erased_path(pk)]


def _erase(context: JobContext, scope: Scope) -> None:
    # A file's name is often its subject's.
    if paths := _paths(scope):
        names = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
        _erase_from_imports(scope, re.compile(rf"(?<![\w./-])(?:{names})(?![\w/-]|\.\w)"))
    with context.commit():
        _stop_showing(scope)
        for picture_id in scope.details.get("pictures", ()):
            Picture.objects.filter(pk=picture_id).update(path=_erased_path(picture_id))
    for rows in _imported_rows(scope):
        with context.commit():
            rows.delete()
    # The files go first, or a sketch could be made of them again.
    delete_unless_used(scope.storage_names)
    _unused_sketches(scope).delete()


def _imported_rows(scope: Scope) -> Iterator[QuerySet[ImportedRow]]:
    """Yield, a chunk at a time, the ids and metadata that tables gave for the pictures. They may name the subject."""
    for column, ids in (("item", scope.item_ids), ("answer", scope.answer_ids)):
        for some in chunked(ids, 2000):
            yield ImportedRow.objects.filter(**{f"{column}__in": some})


def _unused_sketches(scope: Scope) -> QuerySet[PictureSketch]:
    of_other_projects = Picture.objects.filter(sha256__in=scope.sha256s).values("sha256")
    return PictureSketch.objects.filter(pk__in=scope.sha256s).exclude(pk__in=of_other_projects)


def _erase_from_imports(scope: Scope, paths: re.Pattern[str]) -> None:
    """Replace the paths in the names of imported files, and in what the imports reported."""
    of_imports = Q(parameters__has_key="file_name") | Q(type__contains="import")
    jobs = scope.project.jobs.filter(of_imports).exclude(finished_at=None)
    for pk in list(jobs.values_list("pk", flat=True)):
        fields = jobs.values("title", "error", "result", "parameters").get(pk=pk)
        changed = replaced_in(fields, partial(paths.sub, _STAND_IN))
        if changed != fields:
            jobs.filter(pk=pk).update(**changed | {"title": changed["title"][:300]})


def _leftovers(scope: Scope) -> Iterator[str]:
    for picture in scope.project.pictures.filter(_with_same_pixels(scope)):
        yield f"Picture {picture.pk} still has the file."
    if _paths(scope):
        yield "A picture still has its path."
    if any(rows.exists() for rows in _imported_rows(scope)):
        yield "A table's row about a picture is still stored."
    if _unused_sketches(scope).exists():
        yield "The sketch by which near-duplicates are found is still stored."


def files_in_use(storage_names: Collection[str]) -> QuerySet[Picture, str]:
    """Return those of the files that a picture of any project has."""
    return Picture.objects.filter(storage_name__in=storage_names).values_list("storage_name", flat=True)


def _stored_files(pictures: QuerySet[Picture]) -> QuerySet[Picture, str]:
    return pictures.exclude(storage_name="").values_list("storage_name", flat=True)


def _free_files(context: JobContext, storage_names: Sequence[str]) -> None:
    """Free the files of deleted pictures, unless another picture has them too."""
    PictureSketch.objects.filter(pk__in=map(sha256_of, delete_unless_used(storage_names))).delete()


PICTURE_FILES = OwnedFiles(Picture, _stored_files, _free_files)
PICTURE_ERASER = Eraser(
    "the pictures",
    MEDIA_KINDS,
    _erase,
    facts=_facts,
    leftovers=_leftovers,
    mark=_stop_showing,
    texts=_paths,
    widen=_add_copies,
    is_source=True,
)

"""The `simmc` format. Scenes, catalogues and images may come with the dialogs, or in later imports."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, BinaryIO, TypeVar

from crowd.imports import Comparison, ImportReport
from formats.dialogs import Record, bad_dialog, check_limits, mentioned_objects
from formats.errors import FormatError
from formats.frame_boxes import FrameBoxes, FrameSpan, read_boxes
from formats.images import SUFFIXES
from formats.json_values import MAX_STRING_LENGTH, check_storable, is_number, load_json
from formats.media_sources import MediaSource
from formats.simmc.catalogue import read_catalogue
from formats.simmc.dialogs import read_dialogs
from formats.simmc.scenes import CAMERA_SUFFIX, SCENE_SUFFIX, SimmcObject, find_scene, read_camera, read_scene
from jobs.context import Progress
from paraphrase.importing.scenes import (
    ErasedMedia,
    ImportedScene,
    draw_boxes,
    refuse_erased_dialog,
    store_still,
    unread_pictures_warning,
)
from paraphrase.importing.store import DialogStore, compare_dialog
from paraphrase.models import BOXES, PHOTO, SCENE, Dialog, store_file
from projects.content_store import read_stored
from projects.models import Project

Read = TypeVar("Read")
_DEFAULT_SIZE = (1920, 1080)


@dataclass(frozen=True)
class SimmcScene:
    """Whatever the media hold of one scene."""

    objects: tuple[SimmcObject, ...]
    size: tuple[float, float] | None
    # The picture's storage name.
    photo: str | None
    # The camera's x, y and yaw.
    camera: tuple[float, float, float] | None
    # Storage names of its own files, by their names.
    files: dict[str, str]


class SimmcMedia:
    """SIMMC's scenes, cameras, catalogues and images, found by name among the media."""

    def __init__(self, project_id: int, media: MediaSource) -> None:
        self.project_id, self._media = project_id, media
        self._members: dict[str, list[str]] = {}
        for member in media.names:
            self._members.setdefault(_name_of(member), []).append(member)
        self._scenes = {name.removesuffix(SCENE_SUFFIX) for name in self._members if name.endswith(SCENE_SUFFIX)}
        self.catalogue: dict[str, Record] = {}
        self._passed_over: list[str] = []
        self._unread: list[str] = []
        self._sizes: dict[str, Any] = {}
        for name in self._members:
            try:
                if "metadata" in name.lower() and name.lower().endswith(".json"):
                    check_storable(products := self._read(name, read_catalogue))
                    self.catalogue |= products
                elif name == "image_sizes.json" and isinstance(sizes := self._read(name, load_json), dict):
                    self._sizes = sizes
            except FormatError as error:
                self._passed_over.append(f"A file was passed over. {error}")
        self.view = lru_cache(4096)(self._view)

    @property
    def warnings(self) -> list[str]:
        return self._passed_over + unread_pictures_warning(self._unread)

    def _read(self, name: str, reader: Callable[[bytes], Read]) -> Read:
        first, *others = self._members[name]
        data = self._media.read(first)
        for other in others:
            if self._media.read(other) != data:
                raise FormatError(f"{first} and {other} differ, and are both found by the name {name}. Remove one.")
        try:
            return reader(data)
        except FormatError as error:
            raise FormatError(f"{name}: {error}") from error

    def _view(self, name: str) -> SimmcScene:
        objects: tuple[SimmcObject, ...] = ()
        files, camera, stated = {}, None, None
        if found := find_scene(name, self._scenes):
            scene = self._read(found + SCENE_SUFFIX, read_scene)
            objects, stated = scene.objects, scene.source.get("size")
            check_storable([one.prefab for one in objects])
            for suffix in (SCENE_SUFFIX, CAMERA_SUFFIX):
                if found + suffix in self._members:
                    files[f"{SCENE}{found}{suffix}"] = store_file(
                        self.project_id, self._read(found + suffix, bytes), ".json"
                    )
            # A scene without a camera merely has no map.
            with suppress(KeyError, FormatError):
                seen = self._read(found + CAMERA_SUFFIX, read_camera)
                camera = seen.position[0], seen.position[2], math.degrees(math.atan2(-seen.forward[0], seen.forward[2]))
        images = (stem + suffix for stem in (name, name.removeprefix("m_")) for suffix in SUFFIXES)
        for image in (one for one in images if one in self._members):
            try:
                photo, size = store_still(self.project_id, image, self._read(image, bytes))
            except ErasedMedia:
                raise
            except FormatError as error:
                self._unread.append(str(error))
            else:
                return SimmcScene(objects, size, photo, camera, files)
        return SimmcScene(
            objects, _as_size(self._sizes.get(find_scene(name, self._sizes) or "", stated)), None, camera, files
        )


def _name_of(member: str) -> str:
    """Return a member's name without its folder. Cameras write a picture's suffix in capitals."""
    name = member.rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem + dot + suffix.lower() if dot + suffix.lower() in SUFFIXES else name


def _as_size(stated: object) -> tuple[float, float] | None:
    match stated:
        case [width, height] if is_number(width) and is_number(height) and min(width, height) > 0:
            return width, height
    return None


def import_simmc(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    text: str | None = None,
    encoding: str = "",
    passed_over: Collection[str] = (),
) -> ImportReport:
    found = read_dialogs(file, encoding, partial(progress, 0, "Reading the dialogs"))
    check_storable(found.header)
    # Each dialog is stored with a copy of it.
    if len(json.dumps(found.header, ensure_ascii=False)) > MAX_STRING_LENGTH:
        raise FormatError(f'The fields beside "dialogue_data" are longer than {MAX_STRING_LENGTH:,} characters.')
    store = DialogStore(project, text, media is not None, found.header, passed_over)
    store.problems += (bad_dialog(0, problem.id, problem.cause) for problem in found.problems)
    scenes = _SimmcSceneReader(SimmcMedia(project.pk, media or MediaSource([], lambda name: b"")))
    for done, dialog in enumerate(found.dialogs):
        progress(done / len(found.dialogs), f"{done:,} of {len(found.dialogs):,} dialogs")
        store.add(0, dialog, partial(scenes.read, dialog, partial(store.remark, dialog["id"])))
    report = store.report()
    report.warnings.extend(scenes.media.warnings)
    return report


def compare_simmc(
    project: Project, file: BinaryIO, progress: Progress, text: str | None = None, encoding: str = ""
) -> Iterator[Comparison]:
    found = read_dialogs(file, encoding, partial(progress, 0, "Reading the dialogs"))
    yield Comparison.of_problems([bad_dialog(0, problem.id, problem.cause) for problem in found.problems])
    for done, dialog in enumerate(found.dialogs):
        progress(done / len(found.dialogs), f"{done:,} of {len(found.dialogs):,} dialogs")
        try:
            check_limits(dialog)
        except FormatError as error:
            yield Comparison.of_problems([bad_dialog(0, dialog["id"], error)])
        else:
            yield compare_dialog(project, dialog, text)


class _SimmcSceneReader:
    def __init__(self, media: SimmcMedia) -> None:
        self.media = media
        # Storage names, by a hash of what was drawn. Many dialogs share a scene.
        self._drawn: dict[int, str] = {}

    def read(self, dialog: Record, remark: Callable[[str], None], known: Dialog | None) -> ImportedScene:
        """Read a dialog's scene. What the dialog already has stands, and the media fill in the rest."""
        check_limits(dialog)
        refuse_erased_dialog(known)
        scene_ids = dialog["simmc"].get("scene_ids") or {}
        views = [self.media.view(scene_ids[start]) for start in sorted(scene_ids, key=int)]
        kept, scene = known.files if known else {}, ImportedScene(self.media.project_id)
        for view in reversed(views):
            scene.files |= {name: stored for name, stored in view.files.items() if name not in kept}
            scene.products |= {str(one.index): {"prefab": one.prefab} for one in view.objects}
        scene.merge_known_products(known)
        scene.products = {
            one: self.media.catalogue.get(own.get("prefab", ""), {}) | own for one, own in scene.products.items()
        }
        earlier = read_boxes(read_stored(kept[BOXES])) if BOXES in kept else FrameBoxes()
        stretches = [_stretch(at, view, earlier.at(at), f"{PHOTO}{at}" in kept) for at, view in enumerate(views)]
        photos = [kept.get(f"{PHOTO}{at}") or view.photo for at, view in enumerate(views)]
        if not views or not all(view.files or one.boxes for view, one in zip(views, stretches, strict=True)):
            remark("lack a scene file, and have no boxes there. Import them again with NAME_scene.json among the media")
        if any("type" not in product for product in scene.products.values()):
            remark("show products that no catalogue describes. Import them again with *_prefab_metadata_all.json")
        if any(photos) or any(one.boxes for one in stretches):
            for photo, stretch in zip(photos, stretches, strict=True):
                scene.add_still(photo or self._drawing(stretch, scene.products), is_drawn=not photo)
            scene.add_file(BOXES, FrameBoxes(stretches).as_lines(), ".jsonl")
        _add_map(scene, dialog, views)
        return scene

    def _drawing(self, stretch: FrameSpan, products: dict[str, Record]) -> str:
        shown = {one: products.get(one, {}) for one in stretch.boxes}
        if (key := hash(json.dumps([stretch.size, stretch.boxes, shown]))) not in self._drawn:
            self._drawn[key] = store_file(self.media.project_id, draw_boxes(stretch, shown), ".jpg")
        return self._drawn[key]


def _stretch(frame: int, view: SimmcScene, earlier: FrameSpan | None, had_photo: bool) -> FrameSpan:
    given: dict[str, Sequence[float]] = {str(one.index): one.box for one in view.objects}
    boxes = earlier.boxes if earlier and earlier.boxes else given
    size: Sequence[float] | None = view.size
    if earlier and (had_photo or (earlier.boxes and not size)):
        size = earlier.size
    # Failing all else, the picture just holds the boxes.
    size = size or [
        max((max(box[axis] + box[axis + 2], 1) for box in boxes.values()), default=_DEFAULT_SIZE[axis])
        for axis in (0, 1)
    ]
    return FrameSpan(frame, frame, size, boxes)


def _add_map(scene: ImportedScene, dialog: Record, views: Sequence[SimmcScene]) -> None:
    if views and len(cameras := [view.camera for view in views if view.camera]) == len(views):
        mentioned = mentioned_objects(dialog)
        placed = (one for view in views for one in view.objects if one.index in mentioned)
        scene.add_map(cameras, {str(one.index): one.position[::2] for one in placed if one.position})

"""SIMMC's scenes, cameras, catalogues and images, found by name among the media."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from formats.dialogs import Record
from formats.images import SUFFIXES
from formats.media import MediaSource
from formats.problems import FormatError
from formats.simmc.catalogue import read_catalogue
from formats.simmc.documents import check_storable, is_number, load_json
from formats.simmc.scenes import CAMERA_SUFFIX, SCENE_SUFFIX, SceneObject, find_scene, read_camera, read_scene
from paraphrase.importing.scene import shelve_still
from paraphrase.importing.stand_ins import unread_pictures_warning
from paraphrase.models import SCENE
from paraphrase.shelf import shelve

Read = TypeVar("Read")


@dataclass(frozen=True)
class View:
    """Whatever the media hold of one scene."""

    objects: tuple[SceneObject, ...]
    size: tuple[float, float] | None
    # Its storage name.
    photo: str | None
    # x, y and yaw.
    camera: tuple[float, float, float] | None
    # Storage names of its own files, by their names.
    files: dict[str, str]


class SimmcMedia:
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

    def _view(self, name: str) -> View:
        objects: tuple[SceneObject, ...] = ()
        files, camera, stated = {}, None, None
        if found := find_scene(name, self._scenes):
            scene = self._read(found + SCENE_SUFFIX, read_scene)
            objects, stated = scene.objects, scene.source.get("size")
            check_storable([one.prefab for one in objects])
            for suffix in (SCENE_SUFFIX, CAMERA_SUFFIX):
                if found + suffix in self._members:
                    files[f"{SCENE}{found}{suffix}"] = shelve(
                        self.project_id, self._read(found + suffix, bytes), ".json"
                    )
            # Without it, there is only no map.
            with suppress(KeyError, FormatError):
                seen = self._read(found + CAMERA_SUFFIX, read_camera)
                camera = seen.position[0], seen.position[2], math.degrees(math.atan2(-seen.forward[0], seen.forward[2]))
        images = (stem + suffix for stem in (name, name.removeprefix("m_")) for suffix in SUFFIXES)
        for image in (one for one in images if one in self._members):
            try:
                photo, size = shelve_still(self.project_id, image, self._read(image, bytes))
            except FormatError as error:
                self._unread.append(str(error))
            else:
                return View(objects, size, photo, camera, files)
        return View(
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

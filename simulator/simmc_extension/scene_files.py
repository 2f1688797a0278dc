"""The user's scene and catalogue files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from formats.errors import FormatError
from formats.simmc.catalogue import read_catalogue
from formats.simmc.scenes import (
    CAMERA_SUFFIX,
    SCENE_SUFFIX,
    SimmcCamera,
    SimmcObject,
    find_scene,
    read_camera,
    read_scene,
)
from simulator.errors import SimulationError

T = TypeVar("T")


class Skipped(Exception):
    """One dialog cannot be extended. `kind` is the same for all that share a cause."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(kind, cause)
        self.kind, self.cause = kind, cause


@dataclass(frozen=True)
class Snapshot:
    name: str
    camera: SimmcCamera
    objects: tuple[SimmcObject, ...]


def read_file(path: Path, reader: Callable[[bytes], T]) -> T:
    try:
        return reader(path.read_bytes())
    except (OSError, FormatError) as error:
        raise SimulationError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_catalogues(paths: Iterable[Path]) -> dict[str, dict[str, Any]]:
    products: dict[str, dict[str, Any]] = {}
    for path in paths:
        for prefab, product in read_file(path, read_catalogue).items():
            if products.setdefault(prefab, product) != product:
                raise SimulationError(f"{path}: an earlier catalogue describes {prefab} differently.")
    return products


class SceneFolder:
    """Finds scenes by name, at any depth."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise SimulationError(f"{folder} is not a folder.")
        self._paths, self._cameras = (
            {path.name.removesuffix(suffix): path for path in sorted(folder.rglob(f"*{suffix}"), reverse=True)}
            for suffix in (SCENE_SUFFIX, CAMERA_SUFFIX)
        )
        if not self._paths:
            raise SimulationError(f"{folder} holds no scene files, whose names end in {SCENE_SUFFIX}.")

    @property
    def files(self) -> list[Path]:
        return [path for path in (*self._paths.values(), *self._cameras.values()) if path.is_file()]

    def snapshots(self, names: Sequence[str]) -> list[Snapshot]:
        """Return scenes of one shop, in which an index must always mean the same object."""
        snapshots = [self._snapshot(name) for name in names]
        places: dict[int, object] = {}
        for snapshot in snapshots:
            for one in snapshot.objects:
                place = one.prefab, [round(value, 2) for value in one.position or ()]
                if places.setdefault(one.index, place) != place:
                    scenes = " and ".join(each.name for each in snapshots)
                    raise Skipped("scenes disagree", f"{scenes} give the index {one.index} to different objects.")
        return snapshots

    def _snapshot(self, wanted: str) -> Snapshot:
        name = find_scene(wanted, self._paths)
        if name is None:
            raise Skipped("scene missing", f"There is no {wanted}{SCENE_SUFFIX}.")
        path = self._paths[name]
        # Twins show one image, and so share a camera.
        camera = self._cameras.get(find_scene(name, self._cameras) or name, path.with_name(name + CAMERA_SUFFIX))
        try:
            return Snapshot(name, read_file(camera, read_camera), read_file(path, read_scene).objects)
        except SimulationError as error:
            raise Skipped("scene unreadable", str(error)) from error

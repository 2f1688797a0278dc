"""SIMMC's scene files, `NAME_scene.json`, and the cameras in `NAME_bbox.json`.

Positions are Unity's: metres, left-handed, with y up.
"""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

from formats.errors import FormatError
from formats.json_values import is_integer, is_number, load_json, quote_value

SCENE_SUFFIX, CAMERA_SUFFIX = "_scene.json", "_bbox.json"

Vector = tuple[float, float, float]


class PixelBox(NamedTuple):
    """The box round an object's visible part, from the image's top left corner. A side can be 0."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class SimmcObject:
    # What dialogs call it. `unique_id` repeats.
    index: int
    prefab: str
    box: PixelBox
    # Its model's pivot, which may be metres from the model.
    position: Vector | None


@dataclass(frozen=True)
class SimmcScene:
    objects: tuple[SimmcObject, ...]
    # The whole file, with the relationships.
    source: dict[str, Any]


@dataclass(frozen=True)
class SimmcCamera:
    position: Vector
    right: Vector
    forward: Vector
    up: Vector


def find_scene(name: str, known: Container[str]) -> str | None:
    """Return a scene's name if known, or else its twin's: `m_X` and `X` show one image, but may number objects
    differently.
    """
    twin = name.removeprefix("m_") if name.startswith("m_") else f"m_{name}"
    return next((one for one in (name, twin) if one in known), None)


def read_scene(data: bytes) -> SimmcScene:
    document = load_json(data)
    match document:
        case {"scenes": [{"objects": list(entries)}]}:
            objects: dict[int, SimmcObject] = {}
        case _:
            raise FormatError('This is not a SIMMC scene file, which has one entry in "scenes", with its "objects".')
    for place, entry in enumerate(entries, 1):
        try:
            found = _object(entry)
            if objects.setdefault(found.index, found) != found:
                raise FormatError(f"an earlier object also has the index {found.index}.")
        except FormatError as error:
            raise FormatError(f"Object #{place}: {error}") from None
    return SimmcScene(tuple(objects.values()), document)


def read_camera(data: bytes) -> SimmcCamera:
    document = load_json(data)
    if not isinstance(document, dict) or not isinstance(items := document.get("Items"), list):
        raise FormatError('This is not a SIMMC bbox file, which is a JSON object with a list "Items".')
    positions = {str(item.get("name")): item.get("position") for item in items if isinstance(item, dict)}
    vectors = []
    for name in ("camera", "camera_right", "camera_forward", "camera_up"):
        if name not in positions:
            raise FormatError(f'It has no item named "{name}".')
        vectors.append(_vector(f"The position of {name}", positions[name]))
        if name != "camera" and abs(math.hypot(*vectors[-1]) - 1) > 0.05:
            raise FormatError(f"{name} should be a direction of length 1, not {quote_value(positions[name])}.")
    return SimmcCamera(*vectors)


def _object(entry: object) -> SimmcObject:
    if not isinstance(entry, dict):
        raise FormatError(f"it should be an object, not {quote_value(entry)}.")
    index, prefab, position = entry.get("index"), entry.get("prefab_path"), entry.get("position")
    if not is_integer(index) or not 0 <= index < 2**31:
        raise FormatError(f"index should be a whole number of 0 or more, not {quote_value(index)}.")
    if not isinstance(prefab, str) or not prefab:
        raise FormatError(f"prefab_path should be text, not {quote_value(prefab)}.")
    x, y, height, width = _numbers("bbox", entry.get("bbox"), 4)
    if min(width, height) < 0:
        raise FormatError(f"bbox is x, y, height and width, and {quote_value(entry['bbox'])} has a negative side.")
    pivot = None if position is None else _vector("position", position)
    return SimmcObject(index, prefab, PixelBox(x, y, width, height), pivot)


def _vector(name: str, value: object) -> Vector:
    x, y, z = _numbers(name, value, 3)
    return x, y, z


def _numbers(name: str, value: object, count: int) -> list[float]:
    if not isinstance(value, list) or len(value) != count or not all(map(is_number, value)):
        raise FormatError(f"{name} should be {count} numbers, not {quote_value(value)}.")
    return value

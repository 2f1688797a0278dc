"""A dialog's scene: its products, its objects' boxes and the paths of its pictures."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from formats.errors import FormatError
from formats.frame_boxes import read_boxes
from modeling.learn.errors import RunError

Product = Mapping[str, Any]
# x, y, width and height, as fractions of the picture.
Box = tuple[float, float, float, float]

_FRAMES = re.compile(rb'\{"frames":\[(\d+),(\d+)\]')


@dataclass(frozen=True, eq=False)
class DialogScene:
    products: Mapping[int, Product]
    # The objects visible at each moment: frame 0, and the middle and last frame of every turn, in order.
    boxes: Mapping[int, Mapping[int, Box]]
    video: Path | None = None
    stills: Sequence[Path] = ()
    poses: Path | None = None

    @property
    def has_pictures(self) -> bool:
        return bool(self.video or self.stills)


def frames_of(turn: Mapping[str, Any]) -> tuple[int, int]:
    first, last = turn.get("frames") or (0, 0)
    return first, last


def read_scene(row: Mapping[str, Any], base: Path) -> DialogScene:
    """Read a row's scene, whose paths start at `base`. Key frames are not used, since they would leak the labels."""
    media = row.get("media") or {}
    paths = {name: base / media[name] for name in ("video", "boxes", "poses") if media.get(name)}
    spans = [frames_of(turn) for turn in row["turns"]]
    moments = sorted({0, *((first + last) // 2 for first, last in spans), *(last for _, last in spans)})
    products = _shop_products(base / row["shop"]) if row.get("shop") else row.get("products") or {}
    return DialogScene(
        {int(name): product for name, product in products.items()},
        _boxes_at(paths["boxes"], moments) if "boxes" in paths else {moment: {} for moment in moments},
        paths.get("video"),
        [base / path for path in media.get("stills", ())],
        paths.get("poses"),
    )


def media_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RunError(f"{path.name} cannot be read: {error.strerror}. Download the release with its media.") from error


@lru_cache(maxsize=256)
def _shop_products(path: Path) -> dict[int, Product]:
    shop = json.loads(media_bytes(path))
    products = {name: one.get("extra", {}) | one for name, one in shop["products"].items()}
    return {one["id"]: products[one["product"]] for one in shop["objects"]}


def _boxes_at(path: Path, moments: Sequence[int]) -> dict[int, dict[int, Box]]:
    def may_hold_one(line: bytes) -> bool:
        if not (frames := _FRAMES.match(line)):
            return True
        return bisect_left(moments, int(frames[1])) < bisect_left(moments, int(frames[2]) + 1)

    try:
        # A video has thirty times as many lines, and checking them all would take longer than training.
        boxes = read_boxes(b"\n".join(line for line in media_bytes(path).splitlines() if may_hold_one(line)))
    except FormatError as error:
        raise RunError(f"The boxes in {path.name} cannot be read. {error}") from error
    found: dict[int, dict[int, Box]] = {moment: {} for moment in moments}
    for moment in moments:
        if stretch := boxes.at(moment):
            wide, high = stretch.size
            found[moment] = {
                int(name): (x / wide, y / high, width / wide, height / high)
                for name, (x, y, width, height) in stretch.boxes.items()
            }
    return found

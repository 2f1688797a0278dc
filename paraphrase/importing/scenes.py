"""An imported dialog's files and products, and drawn stand-ins for the pictures that it lacks."""

import hashlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

from crowd.privacy.erasure import WAS_ERASED, image_digests, tombstoned
from formats.errors import FormatError
from formats.frame_boxes import FrameSpan
from formats.images import prepare_image
from formats.simmc.catalogue import plain_type
from paraphrase.models import MAP, PHOTO, STILL, Dialog, Pictures, all_products, store_file

_MAX_WIDTH, _MAX_HEIGHT = 1280, 1280
_GROUND, _UNKNOWN, _INK = "#e9e4da", "#b9bdc6", "#1a2233"
# CSS's shades of these are not the ones that people mean.
_SHADES = {"brown": "#7a5230", "black": "#26262b", "blue": "#3563c4", "red": "#cf3030", "wooden": "#b08552"}
_CAUSES_LISTED = 5


class ErasedMedia(FormatError):
    """A dialog shows something that was erased. Unlike a still that cannot be read, that keeps the dialog out."""


def refuse_erased_dialog(known: Dialog | None) -> None:
    if known and known.item.erased:
        raise ErasedMedia("Its media were erased from this project. To import it with other media, give it another id.")


def refuse_erased_video(project_id: int, *versions: bytes) -> None:
    if tombstoned(project_id, [hashlib.sha256(data).hexdigest() for data in versions]):
        raise ErasedMedia(WAS_ERASED)


@dataclass
class ImportedScene:
    project_id: int
    files: dict[str, str] = field(default_factory=dict)
    # By object id.
    products: dict[str, dict[str, Any]] = field(default_factory=dict)
    pictures: str = Pictures.NONE
    fps: float | None = None
    frame_count: int = 0

    def add_file(self, name: str, data: bytes, suffix: str) -> None:
        self.files[name] = store_file(self.project_id, data, suffix)

    def add_json(self, name: str, value: object) -> None:
        self.add_file(name, json.dumps(value, separators=(",", ":")).encode(), ".json")

    def add_still(self, storage_name: str, is_drawn: bool = False) -> None:
        self.files |= {f"{kind}{self.frame_count}": storage_name for kind in ([STILL] if is_drawn else [STILL, PHOTO])}
        self.pictures = Pictures.DRAWN if is_drawn or self.pictures == Pictures.DRAWN else Pictures.STILLS
        self.frame_count += 1

    def merge_known_products(self, known: Dialog | None) -> None:
        for object_id, product in (all_products(known) if known else {}).items():
            self.products[object_id] = self.products.get(object_id, {}) | product

    def add_map(
        self,
        poses: Sequence[Sequence[float]],
        objects: Mapping[str, Sequence[float]],
        outlines: Sequence[Sequence[float]] = (),
    ) -> None:
        """Add the map seen from above. A pose is x, y and yaw, and an outline x, y, width, depth and yaw."""

        def short(numbers: Sequence[float]) -> list[float]:
            return [round(number, 2) for number in numbers]

        places = {name: short(place) for name, place in objects.items()}
        self.add_json(
            MAP, {"poses": list(map(short, poses)), "objects": places, "outlines": list(map(short, outlines))}
        )


def store_still(project_id: int, name: str, data: bytes) -> tuple[str, tuple[int, int]]:
    """Store a still, and return its storage name and its size before any scaling, in which boxes are given."""
    try:
        image = prepare_image(data)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from error
    if tombstoned(project_id, image_digests(data, image)):
        raise ErasedMedia(f"{name}: {WAS_ERASED}")
    return store_file(project_id, image.data, ".jpg"), image.source_size


def unread_pictures_warning(causes: Sequence[str]) -> list[str]:
    """Return one warning for all of the pictures that could not be read, if there are any."""
    if not (distinct := list(dict.fromkeys(causes))):
        return []
    count = "1 picture" if len(distinct) == 1 else f"{len(distinct):,} pictures"
    others = f" And {len(distinct) - _CAUSES_LISTED:,} more." if len(distinct) > _CAUSES_LISTED else ""
    return [
        f"Dialogs were imported without {count} that could not be read. Import them again with a good copy. "
        f"{' '.join(distinct[:_CAUSES_LISTED])}{others}"
    ]


def draw_boxes(stretch: FrameSpan, products: Mapping[str, Mapping[str, Any]]) -> bytes:
    """Return a JPEG of each object's box, in its colours and with its name."""
    scale = min(_MAX_WIDTH / stretch.size[0], _MAX_HEIGHT / stretch.size[1])
    image = Image.new("RGB", (max(round(stretch.size[0] * scale), 1), max(round(stretch.size[1] * scale), 1)), _GROUND)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17)
    # The smallest is drawn last, so that none is covered.
    boxes = sorted(stretch.boxes.items(), key=lambda pair: -pair[1][2] * pair[1][3])
    boxes = [(name, [min(max(side * scale, -_MAX_WIDTH), 2 * _MAX_WIDTH) for side in box]) for name, box in boxes]
    for name, (x, y, width, height) in boxes:
        colours = _colours(products.get(name, {}).get("color") or "")
        for band, colour in enumerate(colours):
            draw.rectangle((x, y + height * band / len(colours), x + width, y + height), fill=colour)
        draw.rectangle((x, y, x + width, y + height), outline=_INK)
    taken: list[tuple[float, float, float, float]] = []
    for name, (x, y, width, height) in reversed(boxes):
        label = plain_type(products.get(name, {}).get("type") or f"#{name}")[:30]
        for share in (0.5, 0.25, 0.75, 0.1, 0.9):
            middle = x + width / 2, y + height * share
            area = draw.textbbox(middle, label, font, "mm", stroke_width=2)
            if not any(_overlap(area, other) for other in taken):
                draw.text(middle, label, _INK, font, "mm", stroke_width=2, stroke_fill="white")
                taken.append(area)
                break
    out = io.BytesIO()
    image.save(out, "JPEG", quality=85)
    return out.getvalue()


def _overlap(area: Sequence[float], other: Sequence[float]) -> bool:
    (left, top, right, bottom), (other_left, other_top, other_right, other_bottom) = area, other
    return left < other_right and other_left < right and top < other_bottom and other_top < bottom


def _colours(description: str) -> list[str]:
    found = []
    for part in description.lower().split(","):
        words = re.findall("[a-z]+", part)
        known = (name for name in ("".join(words), *reversed(words)) if name in _SHADES or name in ImageColor.colormap)
        name = next(known, _UNKNOWN)
        found.append(_SHADES.get(name, name))
    return found

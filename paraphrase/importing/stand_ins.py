"""A picture for a scene that came without one: each object's box, in its colours and with its name."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

from formats.boxes import Stretch
from formats.simmc.catalogue import plain_type

WIDTH, TALLEST = 1280, 1280
_GROUND, _UNKNOWN, _INK = "#e9e4da", "#b9bdc6", "#1a2233"
# CSS's shades of these are not the ones that people mean.
_SHADES = {"brown": "#7a5230", "black": "#26262b", "blue": "#3563c4", "red": "#cf3030", "wooden": "#b08552"}
_CAUSES_LISTED = 5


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


def draw_boxes(stretch: Stretch, products: Mapping[str, Mapping[str, Any]]) -> bytes:
    scale = min(WIDTH / stretch.size[0], TALLEST / stretch.size[1])
    image = Image.new("RGB", (max(round(stretch.size[0] * scale), 1), max(round(stretch.size[1] * scale), 1)), _GROUND)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(17)
    # The smallest last, so that none is covered.
    boxes = sorted(stretch.boxes.items(), key=lambda pair: -pair[1][2] * pair[1][3])
    boxes = [(name, [min(max(side * scale, -WIDTH), 2 * WIDTH) for side in box]) for name, box in boxes]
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
            if not any(
                area[0] < one[2] and one[0] < area[2] and area[1] < one[3] and one[1] < area[3] for one in taken
            ):
                draw.text(middle, label, _INK, font, "mm", stroke_width=2, stroke_fill="white")
                taken.append(area)
                break
    out = io.BytesIO()
    image.save(out, "JPEG", quality=85)
    return out.getvalue()


def _colours(description: str) -> list[str]:
    found = []
    for part in description.lower().split(","):
        words = re.findall("[a-z]+", part)
        known = (name for name in ("".join(words), *reversed(words)) if name in _SHADES or name in ImageColor.colormap)
        name = next(known, _UNKNOWN)
        found.append(_SHADES.get(name, name))
    return found

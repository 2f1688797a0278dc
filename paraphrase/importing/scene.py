"""The pictures, boxes and products that come with one dialog."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from formats.images import prepare_image
from formats.problems import FormatError
from paraphrase.models import MAP, PHOTO, STILL, Dialog, Pictures
from paraphrase.shelf import products_of, shelve


@dataclass
class Scene:
    project_id: int
    files: dict[str, str] = field(default_factory=dict)
    # By object id.
    products: dict[str, dict[str, Any]] = field(default_factory=dict)
    pictures: str = Pictures.NONE
    fps: float | None = None
    frame_count: int = 0

    def keep(self, name: str, data: bytes, suffix: str) -> None:
        self.files[name] = shelve(self.project_id, data, suffix)

    def keep_json(self, name: str, value: object) -> None:
        self.keep(name, json.dumps(value, separators=(",", ":")).encode(), ".json")

    def add_still(self, storage_name: str, is_drawn: bool = False) -> None:
        self.files |= {f"{kind}{self.frame_count}": storage_name for kind in ([STILL] if is_drawn else [STILL, PHOTO])}
        self.pictures = Pictures.DRAWN if is_drawn or self.pictures == Pictures.DRAWN else Pictures.STILLS
        self.frame_count += 1

    def keep_known_products(self, known: Dialog | None) -> None:
        for one, product in (products_of(known) if known else {}).items():
            self.products[one] = self.products.get(one, {}) | product

    def keep_map(
        self,
        poses: Sequence[Sequence[float]],
        objects: Mapping[str, Sequence[float]],
        outlines: Sequence[Sequence[float]] = (),
    ) -> None:
        """From above. A pose is x, y and yaw, and an outline x, y, width, depth and yaw."""

        def short(numbers: Sequence[float]) -> list[float]:
            return [round(number, 2) for number in numbers]

        places = {name: short(place) for name, place in objects.items()}
        self.keep_json(
            MAP, {"poses": list(map(short, poses)), "objects": places, "outlines": list(map(short, outlines))}
        )


def shelve_still(project_id: int, name: str, data: bytes) -> tuple[str, tuple[int, int]]:
    """The storage name, and the size before any scaling, in which boxes are given."""
    try:
        image = prepare_image(data)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from error
    return shelve(project_id, image.data, ".jpg"), image.source_size

"""Renders stills with their exact eye and gaze points, and writes them to a folder."""

import io
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from formats.csv_export import spreadsheet_csv
from simulator.domains.arrangement import arrange_shop
from simulator.domains.domain import Domain
from simulator.errors import SimulationError
from simulator.geometry import look_at, project
from simulator.output import write_file
from simulator.pose import Pose
from simulator.render.camera import Camera
from simulator.render.nodes import Prop
from simulator.shop import Product, Shop, ShopObject
from simulator.stills.figure import EYES_ID, HEAD_ID
from simulator.stills.placement import FIELD_OF_VIEW, Placement, Placer

SIZE = (960, 640)
TRIES = 60
# Of the picture's width, along the side of a square with the product's visible area.
MIN_PRODUCT_SIZE = 0.085

Point = tuple[float, float]

STILLS_PER_SHOP = 12
TABLE = "stills.csv"


@dataclass(frozen=True)
class Still:
    jpeg: bytes = field(repr=False)
    # Fractions of the picture, from its top left. The first is midway between the eyes.
    eye: Point
    gaze: Point
    target: ShopObject
    product: Product
    # With these, a camera with the stills' field of view draws it again.
    pose: Pose
    props: Sequence[Prop] = field(repr=False, compare=False)


class StillCamera(Camera):
    def __init__(self, shop: Shop, size: tuple[int, int] = SIZE, renderer: str = "auto") -> None:
        super().__init__(shop, size, renderer, FIELD_OF_VIEW)
        self._placer = Placer(shop, size)

    def still(self, rng: random.Random, targets: Sequence[ShopObject] | None = None) -> Still:
        """Render a new person who looks at one of the targets, or by default at any object."""
        targets = self.shop.objects if targets is None else targets
        for _ in range(TRIES if targets else 0):
            placement = self._placer.place(rng.choice(targets), rng)
            if placement and (still := self._render(placement)):
                return still
        raise SimulationError(
            f"Shop {self.shop.id} has no product that can be shown large enough, with room for a person beside it."
        )

    def _render(self, placement: Placement) -> Still | None:
        target, figure, pose = placement.target, placement.figure, placement.pose
        if self.id_ahead(look_at(figure.eye, placement.gaze)) != target.id:
            return None
        props = figure.props()
        ids = self.ids(pose, props)
        points = project(np.array([figure.eye, placement.gaze]), pose, self.field_of_view, self.size)
        at_eye, at_gaze = (ids[y - 2 : y + 3, x - 2 : x + 3] for x, y in (points * self.size).astype(int))
        if not (np.isin(at_eye, (HEAD_ID, EYES_ID)).all() and (at_gaze == target.id).all()):
            return None
        if np.count_nonzero(ids == target.id) < (MIN_PRODUCT_SIZE * self.size[0]) ** 2:
            return None
        jpeg = io.BytesIO()
        Image.fromarray(self.picture(pose, props)).save(jpeg, "JPEG", quality=90, subsampling=0)
        eye, gaze = ((x, y) for x, y in points.round(5).tolist())
        return Still(jpeg.getvalue(), eye, gaze, target, self.shop.products[target.product], pose, props)


def take_stills(domain: Domain, count: int, seed: int, renderer: str = "auto") -> Iterator[Still]:
    """Yield stills from several shops. A longer series starts with the stills of a shorter one."""
    for first in range(0, count, STILLS_PER_SHOP):
        arrangement, layout = divmod(first // STILLS_PER_SHOP, len(domain.layouts))
        with StillCamera(arrange_shop(domain, layout, arrangement, seed), renderer=renderer) as camera:
            for index in range(first, min(first + STILLS_PER_SHOP, count)):
                yield camera.still(random.Random(f"still {seed} {index}"))


def write_stills(folder: Path, stills: Iterable[Still]) -> None:
    """Write the pictures, and last a table that the gazefollow import reads."""
    if (folder / TABLE).exists():
        raise SimulationError(f"{folder} already holds stills. Choose another folder, or delete {TABLE} from it.")
    rows: list[list[object]] = [["image", "eye_x", "eye_y", "gaze_x", "gaze_y", "type", "color", "pattern"]]
    try:
        for index, still in enumerate(stills):
            name, product = f"images/{index:05}.jpg", still.product
            write_file(folder / name, still.jpeg)
            rows.append([name, *still.eye, *still.gaze, product.type, product.color, product.pattern])
        write_file(folder / TABLE, spreadsheet_csv(rows))
    except OSError as error:
        raise SimulationError(f"{folder} could not be written: {error.strerror}.") from error

"""A shop of stand-ins, from the real scenes of one dialog."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from formats.simmc.catalogue import plain_type
from simulator.geometry import OrientedBoxes
from simulator.navigation.moves import round_pose
from simulator.pose import Pose
from simulator.shapes.colours import colour_code, colour_names
from simulator.shapes.fabric import find_pattern
from simulator.shop import Box, Fixture, Product, Room, Shop
from simulator.simmc_extension.cameras import scene_views
from simulator.simmc_extension.scene_files import Skipped, Snapshot
from simulator.simmc_extension.stand_ins import FURNITURE, choose_stand_ins, estimate_positions, fit_stand_ins
from simulator.simmc_extension.supports import build_supports

B = TypeVar("B", bound=Box)

# Between the walls and everything else, so that there is a way round.
_MARGIN = 1.0
_LONGEST_WALL = 60
_COPIED_FIELDS = ("color", "brand", "size", "price", "rating")


@dataclass(frozen=True)
class RebuiltShop:
    shop: Shop
    # Where each scene was taken from.
    viewpoints: dict[str, Pose]


def rebuild_shop(snapshots: Sequence[Snapshot], catalogue: Mapping[str, Mapping[str, Any]]) -> RebuiltShop:
    stand_ins, views = choose_stand_ins(snapshots, catalogue), scene_views(snapshots)
    estimate_positions(stand_ins, views)
    name = "+".join(snapshot.name for snapshot in snapshots)
    places = [*(stand_in.middle for stand_in in stand_ins), *(view.eye for view in views)]
    if not all(math.dist(place, places[0]) < _LONGEST_WALL for place in places):
        raise Skipped("scenes disagree", f"The objects and cameras of {name} lie more than {_LONGEST_WALL} m apart.")
    objects = fit_stand_ins(stand_ins, views)
    fixtures = build_supports(objects, views)
    poses = [view.pose for view in views]
    boxes = [
        *objects,
        *(part for one in fixtures for part in one.parts),
        *(Box(one[:3], (0, 0, 0), 0) for one in poses),
    ]
    (west, east), (south, north) = (_wall_positions(boxes, axis) for axis in (0, 1))

    def moved(box: B) -> B:
        x, y, z = box.position
        return replace(box, position=(round(x - west, 3), round(y - south, 3), z))

    poses = [round_pose(one.x - west, one.y - south, *one[2:]) for one in poses]
    products = {one.product: _product(one.product, catalogue[one.product]) for one in objects}
    shop = Shop(
        id=name,
        domain="furniture" if all(one.shape in FURNITURE for one in objects) else "fashion",
        layout="simmc",
        room=Room(east - west, north - south, round(max(3.2, *(box.top + 0.3 for box in boxes)), 1)),
        entrance=poses[0],
        fixtures=tuple(Fixture(one.kind, tuple(map(moved, one.parts))) for one in fixtures),
        objects=tuple(map(moved, objects)),
        products=products,
        palette={name: _colour(name, one) for one in products.values() for name in colour_names(one.color)},
        field_of_view=views[0].lens.field_of_view,
    )
    return RebuiltShop(shop, {snapshot.name: pose for snapshot, pose in zip(snapshots, poses, strict=True)})


def _wall_positions(boxes: Sequence[Box], axis: int) -> tuple[float, float]:
    low, high = OrientedBoxes(boxes).bounds()
    return math.floor(2 * (low[:, axis].min() - _MARGIN)) / 2, math.ceil(2 * (high[:, axis].max() + _MARGIN)) / 2


def _product(prefab: str, fields: Mapping[str, Any]) -> Product:
    """Describe what the stand-in shows, as generated turns must. The real type and pattern stay in `extra`."""
    kept = {name: fields[name] for name in _COPIED_FIELDS}
    extra = {name: value for name, value in fields.items() if name not in kept}
    pattern = fields["pattern"] and find_pattern(fields["pattern"])
    return Product(prefab, plain_type(fields["type"]), pattern=pattern, **kept, extra=extra)


def _colour(name: str, product: Product) -> str:
    if code := colour_code(name):
        return code
    raise Skipped("unknown colour", f"{product.id} has the colour {name!r}, which cannot be drawn.")

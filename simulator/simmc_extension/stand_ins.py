"""What stands in for each real object, and roughly where it is."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from formats.simmc.catalogue import plain_type
from simulator.shapes.library import SIZES, load_mesh
from simulator.shop import ShopObject
from simulator.simmc_extension.cameras import Floats, SceneView, from_unity
from simulator.simmc_extension.scene_files import Snapshot

FURNITURE = frozenset(
    {"area rug", "bed", "chair", "couch chair", "dining table", "coffee table", "end table", "lamp", "shelves", "sofa"}
)
_DEPTHS = np.geomspace(0.7, 20, 120)


@dataclass(eq=False)
class StandIn:
    index: int
    prefab: str
    shape: str
    # Its model's pivot until `estimate_positions` has run, and then a first guess at its middle.
    middle: Floats
    # Whether the pivot lies within the object, as its boxes show it.
    trusted: bool = False

    @property
    def size(self) -> Floats:
        return np.array(SIZES[self.shape])


def hangs(shape: str) -> bool:
    _, depth, height = SIZES[shape]
    return shape not in FURNITURE and height > 0.5 and depth < height / 3


def choose_stand_ins(snapshots: Sequence[Snapshot], catalogue: Mapping[str, Mapping[str, Any]]) -> list[StandIn]:
    things = []
    for index, one in sorted({one.index: one for snapshot in snapshots for one in snapshot.objects}.items()):
        pivot = from_unity(one.position) if one.position else np.full(3, np.nan)
        things.append(StandIn(index, one.prefab, _shape(catalogue[one.prefab]), pivot))
    return things


def estimate_positions(things: Sequence[StandIn], views: Sequence[SceneView]) -> None:
    """Puts each thing on its box's ray: at its pivot's depth, or else where its size and its neighbours suggest."""
    for thing in things:
        thing.trusted = all(_pivot_fits(thing, view) for view in views_showing(thing, views))
        if thing.trusted:
            view = views_showing(thing, views)[0]
            thing.middle[2] = (view.eye + view.ray(thing.index) * view.project(thing.middle)[1])[2]
    known = np.array([thing.middle for thing in things if thing.trusted]).reshape(-1, 3)
    for thing in things:
        if not thing.trusted:
            thing.middle = _position_on_ray(thing, views_showing(thing, views), known)


def views_showing(thing: StandIn, views: Sequence[SceneView]) -> list[SceneView]:
    """The views that list it, the one with its tallest box first."""
    listing = [view for view in views if thing.index in view.boxes]
    return sorted(listing, key=lambda view: view.boxes[thing.index][1] - view.boxes[thing.index][3])


def _shape(product: Mapping[str, Any]) -> str:
    kind = plain_type(product["type"])
    if "folded" in str(product.get("assetType")):
        return f"folded {kind}" if f"folded {kind}" in SIZES else "folded tshirt"
    return kind if kind in SIZES else "box"


def _pivot_fits(thing: StandIn, view: SceneView) -> bool:
    (column, row), depth = view.project(thing.middle)
    left, top, right, bottom = view.boxes[thing.index]
    metre = view.lens.focal / max(float(depth), 0.1)
    width, length, height = thing.size
    aside, over = 0.55 * max(width, length) * metre, (height + 0.2) * metre
    return bool(
        depth > 0.3
        and thing.middle[2] > -0.1
        and left - aside < column < right + aside
        and top - over < row < bottom + over
        and bottom - top < 1.7 * metre * max(height, length)
    )


def _position_on_ray(thing: StandIn, views: Sequence[SceneView], known: Floats) -> Floats:
    first, *others = views
    points = first.eye + first.ray(thing.index) * _DEPTHS[:, None]
    heights = _DEPTHS * max(np.ptp(first.boxes[thing.index][1::2]), 1) / first.lens.focal
    growth = np.log(heights / max(thing.size[1:]))
    # A box may be too small, because part of the object is hidden, but hardly too large.
    cost = np.where(growth > 0.15, 4 * (growth - 0.15), 0.8 * np.maximum(-growth, 0))
    cost += 6 * np.maximum(heights / 2 - points[:, 2], 0)
    if len(known):
        # Shops hang things side by side.
        cost += 1.5 * np.linalg.norm((points[:, None] - known) * (1, 1, 0.5), axis=2).min(axis=1)
    for view in others:
        ray = view.ray(thing.index)
        cost += 4 * np.linalg.norm(np.cross(points - view.eye, ray / np.linalg.norm(ray)), axis=1)
    return np.array(points[cost.argmin()])


CAMERA_CLEARANCE = 0.35

# A candidate is a row: the x, y and z of its middle; its yaw in radians; the logs of its scale and of its extra width.
_SPREAD = np.array([0.1, 0.1, 0.12, 0.9, 0.2, 0.15])
_CANDIDATES, _KEPT, _ROUNDS = 120, 12, 8


def fit_stand_ins(things: Sequence[StandIn], views: Sequence[SceneView]) -> list[ShopObject]:
    crowds = [_Occluders(things, view) for view in views]
    return [_StandInFit(thing, views, crowds).best() for thing in things]


def floor_distances(point: Floats, middles: Floats, sizes: Floats, yaws: Floats) -> Floats:
    """Along the floor, from a point to each of some boxes."""
    east, north = (point[:2] - middles[:, :2]).T
    across, ahead = east * np.cos(yaws) + north * np.sin(yaws), north * np.cos(yaws) - east * np.sin(yaws)
    return np.hypot(np.maximum(abs(across) - sizes[:, 0] / 2, 0), np.maximum(abs(ahead) - sizes[:, 1] / 2, 0))


def covered_shares(boxes: Floats, covers: Floats) -> Floats:
    """The share (covers, boxes) of each box that lies under each cover."""
    sides = np.minimum(covers[:, None, 2:], boxes[:, 2:]) - np.maximum(covers[:, None, :2], boxes[:, :2])
    return np.array(np.maximum(sides, 0).prod(axis=2) / np.maximum(boxes[:, 2:] - boxes[:, :2], 1).prod(axis=1))


class _Occluders:
    """The real boxes of one view, with the depths of their things."""

    def __init__(self, things: Sequence[StandIn], view: SceneView) -> None:
        listed = [thing for thing in things if thing.index in view.boxes]
        self.view = view
        self.boxes = np.reshape([view.boxes[thing.index] for thing in listed], (-1, 4))
        self.depths = view.project(np.reshape([thing.middle for thing in listed], (-1, 3)))[1]

    def slack(self, box: Floats, depth: float) -> Floats:
        """How far each edge of a box could move outwards under a nearer box."""
        nearer = self.boxes[self.depths < depth - 0.01]
        slack = np.zeros(4)
        for edge, outwards in enumerate((-1, -1, 1, 1)):
            low, high = (1, 3) if edge % 2 == 0 else (0, 2)
            along = np.minimum(nearer[:, high], box[high]) - np.maximum(nearer[:, low], box[low])
            touching = outwards * (nearer[:, (edge + 2) % 4] - box[edge]) < 3
            reach = outwards * (nearer[:, edge] - box[edge])
            slack[edge] = reach[touching & (along > 0.7 * (box[high] - box[low]))].max(initial=0)
        return slack


class _StandInFit:
    def __init__(self, thing: StandIn, views: Sequence[SceneView], crowds: Sequence[_Occluders]) -> None:
        self.thing, self.views, self.seeing = thing, views, views_showing(thing, views)
        self.slack, self.behind = {}, {}
        for crowd in crowds:
            depth = float(crowd.view.project(thing.middle)[1])
            if crowd.view in self.seeing:
                self.slack[crowd.view] = crowd.slack(crowd.view.boxes[thing.index], depth)
            elif depth > 0:
                self.behind[crowd.view] = crowd.boxes[crowd.depths > depth]

    def best(self) -> ShopObject:
        """Draws candidates round the best of the round before."""
        random = np.random.default_rng(self.thing.index)
        east, north, _ = self.seeing[0].eye - self.thing.middle
        kept = np.array([[*self.thing.middle, np.arctan2(-east, north), 0, 0]])
        spread = _SPREAD * np.repeat([max(self.thing.size.max(), 0.6), 1], 3)
        for turn in range(_ROUNDS):
            steps = random.normal(size=(_CANDIDATES, 6)) * spread * 0.7**turn
            rows = np.concatenate([kept, kept[np.arange(_CANDIDATES) % len(kept)] + steps])
            kept = rows[np.argsort(self._cost(rows), kind="stable")[:_KEPT]]
        row = self._clear_of_cameras(kept[:1])
        (x, y, z), (width, depth, height) = (part[0].round(3).tolist() for part in self._boxes(row))
        yaw = round(float(np.degrees(row[0, 3])) % 360, 1)
        return ShopObject((x, y, z), (width, depth, height), yaw, self.thing.index, self.thing.prefab, self.thing.shape)

    def _boxes(self, rows: Floats) -> tuple[Floats, Floats]:
        """Positions and sizes."""
        sizes = self.thing.size * np.exp(rows[:, 4:5] + rows[:, 5:] * (1, not hangs(self.thing.shape), 0))
        positions = rows[:, :3].copy()
        positions[:, 2] = 0 if self.thing.shape in FURNITURE else np.maximum(rows[:, 2] - sizes[:, 2] / 2, 0)
        if self.thing.shape == "area rug":
            sizes[:, 2] = self.thing.size[2]
        return positions, sizes

    def _cost(self, rows: Floats) -> Floats:
        positions, sizes = self._boxes(rows)
        sin, cos = np.sin(rows[:, 3:4]), np.cos(rows[:, 3:4])
        x, y, z = (_extreme_vertices(self.thing.shape)[:, axis] * sizes[:, axis, None] for axis in range(3))
        points = np.stack([x * cos - y * sin, x * sin + y * cos, z], axis=2) + positions[:, None]
        drift = ((rows[:, :2] - self.thing.middle[:2]) ** 2).sum(axis=1) / max(self.thing.size[:2].max(), 0.6) ** 2
        cost = (4 if self.thing.trusted else 1) * drift + 1.2 * rows[:, 4] ** 2 + 1.5 * rows[:, 5] ** 2
        cost += 20 * np.maximum(-0.5 - rows[:, 4], 0)
        for view, slack in self.slack.items():
            real = view.boxes[self.thing.index]
            beyond = (view.outlines(points) - real) * (-1, -1, 1, 1)
            misses = abs(beyond) - 0.85 * np.clip(beyond, 0, slack)
            cost += np.log1p(misses / np.tile(real[2:] - real[:2] + 0.02 * view.lens.focal, 2)).sum(axis=1)
            east, north, _ = (view.eye - self.thing.middle) / np.linalg.norm(view.eye - self.thing.middle)
            cost -= 0.08 * (north * cos - east * sin)[:, 0]
        for view, behind in self.behind.items():
            cost += 0.5 * covered_shares(behind, view.outlines(points)).sum(axis=1)
        for view in self.views:
            cost += 10 * np.maximum(
                CAMERA_CLEARANCE + 0.01 - floor_distances(view.eye, positions, sizes, rows[:, 3]), 0
            )
        return np.array(cost)

    def _clear_of_cameras(self, row: Floats) -> Floats:
        """A real camera may hover over a rack, but a walker cannot. Moving along the ray leaves the box as it is."""
        eye = self.seeing[0].eye
        while self.thing.shape != "area rug" and any(
            floor_distances(view.eye, *self._boxes(row), row[:, 3])[0] < CAMERA_CLEARANCE + 0.005 for view in self.views
        ):
            away = row[0, :3] - eye + 1e-6
            row[0, :3] += 0.02 * away / np.linalg.norm(away[:2])
        return row


@lru_cache
def _extreme_vertices(shape: str) -> Floats:
    """The vertices that reach farthest in 26 directions, which is enough for the shape's outline."""
    vertices = np.concatenate([surface.vertices for surface in load_mesh(shape, None)]).astype(float)
    directions = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if any(way)])
    return vertices[np.unique((vertices @ directions.T).argmax(axis=0))]

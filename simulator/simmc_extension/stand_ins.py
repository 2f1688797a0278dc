"""Chooses a stand-in for each real object, and fits it until the real cameras see it in its real boxes.

A real box holds only what shows of an object, so a stand-in may reach beyond it where something nearer covers it.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from formats.simmc.catalogue import plain_type
from simulator.geometry import Floats
from simulator.shapes.library import SIZES, load_mesh
from simulator.shop import ShopObject
from simulator.simmc_extension.cameras import SceneView, from_unity
from simulator.simmc_extension.scene_files import Snapshot

FURNITURE = frozenset(
    {"area rug", "bed", "chair", "couch chair", "dining table", "coffee table", "end table", "lamp", "shelves", "sofa"}
)
_DEPTHS = np.geomspace(0.7, 20, 120)

CAMERA_CLEARANCE = 0.35

# A candidate is a row: the x, y and z of its middle; its yaw in radians; the logs of its scale and of its extra width.
_YAW, _SCALE, _WIDTH = 3, 4, 5
_SPREAD = np.array([0.1, 0.1, 0.12, 0.9, 0.2, 0.15])
_CANDIDATES, _KEPT, _ROUNDS = 120, 12, 8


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
    stand_ins = []
    for index, one in sorted({one.index: one for snapshot in snapshots for one in snapshot.objects}.items()):
        pivot = from_unity(one.position) if one.position else np.full(3, np.nan)
        stand_ins.append(StandIn(index, one.prefab, _shape(catalogue[one.prefab]), pivot))
    return stand_ins


def estimate_positions(stand_ins: Sequence[StandIn], views: Sequence[SceneView]) -> None:
    """Put each stand-in on its box's ray: at its pivot's depth, or where its size and neighbours suggest."""
    for stand_in in stand_ins:
        stand_in.trusted = all(_pivot_fits(stand_in, view) for view in _views_showing(stand_in, views))
        if stand_in.trusted:
            view = _views_showing(stand_in, views)[0]
            stand_in.middle[2] = (view.eye + view.ray(stand_in.index) * view.project(stand_in.middle)[1])[2]
    known = np.array([stand_in.middle for stand_in in stand_ins if stand_in.trusted]).reshape(-1, 3)
    for stand_in in stand_ins:
        if not stand_in.trusted:
            stand_in.middle = _position_on_ray(stand_in, _views_showing(stand_in, views), known)


def fit_stand_ins(stand_ins: Sequence[StandIn], views: Sequence[SceneView]) -> list[ShopObject]:
    all_occluders = [_Occluders(stand_ins, view) for view in views]
    return [_StandInFit(stand_in, views, all_occluders).best() for stand_in in stand_ins]


def _views_showing(stand_in: StandIn, views: Sequence[SceneView]) -> list[SceneView]:
    """Return the views that list the object, the one with its tallest box first."""
    listing = [view for view in views if stand_in.index in view.boxes]
    return sorted(listing, key=lambda view: view.boxes[stand_in.index][1] - view.boxes[stand_in.index][3])


def _shape(product: Mapping[str, Any]) -> str:
    kind = plain_type(product["type"])
    if "folded" in str(product.get("assetType")):
        return f"folded {kind}" if f"folded {kind}" in SIZES else "folded tshirt"
    return kind if kind in SIZES else "box"


def _pivot_fits(stand_in: StandIn, view: SceneView) -> bool:
    (column, row), depth = view.project(stand_in.middle)
    left, top, right, bottom = view.boxes[stand_in.index]
    metre = view.lens.focal / max(float(depth), 0.1)
    width, length, height = stand_in.size
    aside, over = 0.55 * max(width, length) * metre, (height + 0.2) * metre
    return bool(
        depth > 0.3
        and stand_in.middle[2] > -0.1
        and left - aside < column < right + aside
        and top - over < row < bottom + over
        and bottom - top < 1.7 * metre * max(height, length)
    )


def _position_on_ray(stand_in: StandIn, views: Sequence[SceneView], known: Floats) -> Floats:
    first, *others = views
    points = first.eye + first.ray(stand_in.index) * _DEPTHS[:, None]
    heights = _DEPTHS * np.ptp(first.boxes[stand_in.index][1::2]).clip(1) / first.lens.focal
    growth = np.log(heights / stand_in.size[1:].max())
    # A box may be too small, because part of the object is hidden, but hardly too large.
    cost = np.where(growth > 0.15, 4 * (growth - 0.15), 0.8 * np.maximum(-growth, 0))
    cost += 6 * np.maximum(heights / 2 - points[:, 2], 0)
    if len(known):
        # Shops hang things side by side.
        cost += 1.5 * np.linalg.norm((points[:, None] - known) * (1, 1, 0.5), axis=2).min(axis=1)
    for view in others:
        ray = view.ray(stand_in.index)
        cost += 4 * np.linalg.norm(np.cross(points - view.eye, ray / np.linalg.norm(ray)), axis=1)
    return np.array(points[cost.argmin()])


class _Occluders:
    """The real boxes of one view, with their depths."""

    def __init__(self, stand_ins: Sequence[StandIn], view: SceneView) -> None:
        listed = [stand_in for stand_in in stand_ins if stand_in.index in view.boxes]
        self.view = view
        self.boxes = np.reshape([view.boxes[stand_in.index] for stand_in in listed], (-1, 4))
        self.depths = view.project(np.reshape([stand_in.middle for stand_in in listed], (-1, 3)))[1]

    def slack(self, box: Floats, depth: float) -> Floats:
        """Return how far each edge of a box could move outwards under a nearer box."""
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
    def __init__(self, stand_in: StandIn, views: Sequence[SceneView], all_occluders: Sequence[_Occluders]) -> None:
        self.item, self.views, self.showing = stand_in, views, _views_showing(stand_in, views)
        self.slack, self.behind = {}, {}
        for occluders in all_occluders:
            depth = float(occluders.view.project(stand_in.middle)[1])
            if occluders.view in self.showing:
                self.slack[occluders.view] = occluders.slack(occluders.view.boxes[stand_in.index], depth)
            elif depth > 0:
                self.behind[occluders.view] = occluders.boxes[occluders.depths > depth]

    def best(self) -> ShopObject:
        """Search in rounds, each drawing candidates near the best of the last."""
        random = np.random.default_rng(self.item.index)
        east, north, _ = self.showing[0].eye - self.item.middle
        kept = np.array([[*self.item.middle, np.arctan2(-east, north), 0, 0]])
        spread = _SPREAD * np.repeat([max(self.item.size.max(), 0.6), 1], 3)
        for turn in range(_ROUNDS):
            steps = random.normal(size=(_CANDIDATES, 6)) * spread * 0.7**turn
            rows = np.concatenate([kept, kept[np.arange(_CANDIDATES) % len(kept)] + steps])
            kept = rows[np.argsort(self._cost(rows), kind="stable")[:_KEPT]]
        row = self._clear_of_cameras(kept[:1])
        (x, y, z), (width, depth, height) = (part[0].round(3).tolist() for part in self._boxes(row))
        yaw = round(float(np.degrees(row[0, _YAW])) % 360, 1)
        return ShopObject((x, y, z), (width, depth, height), yaw, self.item.index, self.item.prefab, self.item.shape)

    def _boxes(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the candidates' positions and sizes."""
        sizes = self.item.size * np.exp(rows[:, [_SCALE]] + rows[:, [_WIDTH]] * (1, not hangs(self.item.shape), 0))
        positions = rows[:, :3].copy()
        positions[:, 2] = 0 if self.item.shape in FURNITURE else np.maximum(rows[:, 2] - sizes[:, 2] / 2, 0)
        if self.item.shape == "area rug":
            sizes[:, 2] = self.item.size[2]
        return positions, sizes

    def _cost(self, rows: Floats) -> Floats:
        positions, sizes = self._boxes(rows)
        sin, cos = np.sin(rows[:, [_YAW]]), np.cos(rows[:, [_YAW]])
        x, y, z = (_extreme_vertices(self.item.shape)[:, axis] * sizes[:, axis, None] for axis in range(3))
        points = np.stack([x * cos - y * sin, x * sin + y * cos, z], axis=2) + positions[:, None]
        drift = ((rows[:, :2] - self.item.middle[:2]) ** 2).sum(axis=1) / max(self.item.size[:2].max(), 0.6) ** 2
        cost = (4 if self.item.trusted else 1) * drift + 1.2 * rows[:, _SCALE] ** 2 + 1.5 * rows[:, _WIDTH] ** 2
        cost += 20 * np.maximum(-0.5 - rows[:, _SCALE], 0)
        for view, slack in self.slack.items():
            real = view.boxes[self.item.index]
            beyond = (view.outlines(points) - real) * (-1, -1, 1, 1)
            misses = abs(beyond) - 0.85 * np.clip(beyond, 0, slack)
            cost += np.log1p(misses / np.tile(real[2:] - real[:2] + 0.02 * view.lens.focal, 2)).sum(axis=1)
            east, north, _ = (view.eye - self.item.middle) / np.linalg.norm(view.eye - self.item.middle)
            cost -= 0.08 * (north * cos - east * sin)[:, 0]
        for view, behind in self.behind.items():
            cost += 0.5 * _covered_shares(behind, view.outlines(points)).sum(axis=1)
        for view in self.views:
            cost += 10 * np.maximum(
                CAMERA_CLEARANCE + 0.01 - _floor_distances(view.eye, positions, sizes, rows[:, _YAW]), 0
            )
        return np.array(cost)

    def _clear_of_cameras(self, row: Floats) -> Floats:
        """Move back along the ray, which keeps the box, since a walker cannot hover over a rack."""
        eye = self.showing[0].eye
        while self.item.shape != "area rug" and any(
            _floor_distances(view.eye, *self._boxes(row), row[:, _YAW])[0] < CAMERA_CLEARANCE + 0.005
            for view in self.views
        ):
            away = row[0, :3] - eye + 1e-6
            row[0, :3] += 0.02 * away / np.linalg.norm(away[:2])
        return row


@lru_cache
def _extreme_vertices(shape: str) -> Floats:
    """Return the vertices that reach farthest in 26 directions, which is enough for an outline."""
    vertices = np.concatenate([surface.vertices for surface in load_mesh(shape, None)]).astype(float)
    directions = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if any(way)])
    return vertices[np.unique((vertices @ directions.T).argmax(axis=0))]


def _floor_distances(point: Floats, middles: Floats, sizes: Floats, yaws: Floats) -> Floats:
    east, north = (point[:2] - middles[:, :2]).T
    across, ahead = east * np.cos(yaws) + north * np.sin(yaws), north * np.cos(yaws) - east * np.sin(yaws)
    return np.hypot(np.maximum(abs(across) - sizes[:, 0] / 2, 0), np.maximum(abs(ahead) - sizes[:, 1] / 2, 0))


def _covered_shares(boxes: Floats, covers: Floats) -> Floats:
    """Return the share of each box that lies under each cover, as (covers, boxes)."""
    sides = np.minimum(covers[:, None, 2:], boxes[:, 2:]) - np.maximum(covers[:, None, :2], boxes[:, :2])
    return np.array(np.maximum(sides, 0).prod(axis=2) / np.maximum(boxes[:, 2:] - boxes[:, :2], 1).prod(axis=1))

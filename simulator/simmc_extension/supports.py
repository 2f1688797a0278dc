"""Rails, panels and tables, so that the stand-ins do not float. Scene files say nothing of the real ones."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simulator.geometry import OrientedBoxes
from simulator.shop import Fixture, Part, ShopObject
from simulator.simmc_extension.cameras import SceneView
from simulator.simmc_extension.stand_ins import CAMERA_CLEARANCE, hangs

_ROD, _BOARD = 0.02, 0.025
# Of the lines of sight to any one object, a fixture may cut this share.
_MAX_HIDDEN = 0.25
_SAMPLE_POINTS = np.array([(x, z) for x in (-0.3, -0.1, 0.1, 0.3) for z in (0.2, 0.5, 0.8)])

Group = list[ShopObject]


def build_supports(objects: Sequence[ShopObject], views: Sequence[SceneView]) -> list[Fixture]:
    """Give each group the fullest support that leaves the real cameras their room and their view."""
    sight_lines = _SightLines(objects, views)
    raised = [item for item in objects if item.position[2] > 0.03]
    fixtures = []
    for row in _rows([item for item in raised if hangs(item.shape)]):
        fixtures += sight_lines.choose(_rails, row, "rail")
    for level in _groups([item for item in raised if not hangs(item.shape)], _share_a_board):
        fixtures += sight_lines.choose(_tables, level, "table")
    return fixtures


class _SightLines:
    def __init__(self, objects: Sequence[ShopObject], views: Sequence[SceneView]) -> None:
        # Each camera's position, and points on the objects that it shows, as (1, points, 3).
        self._lines = [
            (view.eye, np.reshape([_sample_points(item) for item in objects if item.id in view.boxes], (1, -1, 3)))
            for view in views
        ]

    def choose(self, options: Callable[[Group], Iterator[list[Part]]], group: Group, kind: str) -> list[Fixture]:
        """Return the first option that is in no camera's way, or else a support for each object alone."""
        for parts in options(group):
            if self._is_clear(parts):
                return [Fixture(kind, tuple(parts))]
        if len(group) == 1:
            return []
        return [fixture for item in group for fixture in self.choose(options, [item], kind)]

    def _is_clear(self, parts: Sequence[Part]) -> bool:
        boxes = OrientedBoxes(parts)
        broad = np.flatnonzero([np.median(part.size) > _BOARD for part in parts])
        for eye, points in self._lines:
            hidden = boxes.occlude(eye, points, broad).any(axis=0).reshape(-1, len(_SAMPLE_POINTS)).mean(axis=1)
            if boxes.floor_distances(eye[None, :2]).min() < CAMERA_CLEARANCE or (hidden > _MAX_HIDDEN).any():
                return False
        return True


def _sample_points(item: ShopObject) -> list[tuple[float, float, float]]:
    (x, y, z), (width, _, height), yaw = item.position, item.size, math.radians(item.yaw)
    return [(x + a * width * math.cos(yaw), y + a * width * math.sin(yaw), z + b * height) for a, b in _SAMPLE_POINTS]


def _groups(objects: Sequence[ShopObject], belongs: Callable[[ShopObject, Group], bool]) -> list[Group]:
    groups: list[Group] = []
    for item in sorted(objects, key=lambda item: item.position):
        group = next((group for group in groups if belongs(item, group)), None)
        if group is None:
            groups.append([item])
        else:
            group.append(item)
    return groups


def _rows(garments: Sequence[ShopObject]) -> list[Group]:
    """Group garments by rail. Shops are laid out along their axes, so a rail runs east or north."""
    eastward = _groups(garments, lambda item, row: _share_a_rail(item, row, 0))
    rest = [item for row in eastward if len(row) < 3 for item in row]
    northward = _groups(rest, lambda item, row: _share_a_rail(item, row, 1))
    return [row for row in eastward if len(row) >= 3] + northward


def _share_a_rail(item: ShopObject, row: Group, axis: int) -> bool:
    return (
        abs(item.position[1 - axis] - np.mean([each.position[1 - axis] for each in row])) < 0.22
        and abs(item.top - np.mean([each.top for each in row])) < 0.35
        and min(abs(item.position[axis] - each.position[axis]) for each in row) < 1.0
    )


def _share_a_board(item: ShopObject, level: Group) -> bool:
    near = any(math.dist(item.position[:2], each.position[:2]) < 0.7 for each in level)
    return near and abs(item.position[2] - level[0].position[2]) < 0.1


def _rails(row: Group) -> Iterator[list[Part]]:
    """Yield a rail held by a panel on either side, by a post at each end, or by one in the middle."""
    places = np.array([item.position[:2] for item in row])
    axis = int(np.ptp(places, axis=0).argmax())
    line, height = float(places[:, 1 - axis].mean()), max(item.top for item in row)

    def part(along: Sequence[float], across: Sequence[float], up: Sequence[float], material: str = "metal") -> Part:
        return _part(*((along, across) if axis == 0 else (across, along)), up, material)

    if len(row) == 1:
        yield from _stands(row[0])
        return
    low, high = OrientedBoxes(row).bounds()
    ends = low[:, axis].min() - 0.03, high[:, axis].max() + 0.03
    rail = [part(ends, [line], [height + _ROD / 2])]
    for item, place in zip(row, places, strict=True):
        if abs(place[1 - axis] - line) > _ROD:
            rail.append(part([place[axis]], [place[1 - axis], line], [height + _ROD / 2]))
        if height - item.top > 0.01:
            rail.append(part([place[axis]], [place[1 - axis]], [item.top, height]))
    if height > 1.9:
        for back in (high[:, 1 - axis].max() + 0.03, low[:, 1 - axis].min() - 0.03):
            arms = [part([end], [line, back], [height + _ROD / 2]) for end in ends]
            yield [*rail, *arms, part(ends, [back], [0, height + 0.1], "wood")]
    yield [*rail, *(part([end], [line], [0, height]) for end in ends)]
    yield [*rail, part([sum(ends) / 2], [line], [0, height])]


def _stands(item: ShopObject) -> Iterator[list[Part]]:
    """Yield a post through the garment's middle, with a foot and without."""
    x, y, _ = item.position
    post = _part([x], [y], [0, item.top], "metal")
    yield [post, _part([x - 0.1, x + 0.1], [y - 0.1, y + 0.1], [0, _ROD], "metal")]
    yield [post]


def _tables(level: Group) -> Iterator[list[Part]]:
    """Yield one board with a riser under each higher object and, for an object alone, just a post."""
    low, high = OrientedBoxes(level).bounds()
    east, north = ((low[:, axis].min(), high[:, axis].max()) for axis in (0, 1))
    height = min(item.position[2] for item in level)
    parts = [_part(east, north, [height - _BOARD, height], "wood")]
    for item in level:
        if (gap := round(item.position[2] - height, 3)) > 0.01:
            size = round(0.7 * item.size[0], 3), round(0.7 * item.size[1], 3), gap
            parts.append(Part((*item.position[:2], height), size, item.yaw, "wood"))
    if len(level) > 1:
        yield parts + [_part([x], [y], [0, height - _BOARD], "dark wood") for x in east for y in north]
    else:
        post = _part([level[0].position[0]], [level[0].position[1]], [0, height - _BOARD], "metal")
        yield [*parts, post]
        yield [post]


def _part(east: Sequence[float], north: Sequence[float], up: Sequence[float], material: str) -> Part:
    """Return a part that fills the ranges, and is as thick as a rod where a range is one value."""
    x, y, z = (float(min(span) + max(span)) / 2 for span in (east, north, up))
    width, depth, height = (round(max(float(max(span) - min(span)), _ROD), 3) for span in (east, north, up))
    return Part((round(x, 3), round(y, 3), round(max(z - height / 2, 0), 3)), (width, depth, height), 0, material)

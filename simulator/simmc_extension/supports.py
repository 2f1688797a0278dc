"""Rails, panels and tables, so that the stand-ins do not float. Scene files say nothing of the real ones."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simulator.shop import Box, Fixture, Part, ShopObject
from simulator.simmc_extension.cameras import SceneView
from simulator.simmc_extension.stand_ins import CAMERA_CLEARANCE, floor_distances, hangs

_ROD, _BOARD = 0.02, 0.025
# Of the lines of sight to any one object, a fixture may cut this share.
_MAX_HIDDEN = 0.25
_SAMPLE_POINTS = np.array([(x, z) for x in (-0.3, -0.1, 0.1, 0.3) for z in (0.2, 0.5, 0.8)])

Group = list[ShopObject]


def build_supports(objects: Sequence[ShopObject], views: Sequence[SceneView]) -> list[Fixture]:
    """Each group gets the fullest support that leaves the real cameras their room and their view."""
    sight = _SightLines(objects, views)
    raised = [one for one in objects if one.position[2] > 0.03]
    fixtures = []
    for row in _rows([one for one in raised if hangs(one.shape)]):
        fixtures += sight.first_clear(_rails, row, "rail")
    for level in _groups([one for one in raised if not hangs(one.shape)], _share_a_board):
        fixtures += sight.first_clear(_tables, level, "table")
    return fixtures


class _SightLines:
    def __init__(self, objects: Sequence[ShopObject], views: Sequence[SceneView]) -> None:
        self._eyes = [view.eye for view in views]
        lines = [(view.eye, _sample_points(one)) for view in views for one in objects if one.id in view.boxes]
        # Both (objects seen, spots, 3).
        self._ends = np.array([spots for _, spots in lines])
        self._starts = np.broadcast_to(np.array([eye for eye, _ in lines])[:, None], self._ends.shape)

    def first_clear(self, options: Callable[[Group], Iterator[list[Part]]], group: Group, kind: str) -> list[Fixture]:
        for parts in options(group):
            if self._is_clear(parts):
                return [Fixture(kind, tuple(parts))]
        return [each for one in group for each in self.first_clear(options, [one], kind)] if len(group) > 1 else []

    def _is_clear(self, parts: Sequence[Part]) -> bool:
        positions, sizes = np.array([part.position for part in parts]), np.array([part.size for part in parts])
        yaws = np.radians([part.yaw for part in parts])
        if any(floor_distances(eye, positions, sizes, yaws).min() < CAMERA_CLEARANCE for eye in self._eyes):
            return False
        cut = np.zeros(self._ends.shape[:2], bool)
        for position, size, yaw in zip(positions, sizes, yaws, strict=True):
            if np.median(size) > _BOARD:
                turn = np.array([(np.cos(yaw), -np.sin(yaw), 0), (np.sin(yaw), np.cos(yaw), 0), (0, 0, 1)])
                start, way = (self._starts - position) @ turn, (self._ends - self._starts) @ turn + 1e-12
                low, high = (size * (-0.5, -0.5, 0) - start) / way, (size * (0.5, 0.5, 1) - start) / way
                enter, leave = np.minimum(low, high).max(axis=2), np.maximum(low, high).min(axis=2)
                cut |= np.maximum(enter, 0) < np.minimum(leave, 1)
        return bool(cut.mean(axis=1).max() <= _MAX_HIDDEN)


def _sample_points(one: ShopObject) -> list[tuple[float, float, float]]:
    (x, y, z), (width, _, height), yaw = one.position, one.size, math.radians(one.yaw)
    return [(x + a * width * math.cos(yaw), y + a * width * math.sin(yaw), z + b * height) for a, b in _SAMPLE_POINTS]


def _groups(objects: Sequence[ShopObject], belongs: Callable[[ShopObject, Group], bool]) -> list[Group]:
    groups: list[Group] = []
    for one in sorted(objects, key=lambda one: one.position):
        group = next((group for group in groups if belongs(one, group)), None)
        if group is None:
            groups.append([one])
        else:
            group.append(one)
    return groups


def _rows(garments: Sequence[ShopObject]) -> list[Group]:
    """Shops are laid out along their axes, so a rail runs east or north."""
    eastward = _groups(garments, lambda one, row: _share_a_rail(one, row, 0))
    rest = [one for row in eastward if len(row) < 3 for one in row]
    northward = _groups(rest, lambda one, row: _share_a_rail(one, row, 1))
    return [row for row in eastward if len(row) >= 3] + northward


def _share_a_rail(one: ShopObject, row: Group, axis: int) -> bool:
    return (
        abs(one.position[1 - axis] - np.mean([each.position[1 - axis] for each in row])) < 0.22
        and abs(_top(one) - np.mean([_top(each) for each in row])) < 0.35
        and min(abs(one.position[axis] - each.position[axis]) for each in row) < 1.0
    )


def _share_a_board(one: ShopObject, level: Group) -> bool:
    near = any(math.dist(one.position[:2], each.position[:2]) < 0.7 for each in level)
    return near and abs(one.position[2] - level[0].position[2]) < 0.1


def _rails(row: Group) -> Iterator[list[Part]]:
    """A rail held by a panel on either side, by a post at each end, or by one in the middle."""
    places = np.array([one.position[:2] for one in row])
    axis = int(np.ptp(places, axis=0).argmax())
    line, height = float(places[:, 1 - axis].mean()), max(map(_top, row))

    def part(along: Sequence[float], across: Sequence[float], up: Sequence[float], material: str = "metal") -> Part:
        return _part(*((along, across) if axis == 0 else (across, along)), up, material)

    if len(row) == 1:
        yield from _stands(row[0])
        return
    spans = np.array([floor_extent(one) for one in row])
    ends = spans[:, axis].min() - 0.03, spans[:, axis].max() + 0.03
    rail = [part(ends, [line], [height + _ROD / 2])]
    for one, place in zip(row, places, strict=True):
        if abs(place[1 - axis] - line) > _ROD:
            rail.append(part([place[axis]], [place[1 - axis], line], [height + _ROD / 2]))
        if height - _top(one) > 0.01:
            rail.append(part([place[axis]], [place[1 - axis]], [_top(one), height]))
    if height > 1.9:
        for back in (spans[:, 1 - axis].max() + 0.03, spans[:, 1 - axis].min() - 0.03):
            arms = [part([end], [line, back], [height + _ROD / 2]) for end in ends]
            yield [*rail, *arms, part(ends, [back], [0, height + 0.1], "wood")]
    yield [*rail, *(part([end], [line], [0, height]) for end in ends)]
    yield [*rail, part([sum(ends) / 2], [line], [0, height])]


def _stands(one: ShopObject) -> Iterator[list[Part]]:
    """A post through the garment's middle, on a foot."""
    x, y, _ = one.position
    post = _part([x], [y], [0, _top(one)], "metal")
    yield [post, _part([x - 0.1, x + 0.1], [y - 0.1, y + 0.1], [0, _ROD], "metal")]
    yield [post]


def _tables(level: Group) -> Iterator[list[Part]]:
    """One board under them all, with a riser under each that lies higher; for one alone, also just a post."""
    spans = np.array([floor_extent(one) for one in level])
    east, north = ((spans[:, axis].min(), spans[:, axis].max()) for axis in (0, 1))
    height = min(one.position[2] for one in level)
    parts = [_part(east, north, [height - _BOARD, height], "wood")]
    for one in level:
        if (gap := round(one.position[2] - height, 3)) > 0.01:
            size = round(0.7 * one.size[0], 3), round(0.7 * one.size[1], 3), gap
            parts.append(Part((*one.position[:2], height), size, one.yaw, "wood"))
    if len(level) > 1:
        yield parts + [_part([x], [y], [0, height - _BOARD], "dark wood") for x in east for y in north]
    else:
        post = _part([level[0].position[0]], [level[0].position[1]], [0, height - _BOARD], "metal")
        yield [*parts, post]
        yield [post]


def _top(one: ShopObject) -> float:
    return one.position[2] + one.size[2]


def floor_extent(one: Box) -> list[tuple[float, float]]:
    """How far it reaches west and east, and south and north."""
    sin, cos = abs(math.sin(math.radians(one.yaw))), abs(math.cos(math.radians(one.yaw)))
    reach = (one.size[0] * cos + one.size[1] * sin) / 2, (one.size[0] * sin + one.size[1] * cos) / 2
    return [(one.position[axis] - reach[axis], one.position[axis] + reach[axis]) for axis in (0, 1)]


def _part(east: Sequence[float], north: Sequence[float], up: Sequence[float], material: str) -> Part:
    """Fills the given ranges, and is as thick as a rod where a range is one value."""
    x, y, z = (float(min(span) + max(span)) / 2 for span in (east, north, up))
    width, depth, height = (round(max(float(max(span) - min(span)), _ROD), 3) for span in (east, north, up))
    return Part((round(x, 3), round(y, 3), round(max(z - height / 2, 0), 3)), (width, depth, height), 0, material)

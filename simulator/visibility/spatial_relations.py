"""Left, right, above and below in an estimated view, where some relations surely hold and some only may."""

import math
from dataclasses import dataclass

from simulator.pose import WIDTH, Pose
from simulator.shop import ShopObject

# Left, top, right and bottom, in pixels.
Rectangle = tuple[float, float, float, float]

# The picture's axis that each direction runs along, and which way.
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "above": (1, -1), "below": (1, 1)}
# Nobody calls a thing near the middle "on the left".
_SIDE_MARGIN = WIDTH / 10

NEIGHBOURS = 3
# Between the edges of two objects, in metres.
_WIDEST_GAP = 1.6


@dataclass(frozen=True)
class ViewEstimate:
    pose: Pose
    # Every object that may be visible, with a rectangle that holds all of it.
    possible: dict[int, Rectangle]
    # Those that are large and open enough to name, with a rectangle that their visible part surely spans.
    clear: dict[int, Rectangle]

    def side(self, object_id: int) -> str | None:
        lowest, highest = self._centre_range(object_id, 0)
        if highest < WIDTH / 2 - _SIDE_MARGIN:
            return "left"
        return "right" if lowest > WIDTH / 2 + _SIDE_MARGIN else None

    def may_be_on(self, object_id: int, side: str) -> bool:
        lowest, highest = self._centre_range(object_id, 0)
        return lowest <= WIDTH / 2 if side == "left" else highest >= WIDTH / 2

    def is_surely_at(self, object_id: int, direction: str, anchor: int) -> bool:
        """Return whether one clear object surely lies in this direction from another."""
        axis, sign = DIRECTIONS[direction]
        before, after = (object_id, anchor) if sign < 0 else (anchor, object_id)
        in_order = self._centre_range(before, axis)[1] < self._centre_range(after, axis)[0]
        return in_order and _overlap(self.clear[object_id], self.clear[anchor], 1 - axis)

    def may_be_at(self, object_id: int, direction: str, anchor: int) -> bool:
        axis, sign = DIRECTIONS[direction]
        before, after = (object_id, anchor) if sign < 0 else (anchor, object_id)
        in_order = self._centre_range(before, axis)[0] <= self._centre_range(after, axis)[1]
        return object_id != anchor and in_order and _overlap(self.possible[object_id], self.possible[anchor], 1 - axis)

    def _centre_range(self, object_id: int, axis: int) -> tuple[float, float]:
        """Return the least and the most that the middle of the object's visible box can be."""
        outer = self.possible[object_id]
        if inner := self.clear.get(object_id):
            return (outer[axis] + inner[axis + 2]) / 2, (inner[axis] + outer[axis + 2]) / 2
        return outer[axis], outer[axis + 2]


def local_scene_graph(view: ViewEstimate, objects: dict[int, ShopObject], object_id: int) -> dict[str, list[int]]:
    """Return the nearest clear objects in each direction from this one, nearest first."""
    graph: dict[str, list[int]] = {direction: [] for direction in DIRECTIONS}
    here = objects[object_id]
    for other in sorted(view.clear, key=lambda other: math.dist(here.position, objects[other].position)):
        direction = _direction_in_the_room(here, objects[other], view.pose.yaw)
        if direction and len(graph[direction]) < NEIGHBOURS and view.is_surely_at(other, direction, object_id):
            graph[direction].append(other)
    return graph


def _direction_in_the_room(start: ShopObject, end: ShopObject, yaw: float) -> str | None:
    """Return the direction in the room, since in the picture a farther sofa is "above" a table."""
    east, north = end.position[0] - start.position[0], end.position[1] - start.position[1]
    rise = end.position[2] + end.size[2] / 2 - start.position[2] - start.size[2] / 2
    widths, apart = (start.size[0] + end.size[0]) / 2, math.hypot(east, north)
    if apart < max(0.4, widths * 0.6):
        if abs(rise) < 0.2:
            return None
        return "above" if rise > 0 else "below"
    rightwards = east * math.cos(math.radians(yaw)) + north * math.sin(math.radians(yaw))
    if apart > widths + _WIDEST_GAP or abs(rightwards) < apart * 0.6 or abs(rise) > 0.7:
        return None
    return "right" if rightwards > 0 else "left"


def _overlap(first: Rectangle, second: Rectangle, axis: int) -> bool:
    return max(first[axis], second[axis]) < min(first[axis + 2], second[axis + 2])

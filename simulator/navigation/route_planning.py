"""Plans where the shopper stands to see a product, and the route there."""

import heapq
import math
import random
from collections.abc import Iterator

from simulator.navigation.floor_grid import STEPS, Cell, FloorGrid, NoRoute, Point
from simulator.navigation.moves import bearing, round_pose, wrap_degrees
from simulator.pose import EYE_HEIGHT, Pose
from simulator.shop import ShopObject

# In metres. Each turn is one more instruction to give and to get wrong.
TURN_PENALTY = 2.5

_State = tuple[Cell, int]

# Near enough to make out a pattern, and far enough to see what is round it.
_BEST_DISTANCE = 2.4


def plan_route(floor: FloorGrid, start: Point, end: Point, turn_penalty: float = TURN_PENALTY) -> list[Point]:
    """Return the end of each straight leg. Neither point needs to be on the grid."""
    if math.dist(start, end) < 1e-6:
        return []
    cells = _a_star(floor, floor.nearest_cell(start), floor.nearest_cell(end), turn_penalty / floor.cell)
    if cells is None:
        raise NoRoute(f"No way leads from ({start[0]:.2f}, {start[1]:.2f}) to ({end[0]:.2f}, {end[1]:.2f}).")
    corners = [floor.point(cell) for cell in cells]
    # An end that is off the grid skips its nearest cell where it can.
    if math.dist(start, corners[0]) > 1e-6:
        if len(corners) > 1 and floor.can_walk_straight(start, corners[1]):
            del corners[0]
        corners.insert(0, start)
    if math.dist(end, corners[-1]) > 1e-6:
        if len(corners) > 1 and floor.can_walk_straight(corners[-2], end):
            del corners[-1]
        corners.append(end)
    return [*corners[1:-1], end]


def rank_viewpoints(floor: FloorGrid, target: ShopObject, rng: random.Random) -> Iterator[Pose]:
    """Yield viewpoints, best first. Each faces a multiple of 45°, so that words can lead there."""
    x, y, bottom = target.position
    best = _BEST_DISTANCE + max(0, max(target.size) - 0.8) * 0.7

    def awkwardness(point: Point) -> float:
        round_the_side = abs(wrap_degrees(bearing((x, y), point) - target.yaw))
        return abs(math.dist(point, (x, y)) - best) + max(0, round_the_side - 45) / 45 + rng.random()

    near = [point for point in floor.reachable if 0.9 <= math.dist(point, (x, y)) <= best + 2]
    for point in sorted(near, key=awkwardness):
        slope = math.degrees(math.atan2(bottom + target.size[2] / 2 - EYE_HEIGHT, math.dist(point, (x, y))))
        # People lower their eyes more than their head, which keeps the room in the picture.
        pitch = min(max(slope * 0.5 - 4, -25), 5)
        yield round_pose(*point, EYE_HEIGHT, round(bearing(point, (x, y)) / 45) * 45, round(pitch))


def _a_star(floor: FloorGrid, start: Cell, end: Cell, turn_penalty: float) -> list[Cell] | None:
    """Return the start, the corners and the end. States have headings, so that a turn can cost extra."""
    costs: dict[_State, float] = {(start, step): 0 for step in range(len(STEPS))}
    parents: dict[_State, _State] = {}
    frontier = [(0.0, 0.0, state) for state in costs]
    while frontier:
        _, cost, state = heapq.heappop(frontier)
        (x, y), heading = state
        if cost > costs[state]:
            continue
        if (x, y) == end:
            return _corners(state, parents)
        for step in floor.exits[x, y]:
            east, north = STEPS[step]
            following = ((x + east, y + north), step)
            total = cost + math.hypot(east, north) + (turn_penalty if step != heading else 0)
            if total < costs.get(following, math.inf) - 1e-9:
                costs[following], parents[following] = total, state
                heapq.heappush(frontier, (total + math.dist(following[0], end), total, following))
    return None


def _corners(state: _State, parents: dict[_State, _State]) -> list[Cell]:
    corners = [state[0]]
    while parent := parents.get(state):
        if parent[1] != state[1] or parent not in parents:
            corners.append(parent[0])
        state = parent
    return corners[::-1]

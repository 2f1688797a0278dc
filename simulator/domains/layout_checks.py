"""Check that a layout could be built, and that a customer can walk up to everything in it."""

import math

import numpy as np

from simulator.domains.domain import Slot
from simulator.domains.files import DomainProblems
from simulator.domains.shop_fittings import FixturePieces
from simulator.geometry import RUG_HEIGHT, TOUCH_TOLERANCE, Floats, OrientedBoxes
from simulator.pose import EYE_HEIGHT, Pose
from simulator.shop import Box, Room

GRID = 0.5
CLEARANCE = 0.35
NEAREST, FARTHEST = 1.5, 3.0
# How far from straight ahead of a product someone may stand, in degrees.
MAX_VIEWING_ANGLE = 45
# A product this near to a part rests on it, or hangs from it.
CONTACT = 0.01

# Each starts with the fixture's place in the file.
Piece = tuple[str, Box]
Problem = tuple[str, str]


def check_layout(
    file: str, room: Room, entrance: Pose, placed: dict[str, FixturePieces], problems: DomainProblems
) -> None:
    pieces = [(place, piece) for place, one in placed.items() for piece in (*one.parts, *one.slots)]
    if not pieces:
        return
    boxes = OrientedBoxes([piece for _, piece in pieces])
    faults = [*_outside_problems(room, pieces, boxes), *_overlap_problems(pieces, boxes), *_floating_problems(placed)]
    if cause := _entrance_problem(room, entrance, pieces, boxes):
        faults.append(("entrance", cause))
    for place, cause in faults or _reach_problems(room, entrance, pieces, boxes):
        problems.add(file, place, cause)


def _outside_problems(room: Room, pieces: list[Piece], boxes: OrientedBoxes) -> list[Problem]:
    low, high = boxes.bounds()
    sides = ("west wall", "south wall", "floor", "east wall", "north wall", "ceiling")
    beyond = np.hstack([-low, high - (room.width, room.depth, room.height)])
    worst: dict[tuple[str, str], float] = {}
    for index, side in zip(*np.nonzero(beyond > TOUCH_TOLERANCE), strict=True):
        key = pieces[index][0], sides[side]
        worst[key] = max(worst.get(key, 0), beyond[index, side])
    return [(place, f"It is outside the room, {by:.3g} m past the {side}.") for (place, side), by in worst.items()]


def _overlap_problems(pieces: list[Piece], boxes: OrientedBoxes) -> list[Problem]:
    faults = []
    for first, second in boxes.overlaps():
        (earlier, one), (place, other) = pieces[first], pieces[second]
        if earlier != place:
            faults.append((place, f"It overlaps {earlier}."))
        elif isinstance(other, Slot):
            what = "another slot" if isinstance(one, Slot) else "a part"
            faults.append((place, f"The slot at {_format_position(other)} cuts into {what}."))
    return faults


def _floating_problems(placed: dict[str, FixturePieces]) -> list[Problem]:
    parts = OrientedBoxes([part for one in placed.values() for part in one.parts])
    faults = []
    for place, one in placed.items():
        for slot in one.slots:
            hangs = slot.mount == "hanging"
            point = np.add(slot.position, (0, 0, slot.size[2] if hangs else 0))
            if point[2] > CONTACT and not (np.abs(parts.local(point)) <= parts.halves + CONTACT).all(axis=1).any():
                where = "top to hang from" if hangs else "underside to stand on"
                faults.append((place, f"The slot at {_format_position(slot)} floats: there is no part at its {where}."))
    return faults


def _entrance_problem(room: Room, entrance: Pose, pieces: list[Piece], boxes: OrientedBoxes) -> str | None:
    if not (GRID <= entrance.x <= room.width - GRID and GRID <= entrance.y <= room.depth - GRID):
        return f"It must be inside the room, {GRID} m or more from the walls."
    gaps = _clearances(boxes, np.array([[entrance.x, entrance.y]]))[0]
    if gaps.min() < CLEARANCE:
        return f"It is inside {pieces[gaps.argmin()][0]}, or within {CLEARANCE} m of it."
    return None


def _clearances(boxes: OrientedBoxes, points: Floats) -> Floats:
    """Return the distance from each point to each box, which is infinite for a rug."""
    return np.where(boxes.bounds()[1][:, 2] < RUG_HEIGHT, np.inf, boxes.floor_distances(points))


def _reachable_points(room: Room, entrance: Pose, boxes: OrientedBoxes) -> Floats:
    rows = range(1, math.floor((room.depth - CLEARANCE) / GRID) + 1)
    free: set[tuple[int, int]] = set()
    for column in range(1, math.floor((room.width - CLEARANCE) / GRID) + 1):
        gaps = _clearances(boxes, np.array([(column, row) for row in rows]) * GRID).min(axis=1)
        free.update((column, row) for row, gap in zip(rows, gaps, strict=True) if gap >= CLEARANCE)
    reached = [(round(entrance.x / GRID), round(entrance.y / GRID))]
    free -= {*reached}
    for column, row in reached:
        for cell in ((column + 1, row), (column - 1, row), (column, row + 1), (column, row - 1)):
            if cell in free:
                free.remove(cell)
                reached.append(cell)
    return np.array(reached) * GRID


def _reach_problems(room: Room, entrance: Pose, pieces: list[Piece], boxes: OrientedBoxes) -> list[Problem]:
    points = _reachable_points(room, entrance, boxes)
    parts = OrientedBoxes([piece for _, piece in pieces if not isinstance(piece, Slot)])
    hidden: dict[str, Box] = {}
    for (place, slot), middle, axes in zip(pieces, boxes.middles, boxes.axes, strict=True):
        if not isinstance(slot, Slot) or place in hidden:
            continue
        offsets = points - middle[:2]
        distances = np.hypot(offsets[:, 0], offsets[:, 1])
        ahead = offsets @ axes[1, :2] / np.maximum(distances, TOUCH_TOLERANCE)
        before = (distances >= NEAREST) & (distances <= FARTHEST) & (ahead >= math.cos(math.radians(MAX_VIEWING_ANGLE)))
        spots = points[before][np.argsort(-ahead[before])]
        if all(parts.occlude(np.array([*spot, EYE_HEIGHT]), middle[None, None]).any() for spot in spots):
            hidden[place] = slot
    cause = (
        "Nobody can stand {} to {:g} m before the slot at {} and see it. "
        "Turn the fixture, or widen the aisles that lead there to 1.5 m."
    )
    return [(place, cause.format(NEAREST, FARTHEST, _format_position(slot))) for place, slot in hidden.items()]


def _format_position(box: Box) -> str:
    return "({:.2f}, {:.2f}, {:.2f})".format(*box.position)

"""A move is a turn on the spot and then a straight walk. A user may make a wrong one by mistake."""

import math
import random
from dataclasses import dataclass

from simulator.navigation.floor_grid import FloorGrid, Point
from simulator.pose import Pose

WALKING_PITCH = -8.0
# A smaller turn has no word, and is not asked for.
MIN_TURN = 22.5

FAILURE_RATE = 0.3
# Otherwise a few walks would go on and on.
MAX_FAILURES_IN_A_ROW = 3
# A failure is plain to see: it ends at least this far from where it should, in metres or in degrees.
_MISTAKE_METRES, _MISTAKE_DEGREES = 0.95, 44


@dataclass(frozen=True)
class Move:
    start: Pose
    # To the left, in degrees.
    turn: float
    metres: float
    end: Pose


def wrap_degrees(degrees: float) -> float:
    """Return the same angle, above -180 and at most 180."""
    return 180 - (180 - degrees) % 360


def round_pose(x: float, y: float, z: float, yaw: float, pitch: float) -> Pose:
    """Round a pose as it is stored, so that a view is estimated for the very pose that is drawn."""
    return Pose(round(x, 3), round(y, 3), round(z, 3), round(wrap_degrees(round(yaw, 2)), 2), round(pitch, 2))


def bearing(start: Point, end: Point) -> float:
    return math.degrees(math.atan2(start[0] - end[0], end[1] - start[1]))


def move_by(start: Pose, turn: float, metres: float) -> Move:
    yaw = math.radians(start.yaw + turn)
    x, y = start.x - metres * math.sin(yaw), start.y + metres * math.cos(yaw)
    return Move(start, turn, metres, round_pose(x, y, start.z, start.yaw + turn, WALKING_PITCH))


def moves_through(start: Pose, corners: list[Point], destination: Pose) -> list[Move]:
    """Return a move to each corner, and a last turn if they reach the destination facing another way."""
    moves, here = [], start
    for corner in corners:
        moves.append(_move_to(here, corner, bearing(here[:2], corner), destination))
        here = moves[-1].end
    if here[:2] == destination[:2] and abs(wrap_degrees(destination.yaw - here.yaw)) > MIN_TURN:
        moves.append(_move_to(here, here[:2], destination.yaw, destination))
    return moves


def make_mistake(floor: FloorGrid, asked: Move, rng: random.Random) -> tuple[str, Move]:
    """Return the kind of mistake, and the move made instead."""
    options = [("wrong_way", _wrong_way(floor, asked, rng))] * 2
    if asked.metres:
        stops = floor.free_distances(asked.start[:2], asked.end.yaw, asked.metres + 1.6)
        for kind, distances in (
            ("too_short", [stop for stop in stops if 0.5 <= stop <= asked.metres - _MISTAKE_METRES]),
            ("too_far", [stop for stop in stops if stop >= asked.metres + _MISTAKE_METRES]),
        ):
            if distances:
                options.append((kind, move_by(asked.start, asked.turn, rng.choice(distances))))
    return rng.choice(options)


def _wrong_way(floor: FloorGrid, asked: Move, rng: random.Random) -> Move:
    has_an_opposite = MIN_TURN < abs(asked.turn) < 180 - MIN_TURN
    turn = -asked.turn if has_an_opposite else rng.choice((90.0, -90.0))
    if abs(wrap_degrees(turn - asked.turn)) < _MISTAKE_DEGREES:
        turn = math.copysign(90, turn)
    stops = floor.free_distances(asked.start[:2], asked.start.yaw + turn, min(asked.metres, 1.5))
    return move_by(asked.start, turn, stops[-1] if stops else 0)


def _move_to(start: Pose, point: Point, yaw: float, destination: Pose) -> Move:
    arrives = point == destination[:2] and abs(wrap_degrees(destination.yaw - yaw)) <= MIN_TURN
    end = round_pose(*point, destination.z, yaw, destination.pitch if arrives else WALKING_PITCH)
    return Move(start, round(wrap_degrees(end.yaw - start.yaw), 2), round(math.dist(start[:2], point), 3), end)

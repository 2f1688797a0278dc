"""Checks instructions and whole walks, by dead reckoning on the floor."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from simulator.pose import Pose
from simulator.verification.dialog_under_test import DialogUnderTest, Json, fact_values

TURN_WORDS = {
    "slightly left": 45,
    "left": 90,
    "sharply left": 135,
    "around": 180,
    "slightly right": -45,
    "right": -90,
    "sharply right": -135,
}
# Allows for the rounding of stored numbers.
EXACT = (0.03, 0.5)
# A user this far off has failed.
FAILURE_GAP = (0.9, 40.0)

TURN_SLACK = 22.5
DISTANCE_SLACK = 0.25
ROUNDING = 1e-6

# While they talk, a standing user sways and glances about.
STANDING = (0.1, 10.0)
UNSPOKEN_TURN = (0.1, 22.5)
# Words are rounded, so their error grows with the way.
DRIFT_PER_METRE = 0.1
ARRIVED_WITHIN = 5.0


class FloorPose(NamedTuple):
    x: float
    y: float
    yaw: float

    @classmethod
    def from_pose(cls, pose: Sequence[float]) -> "FloorPose":
        return cls(pose[0], pose[1], pose[3])

    def after(self, turn: float, metres: float) -> "FloorPose":
        yaw = self.yaw + turn
        return FloorPose(
            self.x - metres * math.sin(math.radians(yaw)), self.y + metres * math.cos(math.radians(yaw)), yaw
        )

    def gap(self, other: "FloorPose") -> tuple[float, float]:
        return math.dist(self[:2], other[:2]), angle_between(self.yaw, other.yaw)

    def is_at(self, other: "FloorPose", tolerance: tuple[float, float] = EXACT) -> bool:
        metres, degrees = self.gap(other)
        return metres <= tolerance[0] and degrees <= tolerance[1]

    def describe_gap(self, other: "FloorPose") -> str:
        return "{:.2f} m and {:.1f}°".format(*self.gap(other))


def angle_between(one: float, other: float) -> float:
    return abs((one - other + 180) % 360 - 180)


def spoken_move(turn: Json) -> tuple[float, float]:
    """Return the angle and the distance that an instruction's words ask for."""
    return sum(TURN_WORDS[word] for word in fact_values(turn, "turn")), sum(fact_values(turn, "distance"))


def instruction_end(turn: Json) -> FloorPose:
    return FloorPose.from_pose(turn["instruction"]["end"])


def is_remedial(turn: Json) -> bool:
    return "REMEDIAL" in turn["act"]


def check_instruction(case: DialogUnderTest, index: int, turn: Json) -> None:
    if "instruction" not in turn:
        if fact_values(turn, "turn") or fact_values(turn, "distance") or "followed" in turn:
            case.expect(index, "instruction", False, "it gives directions, but has no `instruction`")
        return
    _check_words(case, index, turn)
    instruction, end = turn["instruction"], instruction_end(turn)
    start, stop = (FloorPose.from_pose(case.poses[frame]) for frame in turn["frames"])
    expected = start.after(instruction["turn"], instruction["metres"])
    cause = f"its turn and metres lead {expected.describe_gap(end)} from its end"
    case.expect(index, "instruction", expected.is_at(end), cause)

    matches = stop.is_at(end) if turn["followed"] else _has_failed(stop, end)
    cause = f"`followed` is {str(turn['followed']).lower()}, and the user stops {stop.describe_gap(end)} from the end"
    case.expect(index, "followed", matches, cause)
    _check_remedy(case, index, turn)


def _has_failed(stop: FloorPose, end: FloorPose) -> bool:
    return any(gap >= least for gap, least in zip(stop.gap(end), FAILURE_GAP, strict=True))


def _check_words(case: DialogUnderTest, index: int, turn: Json) -> None:
    instruction, (angle, metres) = turn["instruction"], spoken_move(turn)
    cause = f"“{turn['text']}” asks for a turn of {angle}°, not {instruction['turn']}°"
    case.expect(index, "instruction", angle_between(angle, instruction["turn"]) <= TURN_SLACK + ROUNDING, cause)
    cause = f"“{turn['text']}” asks for {metres} m, not {instruction['metres']} m"
    near = abs(metres - instruction["metres"]) <= DISTANCE_SLACK + ROUNDING
    case.expect(index, "instruction", near and metres % 0.5 == 0, cause)
    for name in ("turn", "distance"):
        slot, spoken = turn["slots"].get(name), fact_values(turn, name)
        cause = f"the slot {name} is {slot!r}, but the text says {spoken or 'none'}"
        case.expect(index, "slots", spoken == ([slot] if slot else []), cause)


def _check_remedy(case: DialogUnderTest, index: int, turn: Json) -> None:
    if not turn["followed"]:
        following = next((other for other in case.turns[index + 1 :] if "instruction" in other), None)
        case.expect(
            index, "remedy", following and is_remedial(following), "no remedial instruction follows the failure"
        )
    if is_remedial(turn):
        before = next((other for other in reversed(case.turns[:index]) if "instruction" in other), None)
        needed = before and (is_remedial(before) or not before["followed"])
        case.expect(index, "remedy", needed, "it is remedial, but nothing went wrong")


def check_phases(case: DialogUnderTest) -> None:
    walked = [index for walk in case.dialog["walks"] for index in range(walk["turns"][0], walk["turns"][1] + 1)]
    active = [index for index, turn in enumerate(case.turns) if turn["phase"] == "active" or "instruction" in turn]
    phases = {case.turns[index]["phase"] for index in active}
    cause = f"the walks fill the turns {walked}, but those with an instruction or an active phase are {active}"
    case.expect(None, "path", walked == active and phases <= {"active"}, cause)


def check_walk(case: DialogUnderTest, walk: Json) -> None:
    index, last = walk["turns"]
    turns = case.turns[index : last + 1]
    first_frame, last_frame = turns[0]["frames"][0], turns[-1]["frames"][1]
    trail = [FloorPose.from_pose(pose) for pose in case.poses[first_frame : last_frame + 1]]
    instructed, actual = _points(walk["instructed"]), _points(walk["actual"])
    # The last turn, made without an instruction, is in no point of `actual`, so the last frame has to show it.
    arrived = UNSPOKEN_TURN if trail[-1].is_at(instructed[-1]) else EXACT
    # A real camera faces any way, so the planned path may stop short of its heading too, and on the other side.
    if "agenda" not in case.dialog and trail[-1].is_at(instructed[-1], UNSPOKEN_TURN):
        arrived = (EXACT[0], 2 * UNSPOKEN_TURN[1])
    for one, other, tolerance, what in (
        (actual[0], trail[0], STANDING, "`actual` starts {} from the first frame"),
        (actual[-1], trail[-1], UNSPOKEN_TURN, "`actual` ends {} from the last frame"),
        (actual[0], instructed[0], EXACT, "`actual` starts {} from `instructed`"),
        (actual[-1], instructed[-1], arrived, "`actual` ends {} from `instructed`"),
    ):
        case.expect(index, "path", one.is_at(other, tolerance), what.format(one.describe_gap(other)))
    case.expect(index, "path", _passes_through(trail, actual), "the poses do not pass through `actual` in order")

    given = [turn for turn in turns if "instruction" in turn]
    cause = f"`guided` is {str(walk['guided']).lower()}, and it has {len(given)} instructions"
    case.expect(index, "path", walk["guided"] == bool(given), cause)
    failures = sum(not turn["followed"] for turn in given)
    cause = f"{failures} failures have {len(walk['remedial'])} remedial paths"
    if case.expect(index, "path", failures == len(walk["remedial"]), cause) and given:
        _check_plan(case, index, walk, given)
    if given:
        stops = [FloorPose.from_pose(case.poses[turn["frames"][1]]) for turn in given]
        _expect_same(case, index, "`actual`", actual[1:], stops)
        _check_routes(case, index, given)
    if (target := walk["target"]) is not None:
        cause = f"the target, object {target}, is not visible"
        case.expect(last, "arrival", target in case.view(last_frame), f"{cause} in the last frame, {last_frame}")
        if given:
            view = case.views.at(Pose(*given[-1]["instruction"]["end"]))
            case.expect(last, "arrival", target in view, f"{cause} from where the instructions lead")
        # Without an agenda, the walk joins two real viewpoints, which may be far from what they show.
        if "agenda" in case.dialog:
            away = math.dist(trail[-1][:2], case.places[target])
            case.expect(last, "arrival", away <= ARRIVED_WITHIN, f"the walk ends {away:.1f} m from object {target}")


def _check_routes(case: DialogUnderTest, index: int, given: list[Json]) -> None:
    """Check each stretch between failures, since the assistant then starts afresh from where the user stands."""
    ends = [number for number, turn in enumerate(given[:-1], 1) if not turn["followed"]]
    for start, end in pairwise([0, *ends, len(given)]):
        _check_route(case, index, given[start:end])


def _check_route(case: DialogUnderTest, index: int, route: list[Json]) -> None:
    """Follow instructions in turn with no look at the poses: by their numbers, and by their words."""
    by_numbers = by_words = FloorPose.from_pose(case.poses[route[0]["frames"][0]])
    for turn in route:
        by_numbers = by_numbers.after(turn["instruction"]["turn"], turn["instruction"]["metres"])
        by_words = by_words.after(*spoken_move(turn))
    goal, length = instruction_end(route[-1]), sum(turn["instruction"]["metres"] for turn in route)
    cause = f"followed exactly, the instructions end {by_numbers.describe_gap(goal)} from their goal"
    case.expect(index, "arrival", by_numbers.is_at(goal, STANDING), cause)
    # Real viewpoints face any way, so seven turn words cannot describe a whole walk between them.
    if "agenda" not in case.dialog:
        return
    cause = f"followed by their words, {length:.1f} m of instructions end {by_words.describe_gap(goal)} from their goal"
    case.expect(
        index, "words", by_words.is_at(goal, (FAILURE_GAP[0] + DRIFT_PER_METRE * length, FAILURE_GAP[1])), cause
    )


def _check_plan(case: DialogUnderTest, index: int, walk: Json, given: list[Json]) -> None:
    """Check that each instruction leads to the next point of `instructed` or, after a failure, of its remedy."""
    planned, remedial = _points(walk["instructed"])[1:], [_points(path) for path in walk["remedial"]]
    detour: list[FloorPose] = []
    for turn in given:
        stop = FloorPose.from_pose(case.poses[turn["frames"][1]])
        if not case.expect(index, "path", detour or planned, f"“{turn['text']}” is on none of the stored paths"):
            return
        if detour:
            goal = detour.pop(0)
        else:
            goal = missed = planned.pop(0)
        _expect_same(case, index, f"the end of “{turn['text']}”", [goal], [instruction_end(turn)])
        if not turn["followed"]:
            start, *detour = remedial.pop(0)
            back = detour[-1]._replace(yaw=missed.yaw)
            _expect_same(case, index, "a remedial path's start and end", [start, back], [stop, missed])
        # A remedy may leave the user facing the way that the next planned turn would have.
        elif not detour and planned and planned[0].is_at(stop):
            planned.pop(0)
    unspoken = [point for point in detour + planned if not point.is_at(stop, UNSPOKEN_TURN)]
    case.expect(index, "path", not unspoken, f"no instruction leads to {list(map(list, unspoken))}")


def _points(path: list[list[float]]) -> list[FloorPose]:
    return [FloorPose(*point) for point in path]


def _expect_same(case: DialogUnderTest, index: int, what: str, stored: list[FloorPose], found: list[FloorPose]) -> None:
    same = len(stored) == len(found) and all(map(FloorPose.is_at, stored, found))
    listed = ([[round(number, 2) for number in point] for point in points] for points in (stored, found))
    case.expect(index, "path", same, "{}: {} is stored, but the turns give {}".format(what, *listed))


def _passes_through(trail: list[FloorPose], points: list[FloorPose]) -> bool:
    reached = 0
    for place in trail:
        while reached < len(points) and place.is_at(points[reached], STANDING):
            reached += 1
    return reached == len(points)

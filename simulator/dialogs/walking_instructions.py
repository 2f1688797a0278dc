"""The active phase: a walk from where the user stands to any other viewpoint."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from simulator.dialogs.referring_expressions import choose_description, refer_by_view, unique_descriptions
from simulator.dialogs.state import DialogState
from simulator.dialogs.templates import Phrase
from simulator.navigation.camera_motion import move_poses, turning_poses
from simulator.navigation.moves import (
    FAILURE_RATE,
    MAX_FAILURES_IN_A_ROW,
    MIN_TURN,
    Move,
    make_mistake,
    moves_through,
    round_pose,
)
from simulator.navigation.route_planning import plan_route
from simulator.pose import Pose


def guide_user(talk: DialogState, destination: Pose, target: int | None) -> None:
    """The assistant leads the way, and the user sometimes goes wrong. Raises NoRoute before anything is said."""
    destination, first = round_pose(*destination), len(talk.turns)
    start, corners = talk.pose, plan_route(talk.stage.floor, talk.pose[:2], destination[:2])
    planned = moves_through(start, corners, destination)
    made: list[Move] = []
    remedial = []
    for corner in corners or [destination[:2]]:
        ahead, mistake, failures = [corner] if corners else [], None, 0
        while moves := moves_through(talk.pose, ahead, destination):
            asked = moves[0]
            fails = failures < MAX_FAILURES_IN_A_ROW and talk.rng.random() < FAILURE_RATE
            new_mistake, move = make_mistake(talk.stage.floor, asked, talk.rng) if fails else (None, asked)
            say_instruction(
                talk, asked, move, mistake, target if asked.end[:2] == destination[:2] and not moves[1:] else None
            )
            made.append(move)
            mistake, failures = new_mistake, failures + 1 if fails else 0
            if fails:
                ahead = plan_route(talk.stage.floor, talk.pose[:2], corner)
                remedial.append(_path(talk.pose, moves_through(talk.pose, ahead, destination)))
            else:
                ahead = ahead[1:]
    _say_arrival(talk, destination, target, nothing_said=not made)
    _record_walk(talk, first, target, _path(start, planned), _path(start, made), remedial, guided=True)


def walk_unguided(talk: DialogState, destination: Pose, target: int, situation: str, goal: str, **gaps: Phrase) -> None:
    """The user says where they are going, and goes there."""
    start, first = talk.pose, len(talk.turns)
    moves = moves_through(start, plan_route(talk.stage.floor, start[:2], destination[:2]), destination)
    poses = [pose for move in moves for pose in move_poses(move, talk.rng)]
    talk.say(situation, goal, gaps, then=[*poses, *turning_poses(poses[-1] if poses else start, destination)])
    _record_walk(talk, first, target, _path(start, moves), _path(start, moves), [], guided=False)


def _say_arrival(talk: DialogState, destination: Pose, target: int | None, *, nothing_said: bool) -> None:
    settling = turning_poses(talk.pose, destination)
    already_named = target is not None and not nothing_said and talk.focus[-1:] == [target]
    if already_named and not settling and talk.rng.random() < 0.7:
        return
    options = (
        [] if target is None else list(unique_descriptions(talk.stage, talk.stage.sight.view(destination), target))
    )
    if not options:
        talk.say("arrived", "ACTION", {}, after=settling, phase="active")
        return
    placed = [option for option in options if option.anchor]
    description = choose_description(placed or options, talk.rng)
    phrase = refer_by_view(talk, "assistant", description, kind="view", frame=talk.next_frame + len(settling[:-1]))
    if placed and talk.rng.random() < 0.6:
        talk.say("placed", "ACTION", {"object": phrase}, after=settling, phase="active")
        return
    talk.say("ask_visible", "ACTION", {"object": phrase}, after=settling, phase="active")
    it = talk.wording.phrase("pronoun").mentioning(description.one, "context")
    talk.say("visible", "ACTION", {"object": it}, phase="active")


def _path(start: Pose, moves: Iterable[Move]) -> list[list[float]]:
    return [[pose.x, pose.y, pose.yaw] for pose in (start, *(move.end for move in moves))]


def _record_walk(
    talk: DialogState,
    first: int,
    target: int | None,
    instructed: list[list[float]],
    actual: list[list[float]],
    remedial: list[list[list[float]]],
    *,
    guided: bool,
) -> None:
    paths = {"instructed": instructed, "actual": actual, "remedial": remedial}
    talk.walks.append({"guided": guided, "turns": [first, len(talk.turns) - 1], "target": target, **paths})


_LANDMARK_BEFORE = 0.5
# How many objects an instruction says will come into view. Repeats make a count likelier.
_LANDMARKS_AFTER = (0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2)


def say_instruction(talk: DialogState, asked: Move, made: Move, mistake: str | None, target: int | None) -> None:
    """`mistake` is the one being put right. The words never depend on whether this instruction is followed."""
    slots, gaps = _instruction_slots(asked), {}
    gaps["move"] = _move_phrase(talk, slots)
    ahead = _landmarks_ahead(talk, asked.end, target)
    if ahead:
        gaps["ahead"] = talk.wording.listed(ahead)
    if mistake:
        gaps["mistake"] = talk.wording.phrase(mistake)
    elif talk.rng.random() < _LANDMARK_BEFORE:
        taken = {mention["object"] for phrase in ahead for mention in phrase.mentions}
        if here := next(_landmark_phrases(talk, asked.start, taken, kind="view", frame=talk.next_frame), None):
            gaps["here"] = here
    talk.say(
        _instruction_situation(talk, slots, gaps),
        "ACTION",
        gaps,
        then=move_poses(made, talk.rng),
        slots=slots,
        instruction={"turn": asked.turn, "metres": asked.metres, "end": list(asked.end)},
        followed=made == asked,
    )


def _instruction_slots(move: Move) -> dict[str, Any]:
    slots: dict[str, Any] = {}
    if abs(move.turn) > MIN_TURN:
        side = "left" if move.turn > 0 else "right"
        words = [f"slightly {side}", side, f"sharply {side}", "around"]
        slots["turn"] = words[math.ceil((abs(move.turn) - MIN_TURN) / 45) - 1]
    if move.metres:
        slots |= {"displacement": "forward", "distance": max(0.5, round(move.metres * 2) / 2)}
    return slots


def _move_phrase(talk: DialogState, slots: dict[str, Any]) -> Phrase:
    phrase, gaps = talk.wording.phrase, {}
    if turn := slots.get("turn"):
        gaps["turn"] = phrase(turn.replace(" ", "_")).stating("turn", turn)
    if metres := slots.get("distance"):
        name = {0.5: "half_a_metre", 1: "one_metre"}.get(metres, "metres")
        gaps["distance"] = phrase(name, number=Phrase(f"{metres:g}")).stating("distance", metres)
    return phrase("move_turn_and_walk" if turn and metres else "move_turn" if turn else "move_straight", **gaps)


def _instruction_situation(talk: DialogState, slots: dict[str, Any], gaps: dict[str, Phrase]) -> str:
    ending = "_to_landmark" if "ahead" in gaps else ""
    if "mistake" in gaps:
        return ("remedial_turn" if "turn" in slots else "remedial_straight") + ending
    if "here" in gaps:
        return "before_and_after" if ending else "before"
    if ending and talk.rng.random() < 0.3:
        return "after"
    return {None: "straight", "around": "turn_around"}.get(slots.get("turn"), "turn") + ending


def _landmarks_ahead(talk: DialogState, end: Pose, target: int | None) -> list[Phrase]:
    count = talk.rng.choice(_LANDMARKS_AFTER)
    view = talk.stage.sight.view(end)
    if count and target is not None and (options := list(unique_descriptions(talk.stage, view, target))):
        return [refer_by_view(talk, "assistant", choose_description(options, talk.rng), kind="promised")]
    return list(islice(_landmark_phrases(talk, end, set(), kind="promised"), count))


def _landmark_phrases(talk: DialogState, pose: Pose, taken: set[int], **mention: Any) -> Iterator[Phrase]:
    """Nothing that has come up before, which the user might take for where they are being led."""
    view, taken = talk.stage.sight.view(pose), taken | set(talk.discussed())
    for one in talk.stage.landmarks.draw(view, talk.rng):
        if one not in taken and (options := list(unique_descriptions(talk.stage, view, one))):
            phrase = refer_by_view(talk, "assistant", choose_description(options, talk.rng), **mention)
            taken |= {said["object"] for said in phrase.mentions}
            yield phrase

"""The active phase: the assistant's instructions, which lead the user to another viewpoint."""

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

_LANDMARK_BEFORE = 0.5
# How many objects an instruction says will come into view. Repeats make a count likelier.
_LANDMARKS_AFTER = (0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2)


def guide_user(dialog: DialogState, destination: Pose, target: int | None) -> None:
    """Lead the user, who sometimes goes wrong, to the destination. Raises NoRoute before anything is said."""
    start, destination = dialog.pose, round_pose(*destination)
    first, floor = len(dialog.turns), dialog.context.floor
    corners = plan_route(floor, start[:2], destination[:2])
    planned = moves_through(start, corners, destination)
    made: list[Move] = []
    remedial = []
    for corner in corners or [destination[:2]]:
        ahead = [corner] if corners else []
        mistake, failures = None, 0
        while moves := moves_through(dialog.pose, ahead, destination):
            asked = moves[0]
            fails = failures < MAX_FAILURES_IN_A_ROW and dialog.rng.random() < FAILURE_RATE
            new_mistake, move = make_mistake(floor, asked, dialog.rng) if fails else (None, asked)
            is_last = len(moves) == 1 and asked.end[:2] == destination[:2]
            _say_instruction(dialog, asked, move, mistake, target if is_last else None)
            made.append(move)
            mistake = new_mistake
            if fails:
                failures += 1
                ahead = plan_route(floor, dialog.pose[:2], corner)
                remedial.append(_path(dialog.pose, moves_through(dialog.pose, ahead, destination)))
            else:
                failures, ahead = 0, ahead[1:]
    _say_arrival(dialog, destination, target, nothing_said=not made)
    instructed, actual = _path(start, planned), _path(start, made)
    _record_walk(dialog, first, target, guided=True, instructed=instructed, actual=actual, remedial=remedial)


def walk_unguided(
    dialog: DialogState, destination: Pose, target: int, situation: str, goal: str, **gaps: Phrase
) -> None:
    start, first = dialog.pose, len(dialog.turns)
    moves = moves_through(start, plan_route(dialog.context.floor, start[:2], destination[:2]), destination)
    poses = [pose for move in moves for pose in move_poses(move, dialog.rng)]
    dialog.say(situation, goal, gaps, then=[*poses, *turning_poses(poses[-1] if poses else start, destination)])
    path = _path(start, moves)
    _record_walk(dialog, first, target, guided=False, instructed=path, actual=path, remedial=[])


def _say_instruction(dialog: DialogState, asked: Move, made: Move, mistake: str | None, target: int | None) -> None:
    """Say an instruction that remedies `mistake`, if any. Its words never depend on whether it is followed."""
    slots, gaps = _instruction_slots(asked), {}
    gaps["move"] = _move_phrase(dialog, slots)
    ahead = _landmarks_ahead(dialog, asked.end, target)
    if ahead:
        gaps["ahead"] = dialog.phrases.join_list(ahead)
    if mistake:
        gaps["mistake"] = dialog.phrases.phrase(mistake)
    elif dialog.rng.random() < _LANDMARK_BEFORE:
        taken = {mention["object"] for phrase in ahead for mention in phrase.mentions}
        if here := next(_landmark_phrases(dialog, asked.start, taken, kind="view", frame=dialog.next_frame), None):
            gaps["here"] = here
    dialog.say(
        _instruction_situation(dialog, slots, gaps),
        "ACTION",
        gaps,
        then=move_poses(made, dialog.rng),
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


def _move_phrase(dialog: DialogState, slots: dict[str, Any]) -> Phrase:
    phrase, gaps = dialog.phrases.phrase, {}
    if turn := slots.get("turn"):
        gaps["turn"] = phrase(turn.replace(" ", "_")).with_fact("turn", turn)
    if metres := slots.get("distance"):
        name = {0.5: "half_a_metre", 1: "one_metre"}.get(metres, "metres")
        gaps["distance"] = phrase(name, number=Phrase(f"{metres:g}")).with_fact("distance", metres)
    if not turn:
        return phrase("move_straight", **gaps)
    return phrase("move_turn_and_walk" if metres else "move_turn", **gaps)


def _instruction_situation(dialog: DialogState, slots: dict[str, Any], gaps: dict[str, Phrase]) -> str:
    ending = "_to_landmark" if "ahead" in gaps else ""
    if "mistake" in gaps:
        return ("remedial_turn" if "turn" in slots else "remedial_straight") + ending
    if "here" in gaps:
        return "before_and_after" if ending else "before"
    if ending and dialog.rng.random() < 0.3:
        return "after"
    return {None: "straight", "around": "turn_around"}.get(slots.get("turn"), "turn") + ending


def _landmarks_ahead(dialog: DialogState, end: Pose, target: int | None) -> list[Phrase]:
    count = dialog.rng.choice(_LANDMARKS_AFTER)
    view = dialog.context.view(end)
    if count and target is not None and (options := list(unique_descriptions(dialog.context, view, target))):
        return [refer_by_view(dialog, "assistant", choose_description(options, dialog.rng), kind="promised")]
    return list(islice(_landmark_phrases(dialog, end, set(), kind="promised"), count))


def _landmark_phrases(dialog: DialogState, pose: Pose, taken: set[int], **mention: Any) -> Iterator[Phrase]:
    """Yield only objects not yet discussed, since the user might take another for the destination."""
    view, taken = dialog.context.view(pose), taken | set(dialog.discussed())
    for one in dialog.context.landmarks.sample(view, dialog.rng):
        if one not in taken and (options := list(unique_descriptions(dialog.context, view, one))):
            phrase = refer_by_view(dialog, "assistant", choose_description(options, dialog.rng), **mention)
            taken |= {label["object"] for label in phrase.mentions}
            yield phrase


def _say_arrival(dialog: DialogState, destination: Pose, target: int | None, *, nothing_said: bool) -> None:
    settling = turning_poses(dialog.pose, destination)
    already_named = target is not None and not nothing_said and dialog.focus[-1:] == [target]
    if already_named and not settling and dialog.rng.random() < 0.7:
        return
    view = dialog.context.view(destination)
    options = [] if target is None else list(unique_descriptions(dialog.context, view, target))
    if not options:
        dialog.say("arrived", "ACTION", {}, after=settling, phase="active")
        return
    placed = [option for option in options if option.anchor]
    description = choose_description(placed or options, dialog.rng)
    phrase = refer_by_view(dialog, "assistant", description, kind="view", frame=dialog.next_frame + len(settling[:-1]))
    if placed and dialog.rng.random() < 0.6:
        dialog.say("placed", "ACTION", {"object": phrase}, after=settling, phase="active")
        return
    dialog.say("ask_visible", "ACTION", {"object": phrase}, after=settling, phase="active")
    it = dialog.phrases.phrase("pronoun").with_mention(description.object_id, "context")
    dialog.say("visible", "ACTION", {"object": it}, phase="active")


def _path(start: Pose, moves: Iterable[Move]) -> list[list[float]]:
    return [[pose.x, pose.y, pose.yaw] for pose in (start, *(move.end for move in moves))]


def _record_walk(dialog: DialogState, first: int, target: int | None, *, guided: bool, **paths: list[Any]) -> None:
    dialog.walks.append({"guided": guided, "turns": [first, len(dialog.turns) - 1], "target": target, **paths})

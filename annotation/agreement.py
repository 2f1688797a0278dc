"""Which of several workers' marks on one photograph agree, and the points that they come to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

# Both are fractions of the longer side. Eyes are easy to find; people differ far more on where a gaze ends.
EYE_TOLERANCE = 0.05
GAZE_TOLERANCE = 0.15

OTHER_PERSON = "the workers marked different people"
OTHER_TARGET = "the workers marked different gaze targets"
UNCONFIRMED = "too few other marks confirm this one"


@dataclass(frozen=True, slots=True)
class GazePoints:
    eye: list[float]
    # None for something outside the picture.
    gaze: list[float] | None


@dataclass(frozen=True, slots=True)
class Mark:
    id: int
    points: GazePoints
    accepted: bool = False


@dataclass(frozen=True, slots=True)
class Consensus:
    points: GazePoints
    mark_ids: list[int]


@dataclass(frozen=True, slots=True)
class PictureSize:
    """A picture's shape, so that a distance is the same across it as down it."""

    width: int
    height: int

    def distance(self, one: Sequence[float], other: Sequence[float]) -> float:
        across, down = (one[0] - other[0]) * self.width, (one[1] - other[1]) * self.height
        # It is rounded, so that points exactly a tolerance apart agree wherever they lie.
        return round(math.hypot(across, down) / max(self.width, self.height), 9)

    def same_person(self, one: GazePoints, other: GazePoints) -> bool:
        return self.distance(one.eye, other.eye) <= EYE_TOLERANCE

    def agree(self, one: GazePoints, other: GazePoints) -> bool:
        if one.gaze is None or other.gaze is None:
            return one.gaze == other.gaze and self.same_person(one, other)
        return self.same_person(one, other) and self.distance(one.gaze, other.gaze) <= GAZE_TOLERANCE


def find_consensus(
    size: PictureSize, marks: Sequence[Mark], wanted: int, in_use: Sequence[GazePoints] = ()
) -> tuple[list[Consensus], dict[int, str]]:
    """Return at most one consensus a person, and why each mark that is in none is in doubt.

    A group of marks counts if it is a majority, of at least two where several were wanted, or if a reviewer accepted
    one of them. Of two such groups for one person, one that bears out points `in_use` wins, and then the larger.
    """
    quorum = max(len(marks) // 2 + 1, min(wanted, 2))
    candidates = [
        Consensus(_median_look(group), [mark.id for mark in group])
        for group in _groups(size, marks)
        if len(group) >= quorum or any(mark.accepted for mark in group)
    ]
    found: list[Consensus] = []
    for candidate in sorted(candidates, key=lambda one: not any(size.agree(one.points, points) for points in in_use)):
        if not any(size.same_person(candidate.points, other.points) for other in found):
            found.append(candidate)
    settled = {mark_id for consensus in found for mark_id in consensus.mark_ids}
    return found, {mark.id: _doubt(size, mark, marks) for mark in marks if mark.id not in settled}


def _groups(size: PictureSize, marks: Sequence[Mark]) -> list[list[Mark]]:
    """Group each mark with those that agree with it, largest first. Ties go to the closer group, then the older."""
    groups, left = [], sorted(marks, key=lambda mark: mark.id)
    while left:
        around = [[mark for mark in left if size.agree(centre.points, mark.points)] for centre in left]
        best = min(around, key=lambda group: (-len(group), _spread(size, group)))
        groups.append(best)
        left = [mark for mark in left if mark not in best]
    return groups


def _spread(size: PictureSize, group: Sequence[Mark]) -> float:
    middle = _median_look(group)
    eyes = sum(size.distance(mark.points.eye, middle.eye) for mark in group)
    return eyes + sum(
        size.distance(mark.points.gaze, middle.gaze) for mark in group if mark.points.gaze and middle.gaze
    )


def _median_look(group: Sequence[Mark]) -> GazePoints:
    gazes = [mark.points.gaze for mark in group if mark.points.gaze]
    return GazePoints(_median_point([mark.points.eye for mark in group]), _median_point(gazes) if gazes else None)


def _median_point(points: Sequence[Sequence[float]]) -> list[float]:
    return [round(median(axis), 6) for axis in zip(*points, strict=True)]


def _doubt(size: PictureSize, mark: Mark, marks: Sequence[Mark]) -> str:
    rivals = [other.points for other in marks if not size.agree(mark.points, other.points)]
    if not rivals:
        return UNCONFIRMED
    return OTHER_TARGET if any(size.same_person(mark.points, points) for points in rivals) else OTHER_PERSON

"""Matching imported people with those that a project already has, whichever file came first."""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import product

from annotation.kinds import UtteranceKind
from annotation.models import Speaker, point
from crowd.models import Item, Slot
from crowd.models.imports import ITEMS, note_rows
from formats.cells import Point
from formats.gazefollow import Person
from projects.models import Project

# GazeFollow has five decimals, and a spreadsheet may round them. No two people's eyes are this close.
SAME_POINT = 0.001
# A picture with this many people or ids stays in memory from one chunk of rows to the next.
CROWDED = 50
# The subject of an import's notes on the speakers whose points it brought.
POINTS = "points"


class MarkOutcome(Enum):
    ADDED = auto()
    KNOWN = auto()
    # The person is known, but with another gaze point. Workers may have answered to that one, so it stands.
    OTHER_GAZE = auto()


class People:
    """One picture's speakers, indexed so that finding one costs the same however many there are."""

    def __init__(self, picture_id: int) -> None:
        self.picture_id = picture_id
        self.all: list[Speaker] = []
        self.by_id: dict[str, Speaker] = {}
        # By a square of side SAME_POINT, then by eye point.
        self._by_square: dict[tuple[int, int], dict[Point, Speaker]] = defaultdict(dict)
        self._maybe_blank: deque[Speaker] = deque()

    def add(self, speaker: Speaker) -> None:
        self.all.append(speaker)
        self._maybe_blank.append(speaker)
        for source_id in speaker.source_ids:
            self.by_id.setdefault(source_id, speaker)
        self.index_eye(speaker)

    def index_eye(self, speaker: Speaker) -> None:
        if speaker.eye_x is not None and speaker.eye_y is not None:
            eye = speaker.eye_x, speaker.eye_y
            self._by_square[_square(eye)].setdefault(eye, speaker)

    def at(self, eye: Point) -> Speaker | None:
        """Return the speaker whose eye is nearest, if it is the same point."""
        x, y = _square(eye)
        squares = (self._by_square.get(one, {}) for one in product((x - 1, x, x + 1), (y - 1, y, y + 1)))
        near = {
            stored: speaker for square in squares for stored, speaker in square.items() if is_same_point(stored, eye)
        }
        return near[min(near, key=lambda stored: math.dist(stored, eye))] if near else None

    def meant_without_points(self) -> Speaker | None:
        """Return the speaker who stands for the picture as a whole, or else its only one."""
        return next((one for one in self.all if one.needs_no_marks), None) or _only_match(self.all, ())

    def blank(self) -> Speaker | None:
        """Return the first speaker who has neither marks nor an id."""
        waiting = self._maybe_blank
        while waiting and (waiting[0].eye_x is not None or waiting[0].source_ids):
            waiting.popleft()
        return waiting[0] if waiting else None


class SpeakerMatcher:
    """Matches one import's people. For each chunk of rows, take the project's lock, call `load`, and end with `save`.

    Only imports change imported speakers, and a project's run one at a time, so what is kept stays true.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._pictures: dict[int, People] = {}
        self._new: list[Speaker] = []
        self._changed: dict[int, Speaker] = {}
        self._loaded: Collection[int] = ()
        self._given_points: list[Speaker] = []
        self._same_points: list[Speaker] = []
        # People who were added beside an earlier import's speaker, and may be that speaker with corrected points.
        self.twins = 0
        self._first_new_id = math.inf

    def holds(self, picture_id: int) -> bool:
        return picture_id in self._pictures

    def load(self, picture_ids: Collection[int]) -> None:
        self._loaded = picture_ids
        lacking = {one: People(one) for one in picture_ids if not self.holds(one)}
        for speaker in Speaker.objects.filter(picture__in=lacking).order_by("pk"):
            # A speaker merged from workers' marks may yet move or fall, so nothing imported is hung on one.
            if speaker.photo_id is None:
                lacking[speaker.picture_id].add(speaker)
        self._pictures |= lacking

    def mark(self, picture_id: int, person: Person, alone: bool) -> MarkOutcome:
        """Add the person, or give their marks to speakers that had none. `alone`: the picture has no other."""
        people = self._pictures[picture_id]
        same = people.at(person.eye)
        unmarked = [found for one in person.ids if (found := people.by_id.get(one)) and found.eye_x is None]
        if same is None and not unmarked:
            only = _only_match(people.all, person.ids) if alone else None
            namesakes = [people.by_id[one] for one in person.ids if one in people.by_id]
            self.twins += any(self._had_points_before(one) for one in [*namesakes, only] if one)
            unmarked = [only if only and may_get_points(only) else self._add(people)]
        for speaker in unmarked:
            speaker.eye_x, speaker.eye_y = person.eye
            speaker.gaze_x, speaker.gaze_y = person.gaze or (None, None)
            people.index_eye(speaker)
            self._note_change(speaker)
        self._give_ids(people, same or unmarked[0], person.ids)
        self._given_points += unmarked
        if same is None or unmarked:
            return MarkOutcome.ADDED
        if not has_gaze_of(same, person):
            return MarkOutcome.OTHER_GAZE
        self._same_points.append(same)
        return MarkOutcome.KNOWN

    def _had_points_before(self, speaker: Speaker) -> bool:
        return speaker.eye_x is not None and speaker.pk is not None and speaker.pk < self._first_new_id

    def at(self, picture_id: int, eye: Point) -> Speaker:
        """Return the speaker that `mark` found or added for an eye point."""
        speaker = self._pictures[picture_id].at(eye)
        assert speaker is not None
        return speaker

    def whole_picture(self, picture_id: int) -> Speaker:
        """Return the speaker that a table's row without points means, who is the same in every later import."""
        people = self._pictures[picture_id]
        speaker = people.meant_without_points() or self._add(people)
        if not speaker.needs_no_marks:
            speaker.needs_no_marks = True
            self._note_change(speaker)
        return speaker

    def named(self, picture_id: int, source_id: str, alone: bool) -> Speaker:
        """Return the speaker that a vfd row means, or one without marks if that cannot be told yet."""
        people, ids = self._pictures[picture_id], [source_id] if source_id else []
        speaker = people.by_id.get(source_id)
        if speaker is None and alone:
            speaker = _only_match(people.all, ids)
        if speaker is None and not source_id:
            speaker = people.blank()
        speaker = speaker or self._add(people)
        self._give_ids(people, speaker, ids)
        return speaker

    def save(self) -> None:
        items = Item.objects.bulk_create(Item(project=self._project, kind=UtteranceKind.name) for _ in self._new)
        for speaker, item in zip(self._new, items, strict=True):
            speaker.item = item
        Speaker.objects.bulk_create(self._new)
        for speaker in self._changed.values():
            speaker.save()
        self._note_speakers()
        self._new, self._changed, self._given_points, self._same_points = [], {}, [], []
        for picture_id in self._loaded:
            people = self._pictures[picture_id]
            if max(len(people.all), len(people.by_id)) < CROWDED:
                del self._pictures[picture_id]

    def _note_speakers(self) -> None:
        new, given, same = ({one.pk for one in some} for some in (self._new, self._given_points, self._same_points))
        self._first_new_id = min([self._first_new_id, *new])
        note_rows(ITEMS, added=new, known=(given | same) - new)
        note_rows(POINTS, added=given, known=same)

    def _add(self, people: People) -> Speaker:
        speaker = Speaker(picture_id=people.picture_id)
        people.add(speaker)
        self._new.append(speaker)
        return speaker

    def _give_ids(self, people: People, speaker: Speaker, ids: Sequence[str]) -> None:
        # An id that another speaker of the picture owns stays there, so that it always leads to the same one.
        if new_ids := [source_id for source_id in dict.fromkeys(ids) if source_id not in people.by_id]:
            speaker.source_ids = [*speaker.source_ids, *new_ids]
            people.by_id |= dict.fromkeys(new_ids, speaker)
            self._note_change(speaker)

    def _note_change(self, speaker: Speaker) -> None:
        if speaker.pk is not None:
            self._changed[speaker.pk] = speaker


def may_get_points(speaker: Speaker) -> bool:
    # What workers write for a picture as a whole is not said by whoever is marked in it later.
    is_offered = speaker.needs_no_marks and speaker.pk is not None and Slot.objects.filter(item=speaker.pk).exists()
    return speaker.eye_x is None and not is_offered


def has_gaze_of(speaker: Speaker, person: Person) -> bool:
    stored = point(speaker.gaze_x, speaker.gaze_y)
    return is_same_point(stored, person.gaze) if person.gaze else stored is None


def _square(eye: Point) -> tuple[int, int]:
    return math.floor(eye[0] / SAME_POINT), math.floor(eye[1] / SAME_POINT)


def _only_match(present: Sequence[Speaker], ids: Sequence[str]) -> Speaker | None:
    """Return a picture's only speaker, who is the other file's only person unless both files give ids."""
    return present[0] if len(present) == 1 and not (ids and present[0].source_ids) else None


def is_same_point(stored: Sequence[float] | None, given: Sequence[float]) -> bool:
    return stored is not None and math.dist(stored, given) < SAME_POINT

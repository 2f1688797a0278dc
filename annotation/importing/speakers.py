"""Matching imported people with those that a project already has, whichever file came first."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto

from annotation.kinds import UtteranceKind
from annotation.models import Speaker, point
from crowd.models import Item
from formats.gazefollow import Person
from projects.models import Project

# GazeFollow has five decimals, and a spreadsheet may round them. No two people's eyes are this close.
SAME_POINT = 0.001


class Marking(Enum):
    ADDED = auto()
    KNOWN = auto()
    # Known, but the file now gives another gaze point. Workers may have answered to the first, so it stands.
    OTHER_GAZE = auto()


class Cast:
    """The speakers of some pictures. Use it under the project's lock, and end with `save`."""

    def __init__(self, project: Project, picture_ids: Collection[int]) -> None:
        self._project = project
        self._by_picture: dict[int, list[Speaker]] = defaultdict(list)
        # A speaker merged from workers' marks may yet move or fall, so nothing imported is hung on one.
        for speaker in Speaker.objects.filter(picture__in=picture_ids).order_by("pk"):
            if speaker.photo_id is not None:
                continue
            self._by_picture[speaker.picture_id].append(speaker)
        self._new: list[Speaker] = []
        self._changed: dict[int, Speaker] = {}

    def mark(self, picture_id: int, person: Person, alone: bool) -> Marking:
        """Add the person, or give their marks to speakers that had none. `alone`: their file has no other here."""
        present = self._by_picture[picture_id]
        same = next((one for one in present if _near(point(one.eye_x, one.eye_y), person.eye)), None)
        unmarked = [one for one in present if one.eye_x is None and set(one.source_ids) & set(person.ids)]
        if same is None and not unmarked:
            only = _only_match(present, person.ids) if alone else None
            unmarked = [only if only and only.eye_x is None else self._add(picture_id)]
        for speaker in unmarked:
            speaker.eye_x, speaker.eye_y = person.eye
            speaker.gaze_x, speaker.gaze_y = person.gaze or (None, None)
            self._note_change(speaker)
        self._give_ids(same or unmarked[0], person.ids)
        if same is None or unmarked:
            return Marking.ADDED
        stored_gaze = point(same.gaze_x, same.gaze_y)
        agrees = _near(stored_gaze, person.gaze) if person.gaze else stored_gaze is None
        return Marking.KNOWN if agrees else Marking.OTHER_GAZE

    def named(self, picture_id: int, source_id: str, alone: bool) -> Speaker:
        """The speaker that a vfd row means; one without marks if that cannot be told yet."""
        present, ids = self._by_picture[picture_id], [source_id] if source_id else []
        speaker = next((one for one in present if source_id in one.source_ids), None)
        if speaker is None and alone:
            speaker = _only_match(present, ids)
        if speaker is None and not source_id:
            speaker = next((one for one in present if one.eye_x is None and not one.source_ids), None)
        speaker = speaker or self._add(picture_id)
        self._give_ids(speaker, ids)
        return speaker

    def save(self) -> None:
        items = Item.objects.bulk_create(Item(project=self._project, kind=UtteranceKind.name) for _ in self._new)
        for speaker, item in zip(self._new, items, strict=True):
            speaker.item = item
        Speaker.objects.bulk_create(self._new)
        for speaker in self._changed.values():
            speaker.save()

    def _add(self, picture_id: int) -> Speaker:
        speaker = Speaker(picture_id=picture_id)
        self._by_picture[picture_id].append(speaker)
        self._new.append(speaker)
        return speaker

    def _give_ids(self, speaker: Speaker, ids: Sequence[str]) -> None:
        # An id that another speaker of the picture owns stays there, so that it always leads to the same one.
        owned = {source_id for one in self._by_picture[speaker.picture_id] for source_id in one.source_ids}
        if new_ids := [source_id for source_id in dict.fromkeys(ids) if source_id not in owned]:
            speaker.source_ids = [*speaker.source_ids, *new_ids]
            self._note_change(speaker)

    def _note_change(self, speaker: Speaker) -> None:
        if speaker.pk is not None:
            self._changed[speaker.pk] = speaker


def _only_match(present: Sequence[Speaker], ids: Sequence[str]) -> Speaker | None:
    """Where both files have one person in the picture, it is the same one, unless both give ids and they differ."""
    return present[0] if len(present) == 1 and not (ids and present[0].source_ids) else None


def _near(stored: Sequence[float] | None, given: Sequence[float]) -> bool:
    return stored is not None and math.dist(stored, given) < SAME_POINT

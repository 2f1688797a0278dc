"""Matching imported people with those that a project already has, whichever file came first."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from annotation.kinds import UtteranceKind
from annotation.models import Speaker
from crowd.models import Item
from formats.gazefollow import Person
from projects.models import Project

# GazeFollow has five decimals, and a spreadsheet may round them. No two people's eyes are this close.
SAME_POINT = 0.0006


class Cast:
    """The speakers of some pictures. Use it under the project's lock, and end with `save`."""

    def __init__(self, project: Project, picture_ids: Collection[int]) -> None:
        self._project = project
        self._by_picture: dict[int, list[Speaker]] = defaultdict(list)
        for speaker in Speaker.objects.filter(picture__in=picture_ids).order_by("pk"):
            self._by_picture[speaker.picture_id].append(speaker)
        self._new: list[Speaker] = []
        self._changed: dict[int, Speaker] = {}

    def mark(self, picture_id: int, person: Person) -> bool:
        """Add the person, or give their marks to speakers that had only an id. Returns whether that was news."""
        present = self._by_picture[picture_id]
        unmarked = [one for one in present if one.eye_x is None and set(one.source_ids) & set(person.ids)]
        same = next((one for one in present if _has_eye_at(one, person.eye)), None)
        if same is None and not unmarked:
            unmarked = [self._add(picture_id)]
        for speaker in unmarked:
            speaker.eye_x, speaker.eye_y = person.eye
            speaker.gaze_x, speaker.gaze_y = person.gaze or (None, None)
            self._note_change(speaker)
        # Ids that another speaker of the picture owns stay with it, so that vfd.tsv always finds the same one.
        owned = {source_id for one in present for source_id in one.source_ids}
        if new_ids := [source_id for source_id in dict.fromkeys(person.ids) if source_id not in owned]:
            owner = same or unmarked[0]
            owner.source_ids = [*owner.source_ids, *new_ids]
            self._note_change(owner)
        return bool(unmarked)

    def named(self, picture_id: int, source_id: str) -> Speaker:
        """The speaker that a vfd row means; one without marks if the annotation file is yet to come."""
        present = self._by_picture[picture_id]
        if found := next((one for one in present if source_id in one.source_ids), None):
            return found
        if len(present) == 1 and not (source_id and present[0].source_ids):
            return present[0]
        return self._add(picture_id, [source_id])

    def save(self) -> None:
        items = Item.objects.bulk_create(Item(project=self._project, kind=UtteranceKind.name) for _ in self._new)
        for speaker, item in zip(self._new, items, strict=True):
            speaker.item = item
        Speaker.objects.bulk_create(self._new)
        for speaker in self._changed.values():
            speaker.save()

    def _add(self, picture_id: int, source_ids: Sequence[str] = ()) -> Speaker:
        speaker = Speaker(picture_id=picture_id, source_ids=list(source_ids))
        self._by_picture[picture_id].append(speaker)
        self._new.append(speaker)
        return speaker

    def _note_change(self, speaker: Speaker) -> None:
        if speaker.pk is not None:
            self._changed[speaker.pk] = speaker


def _has_eye_at(speaker: Speaker, eye: tuple[float, float]) -> bool:
    if speaker.eye_x is None or speaker.eye_y is None:
        return False
    return max(abs(speaker.eye_x - eye[0]), abs(speaker.eye_y - eye[1])) < SAME_POINT

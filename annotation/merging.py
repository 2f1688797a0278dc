"""Merging workers' gaze marks on photographs into speakers, and keeping the two in step."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import Prefetch

from annotation.agreement import Consensus, GazePoints, Mark, PictureSize, find_consensus
from annotation.kinds import UtteranceKind
from annotation.models import Photo, Speaker, point
from crowd.batches.slots import lock_unclaimed_items
from crowd.merging import Merger, Poll
from crowd.models import Answer, Item


def merge_marks(project_id: int, polls: Sequence[Poll]) -> Merger:
    photos = Photo.objects.select_related("picture").in_bulk([poll.item_id for poll in polls])
    speakers = Speaker.objects.filter(photo__in=photos).select_related("item").order_by("pk")
    speakers_of: dict[int | None, list[Speaker]] = defaultdict(list)
    for speaker in speakers.prefetch_related(Prefetch("marks", Answer.objects.only("pk"))):
        speakers_of[speaker.photo_id].append(speaker)
    unseen = lock_unclaimed_items([one.item for group in speakers_of.values() for one in group if not one.item.removed])

    merger, changes = Merger(), _Changes(project_id)
    supported: list[Speaker] = []
    for poll in polls:
        earlier = speakers_of[poll.item_id]
        chosen, doubts = _choose_speakers(photos[poll.item_id], poll, earlier, unseen, changes)
        changes.give_sources(chosen, earlier, [vote.answer_id for vote in poll.votes])
        supported += chosen
        merger.unsupported += [speaker.pk for speaker in earlier if speaker not in chosen]
        merger.disputed |= doubts
    changes.save()
    merger.supported = [speaker.pk for speaker in supported]
    return merger


def _choose_speakers(
    photo: Photo, poll: Poll, earlier: Sequence[Speaker], unseen: Collection[int], changes: "_Changes"
) -> tuple[list[Speaker], dict[int, str]]:
    """Return a speaker for each consensus. One whom a worker has seen keeps their points, or is withdrawn."""
    size = PictureSize(photo.picture.width or 1, photo.picture.height or 1)
    movable = [one for one in earlier if one.pk in unseen]
    # A speaker whom an admin removed must not come back as a new one.
    fixed = [
        one
        for one in earlier
        if one.pk not in unseen and (one.item.removed or not poll.revoked.intersection(_mark_ids(one)))
    ]
    marks = [
        Mark(vote.answer_id, GazePoints(vote.data["eye"], vote.data["gaze"]), vote.accepted) for vote in poll.votes
    ]
    found, doubts = find_consensus(size, marks, poll.wanted, in_use=[_points_of(one) for one in fixed])

    chosen: list[Speaker] = []
    unmatched = []
    for consensus in found:
        fitting = (
            one for one in fixed + movable if one not in chosen and size.agree(_points_of(one), consensus.points)
        )
        if (speaker := next(fitting, None)) is None:
            unmatched.append(consensus)
        else:
            chosen.append(changes.move(speaker, consensus) if speaker in movable else speaker)
    if poll.complete:
        for consensus in unmatched:
            spare = next((one for one in movable if one not in chosen), None)
            chosen.append(changes.move(spare, consensus) if spare else changes.add(photo, consensus))
    return chosen, doubts


def _points_of(speaker: Speaker) -> GazePoints:
    return GazePoints(point(speaker.eye_x, speaker.eye_y) or [], point(speaker.gaze_x, speaker.gaze_y))


def _mark_ids(speaker: Speaker) -> set[int]:
    return {mark.pk for mark in speaker.marks.all()}


class _Changes:
    """Gathers the writes, so that a chunk of photographs costs no more statements than one."""

    def __init__(self, project_id: int) -> None:
        self._project_id = project_id
        self._added: list[tuple[Speaker, Consensus]] = []
        self._moved: list[tuple[Speaker, Consensus]] = []

    def add(self, photo: Photo, consensus: Consensus) -> Speaker:
        item = Item(project_id=self._project_id, kind=UtteranceKind.name)
        speaker = Speaker(item=item, photo=photo, picture=photo.picture)
        self._added.append((_placed(speaker, consensus.points), consensus))
        return speaker

    def move(self, speaker: Speaker, consensus: Consensus) -> Speaker:
        if (_points_of(speaker), _mark_ids(speaker)) != (consensus.points, set(consensus.mark_ids)):
            self._moved.append((_placed(speaker, consensus.points), consensus))
        return speaker

    def give_sources(self, chosen: Sequence[Speaker], earlier: Sequence[Speaker], answer_ids: Sequence[int]) -> None:
        """Give each chosen speaker a source answer of its own. If none is free, a withdrawn speaker gives theirs up."""
        for item in (speaker.item for speaker in chosen if speaker.item.source_id is None):
            taken = {speaker.item.source_id for speaker in chosen}
            holders = {speaker.item.source_id: speaker.item for speaker in earlier}
            item.source_id = min((one for one in answer_ids if one not in taken), key=lambda one: one in holders)
            if holder := holders.get(item.source_id):
                holder.source_id = None
                holder.save(update_fields=["source"])
            if item.pk:
                item.save(update_fields=["source"])

    def save(self) -> None:
        added, moved = ([speaker for speaker, _ in pairs] for pairs in (self._added, self._moved))
        Item.objects.bulk_create(speaker.item for speaker in added)
        Speaker.objects.bulk_create(added)
        Speaker.objects.bulk_update(moved, ["eye_x", "eye_y", "gaze_x", "gaze_y"], batch_size=100)
        links = Speaker.marks.through
        links.objects.filter(speaker__in=moved).delete()
        links.objects.bulk_create(
            links(speaker_id=speaker.pk, answer_id=mark_id)
            for speaker, consensus in self._added + self._moved
            for mark_id in consensus.mark_ids
        )


def _placed(speaker: Speaker, points: GazePoints) -> Speaker:
    speaker.eye_x, speaker.eye_y = points.eye
    speaker.gaze_x, speaker.gaze_y = points.gaze or (None, None)
    return speaker

"""Importing a GazeFollow table's people, with their eye and gaze points, as items of the utterance task.

A corrected table is also compared here with the speakers that the project has.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from django.db import transaction

from annotation.importing.pictures import CHUNK, StoredPictures, store_pictures
from annotation.importing.speakers import MarkOutcome, People, SpeakerMatcher, has_gaze_of, is_same_point
from annotation.models import Speaker, point
from crowd.imports import Comparison, Difference, ImportReport, Outcome, pair_up
from crowd.models import Item
from formats.errors import Problem
from formats.gazefollow import Person, read_gazefollow
from formats.media_sources import MediaSource
from jobs.context import Progress, sub_progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.models import Project, Staff


def import_gazefollow(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    encoding: str = "",
    passed_over: Collection[int] = (),
) -> ImportReport:
    table = read_gazefollow(file, encoding)
    picture_share = 0.9 if media else 0.4
    pictures = store_pictures(
        project, [person.image for person in table.people], media, sub_progress(progress, 0, picture_share)
    )
    people = [person for person in table.people if person.image in pictures.ids and person.line not in passed_over]
    outcomes, twins = store_people(project, people, pictures, sub_progress(progress, picture_share, 1))
    added, warnings = outcomes.count(MarkOutcome.ADDED), pictures.warnings(had_media=media is not None)
    if moved := outcomes.count(MarkOutcome.OTHER_GAZE):
        line = people[outcomes.index(MarkOutcome.OTHER_GAZE)].line
        warnings.append(
            f"People who already have another gaze point keep it: {moved:,}, the first on line {line}. "
            "To change it, import the file again as a corrected file (replace)."
        )
    counts = {
        "rows": table.rows,
        "people_added": added,
        "already_imported": len(people) - added,
        "images_added": pictures.files_added,
        "text_only": sum(person.image in pictures.text_only for person in people),
    }
    if twins:
        counts["twins"] = twins
    faults = [Problem(one.line, pictures.faults[one.image]) for one in table.people if one.image in pictures.faults]
    return ImportReport(counts, table.problems + faults, warnings)


def store_people(
    project: Project, people: Sequence[Person], pictures: StoredPictures, progress: Progress
) -> tuple[list[MarkOutcome], int]:
    """Store people as speakers. Return what became of each, and how many may be twins of earlier speakers."""
    outcomes: list[MarkOutcome] = []
    crowding = Counter(person.image for person in people)
    matcher = SpeakerMatcher(project)
    for chunk in chunked(people, CHUNK):
        progress(len(outcomes) / len(people), "Storing people")
        with transaction.atomic():
            lock_project(project.pk)
            matcher.load({pictures.ids[person.image] for person in chunk})
            outcomes += [matcher.mark(pictures.ids[one.image], one, alone=crowding[one.image] == 1) for one in chunk]
            matcher.save()
    return outcomes, matcher.twins


def compare_gazefollow(
    project: Project, file: BinaryIO, progress: Progress, encoding: str = ""
) -> Iterator[Comparison]:
    table, people_in = read_gazefollow(file, encoding), defaultdict(list)
    for person in table.people:
        people_in[person.image].append(person)
    yield Comparison.of_problems(table.problems)
    for done, paths in enumerate(chunked(people_in, CHUNK)):
        progress(done * CHUNK / len(people_in), "Comparing people")
        path_of = dict(project.pictures.filter(path__in=paths).values_list("pk", "path"))
        speakers_in = defaultdict(list)
        for speaker in Speaker.objects.filter(picture__in=path_of, photo=None).order_by("pk"):
            speakers_in[path_of[speaker.picture_id]].append(speaker)
        moved: list[Speaker] = []
        comparison = Comparison(partial(store_points, moved))
        for path in paths:
            compare_picture(path, people_in[path], speakers_in[path], comparison, moved)
        comparison.item_ids += with_imported_responses(moved)
        yield comparison


def with_imported_responses(moved: Sequence[Speaker]) -> list[int]:
    """Return the items that show the speakers' points: their own, and those for responses to imported utterances."""
    responses = Item.objects.filter(source__item__in=[one.pk for one in moved], source__worker=None)
    return [*(one.pk for one in moved), *responses.values_list("pk", flat=True)]


def compare_picture(
    path: str, people: list[Person], speakers: list[Speaker], comparison: Comparison, moved: list[Speaker]
) -> list[tuple[Person, Speaker]]:
    """Add one picture's differences to the comparison, and return the pairs that match.

    The speakers that move are added to `moved`, with their new points.
    """
    marked = [one for one in speakers if one.eye_x is not None]
    index = People(0)
    for speaker in marked:
        index.add(speaker)

    def namesake(person: Person) -> Speaker | None:
        named = {index.by_id[one] for one in person.ids if one in index.by_id}
        return named.pop() if len(named) == 1 else None

    def note(outcome: Outcome, person: Person, old: str = "", cause: str = "") -> None:
        new = _describe(person.eye, person.gaze)
        comparison.differences.append(Difference(outcome, person.line, path, old, new, cause))

    left = []
    for person in people:
        if len({index.at(person.eye), namesake(person)} - {None}) > 1:
            note(Outcome.AMBIGUOUS, person, cause="Its id is one speaker's, and its eye point is another's.")
        else:
            left.append(person)
    pairs = pair_up(left, marked, lambda person: index.at(person.eye), lambda speaker: speaker)
    pairs += pair_up(left, marked, namesake, lambda speaker: speaker)
    # Where both sides have ids and they differ, these are different people.
    told_apart = all(one.ids for one in left) and all(one.source_ids for one in marked)
    if not told_apart:
        pairs += pair_up(left, marked, lambda person: path, lambda speaker: path)
    for person in left:
        if index.at(person.eye) or namesake(person) or (marked and not told_apart):
            note(
                Outcome.AMBIGUOUS, person, cause="Nothing says which speaker it means. Give each row its speaker's id."
            )
        else:
            note(Outcome.ADDED, person)
    comparison.differences += (Difference(Outcome.UNMATCHED, None, path, _points_of(one)) for one in marked)
    for person, speaker in pairs:
        if is_same_point(point(speaker.eye_x, speaker.eye_y), person.eye) and has_gaze_of(speaker, person):
            comparison.unchanged += 1
            continue
        note(Outcome.CHANGED, person, _points_of(speaker))
        speaker.eye_x, speaker.eye_y = person.eye
        speaker.gaze_x, speaker.gaze_y = person.gaze or (None, None)
        moved.append(speaker)
    return pairs


def store_points(speakers: Sequence[Speaker], actor: Staff) -> None:
    Speaker.objects.bulk_update(speakers, ["eye_x", "eye_y", "gaze_x", "gaze_y"], batch_size=100)


def _points_of(speaker: Speaker) -> str:
    return _describe(point(speaker.eye_x, speaker.eye_y), point(speaker.gaze_x, speaker.gaze_y))


def _describe(eye: Sequence[float] | None, gaze: Sequence[float] | None) -> str:
    eye_text, gaze_text = (f"({one[0]:.5g}, {one[1]:.5g})" if one else "outside" for one in (eye, gaze))
    return f"eye {eye_text}, gaze {gaze_text}"

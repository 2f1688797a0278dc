"""Importing a GazeFollow table's people, with their eye and gaze points, as items of the utterance task."""

from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO

from django.db import transaction

from annotation.importing.pictures import CHUNK, StoredPictures, store_pictures
from annotation.importing.speakers import MarkOutcome, SpeakerMatcher
from crowd.imports import ImportReport
from formats.errors import Problem
from formats.gazefollow import Person, read_gazefollow
from formats.media_sources import MediaSource
from jobs.context import Progress, sub_progress
from jobs.files import chunked
from projects.actions import lock_project
from projects.models import Project


def import_gazefollow(
    project: Project, file: BinaryIO, media: MediaSource | None, progress: Progress, encoding: str = ""
) -> ImportReport:
    table = read_gazefollow(file, encoding)
    picture_share = 0.9 if media else 0.4
    pictures = store_pictures(
        project, [person.image for person in table.people], media, sub_progress(progress, 0, picture_share)
    )
    people = [person for person in table.people if person.image in pictures.ids]
    outcomes = store_people(project, people, pictures, sub_progress(progress, picture_share, 1))
    added, warnings = outcomes.count(MarkOutcome.ADDED), pictures.warnings(had_media=media is not None)
    if moved := outcomes.count(MarkOutcome.OTHER_GAZE):
        line = people[outcomes.index(MarkOutcome.OTHER_GAZE)].line
        warnings.append(f"People who already have another gaze point keep it: {moved:,}, the first on line {line}.")
    counts = {
        "rows": table.rows,
        "people_added": added,
        "already_imported": len(people) - added,
        "images_added": pictures.files_added,
        "text_only": sum(person.image in pictures.text_only for person in people),
    }
    faults = [Problem(one.line, pictures.faults[one.image]) for one in table.people if one.image in pictures.faults]
    return ImportReport(counts, table.problems + faults, warnings)


def store_people(
    project: Project, people: Sequence[Person], pictures: StoredPictures, progress: Progress
) -> list[MarkOutcome]:
    """Store people as speakers, and return what became of each."""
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
    return outcomes

from collections.abc import Sequence
from typing import BinaryIO

from django.db import transaction

from annotation.importing.pictures import StoredPictures, chunks, store_pictures
from annotation.importing.speakers import Cast
from crowd.imports import ImportReport
from formats.gazefollow import Person, read_gazefollow
from formats.media import MediaSource
from formats.problems import Problem
from jobs.context import Progress, part_of
from projects.actions import lock_project
from projects.models import Project


def import_gazefollow(project: Project, file: BinaryIO, media: MediaSource | None, progress: Progress) -> ImportReport:
    table = read_gazefollow(file)
    split = 0.9 if media else 0.4
    pictures = store_pictures(project, [person.image for person in table.people], media, part_of(progress, 0, split))
    people = [person for person in table.people if person.image in pictures.ids]
    added = store_people(project, people, pictures, part_of(progress, split, 1))
    counts = {
        "rows": table.rows,
        "people_added": added,
        "already_imported": len(people) - added,
        "images_added": pictures.files_added,
        "text_only": sum(person.image in pictures.text_only for person in people),
    }
    faults = [Problem(one.line, pictures.faults[one.image]) for one in table.people if one.image in pictures.faults]
    return ImportReport(counts, table.problems + faults, pictures.warnings(had_media=media is not None))


def store_people(project: Project, people: Sequence[Person], pictures: StoredPictures, progress: Progress) -> int:
    """Returns how many of them were new."""
    added = 0
    for fraction, chunk in chunks(people):
        progress(fraction, "Storing people")
        with transaction.atomic():
            cast = Cast(lock_project(project.pk), {pictures.ids[person.image] for person in chunk})
            added += sum(cast.mark(pictures.ids[person.image], person) for person in chunk)
            cast.save()
    return added

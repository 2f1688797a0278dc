"""vfd.tsv as existing utterances and responses."""

import io
from typing import BinaryIO

from django.db import transaction

from annotation.importing.dialogue import DialogueStore
from annotation.importing.gazefollow import store_people
from annotation.importing.pictures import StoredPictures, chunks, store_pictures
from crowd.filters.current import current_rule_set
from crowd.imports import ImportReport
from formats.gazefollow import Person, read_gazefollow
from formats.media import MediaSource
from formats.problems import FormatError, Problem
from formats.vfd import read_vfd
from jobs.context import Progress, part_of
from projects.actions import lock_project
from projects.models import Project


def import_vfd(project: Project, file: BinaryIO, media: MediaSource | None, progress: Progress) -> ImportReport:
    table = read_vfd(file)
    split = 0.6 if media else 0.1
    pictures = store_pictures(project, [row.image for row in table.rows], media, part_of(progress, 0, split))
    rows = [row for row in table.rows if row.image in pictures.ids]
    warnings = pictures.warnings(had_media=media is not None)
    if media is not None:
        people = _people_in(media, pictures, warnings)
        store_people(project, people, pictures, part_of(progress, split, split))

    store = DialogueStore(rows, pictures)
    for fraction, chunk in chunks(rows):
        part_of(progress, split, 1)(fraction, "Storing utterances and responses")
        with transaction.atomic():
            store.add(current_rule_set(lock_project(project.pk)), chunk)

    counts = store.counts
    if counts["without_gaze"]:
        warnings.append(
            f"{counts['without_gaze']:,} rows have no eye and gaze points yet. "
            "Import their gaze table to add them. Where a picture has several people, its ids must match gf_id."
        )
    totals = {
        "rows": len(table.rows) + len(table.problems),
        "images_added": pictures.files_added,
        "text_only": sum(row.image in pictures.text_only for row in rows),
    }
    faults = [Problem(row.line, pictures.faults[row.image]) for row in table.rows if row.image in pictures.faults]
    return ImportReport({**totals, **counts}, table.problems + faults, warnings)


def _people_in(media: MediaSource, pictures: StoredPictures, warnings: list[str]) -> list[Person]:
    """The marks for these pictures, from any GazeFollow annotation file that came with the images."""
    people = []
    for name in media.names:
        file_name = name.rpartition("/")[2].lower()
        if "annotation" in file_name and file_name.endswith((".txt", ".csv", ".tsv", ".xlsx")):
            try:
                people += read_gazefollow(io.BytesIO(media.read(name))).people
            except FormatError as error:
                warnings.append(f"{name} was not read as gaze marks: {error}")
    return [person for person in people if person.image in pictures.ids]

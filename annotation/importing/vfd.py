"""vfd.tsv as existing utterances and responses."""

import io
from collections import Counter
from collections.abc import Mapping
from typing import BinaryIO

from django.db import transaction

from annotation.importing.dialogue import Chunk, DialogueStore
from annotation.importing.gazefollow import store_people
from annotation.importing.pictures import StoredPictures, store_pictures, text_only_warnings
from annotation.importing.vfd_spool import VfdSpool
from annotation.kinds import ResponseKind
from crowd.filters.current import current_rule_set
from crowd.imported import refresh_statistics, storing_aside
from crowd.imports import ImportReport
from formats.gazefollow import Person, read_gazefollow
from formats.media import MediaSource
from formats.problems import FormatError, Problem
from jobs.context import Progress, no_progress, part_of
from jobs.scratch_database import batches, scratch_database
from projects.actions import lock_project
from projects.models import Project

ROWS_AT_ONCE = 2000


def import_vfd(
    project: Project, file: BinaryIO, media: MediaSource | None, progress: Progress, encoding: str = ""
) -> ImportReport:
    with scratch_database() as database:
        spool = VfdSpool(database, file, encoding, progress)
        total, split = spool.rows + spool.bad_rows, 0.6 if media else 0.1
        counts, warnings, faults = _store_pictures(project, spool, media, part_of(progress, 0, split))
        counts.update(_store_rows(project, spool, faults, part_of(progress, split, 1)))
    if without_gaze := counts["without_gaze"]:
        warnings.append(
            f"{without_gaze:,} {'row has' if without_gaze == 1 else 'rows have'} no eye and gaze points yet. "
            "Import their gaze table to add them. Where a picture has several people, its ids must match gf_id."
        )
    return ImportReport({"rows": total, **counts}, spool.problems, warnings, spool.bad_rows)


def _store_rows(project: Project, spool: VfdSpool, faults: Mapping[str, str], progress: Progress) -> Counter[str]:
    store = DialogueStore(project)
    refresh_statistics("annotation_picture", "annotation_speaker")
    with storing_aside(ResponseKind.name) as store_responses:
        for done, rows in enumerate(batches(spool, ROWS_AT_ONCE)):
            progress(done * ROWS_AT_ONCE / spool.rows, "Storing utterances and responses")
            spool.note([Problem(row.line, faults[row.image]) for row in rows if row.image in faults])
            chunk = Chunk(current_rule_set(project), [row for row in rows if row.image not in faults])
            store.counts["text_only"] += sum(row.is_text_only for row in chunk.rows)
            with transaction.atomic():
                lock_project(project.pk)
                responses = store.add(chunk)
            # If the rules have changed meanwhile, their job waits for this one, and then reads every answer.
            store_responses(chunk.rule_set, responses)
            if done in (1, 16):
                refresh_statistics("crowd_answer", "crowd_item")
    return store.counts


def _store_pictures(
    project: Project, spool: VfdSpool, media: MediaSource | None, progress: Progress
) -> tuple[Counter[str], list[str], dict[str, str]]:
    """The counts so far, warnings, and why some paths' rows cannot be imported."""
    if media is not None:
        # All at once, since which file a path means can depend on the other paths.
        pictures = store_pictures(project, list(spool.images()), media, progress)
        spool.note_pictures(pictures)
        warnings = pictures.warnings(had_media=True)
        store_people(project, _people_in(media, pictures, warnings), pictures, part_of(progress, 1, 1))
        return Counter(images_added=pictures.files_added, text_only=0), warnings, pictures.faults
    faults: dict[str, str] = {}
    examples, lacking = [], 0
    for paths in batches(spool.images(), 5000):
        progress(0, "Storing the pictures' paths")
        pictures = store_pictures(project, paths, None, no_progress)
        spool.note_pictures(pictures)
        faults |= pictures.faults
        examples += sorted(pictures.text_only)[:1]
        lacking += len(pictures.text_only)
    return Counter(images_added=0, text_only=0), text_only_warnings(lacking, examples, had_media=False), faults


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

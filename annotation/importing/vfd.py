"""vfd.tsv as existing utterances and responses."""

import hashlib
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import BinaryIO
from uuid import UUID

from django.db import transaction

from annotation.importing.gazefollow import store_people
from annotation.importing.pictures import StoredPictures, chunks, store_pictures
from annotation.importing.speakers import Cast
from annotation.kinds import ResponseKind, UtteranceKind
from crowd.filters.current import current_rule_set
from crowd.imports import ImportReport
from crowd.kinds import AnswerData
from crowd.models import Answer, Item, Origin, RuleSet
from crowd.screening import screen
from formats.gazefollow import Person, read_gazefollow
from formats.media import MediaSource
from formats.problems import FormatError, Problem
from formats.vfd import VfdRow, read_vfd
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

    counts = Counter(utterances_added=0, responses_added=0, already_imported=0, without_gaze=0)
    occurrences: Counter[UUID] = Counter()
    for fraction, chunk in chunks(rows):
        part_of(progress, split, 1)(fraction, "Storing utterances and responses")
        with transaction.atomic():
            counts.update(_store_rows(current_rule_set(lock_project(project.pk)), chunk, pictures, occurrences))

    if counts["without_gaze"]:
        warnings.append(
            f"{counts['without_gaze']:,} rows have no eye and gaze points yet. "
            "Import the GazeFollow annotation file to add them."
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


def _key(*parts: object) -> UUID:
    return UUID(bytes=hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=16).digest())


def _store_rows(
    rule_set: RuleSet, rows: Sequence[VfdRow], pictures: StoredPictures, occurrences: Counter[UUID]
) -> dict[str, int]:
    cast = Cast(rule_set.project, {pictures.ids[row.image] for row in rows})
    speakers = [cast.named(pictures.ids[row.image], row.gf_id) for row in rows]
    cast.save()

    keys = [_key(row.image, row.gf_id, row.utterance) for row in rows]
    said = {key: (one.pk, {"text": row.utterance}) for key, one, row in zip(keys, speakers, rows, strict=True)}
    utterance_ids, new_utterances = _store_answers(rule_set, UtteranceKind.name, said)
    derived = Item.objects.filter(source__in=utterance_ids.values()).values_list("source", "kind", "pk")
    item_ids = {source: item_id for source, kind, item_id in derived if kind == ResponseKind.name}

    responses, row_keys = {}, []
    for key, row in zip(keys, rows, strict=True):
        row_key = key
        if row.verbal is not None or row.non_verbal is not None:
            # Equal rows are different people's answers, so the third of its kind is a row of its own.
            content = _key(key, row.verbal or "", row.non_verbal or "")
            occurrences[content] += 1
            row_key = _key(content, occurrences[content])
            responses[row_key] = (item_ids[utterance_ids[key]], {"verbal": row.verbal, "non_verbal": row.non_verbal})
        row_keys.append(row_key)
    _, new_responses = _store_answers(rule_set, ResponseKind.name, responses)

    return {
        "utterances_added": len(new_utterances),
        "responses_added": len(new_responses),
        "already_imported": sum(key not in new_utterances and key not in new_responses for key in row_keys),
        "without_gaze": sum(speaker.eye_x is None for speaker in speakers),
    }


def _store_answers(
    rule_set: RuleSet, kind: str, answers: Mapping[UUID, tuple[int, AnswerData]]
) -> tuple[dict[UUID | None, int], set[UUID | None]]:
    """Store those that are new. Returns every answer's id by its key, and the new keys."""
    known = Answer.objects.filter(import_key__in=answers, import_key__isnull=False)
    ids = {
        key: pk for key, pk, owner in known.values_list("import_key", "pk", "project") if owner == rule_set.project_id
    }
    created = Answer.objects.bulk_create(
        Answer(
            project_id=rule_set.project_id,
            kind=kind,
            item_id=item_id,
            data=data,
            origin=Origin.IMPORTED,
            import_key=key,
            screened=True,
        )
        for key, (item_id, data) in answers.items()
        if key not in ids
    )
    screen(rule_set, created)
    return ids | {answer.import_key: answer.pk for answer in created}, {answer.import_key for answer in created}

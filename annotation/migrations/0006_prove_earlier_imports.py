"""Work out what earlier versions' imports added.

A project's imports ran one at a time and ids rise, so their results' counts divide its items among them, provided that
the counts add up. An answer's time says which import added it.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import Max

from crowd.models.imports import as_spans


def note(record: Any, subject: str, added: Iterable[int] = (), known: Iterable[int] = ()) -> None:
    record.notes.create(subject=subject, added=as_spans(sorted(added)), known=as_spans(sorted(known)))


def count(record: Any, *names: str) -> int:
    return sum((record.job.result or {}).get(name, 0) for name in names)


def has_media(record: Any) -> bool:
    return bool(record.job.parameters.get("media") or record.job.parameters.get("folder"))


def mark_proven(records: list[Any], doubtful: set[int]) -> None:
    """Mark as proven the imports that are not doubtful, unless a later one repeated rows which may be theirs."""
    for record in reversed(records):
        if record.pk not in doubtful and record.job.state not in ("queued", "running"):
            record.unproven = ""
            record.save(update_fields=["unproven"])
        if count(record, "already_imported", "duplicates"):
            break


def prove_photos(apps: Apps, project_id: int, records: list[Any]) -> None:
    found = apps.get_model("annotation", "Photo").objects.filter(picture__project=project_id)
    photos = list(found.order_by("pk").values_list("pk", "picture"))
    if len(photos) != sum(count(record, "photos_added") for record in records):
        return
    for record in records:
        own, photos = photos[: count(record, "photos_added")], photos[count(record, "photos_added") :]
        picture_ids = [picture_id for _, picture_id in own]
        note(record, "items", [item_id for item_id, _ in own])
        note(record, "pictures", picture_ids)
        note(record, "picture files", known=picture_ids)
    mark_proven(records, set())


def divide_speakers(answers: Any, speaker_ids: list[int], records: list[Any]) -> list[tuple[list[int], Any]] | None:
    """Return the speakers and the answers that each import added, or None if the records do not settle it."""
    if answers.count() != sum(count(record, "utterances_added", "responses_added") for record in records):
        return None
    shares, taken, any_unmarked = [], 0, False
    for record in records:
        job, own = record.job, answers.none()
        # Giving points to a speaker who had none was counted as adding a person.
        if any_unmarked and job.result and (count(record, "people_added") or has_media(record)):
            return None
        end = taken + count(record, "people_added")
        if added := count(record, "utterances_added", "responses_added"):
            own = answers.filter(created_at__range=(job.started_at, job.finished_at))
            if own.count() != added:
                return None
            # A vfd import made its speakers before the response items of their utterances.
            end = max(taken, bisect_left(speaker_ids, own.aggregate(last=Max("derived_items", default=0))["last"]))
        shares.append((speaker_ids[taken:end], own))
        taken, any_unmarked = end, any_unmarked or bool(count(record, "without_gaze"))
    return shares if taken == len(speaker_ids) else None


def prove_speakers(apps: Apps, project_id: int, records: list[Any]) -> None:
    speakers = apps.get_model("annotation", "Speaker").objects.filter(picture__project=project_id, photo=None)
    picture_of = dict(speakers.values_list("pk", "picture"))
    marked = set(speakers.exclude(eye_x=None).values_list("pk", flat=True))
    with_file = set(speakers.exclude(picture__storage_name="").values_list("picture", flat=True))
    answers = apps.get_model("crowd", "Answer").objects.filter(project=project_id, import_key__isnull=False)
    shares = divide_speakers(answers.filter(kind__in=["utterance", "response"]), sorted(picture_of), records)
    if shares is None:
        return
    doubtful: set[int] = set()
    seen: set[int] = set()
    for record, (added, own) in zip(records, shares, strict=True):
        named = set(own.filter(kind="utterance").values_list("item", flat=True))
        note(record, "items", added, named - set(added))
        note(record, "points", marked.intersection(added))
        note(record, "answers", own.values_list("pk", flat=True))
        pictures = {picture_of[one] for one in named.union(added) if one in picture_of}
        note(record, "pictures", pictures)
        if has_media(record):
            files = pictures & with_file
            attached = [some for some in (set(), files - seen, files) if len(some) == count(record, "images_added")]
            note(record, "picture files", attached[0] if attached else (), files)
            if not attached or not record.job.result:
                doubtful.add(record.pk)
        seen |= pictures
    mark_proven(records, doubtful)


def prove_imports(apps: Apps, schema_editor: object) -> None:
    unproven = apps.get_model("crowd", "Import").objects.exclude(unproven="").select_related("job").order_by("id")
    for project_id in set(unproven.values_list("project", flat=True)):
        records = [(one.job.parameters.get("format"), one) for one in unproven.filter(project=project_id)]
        prove_photos(apps, project_id, [one for name, one in records if name == "photos"])
        prove_speakers(apps, project_id, [one for name, one in records if name in ("gazefollow", "vfd")])
        # A selection import's release names its job, but nothing says which pictures it added.
        selections = [one for name, one in records if name == "vfd-selection"]
        mark_proven(selections, {one.pk for one in selections if has_media(one)})


class Migration(migrations.Migration):
    dependencies = [("annotation", "0005_set_aside_pictures"), ("crowd", "0028_list_earlier_imports")]
    operations = [migrations.RunPython(prove_imports, migrations.RunPython.noop)]

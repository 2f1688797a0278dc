"""The publisher's selection files as a release, with their splits and their train and test negatives as they are."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, BinaryIO

from annotation.importing.pictures import store_pictures
from annotation.importing.selection_files import FLAWS, Published, flaws_of, read_published
from annotation.models import Picture
from annotation.rows import group_of
from crowd.filters.current import current_rule_set
from crowd.imports import ImportReport
from crowd.kinds import MediaFile, ReleaseRow
from crowd.models import Origin
from formats.media import MediaSource
from jobs.context import JobContext, part_of
from releases.manifest import selection_warnings
from releases.models import SPLITS, Release
from releases.sealing import draft_of
from releases.splits import Plan
from releases.spool import Spool

_REDRAWN = "validation"
_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif")


def import_selection(context: JobContext, file: BinaryIO, media: MediaSource | None, encoding: str) -> ImportReport:
    job, project = context.job, context.job.project
    published, problems, warnings = read_published(job.parameters["file_name"], file, media, encoding)
    if media and any(name.lower().endswith(_IMAGES) for name in media.names):
        paths = [one.image for questions in published.values() for one in questions if one.image]
        stored = store_pictures(project, paths, media, part_of(context.progress, 0, 0.6))
        warnings += (
            [f"Images that could not be used: {len(stored.faults):,}, such as {min(stored.faults.values())}"]
            if stored.faults
            else []
        )
    sizes = [sum(len(rows) for (_, one), rows in published.items() if one == split) for split in SPLITS]
    settings = {
        "project": project,
        "name": f"Published {' and '.join(sorted({task for task, _ in published}, reverse=True))} splits",
        "ratios": [round(size / sum(sizes), 4) for size in sizes],
        "rule_set": current_rule_set(project),
    }
    with context.commit():
        release = Release.objects.get_or_create(job=job, defaults=settings)[0]
    # An earlier attempt may have died between freezing it and saying so.
    manifest = release.manifest or _freeze(context, release, published)
    counts = {"release": release.pk, **{f"{split}_rows": size for split, size in zip(SPLITS, sizes, strict=True)}}
    return ImportReport(counts, problems, warnings + manifest["warnings"])


def _freeze(context: JobContext, release: Release, published: Published) -> dict[str, Any]:
    tasks, flaws = sorted({task for task, _ in published}, reverse=True), flaws_of(published)
    pictures = {picture.path: picture for picture in release.project.pictures.exclude(storage_name="")}
    with draft_of(context, release) as draft:
        spool = Spool(draft.folder, draft.splitter(Plan(release.seed, release.ratios)), draft.survey)
        spool.fill(_rows(published, pictures), sum(map(len, published.values())), part_of(context.progress, 0.6, 0.8))
        counts = spool.write(tasks, part_of(context.progress, 0.8, 0.95))
        for task, split in published:
            if split != _REDRAWN:
                counts[task][split]["without_negatives"] = flaws[task][split]["without_negatives"]
        lacking = [f"{task}/{split}" for task in tasks for split in SPLITS if (task, split) not in published]
        warnings = [f"No file came for {', '.join(lacking)}. Put the other files in the media zip."] * bool(lacking)
        draft.survey.warnings += [*warnings, *_flaw_warnings(flaws)]
        draft.survey.warnings += (one for one in selection_warnings(release, counts) if "distinct" in one)
        more = {"published": {"flaws": flaws}, "rule_set": {"version": None, "rules": []}}
        return draft.seal({task: {"splits": splits} for task, splits in counts.items()}, [], more)


def _rows(published: Published, pictures: Mapping[str, Picture]) -> Iterator[ReleaseRow]:
    ids, utterance_ids = count(1), dict[tuple[object, ...], int]()
    for task, split in sorted(published):
        for one in published[task, split]:
            picture = pictures.get(one.image) or Picture()
            context = {
                "id": next(ids),
                "utterance_id": utterance_ids.setdefault((one.utterance, one.image, one.eye), len(utterance_ids) + 1),
                "utterance": one.utterance,
                "utterance_origin": Origin.IMPORTED,
                "image": one.image or None,
                "gf_id": None,
                **{"width": picture.width, "height": picture.height, "eye": one.eye, "gaze": one.gaze},
            }
            yield ReleaseRow(
                task=task,
                group=group_of(picture.content_hash, one.image, one.utterance),
                prompt=one.utterance,
                response=one.response,
                worker_id=None,
                origins=(Origin.IMPORTED,),
                context=context,
                media=MediaFile(picture.storage_name, picture.sha256) if picture.storage_name else None,
                split=split,
                negatives=None if split == _REDRAWN else one.negatives,
            )


def _flaw_warnings(flaws: Mapping[str, Mapping[str, Mapping[str, int]]]) -> Iterator[str]:
    for task, splits in flaws.items():
        for split in (one for one in SPLITS if one in splits):
            counts = splits[split]
            # Validation's own negatives are not in the release.
            shown = ["image_in_another_split"] if split == _REDRAWN else FLAWS
            for name in filter(counts.get, shown):
                yield f"{task}/{split}: {counts[name]:,} of {counts['questions']:,} questions {FLAWS[name]}."

"""Importing VFD's published selection files as a release, with their splits and their train and test negatives."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, BinaryIO

from annotation.importing.pictures import CHUNK, erased_paths, store_pictures
from annotation.models import Picture
from annotation.releasing.rows import group_of
from annotation.releasing.split_files import SplitFiles, split_warnings
from crowd.filters.hits import current_rule_set
from crowd.imports import ImportReport
from crowd.kinds import MediaFile, ReleaseRow, RowContext
from crowd.models import Origin
from crowd.privacy.erasure import WAS_ERASED
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT, erased_text_finder
from formats.decoding import ENCODINGS, detect_encoding
from formats.errors import FormatError, Problem
from formats.images import SUFFIXES
from formats.media_sources import MediaSource
from formats.text import comparison_key
from formats.vfd_selection import SelectionFile, SelectionQuestion, read_selection
from jobs.context import JobContext, sub_progress
from jobs.files import chunked
from projects.models import Project
from releases.builder import save_release
from releases.draft import open_draft
from releases.models import SPLITS, Release
from releases.splits import SplitPlan
from releases.writers import Written

# By task and split.
PublishedQuestions = dict[tuple[str, str], list[SelectionQuestion]]

_REDRAWN = "validation"
_TABLES = (".csv", ".tsv", ".xlsx")
_SPLIT_WORDS = {
    "train": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
}

_FLAWS = {
    "true_among_negatives": "have their true response among their negatives",
    "another_true_among_negatives": "have a negative that is true of their utterance, or only spelt otherwise",
    "repeated_negatives": "have the same negative twice",
    "negatives_from_other_splits": "have a negative that is a true response of another split only",
    "without_negatives": "have no negative",
    "image_in_another_split": "show an image that another split has too",
}


def import_selection(context: JobContext, file: BinaryIO, media: MediaSource | None, encoding: str) -> ImportReport:
    job, project = context.job, context.job.project
    published, problems, warnings = _read_published(job.parameters["file_name"], file, media, encoding)
    paths = [one.image for questions in published.values() for one in questions if one.image]
    erased: set[str] = set()
    if media and any(name.lower().endswith(SUFFIXES) for name in media.names):
        stored = store_pictures(project, paths, media, sub_progress(context.progress, 0, 0.6))
        erased = {path for path, fault in stored.faults.items() if fault.endswith(WAS_ERASED)}
        if stored.faults:
            warnings.append(
                f"Images that could not be used: {len(stored.faults):,}, such as {min(stored.faults.values())}"
            )
    for some in chunked(set(paths), CHUNK):
        taken_again = project.pictures.filter(path__in=some).exclude(storage_name="").values_list("path", flat=True)
        erased |= erased_paths(project, some).difference(taken_again)
    problems += _leave_out_erased(project, published, erased)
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


def _leave_out_erased(project: Project, published: PublishedQuestions, paths: set[str]) -> list[Problem]:
    problems, holds_erased_text = [], erased_text_finder(project)
    for (task, split), questions in published.items():
        kept = []
        for one in questions:
            if one.image in paths:
                problems.append(Problem(one.line, f"{task}/{split}: {one.image}: {WAS_ERASED}"))
            elif holds_erased_text and any(map(holds_erased_text, [one.utterance, one.response, *one.negatives])):
                problems.append(Problem(one.line, f"{task}/{split}: {HOLDS_ERASED_TEXT}"))
            else:
                kept.append(one)
        questions[:] = kept
    if not any(published.values()):
        raise FormatError(f"No question is left. {problems[0].cause}")
    return problems


def _freeze(context: JobContext, release: Release, published: PublishedQuestions) -> dict[str, Any]:
    tasks, flaws = sorted({task for task, _ in published}, reverse=True), _count_flaws(published)
    pictures = {picture.path: picture for picture in release.project.pictures.exclude(storage_name="")}
    with open_draft(context, release) as draft:
        files = SplitFiles(draft, draft.splitter(SplitPlan(release.seed, release.ratios)))
        files.fill(
            _rows(published, pictures), sum(map(len, published.values())), sub_progress(context.progress, 0.6, 0.8)
        )
        counts = files.write(tasks, sub_progress(context.progress, 0.8, 0.95))
        for task, split in published:
            if split != _REDRAWN:
                counts[task][split]["without_negatives"] = flaws[task][split]["without_negatives"]
        warnings = draft.stats.warnings
        if lacking := [f"{task}/{split}" for task in tasks for split in SPLITS if (task, split) not in published]:
            warnings.append(f"No file came for {', '.join(lacking)}. Put the other files in the media zip.")
        warnings += _flaw_warnings(flaws)
        warnings += (warning for warning in split_warnings(release, counts) if "distinct" in warning)
        more = {"published": {"flaws": flaws}, "rule_set": {"version": None, "rules": []}}
        written = {task: Written({"splits": splits, **files.study.entry(task)}) for task, splits in counts.items()}
        return save_release(context, draft, written, more)


def _rows(published: PublishedQuestions, pictures: Mapping[str, Picture]) -> Iterator[ReleaseRow]:
    ids, utterance_ids = count(1), dict[tuple[object, ...], int]()
    for task, split in sorted(published):
        for one in published[task, split]:
            picture = pictures.get(one.image) or Picture()
            values = {
                "utterance_id": utterance_ids.setdefault((one.utterance, one.image, one.eye), len(utterance_ids) + 1),
                "utterance": one.utterance,
                "utterance_origin": Origin.IMPORTED,
                "image": one.image or None,
                "gf_id": None,
                **{"width": picture.width, "height": picture.height, "eye": one.eye, "gaze": one.gaze},
            }
            media = MediaFile(picture.storage_name, picture.sha256) if picture.storage_name else None
            group = group_of(picture.content_hash, one.image, one.utterance)
            yield ReleaseRow(
                task=task,
                id=next(ids),
                context=RowContext(group, one.utterance, values, media),
                response=one.response,
                worker_id=None,
                origin=Origin.IMPORTED.value,
                split=split,
                negatives=None if split == _REDRAWN else one.negatives,
            )


def _flaw_warnings(flaws: Mapping[str, Mapping[str, Mapping[str, int]]]) -> Iterator[str]:
    for task, splits in flaws.items():
        for split in (one for one in SPLITS if one in splits):
            counts = splits[split]
            # Validation's own negatives are not in the release.
            shown = ["image_in_another_split"] if split == _REDRAWN else _FLAWS
            for name in filter(counts.get, shown):
                yield f"{task}/{split}: {counts[name]:,} of {counts['questions']:,} questions {_FLAWS[name]}."


def _read_published(
    name: str, file: BinaryIO, media: MediaSource | None, encoding: str
) -> tuple[PublishedQuestions, list[Problem], list[str]]:
    """Read the uploaded file and those in the media. Return their questions, their bad rows, and warnings."""
    files, warnings = {name: read_selection(file, encoding)}, []
    media = media or MediaSource([], lambda member: b"")
    for member in (one for one in media.names if one.lower().endswith(_TABLES)):
        try:
            table = io.BytesIO(media.read(member))
            found = read_selection(table, read_as := detect_encoding(table, encoding))
        except FormatError as error:
            warnings.append(f"{member} was passed over. {error}")
        else:
            if read_as and not encoding and not read_as.startswith("utf"):
                warnings.append(f"{member} was read as {ENCODINGS[read_as]}.")
            # The zip may well hold the file that was uploaded beside it.
            files = {one: other for one, other in files.items() if one != name or other != found} | {member: found}
    published: PublishedQuestions = {}
    problems = []
    # Files whose names say what they are choose first.
    for one in sorted(files, key=lambda one: _split_named(one) is None):
        task = _task_of(one, files)
        unused = (split for split in SPLITS[:2] if (task, split) not in published)
        split = _split_named(one) or (next(unused, "train") if files[one].has_labels else "test")
        if (task, split) in published:
            raise FormatError(f"{one} is a second file for the {split} split of the {task} task. Give only one.")
        published[task, split] = files[one].questions
        problems += [Problem(problem.line, f"{one}: {problem.cause}") for problem in files[one].problems]
    return published, problems, warnings


def _words_of(name: str) -> list[str]:
    return re.findall("[a-z]+", name.rpartition("/")[2].lower())


def _split_named(name: str) -> str | None:
    return next((_SPLIT_WORDS[word] for word in _words_of(name) if word in _SPLIT_WORDS), None)


def _task_of(name: str, files: Mapping[str, SelectionFile]) -> str:
    if task := files[name].task:
        return task
    joined = "".join(_words_of(name))
    if "verbal" in joined:
        return "non_verbal" if "nonverbal" in joined else "verbal"
    others = {found.task for found in files.values() if found.task}
    if len(others) == 1:
        return others.pop()
    raise FormatError(f"Nothing says which task {name} is for. Begin its name with verbal_ or non_verbal_.")


def _count_flaws(published: PublishedQuestions) -> dict[str, dict[str, dict[str, int]]]:
    """Return how many questions have each flaw, by task and split."""
    true_of, splits_of_response, splits_of_image = defaultdict(set), defaultdict(set), defaultdict(set)
    for (task, split), questions in published.items():
        for one in questions:
            true_of[task, comparison_key(one.utterance)].add(comparison_key(one.response))
            splits_of_response[task, one.response].add(split)
            splits_of_image[task, one.image].add(split)

    def flaws_in(task: str, split: str, question: SelectionQuestion) -> dict[str, bool]:
        negatives = question.negatives
        others = {comparison_key(text) for text in negatives if text != question.response}
        return {
            "true_among_negatives": question.response in negatives,
            "another_true_among_negatives": bool(others & true_of[task, comparison_key(question.utterance)]),
            "repeated_negatives": len(set(negatives)) < len(negatives),
            "negatives_from_other_splits": any(
                split not in splits_of_response.get((task, text), [split]) for text in negatives
            ),
            "without_negatives": not negatives,
            "image_in_another_split": bool(question.image) and len(splits_of_image[task, question.image]) > 1,
        }

    found: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for (task, split), questions in published.items():
        counts = Counter(flaw for one in questions for flaw, has in flaws_in(task, split, one).items() if has)
        found[task][split] = {"questions": len(questions), **{name: counts[name] for name in _FLAWS}}
    return dict(found)

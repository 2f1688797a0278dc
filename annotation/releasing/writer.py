"""The writer of the response selection tasks, in which a row is an utterance, its response and some negatives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePosixPath

from django.db.models import QuerySet

from annotation.models import Speaker
from annotation.releasing.exports import SELECTION_FILES, VFD_TABLE
from annotation.releasing.reissuing import RECOUNTED_WARNINGS, ReissuedSplits
from annotation.releasing.rows import picture_aliases, selection_tasks
from annotation.releasing.split_files import NEGATIVES, SplitCounts, SplitFiles, split_warnings
from annotation.releasing.statistics import RESPONSE_STATISTICS
from crowd.kinds import KINDS, RuleAgainst, TaskKind
from crowd.models import Answer
from formats.plurals import pluralise
from formats.text import comparison_key
from jobs.context import JobFailed, Progress, sub_progress
from projects.models import Project
from releases.draft import Draft
from releases.frozen import FrozenRelease, Row
from releases.models import SPLITS, Release
from releases.near_duplicates import group_near_duplicates, near_duplicate_counts
from releases.predecessor import Predecessor
from releases.splits import SplitPlan, Splitter, conflict_warnings, inherit_splits
from releases.writers import Columns, LeakKey, TaskWriter, Written

_COLUMNS: Columns = {
    **{"id": "whole", "utterance_id": "whole", "utterance": "text", "response": "text", "negatives": ["text"]},
    **{"image": "text", "gf_id": "text", "media": "text", "width": "whole", "height": "whole"},
    **{"eye": ["number"], "gaze": ["number"], "worker": "text", "origin": "text", "utterance_origin": "text"},
    "corrected": "truth",
}
_SCALAR_COLUMNS = [name for name, kind in _COLUMNS.items() if not isinstance(kind, list)]


class SelectionWriter(TaskWriter):
    """Writes the `release_tasks` of every kind together, so that an image has the same split in all of them."""

    default_ratios = (0.8, 0.1, 0.1)
    settings = ("held_out", "group_near_duplicates")
    is_default = True
    columns = _COLUMNS
    jsonl_is_loadable = True
    exports = (VFD_TABLE, SELECTION_FILES)
    row_names = {"verbal": "verbal response", "non_verbal": "non-verbal response"}
    statistics = RESPONSE_STATISTICS
    leak_labels = {"utterances": "Utterances", "workers": "Workers"}
    recounted_warnings = RECOUNTED_WARNINGS

    @property
    def tasks(self) -> Sequence[str]:
        return selection_tasks()

    def applies_to(self, project: Project) -> bool:
        return project.item_set.filter(kind__in=[kind.name for kind in _kinds()]).exists()

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> dict[str, Written]:
        release, project, kinds = draft.release, draft.release.project, _kinds()
        expected = sum(project.answer_set.filter(kind=kind.name).count() * len(kind.release_tasks) for kind in kinds)
        rows = chain.from_iterable(kind.release_rows(project, rule_against) for kind in kinds)
        plan = SplitPlan(release.seed, release.ratios, release.held_out or {}, release.worker_disjoint)
        splitter = draft.splitter(plan)
        files = SplitFiles(draft, splitter)
        files.fill(rows, expected, sub_progress(progress, 0, 0.55))
        inherit_splits(splitter, release, self.tasks, _aliases_of, sub_progress(progress, 0.55, 0.55))
        _settle_splits(draft, splitter, sub_progress(progress, 0.55, 0.7))
        counts = files.write(self.tasks, sub_progress(progress, 0.7, 1))
        _require_held_out(release, counts)
        draft.stats.warnings += split_warnings(release, counts)
        return {task: Written({"splits": splits}) for task, splits in counts.items()}

    def reissue(self, draft: Draft, old: Predecessor, tasks: Sequence[str], progress: Progress) -> dict[str, Written]:
        counts = ReissuedSplits(draft, old, tasks, self).write(progress)
        return {task: Written({"splits": splits}) for task, splits in counts.items()}

    def typed_row(self, row: Row, with_media: bool) -> Row:
        # An older release lacks the mark.
        row = {"corrected": False} | row
        return row if with_media else row | {"media": None}

    def csv_header(self, split: str) -> list[str]:
        negatives = [f"negative_{number + 1}" for number in range(NEGATIVES[split])]
        return [*_SCALAR_COLUMNS, "eye_x", "eye_y", "gaze_x", "gaze_y", *negatives]

    def csv_rows(self, row: Row) -> Iterator[list[object]]:
        eye, gaze = (row[name] or ["", ""] for name in ("eye", "gaze"))
        yield [*map(row.get, _SCALAR_COLUMNS), *eye, *gaze, *row["negatives"]]

    def card_split_notes(self, frozen: FrozenRelease) -> Iterator[str]:
        if "published" in frozen.manifest:
            yield (
                "The splits and the negatives are those of the imported files, except that validation's were drawn "
                "again."
            )
            return
        yield "No image of a response is in two splits under one path, or with equal pixels."
        yield _near_duplicates_note(frozen)
        yield "Negatives come from a row's own split, and never equal a response given to the same utterance."

    def leak_keys(self, row: Row) -> Iterator[LeakKey]:
        yield from super().leak_keys(row)
        yield "images", row["media"] or row["image"], row["image"]
        yield "utterances", comparison_key(row["utterance"]), row["utterance"]

    def answer_and_example(self, row: Row) -> tuple[int, str]:
        return row["id"], row["response"][:100]

    def answers_in(self, row: Row) -> list[int]:
        return [row["id"], row["utterance_id"]]

    def answers_resting_on(self, answers: QuerySet[Answer]) -> Iterable[int]:
        """Return the utterances of the speakers whose points come from these marks."""
        speakers = Speaker.marks.through.objects.filter(answer__in=answers).values("speaker")
        return Answer.objects.filter(item__in=speakers).values_list("pk", flat=True)

    def texts_in(self, row: Row) -> list[str]:
        return [row["utterance"], row["response"]]

    def quotable_texts(self, row: Row) -> list[str]:
        return [row["response"]] if row["response"] else []

    def without_quotes(self, row: Row, must_go: Callable[[str], bool]) -> Row:
        return row | {"negatives": ["" if must_go(text) else text for text in row["negatives"]]}

    def picture_names(self, row: Row) -> list[str]:
        return [row["image"] or "", PurePosixPath(row["media"] or "").stem]

    def media_in(self, row: Row) -> list[str]:
        return [row["media"]] if row["media"] else []

    def stub(self, row: Row, with_picture: bool) -> Row:
        picture = {name: row[name] if with_picture else None for name in ("image", "media")}
        blank = {"utterance": "", "response": "", "negatives": []}
        return super().stub(row, with_picture) | {"utterance_id": row["utterance_id"], **picture, **blank}


def _kinds() -> list[TaskKind]:
    return [kind for kind in KINDS.values() if kind.release_tasks]


def _aliases_of(row: Row, ancestor: Release) -> list[str]:
    return picture_aliases(row["image"], row["media"], row["utterance"])


def _settle_splits(draft: Draft, splitter: Splitter, progress: Progress) -> None:
    release, stats, unreadable = draft.release, draft.stats, 0
    if release.group_near_duplicates:
        unreadable = group_near_duplicates(splitter, release, draft.folder, progress)
    stats.warnings += conflict_warnings(splitter.settle(), "image")
    if release.group_near_duplicates:
        stats.near_duplicates = near_duplicate_counts(splitter, unreadable)
        stats.warnings += stats.near_duplicates.warnings()


def _require_held_out(release: Release, counts: SplitCounts) -> None:
    pinned = " Images keep their splits from the parent, so only new ones can fill them." if release.parent else ""
    for task, least in (release.held_out or {}).items():
        train, validation, test = (counts[task][split]["rows"] for split in SPLITS)
        if min(validation, test) < least or not train:
            raise JobFailed(
                f"The task {task} has too few rows for {least:,} in each of validation and test: they would get "
                f"{validation:,} and {test:,}, and train {train:,}.{pinned} Ask for fewer, or split by ratios."
            )


def _near_duplicates_note(frozen: FrozenRelease) -> str:
    near = frozen.manifest.get("near_duplicates")
    if not (near and near["compared"]):
        return "Resized or recompressed copies were not looked for."
    pictures, sets = pluralise(near["compared"], "picture"), pluralise(near["sets"], "set")
    found = f"A search of {pictures} for near-duplicates found {sets}"
    if divided := near["sets_in_several_splits"]:
        return f"{found}. An earlier release had divided {divided:,} of them between splits, which stands."
    return f"{found}, each within one split." if near["sets"] else f"{found}."

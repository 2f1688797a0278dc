"""The writers of the rows that show a picture: the response selection tasks, and `answers`.

In a selection task, a row is an utterance, its response and some negatives. In `answers`, it has only added questions.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import PurePosixPath

from django.db.models import QuerySet

from annotation.models import Speaker
from annotation.releasing.exports import SELECTION_FILES, VFD_TABLE
from annotation.releasing.item_contexts import ITEM_COLUMNS, describe_items
from annotation.releasing.reissuing import RECOUNTED_WARNINGS, ReissuedSplits
from annotation.releasing.rows import ANSWERS, candidate_rows, opening_of, picture_aliases, selection_tasks
from annotation.releasing.split_files import NEGATIVES, SplitCounts, SplitFiles, divided_warnings, split_warnings
from annotation.releasing.statistics import RESPONSE_STATISTICS
from crowd.kinds import KINDS, RuleAgainst, TaskKind
from crowd.models import Answer
from crowd.privacy.text_columns import texts_in
from crowd.questions import added_questions
from formats.plurals import pluralise
from formats.text import comparison_key
from jobs.context import JobFailed, Progress, sub_progress
from projects.models import Project
from releases.added_columns import added_texts_in
from releases.draft import Draft
from releases.frozen import Columns, FrozenRelease, Row, columns_entry
from releases.long_queries import reading_ahead
from releases.models import SPLITS, Release
from releases.near_duplicates import group_near_duplicates, near_duplicate_counts
from releases.predecessor import Predecessor
from releases.splits import MOVED_BY_IMPORT, SplitPlan, Splitter, conflict_warnings, inherit_splits
from releases.writers import CardTable, ItemContext, LeakKey, TaskWriter, Written

_COLUMNS: Columns = {
    **{"id": "whole", "utterance_id": "whole", "utterance": "text", "response": "text", "negatives": ["text"]},
    **{"image": "text", "gf_id": "text", "media": "text", "width": "whole", "height": "whole"},
    **{"eye": ["number"], "gaze": ["number"], "worker": "text", "origin": "text", "utterance_origin": "text"},
    "corrected": "truth",
}
_TEXT_COLUMNS = ("utterance", "response", "history", "history_actions", "utterance_action")


class _PictureRowWriter(TaskWriter):
    """Describes the rows of both writers, which share their splits."""

    jsonl_is_loadable = True

    def typed_row(self, row: Row, with_media: bool) -> Row:
        # An older release lacks the mark.
        row = {"corrected": False} | row
        return row if with_media else row | {"media": None}

    def csv_header(self, split: str) -> list[str]:
        return [*self._scalar_columns, "eye_x", "eye_y", "gaze_x", "gaze_y"]

    def csv_rows(self, row: Row) -> Iterator[list[object]]:
        eye, gaze = (row[name] or ["", ""] for name in ("eye", "gaze"))
        yield [*map(row.get, self._scalar_columns), *eye, *gaze, *row.get("negatives", ())]

    @cached_property
    def _scalar_columns(self) -> list[str]:
        return [name for name, kind in self.columns.items() if not isinstance(kind, list)]

    def card_split_notes(self, frozen: FrozenRelease) -> Iterator[str]:
        imported = frozen.entry(self.tasks[0]).get("imported_splits")
        if imported:
            yield "A row that was imported with a split has kept it, and so have the answers collected for it."
        if imported and any(imported.values()):
            yield "The splits are not disjoint."
            yield from divided_warnings(imported)
        else:
            yield "No image of a response is in two splits under one path, or with equal pixels."
        yield _near_duplicates_note(frozen, bool(imported))

    def leak_keys(self, row: Row) -> Iterator[LeakKey]:
        yield from super().leak_keys(row)
        yield "images", row["media"] or row["image"], row["image"]
        yield "utterances", comparison_key(row["utterance"] or ""), row["utterance"]

    def answers_in(self, row: Row) -> list[int]:
        return [row["id"], row["utterance_id"] or row["id"], *row.get("history_ids", ())]

    def answers_resting_on(self, answers: QuerySet[Answer]) -> Iterable[int]:
        """Return the utterances of the speakers whose points come from these marks."""
        speakers = Speaker.marks.through.objects.filter(answer__in=answers).values("speaker")
        return Answer.objects.filter(item__in=speakers).values_list("pk", flat=True)

    def texts_in(self, row: Row) -> list[str]:
        return [*texts_in([row.get(name) for name in _TEXT_COLUMNS]), *added_texts_in(row)]

    def picture_names(self, row: Row) -> list[str]:
        return [row["image"] or "", PurePosixPath(row["media"] or "").stem]

    def media_in(self, row: Row) -> list[str]:
        return [row["media"]] if row["media"] else []

    def stub(self, row: Row, with_picture: bool) -> Row:
        picture = {name: row[name] if with_picture else None for name in ("image", "media")}
        return super().stub(row, with_picture) | {"utterance_id": row["utterance_id"], **picture, "utterance": ""}


class AnswersWriter(_PictureRowWriter):
    """Describes the task `answers`. `SelectionWriter` writes and reissues it, with the tasks whose splits it shares."""

    task = ANSWERS
    columns = {name: kind for name, kind in _COLUMNS.items() if name not in ("response", "negatives")}
    row_names = {ANSWERS: "questionnaire answer"}

    def applies_to(self, project: Project) -> bool:
        return False

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> dict[str, Written]:
        return {}

    def reissue(self, draft: Draft, old: Predecessor, tasks: Sequence[str], progress: Progress) -> dict[str, Written]:
        return {}

    def card_facts(self, frozen: FrozenRelease) -> dict[str, str]:
        return {
            "The task answers": "The answers to added questions that no row of verbal or non_verbal carries. Where a "
            "row's id equals its utterance_id, they were given with that utterance"
        }


class SelectionWriter(_PictureRowWriter):
    """Writes the `release_tasks` of every kind together, so that an image has the same split in all of them."""

    default_ratios = (0.8, 0.1, 0.1)
    settings = ("held_out", "group_near_duplicates")
    is_default = True
    columns = _COLUMNS
    exports = (VFD_TABLE, SELECTION_FILES)
    row_names = {"verbal": "verbal response", "non_verbal": "non-verbal response"}
    statistics = RESPONSE_STATISTICS
    leak_labels = {"utterances": "Utterances", "workers": "Workers"}
    recounted_warnings = RECOUNTED_WARNINGS
    item_columns = ITEM_COLUMNS

    @property
    def tasks(self) -> Sequence[str]:
        return selection_tasks()

    def applies_to(self, project: Project) -> bool:
        if project.item_set.filter(kind__in=[kind.name for kind in _kinds()]).exists():
            return True
        return any(added_questions(project, kind) for kind in ("utterance", "gaze"))

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> dict[str, Written]:
        release, project, stats = draft.release, draft.release.project, draft.stats
        expected = sum(project.answer_set.filter(kind=kind.name).count() * len(kind.release_tasks) for kind in _kinds())
        plan = SplitPlan(release.seed, release.ratios, release.held_out or {}, release.worker_disjoint)
        splitter = draft.splitter(plan)
        files = SplitFiles(draft, splitter)
        with reading_ahead(), closing(candidate_rows(project, rule_against)) as rows:
            files.fill(rows, expected, sub_progress(progress, 0, 0.55))
        inherit_splits(splitter, release, [*self.tasks, ANSWERS], _aliases_of, sub_progress(progress, 0.55, 0.55))
        _settle_splits(draft, splitter, files.has_imported_splits, sub_progress(progress, 0.55, 0.7))
        tasks = [*self.tasks, ANSWERS] if files.has_answers else self.tasks
        counts, shared = files.write(tasks, sub_progress(progress, 0.7, 1)), {}
        _require_held_out(release, counts, files.has_imported_splits)
        if files.has_imported_splits:
            shared["imported_splits"] = files.count_divided()
            stats.warnings += divided_warnings(shared["imported_splits"])
        stats.warnings += split_warnings(release, counts, files.has_imported_splits)
        return {
            task: Written(
                {"splits": splits, **columns_entry(files.columns.of(task)), **files.study.entry(task), **shared}
            )
            for task, splits in counts.items()
        }

    def reissue(self, draft: Draft, old: Predecessor, tasks: Sequence[str], progress: Progress) -> dict[str, Written]:
        return ReissuedSplits(draft, old, [*tasks, ANSWERS] if ANSWERS in old.frozen.tasks else tasks).write(progress)

    def describe_items(self, kind: str, item_ids: Collection[int]) -> Mapping[int, ItemContext]:
        return describe_items(kind, item_ids)

    def csv_header(self, split: str) -> list[str]:
        return [*super().csv_header(split), *(f"negative_{number + 1}" for number in range(NEGATIVES[split]))]

    def card_split_notes(self, frozen: FrozenRelease) -> Iterator[str]:
        if "published" in frozen.manifest:
            yield (
                "The splits and the negatives are those of the imported files, except that validation's were drawn "
                "again."
            )
            return
        yield from super().card_split_notes(frozen)
        yield "Negatives come from a row's own split, and never equal a response given to the same utterance."

    def card_tables(self, frozen: FrozenRelease) -> Iterator[CardTable]:
        turns = {task: frozen.entry(task).get("turns", {}) for task in self.tasks}
        if numbers := sorted({number for counts in turns.values() for number in counts}, key=int):
            yield CardTable(
                "Turns",
                "The rows of each task, by the turn that their response is. The opening utterance is turn 1. A row's "
                "`history` has the turns before its `utterance`, oldest first, and the two sides take turns.",
                ["Turn", *turns],
                [[number, *(counts.get(number, 0) for counts in turns.values())] for number in numbers],
            )

    def answer_and_example(self, row: Row) -> tuple[int, str]:
        return row["id"], row["response"][:100]

    def quotable_texts(self, row: Row) -> list[str]:
        return [row["response"]] if row["response"] else []

    def without_quotes(self, row: Row, must_go: Callable[[str], bool]) -> Row:
        return row | {"negatives": ["" if must_go(text) else text for text in row["negatives"]]}

    def stub(self, row: Row, with_picture: bool) -> Row:
        return super().stub(row, with_picture) | {"response": "", "negatives": []}


def _kinds() -> list[TaskKind]:
    return [kind for kind in KINDS.values() if kind.release_tasks]


def _aliases_of(row: Row, ancestor: Release) -> list[str]:
    return picture_aliases(row["image"], row["media"], opening_of(row))


def _settle_splits(draft: Draft, splitter: Splitter, has_imported_splits: bool, progress: Progress) -> None:
    release, stats, unreadable = draft.release, draft.stats, 0
    if release.group_near_duplicates:
        unreadable = group_near_duplicates(splitter, release, draft.folder, progress)
    stats.warnings += conflict_warnings(splitter.settle(), "image")
    if moved := splitter.count_moved():
        stats.warnings.append(
            f"{pluralise(moved, 'image was', 'images were')} {MOVED_BY_IMPORT}. The imported split stands."
        )
    if release.group_near_duplicates:
        stats.near_duplicates = near_duplicate_counts(splitter, unreadable)
        stats.warnings += stats.near_duplicates.warnings(has_imported_splits)


def _require_held_out(release: Release, counts: SplitCounts, has_imported_splits: bool) -> None:
    pinned = " Images keep their splits from the parent, so only new ones can fill them." if release.parent else ""
    if has_imported_splits:
        pinned += " Rows keep the splits that they were imported with."
    for task, least in (release.held_out or {}).items():
        train, validation, test = (counts[task][split]["rows"] for split in SPLITS)
        if min(validation, test) < least or not train:
            raise JobFailed(
                f"The task {task} has too few rows for {least:,} in each of validation and test: they would get "
                f"{validation:,} and {test:,}, and train {train:,}.{pinned} Ask for fewer, or split by ratios."
            )


def _near_duplicates_note(frozen: FrozenRelease, has_imported_splits: bool) -> str:
    near = frozen.manifest.get("near_duplicates")
    if not (near and near["compared"]):
        return "Resized or recompressed copies were not looked for."
    pictures, sets = pluralise(near["compared"], "picture"), pluralise(near["sets"], "set")
    found = f"A search of {pictures} for near-duplicates found {sets}"
    if divided := near["sets_in_several_splits"]:
        cause = "An imported table or an earlier release" if has_imported_splits else "An earlier release"
        return f"{found}. {cause} had divided {divided:,} of them between splits, which stands."
    return f"{found}, each within one split." if near["sets"] else f"{found}."

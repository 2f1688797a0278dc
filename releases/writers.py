"""The interface between releases and tasks. Whatever depends on the shape of a task's rows is its writer's."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from django.db.models import QuerySet

from crowd.kinds import RuleAgainst
from crowd.models import Answer
from formats.charts.figures import Figure
from formats.json_files import json_line
from jobs.context import Progress
from projects.models import Project
from releases.draft import Draft
from releases.frozen import Columns, FrozenRelease, Row
from releases.outputs import OutputContext, OutputKind, Result, register_export
from releases.predecessor import Predecessor

# Something that splits may share: its kind, the key that it is compared by, and how an example shows it.
LeakKey = tuple[str, str | None, str | None]


@dataclass(frozen=True)
class Written:
    # The task's entry in the manifest. It has `splits`, each with its `rows`, and perhaps a `columns_entry`.
    entry: dict[str, Any]
    # Paths within the release, beside those of the split files.
    files: Sequence[str] = ()


@dataclass(frozen=True)
class CardTable:
    # Without one, the table continues the section before it.
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class ItemContext:
    """What the download of current answers says about an item."""

    values: Row
    # Why its answers do not count, for each earlier answer that it shows and that does not.
    left_out: Sequence[str] = ()


@dataclass(frozen=True)
class Statistics:
    """A writer's part of the statistics report, whose JSON holds it under `key`."""

    key: str
    compute: Callable[[OutputContext], Result]
    figures: Callable[[Result], list[Figure]]


class TaskWriter(ABC):
    """Writes a task into a release, and describes it afterwards. Only `task`, `applies_to` and `write` are required."""

    task: ClassVar[str]

    # Freezing.

    advice_when_empty: ClassVar[str] = ""
    default_ratios: ClassVar[Sequence[float]] = (0.7, 0.05, 0.25)
    # Which of a release's `held_out`, `split_by` and `group_near_duplicates` it reads.
    settings: ClassVar[Sequence[str]] = ()
    # A project to which no writer applies gets this one.
    is_default: ClassVar[bool] = False

    @property
    def tasks(self) -> Sequence[str]:
        """The tasks that it writes. Tasks that share their splits have one writer, which overrides this."""
        return [self.task]

    @abstractmethod
    def applies_to(self, project: Project) -> bool: ...

    @abstractmethod
    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> Written | Mapping[str, Written]:
        """Write the split files, and tell `draft.stats` of every row, kept or not, and of the media and warnings.

        A writer of several tasks returns a `Written` for each.
        """

    # Exports.

    columns: ClassVar[Columns] = {"worker": "text", "origin": "text", "extra": "text"}
    # The hub's viewer reads a whole group at a time.
    rows_per_parquet_group: ClassVar[int] = 10_000
    # `datasets` can load the split files only if their rows have exactly the columns.
    jsonl_is_loadable: ClassVar[bool] = False
    # Formats of its own, beside those that every task has.
    exports: ClassVar[Sequence[OutputKind]] = ()
    # Folders of the release that only those formats hold.
    export_folders: ClassVar[Sequence[str]] = ()

    def typed_row(self, row: Row, with_media: bool) -> Row:
        """Return a row with the types of `columns`, for Parquet and CSV."""
        return fit_to_columns(row, self.columns)

    def jsonl_columns(self, first_row: Row) -> Columns:
        """Return the columns that a split file has as it is. An older release may lack some."""
        return {name: kind for name, kind in self.columns.items() if name in first_row}

    def csv_header(self, split: str) -> list[str]:
        return list(self.columns)

    def csv_rows(self, row: Row) -> Iterator[list[object]]:
        """Yield the lines of one typed row."""
        yield [row[name] for name in self.columns]

    # The dataset card.

    # What a sentence calls one row of each task.
    row_names: ClassVar[Mapping[str, str]] = {}

    def unrecorded_counts(self, frozen: FrozenRelease) -> dict[str, int]:
        """Return whatever the card needs that an older release's entry in the manifest lacks."""
        return {}

    def card_facts(self, frozen: FrozenRelease) -> dict[str, str]:
        """Return more rows for the card's table of how the data was collected."""
        return {}

    def card_split_notes(self, frozen: FrozenRelease) -> Iterator[str]:
        """Yield the card's sentences on how the rows were split."""
        yield from ()

    def card_tables(self, frozen: FrozenRelease) -> Iterator[CardTable]:
        """Yield further sections of the card."""
        yield from ()

    # Reports.

    statistics: ClassVar[Statistics | None] = None
    # The leak report's label for each kind of `leak_keys` other than "images".
    leak_labels: ClassVar[Mapping[str, str]] = {"workers": "Workers"}

    def leak_keys(self, row: Row) -> Iterator[LeakKey]:
        yield "workers", row["worker"], row["worker"]

    def answer_and_example(self, row: Row) -> tuple[int, str]:
        """Return the id of a row's answer, by which two releases are compared, and a text that stands for the row."""
        return row["id"], str(row["id"])

    # Erasure and withdrawal. These are also asked about stubs.

    def answers_in(self, row: Row) -> Collection[int]:
        """Return the ids of the answers whose text a row holds, apart from its negatives."""
        return [self.answer_and_example(row)[0]]

    def answers_resting_on(self, answers: QuerySet[Answer]) -> Iterable[int]:
        """Return the ids of other answers whose rows hold something of these, without naming them."""
        return ()

    def texts_in(self, row: Row) -> Iterable[str]:
        """Return what people wrote in a row, apart from its negatives."""
        return ()

    def quotable_texts(self, row: Row) -> Iterable[str]:
        """Return the texts of a row that others in its split may quote, as negatives quote responses."""
        return ()

    def without_quotes(self, row: Row, must_go: Callable[[str], bool]) -> Row:
        """Return a row with an empty text in place of each quote that must go."""
        return row

    def picture_names(self, row: Row) -> Collection[str]:
        """Return the imported path of a row's picture, and its file's hash."""
        return ()

    def media_in(self, row: Row) -> Iterable[str]:
        """Return the paths, as the media index has them, of the files that a row points to."""
        return ()

    def stub(self, row: Row, with_picture: bool) -> Row:
        """Return what stays of a row that must go: no text, and only what a later release needs for its splits."""
        return {"id": row["id"], "worker": row.get("worker")}

    def scrub_own_files(self, frozen: FrozenRelease, folder: Path) -> None:
        """Write its `Written.files` into a folder, without the rows that are stubs in that folder's split files."""
        return

    # Reissuing.

    # Words by which to know the warnings that `reissue` gives anew. The old release's other warnings are kept.
    recounted_warnings: ClassVar[Sequence[str]] = ()

    def reissue(
        self, draft: Draft, old: Predecessor, tasks: Sequence[str], progress: Progress
    ) -> Mapping[str, Written]:
        """Do as `write` does, but from the rows that remain of these tasks in an old release."""
        return {task: self._copy_remaining_rows(draft, old, task, progress) for task in tasks}

    def _copy_remaining_rows(self, draft: Draft, old: Predecessor, task: str, progress: Progress) -> Written:
        old.undescribed_tasks.append(task)
        entry, splits = old.frozen.entry(task), {}
        for split, file in draft.open_split_files(task).items():
            count = 0
            for _, line, row in old.remaining_rows(task, split, self.answer_and_example, _paths_in):
                progress(0, "Copying the rows")
                file.write(line if json.loads(line) == row else json_line(row))
                draft.stats.keep([row["origin"]] if row.get("origin") else [], old.worker_of(row))
                count += 1
            # A split's other counts cannot be made again, so they are kept only if they still hold.
            splits[split] = entry["splits"][split] if count == old.frozen.count(task, split) else {"rows": count}
        return Written(entry | {"splits": splits})

    # The download of current answers.

    # By task kind, the columns that say what an item shows.
    item_columns: ClassVar[Mapping[str, Sequence[str]]] = {}

    def describe_items(self, kind: str, item_ids: Collection[int]) -> Mapping[int, ItemContext]:
        """Return the `item_columns` of a chunk of items of one kind."""
        return {}

    # The release's page.

    # What each split of the manifest counts beside its rows.
    group_name: ClassVar[str] = "images"
    has_videos: ClassVar[bool] = False

    def downloads(self, split: str | None) -> Mapping[str, str]:
        """Return the paths of further files, by label: those of one split or, for None, of the whole task."""
        return {}


class _UninstalledWriter(TaskWriter):
    """Describes a task whose app has been removed since the release was frozen."""

    def applies_to(self, project: Project) -> bool:
        return False

    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> Mapping[str, Written]:
        return {}


WRITERS: list[TaskWriter] = []
# Each gives the card's tables of what has been learnt about a release, perhaps since it was frozen.
CARD_FINDINGS: list[Callable[[FrozenRelease], Iterable[CardTable]]] = []


def register_card_findings(tables: Callable[[FrozenRelease], Iterable[CardTable]]) -> None:
    CARD_FINDINGS.append(tables)


def register_writer(writer: TaskWriter) -> None:
    WRITERS.append(writer)
    for export in writer.exports:
        register_export(export)


def writers_for(project: Project) -> list[TaskWriter]:
    """Return the writers that a new release of a project uses."""
    applying = [writer for writer in WRITERS if writer.applies_to(project)]
    return applying or [writer for writer in WRITERS if writer.is_default]


def writers_in(frozen: FrozenRelease) -> list[TaskWriter]:
    """Return the writers that have rows in a release."""
    return [writer for writer in WRITERS if any(map(frozen.count, writer.tasks))]


def writer_of(task: str) -> TaskWriter:
    return next((writer for writer in WRITERS if task in writer.tasks), _UninstalledWriter())


def row_name(task: str) -> str:
    return writer_of(task).row_names.get(task, task)


def _paths_in(value: object) -> Iterator[str]:
    """Yield every text in a row, since any may be the path of a media file."""
    if isinstance(value, str):
        yield value.removeprefix("../")
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(member)


def fit_to_columns(fields: Row, columns: Columns) -> Row:
    """Return a value for each column. Fields that have no column go into `extra`, as JSON."""
    extra = {name: value for name, value in fields.items() if name not in columns or name == "extra"}
    return {name: fields.get(name) for name in columns} | {"extra": json.dumps(extra, ensure_ascii=False)}

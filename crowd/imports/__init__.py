"""Importing users' files. Task apps register the formats that are defined here, and `job.py` runs them.

`undo.py` takes an import back, and `replacing.py` applies a corrected file.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, BinaryIO, TypeVar

from formats.errors import Problem
from formats.media_sources import MediaSource
from jobs.context import JobContext, Progress
from projects.models import Project, Staff

MAX_PROBLEMS_LISTED = 1000


@dataclass(frozen=True)
class ImportReport:
    counts: dict[str, int]
    problems: list[Problem]
    warnings: list[str]
    # The number of bad rows, if `problems` does not list them all.
    bad_rows: int = 0
    # The columns that were read, by our names for them, if the format lets the user choose.
    columns: Mapping[str, str] | None = None


class Outcome(StrEnum):
    CHANGED = "changed"
    ADDED = "added"
    # The project has it, in a picture that the file names, and the file does not.
    UNMATCHED = "unmatched"
    AMBIGUOUS = "ambiguous"
    BAD = "bad"


@dataclass(frozen=True, slots=True)
class Difference:
    outcome: Outcome
    # The file's line, or the dialog's id. None for what is not in the file.
    row: int | str | None
    # The picture's path, or the turn.
    where: str = ""
    old: str = ""
    new: str = ""
    # Why it is ambiguous or bad.
    cause: str = ""


@dataclass
class Comparison:
    """How some rows of a corrected file differ from the project's."""

    # It stores the changes, for an admin, inside a transaction that holds the project's lock.
    apply: Callable[[Staff], object] = lambda actor: None
    differences: list[Difference] = field(default_factory=list)
    unchanged: int = 0
    # The items that show workers something that changes.
    item_ids: list[int] = field(default_factory=list)

    @classmethod
    def of_problems(cls, problems: Sequence[Problem]) -> "Comparison":
        return cls(differences=[Difference(Outcome.BAD, one.line or None, cause=one.cause) for one in problems])


Given = TypeVar("Given")
Stored = TypeVar("Stored")


def pair_up(
    given: list[Given],
    stored: list[Stored],
    key_of_given: Callable[[Given], Hashable],
    key_of_stored: Callable[[Stored], Hashable],
    interchangeable: bool = False,
) -> list[tuple[Given, Stored]]:
    """Take the pairs that share a key out of both lists, and return them. None is no key.

    A key that is on either side twice pairs nothing, unless rows with equal keys are `interchangeable`.
    """
    sides: dict[Hashable, tuple[list[Given], list[Stored]]] = defaultdict(lambda: ([], []))
    for row in given:
        sides[key_of_given(row)][0].append(row)
    for known in stored:
        sides[key_of_stored(known)][1].append(known)
    pairs: list[tuple[Given, Stored]] = []
    for key, (rows, knowns) in sides.items():
        if key is not None and (interchangeable or len(rows) == len(knowns) == 1):
            pairs += zip(rows, knowns, strict=False)
    paired = {id(one) for pair in pairs for one in pair}
    given[:] = [row for row in given if id(row) not in paired]
    stored[:] = [known for known in stored if id(known) not in paired]
    return pairs


@dataclass(frozen=True)
class ColumnChoice:
    """How users say which of a file's columns holds what. Their choice is the option `columns`, as JSON."""

    # Our names, with their labels.
    labels: Mapping[str, str]
    # It returns the choice as a mapping, and raises FormatError if no file could fit it.
    parse: Callable[[str], Mapping[str, str]]
    # It is given a file's header and a choice, or None for the guessed one, and raises FormatError if they do not fit.
    match: Callable[[list[str], Mapping[str, str] | None], Mapping[str, str]]
    # It is given the file and its encoding, and returns its `header`, its `first_rows` and the guessed `columns`.
    first_rows: Callable[[BinaryIO, str], dict[str, Any]]


@dataclass(frozen=True)
class ImportFormat:
    name: str
    label: str
    # It must read the whole file before it stores anything, and add nothing when run again.
    # It is given the project, the file, the media if any and a Progress, and by name `encoding` and the options.
    run: Callable[..., ImportReport]
    # Each option that it takes, with its values.
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # It starts whatever is to follow the import, for the admin who asked for it.
    then: Callable[[Staff, Project], object] | None = None
    # It compares a corrected file with the project, and takes the same arguments as `run`, but no media.
    # A format that has it also takes `passed_over` in `run`: the `row` of each ambiguous difference.
    compare: Callable[..., Iterator[Comparison]] | None = None
    columns: ColumnChoice | None = None


@dataclass(frozen=True)
class MediaFormat:
    """A format without a table. The uploaded file, the zip and the folder all count as media, and any one will do."""

    name: str
    label: str
    # It must add nothing when run again. A problem's line is its file's number, in the order read.
    run: Callable[[Project, Sequence[MediaSource], Progress], ImportReport]


@dataclass(frozen=True)
class ReleaseFormat:
    """A format that the import's own job turns into a release."""

    name: str
    label: str
    # It is given the job's context, the file, the media if any and the encoding that the user named.
    run: Callable[[JobContext, BinaryIO, MediaSource | None, str], ImportReport]


AnyFormat = ImportFormat | MediaFormat | ReleaseFormat
IMPORT_FORMATS: dict[str, AnyFormat] = {}


def register_import_format(import_format: AnyFormat) -> None:
    IMPORT_FORMATS[import_format.name] = import_format

"""Tasks whose rows are not responses with negatives. Each writes its own files into a release."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from crowd.kinds import RuleAgainst
from formats.plurals import pluralise
from jobs.context import Progress
from projects.models import Project
from releases.sealing import Draft
from releases.splits import IN_SEVERAL_SPLITS


@dataclass(frozen=True)
class Written:
    # For the manifest. It has `splits`, each with its `rows`.
    entry: dict[str, Any]
    # Paths within the release, beside those of the split files.
    files: list[str]


class TaskWriter(ABC):
    task: ClassVar[str]
    # What to do about a release that would have none of its rows.
    advice_when_empty: ClassVar[str]

    @abstractmethod
    def applies_to(self, project: Project) -> bool: ...

    @abstractmethod
    def write(self, draft: Draft, rule_against: RuleAgainst, progress: Progress) -> Written:
        """Tells the draft's survey of every row, kept or not, and of its media and warnings."""


WRITERS: list[TaskWriter] = []


def register_writer(writer: TaskWriter) -> None:
    WRITERS.append(writer)


def writers_for(project: Project) -> list[TaskWriter]:
    return [writer for writer in WRITERS if writer.applies_to(project)]


def conflict_warnings(count: int, what: str) -> list[str]:
    """Return the warning for groups that ancestors had in several splits. `what` is "image", "flow" or "dialog"."""
    if not count:
        return []
    return [
        f"{pluralise(count, f'{what} was', f'{what}s were')} {IN_SEVERAL_SPLITS}. Each is in the most held-out of those."
    ]

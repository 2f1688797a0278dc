"""Which rows go with an import when it is undone, and the interface through which each task app takes its part."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import ClassVar

from django.db import models
from django.db.models import QuerySet

from crowd.models import Import, ImportNote
from crowd.models.imports import ANSWERS, ITEMS, STORED_FILES, as_spans
from jobs.context import JobContext
from projects.actions import lock_project
from projects.etags import Facts


class IdSet:
    """Ids that are held as spans, so that a large import takes little memory."""

    def __init__(self, spans: Iterable[list[int]]) -> None:
        self._firsts: list[int] = []
        self._lasts: list[int] = []
        for first, last in sorted(spans):
            if self._lasts and first <= self._lasts[-1] + 1:
                self._lasts[-1] = max(self._lasts[-1], last)
            else:
                self._firsts.append(first)
                self._lasts.append(last)

    def __contains__(self, row_id: object) -> bool:
        if not isinstance(row_id, int):
            return False
        place = bisect_right(self._firsts, row_id)
        return place > 0 and row_id <= self._lasts[place - 1]

    def __iter__(self) -> Iterator[int]:
        for first, last in zip(self._firsts, self._lasts, strict=True):
            yield from range(first, last + 1)

    def __reversed__(self) -> Iterator[int]:
        for first, last in zip(reversed(self._firsts), reversed(self._lasts), strict=True):
            yield from range(last, first - 1, -1)

    def __len__(self) -> int:
        return sum(self._lasts) - sum(self._firsts) + len(self._firsts)


def ids_noted(notes: QuerySet[ImportNote], columns: Sequence[str] = ("added", "known")) -> IdSet:
    return IdSet(span for row in notes.values_list(*columns).iterator() for span in chain(*row))


class ImportUndoer(ABC):
    """One task app's part in undoing imports."""

    formats: ClassVar[Collection[str]]
    # The app's tables whose primary key is an item, and those whose key is an answer. Their rows go with it.
    item_models: ClassVar[Sequence[type[models.Model]]]
    answer_models: ClassVar[Sequence[type[models.Model]]] = ()

    def __init__(self, plan: "UndoPlan") -> None:
        self.plan = plan

    @abstractmethod
    def last_frozen_at(self) -> datetime | None:
        """Return when the project's answers were last read into a release."""

    @abstractmethod
    def released_files(self) -> set[str]:
        """Return the storage names that the project's releases point to."""

    def later_items(self) -> Iterable[int]:
        """Return the items that a batch has since made of what goes, and that go with it."""
        return ()

    def facts(self) -> Facts:
        return {}

    @abstractmethod
    def stripped_items(self) -> Iterator[list[int]]:
        """Yield, a chunk at a time, the items that stay in use but lose points or pictures."""

    def files_of(self, item_ids: Collection[int], answer_ids: Collection[int]) -> Iterable[str]:
        """Return the storage names in the app's rows for these items and answers, which are about to be deleted."""
        return ()

    @abstractmethod
    def finish(self, context: JobContext) -> list[str]:
        """Strip the items, and free the paths and ids of those that had to stay. Return warnings. Safe to repeat."""


UNDOERS: dict[str, type[ImportUndoer]] = {}


def register_undoer(undoer: type[ImportUndoer]) -> None:
    UNDOERS.update(dict.fromkeys(undoer.formats, undoer))


class UndoPlan:
    """What goes with one import."""

    def __init__(self, record: Import) -> None:
        self.record, self.project = record, record.project
        self.undoer = UNDOERS[record.format](self)
        self.own_items, self.answers = self.going(ITEMS), self.going(ANSWERS)
        self.items = IdSet(chain(as_spans(self.own_items), as_spans(self.undoer.later_items())))

    def brought(self, subject: str) -> IdSet:
        return ids_noted(self.record.notes.filter(subject=subject))

    def notes_of_others(self, subject: str) -> QuerySet[ImportNote]:
        others = self.project.imports.filter(undone_at=None).exclude(pk=self.record.pk)
        return ImportNote.objects.filter(record__in=others, subject=subject)

    def going(self, subject: str) -> IdSet:
        """Return the rows that only this import still brings. One that no import is known to have added stays."""
        added = ids_noted(ImportNote.objects.filter(record__project=self.project, subject=subject), ["added"])
        shared = ids_noted(self.notes_of_others(subject))
        return IdSet(as_spans(one for one in self.brought(subject) if one in added and one not in shared))

    @cached_property
    def shown_since(self) -> datetime:
        """The earliest time at which a worker could see what goes, which may have come with an undone import."""
        earlier = self.project.imports.filter(pk__lt=self.record.pk, undone_at__gt=self.record.job.created_at)
        return next(filter(self._shares_rows_with, earlier.order_by("id")), self.record).job.created_at

    def _shares_rows_with(self, other: Import) -> bool:
        for subject in set(other.notes.values_list("subject", flat=True)):
            own = self.brought(subject)
            if any(one in own for one in ids_noted(other.notes.filter(subject=subject))):
                return True
        return False

    @cached_property
    def released_files(self) -> set[str]:
        return self.undoer.released_files()

    def free_files(self, storage_names: Iterable[str]) -> None:
        """Have these files deleted at the end, unless they are in use. Call it in the transaction that frees them."""
        if names := sorted(set(filter(None, storage_names))):
            self.record.notes.create(subject=STORED_FILES, details=names)

    @contextmanager
    def commit(self, context: JobContext) -> Iterator[None]:
        with context.commit():
            lock_project(self.project.pk)
            yield

"""Replacing a worker's name and marketplace ids in the records that they were copied into.

A name can also be an ordinary word, or another worker's. So it is replaced wherever a record is about this worker,
and in the other records of their own projects only if it could mean nothing else.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from django.db.models import Max, Q, QuerySet, TextField
from django.db.models.functions import Cast

from crowd import models
from crowd.access import projects_of
from crowd.workers.names import names_containing
from jobs.files import chunked
from jobs.models import UNFINISHED, Job
from projects.models import AuditEvent, Project

# This matches one Latin word, such as Mark or Pilot; several in small letters; a number; and anything short.
_AMBIGUOUS_NAME = re.compile(r"[A-Za-z_.]+|[a-z ]+|[0-9]+|.{,3}", re.DOTALL)
# A filter rule's own text stays, or an erasure would change what it removes.
_NEVER_REPLACED = ("values", "unless")
# In another letter case one word, such as Rose, may be an ordinary one. Several words or an id may not.
_MORE_THAN_A_WORD = re.compile(r"[\d @]")

Column = tuple[QuerySet[Any], str]


class NameOccurrences:
    """The records that hold one of a worker's names. Finding them reads whole tables, and replacing them does not."""

    def __init__(self, worker_id: int, names: Collection[str]) -> None:
        self._found: list[_ColumnOccurrences] = []
        about_anyone = _columns_about_anyone(worker_id)
        # The longest goes first, as a name may hold an id.
        for text in sorted(names, key=len, reverse=True):
            name = _Name(worker_id, text)
            self._found += [_ColumnOccurrences(name, column, is_certain=True) for column in _columns_about(worker_id)]
            self._found += [_ColumnOccurrences(name, column, name.is_unmistakable) for column in about_anyone]

    def replace_with(self, stand_in: str) -> None:
        for column in self._found:
            column.replace_with(stand_in)


def _columns_about(worker_id: int) -> list[Column]:
    reviews = models.Review.objects.filter(pk__in=models.Review.objects.filter(answers__worker=worker_id).values("pk"))
    return [
        (models.WhitelistChange.objects.filter(worker=worker_id), "reason"),
        (models.Flag.objects.filter(worker=worker_id), "reason"),
        (models.LedgerEntry.objects.filter(worker=worker_id).exclude(note=""), "note"),
        *((reviews, field) for field in ("feedback", "comments")),
    ]


def _columns_about_anyone(worker_id: int) -> list[Column]:
    projects = projects_of(worker_id)
    own = Q(project__in=projects)
    used = models.Batch.objects.filter(own).values("whitelist")
    lists = models.Whitelist.objects.filter(
        Q(pk__in=models.WhitelistChange.objects.filter(worker=worker_id).values("whitelist")) | Q(pk__in=used)
    )
    fellows = models.Seat.objects.filter(batch__project__in=projects).values("worker")
    fields_by_rows: list[tuple[QuerySet[Any], tuple[str, ...]]] = [
        (AuditEvent.objects.filter(own | Q(project=None)), ("detail",)),
        (Job.objects.filter(own).exclude(state__in=UNFINISHED), ("title", "parameters", "result", "error")),
        (models.Participant.objects.filter(own), ("reasons", "pause_reason")),
        (lists, ("name",)),
        (models.WhitelistChange.objects.filter(whitelist__in=lists), ("reason",)),
        (models.Worker.objects.filter(pk__in=fellows), ("state_reason",)),
        (models.ProjectBlock.objects.filter(own), ("reason",)),
        (models.Flag.objects.filter(item__project__in=projects), ("reason",)),
        (models.LedgerEntry.objects.filter(own).exclude(note=""), ("note",)),
        (models.Review.objects.filter(own), ("feedback", "comments")),
        (models.QualityAudit.objects.filter(own), ("name", "scope", "categories")),
        (models.AuditEntry.objects.filter(audit__project__in=projects), ("faults",)),
        (models.RuleSet.objects.filter(own), ("rules", "note")),
        (models.FilterHit.objects.filter(rule_set__project__in=projects), ("rule",)),
        (Project.objects.filter(pk__in=[project.pk for project in projects]), ("name",)),
        (models.Batch.objects.filter(own), ("name", "instructions")),
    ]
    return [(rows, field) for rows, fields in fields_by_rows for field in fields]


class _ColumnOccurrences:
    def __init__(self, name: "_Name", column: Column, is_certain: bool) -> None:
        self._name, self._surely_them = name, is_certain
        rows, self._field = column
        self._newest = rows.model.objects.aggregate(newest=Max("pk", default=0))["newest"]
        self._rows = rows.annotate(as_text=Cast(self._field, TextField())).filter(name.in_text("as_text"))
        self._ids = list(self._rows.filter(pk__lte=self._newest).values_list("pk", flat=True))

    def replace_with(self, stand_in: str) -> None:
        written_since = self._rows.filter(pk__gt=self._newest)
        for rows in [*(self._rows.filter(pk__in=some) for some in chunked(self._ids, 500)), written_since]:
            for pk, value in rows.values_list("pk", self._field):
                if (scrubbed := self._name.replaced_in(value, stand_in, self._surely_them)) != value:
                    self._store(pk, scrubbed)

    def _store(self, pk: int, value: Any) -> None:
        model = self._rows.model
        if limit := model._meta.get_field(self._field).max_length:
            value = value[:limit]
        if model is models.LedgerEntry:
            models.LedgerEntry.objects.filter(pk=pk).rewrite_note(value)
        else:
            model.objects.filter(pk=pk).update(**{self._field: value})


class _Name:
    def __init__(self, worker_id: int, text: str) -> None:
        self.worker_id, self.text = worker_id, text
        flags = re.IGNORECASE if _MORE_THAN_A_WORD.search(text) else re.NOFLAG
        # \b would find no edge between a Japanese name and the word after it.
        self.pattern = re.compile(rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])", flags)
        alike = [name for owner, name in names_containing(text) if owner != worker_id]
        self.is_unmistakable = not _AMBIGUOUS_NAME.fullmatch(text) and not any(map(self.pattern.search, alike))

    def in_text(self, field: str) -> Q:
        # SQLite ignores the case of ASCII letters only. It keeps JSON as Python escaped it, and PostgreSQL does not.
        cases = {self.text, self.text.lower(), self.text.upper(), self.text.title()}
        spellings = cases | {json.dumps(case, ensure_ascii=plain)[1:-1] for case in cases for plain in (True, False)}
        if self.text.isascii():
            spellings = {spelling.lower() for spelling in spellings}
        return Q(*((f"{field}__icontains", spelling) for spelling in spellings), _connector=Q.OR)

    def replaced_in(self, value: Any, stand_in: str, is_certain: bool) -> Any:
        if isinstance(value, dict):
            is_certain = is_certain or self._is_about_them(value)
            return {
                key: member if key in _NEVER_REPLACED else self.replaced_in(member, stand_in, is_certain)
                for key, member in value.items()
            }
        if isinstance(value, list):
            return [self.replaced_in(member, stand_in, is_certain) for member in value]
        return self.pattern.sub(stand_in, value) if is_certain and isinstance(value, str) else value

    def _is_about_them(self, record: dict[str, Any]) -> bool:
        listed = record.get("workers")
        ids = [record.get("worker"), record.get("worker_id"), *(listed if isinstance(listed, list) else [])]
        return self.worker_id in ids

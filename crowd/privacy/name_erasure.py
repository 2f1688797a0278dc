"""Replacing a worker's name and marketplace ids in the records that they were copied into.

A name can also be an ordinary word, or another worker's. So it is replaced wherever a record is about this worker,
and in the other records of their own projects only if it could mean nothing else. `releases.worker_names`, which knows
how people write names, erases it from answers.
"""

import json
import re
from collections.abc import Collection
from functools import partial
from typing import Any

from django.db.models import Max, Q, TextField
from django.db.models.functions import Cast

from crowd import models
from crowd.access import projects_of
from crowd.privacy.text_columns import (
    Column,
    is_code,
    replaced_key,
    rewrite_cell,
    rewrite_waiting_messages,
    text_columns,
)
from crowd.workers.names import names_containing
from formats.words import UNSPACED
from projects.models import AuditEvent

# This matches one Latin word, such as Mark or Pilot; several in small letters; a number; and anything short.
_AMBIGUOUS_NAME = re.compile(r"[A-Za-z_.]+|[a-z ]+|[0-9]+|.{,3}", re.DOTALL)
# In another letter case one word, such as Rose, may be an ordinary one. Several words or an id may not.
_MORE_THAN_A_WORD = re.compile(r"[\d @]")


class NameOccurrences:
    """The records that hold one of a worker's names. Finding them reads whole tables, and replacing them does not."""

    def __init__(self, worker_id: int, names: Collection[str]) -> None:
        self._found: list[_ColumnOccurrences] = []
        about_anyone = _columns_about_anyone(worker_id)
        # A Japanese name is written with or without a space.
        names = {*names, *("".join(name.split()) for name in names if re.match(f"[{UNSPACED}]", name))}
        # The longest goes first, as a name may hold an id.
        self._names = [_Name(worker_id, text) for text in sorted(names, key=len, reverse=True)]
        for name in self._names:
            self._found += [_ColumnOccurrences(name, column, is_certain=True) for column in _columns_about(worker_id)]
            self._found += [_ColumnOccurrences(name, column, name.is_unmistakable) for column in about_anyone]

    def replace_with(self, stand_in: str) -> None:
        for column in self._found:
            column.replace_with(stand_in)
        for name in self._names:
            if name.is_unmistakable:
                rewrite_waiting_messages(partial(name.pattern.sub, stand_in))


def _columns_about(worker_id: int) -> list[Column]:
    reviews = models.Review.objects.filter(pk__in=models.Review.objects.filter(answers__worker=worker_id).values("pk"))
    return [
        Column(models.WhitelistChange.objects.filter(worker=worker_id), "reason"),
        Column(models.Flag.objects.filter(worker=worker_id), "reason"),
        Column(models.LedgerEntry.objects.filter(worker=worker_id).exclude(note=""), "note"),
        *(Column(reviews, field) for field in ("feedback", "comments")),
    ]


def _columns_about_anyone(worker_id: int) -> list[Column]:
    # A worker who is in no project may still be in a whitelist, and in audit rows.
    lists = models.Whitelist.objects.filter(changes__worker=worker_id).values("pk")
    columns = [
        Column(AuditEvent.objects.filter(project=None), "detail"),
        Column(models.Whitelist.objects.filter(pk__in=lists), "name"),
        Column(models.WhitelistChange.objects.filter(whitelist__in=lists), "reason"),
        *text_columns(projects_of(worker_id)),
    ]
    # A name in what an item came with, such as a brand in a dialog, is no worker's.
    return [column for column in columns if column.rows.model._meta.pk.related_model is not models.Item]


class _ColumnOccurrences:
    def __init__(self, name: "_Name", column: Column, is_certain: bool) -> None:
        self._name, self._surely_them, self._column = name, is_certain, column
        self._newest = column.rows.model._base_manager.aggregate(newest=Max("pk", default=0))["newest"]
        holding = column.rows.annotate(as_text=Cast(column.name, TextField())).filter(name.in_text("as_text"))
        self._keys = holding.values_list("pk", flat=True)
        self._found = list(self._keys.filter(pk__lte=self._newest))

    def replace_with(self, stand_in: str) -> None:
        change = partial(self._name.replaced_in, stand_in=stand_in, is_certain=self._surely_them)
        for pk in [*self._found, *self._keys.filter(pk__gt=self._newest)]:
            rewrite_cell(self._column, pk, change)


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
            replace = partial(self.replaced_in, stand_in=stand_in, is_certain=is_certain)
            return {
                replaced_key(key, replace): member if is_code(key, value) else replace(member)
                for key, member in value.items()
            }
        if isinstance(value, list):
            return [self.replaced_in(member, stand_in, is_certain) for member in value]
        return self.pattern.sub(stand_in, value) if is_certain and isinstance(value, str) else value

    def _is_about_them(self, record: dict[str, Any]) -> bool:
        listed = record.get("workers")
        ids = [record.get("worker"), record.get("worker_id"), *(listed if isinstance(listed, list) else [])]
        return self.worker_id in ids

"""Finding the imported row of any item or answer, and the items whose rows have some split or metadata.

An item without a row of its own has that of the item which it was made from.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import In
from django.db.models.sql.compiler import SQLCompiler

from crowd.models import Answer, ImportedRow, Item

# Whose row an item has, the nearest first: its own; its dialogue's opening utterance's, that utterance's speaker's or
# that speaker's photograph's; or, for a speaker, the photograph's.
_ANCESTORS = ("", "root__", "root__item__", "root__item__source__item__", "source__item__")


def row_of_item(path: str = "") -> Coalesce:
    """Return an expression for the id of an item's row. `path` leads to the item, as "item__" does from an answer."""
    return Coalesce(*(f"{path}{ancestor}imported_row" for ancestor in _ANCESTORS))


def row_of_answer() -> Coalesce:
    """Return an expression for the id of an answer's row: its own if it was imported, or else its item's."""
    return Coalesce("imported_row", row_of_item("item__"))


def rows_of_items(item_ids: Collection[int]) -> dict[int, ImportedRow]:
    """Return the rows of a chunk of items, by item. An item that no table brought is left out."""
    return _rows_by_owner(Item.objects.filter(pk__in=item_ids).values_list("pk", row_of_item()))


def rows_of_answers(answer_ids: Collection[int]) -> dict[int, ImportedRow]:
    """Return the rows of a chunk of answers, by answer. An answer that no table led to is left out."""
    return _rows_by_owner(Answer.objects.filter(pk__in=answer_ids).values_list("pk", row_of_answer()))


def _rows_by_owner(pairs: QuerySet[Any, tuple[int, int | None]]) -> dict[int, ImportedRow]:
    row_ids = {owner: row_id for owner, row_id in pairs if row_id}
    rows = ImportedRow.objects.in_bulk(set(row_ids.values()))
    return {owner: rows[row_id] for owner, row_id in row_ids.items() if row_id in rows}


class _MetadataText(Func):
    """One column of a row's metadata, as text. Django's own lookups take a name such as "2020" for a list's index."""

    arg_joiner, template, output_field = " ->> ", "(%(expressions)s::text)", TextField()

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, **extra: Any) -> Any:
        text = "CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
        template = f"(SELECT {text} FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ", **extra)


def items_matching(project_id: int, split: str = "", metadata: Mapping[str, Any] | None = None) -> Q:
    """Return a filter for the items whose row has this split and these values. A list means any of its values.

    Values are compared as text, so 3 finds "3".
    """
    if not split and not metadata:
        return Q()
    rows = ImportedRow.objects.filter(project=project_id, item__isnull=False)
    if split:
        rows = rows.filter(split=split)
    for name, wanted in (metadata or {}).items():
        values = wanted if isinstance(wanted, list) else [wanted]
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        rows = rows.filter(In(_MetadataText(F("metadata"), Value(name)), texts))
    return Q(In(row_of_item(), rows.values("pk").query))

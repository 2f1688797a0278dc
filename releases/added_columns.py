"""The columns that a study adds to rows: `fields`, `condition`, `source_id`, `metadata` and so on.

A release has such a column only if one of its rows has a value for it, and its manifest records the column's type.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from crowd.imports.rows import rows_of_answers
from crowd.kinds import AnswerData, RuleAgainst
from crowd.models import ImportedRow
from crowd.privacy.text_columns import texts_in
from crowd.questions import Question, added_questions, added_texts
from projects.models import Project
from releases.frozen import Columns, Row
from releases.worker_names import NAMES_A_WORKER, WorkerNames

# The field in which a filter rule is tried on metadata. No question can have this name.
METADATA_FIELD = "(metadata)"

_TYPES: Columns = {
    **dict.fromkeys(["source_id", "experiment", "condition"], "text"),
    **{"batch": "whole", "wording": "whole"},
}
_QUESTION_TYPES: Columns = {
    **{"text": "text", "choice": "text", "multiple choice": ["text"]},
    **{"scale": "whole", "point": ["number"], "box": ["number"]},
}
_SCALAR_TYPES = {str: "text", int: "whole", float: "number", bool: "truth"}
# A larger whole number would change when it is read as a float.
_LARGEST_NUMBER = 2**53


class Added(NamedTuple):
    """What a study adds to the rows of one answer."""

    values: Row
    # The split that its table gave it.
    split: str | None = None
    # For each value that is null because it may not be published, the cause and any filter rule behind it.
    withheld: Sequence[tuple[str, str]] = ()


NOTHING_ADDED = Added({})


class AddedValues:
    """Reads what a study adds to the answers of one kind. Call `load` for a chunk of them, and then `read` for each."""

    def __init__(self, project: Project, kind: str, rule_against: RuleAgainst, names: WorkerNames) -> None:
        self.questions = added_questions(project, kind)
        self._rule_against, self._names = rule_against, names
        self._masked = lru_cache(10_000)(names.masked)
        self._has_tables, self._imported = project.imported_rows.exists(), dict[int, Added]()
        self._labels: dict[int, Row] = {}
        self._worded = set(project.batches.filter(kind=kind, wording__gt=0).values_list("pk", flat=True))
        labelled = project.batches.filter(kind=kind).exclude(condition="")
        for batch_id, experiment, condition in labelled.values_list("pk", "experiment", "condition"):
            self._labels[batch_id] = {"experiment": self._masked(experiment), "condition": self._masked(condition)}
        self.is_used = bool(self._worded or self._has_tables or self._labels)

    def load(self, answer_ids: Collection[int]) -> None:
        if self._has_tables:
            rows = rows_of_answers(answer_ids)
            published = {row: self._from_table(row) for row in set(rows.values())}
            self._imported = {answer_id: published[row] for answer_id, row in rows.items()}

    def read(
        self, answer_id: int, batch_id: int, wording: int, worker_id: int | None, data: AnswerData, shown: str
    ) -> Added:
        """Return an answer's values. `shown` is the text that its worker was shown, whose names are no workers'."""
        if not self.is_used:
            return NOTHING_ADDED
        imported = self._imported.get(answer_id, NOTHING_ADDED)
        values, withheld = imported.values | self._labels.get(batch_id, {}), list(imported.withheld)
        fields = {name: data[name] for name in self.questions if name in data}
        for name, text in added_texts(self.questions, data).items():
            if rule := self._rule_against(name, text):
                fields[name], withheld = None, [("filtered", rule), *withheld]
            elif self._names.are_in(answer_id, worker_id, text, shown):
                fields[name], withheld = None, [(NAMES_A_WORKER, ""), *withheld]
        for name, value in fields.items():
            # An admin typed the choices, so they are masked as the instructions are.
            if value and self.questions[name].type == "choice":
                fields[name] = list(map(self._masked, value)) if isinstance(value, list) else self._masked(value)
        if fields:
            values["fields"] = fields
        if batch_id in self._worded:
            values |= {"batch": batch_id, "wording": wording}
        return Added(values, imported.split, withheld)

    def _from_table(self, row: ImportedRow) -> Added:
        metadata, withheld = {}, []
        for name, value in row.metadata.items():
            name = self._without_names(name)
            while name in metadata:
                name += "_"
            rules = [self._rule_against(METADATA_FIELD, text) for text in texts_in(value)]
            if rule := next(filter(None, rules), ""):
                withheld.append(("filtered", rule))
            metadata[name] = None if rule else self._without_names(value)
        values = {"source_id": self._without_names(row.source_id), "metadata": metadata}
        return Added(values, row.split or None, withheld)

    def _without_names(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without_names(key): self._without_names(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self._without_names, value))
        # As in other imported text, only an id or a full name counts.
        return self._masked(value) if isinstance(value, str) and self._names.are_in(0, None, value) else value


class AddedColumns:
    """Finds which columns some tasks' rows use, and their types. `note` every row, and only then `complete` any."""

    def __init__(self, project: Project, own_types: Columns | None = None) -> None:
        """`own_types` are those of the writer's own columns that only some releases have."""
        self._project, self._types = project, {**(own_types or {}), **_TYPES}
        self._used: set[str] = set()
        self._fields: dict[str, set[str]] = defaultdict(set)
        # By name, the types of the values that a column of metadata holds.
        self._metadata: dict[str, set[str]] = defaultdict(set)
        self._by_task: dict[str, Columns] = {}

    def note(self, task: str, values: Mapping[str, Any]) -> None:
        self._used.update(name for name, value in values.items() if value)
        self._fields[task].update(values.get("fields", ()))
        for name, value in values.get("metadata", {}).items():
            self._metadata[name].update(_types_in(value))

    def of(self, task: str) -> Columns:
        if task not in self._by_task:
            self._by_task[task] = self._settle(task)
        return self._by_task[task]

    def _settle(self, task: str) -> Columns:
        used = self._used | ({"wording"} if "batch" in self._used else set())
        columns = {name: kind for name, kind in self._types.items() if name in used}
        # Parquet cannot store a mapping without keys, so a task that has no fields gets the others', all null.
        if names := self._fields[task] or set[str]().union(*self._fields.values()):
            questions = added_questions(self._project)
            columns["fields"] = {name: type_of(question) for name, question in questions.items() if name in names}
        if self._metadata:
            columns["metadata"] = {name: _common_type(self._metadata[name]) for name in sorted(self._metadata)}
        return columns

    def complete(self, task: str, values: Row) -> Row:
        """Return a value of the right type for each of the task's columns, so that all its rows have the same keys."""
        row: Row = {}
        for name, kind in self.of(task).items():
            if isinstance(kind, Mapping):
                given = values.get(name, {})
                row[name] = {part: _as_type(given.get(part), kind[part]) for part in kind}
            elif isinstance(kind, list):
                row[name] = values.get(name, [])
            else:
                row[name] = None if values.get(name) == "" else values.get(name)
        return row


def type_of(question: Question) -> Any:
    return _QUESTION_TYPES[question.value_type]


def _types_in(value: Any) -> Iterator[str]:
    """Yield the type of a value, or "list" and the types of its members. What no column could hold is "other"."""
    if isinstance(value, list):
        yield "list"
        yield from (f"list of {_scalar_type(member)}" for member in value)
    elif value is not None:
        yield _scalar_type(value)


def _scalar_type(value: Any) -> str:
    if isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
        return "other"
    return _SCALAR_TYPES.get(type(value), "other")


def _common_type(types: set[str]) -> Any:
    """Return the type that holds all of a column's values. Text holds anything, as JSON."""
    is_list = "list" in types and all(one.startswith("list") for one in types)
    scalars = {one.removeprefix("list of ") for one in types - {"list"}} if is_list else types
    if scalars == {"whole", "number"}:
        scalars = {"number"}
    if len(scalars) != 1 or not scalars <= set(_SCALAR_TYPES.values()):
        return "text"
    return list(scalars) if is_list else min(scalars)


def _as_type(value: Any, kind: Any) -> Any:
    if kind == "text" and not isinstance(value, str | None):
        return json.dumps(value, ensure_ascii=False)
    return value


def added_texts_in(row: Row) -> Iterator[str]:
    """Yield every text in a row's added columns, for an erasure to search."""
    return texts_in([row.get(name) for name in ("fields", "metadata", "source_id", "experiment", "condition")])


def flat_header(columns: Columns) -> list[str]:
    """Return a table's header for some columns, in which a mapping's parts are called as in `fields.mood`."""
    header = []
    for name, kind in columns.items():
        header += [f"{name}.{part}" for part in kind] if isinstance(kind, Mapping) else [name]
    return header


def flat_cells(columns: Columns, row: Row) -> list[object]:
    """Return a row's cells under `flat_header`. A list is written as JSON."""
    cells = []
    for name, kind in columns.items():
        value = row.get(name)
        cells += [(value or {}).get(part) for part in kind] if isinstance(kind, Mapping) else [value]
    return [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in cells]

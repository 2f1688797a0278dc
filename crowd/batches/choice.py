"""What a batch's `items` setting may say, and how it is checked. `selection.py` finds the items."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

from django.db.models import Q, QuerySet

from crowd.batches.experiments import arms_of
from crowd.models import (
    Batch,
    ImportedRow,
)
from formats.text import is_storable
from projects.errors import invalid

SPLITS = ("train", "validation", "test")
MAX_NUMBER = 2**31 - 1
MAX_COLUMNS = 20
MAX_VALUES = 1000


@dataclass(frozen=True)
class Choice:
    """A batch's `selection`."""

    # Also take items that other batches hold.
    reuse: bool = False
    # The answers that an item has elsewhere count towards the batch's answers per item. It implies `reuse`.
    top_up: bool = False
    # By imported column, a value or a list of values.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    # The imported split or, with `release`, that release's.
    split: str = ""
    release: int | None = None
    sample: int | None = None
    seed: int | None = None

    @property
    def filters(self) -> tuple[object, ...]:
        return self.metadata, self.split, self.release

    def describe(self) -> str:
        parts = [f"a sample of {self.sample:,} with seed {self.seed}"] if self.sample else []
        if self.split:
            parts.append(f"the {self.split} split" + (f" of release {self.release}" if self.release else ""))
        parts += [f"{name} is {either(wanted)}" for name, wanted in sorted(self.metadata.items())]
        if self.top_up:
            parts.append("counting the answers that they have")
        elif self.reuse:
            parts.append("including those that other batches hold")
        return "; ".join(parts) or "every free item"


def either(wanted: object) -> str:
    return " or ".join(f"“{as_text(value)}”" for value in (wanted if isinstance(wanted, list) else [wanted]))


def as_text(value: object) -> str:
    """Return a metadata value as the text that it is compared by."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class ReleaseSplits(Protocol):
    """What `crowd` asks about releases. The app that makes them registers it."""

    def names(self, project_id: int) -> dict[int, str]:
        """Return the names of the project's frozen releases by id, the latest first."""

    def answers_in(self, release_id: int, split: str) -> Sequence[int]:
        """Return the ids of the answers in one split of a release, or none if it has been deleted."""


_release_splits: list[ReleaseSplits] = []


def register_release_splits(splits: ReleaseSplits) -> None:
    _release_splits[:] = [splits]


def release_names(project_id: int) -> dict[int, str]:
    return _release_splits[0].names(project_id)


def released_answers(release_id: int, split: str) -> Sequence[int]:
    return _release_splits[0].answers_in(release_id, split)


def clean_selection(batch: Batch, given: object, experiment: str) -> dict[str, Any]:
    """Return the selection to store, with its seed and its release's id. Raises ValidationError for a bad one."""
    known = [one.name for one in fields(Choice)]
    if not isinstance(given, dict | None):
        raise invalid("items", f"Give an object with any of: {', '.join(known)}.")
    if unknown := sorted((given or {}).keys() - known):
        raise invalid("items", f"“{unknown[0][:50]}” is unknown. Give any of: {', '.join(known)}.")
    selection = {name: value for name, value in (given or {}).items() if value not in (None, "", {})}
    for name in ("reuse", "top_up"):
        if not isinstance(selection.get(name, False), bool):
            raise invalid("items", f"“{name}” must be true or false.")
    _check_metadata(selection.get("metadata", {}))
    _settle_split(batch, selection)
    _settle_sample(batch, selection, experiment)
    return {name: value for name, value in selection.items() if value is not False}


def _check_metadata(metadata: object) -> None:
    if not isinstance(metadata, dict) or len(metadata) > MAX_COLUMNS:
        raise invalid("items", f"“metadata” must give values by column, for at most {MAX_COLUMNS} columns.")
    for name, wanted in metadata.items():
        values = wanted if isinstance(wanted, list) else [wanted]
        if not all(is_storable(text) for text in (name, *values) if isinstance(text, str)):
            raise invalid("items", "“metadata” holds a broken character.")
        if not 0 < len(values) <= MAX_VALUES or not all(isinstance(value, str | int | float) for value in values):
            raise invalid(
                "items", f"“metadata” must give “{name[:50]}” a text or a number, or a list of 1 to {MAX_VALUES:,}."
            )


def _settle_split(batch: Batch, selection: dict[str, Any]) -> None:
    if not selection.keys() & {"split", "release"}:
        return
    if selection.get("split") not in SPLITS:
        raise invalid("items", f"“split” must be one of: {', '.join(SPLITS)}.")
    names = release_names(batch.project_id)
    if "release" in selection:
        named = selection["release"]
        found = [pk for pk, name in names.items() if named in (pk, name) and named is not True]
        if not found:
            raise invalid("items", "“release” must be the id or the name of one of the project's frozen releases.")
        selection["release"] = found[0]
    elif names and not imported_rows(batch).exclude(split="").exists():
        selection["release"] = next(iter(names))


def _settle_sample(batch: Batch, selection: dict[str, Any], experiment: str) -> None:
    for name, least in (("sample", 1), ("seed", 0)):
        number = selection.get(name, least)
        if type(number) is not int or not least <= number <= MAX_NUMBER:
            raise invalid("items", f"“{name}” must be a whole number from {least} to {MAX_NUMBER:,}.")
    if "sample" not in selection:
        if "seed" in selection:
            raise invalid("items", "“seed” needs a “sample”, which is the number of items to draw.")
    elif "seed" not in selection:
        # A draft keeps its seed, and the conditions of an experiment share theirs.
        arms = arms_of(batch.project_id, experiment) if experiment else []
        seeds = [one.selection["seed"] for one in (batch, *arms) if "seed" in one.selection]
        selection["seed"] = seeds[0] if seeds else secrets.randbelow(1_000_000)


def selection_for_copy(batch: Batch, project_id: int) -> dict[str, Any]:
    """Return the batch's selection for a copy of it in this project, without a release that the project lacks."""
    selection = dict(batch.selection)
    if "release" in selection and selection["release"] not in release_names(project_id):
        del selection["release"]
    return selection


def imported_rows(batch: Batch) -> QuerySet[ImportedRow]:
    return ImportedRow.objects.filter(project=batch.project_id, item__isnull=False)


def metadata_columns(project_id: int) -> list[str]:
    """Return the names of the columns that the project's first and latest imported rows have."""
    rows = ImportedRow.objects.filter(project=project_id)
    at_the_ends = Q(pk__in=rows.order_by("id")[:100]) | Q(pk__in=rows.order_by("-id")[:100])
    return sorted(
        {name for row in ImportedRow.objects.filter(at_the_ends).values_list("metadata", flat=True) for name in row}
    )

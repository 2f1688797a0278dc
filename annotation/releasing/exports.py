"""Exports in the VFD dataset's published layouts: vfd.tsv with GazeFollow's annotations, and the selection files."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO

from annotation.releasing.rows import ANSWERS, selection_tasks_in
from annotation.releasing.split_files import NEGATIVES
from formats.plurals import pluralise
from releases.added_columns import flat_cells, flat_header
from releases.exports.packing import Export, export_format
from releases.frozen import FrozenRelease, Row
from releases.models import split_file
from releases.writers import row_name

_FILE_ENDINGS = {"train": "train", "validation": "val", "test": "test_with_negative"}
_QUESTION_COLUMNS = ["utterance", "image_path", "eye_x", "eye_y", "gaze_x", "gaze_y"]
_WHOLE_PICTURE, _NO_HEAD_BOX = [0, 0, 1, 1], [0, 0, 0, 0]


class _Person(NamedTuple):
    image: str
    eye: tuple[float, ...]
    gaze: tuple[float, ...]
    source_id: str | None


class _ImagePaths:
    """Puts each picture under the path that it was imported with, which is where these layouts look for it."""

    def __init__(self, export: Export) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)
        self._seen: set[str] = set()
        export.media_names = self._names

    def add(self, row: Row) -> None:
        if not row["media"]:
            return
        path = "".join(char if char.isprintable() else "_" for char in row["image"].replace("\\", "/"))
        name = "/".join(["images", *(part for part in path.split("/") if part not in ("", ".", ".."))])
        if name not in self._seen:
            self._seen.add(name)
            self._names[row["media"]].append(name)


def _write_vfd(export: Export) -> None:
    images, gf_ids = _ImagePaths(export), dict[_Person, str]()
    added: dict[str, Any] = {}
    for task in selection_tasks_in(export.frozen):
        for name, kind in export.frozen.added_columns(task).items():
            added[name] = added.get(name, {}) | kind if isinstance(kind, dict) else kind
    if "imported_splits" in export.frozen.entry(selection_tasks_in(export.frozen)[0]):
        added["split"] = "text"
    with export.archive.text_file("vfd.tsv") as file:
        table = _TableWriter(file, "\t")
        table.write(["utterance", "image_path", "gf_id", "verbal_response", "non_verbal_response", *flat_header(added)])
        for row in export.counted(export.frozen.merged_rows(selection_tasks_in(export.frozen), "response")):
            images.add(row)
            person = _Person(row["image"], tuple(row["eye"] or ()), tuple(row["gaze"] or ()), row.get("gf_id"))
            gf_id = gf_ids.setdefault(person, person.source_id or f"deixis-{len(gf_ids) + 1}")
            cells = [row["utterance"], row["image"], gf_id, row.get("verbal"), row.get("non_verbal")]
            table.write(cells + flat_cells(added, row))
    marked = [person for person in gf_ids if person.image and person.eye]
    # Only the widest of GazeFollow's layouts can say that someone looks out of the picture.
    is_wide = not all(person.gaze for person in marked)
    with export.archive.text_file("annotations.txt") as file:
        table = _TableWriter(file, ",")
        for person in marked:
            cells = [person.image, gf_ids[person], *_WHOLE_PICTURE, *person.eye, *(person.gaze or (-1, -1))]
            if is_wide:
                cells += [*_NO_HEAD_BOX, 1 if person.gaze else 0]
            table.write([*cells, "deixis", PurePosixPath(person.image).name])
    if unmarked := len(gf_ids) - len(marked):
        export.warnings.append(
            f"{pluralise(unmarked, 'person has', 'people have')} no eye point, and so no line in annotations.txt."
        )
    _add_other_tasks(export, images)


def _write_selection(export: Export) -> None:
    images, most = _ImagePaths(export), NEGATIVES["test"]
    candidates = ["ground_truth", *(f"negative_{number + 1}" for number in range(most))]
    for task in selection_tasks_in(export.frozen):
        added = export.frozen.added_columns(task)
        for split, ending in _FILE_ENDINGS.items():
            with export.archive.text_file(f"{task}_{ending}.csv") as file:
                table = _TableWriter(file, ",")
                responses = candidates if split == "test" else [f"{task}_response", "label"]
                table.write([*_QUESTION_COLUMNS, *responses, *flat_header(added)])
                for row in export.counted(export.frozen.rows(task, split)):
                    images.add(row)
                    question = [row["utterance"], row["image"], *(row["eye"] or ["", ""]), *(row["gaze"] or ["", ""])]
                    more = flat_cells(added, row)
                    if split == "test":
                        table.write([*question, row["response"], *(row["negatives"] + [""] * most)[:most], *more])
                    else:
                        table.write([*question, row["response"], 1, *more])
                        if row["negatives"]:
                            table.write([*question, row["negatives"][0], 0, *more])
    _add_other_tasks(export, images)


def _add_other_tasks(export: Export, images: _ImagePaths) -> None:
    frozen = export.frozen
    for task in (one for one in frozen.tasks if frozen.count(one) and one not in selection_tasks_in(frozen)):
        if task == ANSWERS:
            for split in (split for one, split in frozen.parts() if one == ANSWERS):
                export.archive.add(split_file(task, split), frozen.blocks(split_file(task, split)))
                for row in export.counted(frozen.rows(task, split)):
                    images.add(row)
            export.file_notes.append(f"`{task}/SPLIT.jsonl` has the {row_name(task)}s.")
        else:
            export.file_notes.append(f"This export holds none of the release's {row_name(task)}s.")


def _needs_responses(frozen: FrozenRelease) -> str:
    return "" if selection_tasks_in(frozen) else "This release has no verbal or non-verbal responses."


class _TableWriter:
    """A CSV writer that ends lines with LF, as the published files do, and still quotes a cell with a lone CR."""

    def __init__(self, file: TextIO, separator: str) -> None:
        self._file = file
        self._format = csv.writer(SimpleNamespace(write=str), delimiter=separator).writerow

    def write(self, cells: Iterable[object]) -> None:
        self._file.write(self._format(cells).removesuffix("\r\n") + "\n")


VFD_TABLE = export_format(
    "vfd",
    "vfd.tsv with its gaze annotations",
    _write_vfd,
    "`vfd.tsv` has all splits. Its `gf_id` is the second column of `annotations.txt`, in GazeFollow's layout.",
    _needs_responses,
)
SELECTION_FILES = export_format(
    "selection",
    "Response selection CSVs",
    _write_selection,
    "The files have the layout of the VFD dataset's response selection files.",
    _needs_responses,
)

"""The VFD dataset's published layouts: vfd.tsv with GazeFollow's annotations, and the selection files."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import TextIO

from formats.plurals import pluralise
from releases.exports.packing import Export, register_export
from releases.frozen import Row
from releases.outputs import needs_selection

_SELECTION_FILES = {"train": "train", "validation": "val", "test": "test_with_negative"}
_ASKED = ["utterance", "image_path", "eye_x", "eye_y", "gaze_x", "gaze_y"]
_NEGATIVES = 9
_WHOLE_PICTURE, _NO_HEAD_BOX = [0, 0, 1, 1], [0, 0, 0, 0]


class _Images:
    """These layouts find a picture by the path under which it was imported."""

    def __init__(self, packing: Export) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)
        self._seen: set[str] = set()
        packing.media_names = self._names

    def noted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row["media"]:
                parts = (part for part in row["image"].replace("\\", "/").split("/") if part not in ("", ".", ".."))
                name = "/".join(["images", *("".join(c if c.isprintable() else "_" for c in part) for part in parts)])
                if name not in self._seen:
                    self._seen.add(name)
                    self._names[row["media"]].append(name)
            yield row


def _write_vfd(packing: Export) -> None:
    # By picture, eye, gaze and any id from the source. The value is the id in these files.
    people: dict[tuple, str] = {}
    with packing.archive.text_file("vfd.tsv") as file:
        table = _Rows(file, "\t")
        table.write(["utterance", "image_path", "gf_id", "verbal_response", "non_verbal_response"])
        for row in _Images(packing).noted(packing.counted(packing.frozen.dialogues())):
            person = row["image"], tuple(row["eye"] or ()), tuple(row["gaze"] or ()), row.get("gf_id")
            gf_id = people.setdefault(person, row.get("gf_id") or f"deixis-{len(people) + 1}")
            table.write([row["utterance"], row["image"], gf_id, row.get("verbal"), row.get("non_verbal")])
    marked = {person: gf_id for person, gf_id in people.items() if person[0] and person[1]}
    # Only the widest of GazeFollow's layouts can say that someone looks out of the picture.
    is_wide = not all(gaze for _, _, gaze, _ in marked)
    with packing.archive.text_file("annotations.txt") as file:
        table = _Rows(file, ",")
        for (image, eye, gaze, _), gf_id in marked.items():
            inout = [*_NO_HEAD_BOX, int(bool(gaze))] * is_wide
            table.write(
                [image, gf_id, *_WHOLE_PICTURE, *eye, *(gaze or (-1, -1)), *inout, "deixis", PurePosixPath(image).name]
            )
    if unmarked := len(people) - len(marked):
        packing.warnings.append(
            f"{pluralise(unmarked, 'person has', 'people have')} no eye point, and so no line in annotations.txt."
        )


def _write_selection(packing: Export) -> None:
    images = _Images(packing)
    for task in packing.frozen.selection_tasks:
        for split, ending in _SELECTION_FILES.items():
            with packing.archive.text_file(f"{task}_{ending}.csv") as file:
                table = _Rows(file, ",")
                candidates = ["ground_truth", *(f"negative_{number + 1}" for number in range(_NEGATIVES))]
                table.write([*_ASKED, *(candidates if split == "test" else [f"{task}_response", "label"])])
                for row in images.noted(packing.counted(packing.frozen.rows(task, split))):
                    asked = [row["utterance"], row["image"], *(row["eye"] or ["", ""]), *(row["gaze"] or ["", ""])]
                    if split == "test":
                        table.write([*asked, row["response"], *(row["negatives"] + [""] * _NEGATIVES)[:_NEGATIVES]])
                        continue
                    table.write([*asked, row["response"], 1])
                    for negative in row["negatives"][:1]:
                        table.write([*asked, negative, 0])


class _Rows:
    """Ends lines with LF, as the published files do, and yet quotes a cell with a lone CR, which csv then would not."""

    def __init__(self, file: TextIO, separator: str) -> None:
        self._file = file
        self._format = csv.writer(SimpleNamespace(write=str), delimiter=separator).writerow

    def write(self, cells: Iterable[object]) -> None:
        self._file.write(self._format(cells)[:-2] + "\n")


register_export("vfd", "vfd.tsv with its gaze annotations", _write_vfd, needs_selection)
register_export("selection", "Response selection CSVs", _write_selection, needs_selection)

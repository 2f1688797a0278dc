"""CSV for spreadsheets: a row for each response, or for each turn of a dialog."""

import csv
from collections.abc import Iterator

from formats.csv_export import escape_formula
from releases.exports.columns import SELECTION, typed_row
from releases.exports.packing import Export, register_export
from releases.frozen import Row
from releases.models import DIALOGS
from releases.spool import NEGATIVES

_EXCEL_ROWS = 1_048_575
_PLAIN = [name for name, kind in SELECTION.items() if not isinstance(kind, list)]
_POINTS = ["eye_x", "eye_y", "gaze_x", "gaze_y"]
_OF_DIALOG = ["id", "domain", "flow", "worker", "origin", "video"]
_OF_TURN = ["speaker", "text", "source_text", "act", "slots", "phase", "followed"]
_DIALOG_HEADER = [*_OF_DIALOG, "turn", *_OF_TURN, "request_slots", "objects", "first_frame", "last_frame"]


def _write(packing: Export) -> None:
    for task, split in packing.frozen.parts():
        negatives = [f"negative_{number + 1}" for number in range(NEGATIVES[split])]
        header = _DIALOG_HEADER if task == DIALOGS else [*_PLAIN, *_POINTS, *negatives]
        name, written = f"{task}/{split}.csv", 0
        with packing.archive.text_file(name) as file:
            # Without it, Excel reads UTF-8 as the local encoding.
            file.write("\ufeff")
            table = csv.writer(file)
            table.writerow(header)
            for row in packing.counted(packing.frozen.rows(task, split)):
                for cells in _cells_of(task, typed_row(task, row, packing.with_media)):
                    filled = [escape_formula(cell) if isinstance(cell, str) else cell for cell in cells]
                    table.writerow((filled + [""] * len(header))[: len(header)])
                    written += 1
        if written > _EXCEL_ROWS:
            packing.warnings.append(f"{name} has {written:,} rows, and Excel shows only the first {_EXCEL_ROWS:,}.")


def _cells_of(task: str, row: Row) -> Iterator[list[object]]:
    if task != DIALOGS:
        yield [*map(row.get, _PLAIN), *(row["eye"] or ["", ""]), *(row["gaze"] or ["", ""]), *row["negatives"]]
        return
    for number, turn in enumerate(row["turns"]):
        lists = (" ".join(map(str, turn[name])) for name in ("request_slots", "objects"))
        yield [*map(row.get, _OF_DIALOG), number, *map(turn.get, _OF_TURN), *lists, *turn["frames"]]


register_export("csv", "CSV for spreadsheets", _write)

"""The export formats that every task has: a Hugging Face folder of Parquet files, JSONL, and CSV for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from formats.csv_export import escape_formula
from formats.json_files import json_line
from jobs.files import chunked
from releases.added_columns import flat_cells, flat_header
from releases.exports.metadata import WRAPPER, DataFile
from releases.exports.packing import Export, export_format
from releases.frozen import Columns, Row
from releases.models import MANIFEST, SPLITS, split_file
from releases.outputs import require_publish_extra
from releases.writers import writer_of

_EXCEL_ROWS = 1_048_575
# A longer one would lose digits as a float.
_PLAIN_INTEGER = re.compile("0|[1-9][0-9]{0,14}")


def _write_parquet(export: Export) -> None:
    require_publish_extra("pyarrow")
    import pyarrow
    from pyarrow import parquet

    scalars = {"text": pyarrow.string, "whole": pyarrow.int64, "number": pyarrow.float64, "truth": pyarrow.bool_}

    def arrow_type(kind: Any) -> Any:
        if isinstance(kind, list):
            return pyarrow.list_(arrow_type(kind[0]))
        if isinstance(kind, Mapping):
            return pyarrow.struct({name: arrow_type(field) for name, field in kind.items()})
        return scalars[kind]()

    draft = export.output.scratch / "draft.parquet"
    # `datasets` refuses a split without rows, so those get no file.
    for task, split in export.frozen.parts():
        writer, path = writer_of(task), f"data/{task}/{split}.parquet"
        columns = {**writer.columns, **export.frozen.added_columns(task)}
        schema = pyarrow.schema(arrow_type(columns))
        with parquet.ParquetWriter(draft, schema, compression="zstd") as table:
            for group in chunked(export.typed_rows(task, split), writer.rows_per_parquet_group):
                table.write_table(pyarrow.Table.from_pylist(group, schema))
        with draft.open("rb") as file:
            export.archive.add(path, iter(partial(file.read, 1 << 18), b""))
        export.data_files.append(DataFile(task, split, path, columns))
    export.add_manifest()


def _write_jsonl(export: Export) -> None:
    frozen = export.frozen
    split_files = [split_file(task, split) for task in frozen.tasks for split in SPLITS]
    skipped = tuple(folder for task in frozen.tasks for folder in writer_of(task).export_folders)

    def blocks(name: str) -> Iterator[bytes]:
        for block in frozen.blocks(name):
            if name in split_files:
                export.rows += block.count(b"\n")
            export.report_progress()
            yield block

    for name in sorted(frozen.release.files):
        if name != MANIFEST and not name.startswith(skipped):
            export.archive.add(name, blocks(name))
    export.add_manifest()
    for task, split in frozen.parts():
        writer = writer_of(task)
        columns = {**writer.jsonl_columns(next(frozen.rows(task, split))), **frozen.added_columns(task)}
        path, wrapped_path = split_file(task, split), ""
        if _has_text_taken_for_numbers(frozen.rows(task, split), columns):
            # Croissant's reader guesses the types of a line's own keys, whatever it is told, but of nothing deeper.
            wrapped_path = f"croissant/{path}"
            wrapped = (json_line({WRAPPER: row}).encode() for row in frozen.rows(task, split))
            export.archive.add(wrapped_path, wrapped)
            export.report_progress()
        export.data_files.append(DataFile(task, split, path, columns, writer.jsonl_is_loadable, wrapped_path))
    if any(file.wrapped_path for file in export.data_files):
        export.file_notes.append("`croissant/` repeats the rows for `croissant.json`, so that digits stay text.")


def _has_text_taken_for_numbers(rows: Iterable[Row], columns: Columns) -> bool:
    """Return whether a text column holds only numbers and gaps, and would change if it were read as numbers."""
    numeric = {name for name, kind in columns.items() if kind == "text"}
    filled, changed = set[str](), set[str]()
    for row in rows:
        for name in list(numeric):
            text = row.get(name)
            if text is None:
                changed.add(name)
            elif not _is_number(text):
                numeric.remove(name)
            else:
                filled.add(name)
                if not _PLAIN_INTEGER.fullmatch(text):
                    changed.add(name)
    return bool(numeric & filled & changed)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _write_csv(export: Export) -> None:
    for task, split in export.frozen.parts():
        writer, name, written = writer_of(task), f"{task}/{split}.csv", 0
        header, added = writer.csv_header(split), export.frozen.added_columns(task)
        with export.archive.text_file(name) as file:
            # Without a byte order mark, Excel reads UTF-8 as the local encoding.
            file.write("\ufeff")
            table = csv.writer(file)
            table.writerow(header + flat_header(added))
            for row in export.typed_rows(task, split):
                for own in writer.csv_rows(row):
                    cells = (own + [""] * len(header))[: len(header)] + flat_cells(added, row)
                    table.writerow([escape_formula(cell) if isinstance(cell, str) else cell for cell in cells])
                    written += 1
        if written > _EXCEL_ROWS:
            export.warnings.append(f"{name} has {written:,} rows, and Excel shows only the first {_EXCEL_ROWS:,}.")


HUGGING_FACE = export_format("huggingface", "Hugging Face folder", _write_parquet, "`data/TASK/` has Parquet files.")
JSONL = export_format("jsonl", "JSONL", _write_jsonl, "`TASK/SPLIT.jsonl` has a row a line, in UTF-8.")
CSV = export_format(
    "csv",
    "CSV for spreadsheets",
    _write_csv,
    "`TASK/SPLIT.csv` is for spreadsheets. A text that could run as a formula has an apostrophe before it.",
)

"""A folder for the Hugging Face hub, with a Parquet file for each task and split."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from jobs.files import chunked
from releases.exports.columns import columns_of, typed_row
from releases.exports.metadata import DataFile
from releases.exports.packing import Export, register_export
from releases.models import DIALOGS
from releases.outputs import require_publish_extra

# Small enough for the hub's viewer, which reads a group at a time.
_ROWS_A_GROUP, _DIALOGS_A_GROUP = 10_000, 200


def _write(packing: Export) -> None:
    require_publish_extra("pyarrow")
    import pyarrow
    from pyarrow import parquet

    def arrow_type(kind: Any) -> Any:
        if isinstance(kind, list):
            return pyarrow.list_(arrow_type(kind[0]))
        if isinstance(kind, Mapping):
            return pyarrow.struct({name: arrow_type(one) for name, one in kind.items()})
        return {"text": pyarrow.string, "whole": pyarrow.int64, "number": pyarrow.float64, "truth": pyarrow.bool_}[
            kind
        ]()

    draft = packing.making.scratch / "draft.parquet"
    # `datasets` refuses a split without rows, so those get no file.
    for task, split in packing.frozen.parts():
        schema = pyarrow.schema(arrow_type(columns_of(task)))
        rows = (typed_row(task, row, packing.with_media) for row in packing.counted(packing.frozen.rows(task, split)))
        with parquet.ParquetWriter(draft, schema, compression="zstd") as writer:
            for group in chunked(rows, _DIALOGS_A_GROUP if task == DIALOGS else _ROWS_A_GROUP):
                writer.write_table(pyarrow.Table.from_pylist(group, schema))
        table = DataFile(task, split, f"data/{task}/{split}.parquet", columns_of(task))
        with draft.open("rb") as file:
            packing.archive.add(table.path, iter(partial(file.read, 1 << 18), b""))
        packing.tables.append(table)
    packing.add_manifest()


register_export("huggingface", "Hugging Face folder", _write)

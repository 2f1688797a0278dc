"""The formats that a release already holds: its JSONL, and its SIMMC 2 files."""

from collections.abc import Iterator

from releases.exports.columns import SELECTION, TURN
from releases.exports.metadata import DataFile
from releases.exports.packing import Export, register_export
from releases.models import DIALOGS, MANIFEST, SPLITS, split_file
from releases.outputs import needs_dialogs

# Those that every row has, in one shape.
_DIALOG_COLUMNS = {
    **dict.fromkeys(["id", "domain", "flow", "worker", "origin"], "text"),
    "turns": [{name: TURN[name] for name in ("speaker", "text", "act", "phase")}],
}


def _write_jsonl(packing: Export) -> None:
    frozen = packing.frozen
    splits = [split_file(task, split) for task in frozen.tasks for split in SPLITS]

    def counted(name: str) -> Iterator[bytes]:
        for block in frozen.blocks(name):
            packing.rows += block.count(b"\n") * (name in splits)
            packing.report_rows()
            yield block

    for name in sorted(one for one in frozen.release.files if one != MANIFEST and not one.startswith("simmc/")):
        packing.archive.add(name, counted(name))
    packing.add_manifest()
    for task, split in frozen.parts():
        first = next(frozen.rows(task, split))
        # An older release lacks some.
        columns = _DIALOG_COLUMNS if task == DIALOGS else {name: SELECTION[name] for name in SELECTION if name in first}
        packing.tables.append(DataFile(task, split, split_file(task, split), columns))


def _write_simmc(packing: Export) -> None:
    # Its files point to no picture or video.
    packing.media_names, packing.rows = {}, packing.frozen.count(DIALOGS)
    for name in sorted(one for one in packing.frozen.release.files if one.startswith("simmc/")):
        packing.archive.add(name.removeprefix("simmc/"), packing.frozen.blocks(name))


register_export("jsonl", "JSONL", _write_jsonl)
register_export("simmc", "SIMMC 2 JSON", _write_simmc, needs_dialogs)

"""The dataset card: a README with the front matter that the Hugging Face hub reads. It is filled from the manifest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from releases.exports.card_collection import audit_section, collection_section
from releases.exports.citing import TASK_NAMES, bibtex, licence_id, summary_of
from releases.exports.croissant import Table
from releases.exports.markdown import fenced, inline, table
from releases.frozen import Frozen
from releases.lineage import IN_SEVERAL_SPLITS
from releases.models import DIALOGS, SPLITS
from releases.phrases import counted

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
_LAYOUTS = {
    "huggingface": "`data/TASK/` has Parquet files.",
    "jsonl": "`TASK/SPLIT.jsonl` has a row a line, in UTF-8.",
    "csv": "`TASK/SPLIT.csv` is for spreadsheets. A text that could run as a formula has an apostrophe before it.",
    "vfd": "`vfd.tsv` has all splits. Its `gf_id` is the second column of `annotations.txt`, in GazeFollow's layout.",
    "selection": "The files have the layout of the VFD dataset's response selection files.",
    "simmc": "`SPLIT.json` has the layout of SIMMC 2, and `scenes.zip` the scene files and the catalogue.",
}
_DATASETS_TYPES = {"text": "string", "whole": "int64", "number": "float64"}


def dataset_card(
    frozen: Frozen, options: Mapping[str, Any], format_name: str, tables: Sequence[Table], media_files: int
) -> str:
    manifest = frozen.manifest
    # Dialogs in JSONL have no fixed columns, which `datasets` needs.
    loadable = [one for one in tables if format_name == "huggingface" or one.task != DIALOGS]
    sections = [
        f"---\n{_front_matter(frozen, options, loadable, format_name == 'jsonl')}---",
        f"# {inline(manifest['project'])}, {inline(manifest['name'])}",
        f"{summary_of(frozen)} Frozen on {manifest['created_at'][:10]} with Deixis {manifest['deixis_version']}.",
        *_files(frozen, format_name, media_files),
        *_loading_code(tables, loadable),
        *_splits(frozen),
        *collection_section(frozen),
        *_filters(frozen),
        *audit_section(manifest),
        *(["## Notes", "\n".join(f"- {inline(one)}" for one in manifest["warnings"])] if manifest["warnings"] else []),
        "## Licence",
        f"{inline(options['licence']) or 'Not stated'}. Pictures and imported text keep their own licences.",
        "## Citation",
        fenced(bibtex(frozen, options)),
    ]
    return "\n\n".join(sections) + "\n"


def _front_matter(frozen: Frozen, options: Mapping[str, Any], tables: Sequence[Table], with_types: bool) -> str:
    manifest, rows = frozen.manifest, frozen.total_rows
    fields: dict[str, Any] = {
        "pretty_name": f"{manifest['project']}, {manifest['name']}",
        "language": [manifest["language"].partition("-")[0].lower()],
        "license": licence_id(options["licence"]) or ("other" if options["licence"] else "unknown"),
        "size_categories": [_SIZES[max(len(str(rows)) - 3, 0)]],
        "tags": ["dialogue", "visual-grounding"],
    }
    if manifest["contains_generated_text"] or frozen.simulated_dialogs:
        fields["tags"].append("synthetic")
    columns = {one.task: one.columns for one in tables}
    if tables:
        fields["configs"] = [
            {
                "config_name": task,
                "data_files": [{"split": one.split, "path": one.path} for one in tables if one.task == task],
            }
            for task in columns
        ]
        fields["configs"][0]["default"] = True
    if tables and with_types:
        # Or they would be guessed from the first rows, in which a column may be all null.
        fields["dataset_info"] = [
            {"config_name": task, "features": [_feature(*column) for column in own.items()]}
            for task, own in columns.items()
        ]
    return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False)


def _feature(name: str, kind: Any) -> dict[str, str]:
    if isinstance(kind, list):
        return {"name": name, "sequence": _DATASETS_TYPES[kind[0]]}
    return {"name": name, "dtype": _DATASETS_TYPES[kind]}


def _files(frozen: Frozen, format_name: str, media_files: int) -> Iterator[str]:
    said = [_LAYOUTS[format_name]]
    if format_name == "simmc" and frozen.selection_tasks:
        said.append("This export holds only the release's dialogs.")
    elif format_name in ("vfd", "selection") and frozen.has_dialogs:
        said.append("This export holds none of the release's dialogs.")
    if media_files:
        said.append(f"{counted(media_files, 'media file is', 'media files are')} included.")
    else:
        said.append("No pictures or videos are included.")
    yield "## Files"
    yield " ".join([*said, "`SHA256SUMS` has every file's checksum."])


def _loading_code(tables: Sequence[Table], loadable: Sequence[Table]) -> Iterator[str]:
    tasks, others = list(dict.fromkeys(one.task for one in loadable)), [one for one in tables if one not in loadable]
    imports, lines = [], []
    if others:
        imports.append("import json")
    if tasks:
        imports += ["import os", "import datasets"]
    lines += [f'{task} = datasets.load_dataset(os.getcwd(), "{task}")' for task in tasks]
    for one in others:
        lines.append(f'with open("{one.path}", "rb") as file:')
        lines.append(f"    {one.task}_{one.split} = [json.loads(line) for line in file]")
    if lines:
        yield "Load it from within this folder:"
        yield fenced("\n".join([*imports, "", *lines]), "python")


def _splits(frozen: Frozen) -> Iterator[str]:
    manifest = frozen.manifest
    yield "## Splits"
    yield table(["Task", *SPLITS], ([task, *(frozen.count(task, split) for split in SPLITS)] for task in frozen.tasks))
    if "published" in manifest:
        yield "The splits and the negatives are those of the imported files, except that validation's were drawn again."
        return
    said: list[str] = []
    if frozen.selection_tasks:
        said += _image_statements(manifest)
        said.append("Negatives come from a row's own split, and never equal a response given to the same utterance.")
    if frozen.has_dialogs:
        how = "by flow" if manifest["tasks"][DIALOGS].get("split_by") == "flow" else "at random"
        said.append(f"Dialogs are split within each domain, {how}. Their shops and scenes may be in several splits.")
    if manifest.get("worker_disjoint") and manifest["workers"]:
        said.append(
            "Within a task, no two splits share a worker who wrote its responses or paraphrases. Writers of utterances "
            "and of imported text are not kept apart."
        )
    if parent := manifest.get("parent"):
        has_moved = any(IN_SEVERAL_SPLITS in warning for warning in manifest["warnings"])
        exception = ", except as the notes say" if has_moved else ""
        said.append(f"What was in {inline(parent['name'])} has kept its split{exception}.")
    yield " ".join([*said, f"The seed is {manifest['seed']}."])


def _image_statements(manifest: Mapping[str, Any]) -> Iterator[str]:
    yield "No image of a response is in two splits under one path, or with equal pixels."
    near = manifest.get("near_duplicates")
    if not (near and near["compared"]):
        yield "Resized or recompressed copies were not looked for."
        return
    found = (
        f"A search of {counted(near['compared'], 'picture')} for near-duplicates found {counted(near['sets'], 'set')}"
    )
    if divided := near["sets_in_several_splits"]:
        yield f"{found}. An earlier release had divided {divided:,} of them between splits, which stands."
    else:
        yield f"{found}, each within one split." if near["sets"] else f"{found}."


def _filters(frozen: Frozen) -> Iterator[str]:
    tasks, rules = frozen.manifest["tasks"], frozen.manifest["rule_set"]["rules"]
    causes = sorted({cause for task in frozen.tasks for cause in tasks[task]["left_out"]})
    header = [TASK_NAMES.get(task, task).capitalize() + "s" for task in frozen.tasks]
    yield "## What was left out"
    rows = (
        [cause.replace("_", " "), *(tasks[task]["left_out"].get(cause, 0) for task in frozen.tasks)] for cause in causes
    )
    yield table(["Cause", *header], rows) if causes else "Nothing."
    yield "Nothing here shows that the text or the pictures are free of personal details."
    if rules:
        yield "The filters, with the rows that each left out. A row that several hit counts for one."
        counts = [tasks[task].get("filtered_by") for task in frozen.tasks]
        yield table(
            ["Rule", "Type", *header],
            (
                [rule["name"], rule["type"], *("?" if one is None else one.get(rule["name"], 0) for one in counts)]
                for rule in rules
            ),
        )

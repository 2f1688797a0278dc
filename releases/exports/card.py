"""The dataset card: a README with the front matter that the Hugging Face hub reads. It is filled from the manifest."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from crowd.review.search import ANSWER_STATUSES
from formats.money import format_money
from formats.plurals import pluralise
from releases.exports.metadata import TASK_NAMES, DataFile, bibtex, licence_id, summary_of
from releases.frozen import FrozenRelease
from releases.models import DIALOGS, SPLITS
from releases.splits import IN_SEVERAL_SPLITS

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
    frozen: FrozenRelease, options: Mapping[str, Any], format_name: str, tables: Sequence[DataFile], media_files: int
) -> str:
    manifest = frozen.manifest
    # Dialogs in JSONL have no fixed columns, which `datasets` needs.
    loadable = [one for one in tables if format_name == "huggingface" or one.task != DIALOGS]
    sections = [
        f"---\n{_front_matter(frozen, options, loadable, format_name == 'jsonl')}---",
        f"# {escape_markdown(manifest['project'])}, {escape_markdown(manifest['name'])}",
        f"{summary_of(frozen)} Frozen on {manifest['created_at'][:10]} with Deixis {manifest['deixis_version']}.",
        *_files(frozen, format_name, media_files),
        *_loading_code(tables, loadable),
        *_splits(frozen),
        *collection_section(frozen),
        *_filters(frozen),
        *audit_section(manifest),
        *(
            ["## Notes", "\n".join(f"- {escape_markdown(one)}" for one in manifest["warnings"])]
            if manifest["warnings"]
            else []
        ),
        "## Licence",
        f"{escape_markdown(options['licence']) or 'Not stated'}. Pictures and imported text keep their own licences.",
        "## Citation",
        code_block(bibtex(frozen, options)),
    ]
    return "\n\n".join(sections) + "\n"


def _front_matter(
    frozen: FrozenRelease, options: Mapping[str, Any], tables: Sequence[DataFile], with_types: bool
) -> str:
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


def _files(frozen: FrozenRelease, format_name: str, media_files: int) -> Iterator[str]:
    said = [_LAYOUTS[format_name]]
    if format_name == "simmc" and frozen.selection_tasks:
        said.append("This export holds only the release's dialogs.")
    elif format_name in ("vfd", "selection") and frozen.has_dialogs:
        said.append("This export holds none of the release's dialogs.")
    if media_files:
        said.append(f"{pluralise(media_files, 'media file is', 'media files are')} included.")
    else:
        said.append("No pictures or videos are included.")
    yield "## Files"
    yield " ".join([*said, "`SHA256SUMS` has every file's checksum."])


def _loading_code(tables: Sequence[DataFile], loadable: Sequence[DataFile]) -> Iterator[str]:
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
        yield code_block("\n".join([*imports, "", *lines]), "python")


def _splits(frozen: FrozenRelease) -> Iterator[str]:
    manifest = frozen.manifest
    yield "## Splits"
    yield markdown_table(
        ["Task", *SPLITS], ([task, *(frozen.count(task, split) for split in SPLITS)] for task in frozen.tasks)
    )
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
        said.append(f"What was in {escape_markdown(parent['name'])} has kept its split{exception}.")
    yield " ".join([*said, f"The seed is {manifest['seed']}."])


def _image_statements(manifest: Mapping[str, Any]) -> Iterator[str]:
    yield "No image of a response is in two splits under one path, or with equal pixels."
    near = manifest.get("near_duplicates")
    if not (near and near["compared"]):
        yield "Resized or recompressed copies were not looked for."
        return
    found = f"A search of {pluralise(near['compared'], 'picture')} for near-duplicates found {pluralise(near['sets'], 'set')}"
    if divided := near["sets_in_several_splits"]:
        yield f"{found}. An earlier release had divided {divided:,} of them between splits, which stands."
    else:
        yield f"{found}, each within one split." if near["sets"] else f"{found}."


def _filters(frozen: FrozenRelease) -> Iterator[str]:
    tasks, rules = frozen.manifest["tasks"], frozen.manifest["rule_set"]["rules"]
    causes = sorted({cause for task in frozen.tasks for cause in tasks[task]["left_out"]})
    header = [TASK_NAMES.get(task, task).capitalize() + "s" for task in frozen.tasks]
    yield "## What was left out"
    rows = (
        [cause.replace("_", " "), *(tasks[task]["left_out"].get(cause, 0) for task in frozen.tasks)] for cause in causes
    )
    yield markdown_table(["Cause", *header], rows) if causes else "Nothing."
    yield "Nothing here shows that the text or the pictures are free of personal details."
    if rules:
        yield "The filters, with the rows that each left out. A row that several hit counts for one."
        counts = [tasks[task].get("filtered_by") for task in frozen.tasks]
        yield markdown_table(
            ["Rule", "Type", *header],
            (
                [rule["name"], rule["type"], *("?" if one is None else one.get(rule["name"], 0) for one in counts)]
                for rule in rules
            ),
        )


Record = Mapping[str, Any]

_NOT_RECORDED = "Not recorded"


def collection_section(frozen: FrozenRelease) -> Iterator[str]:
    manifest = frozen.manifest
    record = manifest.get("collection")
    facts = {
        "Writers of the responses or paraphrases": _writers(manifest),
        "Consent": _consent(manifest),
        "Rows with imported text": manifest["origins"].get("imported", 0) if "origins" in manifest else _NOT_RECORDED,
        "Generated text": _generated(frozen),
        **_dialog_sources(frozen),
    }
    yield "## Collection"
    if not (record and record["batches"]):
        yield markdown_table(["Fact", "Value"], facts.items())
        yield "The release has no record of batches, pay or instructions."
        return
    wage, rounds = record["median_hourly_wage"], record["whitelist_rounds"]
    facts |= {
        "People who worked on any task": record["workers"],
        "Collected": f"{record['first']} to {record['last']}",
        "Median hourly wage": format_money(wage, record["currency"]) if wage else _NOT_RECORDED,
        "Whitelist rounds": "; ".join(
            [str(len(rounds)), *(f"{one['added']:,} added on {one['date']}" for one in rounds)]
        ),
    }
    yield markdown_table(["Fact", "Value"], facts.items())
    yield (
        "A worker's wage is what the project's ledger credits them with, over the time from claiming each item to "
        "submitting it. It does not show that the money was sent. The batches below are the whole project's, "
        "including any answers that this release leaves out."
    )
    yield from _batches(record, manifest["contains_generated_text"])
    yield from _instructions(record)


def _writers(manifest: Record) -> str:
    total, generated = manifest["workers"], manifest.get("generated_workers")
    if not total:
        return "Unknown: no response or paraphrase was written in Deixis"
    if generated is None and manifest["contains_generated_text"]:
        return f"{pluralise(total, 'account')}, which may include programs"
    writers = [pluralise(total - (generated or 0), "worker")]
    if generated:
        writers.append(pluralise(generated, "program"))
    return f"{' and '.join(writers)}. The worker column holds pseudonyms"


def _consent(manifest: Record) -> str:
    if not (consent := manifest.get("consent")):
        return _NOT_RECORDED
    rows, agreed = consent["rows"], consent["agreed"]
    if not rows:
        return "Not recorded: no row holds the work of a person in Deixis"
    # Rounded down, so that it is 100% only when it is all of them.
    share = f"{1000 * agreed // rows / 10:g}%"
    said = (
        f"{agreed:,} of {pluralise(rows, 'row')} with workers' work ({share}). A row counts if everyone who had a hand "
        "in it had agreed to a consent text by the time of freezing"
    )
    return f"{said}. Nothing is recorded for imported text" if manifest["origins"].get("imported") else said


def _generated(frozen: FrozenRelease) -> str:
    manifest = frozen.manifest
    if not manifest["contains_generated_text"]:
        marked = "No row's text is marked as generated"
        if frozen.simulated_dialogs:
            marked = "The first wording of the simulated dialogs. No other text is marked as generated"
    elif "origins" in manifest:
        marked = (
            f"Yes: {pluralise(manifest['origins']['generated'], 'row holds', 'rows hold')} text that no person wrote"
        )
    else:
        marked = "Yes: some rows hold text that no person wrote"
    if manifest.get("origins", {}).keys() == {"generated"}:
        return marked
    return f"{marked}. Whether workers, or the authors of imported text, used a text generator was not checked"


def _dialog_sources(frozen: FrozenRelease) -> dict[str, str]:
    dialogs, facts = frozen.manifest["tasks"].get(DIALOGS, {}), {}
    of_all = f"of {pluralise(frozen.count(DIALOGS), 'dialog')}"
    if dialogs.get("simulated"):
        facts["Simulated dialogs"] = (
            f"{dialogs['simulated']:,} {of_all}. A simulator made their shops, videos and labels, and generated their "
            "first wording from templates. That wording is a turn's source_text, or its text where nobody changed it"
        )
    if frozen.count(DIALOGS) > frozen.simulated_dialogs:
        facts["Imported dialogs"] = (
            f"{frozen.count(DIALOGS) - frozen.simulated_dialogs:,} {of_all}. Where a worker paraphrased one, its "
            "imported wording is in source_text. Who made their labels and scenes is not recorded"
        )
    if dialogs.get("spoken"):
        facts["Speech"] = f"Timed by a program in {dialogs['spoken']:,} {of_all}. Any voice that it added is synthetic"
    return facts


def _batches(record: Record, has_generated_text: bool) -> Iterator[str]:
    batches = record["batches"]
    knows_earnings = all("earned" in batch for batch in batches)
    pay = "Pay an answer" if knows_earnings else "Rate at freezing"
    whitelist = "Whitelist" if knows_earnings else "Whitelist at freezing"
    rows = (
        [one["name"], one["kind"], one["workers"], one["answers"], _pay(one, record["currency"]), _whitelist(one)]
        for one in batches
    )
    yield markdown_table(["Batch", "Task", "Workers", "Answers", pay, whitelist], rows)
    if has_generated_text and not knows_earnings:
        yield "These dates, workers and answers may include those of programs."


def _pay(batch: Record, currency: str) -> str:
    amounts = batch.get("earned", [batch["rate"]])
    if not any(amounts):
        return _NOT_RECORDED
    return " to ".join(format_money(amount, currency) for amount in sorted(set(amounts)))


def _whitelist(batch: Record) -> str:
    if batch.get("whitelist_changed"):
        return "Changed after work began"
    return "Yes" if batch["whitelisted"] else "No"


def _instructions(record: Record) -> Iterator[str]:
    yield "### Instructions"
    for text in dict.fromkeys(one["instructions"] for one in record["batches"]):
        batches = [one for one in record["batches"] if one["instructions"] == text]
        said = f"In {', '.join('“' + escape_markdown(one['name']) + '”' for one in batches)}."
        if any(one["instructions_edited"] for one in batches):
            said += " They were edited after work began; this is the last version, which workers may not have seen."
        yield said
        yield code_block(text)


def audit_section(manifest: Record) -> Iterator[str]:
    audits = manifest.get("collection", {}).get("audits", [])
    yield "## Quality audit"
    if not audits:
        yield "None is recorded."
        return
    yield "An audit describes the answers that it was drawn from, which need not be this release's rows."
    for audit in audits:
        yield (
            f"{escape_markdown(audit['name'])}: {pluralise(audit['read'], 'answer was', 'answers were')} read, of a random sample "
            f"of {audit['size']:,} from {audit['population']:,}. {_drawn_from(audit)}"
        )
        rates = [audit["any_fault"], *(one for one in audit["rates"] if one["count"])]
        rows = (
            [one["category"], one["count"], f"{one['rate']:.1%}", f"{one['low']:.1%} to {one['high']:.1%}"]
            for one in rates
        )
        yield markdown_table(["Fault", "Answers", "Share", "95% interval"], rows)


def _drawn_from(audit: Record) -> str:
    if "status" not in audit:
        return "How those were chosen is not recorded."
    said = f"Their status: {ANSWER_STATUSES.get(audit['status'], 'any').lower()}."
    if audit["narrowed_by"]:
        said += f" They were narrowed by {', '.join(one.replace('_', ' ') for one in audit['narrowed_by'])}."
    return said


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (
        [f"{cell:,}" if isinstance(cell, int) else escape_markdown(str(cell)) for cell in row]
        for row in [header, *rows]
    )
    first, *rest = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def escape_markdown(text: str) -> str:
    """Return the text on one line, with nothing that Markdown would act on."""
    return re.sub(r"[\\`*\[\]<>|#~&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"

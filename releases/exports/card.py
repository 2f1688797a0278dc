"""The dataset card: a README with the front matter that the Hugging Face hub reads.

It is filled from the manifest and from the findings that apps register, and claims nothing that those do not record.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from crowd.review.search import ANSWER_STATUSES
from formats.money import format_money
from formats.plurals import pluralise
from releases.exports.metadata import DataFile, bibtex, licence_id, summary_of
from releases.exports.responsible_ai import STATEMENTS
from releases.exports.study_tables import batch_title, study_tables
from releases.frozen import FrozenRelease
from releases.models import SPLITS
from releases.predecessor import changes_table
from releases.splits import IN_SEVERAL_SPLITS, MOVED_BY_IMPORT
from releases.writers import CARD_FINDINGS, CardTable, row_name, writers_in
from releases.writing_evidence import (
    PROVES_NOTHING,
    WRITING_HEADER,
    batches_with_writing,
    total_writing,
    writing_cells,
    writing_sentences,
)

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
_DATASETS_TYPES = {"text": "string", "whole": "int64", "number": "float64", "truth": "bool"}
_NOT_RECORDED = "Not recorded"

Record = Mapping[str, Any]

# `load_dataset` would have Arrow guess the types first, which makes times of a text column that holds only dates.
_LOAD_JSONL = """def load(task):
    builder = datasets.load_dataset_builder(os.getcwd(), task)
    splits = datasets.DatasetDict()
    for split, (path,) in builder.config.data_files.items():
        with open(path, "rb") as file:
            rows = [json.loads(line) for line in file]
        splits[split] = datasets.Dataset.from_list(rows, builder.info.features)
    return splits
"""


def dataset_card(
    frozen: FrozenRelease,
    options: Mapping[str, Any],
    file_notes: Sequence[str],
    files: Sequence[DataFile],
    media_files: int,
) -> str:
    manifest = frozen.manifest
    sections = [
        f"---\n{_front_matter(frozen, options, files)}---",
        f"# {_escape(manifest['project'])}, {_escape(manifest['name'])}",
        f"{summary_of(frozen)} Frozen on {manifest['created_at'][:10]} with Deixis {manifest['deixis_version']}.",
        *_files(file_notes, media_files),
        *_loading_code(files),
        *_splits(frozen),
        *_reissue(manifest),
        *_tables(frozen),
        *_collection(frozen),
        *_human_writing(manifest),
        *_filters(frozen),
        *_audits(manifest),
        *_statements(options.get("responsible_ai", {})),
        *_notes(manifest["warnings"]),
        "## Licence",
        f"{_escape(options['licence']) or 'Not stated'}. Pictures and imported text keep their own licences.",
        "## Citation",
        _code_block(bibtex(frozen, options)),
    ]
    return "\n\n".join(sections) + "\n"


def _front_matter(frozen: FrozenRelease, options: Mapping[str, Any], files: Sequence[DataFile]) -> str:
    manifest, rows = frozen.manifest, frozen.total_rows
    files = [file for file in files if file.is_loadable]
    fields: dict[str, Any] = {
        "pretty_name": f"{manifest['project']}, {manifest['name']}",
        "language": [manifest["language"].partition("-")[0].lower()],
        "license": licence_id(options["licence"]) or ("other" if options["licence"] else "unknown"),
        "size_categories": [_SIZES[max(len(str(rows)) - 3, 0)]],
        "tags": ["dialogue", "visual-grounding"],
    }
    if manifest["contains_generated_text"] or frozen.simulated_counts():
        fields["tags"].append("synthetic")
    columns = {one.task: one.columns for one in files}
    if files:
        fields["configs"] = [
            {
                "config_name": task,
                "data_files": [{"split": one.split, "path": one.path} for one in files if one.task == task],
            }
            for task in columns
        ]
        fields["configs"][0]["default"] = True
    if any(file.path.endswith(".jsonl") for file in files):
        # Otherwise the types would be guessed from the first rows, in which a column may be all null.
        fields["dataset_info"] = [
            {"config_name": task, "features": [_feature(*column) for column in own.items()]}
            for task, own in columns.items()
        ]
    return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False)


def _feature(name: str, kind: Any) -> dict[str, Any]:
    if isinstance(kind, Mapping):
        return {"name": name, "struct": [_feature(*column) for column in kind.items()]}
    if isinstance(kind, list):
        return {"name": name, "sequence": _DATASETS_TYPES[kind[0]]}
    return {"name": name, "dtype": _DATASETS_TYPES[kind]}


def _files(notes: Sequence[str], media_files: int) -> Iterator[str]:
    media = "No pictures or videos are included."
    if media_files:
        media = f"{pluralise(media_files, 'media file is', 'media files are')} included."
    yield "## Files"
    yield " ".join([*notes, media, "`SHA256SUMS` has every file's checksum."])


def _loading_code(files: Sequence[DataFile]) -> Iterator[str]:
    tasks = dict.fromkeys(file.task for file in files if file.is_loadable)
    others = [file for file in files if not file.is_loadable]
    is_jsonl = any(file.path.endswith(".jsonl") for file in files)
    imports = ["import json"] if is_jsonl else []
    if tasks:
        imports += ["import os", "import datasets"]
    lines = [f'{task} = datasets.load_dataset(os.getcwd(), "{task}")' for task in tasks]
    if tasks and is_jsonl:
        lines = [_LOAD_JSONL, *(f'{task} = load("{task}")' for task in tasks)]
    for file in others:
        lines.append(f'with open("{file.path}", "rb") as file:')
        lines.append(f"    {file.task}_{file.split} = [json.loads(line) for line in file]")
    if lines:
        yield "Load it from within this folder:"
        yield _code_block("\n".join([*imports, "", *lines]), "python")


def _splits(frozen: FrozenRelease) -> Iterator[str]:
    manifest = frozen.manifest
    notes = list(dict.fromkeys(note for writer in writers_in(frozen) for note in writer.card_split_notes(frozen)))
    if manifest.get("worker_disjoint") and manifest["workers"]:
        notes.append(
            "Within a task, no two splits share a worker who wrote its responses or paraphrases. Writers of utterances "
            "and of imported text are not kept apart."
        )
    if parent := manifest.get("parent"):
        has_moved = any(IN_SEVERAL_SPLITS in one or MOVED_BY_IMPORT in one for one in manifest["warnings"])
        exception = ", except as the notes say" if has_moved else ""
        notes.append(f"What was in {_escape(parent['name'])} has kept its split{exception}.")
    # Published splits were imported as they are.
    if "published" not in manifest:
        notes.append(f"The seed is {manifest['seed']}.")
    rows = ([task, *(frozen.count(task, split) for split in SPLITS)] for task in frozen.tasks)
    yield "## Splits"
    yield _table(["Task", *SPLITS], rows)
    yield " ".join(notes)


def _reissue(manifest: Record) -> Iterator[str]:
    if "reissue" not in manifest:
        return
    yield "## Reissue"
    yield (
        f"This release replaces {_escape(manifest['reissue']['of']['name'])}, which held material that has since been "
        "erased or withdrawn. Delete any copy of that one. Apart from the changes below, the two have the same rows "
        "in the same splits."
    )
    lines = [[task, change, *counts] for task, change, counts in changes_table(manifest)]
    yield _table(["Task", "Change", *SPLITS], lines) if lines else "No row changed."


def _tables(frozen: FrozenRelease) -> Iterator[str]:
    tables: list[CardTable] = list(study_tables(frozen))
    tables += (table for writer in writers_in(frozen) for table in writer.card_tables(frozen))
    tables += (table for findings in CARD_FINDINGS for table in findings(frozen))
    for table in tables:
        if table.title:
            yield f"## {_escape(table.title)}"
        yield from (table.note, _table(table.header, table.rows))


def _collection(frozen: FrozenRelease) -> Iterator[str]:
    manifest = frozen.manifest
    record = manifest.get("collection")
    facts = {
        "Writers of the responses or paraphrases": _writers(manifest),
        "Consent": _consent(manifest),
        "Rows with imported text": manifest["origins"].get("imported", 0) if "origins" in manifest else _NOT_RECORDED,
        "Generated text": _generated(frozen),
    }
    if corrected := manifest.get("corrected_rows"):
        facts["Rows with corrected text"] = f"{corrected:,}. An admin edited them, and they are marked as corrected"
    for writer in writers_in(frozen):
        facts |= writer.card_facts(frozen)
    yield "## Collection"
    if not (record and record["batches"]):
        yield _table(["Fact", "Value"], facts.items())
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
    yield _table(["Fact", "Value"], facts.items())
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
    # The share is rounded down, so that it is 100% only when it is all of them.
    share = f"{1000 * agreed // rows / 10:g}%"
    sentence = (
        f"{agreed:,} of {pluralise(rows, 'row')} with workers' work ({share}). A row counts if everyone who had a hand "
        "in it had agreed to a consent text by the time of freezing"
    )
    return f"{sentence}. Nothing is recorded for imported text" if manifest["origins"].get("imported") else sentence


def _generated(frozen: FrozenRelease) -> str:
    manifest = frozen.manifest
    if not manifest["contains_generated_text"]:
        marked = "No row's text is marked as generated"
        if simulated := " and ".join(f"{row_name(task)}s" for task in frozen.simulated_counts()):
            marked = f"The first wording of the simulated {simulated}. No other text is marked as generated"
    elif "origins" in manifest:
        marked = (
            f"Yes: {pluralise(manifest['origins']['generated'], 'row holds', 'rows hold')} text that no person wrote"
        )
    else:
        marked = "Yes: some rows hold text that no person wrote"
    if manifest.get("origins", {}).keys() == {"generated"}:
        return marked
    unchecked = f"{marked}. Whether workers, or the authors of imported text, used a text generator was not checked"
    return f"{unchecked}, beyond the evidence of human writing below" if batches_with_writing(manifest) else unchecked


def _batches(record: Record, has_generated_text: bool) -> Iterator[str]:
    batches = record["batches"]
    knows_earnings = all("earned" in batch for batch in batches)
    pay = "Pay an answer" if knows_earnings else "Rate at freezing"
    whitelist = "Whitelist" if knows_earnings else "Whitelist at freezing"
    rows = (
        [one["name"], one["kind"], one["workers"], one["answers"], _pay(one, record["currency"]), _whitelist(one)]
        for one in batches
    )
    yield _table(["Batch", "Task", "Workers", "Answers", pay, whitelist], rows)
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
        names = ", ".join(_escape(batch_title(batch)) for batch in batches)
        sentence = f"In {names}."
        if any(one["instructions_edited"] for one in batches):
            sentence += " They were edited after work began; this is the last version, which workers may not have seen."
        yield sentence
        yield _code_block(text)


def _human_writing(manifest: Record) -> Iterator[str]:
    if not (batches := batches_with_writing(manifest)):
        return
    yield "## Evidence of human writing"
    yield " ".join(writing_sentences(total_writing(manifest)))
    yield _table(["Batch", *WRITING_HEADER], ([batch_title(one), *writing_cells(one["writing"])] for one in batches))
    yield PROVES_NOTHING


def _statements(statements: Mapping[str, str]) -> Iterator[str]:
    if statements:
        yield from ("## Responsible use", "The dataset's publisher wrote this section.")
    for name, label in STATEMENTS.items():
        if name in statements:
            yield f"### {label}"
            yield from map(_escape, filter(str.strip, statements[name].splitlines()))


def _filters(frozen: FrozenRelease) -> Iterator[str]:
    tasks, rules = frozen.manifest["tasks"], frozen.manifest["rule_set"]["rules"]
    causes = sorted({cause for task in frozen.tasks for cause in tasks[task]["left_out"]})
    header = [row_name(task).capitalize() + "s" for task in frozen.tasks]
    yield "## What was left out"
    rows = (
        [cause.replace("_", " "), *(tasks[task]["left_out"].get(cause, 0) for task in frozen.tasks)] for cause in causes
    )
    yield _table(["Cause", *header], rows) if causes else "Nothing."
    yield "Nothing here shows that the text or the pictures are free of personal details."
    if rules:
        yield "The filters, with the rows that each left out. A row that several hit counts for one."
        counts = [tasks[task].get("filtered_by") for task in frozen.tasks]
        yield _table(
            ["Rule", "Type", *header],
            (
                [rule["name"], rule["type"], *("?" if one is None else one.get(rule["name"], 0) for one in counts)]
                for rule in rules
            ),
        )


def _audits(manifest: Record) -> Iterator[str]:
    audits = manifest.get("collection", {}).get("audits", [])
    yield "## Quality audit"
    if not audits:
        yield "None is recorded."
        return
    yield "An audit describes the answers that it was drawn from, which need not be this release's rows."
    for audit in audits:
        yield (
            f"{_escape(audit['name'])}: {pluralise(audit['read'], 'answer was', 'answers were')} read, of a random "
            f"sample of {audit['size']:,} from {audit['population']:,}. {_drawn_from(audit)}"
        )
        rates = [audit["any_fault"], *(one for one in audit["rates"] if one["count"])]
        rows = (
            [one["category"], one["count"], f"{one['rate']:.1%}", f"{one['low']:.1%} to {one['high']:.1%}"]
            for one in rates
        )
        yield _table(["Fault", "Answers", "Share", "95% interval"], rows)


def _drawn_from(audit: Record) -> str:
    if "status" not in audit:
        return "How those were chosen is not recorded."
    sentence = f"Their status: {ANSWER_STATUSES.get(audit['status'], 'any').lower()}."
    if audit["narrowed_by"]:
        sentence += f" They were narrowed by {', '.join(one.replace('_', ' ') for one in audit['narrowed_by'])}."
    return sentence


def _notes(warnings: Sequence[str]) -> Iterator[str]:
    if warnings:
        yield "## Notes"
        yield "\n".join(f"- {_escape(warning)}" for warning in warnings)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ([f"{cell:,}" if isinstance(cell, int) else _escape(str(cell)) for cell in row] for row in [header, *rows])
    first, *rest = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def _escape(text: str) -> str:
    """Return the text on one line, with nothing that Markdown would act on."""
    return re.sub(r"[\\`*\[\]<>|#~&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _code_block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"

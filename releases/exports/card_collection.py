"""The card's account of who wrote the rows, and on what terms. What a manifest does not record is not claimed."""

from collections.abc import Iterator, Mapping
from typing import Any

from crowd.review.search import STATUSES
from formats.money import format_money
from releases.exports.markdown import fenced, inline, table
from releases.frozen import Frozen
from releases.models import DIALOGS
from releases.phrases import counted

Record = Mapping[str, Any]

_NOT_RECORDED = "Not recorded"


def collection_section(frozen: Frozen) -> Iterator[str]:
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
        yield table(["Fact", "Value"], facts.items())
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
    yield table(["Fact", "Value"], facts.items())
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
        return f"{counted(total, 'account')}, which may include programs"
    writers = [counted(total - (generated or 0), "worker")]
    if generated:
        writers.append(counted(generated, "program"))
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
        f"{agreed:,} of {counted(rows, 'row')} with workers' work ({share}). A row counts if everyone who had a hand "
        "in it had agreed to a consent text by the time of freezing"
    )
    return f"{said}. Nothing is recorded for imported text" if manifest["origins"].get("imported") else said


def _generated(frozen: Frozen) -> str:
    manifest = frozen.manifest
    if not manifest["contains_generated_text"]:
        marked = "No row's text is marked as generated"
        if frozen.simulated_dialogs:
            marked = "The first wording of the simulated dialogs. No other text is marked as generated"
    elif "origins" in manifest:
        marked = f"Yes: {counted(manifest['origins']['generated'], 'row holds', 'rows hold')} text that no person wrote"
    else:
        marked = "Yes: some rows hold text that no person wrote"
    if manifest.get("origins", {}).keys() == {"generated"}:
        return marked
    return f"{marked}. Whether workers, or the authors of imported text, used a text generator was not checked"


def _dialog_sources(frozen: Frozen) -> dict[str, str]:
    dialogs, facts = frozen.manifest["tasks"].get(DIALOGS, {}), {}
    of_all = f"of {counted(frozen.count(DIALOGS), 'dialog')}"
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
    yield table(["Batch", "Task", "Workers", "Answers", pay, whitelist], rows)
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
        said = f"In {', '.join('“' + inline(one['name']) + '”' for one in batches)}."
        if any(one["instructions_edited"] for one in batches):
            said += " They were edited after work began; this is the last version, which workers may not have seen."
        yield said
        yield fenced(text)


def audit_section(manifest: Record) -> Iterator[str]:
    audits = manifest.get("collection", {}).get("audits", [])
    yield "## Quality audit"
    if not audits:
        yield "None is recorded."
        return
    yield "An audit describes the answers that it was drawn from, which need not be this release's rows."
    for audit in audits:
        yield (
            f"{inline(audit['name'])}: {counted(audit['read'], 'answer was', 'answers were')} read, of a random sample "
            f"of {audit['size']:,} from {audit['population']:,}. {_drawn_from(audit)}"
        )
        rates = [audit["any_fault"], *(one for one in audit["rates"] if one["count"])]
        rows = (
            [one["category"], one["count"], f"{one['rate']:.1%}", f"{one['low']:.1%} to {one['high']:.1%}"]
            for one in rates
        )
        yield table(["Fault", "Answers", "Share", "95% interval"], rows)


def _drawn_from(audit: Record) -> str:
    if "status" not in audit:
        return "How those were chosen is not recorded."
    said = f"Their status: {STATUSES.get(audit['status'], 'any').lower()}."
    if audit["narrowed_by"]:
        said += f" They were narrowed by {', '.join(one.replace('_', ' ') for one in audit['narrowed_by'])}."
    return said

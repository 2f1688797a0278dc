"""Croissant's Responsible AI fields: those that the manifest's records fill, and those that an admin writes."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from formats.money import format_money
from formats.plurals import pluralise
from projects.errors import invalid
from releases.exports.study_tables import batch_title
from releases.frozen import FrozenRelease
from releases.models import Output
from releases.writing_evidence import PROVES_NOTHING, total_writing, writing_sentences

Record = Mapping[str, Any]

MAX_STATEMENT_LENGTH = 5000
# What no record can tell, by Croissant's name, each with its label.
STATEMENTS = {
    "dataUseCases": "Intended uses",
    "dataLimitations": "Limitations",
    "dataBiases": "Known biases",
    "personalSensitiveInformation": "Personal or sensitive information",
    "dataSocialImpact": "Social impact",
    "annotatorDemographics": "Who the workers were",
    "dataCollectionRawData": "Where the pictures and imported text came from",
    "dataCollectionMissingData": "Missing data",
    "dataReleaseMaintenancePlan": "Maintenance plan",
}


def clean_statements(given: object) -> dict[str, str]:
    """Return the statements that are not empty. A name may begin with `rai:`, as it does in Croissant."""
    if not isinstance(given, dict):
        raise invalid("responsible_ai", f"Send an object with a text for any of: {', '.join(STATEMENTS)}.")
    texts = {name.removeprefix("rai:"): text for name, text in given.items()}
    for name, text in texts.items():
        if name not in STATEMENTS:
            raise invalid("responsible_ai", f"You cannot write {name[:40]!r}. The fields are: {', '.join(STATEMENTS)}.")
        if not isinstance(text, str) or len(text) > MAX_STATEMENT_LENGTH:
            raise invalid("responsible_ai", f"Give {name} as a text of at most {MAX_STATEMENT_LENGTH:,} characters.")
    return {name: text for name in STATEMENTS if (text := texts.get(name, "").replace("\r\n", "\n").strip())}


def latest_statements(outputs: QuerySet[Output]) -> dict[str, str]:
    """Return what was written for the latest export among these outputs."""
    exports = outputs.filter(options__has_key="responsible_ai").order_by("-id")
    options = exports.values_list("options", flat=True).first()
    return dict(options["responsible_ai"]) if options else {}


def responsible_ai_fields(frozen: FrozenRelease, statements: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields by their JSON-LD keys. One of which nothing is recorded or written is left out."""
    manifest = frozen.manifest
    record = manifest.get("collection", {})
    batches, writing = record.get("batches", []), total_writing(manifest)
    evidence = [" ".join([*writing_sentences(writing), PROVES_NOTHING])] if writing else []
    sources = _sources(frozen)
    fields = {
        "dataCollection": " ".join([*sources.values(), *_pay_and_consent(manifest)]),
        "dataCollectionType": list(sources),
        "dataCollectionTimeFrame": [record[end] for end in ("first", "last") if record.get(end)],
        "dataAnnotationPlatform": ["Deixis"] if batches else [],
        "dataAnnotationProtocol": [f"{batch_title(one)} ({one['kind']}): {one['instructions']}" for one in batches],
        "annotationsPerItem": "; ".join(f"{batch_title(one)}: {one['answers_per_item']} asked for" for one in batches),
        "dataAnnotationAnalysis": [*evidence, *map(_audit, record.get("audits", []))],
        "dataPreprocessingProtocol": list(_preprocessing(frozen)),
        **statements,
    }
    return {f"rai:{name}": value for name, value in fields.items() if value}


def _sources(frozen: FrozenRelease) -> dict[str, str]:
    """Return a sentence on each source of the rows' text, by Croissant's name for that type of collection."""
    origins, sources = frozen.manifest.get("origins", {}), {}
    if rows := origins.get("worker"):
        sources["Manual Human Curator"] = f"{pluralise(rows, 'row holds', 'rows hold')} text that workers submitted."
    if rows := origins.get("imported"):
        sources["Secondary Data analysis"] = f"{pluralise(rows, 'row holds', 'rows hold')} imported text."
    made = []
    if rows := origins.get("generated"):
        made.append(f"{pluralise(rows, 'row holds', 'rows hold')} generated text, which no person wrote.")
    if rows := sum(frozen.simulated_counts().values()):
        made.append(f"{pluralise(rows, 'row is', 'rows are')} simulated.")
    return sources | ({"Software Collection": " ".join(made)} if made else {})


def _pay_and_consent(manifest: Record) -> Iterator[str]:
    record, consent = manifest.get("collection", {}), manifest.get("consent") or {}
    if record.get("batches"):
        yield f"{pluralise(record['workers'], 'worker')} took part in the project's tasks."
        if wage := record["median_hourly_wage"]:
            yield f"The ledger credits them with a median of {format_money(wage, record['currency'])} an hour."
    if consent.get("rows"):
        yield (
            f"For {consent['agreed']:,} of {pluralise(consent['rows'], 'row')} with workers' work, everyone who had a "
            "hand in it had agreed to a consent text."
        )


def _preprocessing(frozen: FrozenRelease) -> Iterator[str]:
    manifest = frozen.manifest
    if rules := manifest["rule_set"]["rules"]:
        yield f"The text was filtered by these rules: {'; '.join(rule['name'] for rule in rules)}."
    for task in frozen.tasks:
        if left_out := manifest["tasks"][task]["left_out"]:
            causes = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in left_out.items())
            yield f"Left out of {task}: {causes}."
    if corrected := manifest.get("corrected_rows"):
        yield f"An admin corrected the text of {pluralise(corrected, 'row')}."


def _audit(audit: Record) -> str:
    return (
        f"Quality audit “{audit['name']}”: a fault was found in {audit['any_fault']['count']:,} of "
        f"{pluralise(audit['read'], 'answer')} read, drawn at random from {audit['population']:,}."
    )

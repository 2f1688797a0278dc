"""Building a release's manifest, and keeping private text out of it.

A filter rule is often made from the very text that must not be published, so rules appear without their text.
"""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from importlib.metadata import version
from itertools import product
from typing import Any

from crowd.filters.defaults import default_rules, is_dummy_rule
from crowd.filters.hits import matcher_for
from crowd.models import Origin, RuleSet
from crowd.questions import WORDING_KEYS
from formats.plurals import pluralise
from releases.draft import ReleaseStats
from releases.frozen import FrozenRelease
from releases.models import LEFT_OUT, SPLITS, WORKER_ELSEWHERE, Release
from releases.name_finder import folded_words
from releases.worker_names import NAMES_A_WORKER, WorkerNames
from releases.writers import Written, writer_of

FORMAT_VERSION = 1

Rule = dict[str, Any]

# All other keys, such as `values`, may hold text.
_WITHOUT_TEXT = ("type", "fields", "except_fields", "min_length", "max_length", "unless_word")


def build_manifest(release: Release, stats: ReleaseStats, tasks: Mapping[str, Written]) -> dict[str, Any]:
    """Return a release's manifest, except for its list of files."""
    generated = stats.origins[Origin.GENERATED]
    warnings = []
    if generated:
        warnings.append(f"{pluralise(generated, 'row holds', 'rows hold')} generated text, which no person wrote.")
    if cost := sum(causes[WORKER_ELSEWHERE] for causes in stats.left_out.values()):
        warnings.append(f"Keeping the splits' workers apart cost {pluralise(cost, 'row')}.")
    if named := sum(causes[NAMES_A_WORKER] for causes in stats.left_out.values()):
        rows_are = pluralise(named, "row is", "rows are")
        warnings.append(f"{rows_are} left out for what may be a worker's name. {LEFT_OUT} lists their answers.")
    if withheld := stats.withheld_values:
        warnings.append(
            f"When the rows were frozen, {pluralise(withheld, 'value', 'values')} in their fields or metadata became "
            "null, for a filter's hit or for what may be a worker's name."
        )
    conditions = [
        {"experiment": experiment, "condition": condition, "rows": dict(rows)}
        for (experiment, condition), rows in sorted(stats.conditions.items())
    ]
    return {
        "format_version": FORMAT_VERSION,
        "deixis_version": version("deixis"),
        "name": release.name,
        "project": release.project.name,
        "language": release.project.language,
        "licence": release.licence or None,
        "created_at": release.created_at.isoformat(timespec="seconds"),
        "seed": release.seed,
        "ratios": dict(zip(SPLITS, release.ratios, strict=True)),
        "held_out": release.held_out,
        "worker_disjoint": {"rows_lost": cost} if release.worker_disjoint else None,
        "near_duplicates": stats.near_duplicates and asdict(stats.near_duplicates),
        "parent": release.parent and {"id": release.parent.pk, "name": release.parent.name},
        "rule_set": {"version": release.rule_set.version, "rules": release.rule_set.rules},
        "tasks": {
            task: written.entry | {"left_out": dict(stats.left_out[task]), "filtered_by": dict(stats.filtered_by[task])}
            for task, written in tasks.items()
        },
        **({"conditions": conditions} if conditions else {}),
        **({"withheld_values": withheld} if withheld else {}),
        "workers": len(stats.workers),
        "generated_workers": stats.generated_workers,
        "consent": stats.consent,
        "origins": dict(sorted(stats.origins.items())),
        "corrected_rows": stats.corrected_rows,
        "contains_generated_text": bool(generated),
        "warnings": warnings + stats.warnings,
    }


def manifest_text(manifest: Mapping[str, Any]) -> str:
    return json.dumps(manifest, ensure_ascii=False, indent=2) + "\n"


def without_private_text(manifest: Mapping[str, Any], release: Release) -> dict[str, Any]:
    """Return the manifest without its rules' text, and with workers masked in the fields that admins typed."""
    mask = WorkerNames(release.project).masked
    names = [mask(rule["name"]) for rule in manifest["rule_set"]["rules"]]
    public = deepcopy(_with_public_rules(manifest, release.rule_set, names))
    collection = public.get("collection", {})
    audits = collection.get("audits", [])
    typed = [
        (public, "name"),
        (public, "project"),
        *product(collection.get("batches", []), ["name", "instructions"]),
        *product(audits, ["name"]),
        *((rate, "category") for audit in audits for rate in audit["rates"]),
    ]
    for batch in (*collection.get("batches", []), *collection.get("questions", [])):
        if "condition" in batch:
            typed.append((batch, "condition"))
    for batch in collection.get("questions", []):
        typed.append((batch, "name"))
        for question in (one for wording in batch["wordings"] for one in wording["questions"]):
            typed += [(question, key) for key in WORDING_KEYS if key in question]
            if "choices" in question:
                question["choices"] = list(map(mask, question["choices"]))
            if "shown_if" in question:
                typed.append((question["shown_if"], "choice"))
    if public["parent"]:
        typed.append((public["parent"], "name"))
    if "reissue" in public:
        typed.append((public["reissue"]["of"], "name"))
    for record, field in typed:
        record[field] = mask(record[field])
    return public


def quotes_own_rules(manifest: Mapping[str, Any]) -> bool:
    """Return whether a manifest is an early one that holds the text of rules other than the default ones."""
    rule_set = manifest["rule_set"]
    return (rule_set["version"] or 1) > 1 and not rule_set.get("text_withheld")


def with_rules_withheld(manifest: Mapping[str, Any], rule_set: RuleSet) -> dict[str, Any]:
    """Return a frozen release's manifest without its rules' text, which an early one holds."""
    return _with_public_rules(manifest, rule_set, [rule["name"] for rule in manifest["rule_set"]["rules"]])


def public_manifest(frozen: FrozenRelease) -> dict[str, Any]:
    """Return the manifest that an export holds, since an early release's own says too much."""
    manifest = with_rules_withheld(frozen.manifest, frozen.release.rule_set)
    # This key tells that the project had a consent text, not that anyone agreed to it.
    if "asked_for_consent" in (collection := manifest.get("collection", {})):
        manifest["collection"] = {name: value for name, value in collection.items() if name != "asked_for_consent"}
    manifest["tasks"] = {
        task: entry | writer_of(task).unrecorded_counts(frozen) for task, entry in manifest["tasks"].items()
    }
    return manifest


def _public_rules(rule_set: RuleSet, names: Sequence[str]) -> list[Rule]:
    """Return the rules for a manifest: a default rule whole, and any other without its text.

    `names` are the rules' names with workers masked. One that gives away any rule's text is replaced by a number.
    """
    defaults = [rule.to_json() for rule in default_rules("en")]
    default_names = {rule["name"] for rule in defaults}
    own = {
        rule["name"]: rule["values"]
        for rule in rule_set.rules
        if rule["name"] not in default_names and "values" in rule
    }
    withheld = {word for values in own.values() for value in values for word in folded_words(value)}
    matcher, public = matcher_for(rule_set), dict[str, Rule]()

    def gives_text_away(rule: Rule) -> bool:
        name = rule["name"]
        hits = {hit for field in {"", *rule["fields"]} for hit in matcher.hits(field, name)}
        return name.startswith(f"{rule['type']}: ") or bool(
            hits & own.keys() or withheld.intersection(folded_words(name))
        )

    for number, (rule, name) in enumerate(zip(rule_set.rules, names, strict=True), 1):
        if rule["name"] in default_names:
            name = rule["name"]
        elif gives_text_away(rule):
            # Reports tell dummy rules by their names.
            name = f"Dummy rule {number}" if is_dummy_rule(name) else f"Rule {number}"
        while name in public:
            name = f"{name} ({number})"
        text = {"values": [], "withheld_values": len(rule["values"])} if "values" in rule else {}
        shown = rule if rule in defaults else {key: rule[key] for key in _WITHOUT_TEXT if key in rule} | text
        public[name] = shown | {"name": name}
    return list(public.values())


def _with_public_rules(manifest: Mapping[str, Any], rule_set: RuleSet, names: Sequence[str]) -> dict[str, Any]:
    """Return a manifest that holds its rules as they are stored, with those that may be published in their place."""
    if not (stored := manifest["rule_set"]["rules"]) or manifest["rule_set"].get("text_withheld"):
        return dict(manifest)
    rules = _public_rules(rule_set, names)
    renamed = {old["name"]: new["name"] for old, new in zip(stored, rules, strict=True)}
    tasks = {task: dict(entry) for task, entry in manifest["tasks"].items()}
    for entry in tasks.values():
        if "filtered_by" in entry:
            entry["filtered_by"] = {renamed[name]: rows for name, rows in entry["filtered_by"].items()}
    return {**manifest, "rule_set": {**manifest["rule_set"], "rules": rules, "text_withheld": True}, "tasks": tasks}

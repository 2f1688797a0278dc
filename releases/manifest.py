"""What a release says about itself."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from importlib.metadata import version
from itertools import product
from typing import Any

from crowd.models import Origin
from releases.mentions import NAMES_A_WORKER, WorkerNames
from releases.models import LEFT_OUT, SPLITS, WORKER_ELSEWHERE, Release
from releases.phrases import counted
from releases.rule_records import with_public_rules
from releases.spool import NEGATIVES, Counts
from releases.survey import Survey

FORMAT_VERSION = 1


def build_manifest(release: Release, survey: Survey, tasks: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """All but its files. `tasks` has each one's `splits`, and anything else of its own."""
    generated = survey.origins[Origin.GENERATED]
    warnings = []
    if generated:
        warnings.append(f"{counted(generated, 'row holds', 'rows hold')} generated text, which no person wrote.")
    if cost := sum(causes[WORKER_ELSEWHERE] for causes in survey.left_out.values()):
        warnings.append(f"Keeping the splits' workers apart cost {counted(cost, 'row')}.")
    if named := sum(causes[NAMES_A_WORKER] for causes in survey.left_out.values()):
        rows_are = counted(named, "row is", "rows are")
        warnings.append(f"{rows_are} left out for what may be a worker's name. {LEFT_OUT} lists their answers.")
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
        "near_duplicates": survey.near_duplicates,
        "parent": release.parent and {"id": release.parent.pk, "name": release.parent.name},
        "rule_set": {"version": release.rule_set.version, "rules": release.rule_set.rules},
        "tasks": {
            task: entry | {"left_out": dict(survey.left_out[task]), "filtered_by": dict(survey.filtered_by[task])}
            for task, entry in tasks.items()
        },
        "workers": len(survey.workers),
        "generated_workers": survey.generated_workers,
        "consent": survey.consent,
        "origins": dict(sorted(survey.origins.items())),
        "contains_generated_text": bool(generated),
        "warnings": warnings + survey.warnings,
    }


def manifest_text(manifest: Mapping[str, Any]) -> str:
    return json.dumps(manifest, ensure_ascii=False, indent=2) + "\n"


def without_private_text(manifest: Mapping[str, Any], release: Release) -> dict[str, Any]:
    """Return the manifest without its rules' text, and with workers masked in the fields that admins typed."""
    mask = WorkerNames(release.project).masked
    names = [mask(rule["name"]) for rule in manifest["rule_set"]["rules"]]
    public = deepcopy(with_public_rules(manifest, release.rule_set, names))
    collection = public.get("collection", {})
    audits = collection.get("audits", [])
    typed = [
        (public, "name"),
        (public, "project"),
        *([(public["parent"], "name")] if public["parent"] else []),
        *product(collection.get("batches", []), ["name", "instructions"]),
        *product(audits, ["name"]),
        *((rate, "category") for audit in audits for rate in audit["rates"]),
    ]
    for record, field in typed:
        record[field] = mask(record[field])
    return public


def selection_warnings(release: Release, counts: Counts) -> Iterator[str]:
    for task, splits in counts.items():
        if not any(split["rows"] for split in splits.values()):
            yield f"The task {task} has no rows."
            continue
        for (name, split), ratio in zip(splits.items(), release.ratios, strict=True):
            if ratio > 0 and not split["rows"]:
                cause = "images or workers" if release.worker_disjoint else "images"
                yield f"{task}/{name} is empty: there are too few {cause} to go round."
            if short := split["short_of_negatives"]:
                yield (
                    f"{task}/{name} has too few distinct responses: of its {counted(split['rows'], 'row')}, "
                    f"{counted(short, 'has', 'have')} fewer than {counted(NEGATIVES[name], 'negative')}, "
                    f"and {counted(split['without_negatives'], 'has', 'have')} none."
                )

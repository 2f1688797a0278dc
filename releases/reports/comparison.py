"""The comparison report: what a release added to another, what it removed, and why."""

import csv
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from formats.charts.figures import Figure, ResultTable
from formats.plurals import pluralise
from jobs.files import chunked, scratch_database
from projects.errors import invalid
from releases.frozen import FrozenRelease
from releases.manifest import public_manifest
from releases.models import LEFT_OUT, Release
from releases.outputs import REPORT, OutputContext, OutputKind, Result, options_with_defaults
from releases.worker_names import NAMES_A_WORKER
from releases.writers import writer_of

CHANGES = "changes.csv"
_EXAMPLES = 3
# Rows with these causes went because of their text or their writer.
_NEVER_QUOTED = ("withdrawn", "filtered", NAMES_A_WORKER)
_SETTINGS = ("seed", "ratios", "held_out", "licence")

# An answer that is in neither list of the earlier release did not exist yet.
_CHANGES = """
    SELECT task, id, 'added', COALESCE('no_longer_' || o.cause, :if_unknown), NULL, n.split, n.text
        FROM later n LEFT JOIN earlier o USING (task, id) WHERE n.split IS NOT NULL AND o.split IS NULL
    UNION ALL SELECT task, id, 'removed', COALESCE(n.cause, :if_gone), o.split, NULL, o.text
        FROM earlier o LEFT JOIN later n USING (task, id) WHERE o.split IS NOT NULL AND n.split IS NULL
    UNION ALL SELECT task, id, 'moved', o.split || '_to_' || n.split, o.split, n.split, n.text
        FROM earlier o JOIN later n USING (task, id) WHERE o.split <> n.split
"""


def _complete_options(release: Release, given: Mapping[str, Any]) -> dict[str, Any]:
    other = options_with_defaults(given, other=release.parent)["other"]
    if not (other and other != release and other.project_id == release.project_id and other.is_frozen):
        raise invalid("other", "Choose another frozen release of the same project.")
    if any("published" in (one.manifest or {}) for one in (release, other)):
        raise invalid(
            "other", "Published selection files have no answers of this project, so their rows cannot be matched."
        )
    return {"other": other.pk}


def _load(output: OutputContext, database: sqlite3.Connection, table: str, frozen: FrozenRelease, done: float) -> None:
    database.execute(f"CREATE TABLE {table} (task, id, split, cause, text, PRIMARY KEY (task, id))")
    insert = f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)"
    for task, split in frozen.parts():
        for rows in chunked(frozen.rows(task, split), 500):
            output.context.progress(done, f"Reading “{frozen.release.name}”")
            named = map(writer_of(task).answer_and_example, rows)
            database.executemany(insert, ((task, answer_id, split, None, text) for answer_id, text in named))
    if LEFT_OUT in frozen.release.files:
        database.executemany(
            insert, ((one["task"], one["id"], None, one["cause"], None) for one in frozen.records(LEFT_OUT))
        )


def _compare(output: OutputContext) -> Result:
    later, earlier = output.frozen, FrozenRelease(Release.objects.get(pk=output.options["other"]))
    unexplained = {
        "if_unknown": "new" if LEFT_OUT in earlier.release.files else "new_or_no_longer_left_out",
        "if_gone": "not_yet_written" if LEFT_OUT in later.release.files else "not_recorded",
    }
    counts, examples = Counter[tuple[str, str, str]](), defaultdict[tuple[str, str, str], list[str]](list)
    # No one's text goes into the CSV, so it needs no guard against formulas.
    with (
        scratch_database(output.scratch) as database,
        (output.offered / CHANGES).open("w", encoding="utf-8-sig", newline="") as file,
    ):
        _load(output, database, "earlier", earlier, 0)
        _load(output, database, "later", later, 0.4)
        table = csv.writer(file)
        table.writerow(["task", "id", "change", "cause", "earlier_split", "later_split"])
        for task, answer_id, change, cause, before, after, text in database.execute(_CHANGES, unexplained):
            table.writerow([task, answer_id, change, cause, before, after])
            counts[task, change, cause] += 1
            output.context.progress(0.8, "Listing the changes")
            if counts[task, change, cause] <= _EXAMPLES and not any(one in cause for one in _NEVER_QUOTED):
                examples[task, change, cause].append(text)
    changes = [
        {"task": task, "change": change, "cause": cause, "rows": rows, "examples": examples[task, change, cause]}
        for (task, change, cause), rows in sorted(counts.items())
    ]
    tasks = {}
    for task in {*earlier.tasks, *later.tasks}:
        tasks[task] = {"earlier": earlier.count(task), "later": later.count(task), "added": 0, "removed": 0, "moved": 0}
    for (task, change, _), rows in counts.items():
        tasks[task][change] += rows
    names = {
        side: {"id": one.release.pk, "name": one.manifest["name"]}
        for side, one in (("earlier", earlier), ("later", later))
    }
    return {**names, "tasks": tasks, "changes": changes, "settings": _changed_settings(earlier, later)}


def _changed_settings(earlier: FrozenRelease, later: FrozenRelease) -> list[list[str]]:
    """Return the name and the two values of each setting or rule that differs."""
    before, after, absent = _settings(earlier), _settings(later), _Setting("", "none", None)
    changed = []
    for key, setting in (before | after).items():
        old, new = before.get(key, absent), after.get(key, absent)
        if old.value != new.value:
            changed.append([setting.name, old.text, f"{new.text}, changed" if old.text == new.text else new.text])
    return changed


class _Setting(NamedTuple):
    name: str
    text: str
    value: Any


def _settings(frozen: FrozenRelease) -> dict[tuple[str, str], _Setting]:
    manifest = public_manifest(frozen)
    values = {name: manifest.get(name) for name in _SETTINGS} | {
        "worker_disjoint": bool(manifest.get("worker_disjoint")),
        "group_near_duplicates": bool(manifest.get("near_duplicates")),
    }
    settings = {("setting", name): _Setting(name, _describe(value), value) for name, value in values.items()}
    # Rules are compared whole, and shown without their text.
    for rule, public in zip(frozen.release.rule_set.rules, manifest["rule_set"]["rules"], strict=True):
        if "values" in rule:
            text = f"{rule['type']}, {pluralise(len(rule['values']), 'value')}"
        else:
            text = _describe({name: rule[name] for name in ("min_length", "max_length")})
        settings["rule", rule["name"]] = _Setting(f"Rule {public['name'].removeprefix('Rule ')}", text, rule)
    return settings


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_describe(one)}" for name, one in sorted(value.items()))
    return "none" if value is None else str(value)[:80]


def _figures(result: Result, picked: list[int]) -> list[Figure]:
    names = [result[side]["name"] for side in ("earlier", "later")]
    measures = ("earlier", "later", "added", "removed", "moved")
    totals = [
        [task, *(counts[one] for one in measures)] for task, counts in sorted(result["tasks"].items(), reverse=True)
    ]
    causes = [
        [one["task"], one["change"], one["cause"].replace("_", " "), one["rows"], " · ".join(one["examples"])]
        for one in result["changes"]
    ]
    tables = [
        ResultTable("totals", f"From {names[0]} to {names[1]}", ["Task", *names, "Added", "Removed", "Moved"], totals),
        ResultTable("causes", "Why", ["Task", "Change", "Cause", "Rows", "Examples"], causes),
        ResultTable("settings", "Settings that differ", ["Setting", *names], result["settings"]),
    ]
    return [table for table in tables if table.rows]


COMPARISON = OutputKind(
    "comparison", "Comparison", REPORT, _compare, complete_options=_complete_options, figures=_figures
)

"""The leak report: what a release's splits have in common."""

import sqlite3
from collections import Counter
from itertools import combinations
from typing import Any

from formats.charts.figures import Figure, ResultTable
from formats.plurals import pluralise
from jobs.context import sub_progress
from jobs.files import chunked, scratch_database
from releases.models import SPLITS
from releases.near_duplicates import find_near_duplicates
from releases.outputs import REPORT, OutputContext, OutputKind, Result
from releases.writers import WRITERS, writer_of

_NEAR = "near_duplicate_images"
_IMAGE_LABELS = {"images": "Images", _NEAR: "Near-duplicate images"}
_PAIRS = {f"{first}_{second}": (first, second) for first, second in combinations(SPLITS, 2)}
_EXAMPLES = 10


def _find_leaks(output: OutputContext) -> Result:
    frozen, done, warnings = output.frozen, 0, []
    with scratch_database(output.scratch) as database:
        database.execute("CREATE TABLE seen (kind, key, example, split, rows)")
        for task, split in frozen.parts():
            leak_keys = writer_of(task).leak_keys
            for rows in chunked(frozen.rows(task, split), 500):
                output.context.progress(0.5 * done / frozen.total_rows, "Reading the splits")
                counts = Counter(key for row in rows for key in leak_keys(row))
                seen = ((kind, key, example, split, count) for (kind, key, example), count in counts.items() if key)
                database.executemany("INSERT INTO seen VALUES (?, ?, ?, ?, ?)", seen)
                done += len(rows)
        by_split = ", ".join(f"TOTAL(rows * (split = '{split}')) AS {split}" for split in SPLITS)
        database.execute(
            f"CREATE TABLE things AS SELECT kind, key, MIN(example) AS example, {by_split} FROM seen GROUP BY 1, 2"
        )
        kinds = database.execute("SELECT DISTINCT kind FROM things").fetchall()
        shared = {kind: _sharing(database, kind) for (kind,) in kinds}
        if "images" in shared:
            near, without_file = _near_duplicates(output, database)
            if near:
                shared[_NEAR] = near
            if without_file:
                whose = "its path was" if without_file == 1 else "their paths were"
                warnings.append(
                    f"{pluralise(without_file, 'image has', 'images have')} no file, so only {whose} compared."
                )
    return {"shared": shared, "flaws": frozen.manifest.get("published", {}).get("flaws"), "warnings": warnings}


def _sharing(database: sqlite3.Connection, kind: str) -> dict[str, Any]:
    def total(amount: str) -> int:
        return int(database.execute(f"SELECT TOTAL({amount}) FROM things WHERE kind = ?", [kind]).fetchone()[0])

    examples = """
        SELECT example FROM things WHERE kind = ? AND (train > 0) + (validation > 0) + (test > 0) > 1
        ORDER BY test DESC, key
    """
    return {
        "distinct": total("1"),
        **{name: total(f"{first} > 0 AND {second} > 0") for name, (first, second) in _PAIRS.items()},
        "test_rows": total("test * (train > 0)"),
        "examples": [example for (example,) in database.execute(f"{examples} LIMIT {_EXAMPLES}", [kind])],
    }


def _near_duplicates(output: OutputContext, database: sqlite3.Connection) -> tuple[dict[str, Any] | None, int]:
    """Count the images that are like one of an earlier split, and those that have no file to compare."""
    database.execute("CREATE TABLE files (key PRIMARY KEY, storage_name, sha256) WITHOUT ROWID")
    database.executemany("INSERT INTO files VALUES (:path, :storage_name, :sha256)", output.frozen.media())
    database.execute(
        "CREATE TABLE images AS SELECT * FROM things JOIN files USING (key) WHERE kind = 'images' ORDER BY key"
    )
    ((listed,),) = database.execute("SELECT COUNT(*) FROM things WHERE kind = 'images'")
    ((count,),) = database.execute("SELECT COUNT(*) FROM images")
    if not count:
        return None, listed
    progress = sub_progress(output.context.progress, 0.5, 0.95)
    sets, unreadable = find_near_duplicates(database, "images", output.scratch, progress)
    sharing: dict[str, Any] = {"distinct": count, **dict.fromkeys(_PAIRS, 0), "test_rows": 0}
    examples = []
    for images in sets:
        for name, (first, second) in _PAIRS.items():
            if not (earlier := next((image for image in images if image[first]), None)):
                continue
            # One that is in both is counted as a shared image.
            for later in (image for image in images if image[second] and not image[first]):
                sharing[name] += 1
                if name == "train_test":
                    sharing["test_rows"] += int(later["test"])
                examples.append(f"{later['example']} and {earlier['example']}")
    return sharing | {"examples": examples[:_EXAMPLES]}, listed - count + len(unreadable)


def _figures(result: Result, picked: list[int]) -> list[Figure]:
    labels = _IMAGE_LABELS | {name: label for writer in WRITERS for name, label in writer.leak_labels.items()}
    shared = {label: found for name, label in labels.items() if (found := result["shared"].get(name))}
    header = ["", "In all", *(f"{first.capitalize()} and {second}" for first, second in _PAIRS.values()), "Test rows"]
    rows = [[label, *(found[name] for name in ("distinct", *_PAIRS, "test_rows"))] for label, found in shared.items()]
    note = "Test rows are those that share it with train. Texts are compared without width, case and end punctuation."
    figures: list[Figure] = [ResultTable("shared", "What the splits share", header, rows, note)]
    if examples := [[label, one] for label, found in shared.items() for one in found["examples"]]:
        figures.append(ResultTable("examples", "Examples", ["Shared", "Example"], examples))
    for task, splits in sorted((result["flaws"] or {}).items()):
        names = [split for split in SPLITS if split in splits]
        rows = [
            [flaw.replace("_", " ").capitalize(), *(splits[one][flaw] for one in names)]
            for flaw in sorted(splits[names[0]], key=lambda flaw: (flaw != "questions", flaw))
        ]
        figures.append(ResultTable(f"flaws-{task}", f"Flaws of the published {task} files", ["", *names], rows))
    return figures


LEAKS = OutputKind("leaks", "Leak report", REPORT, _find_leaks, figures=_figures)

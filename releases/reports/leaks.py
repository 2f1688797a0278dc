"""What a release's splits have in common."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from crowd.kinds import MediaFile
from formats.charts.figures import Figure, ResultTable
from formats.plurals import pluralise
from formats.text import comparison_key
from jobs.context import sub_progress
from jobs.files import chunked, scratch_database
from releases.frozen import Row
from releases.models import DIALOGS, SPLITS
from releases.near_duplicates import find_near_duplicates
from releases.outputs import REPORT, REPORTS, OutputContext, OutputKind, Result

NEAR = "near_duplicate_images"
THINGS = {
    "images": "Images",
    NEAR: "Near-duplicate images",
    "utterances": "Utterances",
    "workers": "Workers",
    "flows": "Flows",
    "dialog_turns": "Dialogs’ turns",
    "scenes": "Shops and scenes",
}
PAIRS = {f"{first}_{second}": (first, second) for first, second in combinations(SPLITS, 2)}
_EXAMPLES = 10


def _things_in(task: str, row: Row) -> Iterator[tuple[str, str | None, str | None]]:
    """Each with its kind, what it is known by, and what to call it."""
    yield "workers", row["worker"], row["worker"]
    if task != DIALOGS:
        yield "images", row["media"] or row["image"], row["image"]
        yield "utterances", comparison_key(row["utterance"]), row["utterance"]
        return
    yield "flows", f"{row['domain']}: {row['flow']}", row["flow"]
    yield from (("images", path.removeprefix("../"), row["id"]) for path in set(row["media"].get("stills", ())))
    yield from (("scenes", one, one) for one in {row.get("shop"), *(turn.get("scene") for turn in row["turns"])})
    yield from (
        ("dialog_turns", key, text)
        for key, text in {comparison_key(turn["text"]): turn["text"] for turn in row["turns"]}.items()
    )


def _find_leaks(making: OutputContext) -> Result:
    frozen, done, warnings = making.frozen, 0, []
    with scratch_database(making.scratch) as database:
        database.execute("CREATE TABLE seen (kind, key, called, split, rows)")
        for task, split in frozen.parts():
            for rows in chunked(frozen.rows(task, split), 500):
                making.context.progress(0.5 * done / frozen.total_rows, "Reading the splits")
                counts = Counter(thing for row in rows for thing in _things_in(task, row) if thing[1])
                database.executemany(
                    "INSERT INTO seen VALUES (?, ?, ?, ?, ?)", ((*one, split, n) for one, n in counts.items())
                )
                done += len(rows)
        by_split = ", ".join(f"TOTAL(rows * (split = '{split}')) AS {split}" for split in SPLITS)
        database.execute(
            f"CREATE TABLE things AS SELECT kind, key, MIN(called) AS called, {by_split} FROM seen GROUP BY 1, 2"
        )
        shared = {
            kind: _sharing(database, kind)
            for (kind,) in database.execute("SELECT DISTINCT kind FROM things").fetchall()
        }
        if "images" in shared:
            near, unseen = _near_duplicates(making, database)
            if near:
                shared[NEAR] = near
            if unseen:
                whose = "its path was" if unseen == 1 else "their paths were"
                warnings.append(f"{pluralise(unseen, 'image has', 'images have')} no file, so only {whose} compared.")
    return {"shared": shared, "flaws": frozen.manifest.get("published", {}).get("flaws"), "warnings": warnings}


def _sharing(database: sqlite3.Connection, kind: str) -> dict[str, Any]:
    def total(amount: str) -> int:
        return int(database.execute(f"SELECT TOTAL({amount}) FROM things WHERE kind = ?", [kind]).fetchone()[0])

    examples = """
        SELECT called FROM things WHERE kind = ? AND (train > 0) + (validation > 0) + (test > 0) > 1
        ORDER BY test DESC, key
    """
    return {
        "distinct": total("1"),
        **{name: total(f"{first} > 0 AND {second} > 0") for name, (first, second) in PAIRS.items()},
        "test_rows": total("test * (train > 0)"),
        "examples": [called for (called,) in database.execute(f"{examples} LIMIT {_EXAMPLES}", [kind])],
    }


def _near_duplicates(making: OutputContext, database: sqlite3.Connection) -> tuple[dict[str, Any] | None, int]:
    """For each pair of splits, the images of the later that are like one of the earlier. Also how many have no file."""
    database.execute("CREATE TABLE files (key PRIMARY KEY, storage_name, sha256) WITHOUT ROWID")
    database.executemany("INSERT INTO files VALUES (:path, :storage_name, :sha256)", making.frozen.media())
    database.execute(
        "CREATE TABLE images AS SELECT * FROM things JOIN files USING (key) WHERE kind = 'images' ORDER BY key"
    )
    ((listed,),) = database.execute("SELECT COUNT(*) FROM things WHERE kind = 'images'")
    ((count,),) = database.execute("SELECT COUNT(*) FROM images")
    if not count:
        return None, listed
    files = (MediaFile(*one) for one in database.execute("SELECT storage_name, sha256 FROM images ORDER BY rowid"))
    found = find_near_duplicates(files, count, making.scratch, sub_progress(making.context.progress, 0.5, 0.95))
    sharing: dict[str, Any] = {"distinct": count, **dict.fromkeys(PAIRS, 0), "test_rows": 0}
    examples = []
    lookup = database.cursor()
    lookup.row_factory = sqlite3.Row
    for positions in found.sets:
        images = [lookup.execute("SELECT * FROM images WHERE rowid = ?", [one + 1]).fetchone() for one in positions]
        for name, (first, second) in PAIRS.items():
            if not (earlier := next((image for image in images if image[first]), None)):
                continue
            # One that is in both is counted as a shared image.
            for later in (image for image in images if image[second] and not image[first]):
                sharing[name] += 1
                sharing["test_rows"] += int(later["test"]) if name == "train_test" else 0
                examples.append(f"{later['called']} and {earlier['called']}")
    return sharing | {"examples": examples[:_EXAMPLES]}, listed - count + len(found.unreadable)


def _figures(result: Result, picked: list[int]) -> list[Figure]:
    shared = {label: found for name, label in THINGS.items() if (found := result["shared"].get(name))}
    header = ["", "In all", *(f"{first.capitalize()} and {second}" for first, second in PAIRS.values()), "Test rows"]
    rows = [[label, *(found[name] for name in ("distinct", *PAIRS, "test_rows"))] for label, found in shared.items()]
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


REPORTS["leaks"] = OutputKind("leaks", "Leak report", REPORT, _find_leaks, figures=_figures)

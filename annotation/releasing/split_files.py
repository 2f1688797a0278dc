"""Turning candidate rows of the selection tasks into split files. They pass through the disk, not through memory."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from annotation.releasing.negatives import NegativePool
from annotation.releasing.rows import (
    ANSWERS,
    HISTORY_COLUMNS,
    WITHOUT_PICTURE,
    earlier_texts,
    opening_of,
    picture_aliases,
)
from crowd.kinds import MediaFile, ReleaseRow
from formats.json_files import json_line
from formats.plurals import pluralise
from formats.text import comparison_key
from jobs.context import Progress
from jobs.files import chunked
from releases.added_columns import AddedColumns, with_added
from releases.draft import Draft, ReleaseStats, media_path
from releases.frozen import Row
from releases.models import SPLITS, WORKER_ELSEWHERE, Release
from releases.splits import Splitter

NEGATIVES = {"train": 1, "validation": 9, "test": 9}
DIVIDED_BY_IMPORT = "in more than one split, as the imported table has it"
# By task and split.
SplitCounts = dict[str, dict[str, dict[str, Any]]]


class _StagedRow(NamedTuple):
    # The name of its group, as the splitter calls it.
    name: str
    pseudonym: str | None
    # The number of the split that it was imported with.
    fixed: int | None
    # These two are hashes of comparison keys: the response's, and the utterance's with the task.
    key: int
    prompt: int
    response: str
    task: str
    id: int
    worker: int | None
    # These two are lists, joined by spaces.
    others: str
    origins: str
    has_negatives: bool
    corrected: bool
    # A later turn's earlier texts, as JSON. None of them may be its negative.
    earlier: str | None
    # Its values for the added columns, as JSON, if it has any.
    added: str | None
    withheld: int


_TABLES = f"CREATE TABLE staged ({', '.join(_StagedRow._fields)}); CREATE TABLE all_truths (prompt, key);"
# Uploads that differ too little to survive scaling are one picture too.
_MERGE_GROUPS = """
    CREATE TABLE merged (name PRIMARY KEY, into_name) WITHOUT ROWID;
    INSERT OR IGNORE INTO merged SELECT name, first FROM (
        SELECT name, MIN(name) OVER (PARTITION BY sha256) AS first FROM (SELECT DISTINCT name, sha256 FROM pictures)
    ) WHERE name > first;
""" + "".join(
    f"UPDATE {table} SET name = into_name FROM merged WHERE merged.name = {table}.name;"
    for table in ("staged", "pictures", "members", "aliases", "given")
)
_PLACE = """
    CREATE TABLE truths (prompt, key, PRIMARY KEY (prompt, key)) WITHOUT ROWID;
    INSERT OR IGNORE INTO truths SELECT * FROM all_truths ORDER BY prompt, key;
    CREATE TABLE placed AS SELECT
        CASE WHEN COALESCE(home_of(pseudonym), fixed, split) = COALESCE(fixed, split) THEN COALESCE(fixed, split) END
        AS split, name, key, response, task, id, prompt, worker, others, origins, has_negatives, corrected, earlier,
        added, withheld
    FROM staged LEFT JOIN groups USING (name) ORDER BY staged.rowid;
"""


class StudyCounts:
    """Counts the kept rows by their condition and by their turn."""

    def __init__(self, stats: ReleaseStats) -> None:
        self._stats, self._turns = stats, defaultdict[str, Counter[str]](Counter)

    def add(self, task: str, row: Row) -> None:
        self._stats.count_condition(task, row)
        if "history" in row and task != ANSWERS:
            self._turns[task][str(len(row["history"]) + 2)] += 1

    def entry(self, task: str) -> dict[str, Any]:
        return {"turns": dict(sorted(self._turns[task].items()))} if self._turns[task] else {}


class SplitFiles:
    """The split files of the selection tasks. Call `fill`, have the splitter settle, and then call `write`."""

    def __init__(self, draft: Draft, splitter: Splitter) -> None:
        self._draft, self._stats = draft, draft.stats
        self._splitter, self._database = splitter, splitter.database
        self._lines = draft.folder / "staged-lines"
        self._database.executescript(_TABLES)
        self._row_count = 0
        self.columns, self.study = AddedColumns(draft.release.project, HISTORY_COLUMNS), StudyCounts(draft.stats)
        self.has_answers = self.has_imported_splits = False

    def fill(self, rows: Iterable[ReleaseRow], expected: int, progress: Progress) -> None:
        with self._lines.open("w", encoding="utf-8", newline="\n") as lines:
            for number, batch in enumerate(chunked(rows, 2000)):
                progress(min(number * 2000 / max(expected, 1), 1), "Reading answers")
                lines.writelines(self._add(batch))
        self._database.executescript(_MERGE_GROUPS)

    def _add(self, rows: Sequence[ReleaseRow]) -> list[str]:
        """Stage some rows, and return the lines of those that are kept, still without drawn negatives."""
        stats, truths, kept, lines = self._stats, set(), [], []
        pictures: dict[tuple[str, str | None, str], tuple[MediaFile | None, str | None]] = {}
        for row in rows:
            # A response that is left out was still a true one. These hashes only ever say what is equal.
            prompt = key = 0
            if row.response:
                prompt, key = hash((row.task, comparison_key(row.prompt))), hash(comparison_key(row.response))
                truths.add((prompt, key))
            self.has_answers |= row.task == ANSWERS
            if row.left_out:
                stats.leave_out(row.task, row.context["id"], row.left_out, row.rule)
                continue
            opening, earlier = row.prompt, []
            if row.added:
                self.columns.note(row.task, row.added)
                whole = {**row.context, **row.added}
                opening, earlier = opening_of(whole), earlier_texts(whole)
            shown = row.group, row.context["image"], opening
            if shown not in pictures:
                pictures[shown] = row.media, media_path(row.media) if row.media else None
            worker = stats.pseudonym(row.worker_id)
            written = {
                **row.context,
                "media": pictures[shown][1],
                "response": row.response,
                "origin": row.origins[0],
                "worker": worker,
                "corrected": row.corrected,
            }
            if row.task == ANSWERS:
                del written["response"]
            lines.append(json_line(written if row.negatives is None else written | {"negatives": row.negatives}))
            kept.append(
                _StagedRow(
                    name=row.group,
                    pseudonym=worker,
                    fixed=SPLITS.index(row.split) if row.split else None,
                    key=key,
                    prompt=prompt,
                    response=row.response,
                    task=row.task,
                    id=row.context["id"],
                    worker=row.worker_id,
                    others=" ".join(map(str, set(row.other_worker_ids) - {None, row.worker_id})),
                    origins=" ".join(set(row.origins)),
                    has_negatives=row.negatives is not None or row.task == ANSWERS,
                    corrected=row.corrected,
                    earlier=json_line(earlier) if earlier else None,
                    added=json_line(row.added) if row.added else None,
                    withheld=row.withheld,
                )
            )
        self._database.executemany(f"INSERT INTO staged VALUES ({', '.join('?' * len(_StagedRow._fields))})", kept)
        self._database.executemany("INSERT INTO all_truths VALUES (?, ?)", truths)
        files = {
            (group, path, media.sha256, media.storage_name)
            for (group, _, _), (media, path) in pictures.items()
            if media
        }
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", files)
        self._splitter.add(("", row.name, row.task, row.pseudonym) for row in kept)
        if given := {(row.name, row.fixed) for row in kept if row.fixed is not None}:
            self._splitter.give(given)
            self.has_imported_splits = True
        named = {
            (group, one)
            for (group, image, utterance), (_, path) in pictures.items()
            for one in picture_aliases(image, path, utterance)
        }
        self._splitter.alias(named)
        self._row_count += len(kept)
        return lines

    def write(self, tasks: Sequence[str], progress: Progress) -> SplitCounts:
        """Write every task's split files, and return their counts by task and split."""
        progress(0, "Drawing negatives")
        self._database.create_function("home_of", 1, self._splitter.homes.get)
        self._database.executescript(_PLACE)
        parts = [(task, split) for task in tasks for split in SPLITS]
        pools = {part: self._pool(*part) for part in parts}
        tallies = {(task, split): empty_tally(task) for task, split in parts}
        files = {task: self._draft.open_split_files(task) for task in tasks}
        columns = "split, task, id, prompt, worker, others, origins, has_negatives, corrected"
        placed = self._database.execute(f"SELECT {columns}, earlier, added, withheld FROM placed")
        is_plain = not any(map(self.columns.of, tasks))
        with self._lines.open(encoding="utf-8", newline="\n") as lines:
            for count, (line, row) in enumerate(zip(lines, placed, strict=True)):
                split_number, task, answer_id, prompt, worker_id, others, origins, has_negatives, corrected = row[:-3]
                earlier, added, withheld = row[-3:]
                if count % 2000 == 0:
                    progress(count / self._row_count, "Drawing negatives")
                if split_number is None:
                    self._stats.leave_out(task, answer_id, WORKER_ELSEWHERE)
                    continue
                split = SPLITS[split_number]
                negatives = {}
                if not has_negatives:
                    barred = json.loads(earlier) if earlier else ()
                    negatives = pools[task, split].draw(NEGATIVES[split], prompt, barred)
                    # The line ends with "}\n". Splicing spares parsing it again.
                    line = f'{line[:-2]}, "negatives": {json_line(list(negatives))[:-1]}}}\n'
                    if len(negatives) < NEGATIVES[split]:
                        tallies[task, split].update(short_of_negatives=1, without_negatives=int(not negatives))
                files[task][split].write(line if is_plain else self._with_added(task, line, added, withheld))
                tallies[task, split]["rows"] += 1
                self._stats.keep(origins.split(), worker_id, map(int, others.split()), negatives.values(), corrected)
        self._count_pictures(tallies)
        return {task: {split: dict(tallies[task, split]) for split in SPLITS} for task in tasks}

    def _with_added(self, task: str, line: str, added: str | None, withheld: int) -> str:
        values = self.columns.complete(task, json.loads(added or "{}"))
        self.study.add(task, values)
        self._stats.withheld_values += withheld
        return with_added(line, values)

    def count_divided(self) -> dict[str, int]:
        """Return the manifest's entry on imported splits, once the files are written."""
        return count_divided(self._database, "SELECT name, split FROM shown")

    def _pool(self, task: str, split: str) -> NegativePool:
        table = f"pool_{task}_{split}"
        rows = "SELECT key, response, worker FROM placed WHERE task = ? AND split = ? ORDER BY rowid"
        self._database.execute(f"CREATE TABLE {table} AS {rows}", [task, SPLITS.index(split)])
        return NegativePool(self._database, table, f"{self._splitter.plan.seed}:{task}:{split}")

    def _count_pictures(self, tallies: dict[tuple[str, str], Counter[str]]) -> None:
        self._database.execute(
            "CREATE TABLE shown AS SELECT DISTINCT name, task, split FROM placed WHERE split IS NOT NULL"
        )
        for task, split, images in self._database.execute(
            "SELECT task, split, COUNT(*) FROM shown GROUP BY task, split"
        ):
            tallies[task, SPLITS[split]]["images"] = images
        used = "SELECT path, sha256, storage_name FROM pictures WHERE name IN (SELECT name FROM shown) ORDER BY 1, 3"
        for path, sha256, storage_name in self._database.execute(used):
            self._stats.add_media(MediaFile(storage_name, sha256), path)


def empty_tally(task: str) -> Counter[str]:
    if task == ANSWERS:
        return Counter(rows=0, images=0)
    return Counter(rows=0, images=0, short_of_negatives=0, without_negatives=0)


def count_divided(database: sqlite3.Connection, places: str) -> dict[str, int]:
    """Count the groups that are in several splits. `places` selects each group's `name` with its every `split`."""
    divided = f"SELECT name FROM ({places}) GROUP BY name HAVING COUNT(DISTINCT split) > 1"
    ((total, utterances),) = database.execute(
        f"SELECT COUNT(*), COUNT(*) FILTER (WHERE name GLOB ?) FROM ({divided})", [f"{WITHOUT_PICTURE}*"]
    )
    return {"images_in_several_splits": total - utterances, "utterances_in_several_splits": utterances}


def divided_warnings(imported_splits: dict[str, int]) -> Iterator[str]:
    for name, one, many in (
        ("images", "picture is", "pictures are"),
        ("utterances", "utterance without a picture is", "utterances without a picture are"),
    ):
        if count := imported_splits[f"{name}_in_several_splits"]:
            yield f"{pluralise(count, one, many)} {DIVIDED_BY_IMPORT}. The leak report has examples."


def split_warnings(release: Release, counts: SplitCounts, has_imported_splits: bool = False) -> Iterator[str]:
    for task, splits in counts.items():
        if not any(split["rows"] for split in splits.values()):
            yield f"The task {task} has no rows."
            continue
        for (name, split), ratio in zip(splits.items(), release.ratios, strict=True):
            if ratio > 0 and not split["rows"]:
                cause = "images or workers" if release.worker_disjoint else "images"
                kept = "rows keep their imported splits, and otherwise " if has_imported_splits else ""
                yield f"{task}/{name} is empty: {kept}there are too few {cause} to go round."
            if short := split.get("short_of_negatives"):
                yield (
                    f"{task}/{name} has too few distinct responses: of its {pluralise(split['rows'], 'row')}, "
                    f"{pluralise(short, 'has', 'have')} fewer than {pluralise(NEGATIVES[name], 'negative')}, "
                    f"and {pluralise(split['without_negatives'], 'has', 'have')} none."
                )

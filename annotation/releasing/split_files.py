"""Turning candidate rows of the selection tasks into split files. They pass through the disk, not through memory."""

import json
import pickle
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

from annotation.releasing.negatives import NegativePool, TrueResponses, prompt_key, response_key
from annotation.releasing.rows import (
    ANSWERS,
    HISTORY_COLUMNS,
    WITHOUT_PICTURE,
    earlier_texts,
    opening_of,
    picture_aliases,
)
from crowd.kinds import ReleaseRow, RowContext
from formats.json_files import json_text
from formats.plurals import pluralise
from jobs.context import Progress, sub_progress
from releases.added_columns import AddedColumns
from releases.draft import Draft, ReleaseStats, media_path
from releases.frozen import Row
from releases.models import SPLITS, WORKER_ELSEWHERE, Release
from releases.splits import Splitter

NEGATIVES = {"train": 1, "validation": 9, "test": 9}
DIVIDED_BY_IMPORT = "in more than one split, as the imported table has it"
# By task and split.
SplitCounts = dict[str, dict[str, dict[str, Any]]]

_AT_ONCE = 4000
_LINE = b'{"id": %d, %b, "response": %b, %b, "negatives": [%b]'

# Staged rows are plain tuples, which are pickled several times as quickly as named ones.
# A context's group, its members of the line, its workers and origins, the texts that may not be its negatives, and
# whether it has a gaze point.
_Context = tuple[str, bytes, tuple[int, ...], tuple[str, ...], Sequence[str], bool]
# A writer's id and pseudonym, the answer's origin, whether it is corrected, and the line's members for these.
_Author = tuple[int | None, str | None, str, bool, bytes]
# The split and the negatives that a row was imported with, its added values, and how many of those are withheld.
_Extras = tuple[int | None, Sequence[str] | None, Row, int]
# A row's task and id, the keys of its prompt and its response, and that response as JSON.
_StagedRow = tuple[str, int, int, int, bytes, _Context, _Author, _Extras]
_NO_EXTRAS: _Extras = None, None, {}, 0
# In place of a split, for a row whose worker belongs to another.
_NOWHERE = len(SPLITS)

# Uploads that differ too little to survive scaling are one picture too.
_MERGE_GROUPS = """
    CREATE TABLE merged (name PRIMARY KEY, into_name) WITHOUT ROWID;
    INSERT OR IGNORE INTO merged SELECT name, first FROM (
        SELECT name, MIN(name) OVER (PARTITION BY sha256) AS first FROM (SELECT DISTINCT name, sha256 FROM pictures)
    ) WHERE name > first;
""" + "".join(
    f"UPDATE {table} SET name = into_name FROM merged WHERE merged.name = {table}.name;"
    for table in ("pictures", "members", "aliases", "given")
)
_SPLITS_OF_GROUPS = """
    SELECT value, COALESCE(into_name, value), split FROM json_each(?)
    LEFT JOIN merged ON merged.name = value LEFT JOIN groups ON groups.name = COALESCE(into_name, value)
"""


class StudyCounts:
    """Counts the kept rows by their condition and by their turn, and those that have a gaze point."""

    def __init__(self, stats: ReleaseStats) -> None:
        self._stats, self._turns = stats, defaultdict[str, Counter[str]](Counter)
        self.rows_with_gaze = Counter[str]()

    def add(self, task: str, row: Row) -> None:
        self._stats.count_condition(task, row)
        self.count_turn(task, row)
        self.rows_with_gaze[task] += bool(row.get("gaze"))

    def count_turn(self, task: str, row: Row) -> None:
        if "history" in row and task != ANSWERS:
            self._turns[task][str(len(row["history"]) + 2)] += 1

    def entry(self, task: str) -> dict[str, Any]:
        turns = {"turns": dict(sorted(self._turns[task].items()))} if self._turns[task] else {}
        return {**turns, "rows_with_gaze": self.rows_with_gaze[task]}


class SplitFiles:
    """The split files of the selection tasks. Call `fill`, have the splitter settle, and then call `write`."""

    def __init__(self, draft: Draft, splitter: Splitter) -> None:
        self._draft, self._stats = draft, draft.stats
        self._splitter, self._database = splitter, splitter.database
        self._staged, self._truths = draft.scratch_file(), TrueResponses(self._database, draft.scratch_file())
        self._chunk_count = 0
        self._author = cache(self._stage_author)
        self.columns, self.study = AddedColumns(draft.release.project, HISTORY_COLUMNS), StudyCounts(draft.stats)
        self.has_answers = self.has_imported_splits = False

    def fill(self, rows: Iterable[ReleaseRow], expected: int, progress: Progress) -> None:
        remaining = iter(rows)
        while self._stage(islice(remaining, _AT_ONCE)):
            self._chunk_count += 1
            progress(min(self._chunk_count * _AT_ONCE / max(expected, 1), 1), "Reading answers")
        self._database.executescript(_MERGE_GROUPS)

    def _stage(self, rows: Iterable[ReleaseRow]) -> bool:
        """Stage some rows, and say whether there were any."""
        truths, utterances, contexts = set(), dict[RowContext, int](), dict[RowContext, _Context]()
        kept: list[_StagedRow] = []
        pictures, aliases = set[tuple[str, str, str, str]](), set[tuple[str, str]]()
        for row in rows:
            task, context, response = row.task, row.context, row.response
            if context not in utterances:
                utterances[context] = response_key(context.prompt)
            # A response that is left out was still a true one.
            prompt = key = 0
            if response:
                prompt, key = prompt_key(task, utterances[context]), response_key(response)
                truths.add((prompt, key))
            if task == ANSWERS:
                self.has_answers = True
            if row.left_out:
                self._stats.leave_out(task, row.id, row.left_out, row.rule)
                continue
            if context not in contexts:
                contexts[context] = _stage_context(row, pictures, aliases if self._draft.release.parent_id else None)
            extras = self._stage_extras(row) if row.added or row.split or row.negatives is not None else _NO_EXTRAS
            author = self._author(row.worker_id, row.origin, row.corrected)
            kept.append((task, row.id, prompt, key, json_text(response).encode(), contexts[context], author, extras))
        if not utterances:
            return False
        pickle.dump(kept, self._staged, pickle.HIGHEST_PROTOCOL)
        self._truths.add(truths)
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", pictures)
        self._splitter.alias(aliases)
        self._splitter.add([("", context[0], task, author[1]) for task, _, _, _, _, context, author, _ in kept])
        if self.has_imported_splits:
            self._splitter.give({(context[0], split) for *_, context, _, (split, _, _, _) in kept if split is not None})
        return True

    def _stage_author(self, worker_id: int | None, origin: str, corrected: bool) -> _Author:
        pseudonym = self._stats.pseudonym(worker_id)
        members = _members({"origin": origin, "worker": pseudonym, "corrected": corrected})
        return worker_id, pseudonym, origin, corrected, members

    def _stage_extras(self, row: ReleaseRow) -> _Extras:
        if row.added:
            self.columns.note(row.task, row.added)
        self.has_imported_splits |= bool(row.split)
        return SPLITS.index(row.split) if row.split else None, row.negatives, dict(row.added or {}), row.withheld

    def _chunks(self, progress: Progress) -> Iterator[list[_StagedRow]]:
        self._staged.seek(0)
        for number in range(self._chunk_count):
            progress(number / self._chunk_count, "Drawing negatives")
            yield pickle.load(self._staged)

    def write(self, tasks: Sequence[str], progress: Progress) -> SplitCounts:
        """Write every task's split files, and return their counts by task and split."""
        pools = {task: [self._pool(task, split) for split in SPLITS] for task in tasks}
        tallies = {task: [empty_tally(task) for _ in SPLITS] for task in tasks}
        self._database.execute("CREATE TABLE shown (name, task, split, PRIMARY KEY (name, task, split)) WITHOUT ROWID")
        splits = [self._place(rows, pools) for rows in self._chunks(sub_progress(progress, 0, 0.2))]
        files = {task: list(self._draft.open_split_files(task).values()) for task in tasks}
        for rows, their_splits in zip(self._chunks(sub_progress(progress, 0.2, 1)), splits, strict=True):
            parts = defaultdict(list)
            for row, split in zip(rows, their_splits, strict=True):
                parts[row[0], split].append(row)
            for (task, split), own in parts.items():
                if split != _NOWHERE:
                    lines = self._lines(own, pools[task][split], NEGATIVES[SPLITS[split]], tallies[task][split])
                    files[task][split].buffer.write(b"".join(lines))
        self._count_pictures(tallies)
        return {task: dict(zip(SPLITS, map(dict, tallies[task]), strict=True)) for task in tasks}

    def _place(self, rows: Sequence[_StagedRow], pools: dict[str, list[NegativePool]]) -> bytearray:
        """Add rows to their splits' pools, and return each one's split."""
        names = json.dumps(list({row[5][0] for row in rows}))
        groups = {name: group for name, *group in self._database.execute(_SPLITS_OF_GROUPS, [names])}
        homes, splits, shown, responses = self._splitter.homes, bytearray(), set(), defaultdict(list)
        for task, answer_id, _, key, response, context, author, extras in rows:
            name, split = groups[context[0]]
            if extras[0] is not None:
                split = extras[0]
            if homes and homes.get(author[1] or "", split) != split:
                self._stats.leave_out(task, answer_id, WORKER_ELSEWHERE)
                splits.append(_NOWHERE)
            else:
                splits.append(split)
                shown.add((name, task, split))
                responses[task, split].append((key, response, author[0]))
                if extras[2]:
                    # The manifest lists a condition's tasks in the order of their first rows.
                    self._stats.count_condition(task, extras[2])
        self._database.executemany("INSERT OR IGNORE INTO shown VALUES (?, ?, ?)", shown)
        for (task, split), own in responses.items():
            pools[task][split].add(own)
        return splits

    def _lines(self, rows: Sequence[_StagedRow], pool: NegativePool, count: int, tally: Counter[str]) -> list[bytes]:
        """Return the lines of some rows of one task and split, each with `count` negatives, and count the rows."""
        task, lines, people = rows[0][0], [], []
        has_added = bool(self.columns.of(task))
        for _, answer_id, prompt, _, response, context, author, (_, given, added, withheld) in rows:
            _, shown, worker_ids, origins, barred, _ = context
            worker_id, _, origin, corrected, written_by = author
            quoted: tuple[int, ...] = ()
            if task == ANSWERS:
                line = b'{"id": %d, %b, %b' % (answer_id, shown, written_by)
            else:
                if given is None:
                    drawn = pool.draw(count, prompt, barred)
                    texts, quoted, _ = zip(*drawn, strict=False) if drawn else ((), (), ())
                    negatives = b", ".join(texts)
                    if len(drawn) < count:
                        tally.update(short_of_negatives=1, without_negatives=int(not drawn))
                else:
                    negatives = json_text(given)[1:-1].encode()
                line = _LINE % (answer_id, shown, response, written_by, negatives)
            lines.append(line + self._added_members(task, added, withheld) if has_added else line)
            people.append((origin, origins, worker_id, worker_ids, quoted, corrected))
        for (origin, origins, worker_id, worker_ids, quoted, corrected), alike in Counter(people).items():
            self._stats.keep({origin, *origins}, worker_id, worker_ids, filter(None, quoted), corrected, alike)
        tally["rows"] += len(rows)
        self.study.rows_with_gaze[task] += sum([row[5][-1] for row in rows])
        return [b"}\n".join(lines), b"}\n"]

    def _added_members(self, task: str, added: Row, withheld: int) -> bytes:
        values = self.columns.complete(task, added)
        self.study.count_turn(task, values)
        self._stats.withheld_values += withheld
        return b", " + _members(values)

    def count_divided(self) -> dict[str, int]:
        """Return the manifest's entry on imported splits, once the files are written."""
        return count_divided(self._database, "SELECT name, split FROM shown")

    def _pool(self, task: str, split: str) -> NegativePool:
        seed = f"{self._splitter.plan.seed}:{task}:{split}"
        return NegativePool(self._truths, f"pool_{task}_{split}", self._draft.scratch_file(), seed)

    def _count_pictures(self, tallies: dict[str, list[Counter[str]]]) -> None:
        for task, split, images in self._database.execute("SELECT task, split, COUNT(*) FROM shown GROUP BY 1, 2"):
            tallies[task][split]["images"] = images
        used = """
            SELECT path, sha256, MIN(storage_name) FROM pictures WHERE name IN (SELECT name FROM shown) GROUP BY path
        """
        self._stats.add_media_files(self._database.execute(used))


def _stage_context(
    row: ReleaseRow, pictures: set[tuple[str, str, str, str]], aliases: set[tuple[str, str]] | None
) -> _Context:
    """Stage a row's context, and add its picture's file and its group's aliases to these sets."""
    context, path = row.context, None
    opening, earlier = context.prompt, list[str]()
    if row.added:
        whole = {**context.values, **row.added}
        opening, earlier = opening_of(whole), earlier_texts(whole)
    if media := context.media:
        path = media_path(media)
        pictures.add((context.group, path, media.sha256, media.storage_name))
    if aliases is not None:
        aliases.update((context.group, one) for one in picture_aliases(context.values["image"], path, opening))
    worker_ids, has_gaze = tuple(filter(None, context.worker_ids)), bool(context.values.get("gaze"))
    return context.group, _members(context.values | {"media": path}), worker_ids, context.origins, earlier, has_gaze


def _members(values: Row) -> bytes:
    """Return the JSON of a mapping without its braces. Lines are joined from these, so that rows can share them."""
    return json_text(values)[1:-1].encode()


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

"""Turning candidate rows of the selection tasks into split files. They pass through the disk, not through memory."""

import json
import pickle
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, repeat
from typing import Any, NamedTuple

from annotation.releasing.negatives import NegativePool, TrueResponses, prompt_key, response_key
from annotation.releasing.rows import (
    ANSWERS,
    HISTORY_COLUMNS,
    WITHOUT_PICTURE,
    earlier_texts,
    opening_of,
    picture_aliases,
)
from crowd.kinds import ReleaseRow
from formats.json_files import json_text
from formats.plurals import pluralise
from jobs.context import Progress, sub_progress
from jobs.files import chunked
from releases.added_columns import AddedColumns
from releases.draft import Draft, ReleaseStats, media_path
from releases.frozen import Row
from releases.models import SPLITS, WORKER_ELSEWHERE, Release
from releases.splits import Splitter

NEGATIVES = {"train": 1, "validation": 9, "test": 9}
DIVIDED_BY_IMPORT = "in more than one split, as the imported table has it"
# By task and split.
SplitCounts = dict[str, dict[str, dict[str, Any]]]

_AT_ONCE = 2000
_LINE = b'{"id": %d, %b, "response": %b, %b, "negatives": [%b]'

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


class _Context(NamedTuple):
    """What the rows of one prompt share."""

    group: str
    # Its part of their lines.
    members: bytes
    worker_ids: tuple[int, ...]
    origins: tuple[str, ...]
    # The texts that may not be their negatives.
    barred: Sequence[str]
    has_gaze: bool


class _Author(NamedTuple):
    worker_id: int | None
    pseudonym: str | None
    origin: str
    corrected: bool
    # Its part of a line.
    members: bytes


class _Extras(NamedTuple):
    """What only some releases' rows have."""

    # These two are those that the row was imported with.
    split: int | None
    negatives: Sequence[str] | None
    added: Row
    # How many of the added values are withheld.
    withheld: int


_NO_EXTRAS = _Extras(None, None, {}, 0)


class _Rows(NamedTuple):
    """Some staged rows, by column. An object for each row would take several times as long to pickle."""

    tasks: Sequence[str]
    ids: Sequence[int]
    prompt_keys: Sequence[int]
    response_keys: Sequence[int]
    # As JSON.
    responses: Sequence[bytes]
    contexts: Sequence[_Context]
    authors: Sequence[_Author]
    extras: Sequence[_Extras]

    def by_task_and_split(self, splits: Iterable[int]) -> Iterator[tuple[str, int, "_Rows"]]:
        """Given each row's split, yield each task and split that has rows, with those rows."""
        places = defaultdict(list)
        for place, task_and_split in enumerate(zip(self.tasks, splits, strict=True)):
            places[task_and_split].append(place)
        for (task, split), own in places.items():
            if split != _NOWHERE:
                yield task, split, _Rows._make([column[place] for place in own] for column in self)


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
        for some in chunked(rows, _AT_ONCE):
            self._stage(some)
            self._chunk_count += 1
            progress(min(self._chunk_count * _AT_ONCE / max(expected, 1), 1), "Reading answers")
        self._database.executescript(_MERGE_GROUPS)

    def _stage(self, rows: Sequence[ReleaseRow]) -> None:
        tasks, texts = [row.task for row in rows], [row.response for row in rows]
        utterance_keys = {context: response_key(context.prompt) for context in {row.context for row in rows}}
        prompts = [prompt_key(row.task, utterance_keys[row.context]) for row in rows]
        keys = list(map({text: response_key(text) for text in set(texts)}.__getitem__, texts))
        # A response that is left out was still a true one.
        self._truths.add(set(compress(zip(prompts, keys, strict=True), texts)))
        self.has_answers |= ANSWERS in tasks
        for row in rows:
            if row.left_out:
                self._stats.leave_out(row.task, row.id, row.left_out, row.rule)
        is_kept = [not row.left_out for row in rows]
        kept = list(compress(rows, is_kept))
        staged = _Rows(
            tasks=[row.task for row in kept],
            ids=[row.id for row in kept],
            prompt_keys=list(compress(prompts, is_kept)),
            response_keys=list(compress(keys, is_kept)),
            responses=[json_text(row.response).encode() for row in kept],
            contexts=self._stage_contexts(kept),
            authors=[self._author(row.worker_id, row.origin, row.corrected) for row in kept],
            extras=[
                self._stage_extras(row) if row.added or row.split or row.negatives is not None else _NO_EXTRAS
                for row in kept
            ],
        )
        pickle.dump(staged, self._staged, pickle.HIGHEST_PROTOCOL)
        groups = [context.group for context in staged.contexts]
        self._splitter.add(zip(repeat(""), groups, staged.tasks, [author.pseudonym for author in staged.authors]))
        if self.has_imported_splits:
            given = zip(groups, staged.extras, strict=True)
            self._splitter.give({(group, extras.split) for group, extras in given if extras.split is not None})

    def _stage_contexts(self, rows: Sequence[ReleaseRow]) -> list[_Context]:
        """Return each row's context, and give the splitter their pictures and aliases."""
        pictures, aliases = set[tuple[str, str, str, str]](), set[tuple[str, str]]()
        wanted_aliases = aliases if self._draft.release.parent_id else None
        firsts = {row.context: row for row in reversed(rows)}
        staged = {context: _stage_context(row, pictures, wanted_aliases) for context, row in firsts.items()}
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", pictures)
        self._splitter.alias(aliases)
        return [staged[row.context] for row in rows]

    def _stage_author(self, worker_id: int | None, origin: str, corrected: bool) -> _Author:
        pseudonym = self._stats.pseudonym(worker_id)
        members = _members({"origin": origin, "worker": pseudonym, "corrected": corrected})
        return _Author(worker_id, pseudonym, origin, corrected, members)

    def _stage_extras(self, row: ReleaseRow) -> _Extras:
        if row.added:
            self.columns.note(row.task, row.added)
        self.has_imported_splits |= bool(row.split)
        split = SPLITS.index(row.split) if row.split else None
        return _Extras(split, row.negatives, dict(row.added or {}), row.withheld)

    def _chunks(self, progress: Progress) -> Iterator[_Rows]:
        self._staged.seek(0)
        for number in range(self._chunk_count):
            progress(number / self._chunk_count, "Drawing negatives")
            yield pickle.load(self._staged)

    def write(self, tasks: Sequence[str], progress: Progress) -> SplitCounts:
        """Write every task's split files, and return their counts by task and split."""
        pools = {task: [self._pool(task, split) for split in SPLITS] for task in tasks}
        tallies = {task: [empty_tally(task) for _ in SPLITS] for task in tasks}
        self._database.execute("CREATE TABLE shown (name, task, split)")
        splits = [self._place(rows, pools) for rows in self._chunks(sub_progress(progress, 0, 0.2))]
        self._count_pictures(tallies)
        files = {task: list(self._draft.open_split_files(task).values()) for task in tasks}
        for rows, their_splits in zip(self._chunks(sub_progress(progress, 0.2, 1)), splits, strict=True):
            for task, split, own in rows.by_task_and_split(their_splits):
                lines = self._lines(own, pools[task][split], NEGATIVES[SPLITS[split]], tallies[task][split])
                files[task][split].buffer.write(b"}\n".join([*lines, b""]))
        return {task: dict(zip(SPLITS, map(dict, tallies[task]), strict=True)) for task in tasks}

    def _place(self, rows: _Rows, pools: dict[str, list[NegativePool]]) -> bytearray:
        """Add rows to their splits' pools, and return each one's split."""
        groups = [context.group for context in rows.contexts]
        found = self._database.execute(_SPLITS_OF_GROUPS, [json.dumps(list(set(groups)))]).fetchall()
        merged, split_of = {group: name for group, name, _ in found}, {group: split for group, _, split in found}
        homes, splits, shown, responses = self._splitter.homes, bytearray(), set(), defaultdict(list)
        columns = rows.tasks, rows.ids, rows.response_keys, rows.responses, groups, rows.authors, rows.extras
        for task, answer_id, key, response, group, author, extras in zip(*columns, strict=True):
            split = split_of[group] if extras.split is None else extras.split
            if homes and homes.get(author.pseudonym or "", split) != split:
                self._stats.leave_out(task, answer_id, WORKER_ELSEWHERE)
                splits.append(_NOWHERE)
            else:
                splits.append(split)
                shown.add((merged[group], task, split))
                responses[task, split].append((key, response, author.worker_id))
                if extras.added:
                    # The manifest lists a condition's tasks in the order of their first rows.
                    self._stats.count_condition(task, extras.added)
        self._database.executemany("INSERT INTO shown VALUES (?, ?, ?)", shown)
        for (task, split), own in responses.items():
            pools[task][split].add(own)
        return splits

    def _lines(self, rows: _Rows, pool: NegativePool, count: int, tally: Counter[str]) -> list[bytes]:
        """Return the unclosed lines of rows of one task and split, each with `count` negatives, and count the rows."""
        task, lines, people = rows.tasks[0], [], []
        has_added = bool(self.columns.of(task))
        columns = rows.ids, rows.prompt_keys, rows.responses, rows.contexts, rows.authors, rows.extras
        for answer_id, prompt, response, context, author, extras in zip(*columns, strict=True):
            quoted: tuple[int, ...] = ()
            if task == ANSWERS:
                line = b'{"id": %d, %b, %b' % (answer_id, context.members, author.members)
            else:
                if extras.negatives is None:
                    drawn = pool.draw(count, prompt, context.barred)
                    texts, quoted, _ = zip(*drawn, strict=False) if drawn else ((), (), ())
                    negatives = b", ".join(texts)
                    if len(drawn) < count:
                        tally.update(short_of_negatives=1, without_negatives=int(not drawn))
                else:
                    negatives = json_text(extras.negatives)[1:-1].encode()
                line = _LINE % (answer_id, context.members, response, author.members, negatives)
            lines.append(line + self._added_members(task, extras.added, extras.withheld) if has_added else line)
            people.append((author, context.origins, context.worker_ids, quoted))
        for (author, origins, worker_ids, quoted), alike in Counter(people).items():
            quoted_ids = filter(None, quoted)
            self._stats.keep(
                {author.origin, *origins}, author.worker_id, worker_ids, quoted_ids, author.corrected, alike
            )
        tally["rows"] += len(rows.ids)
        self.study.rows_with_gaze[task] += sum([context.has_gaze for context in rows.contexts])
        return lines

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
        counts = "SELECT task, split, COUNT(DISTINCT name) FROM shown GROUP BY task, split"
        for task, split, images in self._database.execute(counts):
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
    members = _members(context.values | {"media": path})
    return _Context(context.group, members, worker_ids, context.origins, earlier, has_gaze)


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

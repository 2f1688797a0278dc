"""Reissuing the selection tasks: the rows that remain, with new negatives in place of those that must go."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from annotation.releasing.negatives import NegativePool, TrueResponses, prompt_key, response_key
from annotation.releasing.rows import ANSWERS, candidate_rows, earlier_texts, opening_of, picture_aliases
from annotation.releasing.split_files import (
    DIVIDED_BY_IMPORT,
    NEGATIVES,
    SplitCounts,
    StudyCounts,
    count_divided,
    divided_warnings,
    empty_tally,
    split_warnings,
)
from crowd.filters.rules import Matcher
from crowd.kinds import RuleAgainst
from formats.json_files import json_line
from jobs.context import Progress, sub_progress
from jobs.files import chunked
from releases.draft import Draft
from releases.frozen import columns_entry
from releases.models import SPLITS
from releases.near_duplicates import group_near_duplicates, near_duplicate_counts
from releases.predecessor import Predecessor, RemainingRow
from releases.splits import SplitPlan
from releases.writers import Written, writer_of

_AT_ONCE = 2000
# Words of the warnings that are given anew.
RECOUNTED_WARNINGS = (
    "has no rows",
    " is empty: ",
    "too few distinct",
    "ear-duplicate",
    "rows than were asked for",
    DIVIDED_BY_IMPORT,
)


class _StagedRow(NamedTuple):
    task: str
    split: str
    id: int
    # These two are hashes of comparison keys: the response's, and the utterance's with the task.
    key: int
    prompt: int
    response: str
    worker: int | None
    # Its picture's file or, without one, the name that stands for the picture.
    picture: str
    line: str
    # A JSON list, in which a negative that must go is blank.
    negatives: str


_TABLES = f"""
    CREATE TABLE staged ({", ".join(_StagedRow._fields)});
    CREATE TABLE other_workers (task, id, worker_ids, PRIMARY KEY (task, id)) WITHOUT ROWID;
"""


class ReissuedSplits:
    """The successor's split files for the selection tasks."""

    def __init__(self, draft: Draft, old: Predecessor, tasks: Sequence[str]) -> None:
        self._draft, self._old, self._tasks, self._study = draft, old, tasks, StudyCounts(draft.stats)
        # No group is assigned a split. The splitter serves only to count near-duplicates, and lends its database.
        self._splitter = draft.splitter(SplitPlan(draft.release.seed, draft.release.ratios))
        self._database = self._splitter.database
        self._database.executescript(_TABLES)
        self._truths = TrueResponses(self._database, draft.scratch_file())
        self._is_published = "published" in old.frozen.manifest
        self._has_imported_splits = "imported_splits" in old.frozen.entry(tasks[0])

    def write(self, progress: Progress) -> dict[str, Written]:
        """Write every task's split files, and return their entries."""
        self._stage_rows(sub_progress(progress, 0, 0.3))
        # The ids of published rows are no answers'.
        if not self._is_published:
            self._read_answers(sub_progress(progress, 0.3, 0.6))
        counts: SplitCounts = {task: {} for task in self._tasks}
        for number, task in enumerate(self._tasks):
            for split, file in self._draft.open_split_files(task).items():
                tally = empty_tally(task)
                tally["images"] = self._images(task, split)
                for line in self._lines(task, split, tally):
                    progress(0.6 + 0.35 * number / len(self._tasks), "Redrawing negatives")
                    file.write(line)
                counts[task][split] = dict(tally)
        if self._old.frozen.manifest.get("near_duplicates"):
            self._count_near_duplicates(sub_progress(progress, 0.95, 1))
        self._draft.stats.warnings += self._warnings(counts)
        shared = {}
        if self._has_imported_splits:
            shared["imported_splits"] = count_divided(self._database, "SELECT picture AS name, split FROM staged")
            self._draft.stats.warnings += divided_warnings(shared["imported_splits"])
        return {
            task: Written(
                {"splits": splits, **columns_entry(self._old.frozen.added_columns(task)), **self._study.entry(task)}
                | shared
            )
            for task, splits in counts.items()
        }

    def _stage_rows(self, progress: Progress) -> None:
        insert, done = f"INSERT INTO staged VALUES ({', '.join('?' * len(_StagedRow._fields))})", 0
        for task in self._tasks:
            writer = writer_of(task)
            for split in SPLITS:
                rows = self._old.remaining_rows(task, split, writer.answer_and_example, writer.media_in)
                for some in chunked(rows, _AT_ONCE):
                    progress(done / self._old.frozen.total_rows, "Reading the rows")
                    staged = [self._staged(task, split, one) for one in some]
                    self._database.executemany(insert, staged)
                    self._truths.add({(one.prompt, one.key) for one in staged})
                    done += len(some)

    def _staged(self, task: str, split: str, remaining: RemainingRow) -> _StagedRow:
        row = remaining.row
        return _StagedRow(
            task=task,
            split=split,
            id=row["id"],
            key=response_key(row.get("response", "")),
            prompt=_prompt(task, row["utterance"] or ""),
            response=row.get("response", ""),
            worker=self._old.worker_of(row),
            picture=picture_aliases(row["image"], row["media"], opening_of(row))[-1],
            line=remaining.line,
            negatives=json.dumps(row.get("negatives", [])),
        )

    def _read_answers(self, progress: Progress) -> None:
        """Read what the files do not say: who else had a hand in a row, and the responses that were left out."""
        frozen = self._old.frozen
        ((latest,),) = self._database.execute("SELECT COALESCE(MAX(id), 0) FROM staged")
        # Answers that came after the old release have no say, so that the draw does not depend on when it is made.
        latest = max(latest, self._old.latest_left_out)
        project, known = frozen.release.project, frozen.release.contributors
        # On SQLite, a query that an error left open would keep the job from recording its failure.
        with closing(candidate_rows(project, RuleAgainst(Matcher([])))) as rows:
            for number, some in enumerate(chunked(rows, _AT_ONCE)):
                progress(number * _AT_ONCE / frozen.total_rows, "Reading answers")
                truths, others = set(), []
                for row in (one for one in some if one.id <= latest):
                    if row.response:
                        truths.add((_prompt(row.task, row.context.prompt), response_key(row.response)))
                    # A speaker's points may have been merged again since, from marks that the release never had.
                    ids = set(row.context.worker_ids) - {None, row.worker_id}
                    if ids := {one for one in ids if known is None or str(one) in known}:
                        others.append((row.task, row.id, json.dumps(list(ids))))
                self._truths.add(truths)
                self._database.executemany("INSERT OR IGNORE INTO other_workers VALUES (?, ?, ?)", others)

    def _images(self, task: str, split: str) -> int:
        statement = "SELECT COUNT(DISTINCT picture) FROM staged WHERE task = ? AND split = ?"
        return int(self._database.execute(statement, [task, split]).fetchone()[0])

    def _lines(self, task: str, split: str, tally: Counter[str]) -> Iterator[str]:
        """Yield a split's lines, and count them in `tally`."""
        database, table, changed = self._database, f"pool_{task}_{split}", self._old.changed[task, split]
        statement = "SELECT key, response, worker FROM staged WHERE task = ? AND split = ? ORDER BY rowid"
        database.execute(f"CREATE TABLE {table} AS {statement}", [task, split])
        database.execute(f"CREATE INDEX {table}_by_response ON {table} (response)")
        seed = f"{self._draft.release.seed}:{task}:{split}:reissue"
        pool = NegativePool(self._truths, table, self._draft.scratch_file(), seed)
        for some in chunked(database.execute(f"SELECT * FROM {table} ORDER BY rowid"), _AT_ONCE):
            pool.add((key, response.encode(), worker_id) for key, response, worker_id in some)
        writer_of_text = f"SELECT worker FROM {table} WHERE response = ? ORDER BY rowid LIMIT 1"
        if task != ANSWERS:
            changed.update(negatives_redrawn=0, rows_left_short_of_negatives=0)
        staged = database.execute(
            "SELECT line, negatives, prompt, worker, worker_ids FROM staged LEFT JOIN other_workers USING (task, id) "
            "WHERE task = ? AND split = ? ORDER BY staged.rowid",
            [task, split],
        )
        for line, scrubbed, prompt, worker_id, other_worker_ids in staged:
            row, negatives = json.loads(line), json.loads(scrubbed)
            if blanks := negatives.count(""):
                before, negatives = len(negatives), _redrawn(negatives, pool, prompt, earlier_texts(row))
                changed["negatives_redrawn"] += blanks - (before - len(negatives))
                changed["rows_left_short_of_negatives"] += len(negatives) < before
                line = json_line(row | {"negatives": negatives})
            tally["rows"] += 1
            if task != ANSWERS and len(negatives) < NEGATIVES[split]:
                tally.update(short_of_negatives=1, without_negatives=int(not negatives))
            self._study.add(task, row)
            writers = {one for text in negatives for (one,) in database.execute(writer_of_text, [text]) if one}
            self._draft.stats.keep(
                {row["origin"], row["utterance_origin"] or row["origin"], *row.get("history_origins", ())},
                worker_id,
                json.loads(other_worker_ids or "[]"),
                writers,
                corrected=row.get("corrected", False),
            )
            yield line

    def _count_near_duplicates(self, progress: Progress) -> None:
        database, stats = self._database, self._draft.stats
        database.execute("INSERT OR IGNORE INTO groups (name, split) SELECT picture, split FROM staged")
        database.execute("INSERT INTO given SELECT DISTINCT picture, split FROM staged")
        database.executemany(
            "INSERT INTO pictures SELECT :path, :path, :sha256, :storage_name WHERE :path IN (SELECT name FROM groups)",
            self._old.frozen.media(),
        )
        unreadable = group_near_duplicates(self._splitter, self._draft.release, self._draft.folder, progress)
        stats.near_duplicates = near_duplicate_counts(self._splitter, unreadable)
        stats.warnings += stats.near_duplicates.warnings(self._has_imported_splits)

    def _warnings(self, counts: SplitCounts) -> Iterator[str]:
        release = self._draft.release
        for warning in split_warnings(release, counts, self._has_imported_splits):
            # Published rows had the negatives that they came with, except in validation.
            if not self._is_published or "/validation has too few distinct" in warning:
                yield warning
        for task, least in (release.held_out or {}).items():
            for split in SPLITS[1:]:
                if (rows := counts[task][split]["rows"]) < least:
                    yield f"{task}/{split} has fewer rows than were asked for: {rows:,} of {least:,}."


def _redrawn(negatives: Sequence[str], pool: NegativePool, prompt: int, barred: Sequence[str]) -> list[str]:
    """Return the negatives with a new one in the place of each blank, for as long as the pool has any."""
    kept = {response_key(text) for text in negatives if text}
    # Each negative that stays can rule out one of those drawn.
    drawn = (text.decode() for text, _, _ in pool.draw(len(negatives), prompt, barred))
    fresh = (text for text in drawn if response_key(text) not in kept)
    filled = [text or next(fresh, "") for text in negatives]
    return [text for text in filled if text]


def _prompt(task: str, utterance: str) -> int:
    return prompt_key(task, response_key(utterance))

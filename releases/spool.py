"""Turning candidate rows of the selection tasks into split files. They pass through the disk, not through memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crowd.kinds import MediaFile, ReleaseRow
from formats.json_files import json_line
from formats.text import comparison_key
from jobs.context import Progress
from jobs.files import chunked
from releases.draft import ReleaseStats, media_path
from releases.models import SPLITS, WORKER_ELSEWHERE, split_file
from releases.negatives import NegativePool
from releases.splits import Splitter, picture_aliases

NEGATIVES = {"train": 1, "validation": 9, "test": 9}
Counts = dict[str, dict[str, dict[str, Any]]]

_TABLES = """
    CREATE TABLE spooled (
        name, pseudonym, fixed, key, response, task, id, prompt, worker, others, origins, has_negatives
    );
    CREATE TABLE all_truths (prompt, key);
    CREATE TABLE pictures (name, path, sha256, storage_name);
"""
# Uploads that differ too little to survive scaling are one picture too.
_MERGE_GROUPS = """
    CREATE TABLE merged (name PRIMARY KEY, into_name) WITHOUT ROWID;
    INSERT OR IGNORE INTO merged SELECT name, first FROM (
        SELECT name, MIN(name) OVER (PARTITION BY sha256) AS first FROM (SELECT DISTINCT name, sha256 FROM pictures)
    ) WHERE name > first;
""" + "".join(
    f"UPDATE {table} SET name = into_name FROM merged WHERE merged.name = {table}.name;"
    for table in ("spooled", "pictures", "members", "aliases")
)
_PLACE = """
    CREATE TABLE truths (prompt, key, PRIMARY KEY (prompt, key)) WITHOUT ROWID;
    INSERT OR IGNORE INTO truths SELECT * FROM all_truths ORDER BY prompt, key;
    CREATE TABLE placed AS SELECT
        CASE WHEN fixed IS NOT NULL THEN fixed WHEN COALESCE(home_of(pseudonym), split) = split THEN split END AS split,
        name, key, response, task, id, prompt, worker, others, origins, has_negatives
    FROM spooled LEFT JOIN groups USING (name) ORDER BY spooled.rowid;
"""


class SplitFiles:
    def __init__(self, folder: Path, splitter: Splitter, survey: ReleaseStats) -> None:
        self._folder, self._splitter, self._survey, self._database = folder, splitter, survey, splitter.database
        self._lines = folder / "spooled-lines"
        self._database.executescript(_TABLES)
        self.rows = 0

    def fill(self, rows: Iterable[ReleaseRow], expected: int, progress: Progress) -> None:
        with self._lines.open("w", encoding="utf-8", newline="\n") as lines:
            for number, batch in enumerate(chunked(rows, 2000)):
                progress(number * 2000 / max(expected, 1), "Reading answers")
                lines.writelines(self._add(batch))
        self._database.executescript(_MERGE_GROUPS)

    def _add(self, rows: Sequence[ReleaseRow]) -> list[str]:
        """Returns the kept rows' lines."""
        survey, truths, kept, lines = self._survey, set(), [], []
        pictures: dict[tuple[str, str | None, str], tuple[MediaFile | None, str | None]] = {}
        for row in rows:
            # A response that is left out was still a true one. These hashes only ever say what is equal.
            if row.response:
                prompt, key = hash((row.task, comparison_key(row.prompt))), hash(comparison_key(row.response))
                truths.add((prompt, key))
            if row.left_out:
                survey.leave_out(row.task, row.context["id"], row.left_out, row.rule)
                continue
            shown = row.group, row.context["image"], row.prompt
            if shown not in pictures:
                pictures[shown] = row.media, media_path(row.media) if row.media else None
            worker = survey.pseudonym(row.worker_id)
            written = {
                **row.context,
                "media": pictures[shown][1],
                "response": row.response,
                "origin": row.origins[0],
                "worker": worker,
            }
            lines.append(json_line(written if row.negatives is None else written | {"negatives": row.negatives}))
            others = " ".join(map(str, set(row.other_worker_ids) - {None, row.worker_id}))
            fixed, origins = row.split and SPLITS.index(row.split), " ".join(set(row.origins))
            kept.append(
                (
                    row.group,
                    worker,
                    fixed,
                    key,
                    row.response,
                    row.task,
                    row.context["id"],
                    prompt,
                    row.worker_id,
                    others,
                    origins,
                    row.negatives is not None,
                )
            )
        self._database.executemany(f"INSERT INTO spooled VALUES ({', '.join('?' * 12)})", kept)
        self._database.executemany("INSERT INTO all_truths VALUES (?, ?)", truths)
        files = {
            (group, path, media.sha256, media.storage_name)
            for (group, _, _), (media, path) in pictures.items()
            if media
        }
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?)", files)
        self._splitter.add(("", row[0], row[5], row[1]) for row in kept)
        named = {
            (group, one)
            for (group, image, said), (_, path) in pictures.items()
            for one in picture_aliases(image, path, said)
        }
        self._splitter.alias(named)
        self.rows += len(kept)
        return lines

    def write(self, tasks: Sequence[str], progress: Progress) -> Counts:
        """Write every task's split files, and return their counts by task and split."""
        progress(0, "Drawing negatives")
        self._database.create_function("home_of", 1, self._splitter.homes.get)
        self._database.executescript(_PLACE)
        parts = [(task, split) for task in tasks for split in range(len(SPLITS))]
        pools = {part: self._pool(*part) for part in parts}
        tallies = {part: Counter(rows=0, images=0, short_of_negatives=0, without_negatives=0) for part in parts}
        wanted = list(NEGATIVES.values())
        with ExitStack() as stack:
            for task in tasks:
                (self._folder / task).mkdir()
            paths = {(task, split): self._folder / split_file(task, SPLITS[split]) for task, split in parts}
            files = {
                part: stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))
                for part, path in paths.items()
            }
            placed = self._database.execute(
                "SELECT split, task, id, prompt, worker, others, origins, has_negatives FROM placed"
            )
            lines = stack.enter_context(self._lines.open(encoding="utf-8", newline="\n"))
            for count, (line, row) in enumerate(zip(lines, placed, strict=True)):
                split, task, answer_id, prompt, worker_id, others, origins, has_negatives = row
                if count % 2000 == 0:
                    progress(count / self.rows, "Drawing negatives")
                if split is None:
                    self._survey.leave_out(task, answer_id, WORKER_ELSEWHERE)
                    continue
                if not has_negatives:
                    negatives = pools[task, split].draw(wanted[split], prompt)
                    line = f'{line[:-2]}, "negatives": {json_line(negatives)[:-1]}}}\n'
                    if len(negatives) < wanted[split]:
                        tallies[task, split].update(short_of_negatives=1, without_negatives=int(not negatives))
                files[task, split].write(line)
                tallies[task, split]["rows"] += 1
                self._survey.keep(origins.split(), worker_id, map(int, others.split()))
        self._count_pictures(tallies)
        return {task: {name: dict(tallies[task, split]) for split, name in enumerate(SPLITS)} for task in tasks}

    def _pool(self, task: str, split: int) -> NegativePool:
        table = f"pool_{task}_{split}"
        statement = (
            f"CREATE TABLE {table} AS SELECT key, response FROM placed WHERE task = ? AND split = ? ORDER BY rowid"
        )
        self._database.execute(statement, [task, split])
        return NegativePool(self._database, table, f"{self._splitter.plan.seed}:{task}:{SPLITS[split]}")

    def _count_pictures(self, tallies: dict[tuple[str, int], Counter[str]]) -> None:
        self._database.execute(
            "CREATE TABLE shown AS SELECT DISTINCT name, task, split FROM placed WHERE split IS NOT NULL"
        )
        for task, split, images in self._database.execute(
            "SELECT task, split, COUNT(*) FROM shown GROUP BY task, split"
        ):
            tallies[task, split]["images"] = images
        used = "SELECT path, sha256, storage_name FROM pictures WHERE name IN (SELECT name FROM shown) ORDER BY 1, 3"
        for path, sha256, storage_name in self._database.execute(used):
            self._survey.add_media(MediaFile(storage_name, sha256), path)

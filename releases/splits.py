"""Assigning groups of rows, such as the rows of one image, whole to the splits. It works on disk, at any size.

A group that a release's parent or earlier ancestors had keeps its split, unless it was imported with one.
"""

import hashlib
import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from operator import itemgetter

from formats.plurals import pluralise
from jobs.context import Progress
from jobs.files import chunked
from releases.frozen import FrozenRelease, Row
from releases.models import SPLITS, Release

_ROUNDS = 3
# The dataset card looks for these words among the warnings.
IN_SEVERAL_SPLITS = "in several splits of earlier releases"
MOVED_BY_IMPORT = "imported with another split than in earlier releases"

_TABLES = """
    CREATE TABLE members (stratum, name, task, worker, rows, home);
    CREATE TABLE aliases (name, alias);
    CREATE TABLE pictures (name, path, sha256, storage_name);
    CREATE TABLE inherited (alias PRIMARY KEY, least, most) WITHOUT ROWID;
    CREATE TABLE given (name, split);
    CREATE TABLE together (name PRIMARY KEY, leader) WITHOUT ROWID;
    CREATE TABLE groups (name PRIMARY KEY, stratum, place, split, pinned) WITHOUT ROWID;
    CREATE VIEW kept AS SELECT m.*, g.split FROM members m JOIN groups g USING (name)
        WHERE COALESCE(home, split) = split;
"""
_PIN = """
    CREATE TABLE pins (name PRIMARY KEY, least, most) WITHOUT ROWID;
    INSERT INTO pins SELECT name, MIN(least), MAX(most) FROM aliases JOIN inherited USING (alias) GROUP BY name;
    CREATE TABLE moved AS SELECT DISTINCT name FROM given JOIN pins USING (name) WHERE split NOT IN (least, most);
    INSERT OR REPLACE INTO pins SELECT name, MAX(split), MAX(split) FROM given GROUP BY name;
"""
# A pinned group stays where it is, and the rest of its set joins the most held-out one. A set without any is assigned
# as one group, under its leader's name.
_JOIN_SETS = """
    CREATE TABLE set_pins (leader PRIMARY KEY, split) WITHOUT ROWID;
    INSERT INTO set_pins SELECT leader, MAX(most) FROM together JOIN pins USING (name) GROUP BY leader;
    INSERT OR IGNORE INTO pins SELECT name, split, split FROM together JOIN set_pins USING (leader);
    CREATE TABLE followers (name PRIMARY KEY, leader) WITHOUT ROWID;
    INSERT INTO followers SELECT name, leader FROM together
        WHERE name <> leader AND leader NOT IN (SELECT leader FROM set_pins);
    UPDATE members SET name = leader FROM followers WHERE followers.name = members.name;
"""
_LIST_GROUPS = """
    CREATE INDEX members_by_name ON members (name);
    INSERT INTO groups SELECT name, stratum, place_of(name), NULL, (SELECT most FROM pins WHERE name = m.name)
        FROM members m GROUP BY name;
"""
_PLACE_FOLLOWERS = """
    INSERT INTO groups SELECT f.name, stratum, place, split, NULL FROM followers f JOIN groups g ON g.name = f.leader
"""


@dataclass(frozen=True)
class SplitPlan:
    seed: int
    ratios: Sequence[float]
    # In place of the ratios: by task, the least rows in each of validation and test.
    held_out: Mapping[str, int] = field(default_factory=dict)
    worker_disjoint: bool = False


class Splitter:
    """Assigns groups to splits, which it numbers as in SPLITS.

    If workers are disjoint, each gets a `home` split, and a row is kept only if its group is there too.
    """

    def __init__(self, database: sqlite3.Connection, plan: SplitPlan) -> None:
        self.database, self.plan = database, plan
        self.homes: dict[str, int] = {}
        database.create_function("place_of", 1, lambda name: hashlib.sha256(f"{plan.seed}:{name}".encode()).digest())
        database.executescript(_TABLES)

    def add(self, rows: Iterable[tuple[str, str, str, str | None]]) -> None:
        """Add rows, each as its stratum, group, task and worker. Every stratum is split by itself."""
        counts = Counter(rows if self.plan.worker_disjoint else map(itemgetter(0, 1, 2), rows))
        statement = f"INSERT INTO members VALUES (?, ?, ?, {'?' if self.plan.worker_disjoint else 'NULL'}, ?, NULL)"
        self.database.executemany(statement, [(*row, count) for row, count in counts.items()])

    def alias(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Record pairs of a group and a name by which an earlier release may know it."""
        self.database.executemany("INSERT INTO aliases VALUES (?, ?)", pairs)

    def inherit(self, pairs: Iterable[tuple[str, int]]) -> None:
        """Record pairs of an alias and its split in an earlier release."""
        statement = """
            INSERT INTO inherited VALUES (?1, ?2, ?2)
            ON CONFLICT DO UPDATE SET least = MIN(least, excluded.least), most = MAX(most, excluded.most)
        """
        self.database.executemany(statement, pairs)

    def give(self, pairs: Iterable[tuple[str, int]]) -> None:
        """Record pairs of a group and a split that some of its rows came with. Its others join the most held-out."""
        self.database.executemany("INSERT INTO given VALUES (?, ?)", pairs)

    def keep_together(self, names: Sequence[str]) -> None:
        """Put these groups in one split, except those that an earlier release has placed."""
        self.database.executemany("INSERT INTO together VALUES (?, ?)", ((name, names[0]) for name in names))

    def settle(self) -> int:
        """Assign the splits, and return how many groups had been in several. Each gets the last, so no test leaks."""
        self.database.executescript(_PIN + _JOIN_SETS + _LIST_GROUPS)
        if self.plan.worker_disjoint:
            self._assign_workers()
        self.database.execute("UPDATE groups SET split = pinned")
        for stratum, total in self._fetch("SELECT stratum, SUM(rows) FROM members GROUP BY stratum"):
            self._assign_groups(stratum, total)
            # With disjoint workers, the rows that are left depend on the assignment, and it on them.
            for _ in range(_ROUNDS - 1 if self.homes and not self.plan.held_out else 0):
                ((total,),) = self._fetch("SELECT TOTAL(rows) FROM kept WHERE stratum = ?", stratum)
                self._assign_groups(stratum, total)
        self.database.execute(_PLACE_FOLLOWERS)
        return int(self._fetch("SELECT COUNT(*) FROM pins JOIN groups USING (name) WHERE least < most")[0][0])

    def count_moved(self) -> int:
        """Count, once it has settled, the groups that were given another split than an earlier release's."""
        return int(self._fetch("SELECT COUNT(*) FROM moved")[0][0])

    def splits(self) -> dict[str, str]:
        return {name: SPLITS[split] for name, split in self._fetch("SELECT name, split FROM groups")}

    def _fetch(self, statement: str, *values: object) -> list[tuple]:
        return self.database.execute(statement, values).fetchall()

    def _assign_groups(self, stratum: str, total: float) -> None:
        plan = self.plan
        self.database.execute("UPDATE groups SET split = pinned WHERE stratum = ?", [stratum])
        # Train comes last and takes the rest; with too few groups to go round, it is the one that keeps them.
        remainder, *held_out = [split for split, ratio in enumerate(plan.ratios) if ratio > 0 or plan.held_out]
        held_out.reverse()
        for index, split in enumerate(held_out):
            ((free,),) = self._fetch("SELECT COUNT(*) FROM groups WHERE stratum = ? AND split IS NULL", stratum)
            filled = {one for (one,) in self._fetch("SELECT DISTINCT split FROM groups WHERE stratum = ?", stratum)}
            # How many groups must be left for the other splits, before and after this one has its first.
            reserved = int(remainder not in filled), len({*held_out[index + 1 :], remainder} - filled)
            taken = self._choose_groups(stratum, split, plan.ratios[split] * total, free, reserved)
            self.database.executemany("UPDATE groups SET split = ? WHERE name = ?", ((split, name) for name in taken))
        self.database.execute("UPDATE groups SET split = ? WHERE stratum = ? AND split IS NULL", [remainder, stratum])

    def _choose_groups(
        self, stratum: str, split: int, wanted: float, free: int, reserved: tuple[int, int]
    ) -> list[str]:
        """Return the free groups that fill one held-out split."""
        least, (reserved_first, reserved_later) = self.plan.held_out, reserved
        statement = "SELECT task, SUM(rows) FROM kept WHERE stratum = ? AND split = ? GROUP BY task"
        have = Counter(dict(self._fetch(statement, stratum, split)))
        rows, counts = have.total(), [have[task] for task in least]
        fitting = "TOTAL(rows * (COALESCE(home, :split) = :split){})"
        by_task = "".join(", " + fitting.format(f" * (task = :task{at})") for at in range(len(least)))
        # Where workers are disjoint, the groups that lose the least go first.
        statement = f"""
            SELECT name, {fitting.format("")} AS fitting {by_task} FROM groups JOIN members USING (name)
            WHERE groups.stratum = :stratum AND split IS NULL GROUP BY name HAVING fitting > 0
            ORDER BY fitting / SUM(rows) DESC, place DESC
        """
        values = {"split": split, "stratum": stratum} | {f"task{at}": task for at, task in enumerate(least)}
        taken: list[str] = []
        with closing(self.database.execute(statement, values)) as candidates:
            for name, size, *sizes in candidates:
                lacking = [at for at, wish in enumerate(least.values()) if counts[at] < wish]
                is_full = not lacking if least else rows > 0 and rows + size / 2 > wanted
                if is_full or free - len(taken) <= (reserved_later if rows else reserved_first):
                    break
                if not least or any(sizes[at] for at in lacking):
                    taken.append(name)
                    rows, counts = rows + size, [count + more for count, more in zip(counts, sizes, strict=True)]
        return taken

    def _assign_workers(self) -> None:
        """Give each worker a split, by the square roots of the shares: a row needs both its group and worker there."""
        shares = list(self.plan.ratios)
        if self.plan.held_out:
            totals = dict(self._fetch("SELECT task, SUM(rows) FROM members GROUP BY task"))
            share = min(max(least / totals.get(task, 1) for task, least in self.plan.held_out.items()), 1 / 3)
            shares = [1 - 2 * share, share, share]
        roots = [math.sqrt(share) for share in shares]
        sizes = dict(self._fetch("SELECT worker, SUM(rows) FROM members WHERE worker IS NOT NULL GROUP BY worker"))
        pins = dict(self._fetch("SELECT alias, most FROM inherited WHERE alias IN (SELECT worker FROM members)"))
        assigned = assign_splits(sizes, [root / sum(roots) for root in roots], self.plan.seed, pins)
        self.homes = {worker: SPLITS.index(split) for worker, split in assigned.items()}
        self.database.create_function("home_of", 1, self.homes.get)
        self.database.execute("UPDATE members SET home = home_of(worker)")


def assign_splits(
    sizes: Mapping[str, int], ratios: Sequence[float], seed: int, pins: Mapping[str, int] | None = None
) -> dict[str, str]:
    """Give each group, whole, to a split, so that the splits' rows come close to the ratios."""
    with closing(sqlite3.connect(":memory:")) as database:
        splitter = Splitter(database, SplitPlan(seed, ratios))
        database.executemany("INSERT INTO members VALUES ('', ?, '', NULL, ?, NULL)", sizes.items())
        splitter.alias((name, name) for name in sizes)
        splitter.inherit((pins or {}).items())
        splitter.settle()
        return splitter.splits()


def inherit_splits(
    splitter: Splitter,
    release: Release,
    tasks: Iterable[str],
    aliases_of: Callable[[Row, Release], Iterable[str]],
    progress: Progress,
) -> None:
    """Give the splitter every ancestor's splits, since a group that one release leaves out may return in the next."""
    for ancestor in ancestors(release):
        frozen = FrozenRelease(ancestor)
        for task, split in (part for part in frozen.parts() if part[0] in tasks):
            for rows in chunked(frozen.rows(task, split), 500):
                progress(0, f"Reading “{ancestor.name}”")
                aliases = {alias for row in rows for alias in aliases_of(row, ancestor)}
                if ancestor.worker_disjoint:
                    aliases |= {row["worker"] for row in rows if row["worker"]}
                splitter.inherit((alias, SPLITS.index(split)) for alias in aliases)


def ancestors(release: Release) -> Iterator[Release]:
    """Yield a release's parent, its parent's parent and so on, each followed by the releases that it reissues."""
    while release.parent:
        yield (release := release.parent)
        # A reissue has the parent of the release that it was made from.
        reissued = release.reissue_of
        while reissued:
            yield reissued
            reissued = reissued.reissue_of


def conflict_warnings(count: int, group_name: str) -> list[str]:
    if not count:
        return []
    groups_were = pluralise(count, f"{group_name} was", f"{group_name}s were")
    return [f"{groups_were} {IN_SEVERAL_SPLITS}. Each is in the most held-out of those."]

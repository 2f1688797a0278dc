"""Keeping near-duplicate pictures in one split, and what a release says of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crowd.kinds import MediaFile
from jobs.context import Progress
from releases.frozen import Frozen
from releases.lineage import ancestors
from releases.models import Release
from releases.near_duplicates import find_near_duplicates
from releases.phrases import counted
from releases.splits import Splitter

# A set is pointed out from this many pictures, if it also holds this share of them all.
_LARGE_SET, _LARGE_SHARE = 5, 0.1


def group_near_duplicates(splitter: Splitter, release: Release, folder: Path, progress: Progress) -> int:
    """Tell the splitter which of a spool's pictures belong together. Return how many could not be read.

    Ancestors' pictures take part even if this release lacks them, or a copy of a test picture could get into train.
    """
    database = splitter.database
    database.executescript(
        """
        CREATE TABLE compared AS SELECT name, MIN(path) AS path, sha256, storage_name FROM pictures GROUP BY name;
        CREATE UNIQUE INDEX compared_by_path ON compared (path);
        """
    )
    ((own,),) = database.execute("SELECT COUNT(*) FROM compared")
    for frozen in map(Frozen, ancestors(release)):
        progress(0, f"Reading “{frozen.release.name}”")
        database.executemany(
            "INSERT OR IGNORE INTO compared SELECT :path, :path, :sha256, :storage_name "
            "WHERE :path IN (SELECT alias FROM inherited)",
            frozen.media(),
        )
    splitter.alias(database.execute("SELECT name, path FROM compared WHERE rowid > ?", [own]))
    ((count,),) = database.execute("SELECT COUNT(*) FROM compared")
    files = database.execute("SELECT storage_name, sha256 FROM compared ORDER BY rowid")
    found = find_near_duplicates((MediaFile(*file) for file in files), count, folder, progress)
    for positions in found.sets:
        names = (database.execute("SELECT name FROM compared WHERE rowid = ?", [one + 1]) for one in positions)
        splitter.keep_together([name for ((name,),) in names])
    return sum(position < own for position in found.unreadable)


def near_duplicate_counts(splitter: Splitter, unreadable: int) -> dict[str, int]:
    """Return the manifest's entry, once the splitter has settled."""
    database = splitter.database
    ((with_files,),) = database.execute("SELECT COUNT(DISTINCT name) FROM pictures")
    ((sets, pictures, largest, divided),) = database.execute(
        """
        SELECT COUNT(*), TOTAL(size), MAX(size), TOTAL(splits > 1) FROM (
            SELECT COUNT(*) AS size, COUNT(DISTINCT split) AS splits FROM together JOIN groups USING (name)
            GROUP BY leader HAVING size > 1
        )
        """
    )
    return {
        "compared": with_files - unreadable,
        "unreadable": unreadable,
        "sets": sets,
        "pictures_in_sets": int(pictures),
        "largest_set": largest or 0,
        "sets_in_several_splits": int(divided),
    }


def near_duplicate_warnings(counts: dict[str, Any]) -> Iterator[str]:
    if divided := counts["sets_in_several_splits"]:
        yield (
            f"Near-duplicate pictures are in different splits, because an earlier release put them there: "
            f"{counted(divided, 'set')}. The leak report lists them. A release without a parent keeps them together."
        )
    if counts["largest_set"] >= max(_LARGE_SET, _LARGE_SHARE * counts["compared"]):
        yield (
            f"{counts['largest_set']:,} of the {counts['compared']:,} pictures are one set of near-duplicates, so the "
            "splits may be far from their shares. If they are meant to look alike, freeze without grouping them."
        )
    if counts["unreadable"]:
        yield f"{counted(counts['unreadable'], 'picture')} could not be read to look for near-duplicates."

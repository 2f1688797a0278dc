"""Finding sets of near-duplicates among stored pictures, and keeping each set in one split."""

import sqlite3
import time
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from formats.plurals import pluralise
from jobs.context import Progress, sub_progress
from jobs.files import chunked
from projects.content_store import adding_files, read_stored
from releases.frozen import FrozenRelease
from releases.models import PictureSketch, Release
from releases.splits import Splitter, ancestors

# A file's SHA-256 and its storage name.
StoredPicture = tuple[str, str]

_AT_ONCE = 500
# A page waits this long for pictures that no release has sketched yet.
_SKETCHING_SECONDS = 10
# A set is pointed out from this many pictures, if it also holds this share of them all.
_LARGE_SET, _LARGE_SHARE = 5, 0.1


@dataclass(frozen=True)
class NearDuplicateCounts:
    """The manifest's entry on near-duplicates."""

    compared: int = 0
    unreadable: int = 0
    sets: int = 0
    pictures_in_sets: int = 0
    largest_set: int = 0
    sets_in_several_splits: int = 0

    def warnings(self, has_imported_splits: bool) -> Iterator[str]:
        if (divided := self.sets_in_several_splits) and has_imported_splits:
            yield (
                "Near-duplicate pictures are in different splits, because an imported table or an earlier release put "
                f"them there: {pluralise(divided, 'set')}. The leak report lists them."
            )
        elif divided:
            yield (
                "Near-duplicate pictures are in different splits, because an earlier release put them there: "
                f"{pluralise(divided, 'set')}. The leak report lists them. A release without a parent keeps them "
                "together."
            )
        if self.largest_set >= max(_LARGE_SET, _LARGE_SHARE * self.compared):
            yield (
                f"{self.largest_set:,} of the {self.compared:,} pictures are one set of near-duplicates, so the "
                "splits may be far from their shares. If they are meant to look alike, freeze without grouping them."
            )
        if self.unreadable:
            yield f"{pluralise(self.unreadable, 'picture')} could not be read to look for near-duplicates."


def find_near_duplicates(
    database: sqlite3.Connection, table: str, folder: Path, progress: Progress
) -> tuple[list[list[sqlite3.Row]], set[int]]:
    """Compare the files of a table of pictures. Return its rows in sets of copies, and the unreadable ones' rowids."""
    # Imported here, so that the web server does without numpy's memory.
    from releases.perceptual_hash import SKETCH_BYTES, find_first_copies

    unreadable = set()

    def sketches() -> Iterator[bytes]:
        for rowid, sketch in enumerate(_sketches_of(database, table, sub_progress(progress, 0, 0.8)), 1):
            if sketch is None:
                unreadable.add(rowid)
            # A black picture is nobody's copy.
            yield sketch or bytes(SKETCH_BYTES)

    copies = defaultdict(list)
    for position, first in enumerate(find_first_copies(sketches(), folder, sub_progress(progress, 0.8, 1))):
        if first != position:
            copies[first].append(position)
    lookup, statement = database.cursor(), f"SELECT * FROM {table} WHERE rowid = ? + 1"
    lookup.row_factory = sqlite3.Row
    sets = ([first, *others] for first, others in sorted(copies.items()))
    return [[lookup.execute(statement, [one]).fetchone() for one in positions] for positions in sets], unreadable


def _sketches_of(database: sqlite3.Connection, table: str, progress: Progress) -> Iterator[bytes | None]:
    """Yield each picture's sketch, or None if it is unreadable. Sketches are stored, so a file is read only once."""
    ((count,),) = database.execute(f"SELECT COUNT(*) FROM {table}")
    pictures = database.execute(f"SELECT sha256, storage_name FROM {table} ORDER BY rowid")
    for number, some in enumerate(chunked(pictures, _AT_ONCE)):
        progress(number * _AT_ONCE / count, "Comparing pictures")
        known = _stored_sketches(some)
        known |= _add_sketches([one for one in some if one[0] not in known])
        yield from (known.get(sha256) for sha256, _ in some)


def find_look_alikes(storage_name: str, files: Iterable[StoredPicture]) -> tuple[list[str], int]:
    """Return the hashes of the files that are near-duplicates of one, and how many there was no time to sketch."""
    from releases.perceptual_hash import are_copies_of

    if not (sketch := _read_sketch(storage_name)):
        return [], 0
    alike: list[str] = []
    not_compared, deadline = 0, time.monotonic() + _SKETCHING_SECONDS
    for some in chunked(files, _AT_ONCE):
        known = _stored_sketches(some)
        lacking = [one for one in some if one[0] not in known]
        if time.monotonic() < deadline:
            known |= _add_sketches(lacking)
        else:
            not_compared += len(lacking)
        alike += compress(known, are_copies_of(sketch, list(known.values())))
    return alike, not_compared


def _stored_sketches(files: Sequence[StoredPicture]) -> dict[str, bytes]:
    stored = PictureSketch.objects.filter(pk__in=[sha256 for sha256, _ in files])
    return {sha256: b64decode(cells) for sha256, cells in stored.values_list("pk", "cells")}


def _add_sketches(files: Sequence[StoredPicture]) -> dict[str, bytes]:
    if not files:
        return {}
    # No file can be erased between being read and its sketch being stored, which would outlive the erasure.
    with adding_files():
        # They are sorted, so that two jobs that add the same ones cannot deadlock.
        made = {sha256: sketch for sha256, name in sorted(dict(files).items()) if (sketch := _read_sketch(name))}
        rows = (PictureSketch(sha256, b64encode(sketch).decode()) for sha256, sketch in made.items())
        PictureSketch.objects.bulk_create(rows, ignore_conflicts=True)
    return made


def _read_sketch(storage_name: str) -> bytes | None:
    from releases.perceptual_hash import make_sketch

    try:
        data = read_stored(storage_name)
    except FileNotFoundError:
        return None
    try:
        return make_sketch(data)
    except OSError:
        return None


def group_near_duplicates(splitter: Splitter, release: Release, folder: Path, progress: Progress) -> int:
    """Tell the splitter which of its pictures belong together. Return how many could not be read.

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
    for frozen in map(FrozenRelease, ancestors(release)):
        progress(0, f"Reading “{frozen.release.name}”")
        database.executemany(
            "INSERT OR IGNORE INTO compared SELECT :path, :path, :sha256, :storage_name "
            "WHERE :path IN (SELECT alias FROM inherited)",
            frozen.media(),
        )
    splitter.alias(database.execute("SELECT name, path FROM compared WHERE rowid > ?", [own]))
    sets, unreadable = find_near_duplicates(database, "compared", folder, progress)
    for pictures in sets:
        splitter.keep_together([picture["name"] for picture in pictures])
    return sum(rowid <= own for rowid in unreadable)


def near_duplicate_counts(splitter: Splitter, unreadable: int) -> NearDuplicateCounts:
    """Count the sets of near-duplicates, once the splitter has settled."""
    database = splitter.database
    ((with_files,),) = database.execute("SELECT COUNT(DISTINCT name) FROM pictures")
    ((sets, pictures, largest, divided),) = database.execute(
        """
        SELECT COUNT(*), TOTAL(size), MAX(size), TOTAL(splits > 1) FROM (
            SELECT COUNT(DISTINCT name) AS size, COUNT(DISTINCT split) AS splits
            FROM (SELECT name, split FROM groups UNION ALL SELECT name, split FROM given) JOIN together USING (name)
            GROUP BY leader HAVING size > 1
        )
        """
    )
    return NearDuplicateCounts(with_files - unreadable, unreadable, sets, int(pictures), largest or 0, int(divided))

"""The sets of near-duplicates among stored pictures. Each file is read once; its sketch is kept for later releases."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from django.core.files.storage import default_storage

from crowd.kinds import MediaFile
from jobs.context import Progress, part_of
from jobs.scratch_database import batches
from releases.models import PictureSketch

_AT_ONCE = 500


@dataclass(frozen=True)
class NearDuplicates:
    # Each has two or more positions among the pictures, in order.
    sets: list[list[int]]
    # The positions of those whose files are missing or damaged.
    unreadable: set[int]


def find_near_duplicates(pictures: Iterable[MediaFile], count: int, folder: Path, progress: Progress) -> NearDuplicates:
    # Here, so that the web server does without numpy's memory.
    from releases.likeness import SKETCH_BYTES, first_copies

    unreadable = set()

    def sketches() -> Iterator[bytes]:
        for position, sketch in enumerate(_sketches_of(pictures, count, part_of(progress, 0, 0.8))):
            if sketch is None:
                unreadable.add(position)
            # A black picture is nobody's copy.
            yield sketch or bytes(SKETCH_BYTES)

    copies = defaultdict(list)
    for position, first in enumerate(first_copies(sketches(), folder, part_of(progress, 0.8, 1))):
        if first != position:
            copies[first].append(position)
    return NearDuplicates([[first, *others] for first, others in sorted(copies.items())], unreadable)


def _sketches_of(pictures: Iterable[MediaFile], count: int, progress: Progress) -> Iterator[bytes | None]:
    for number, some in enumerate(batches(pictures, _AT_ONCE)):
        stored = PictureSketch.objects.filter(pk__in=[picture.sha256 for picture in some])
        known = {sha256: b64decode(cells) for sha256, cells in stored.values_list("pk", "cells")}
        added = []
        for done, picture in enumerate(some, number * _AT_ONCE):
            progress(done / count, "Comparing pictures")
            if picture.sha256 not in known and (sketch := _read_sketch(picture)):
                known[picture.sha256] = sketch
                added.append(PictureSketch(picture.sha256, b64encode(sketch).decode()))
        # In order, so that two jobs that add the same ones cannot deadlock.
        PictureSketch.objects.bulk_create(sorted(added, key=lambda one: one.sha256), ignore_conflicts=True)
        yield from (known.get(picture.sha256) for picture in some)


def _read_sketch(picture: MediaFile) -> bytes | None:
    from releases.likeness import sketch

    try:
        with default_storage.open(picture.storage_name) as file:
            data = file.read()
    except FileNotFoundError:
        return None
    try:
        return sketch(data)
    except OSError:
        return None

"""Narrowing a search, or the preview of an erasure, to a few answers by the text index."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, or_
from typing import NamedTuple

import numpy as np
from django.db import connection
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL
from numpy.typing import NDArray

from crowd import sql
from crowd.models import Answer, TextBitmap, TextBlock
from crowd.paging import in_blocks
from crowd.review.text_bitmaps import ALL_ANSWERS, SHORT_BYTES, bucket_keys, ids_in, keys_that_hold, unpacked
from crowd.review.text_index import block_totals
from formats.text import squeeze
from jobs.files import chunked
from projects.models import Project

_MAX_BITMAPS_READ = 10
# Looking up more of the answers than this costs as much as reading them all.
_MAX_CANDIDATE_SHARE = 0.1
_IDS_AT_ONCE = 1000


class Narrowed(NamedTuple):
    """What a search finds, in two parts that share no answer."""

    certain: NDArray[np.intp]
    queries: list[QuerySet[Answer]]


class _Block(NamedTuple):
    pk: int
    number: int
    answers: int
    words: bytes


def narrowed_by_text(
    project: Project, answers: QuerySet[Answer], text: str, counts_without_text: Mapping[int, int] | None = None
) -> Narrowed | None:
    """Return a quick way to find what `answers` does, or None if the index cannot help.

    `answers` are the project's, and are already filtered to those that hold `text`. `counts_without_text` says how many
    of each block's answers meet the other conditions, if that is known.
    """
    counts, blocks = _counts_and_blocks(project)
    wanted = counts if counts_without_text is None else counts_without_text
    blocks = [block for block in blocks if block.number in wanted]
    # All of their answers meet the other conditions.
    whole = {one.number: one.words for one in blocks if counts_without_text and wanted[one.number] == one.answers}
    words = set(b" ".join(whole.values()).decode().split())
    needed, enough = _keys_needed(text), keys_that_hold(text, words)
    certain, doubtful = {}, {}
    for number, bitmaps in _read_bitmaps(blocks, {*needed, *enough}).items():
        certain[number] = reduce(or_, (bitmaps[key] for key in enough & bitmaps.keys()), 0) if number in whole else 0
        doubtful[number] = reduce(and_, (bitmaps[key] for key in needed)) & ~certain[number]
    most = _MAX_CANDIDATE_SHARE * sum(counts.values())
    if not doubtful or sum(bits.bit_count() for bits in doubtful.values()) > most:
        return None
    unindexed = [
        answers.filter(in_blocks(run[0], run[-1])) for run in _runs(wanted, doubtful) if run[0] not in doubtful
    ]
    return Narrowed(ids_in(certain), [_among(answers, ids_in(doubtful).tolist()), *unindexed])


def _keys_needed(text: str) -> list[bytes]:
    """Return keys that every answer with this text has."""
    if len(text.encode()) <= SHORT_BYTES:
        return [text.encode()]
    buckets = bucket_keys(text.replace(" ", ""), _MAX_BITMAPS_READ)
    parts = (text[start : start + SHORT_BYTES].encode()[:SHORT_BYTES] for start in range(len(text)))
    # These are exact, and make up for how few buckets a short text has.
    short = dict.fromkeys(part.decode(errors="ignore").strip().encode() for part in parts)
    return [*buckets, *short][:_MAX_BITMAPS_READ]


def answers_that_may_hold(project: Project, passages: Collection[str]) -> Iterator[QuerySet[Answer]]:
    """Yield, in the order of ids, sets of answers that include all whose data has one of the passages once squeezed."""
    counts, blocks = _counts_and_blocks(project)
    needed = [[ALL_ANSWERS, *bucket_keys(squeeze(passage), _MAX_BITMAPS_READ)] for passage in passages]
    candidates = {
        number: reduce(or_, (reduce(and_, (bitmaps[key] for key in keys)) for keys in needed), 0)
        for number, bitmaps in _read_bitmaps(blocks, set().union(*needed)).items()
    }
    for run in _runs(counts, candidates):
        if run[0] in candidates:
            ids = ids_in({number: candidates[number] for number in run}).tolist()
            yield from (_among(Answer.objects.all(), some) for some in chunked(ids, _IDS_AT_ONCE))
        else:
            yield project.answer_set.filter(in_blocks(run[0], run[-1]))


def _counts_and_blocks(project: Project) -> tuple[dict[int, int], list[_Block]]:
    """Return how many answers the project has in each block, and the blocks whose index is up to date."""
    totals = {number: one for (_, number), one in block_totals(project=project.pk).items()}
    stored = TextBlock.objects.filter(project=project).values_list("pk", "number", "count", "id_sum", "words")
    blocks = [
        _Block(pk, number, count, bytes(words))
        for pk, number, count, id_sum, words in stored
        if totals.get(number) == (count, id_sum)
    ]
    return {number: count for number, (count, _) in totals.items()}, blocks


def _read_bitmaps(blocks: Sequence[_Block], keys: Collection[bytes]) -> dict[int, dict[bytes, int]]:
    """Return the bitmaps as numbers, by block's number and key. A block that was dropped meanwhile is left out."""
    numbers = {block.pk: block.number for block in blocks}
    bitmaps: dict[int, dict[bytes, int]] = defaultdict(lambda: defaultdict(int))
    rows = TextBitmap.objects.filter(block__in=sql.listed(numbers), key__in={ALL_ANSWERS, *keys})
    for block_id, key, bits in rows.values_list("block", "key", "bits") if blocks else ():
        bitmaps[numbers[block_id]][bytes(key)] = unpacked(bytes(bits))
    return bitmaps


def _runs(numbers: Collection[int], indexed: Collection[int]) -> list[list[int]]:
    """Return the blocks' numbers in order, in runs of which all or none are indexed."""
    return [list(run) for _, run in groupby(sorted(numbers), indexed.__contains__)]


def _among(answers: QuerySet[Answer], ids: list[int]) -> QuerySet[Answer]:
    if connection.vendor != "postgresql":
        return answers.filter(pk__in=sql.listed(ids))
    # Unlike a subquery, an array has its rows read in their order, and each page once.
    among = RawSQL("crowd_answer.id = ANY(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"], BooleanField())
    return answers.filter(among)

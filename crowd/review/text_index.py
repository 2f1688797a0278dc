"""An index that narrows a search for any part of a text to a few answers, in any script and on both databases.

Each run of 3 or 6 bytes in an answer's `search_text` is hashed to a bucket, and each block of ids has a bitmap for each
bucket. An answer can hold a text only if it has all of that text's buckets, so a search reads a few bitmaps, and then
only the answers that pass. The sweep indexes whole blocks, so submits and imports do nothing for the index.

A block is used only while its count and its sum of ids are the counter's, which covers added and deleted answers.
Whatever changes the `search_text` of a screened answer must call `forget_texts`.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np
from django.db import transaction
from django.db.models import QuerySet, Sum
from numpy.typing import NDArray

from crowd import sql
from crowd.models import Answer, AnswerBlockCount, TextBitmap, TextBlock
from crowd.models.counters import IDS_PER_BLOCK
from crowd.paging import in_blocks
from projects.actions import lock_project
from projects.models import Project

# Three bytes are one Japanese character. Six reach from one word into the next, and so tell a phrase from its words.
_GRAM_BYTES = (3, 6)
_BUCKET_BITS = 10
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_BITMAPS_READ = 10
# The bitmaps of a block take a megabyte, however few of its answers are the project's.
_FEWEST_INDEXED = IDS_PER_BLOCK // 8
# Looking up more of the answers than this costs as much as reading them all.
_MAX_CANDIDATE_SHARE = 0.1
_BYTES_AT_ONCE = 1 << 20
_SECONDS_PER_SWEEP = 1.0

# A count and a sum of ids, by project and block.
_Totals = dict[tuple[int, int], tuple[int, int]]


def narrowed_by_text(project: Project, answers: QuerySet[Answer], text: str) -> list[QuerySet[Answer]] | None:
    """Return quick queries that together find what `answers` does, or None if the index cannot help.

    `answers` are the project's, and are already filtered to those that hold `text`.
    """
    if not (buckets := _buckets_to_read(text)):
        return None
    stored = TextBlock.objects.filter(project=project).values_list("pk", "number", "count", "id_sum")
    if not stored:
        return None
    totals = {number: one for (_, number), one in _totals(AnswerBlockCount.objects.filter(project=project.pk)).items()}
    numbers = {pk: number for pk, number, *own in stored if totals.get(number) == tuple(own)}
    candidates = {numbers[pk]: places for pk, places in _places_with_all(numbers, buckets)}
    if not candidates or sum(map(len, candidates.values())) > _MAX_CANDIDATE_SHARE * sum(n for n, _ in totals.values()):
        return None
    ids = np.concatenate([number * IDS_PER_BLOCK + places for number, places in candidates.items()])
    runs = [list(run) for is_indexed, run in groupby(sorted(totals), candidates.__contains__) if not is_indexed]
    return [answers.filter(pk__in=sql.listed(ids.tolist())), *(answers.filter(in_blocks(r[0], r[-1])) for r in runs)]


def _buckets_to_read(text: str) -> list[int]:
    """Return some of the text's buckets, from all along it. Those of the longest grams come first."""
    chosen: list[int] = []
    for size in reversed(_GRAM_BYTES):
        new = [bucket for bucket in dict.fromkeys(_buckets(_encoded(text), size).tolist()) if bucket not in chosen]
        wanted = min(len(new), _MAX_BITMAPS_READ - len(chosen))
        chosen += [new[place] for place in np.linspace(0, len(new) - 1, wanted, dtype=int)]
    return chosen


def _places_with_all(block_ids: Collection[int], buckets: list[int]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield each block that still exists, with the places in it of the answers that have all these buckets."""
    bitmaps = defaultdict(list)
    rows = TextBitmap.objects.filter(block__in=sql.listed(block_ids), bucket__in=buckets)
    for block_id, bits in rows.values_list("block", "bits"):
        bitmaps[block_id].append(bits)
    for block_id, own in bitmaps.items():
        common = np.bitwise_and.reduce(np.frombuffer(b"".join(own), np.uint8).reshape(len(buckets), -1))
        yield block_id, np.flatnonzero(np.unpackbits(common).view(bool))


def _encoded(text: str) -> bytes:
    # SQLite's LIKE ignores the case of ASCII letters.
    return text.encode().lower()


def _buckets(text: bytes, size: int) -> NDArray[np.intp]:
    """Return the bucket of the gram that starts at each byte."""
    padded = text + bytes(8)
    words = np.ndarray(max(len(text) - size + 1, 0), "<u8", padded, strides=(1,))
    grams = words & np.uint64(256**size - 1)
    return (grams * _MULTIPLIER >> np.uint64(64 - _BUCKET_BITS)).astype(np.intp)


def _bitmaps_of(answers: Sequence[tuple[int, str]]) -> list[bytes]:
    """Return each bucket's bitmap for one block's answers, given as ids and texts."""
    # A gram that runs from one text into the next only adds a candidate.
    answers = sorted(answers)
    texts = [_encoded(text) for _, text in answers]
    joined = b"".join(texts)
    places = np.repeat(np.array([pk % IDS_PER_BLOCK for pk, _ in answers], np.uint16), [len(text) for text in texts])
    has_bucket = np.zeros((1 << _BUCKET_BITS, IDS_PER_BLOCK), bool)
    for start in range(0, len(joined), _BYTES_AT_ONCE):
        for size in _GRAM_BYTES:
            buckets = _buckets(joined[start : start + _BYTES_AT_ONCE + size - 1], size)
            has_bucket[buckets, places[start : start + len(buckets)]] = True
    return [row.tobytes() for row in np.packbits(has_bucket, axis=1)]


def _totals(counts: QuerySet[AnswerBlockCount]) -> _Totals:
    rows = counts.values_list("project", "block").annotate(Sum("count"), Sum("id_sum"))
    return {(project, block): (int(count), int(id_sum)) for project, block, count, id_sum in rows if count}


def forget_texts(project_id: int, answer_ids: Collection[int]) -> None:
    """Drop the blocks of these answers, and with them all trace of their old texts. Needs the project's lock."""
    TextBlock.objects.filter(project=project_id, number__in={pk // IDS_PER_BLOCK for pk in answer_ids}).delete()


def update_text_index(seconds: float = float("inf")) -> None:
    """Drop the blocks that are out of date, and index those that lack it until the time is up."""
    deadline, totals = time.monotonic() + seconds, _totals(AnswerBlockCount.objects.all())
    stored = TextBlock.objects.filter(count__gt=0).values_list("project", "number", "count", "id_sum")
    indexed = {(project_id, number): (count, id_sum) for project_id, number, count, id_sum in stored}
    outdated = [key for key, own in indexed.items() if totals.get(key) != own]
    _drop_blocks(outdated)
    # The last block is still filling.
    last = max((number for _, number in totals), default=0)
    for project_id, number in sorted(totals.keys() - (indexed.keys() - outdated)):
        if number < last and totals[project_id, number][0] >= _FEWEST_INDEXED:
            _index_block(project_id, number)
            if time.monotonic() > deadline:
                return


def update_text_index_in_sweep() -> None:
    update_text_index(_SECONDS_PER_SWEEP)


def rebuild_text_index() -> None:
    _drop_blocks(list(TextBlock.objects.values_list("project", "number")))
    update_text_index()


def _drop_blocks(keys: Sequence[tuple[int, int]]) -> None:
    for project_id, number in keys:
        with transaction.atomic():
            if _lock_unless_deleting(project_id):
                forget_texts(project_id, [number * IDS_PER_BLOCK])


def _lock_unless_deleting(project_id: int) -> bool:
    try:
        return not lock_project(project_id).deleting
    except Project.DoesNotExist:
        return False


def _answers_in(project_id: int, number: int) -> QuerySet[Answer]:
    return Answer.objects.filter(in_blocks(number, number), project=project_id)


def _index_block(project_id: int, number: int) -> None:
    """Index a block without holding a lock meanwhile. Its row is stored first, so a change of text can delete it."""
    answers = _answers_in(project_id, number)
    if answers.filter(screened=False).exists():
        return
    with transaction.atomic():
        if not _lock_unless_deleting(project_id):
            return
        block, _ = TextBlock.objects.get_or_create(project_id=project_id, number=number)
    texts = list(answers.filter(screened=True).values_list("pk", "search_text"))
    bitmaps, totals = _bitmaps_of(texts), {"count": len(texts), "id_sum": sum(pk for pk, _ in texts)}
    unfinished = TextBlock.objects.filter(pk=block.pk, count=0)
    with transaction.atomic():
        if texts and _lock_unless_deleting(project_id) and unfinished.update(**totals):
            TextBitmap.objects.bulk_create(TextBitmap(block=block, bucket=n, bits=one) for n, one in enumerate(bitmaps))


def count_wrong_blocks() -> int:
    """Return how many of the blocks in use differ from their answers' texts."""
    wrong = 0
    for block in TextBlock.objects.filter(count__gt=0):
        texts = list(_answers_in(block.project_id, block.number).values_list("pk", "search_text"))
        if (len(texts), sum(pk for pk, _ in texts)) == (block.count, block.id_sum):
            needed = _bitmaps_of(texts)
            # These are read last, as they are gone if a text has changed meanwhile.
            stored = list(TextBitmap.objects.filter(block=block).order_by("bucket").values_list("bits", flat=True))
            wrong += bool(stored) and list(map(bytes, stored)) != needed
    return wrong

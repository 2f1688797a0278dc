"""An index that narrows a search for any part of a text to a few answers, in any script and on both databases.

Each run of 3 or 6 bytes in an answer's `search_text` is hashed to a bucket, and each block of ids has a bitmap for each
bucket. An answer can hold a text only if it has all of that text's buckets, so a search reads a few bitmaps, and then
only the answers that pass. A block's commonest words have exact bitmaps, so their many answers need no reading at all.
The sweep indexes whole blocks, so submits and imports do nothing for the index.

A block is used only while its count and its sum of ids are the counter's, which covers added and deleted answers.
Whatever changes the `search_text` of a screened answer must call `forget_texts`.
"""

import heapq
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, or_
from typing import NamedTuple

import numpy as np
from django.db import connection, transaction
from django.db.models import BooleanField, QuerySet, Sum
from django.db.models.expressions import RawSQL
from numpy.typing import NDArray

from crowd import sql
from crowd.models import Answer, AnswerBlockCount, TextBitmap, TextBlock
from crowd.models.counters import IDS_PER_BLOCK
from crowd.paging import in_blocks
from jobs.models import Job, JobState
from projects.actions import lock_project
from projects.models import Project

# Three bytes are one Japanese character. Six reach from one word into the next, and so tell a phrase from its words.
_GRAM_BYTES = (3, 6)
_BUCKET_BITS = 10
_GRAM_BUCKETS = 1 << _BUCKET_BITS
_WORD_BUCKETS = 30_000
# Japanese has no spaces, so a word also ends where hiragana, katakana or kanji do. Any split gives the right results.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|[\u3040-\u309f]+|[\u30a0-\u30ff]+|[\u4e00-\u9fff]+")
_MAX_WORDS = 256
_FEWEST_USES = 32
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


class Narrowed(NamedTuple):
    """What a search finds, in two parts that share no answer."""

    certain: NDArray[np.intp]
    queries: list[QuerySet[Answer]]


def narrowed_by_text(
    project: Project, answers: QuerySet[Answer], text: str, counts_without_text: Mapping[int, int] | None = None
) -> Narrowed | None:
    """Return a quick way to find what `answers` does, or None if the index cannot help.

    `answers` are the project's, and are already filtered to those that hold `text`. `counts_without_text` says how many
    of each block's answers meet the other conditions, if that is known.
    """
    buckets = _buckets_to_read(text)
    stored = TextBlock.objects.filter(project=project).values_list("pk", "number", "count", "id_sum", "words")
    if not buckets or not stored:
        return None
    totals = {number: one for (_, number), one in _totals(AnswerBlockCount.objects.filter(project=project.pk)).items()}
    wanted = sorted(totals if counts_without_text is None else counts_without_text)
    numbers, word_buckets, encoded = {}, {}, text.encode()
    for pk, number, count, id_sum, words in stored:
        if totals.get(number) == (count, id_sum) and (counts_without_text is None or number in counts_without_text):
            numbers[pk] = number
            if counts_without_text and counts_without_text[number] == count:
                word_buckets[pk] = [_word_bucket(word) for word in bytes(words).split() if encoded in word]
    certain, doubtful = {}, {}
    for pk, bitmaps in _read_bitmaps(numbers, set(buckets).union(*word_buckets.values())).items():
        with_word = reduce(or_, (bitmaps[bucket] for bucket in word_buckets.get(pk, ())), 0)
        certain[numbers[pk]] = with_word
        doubtful[numbers[pk]] = reduce(and_, (bitmaps[bucket] for bucket in buckets)) & ~with_word
    most = _MAX_CANDIDATE_SHARE * sum(count for count, _ in totals.values())
    if not doubtful or sum(bits.bit_count() for bits in doubtful.values()) > most:
        return None
    runs = [list(run) for is_indexed, run in groupby(wanted, doubtful.__contains__) if not is_indexed]
    unindexed = [answers.filter(in_blocks(run[0], run[-1])) for run in runs]
    return Narrowed(_ids_of(certain), [_among(answers, _ids_of(doubtful).tolist()), *unindexed])


def _among(answers: QuerySet[Answer], ids: list[int]) -> QuerySet[Answer]:
    if connection.vendor != "postgresql":
        return answers.filter(pk__in=sql.listed(ids))
    # Unlike a subquery, an array has its rows read in their order, and each page once.
    among = RawSQL("crowd_answer.id = ANY(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"], BooleanField())
    return answers.filter(among)


def _buckets_to_read(text: str) -> list[int]:
    """Return some of the text's buckets, from all along it. Those of the longest grams come first."""
    chosen: list[int] = []
    for size in reversed(_GRAM_BYTES):
        new = [bucket for bucket in dict.fromkeys(_buckets(_encoded(text), size).tolist()) if bucket not in chosen]
        wanted = min(len(new), _MAX_BITMAPS_READ - len(chosen))
        chosen += [new[place] for place in np.linspace(0, len(new) - 1, wanted, dtype=int)]
    return chosen


def _read_bitmaps(block_ids: Collection[int], buckets: Collection[int]) -> dict[int, dict[int, int]]:
    """Return the bitmaps as numbers, by block and bucket. A block that was dropped meanwhile is left out."""
    bitmaps: dict[int, dict[int, int]] = defaultdict(dict)
    rows = TextBitmap.objects.filter(block__in=sql.listed(block_ids), bucket__in=buckets)
    for block_id, bucket, bits in rows.values_list("block", "bucket", "bits"):
        bitmaps[block_id][bucket] = int.from_bytes(bits)
    return bitmaps


def _ids_of(bitmaps: Mapping[int, int]) -> NDArray[np.intp]:
    """Return the ids whose bits are set, from a bitmap for each block's number."""
    ids = [np.empty(0, np.intp)]
    for number, bits in sorted(bitmaps.items()):
        flags = np.unpackbits(np.frombuffer(bits.to_bytes(IDS_PER_BLOCK // 8), np.uint8))
        ids.append(number * IDS_PER_BLOCK + np.flatnonzero(flags.view(bool)))
    return np.concatenate(ids)


def _word_bucket(word: bytes) -> int:
    return _GRAM_BUCKETS + zlib.crc32(word) % _WORD_BUCKETS


def _encoded(text: str) -> bytes:
    # SQLite's LIKE ignores the case of ASCII letters.
    return text.encode().lower()


def _buckets(text: bytes, size: int) -> NDArray[np.intp]:
    """Return the bucket of the gram that starts at each byte."""
    padded = text + bytes(8)
    words = np.ndarray(max(len(text) - size + 1, 0), "<u8", padded, strides=(1,))
    grams = words & np.uint64(256**size - 1)
    return (grams * _MULTIPLIER >> np.uint64(64 - _BUCKET_BITS)).astype(np.intp)


def _index_of(answers: Sequence[tuple[int, str]]) -> tuple[bytes, dict[int, bytes]]:
    """Return the commonest words of one block's answers, given as ids and texts, and each bucket's bitmap."""
    places = {pk % IDS_PER_BLOCK: text for pk, text in sorted(answers)}
    words, bitmaps = [], dict(enumerate(_gram_bitmaps(places)))
    for word, own in _common_words(places):
        if (bucket := _word_bucket(word)) not in bitmaps:
            words.append(word)
            bitmaps[bucket] = np.packbits(np.bincount(own, minlength=IDS_PER_BLOCK) > 0).tobytes()
    return b" ".join(words), bitmaps


def _gram_bitmaps(texts: Mapping[int, str]) -> list[bytes]:
    # A gram that runs from one text into the next only adds a candidate.
    encoded = [_encoded(text) for text in texts.values()]
    joined, places = b"".join(encoded), np.repeat(np.array(list(texts), np.uint16), [len(text) for text in encoded])
    has_bucket = np.zeros((_GRAM_BUCKETS, IDS_PER_BLOCK), bool)
    for start in range(0, len(joined), _BYTES_AT_ONCE):
        for size in _GRAM_BYTES:
            buckets = _buckets(joined[start : start + _BYTES_AT_ONCE + size - 1], size)
            has_bucket[buckets, places[start : start + len(buckets)]] = True
    return [row.tobytes() for row in np.packbits(has_bucket, axis=1)]


def _common_words(texts: Mapping[int, str]) -> list[tuple[bytes, list[int]]]:
    """Return the commonest words, each with the places of the texts that have it."""
    places = defaultdict(list)
    for place, text in texts.items():
        for word in _WORD.findall(text):
            places[word].append(place)
    commonest = heapq.nlargest(_MAX_WORDS, places, key=lambda word: len(places[word]))
    return [(word.encode(), places[word]) for word in commonest if len(places[word]) >= _FEWEST_USES]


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
    # An import is left all of the machine. This is read only if there is a block to index.
    importing = Job.objects.filter(type="import", state=JobState.RUNNING).values_list("project", flat=True)
    for project_id, number in sorted(totals.keys() - (indexed.keys() - outdated)):
        if number < last and totals[project_id, number][0] >= _FEWEST_INDEXED and project_id not in importing:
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
    words, bitmaps = _index_of(texts)
    described = {"count": len(texts), "id_sum": sum(pk for pk, _ in texts), "words": words}
    unfinished = TextBlock.objects.filter(pk=block.pk, count=0)
    with transaction.atomic():
        if texts and _lock_unless_deleting(project_id) and unfinished.update(**described):
            TextBitmap.objects.bulk_create(TextBitmap(block=block, bucket=n, bits=one) for n, one in bitmaps.items())


def count_wrong_blocks() -> int:
    """Return how many of the blocks in use differ from their answers' texts."""
    wrong = 0
    for block in TextBlock.objects.filter(count__gt=0):
        texts = list(_answers_in(block.project_id, block.number).values_list("pk", "search_text"))
        if (len(texts), sum(pk for pk, _ in texts)) == (block.count, block.id_sum):
            needed = _index_of(texts)
            # These are read last, as they are gone if a text has changed meanwhile.
            stored = TextBitmap.objects.filter(block=block).values_list("bucket", "bits")
            wrong += bool(stored) and (bytes(block.words), {n: bytes(bits) for n, bits in stored}) != needed
    return wrong

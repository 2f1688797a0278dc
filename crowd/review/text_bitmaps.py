"""The bitmaps of the text index, which narrow a search for any part of a text to a few answers, in any script.

Each run of 3 or 6 bytes in an answer's `search_text` is hashed to a bucket, and each block of ids has a bitmap for each
bucket. An answer can hold a text only if it has all of that text's buckets, so a search reads a few bitmaps, and then
only the answers that pass. A block's commonest words have exact bitmaps, so their many answers need no reading at all.
"""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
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
from crowd.models.counters import IDS_PER_BLOCK
from crowd.paging import in_blocks
from crowd.review.text_index import block_totals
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
# Looking up more of the answers than this costs as much as reading them all.
_MAX_CANDIDATE_SHARE = 0.1
_BYTES_AT_ONCE = 1 << 20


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
    totals = {number: one for (_, number), one in block_totals(project=project.pk).items()}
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


def index_of(answers: Sequence[tuple[int, str]]) -> tuple[bytes, dict[int, bytes]]:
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

"""What the text index holds for one block of ids: a bitmap of answers for each key. There are three kinds of key.

- Each text of up to three bytes has the answers whose `search_text` holds it.
- Each of the commonest words, and pairs of words, has answers that are certain to hold it.
- Each run of 3 or 6 bytes, without spaces, is hashed to a bucket. An answer can hold a text only if it is in all of
  that text's buckets. The runs come from `search_text` for a search, and from the squeezed data for an erasure.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowd.kinds import AnswerData
from crowd.models.counters import IDS_PER_BLOCK
from crowd.privacy.text_columns import text_of
from formats.text import squeeze
from jobs.files import chunked

# Every answer holds the empty text. Any other key is stored only if some answer has it.
ALL_ANSWERS = b""
# That is one Japanese character.
SHORT_BYTES = 3
# Six bytes reach from one word into the next, and so tell a phrase from its words.
_GRAM_BYTES = (3, 6)
_BUCKET_BITS = 10
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Japanese has no spaces, so a word also ends where hiragana, katakana or kanji do. Any split gives the right results.
_WORD = re.compile(r"([^\W\u3040-\u9fff]+|[\u3040-\u309f]+|[\u30a0-\u30ff]+|[\u4e00-\u9fff]+)")
_MAX_WORDS = 256
_MAX_PAIRS = 4096
_MAX_PAIRS_READ = 50
_FEWEST_USES = 16
_BYTES_AT_ONCE = 1 << 17
_BITMAP_BYTES = IDS_PER_BLOCK // 8
# An answer's place is its id's remainder in the block.
_PLACE = np.dtype("<u2")

_Places = Mapping[str, list[int]]


def index_of(answers: Sequence[tuple[int, str, AnswerData]]) -> tuple[bytes, dict[bytes, bytes]]:
    """Return the commonest words of one block's answers, given with ids and search texts, and each key's bitmap."""
    by_place = {pk % IDS_PER_BLOCK: (text, data) for pk, text, data in sorted(answers)}
    texts = {place: text for place, (text, _) in by_place.items()}
    words, pairs = _common_words_and_pairs(texts)
    bitmaps = {term.encode(): _packed(places) for term, places in (*words.items(), *pairs.items())}
    # A short word's bitmap gives way to that of all the answers that hold its letters.
    bitmaps |= _short_text_bitmaps(texts)
    bitmaps |= _bucket_bitmaps({place: _without_spaces(*own) for place, own in by_place.items()})
    return " ".join(words).encode(), bitmaps | {ALL_ANSWERS: _packed(list(texts))}


def _packed(places: ArrayLike) -> bytes:
    """Return a bitmap, or the list of its places if that is shorter."""
    listed = np.asarray(places, _PLACE)
    return listed.tobytes() if listed.nbytes < _BITMAP_BYTES else _bitmap_of(listed)


def _bitmap_of(places: NDArray[np.uint16]) -> bytes:
    flags = np.zeros(IDS_PER_BLOCK, bool)
    flags[places] = True
    return np.packbits(flags).tobytes()


def unpacked(stored: bytes) -> int:
    """Return a stored bitmap as a number."""
    return int.from_bytes(stored if len(stored) == _BITMAP_BYTES else _bitmap_of(np.frombuffer(stored, _PLACE)))


def ids_in(bitmaps: Mapping[int, int]) -> NDArray[np.intp]:
    """Return the ids whose bits are set, in order, from a bitmap for each block's number."""
    ids = [np.empty(0, np.intp)]
    for number, bits in sorted(bitmaps.items()):
        if bits:
            flags = np.unpackbits(np.frombuffer(bits.to_bytes(_BITMAP_BYTES), np.uint8))
            ids.append(number * IDS_PER_BLOCK + np.flatnonzero(flags.view(bool)))
    return np.concatenate(ids)


def keys_that_hold(text: str, words: Collection[str]) -> set[bytes]:
    """Return the keys whose answers are certain to hold a text, among these common words and their pairs."""
    terms = {text}
    if len(text.encode()) > SHORT_BYTES:
        terms.update(word for word in words if text in word)
        if len(parts := _WORD.split(text)) == 5 and parts[0] == parts[4] == "":
            firsts = [word for word in words if word.endswith(parts[1])]
            seconds = [word for word in words if word.startswith(parts[3])]
            terms.update(islice(map(parts[2].join, product(firsts, seconds)), _MAX_PAIRS_READ))
    return {term.encode() for term in terms}


def bucket_keys(text: str, most: int) -> list[bytes]:
    """Return some of the buckets of a text that has no spaces, from all along it. The longest runs come first."""
    chosen: list[int] = []
    for size in reversed(_GRAM_BYTES):
        new = [bucket for bucket in dict.fromkeys(_buckets(_encoded(text), size).tolist()) if bucket not in chosen]
        wanted = min(len(new), most - len(chosen))
        chosen += [new[place] for place in np.linspace(0, len(new) - 1, wanted, dtype=int)]
    return list(map(_bucket_key, chosen))


def _bucket_key(bucket: int) -> bytes:
    # No text has this byte in UTF-8.
    return b"\xff" + bucket.to_bytes(2)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _grams(text: bytes, size: int) -> NDArray[np.uint64]:
    """Return the run of this size that starts at each byte, as a number."""
    words = np.ndarray(max(len(text) - size + 1, 0), "<u8", text + bytes(8), strides=(1,))
    return words & np.uint64(256**size - 1)


def _buckets(text: bytes, size: int) -> NDArray[np.intp]:
    return (_grams(text, size) * _MULTIPLIER >> np.uint64(64 - _BUCKET_BITS)).astype(np.intp)


def _without_spaces(search_text: str, data: AnswerData) -> str:
    squeezed = (squeeze(text_of(value)) for value in data.values())
    # Most fields come out the same in both forms.
    return "\n".join(sorted({*search_text.replace(" ", "").split("\n"), *squeezed}))


def _joined(texts: Mapping[int, str]) -> Iterator[tuple[bytes, NDArray[np.uint16]]]:
    """Yield some texts at a time, each with a line break after it, and the place to which each byte belongs."""
    encoded = {place: _encoded(f"{text}\n") for place, text in texts.items()}
    at_once = 1 + len(encoded) * _BYTES_AT_ONCE // (1 + sum(map(len, encoded.values())))
    for places in chunked(encoded, at_once):
        own = [encoded[place] for place in places]
        yield b"".join(own), np.repeat(np.array(places, _PLACE), list(map(len, own)))


def _bucket_bitmaps(texts: Mapping[int, str]) -> dict[bytes, bytes]:
    has_bucket = np.zeros((1 << _BUCKET_BITS, IDS_PER_BLOCK), bool)
    for joined, places in _joined(texts):
        # A run that reaches from one text into the next only adds a candidate.
        for size in _GRAM_BYTES:
            buckets = _buckets(joined, size)
            has_bucket[buckets, places[: len(buckets)]] = True
    return {_bucket_key(bucket): _packed(np.flatnonzero(row)) for bucket, row in enumerate(has_bucket) if row.any()}


def _short_text_bitmaps(texts: Mapping[int, str]) -> dict[bytes, bytes]:
    holders: dict[bytes, list[NDArray[np.uint16]]] = defaultdict(list)
    for joined, places in _joined(texts):
        for size in range(1, SHORT_BYTES + 1):
            starts = _starts_of_searchable(joined, size)
            # One sort brings each text's places together, and an answer's repeats of it too.
            pairs = np.sort(_grams(joined, size)[starts].astype(np.int64) * IDS_PER_BLOCK + places[starts])
            grams, own = np.divmod(pairs[_firsts(pairs)], IDS_PER_BLOCK)
            firsts = _firsts(grams)
            for gram, some in zip(grams[firsts].tolist(), np.split(own.astype(_PLACE), firsts)[1:], strict=True):
                holders[gram.to_bytes(size, "little")].append(some)
    return {key: _packed(np.concatenate(parts)) for key, parts in holders.items()}


def _starts_of_searchable(joined: bytes, size: int) -> NDArray[np.intp]:
    """Return where each run starts that is of whole characters, with no line break and no space at an end."""
    codes = np.frombuffer(joined, np.uint8)
    count = max(len(codes) - size, 0)
    starts_character, is_break = codes & 0xC0 != 0x80, codes == ord("\n")
    is_visible = ~is_break & (codes != ord(" "))
    is_whole = starts_character[:count] & starts_character[size:]
    has_ends = is_visible[:count] & is_visible[size - 1 :][:count]
    return np.flatnonzero(is_whole & has_ends & ~is_break[size // 2 :][:count])


def _firsts(ordered: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(ordered, prepend=-1))


def _common_words_and_pairs(texts: Mapping[int, str]) -> tuple[_Places, _Places]:
    """Return the commonest words, and the commonest pairs of them, each with the places of the texts that have it."""
    uses = defaultdict(list)
    for place, text in texts.items():
        for word in _WORD.findall(text):
            uses[word].append(place)
    words, uses = _commonest(uses, _MAX_WORDS), defaultdict(list)
    for place, text in texts.items():
        parts = _WORD.split(text)
        for first, between, second in zip(parts[1::2], parts[2::2], parts[3::2], strict=False):
            if first in words and second in words and between in ("", " "):
                uses[first + between + second].append(place)
    return words, _commonest(uses, _MAX_PAIRS)


def _commonest(uses: _Places, most: int) -> _Places:
    frequent = [term for term, places in uses.items() if len(places) >= _FEWEST_USES]
    return {term: uses[term] for term in heapq.nlargest(most, frequent, key=lambda term: len(uses[term]))}

"""Comparing texts, alike for scripts with and without spaces."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from formats.text import normalise

# Thai, Lao, Myanmar, Khmer, kana and Han. Each of their characters stands for half a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_HALF_WORD = re.compile(f"[{_UNSPACED}]")

Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Wording:
    tokens: tuple[str, ...]
    words: float
    # Without numbers, so that a counter does not make a line new.
    pairs: Pairs

    def resembles(self, other: "Wording") -> bool:
        """Whether they are the same line, but for a word or an ending."""
        return 2 * len(self.pairs & other.pairs) >= 0.7 * (len(self.pairs) + len(other.pairs))

    def share_within(self, other: "Wording") -> float:
        inner = [pair for pair in self.pairs if all(pair)] or self.pairs
        return sum(pair in other.pairs for pair in inner) / len(inner)

    def digest(self, scope: object) -> int:
        return int.from_bytes(hashlib.blake2b(f"{scope}:{self.tokens}".encode(), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=4096)
def wording_of(text: str) -> Wording:
    folded = normalise(text)
    letters = "".join(one if unicodedata.category(one)[0] in "LMN" else " " for one in folded)
    tokens = _TOKEN.findall(letters) or [folded]
    unnumbered = [word for token in tokens if (word := token.strip("0123456789"))] or tokens
    words = len(tokens) - len(_HALF_WORD.findall(letters)) / 2
    return Wording(tuple(tokens), words, frozenset(pairwise(["", *unnumbered, ""])))

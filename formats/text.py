"""Normalised forms of text. They are for comparing only: what people wrote is stored and exported as it came."""

import re
import unicodedata
from functools import lru_cache

# Zero-width and direction marks, soft hyphens, and the variation selectors that make ✖ an emoji.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff]")
_SPACE_BESIDE_WIDE = re.compile(r" (?=[\u2e80-\u9fff])|(?<=[\u2e80-\u9fff]) ")

_CROSSES = frozenset("x×✕✖✗✘☓╳❌❎⨯⨉хχ")
_NO_RESPONSE_WORDS = frozenset(
    {
        "バツ",
        "ばつ",
        "罰",
        "なし",
        "ナシ",
        "無し",
        "特になし",
        "特に無し",
        "とくになし",
        "何もしない",
        "なにもしない",
        "no response",
    }
)
_INITIALS = frozenset(word[0] for word in _CROSSES | _NO_RESPONSE_WORDS)
_OPENERS = "\"'“‘「『(["


# The filters, the search and a release each ask about the same text in turn.
@lru_cache(maxsize=64)
def normalise(text: str) -> str:
    """Fold width and case, drop invisible characters, and make every run of white space one space."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split())


@lru_cache(maxsize=64)
def comparison_key(text: str) -> str:
    """Return a line without its width, case and final punctuation. Equal keys mean the same line."""
    folded = normalise(text)
    end = len(folded)
    while end and (folded[end - 1] in " ~" or unicodedata.category(folded[end - 1]).startswith("P")):
        end -= 1
    key = folded[:end] or folded
    # Spaces carry no meaning in Japanese, and tokenisers add them freely.
    return key if key.isascii() else _SPACE_BESIDE_WIDE.sub("", key)


def is_no_response(text: str | None) -> bool:
    """Whether a whole field says "no response": nothing, an x or one of its look-alikes."""
    if text is None:
        return True
    # Most texts are told by their first character.
    if (folded := normalise(text).lstrip(_OPENERS + " ")) and folded[0] not in _INITIALS:
        return False
    key = comparison_key(text).lstrip(_OPENERS)
    return not normalise(text) or key in _CROSSES or key in _NO_RESPONSE_WORDS


def is_storable(text: str) -> bool:
    """Whether a database can store a text. JSON can carry a NUL or half a surrogate pair, which it cannot."""
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)

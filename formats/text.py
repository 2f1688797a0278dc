"""Normalised forms of text. They are for comparing only: what people wrote is stored and exported as it came."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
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
# These become the button's null when a worker submits them. Were they read as `_NO_RESPONSE_WORDS` are, answers that
# are already stored would lose their rows. None is a word for "nothing" or "no", which people really say.
_TYPED_NO_RESPONSE = frozenset(
    {
        *("keine antwort", "keine reaktion"),
        *("sin respuesta", "ninguna respuesta"),
        *("aucune réponse", "sans réponse"),
        *("无回应", "不回应", "无回答", "不作答"),
        *("응답 없음", "응답없음", "무응답"),
        *("بلا رد", "بدون رد", "لا رد"),
    }
)
_TYPED_NO_ACTION = _TYPED_NO_RESPONSE | {
    *("nichts", "nichts tun", "keine handlung"),
    *("no hacer nada", "no hago nada", "ninguna acción"),
    *("rien", "ne rien faire", "je ne fais rien", "aucune action"),
    *("无", "无动作", "什么都不做", "什么也不做"),
    *("없음", "행동 없음", "아무것도 안 함", "아무것도 하지 않음"),
    *("لا شيء", "لاشيء", "لا أفعل شيئا", "لا أفعل شيئًا", "لا أفعل شيئاً"),
}
_OPENERS = "\"'“‘「『(["

MASK = "█"
# In columns, of which a Japanese character takes two. A narrower passage could be part of any text.
_LEAST_TELLING_WIDTH = 8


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
    return key_of_normalised(normalise(text))


def key_of_normalised(folded: str) -> str:
    """Return the `comparison_key` of a text that is already normalised."""
    # The commonest marks go first, which spares them the loop.
    end = len(folded.rstrip(".?!。"))
    while end and (folded[end - 1] in " ~" or unicodedata.category(folded[end - 1]).startswith("P")):
        end -= 1
    key = folded[:end] or folded
    # Spaces carry no meaning in Japanese, and tokenisers add them freely.
    return key if key.isascii() or " " not in key else _SPACE_BESIDE_WIDE.sub("", key)


def is_no_response(text: str | None) -> bool:
    """Whether a whole field says "no response": nothing, an x or one of its look-alikes."""
    if text is None:
        return True
    # Most texts are told by their first character.
    if (folded := normalise(text).lstrip(_OPENERS + " ")) and folded[0] not in _INITIALS:
        return False
    key = comparison_key(text).lstrip(_OPENERS)
    return not normalise(text) or key in _CROSSES or key in _NO_RESPONSE_WORDS


def is_typed_no_response(text: str, is_action: bool) -> bool:
    """Whether a whole field says "no response" in German, Spanish, French, Chinese, Korean or Arabic.

    A question or an exclamation, such as "Keine Antwort?", is speech.
    """
    return normalise(text).rstrip(".。 ") in (_TYPED_NO_ACTION if is_action else _TYPED_NO_RESPONSE)


def is_storable(text: str) -> bool:
    """Whether a database can store a text. JSON can carry a NUL or half a surrogate pair, which it cannot."""
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)


def squeeze(text: str) -> str:
    """Fold width and case, and drop all spacing. A text squeezes to what its characters do, one by one."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
    return "".join(text.casefold().split())


def is_short(passage: str) -> bool:
    squeezed = unicodedata.normalize("NFC", squeeze(passage))
    return len(squeezed) + sum(map(_is_wide, squeezed)) < _LEAST_TELLING_WIDTH


class Passages:
    """Finds and masks passages in any case, width and spacing. A short one is not found within a word or a number."""

    def __init__(self, passages: Iterable[str]) -> None:
        self._is_short = {squeeze(passage): is_short(passage) for passage in passages if squeeze(passage)}

    def are_in(self, text: str) -> bool:
        squeezed = squeeze(text)
        return any(passage in squeezed and any(self._spans(passage, text)) for passage in self._is_short)

    def masked(self, text: str) -> str:
        """Return the text with each passage blacked out. It keeps its length, so offsets into it stay true."""
        for passage in self._is_short:
            if passage in squeeze(text):
                text = mask_spans(text, list(self._spans(passage, text)))
        return text

    def _spans(self, passage: str, text: str) -> Iterator[tuple[int, int]]:
        pieces = [squeeze(character) for character in text]
        origins = [at for at, piece in enumerate(pieces) for _ in piece]
        for match in re.finditer(f"(?={re.escape(passage)})", "".join(pieces)):
            start, end = origins[match.start()], origins[match.start() + len(passage) - 1] + 1
            is_whole = squeeze(text[start:end]) == passage and not (_joins(text, start) or _joins(text, end))
            if is_whole or not self._is_short[passage]:
                yield start, end


def mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    for start, end in spans:
        text = text[:start] + MASK * (end - start) + text[end:]
    return text


def _joins(text: str, at: int) -> bool:
    """Whether the characters on both sides of an offset are of one word or one number."""
    if not 0 < at < len(text):
        return False
    pair = text[at - 1 : at + 1]
    return pair.isdecimal() or (pair.isalpha() and not any(map(_is_wide, unicodedata.normalize("NFKC", pair))))


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"

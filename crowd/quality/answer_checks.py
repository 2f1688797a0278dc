"""Checking one answer for repetition, copying, pasting and the wrong language, in scripts with or without spaces."""

import hashlib
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from babel.core import get_global

from crowd.quality.signal_parameters import Marks
from formats.text import normalise

# How many of the worker's own answers are looked back on.
LOOK_BACK = 20
# A text that this many workers have written is a stock phrase, and no more of its writers are remembered.
STOCK_WRITERS = 4
# Lengths in words, from which a match is unlikely to be chance.
ECHO_WORDS = 2
SAME_ITEM_WORDS = 2
OTHER_ITEM_WORDS = 4
STOCK_WORDS = 8
# Marks on a picture are fractions of its sides.
SAME_NUMBER = 0.02


# Thai, Lao, Myanmar, Khmer, kana and Han. Each of their characters stands for half a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_HALF_WORD = re.compile(f"[{_UNSPACED}]")
_DIGIT = re.compile("[0-9]")

# For a script's code, how the Unicode names of its letters begin.
_LETTERS = {
    "Arab": ("ARABIC",),
    "Armn": ("ARMENIAN",),
    "Beng": ("BENGALI",),
    "Cyrl": ("CYRILLIC",),
    "Deva": ("DEVANAGARI",),
    "Geor": ("GEORGIAN",),
    "Grek": ("GREEK",),
    "Hans": ("CJK",),
    "Hant": ("CJK",),
    "Hebr": ("HEBREW",),
    "Jpan": ("HIRAGANA", "KATAKANA", "CJK"),
    "Kore": ("HANGUL",),
    "Latn": ("LATIN",),
    "Taml": ("TAMIL",),
    "Thai": ("THAI",),
}

_COMMON_WORDS = {
    "de": "der die das und ist ich du nicht ein eine einen zu mit den dem es sie wir auf für was wie sehr ja bitte in "
    "so an mir dir auch aber hier",
    "en": "the a an and is are i you it to of in on at that this what with for my your me we do not so no yes have be "
    "can will here there was he she they s t",
    "es": "el la los las un una y es está que qué de del en no sí por para con mi tu me te se lo muy a al yo pero "
    "gracias esto aquí",
    "fr": "le la les un une et est je tu vous il elle de des du que ne pas ce c en pour avec mon très oui a à on me "
    "te se l d j merci",
    "id": "yang dan ini itu saya aku kamu tidak di ke dari dengan untuk ada apa sangat ya bisa akan sudah",
    "it": "il lo la le gli un una e è che di del della in non sì per con mi ti si molto a io ma questo grazie sono i",
    "nl": "de het een en is ik je jij niet van dat die dit op met voor wat zijn we ja in er ook maar heel me",
    "pt": "o a os as um uma e é está que de do da em no na não sim por para com meu você eu muito me se mas isso",
}
_WORDS = {language: frozenset(words.split()) for language, words in _COMMON_WORDS.items()}
_ANY_LANGUAGES_WORDS = frozenset[str]().union(*_WORDS.values())

# "OK" and a brand's name are at home in any language.
MIN_LETTERS = 6
MIN_WIDE_LETTERS = 3
# Japanese of this length has kana.
MIN_HAN_WITHOUT_KANA = 6


Pairs = frozenset[tuple[str, str]]


class TokenizedText(NamedTuple):
    tokens: tuple[str, ...]
    words: float
    # The pairs of neighbouring tokens leave out numbers, so that a counter does not make a line new.
    pairs: Pairs

    def resembles_any(self, others: Iterable[Pairs]) -> bool:
        """Return whether the text with any of these pairs is the same as this one but for a word or an ending."""
        own = self.pairs
        return any(2 * len(own & other) >= 0.7 * (len(own) + len(other)) for other in others)

    def share_within(self, other: "TokenizedText") -> float:
        inner = [pair for pair in self.pairs if all(pair)] or self.pairs
        return sum(pair in other.pairs for pair in inner) / len(inner)

    def digest(self, scope: object) -> int:
        return int.from_bytes(hashlib.blake2b(f"{scope}:{self.tokens}".encode(), digest_size=8).digest(), signed=True)


class _SpacingTable(dict[int, int]):
    """A table for `str.translate` that makes a space of all but letters, marks and numbers. It fills as it is used."""

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, code if unicodedata.category(chr(code))[0] in "LMN" else ord(" "))


_SPACING = _SpacingTable()
_ASCII_SPACING = bytes(_SPACING[code] for code in range(256)).lower()


def _split(text: str) -> tuple[list[str], float, Pairs]:
    """Return a text's tokens, its length in words and its pairs."""
    if text.isascii():
        # The same, four times as fast.
        letters = text.encode().translate(_ASCII_SPACING).decode()
        tokens, half_words = letters.split(), 0
    else:
        letters = normalise(text).translate(_SPACING)
        tokens, half_words = _TOKEN.findall(letters), len(_HALF_WORD.findall(letters))
    tokens = unnumbered = tokens or [normalise(text)]
    if _DIGIT.search(letters):
        unnumbered = [word for token in tokens if (word := token.strip("0123456789"))] or tokens
    return tokens, len(tokens) - half_words / 2, frozenset(pairwise(["", *unnumbered, ""]))


@lru_cache(maxsize=4096)
def tokenize(text: str) -> TokenizedText:
    tokens, words, pairs = _split(text)
    return TokenizedText(tuple(tokens), words, pairs)


@cache
def _script_of(language: str) -> str:
    base, *subtags = language.split("-")
    likely = get_global("likely_subtags").get(base, "").split("_")[1:]
    return next((tag.title() for tag in (*subtags, *likely) if len(tag) == 4), "")


def is_foreign(text: TokenizedText, language: str) -> bool | None:
    """Return whether the text is in another language, by its script and commonest words. None means unknown."""
    script = _script_of(language)
    if script not in _LETTERS:
        return None
    letters = list(filter(str.isalpha, "".join(text.tokens)))
    if not any(unicodedata.name(one, "").startswith(_LETTERS[script]) for one in letters):
        wide = sum(unicodedata.east_asian_width(one) == "W" for one in letters)
        return len(letters) >= MIN_LETTERS or wide >= MIN_WIDE_LETTERS
    if script == "Jpan":
        is_han = all(unicodedata.name(one, "").startswith("CJK") for one in letters)
        return is_han and len(letters) >= MIN_HAN_WITHOUT_KANA
    if own := _WORDS.get(language.partition("-")[0]):
        common = _ANY_LANGUAGES_WORDS.intersection(text.tokens)
        enough = len(common & own) + 2
        return len(common) >= enough and any(len(common & words) >= enough for words in _WORDS.values())
    return False


class AnswerContent(NamedTuple):
    worker: int
    item: int
    kind: str
    # The kind's own text fields that it was asked for; None is "no response".
    texts: Mapping[str, str | None]
    # The kind's other fields. Added questions are in neither, since honest answers to them repeat and agree.
    data: Mapping[str, Any] = {}
    prompts: Sequence[str] = ()
    typed: int | None = None
    pasted: int | None = None
    has_added_text: bool = False


class _EarlierAnswer(NamedTuple):
    kind: str
    # Of each field that has a text.
    pairs: Mapping[str, Pairs]
    data: Mapping[str, Any]


class PhraseAuthor(NamedTuple):
    worker: int
    item: int


class CheckedAnswer(NamedTuple):
    marks: Marks
    copied_from: int | None = None
    # The hash under which the checker remembers this answer, if it does.
    phrase: int | None = None


class AnswerChecker:
    """A checker of a project's answers, in the order given. To resume, `remember` some and fill `writers` first."""

    def __init__(self, project: int, language: str) -> None:
        self.project, self.language = project, language
        self._recent: dict[int, deque[_EarlierAnswer]] = defaultdict(lambda: deque(maxlen=LOOK_BACK))
        self.writers: dict[int, list[PhraseAuthor]] = defaultdict(list)

    def remember(self, worker: int, kind: str, texts: Mapping[str, str | None], data: Mapping[str, Any]) -> None:
        """Note an answer as a worker's latest, for their next ones to be compared with."""
        pairs = {name: _split(text)[2] for name, text in texts.items() if text}
        self._recent[worker].append(_EarlierAnswer(kind, pairs, data))

    def forget(self, worker: int) -> None:
        del self._recent[worker]

    def phrase_of(self, answer: AnswerContent) -> int | None:
        longest = _longest_text(answer)
        return longest.digest(self.project) if longest and longest.words >= SAME_ITEM_WORDS else None

    def read(self, answer: AnswerContent) -> CheckedAnswer:
        earlier = [one for one in self._recent[answer.worker] if one.kind == answer.kind]
        self.remember(answer.worker, answer.kind, answer.texts, answer.data)
        if not answer.texts:
            # Filter hits count only against an answer that is known to have text.
            marks = {"empty": False} if answer.has_added_text else {}
            if earlier and answer.data:
                marks["repeated"] = any(_same_data(answer.data, one.data) for one in earlier)
            return CheckedAnswer(marks)
        marks = dict(_field_marks(answer, earlier))
        if marks["empty"]:
            return CheckedAnswer(marks)
        marks |= _text_marks(answer, self.language)
        copied_from, phrase = self._find_source(answer)
        return CheckedAnswer(marks | {"copied": copied_from is not None}, copied_from, phrase)

    def _find_source(self, answer: AnswerContent) -> tuple[int | None, int | None]:
        """Return the worker who wrote this text first, if it seems copied, and its hash, if it is remembered."""
        phrase, longest = self.phrase_of(answer), _longest_text(answer)
        if phrase is None or longest is None:
            return None, None
        writers = self.writers[phrase]
        if any(one.worker == answer.worker for one in writers):
            # Saying it again is repetition.
            return None, None
        elsewhere = sum(one.item != answer.item for one in writers)
        if longest.words >= (STOCK_WORDS if len(writers) >= STOCK_WRITERS else OTHER_ITEM_WORDS):
            sources = list(writers)
        else:
            sources = [one for one in writers if one.item == answer.item and elsewhere < STOCK_WRITERS - 1]
        copied_from = sources[0].worker if sources else None
        if len(writers) >= STOCK_WRITERS:
            return copied_from, None
        writers.append(PhraseAuthor(answer.worker, answer.item))
        return copied_from, phrase


def _longest_text(answer: AnswerContent) -> TokenizedText | None:
    return max((tokenize(text) for text in answer.texts.values() if text), key=lambda one: one.words, default=None)


def _field_marks(answer: AnswerContent, earlier: Sequence[_EarlierAnswer]) -> Iterator[tuple[str, bool]]:
    yield "empty", not any(answer.texts.values())
    for name, text in answer.texts.items():
        several = len(answer.texts) > 1
        if several:
            yield f"declined:{name}", not text
        if text and (before := [one.pairs[name] for one in earlier if name in one.pairs]):
            yield f"repeated:{name}" if several else "repeated", tokenize(text).resembles_any(before)


def _text_marks(answer: AnswerContent, language: str) -> Iterator[tuple[str, bool]]:
    texts = [text for text in answer.texts.values() if text]
    tokenized = [tokenize(text) for text in texts]
    if answer.prompts:
        yield "echoed", any(_echoes(one, tokenize(prompt)) for one in tokenized for prompt in answer.prompts)
    foreign = [is_foreign(one, language) for one in tokenized]
    if None not in foreign:
        yield "foreign", any(foreign)
    if answer.typed is not None and answer.pasted is not None:
        half = sum(map(len, texts)) / 2
        yield "pasted", answer.typed < half <= answer.typed + answer.pasted
        yield "untyped", answer.typed + answer.pasted < half


def _echoes(text: TokenizedText, prompt: TokenizedText) -> bool:
    if text.pairs.isdisjoint(prompt.pairs):
        return False
    if text.resembles_any([prompt.pairs]):
        return True
    return any(a.words >= ECHO_WORDS and a.share_within(b) >= 0.9 for a, b in ((text, prompt), (prompt, text)))


def _same_data(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same_data(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_data, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return abs(one - other) <= SAME_NUMBER
    return bool(one == other)

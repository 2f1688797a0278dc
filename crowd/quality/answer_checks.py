"""Checking one answer for repetition, copying, pasting and the wrong language, in scripts with or without spaces."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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

# "OK" and a brand's name are at home in any language.
MIN_LETTERS = 6
MIN_WIDE_LETTERS = 3
# Japanese of this length has kana.
MIN_HAN_WITHOUT_KANA = 6


Pairs = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class TokenizedText:
    tokens: tuple[str, ...]
    words: float
    # The pairs of neighbouring tokens leave out numbers, so that a counter does not make a line new.
    pairs: Pairs

    def resembles(self, other: "TokenizedText") -> bool:
        """Return whether the two texts are the same but for a word or an ending."""
        return 2 * len(self.pairs & other.pairs) >= 0.7 * (len(self.pairs) + len(other.pairs))

    def share_within(self, other: "TokenizedText") -> float:
        inner = [pair for pair in self.pairs if all(pair)] or self.pairs
        return sum(pair in other.pairs for pair in inner) / len(inner)

    def digest(self, scope: object) -> int:
        return int.from_bytes(hashlib.blake2b(f"{scope}:{self.tokens}".encode(), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=4096)
def tokenize(text: str) -> TokenizedText:
    folded = normalise(text)
    letters = "".join(one if unicodedata.category(one)[0] in "LMN" else " " for one in folded)
    tokens = _TOKEN.findall(letters) or [folded]
    unnumbered = [word for token in tokens if (word := token.strip("0123456789"))] or tokens
    words = len(tokens) - len(_HALF_WORD.findall(letters)) / 2
    return TokenizedText(tuple(tokens), words, frozenset(pairwise(["", *unnumbered, ""])))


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
    letters = [one for token in text.tokens for one in token if one.isalpha()]
    names = [unicodedata.name(one, "") for one in letters]
    if not any(name.startswith(_LETTERS[script]) for name in names):
        wide = sum(unicodedata.east_asian_width(one) == "W" for one in letters)
        return len(letters) >= MIN_LETTERS or wide >= MIN_WIDE_LETTERS
    if script == "Jpan":
        return len(names) >= MIN_HAN_WITHOUT_KANA and all(name.startswith("CJK") for name in names)
    if own := _WORDS.get(language.partition("-")[0]):
        tokens = set(text.tokens)
        return max(len(tokens & words) for words in _WORDS.values()) >= len(tokens & own) + 2
    return False


@dataclass(frozen=True, slots=True)
class AnswerContent:
    worker: int
    item: int
    kind: str
    # The kind's own text fields that it was asked for; None is "no response".
    texts: Mapping[str, str | None]
    # The kind's other fields. Added questions are in neither, since honest answers to them repeat and agree.
    data: Mapping[str, Any] = field(default_factory=dict)
    prompts: Sequence[str] = ()
    typed: int | None = None
    pasted: int | None = None
    has_added_text: bool = False


class PhraseAuthor(NamedTuple):
    worker: int
    item: int


class CheckedAnswer(NamedTuple):
    marks: Marks
    copied_from: int | None = None
    # The hash under which the checker remembers this answer, if it does.
    phrase: int | None = None


class AnswerChecker:
    """A checker of a project's answers, in the order given. To resume, fill `recent` and `writers` first."""

    def __init__(self, project: int, language: str) -> None:
        self.project, self.language = project, language
        self.recent: dict[int, list[AnswerContent]] = defaultdict(list)
        self.writers: dict[int, list[PhraseAuthor]] = defaultdict(list)

    def phrase_of(self, answer: AnswerContent) -> int | None:
        longest = _longest_text(answer)
        return longest.digest(self.project) if longest and longest.words >= SAME_ITEM_WORDS else None

    def read(self, answer: AnswerContent) -> CheckedAnswer:
        recent = self.recent[answer.worker]
        earlier = [one for one in recent if one.kind == answer.kind]
        recent[:] = [*recent, answer][-LOOK_BACK:]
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


def _field_marks(answer: AnswerContent, earlier: Sequence[AnswerContent]) -> Iterator[tuple[str, bool]]:
    yield "empty", not any(answer.texts.values())
    for name, text in answer.texts.items():
        several = len(answer.texts) > 1
        if several:
            yield f"declined:{name}", not text
        before = [previous for one in earlier if (previous := one.texts.get(name))]
        if text and before:
            repeated = any(tokenize(text).resembles(tokenize(previous)) for previous in before)
            yield f"repeated:{name}" if several else "repeated", repeated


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
    if text.resembles(prompt):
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

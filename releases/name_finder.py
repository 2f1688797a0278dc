"""Finding people's names and ids in text, without taking ordinary words for them.

The less a name could be anything else, the more freely it is matched.
The table in docs/reference/exports.md gives the rules.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files

from formats.text import normalise
from formats.words import UNSPACED, token_pattern

Words = tuple[str, ...]

_MOST_PARTS = 8
_UNSPACED = re.compile(f"[{UNSPACED}]")
_HAN_OR_HANGUL = re.compile("[\u3005\u3400-\u9fff\uf900-\ufaff\uac00-\ud7a3\U00020000-\U0003134f]")
_HONORIFIC = re.compile(r" ?(?:さん|くん|君|ちゃん|さま|様|氏|先生|小姐|女士|씨|님)")
_INTRODUCTION = re.compile(r" ?(?:です|と申します|といいます|と言います|입니다)")
# Everyday words that end as if they were a name with its honorific.
_LIKE_A_NAME = re.compile(
    "たくさん|みなさん|[皆奥]さん|赤ちゃん|[王神皆]様|お(?:[母父兄姉客嬢]|かあ|とう|にい|ねえ|じい?|ばあ?)(?:さん|ちゃん|さま|様)"
)
# What Deixis calls a worker who gave no name, and what admins type for the same purpose.
_LABEL = re.compile(r"(?:\w+ )?worker \d+", re.IGNORECASE)
_ID_SIGN = re.compile(r"[\d@_]")
_SYMBOL = re.compile(r"[<>=\\\[\]{}|%$#]")
_ID = re.compile(r"[\w.@+-]+")


class MatchRule(Enum):
    ANYWHERE = auto()
    # With its own punctuation, so that non_verbal is not "non-verbal".
    LITERALLY = auto()
    CAPITALISED = auto()
    CAPITALISED_WITHIN_A_SENTENCE = auto()
    BEFORE_AN_HONORIFIC = auto()
    BEFORE_AN_INTRODUCTION = auto()


@dataclass(frozen=True, slots=True)
class NameForm:
    """One way in which a name may be written."""

    words: Words
    match: MatchRule
    literal: str = ""
    # A full name or an id. Otherwise it counts only in text that a fellow worker wrote.
    is_full: bool = True
    only_in_own_text: bool = False


@dataclass(frozen=True, slots=True)
class Mention:
    start: int
    end: int
    owner: int
    form: NameForm


class NameFinder:
    """Finds names in a text, with work that does not grow with the number of names."""

    def __init__(self, names: Iterable[tuple[int, str]]) -> None:
        """Index names and marketplace ids, each given with the id of its worker."""
        self._forms: dict[Words, list[tuple[int, NameForm]]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for owner, name in names:
            for form in set(name_forms(name)):
                self._forms[form.words].append((owner, form))
                self._lengths[form.words[0]].add(len(form.words))
        self.has_names = bool(self._forms)

    def mentions(self, text: str) -> Iterator[Mention]:
        if not self.has_names:
            return
        words = folded_words(text)
        if self._lengths.keys().isdisjoint(words):
            return
        tokens = list(token_pattern().finditer(text))
        for at, word in enumerate(words):
            for length in (one for one in self._lengths.get(word, ()) if at + one <= len(words)):
                for owner, form in self._forms.get(words[at : at + length], ()):
                    if _fits(form, text, tokens[at : at + length]):
                        yield Mention(tokens[at].start(), tokens[at + length - 1].end(), owner, form)


def folded_words(text: str) -> Words:
    """Return the text's words without case, width or accents. In scripts without spaces, each character is one."""
    return tuple(map(_fold, token_pattern().findall(text)))


def name_forms(name: str) -> Iterator[NameForm]:
    """Yield the ways in which a name may be written. It may be all that a worker typed, such as "Ana
    <ana@example.org>".
    """
    if _LABEL.fullmatch(name):
        return
    chunks = [chunk.strip("<>()[],;:") for chunk in re.split(r"[\s/]+", unicodedata.normalize("NFKC", name))]
    ids = [chunk for chunk in chunks if _ID_SIGN.search(chunk)]
    for one in [name, *ids] if ids else []:
        if len(literal := _trimmed(one)) >= 6:
            yield NameForm(folded_words(one), MatchRule.LITERALLY, literal, is_full=bool(_ID.fullmatch(literal)))
    parts = [words for chunk in chunks if chunk not in ids and (words := folded_words(chunk))][:_MOST_PARTS]
    # "Player 12" is a label, not someone called Player.
    if not parts or (len(parts) == 1 and any(map(str.isdecimal, ids))):
        return
    forms = _unspaced_forms(parts) if _UNSPACED.match(parts[0][0]) else _spaced_forms(parts)
    # Words among symbols may be anything that was pasted into the box for a name.
    is_plain = not any(_SYMBOL.search(chunk) for chunk in chunks)
    yield from (form if is_plain else replace(form, is_full=False) for form in forms)


def _spaced_forms(parts: list[Words]) -> Iterator[NameForm]:
    if len(parts) > 1:
        for words in _orders(parts):
            is_ordinary = all(word in _ordinary_words() or len(word) == 1 for word in words)
            yield NameForm(words, MatchRule.CAPITALISED if is_ordinary else MatchRule.ANYWHERE)
            if not is_ordinary and len(joined := "".join(words)) >= 8:
                yield NameForm((joined,), MatchRule.ANYWHERE)
    # Many people share a first name, so a part of a full name tells only of its own writer.
    for words in (part for part in parts if len("".join(part)) >= 3):
        is_ordinary = all(word in _ordinary_words() for word in words)
        match = MatchRule.CAPITALISED_WITHIN_A_SENTENCE if is_ordinary else MatchRule.CAPITALISED
        yield NameForm(words, match, is_full=False, only_in_own_text=len(parts) > 1)
        if not is_ordinary:
            yield NameForm(words, MatchRule.ANYWHERE, is_full=False, only_in_own_text=True)


def _unspaced_forms(parts: list[Words]) -> Iterator[NameForm]:
    whole = sum(parts, ())
    if len(whole) >= 3 and (len(parts) > 1 or _HAN_OR_HANGUL.match(whole[0])):
        # Where a name has no space, its family name may be of any of these lengths.
        divisions = [parts] if len(parts) > 1 else [[whole[:at], whole[at:]] for at in (1, 2, 3) if whole[at:]]
        yield from (NameForm(words, MatchRule.ANYWHERE) for division in divisions for words in _orders(division))
        own = parts if len(parts) > 1 else [whole[:2]]
        yield from (form for words in own for form in _own_forms(words))
    else:
        yield NameForm(whole, MatchRule.BEFORE_AN_HONORIFIC, is_full=False)
        yield from _own_forms(whole)


def _own_forms(words: Words) -> Iterator[NameForm]:
    """Yield the ways in which a short name counts in its owner's answers. One character or a few kana are words too."""
    is_telling = len(words) >= (2 if _HAN_OR_HANGUL.match(words[0]) else 4)
    for match in (
        [MatchRule.ANYWHERE] if is_telling else [MatchRule.BEFORE_AN_HONORIFIC, MatchRule.BEFORE_AN_INTRODUCTION]
    ):
        yield NameForm(words, match, is_full=False, only_in_own_text=True)


def _orders(parts: list[Words]) -> set[Words]:
    """Return a full name as given, with either end's name at the other end, and without its middle names."""
    first, *middle, last = parts
    orders = [parts, parts[::-1], [last, first, *middle], [*middle, last, first], [first, last], [last, first]]
    # The first two may be the whole name, before a town or a second family name.
    return {sum(order, ()) for order in (*orders, parts[:2])}


def _fits(form: NameForm, text: str, tokens: list[re.Match[str]]) -> bool:
    start, end = tokens[0].start(), tokens[-1].end()
    match form.match:
        case MatchRule.ANYWHERE:
            return True
        case MatchRule.LITERALLY:
            return normalise(text[start:end]) == form.literal
        case MatchRule.BEFORE_AN_HONORIFIC:
            is_everyday = any(word.start() <= start and end < word.end() for word in _LIKE_A_NAME.finditer(text))
            return bool(_HONORIFIC.match(text, end)) and not is_everyday
        case MatchRule.BEFORE_AN_INTRODUCTION:
            return bool(_INTRODUCTION.match(text, end))
        case MatchRule.CAPITALISED:
            return all(token[0][0].isupper() for token in tokens)
        case MatchRule.CAPITALISED_WITHIN_A_SENTENCE:
            before = text[:start].rstrip(" ")[-1:]
            return tokens[0][0].istitle() and (before.isalnum() or before == ",")


def _trimmed(text: str) -> str:
    """Return normalised text from its first word to its last."""
    tokens = list(token_pattern().finditer(text))
    return normalise(text[tokens[0].start() : tokens[-1].end()]) if tokens else ""


@lru_cache(maxsize=20_000)
def _fold(word: str) -> str:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", unaccented)


@cache
def _ordinary_words() -> frozenset[str]:
    lines = files("releases").joinpath("data/ordinary_words.txt").read_text().splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())

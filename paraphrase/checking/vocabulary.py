"""Splitting text into tokens, and the words for each value: ours in vocabulary.toml, and a dialog's products'."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from formats.simmc.catalogue import plain_type

_NUMBER = r"\d{1,3}(?:,\d{3}){1,4}(?!\d)(?:\.\d+)?|\d{1,15}(?:\.\d+|,\d\d?(?![\d,]))?"
# One token, so that "A$150" differs from "a $150 hat".
_DOLLAR_SIGN = r"(?:us|au?|ca?|hk|mx|nt|nz|r|sg?)\$"
_TOKEN = re.compile(rf"{_NUMBER}|{_DOLLAR_SIGN}|[a-zà-öø-ɏ]+(?:'[a-z]+)?|[^\s\-‐‑\u200b-\u200f\ufeff]")


class Token(NamedTuple):
    text: str
    start: int
    end: int


def tokenise(text: str) -> list[Token]:
    # It is folded a character at a time, so that places hold in the original.
    folded = text.lower() if text.isascii() else "".join(map(_folded, text))
    return [Token(match[0], *match.span()) for match in _TOKEN.finditer(folded)]


def phrase_of(text: str) -> tuple[str, ...]:
    return tuple(token.text for token in tokenise(text))


def _folded(character: str) -> str:
    plain = "'" if character == "’" else unicodedata.normalize("NFKC", character).lower()
    return plain if len(plain) == 1 else character


Phrase = tuple[str, ...]
Product = Mapping[str, Any]

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_GROUP_OF = {name: group for group, types in _FILE["type"].items() for name in types}
_BUILT_IN = {
    "type": {name: words for types in _FILE["type"].values() for name, words in types.items()},
    **{kind: _FILE[kind] for kind in ("color", "pattern", "size")},
}

CUES: dict[str, frozenset[str]] = {name: frozenset(words) for name, words in _FILE["cues"].items()}
TIME_WORDS: dict[str, list[str]] = {name: [*words, name] for name, words in _FILE["when"].items()}


def _by_phrase(table: Mapping[str, Iterable[str]]) -> dict[Phrase, frozenset[str]]:
    """Turn a table of the words for each name into one of the names that each phrase can mean."""
    names: dict[Phrase, frozenset[str]] = {}
    for name, words in table.items():
        for phrase in map(phrase_of, words):
            names[phrase] = names.get(phrase, frozenset()) | {name}
    return names


CURRENCIES = _by_phrase({code: [code, *words] for code, words in _FILE["currency"].items()})
CENTS = _by_phrase(_FILE["cents"])
HEDGES_BEFORE, HEDGES_AFTER = (
    {phrase_of(word): side for side, words in _FILE["hedges"][place].items() for word in words}
    for place in ("before", "after")
)


class Vocabulary:
    def __init__(self, products: Iterable[Product] = (), nouns: Mapping[str, str] | None = None) -> None:
        # For each phrase, by kind, the values that it can mean.
        self.phrases: dict[Phrase, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.longest = 1
        self._nouns = {plain_type(name): noun for name, noun in (nouns or {}).items()}
        for kind, values in _BUILT_IN.items():
            for value, words in values.items():
                for word in (value, *words):
                    self._add(kind, value, word)
        for name, noun in (nouns or {}).items():
            self._add("type", plain_type(name), noun)
        for product in products:
            for kind in (*_BUILT_IN, "brand"):
                self.learn(kind, product.get(kind))

    def learn(self, kind: str, value: object) -> None:
        if not isinstance(value, str) or not phrase_of(value):
            return
        if kind == "brand":
            for spelling in (value, value.replace("&", "and")):
                self._add(kind, value, spelling)
        elif kind == "type":
            for name in value.split(","):
                self._add(kind, plain_type(name), plain_type(name), unless_known=True)
        elif not self.meanings(kind, value) and not value.replace(".", "").isdecimal():
            for name in value.split(","):
                self._add(kind, name.strip(), name)

    def noun_for(self, type_name: str) -> str:
        """Return the word by which the dialog's turns call a type."""
        return self._nouns.get(type_name, type_name)

    def meanings(self, kind: str, value: object) -> list[frozenset[str]]:
        """Return a catalogue's value in our terms. "red, white" has two parts; "maroon" has one, red or purple."""
        if kind == "type":
            names = [plain_type(name) for name in str(value).split(",")]
            known = (self.phrases.get(phrase_of(name), {}).get(kind, ()) for name in names if name not in _GROUP_OF)
            return [frozenset(names).union(*known)]
        words = phrase_of(str(value))
        if whole := self.phrases.get(words, {}).get(kind):
            return [frozenset(whole)]
        parts = [phrase_of(part) for part in str(value).split(",")]
        pieces = [piece for part in parts for piece in ([part] if part in self.phrases else zip(part, strict=True))]
        return [frozenset(found) for piece in pieces if (found := self.phrases.get(piece, {}).get(kind))]

    def _add(self, kind: str, value: str, word: str, unless_known: bool = False) -> None:
        phrase = phrase_of(word)
        if not phrase or (unless_known and kind in self.phrases.get(phrase, {})):
            return
        *first, last = phrase
        endings = (last, f"{last}s", f"{last}es", f"{last.removesuffix('y')}ies") if kind == "type" else (last,)
        for ending in endings:
            self.phrases[(*first, ending)][kind].add(value)
        self.longest = max(self.longest, len(phrase))


def groups_of(types: Iterable[str]) -> set[str]:
    return {_GROUP_OF.get(name, "own") for name in types}

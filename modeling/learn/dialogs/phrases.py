"""Finding the phrases in which a turn describes objects, by the words of the objects' own descriptions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from modeling.learn.dialogs.scenes import Product

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[.,;:?!]")
_SPELLINGS = {
    r"\bgray": "grey",
    r"\b(t|tee)[- ]?shirt|\btees?\b": "tshirt",
    r"\btanktop": "tank top",
    r"'s\b": "",
    "&": " and ",
}
_JOINS, _STOPS = {",", "and", "with"}, set(".;?!")
_SHADES, _STAND_INS = {"light", "dark"}, {"one", "item", "pair", "pant", "thing"}
_RELATIONS = {
    "left": "left",
    "right": "right",
    "above": "above",
    "below": "below",
    "under": "below",
    "beside": "near",
    "next": "near",
}
_FILLERS = {"of", "to", "the", "that", "those", "this", "a", "pair"}


@lru_cache(maxsize=1 << 16)
def stemmed_words(text: str) -> tuple[str, ...]:
    text = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower().replace("’", "'")
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return tuple(map(_stem, _TOKEN.findall(text)))


def _stem(word: str) -> str:
    if word[0].isdecimal():
        return word.rstrip("0").rstrip(".") if "." in word else word
    word = re.sub(r"(?<=ss)es$|(?<=\w\w[^s])s$", "", word)
    return re.sub(r"(?<=\w{4})(ed|e)$", "", word)


def content_words(value: Any) -> frozenset[str]:
    if value is None:
        return frozenset()
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return frozenset(stemmed_words(text)) - _JOINS - _STOPS


class Appearance(NamedTuple):
    type: frozenset[str]
    color: frozenset[str]
    pattern: frozenset[str]

    @classmethod
    def of(cls, product: Product) -> "Appearance":
        return cls(*(content_words(product.get(name)) for name in cls._fields))


@dataclass
class ObjectPhrase:
    """A phrase such as "blue and white shirt", with the words up to the next one."""

    type: set[str] = field(default_factory=set)
    color: set[str] = field(default_factory=set)
    pattern: set[str] = field(default_factory=set)
    before: Sequence[str] = ()
    after: list[str] = field(default_factory=list)
    # How the phrase before it lies from it, if it serves only to place that one.
    anchors: str = ""

    def fit(self, appearance: Appearance) -> list[float]:
        """Return how well the phrase fits an appearance: an overall score, then its parts."""
        shared, named = len(self.color & appearance.color), self.type - _STAND_INS
        is_type, has_pattern = bool(named & appearance.type), bool(self.pattern & appearance.pattern)
        precision, recall = shared / max(len(self.color), 1), shared / max(len(appearance.color), 1)
        wrong = [
            bool(named) and not is_type,
            bool(self.color) and precision < 1,
            bool(self.pattern) and not has_pattern,
        ]
        score = is_type + precision + recall / 2 + has_pattern / 2 - sum(wrong) * 0.75
        return [score, is_type, precision, recall, has_pattern, *wrong]


def phrases_in(text: str, appearances: Iterable[Appearance]) -> list[ObjectPhrase]:
    types, colors, patterns = (
        frozenset[str]().union(*part) for part in zip(Appearance.of({}), *appearances, strict=True)
    )
    words, phrases, is_open = stemmed_words(text), list[ObjectPhrase](), False
    for place, word in enumerate(words):
        following = words[place + 1] if place + 1 < len(words) else ""
        is_color = word in colors and (word not in _SHADES or following in colors)
        is_head = word in types or (word in _STAND_INS and word != "pair")
        if is_color or is_head or word in patterns - _SHADES:
            if not is_open or (phrases[-1].type and not is_head):
                phrases.append(ObjectPhrase(before=words[max(place - 3, 0) : place], anchors=_relation(phrases)))
            if is_color:
                phrases[-1].color.add(word)
            elif is_head:
                phrases[-1].type.add(word)
            else:
                phrases[-1].pattern.add(word)
            is_open = True
        elif not (is_open and word in _JOINS | _SHADES and not phrases[-1].type and following in colors | _JOINS):
            is_open = False
            if phrases:
                phrases[-1].after.append(word)
    return phrases


def _relation(earlier: Sequence[ObjectPhrase]) -> str:
    between = earlier[-1].after if earlier else []
    telling = [word for word in between if word not in _FILLERS]
    if not telling or (telling[-1] in ("left", "right") and "of" not in between[between.index(telling[-1]) :]):
        return ""
    return next((relation for word, relation in _RELATIONS.items() if _stem(word) == telling[-1]), "")


def contains_any(words: Iterable[str], *wanted: str) -> bool:
    return not set(map(_stem, wanted)).isdisjoint(words)

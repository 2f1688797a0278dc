"""The noun phrases of a text: which colours go with which type, and which phrases only place another."""

from dataclasses import dataclass
from functools import cached_property

from paraphrase.checking.reading import Reading, Term
from paraphrase.checking.vocabulary import CUES

_BETWEEN_COLOURS = frozenset(["and", "&", ",", "/", "or", "light", "dark", "pale", "bright", "deep"])
_BREAKS = frozenset(
    [
        "on",
        "in",
        "at",
        "to",
        "of",
        "and",
        "or",
        "is",
        "are",
        "the",
        "a",
        "an",
        "with",
        "for",
        "but",
        "that",
        "by",
        "from",
    ]
)
_WORDS_BEFORE_A_NOUN = 3

# The kind and the meanings of each term of a phrase.
Description = tuple[tuple[str, frozenset[str]], ...]


@dataclass(frozen=True)
class NounPhrase:
    first: int
    end: int
    colours: tuple[Term, ...]
    # None for "the red one", and for a colour alone.
    type: Term | None
    is_landmark: bool
    patterns: tuple[Term, ...] = ()

    @cached_property
    def description(self) -> Description:
        """What it says, wherever it stands."""
        return tuple((term.kind, term.values) for term in (*self.colours, self.type, *self.patterns) if term)


def noun_phrases(reading: Reading) -> list[NounPhrase]:
    types = {term.first: term for term in reading.terms("type")}
    found, used = [], set()
    for colours in _colour_runs(reading):
        first, end = colours[0].first, colours[-1].end
        head = _head_after(reading, end, types)
        if head is None and reading.word(first - 1) == "in":
            head = next((term.first for term in types.values() if term.end == first - 1), None)
        noun = None if head is None else types.get(head)
        if head is not None and noun is None and reading.word(head) in CUES["fixtures"]:
            continue
        if head is not None:
            used.add(head)
            first, end = min(first, head), max(end, noun.end if noun else head + 1)
        found.append(_whole_phrase(reading, first, end, colours, noun))
    for noun in types.values():
        if noun.first not in used and noun.is_sure:
            found.append(_whole_phrase(reading, noun.first, noun.end, (), noun))
    return sorted(found, key=lambda phrase: phrase.first)


def _whole_phrase(reading: Reading, first: int, end: int, colours: tuple[Term, ...], noun: Term | None) -> NounPhrase:
    patterns = tuple(term for term in reading.terms("pattern") if first <= term.end <= end)
    first = min([first, *(term.first for term in patterns)])
    return NounPhrase(first, end, colours, noun, _is_landmark(reading, first), patterns)


def _colour_runs(reading: Reading) -> list[tuple[Term, ...]]:
    runs: list[list[Term]] = []
    for term in reading.terms("color"):
        if runs and _BETWEEN_COLOURS.issuperset(reading.words[runs[-1][-1].end : term.first]):
            runs[-1].append(term)
        else:
            runs.append([term])
    return [tuple(run) for run in runs]


def _head_after(reading: Reading, start: int, types: dict[int, Term]) -> int | None:
    for at in range(start, start + _WORDS_BEFORE_A_NOUN + 1):
        word = reading.word(at)
        if word == "pair" and reading.word(at + 1) == "of":
            return _head_after(reading, at + 2, types) or at
        if (at in types and (types[at].is_sure or at == start)) or word in CUES["stand_ins"] | CUES["fixtures"]:
            return at
        if not word.isalpha() or word in _BREAKS or word in CUES["landmark"]:
            return None
    return None


def _is_landmark(reading: Reading, first: int) -> bool:
    for at in range(first - 1, max(first - 6, -1), -1):
        word, before = reading.word(at), reading.word(at - 1)
        if word in CUES["landmark"] or f"{before} {word}" in CUES["landmark"]:
            return True
        if not word.isalnum() or (word in _BREAKS - {"the", "a", "an", "that"} and (before, word) != ("pair", "of")):
            return False
    return False

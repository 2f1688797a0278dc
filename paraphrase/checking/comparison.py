"""A paraphrase beside what it must keep: which of its phrases name which of the turn's objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from paraphrase.checking.facts import Fact
from paraphrase.checking.numbers import Number
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.phrases import Description, NounPhrase, noun_phrases
from paraphrase.checking.vocabulary import CUES, Product

_BEFORE_A_VALUE = (
    CUES["before_a_value"] | CUES["articles"] | CUES["stand_ins"] | CUES["money_near"] | CUES["rating_near"]
)
BLOCKING = ("empty", "leftover", "changed")


@dataclass(frozen=True)
class Requirements:
    """What one turn asks of its paraphrase."""

    # It is empty if there is none to compare with.
    template: str
    # What must be kept.
    facts: Sequence[Fact]
    # The products of the turn's objects.
    products: Mapping[int, Product]
    # What is true and may be said, though it need not be.
    labels: Sequence[Fact] = ()


@dataclass
class DescribedObject:
    types: set[str] = field(default_factory=set)
    colours: list[frozenset[str]] = field(default_factory=list)
    patterns: set[str] = field(default_factory=set)

    @property
    def appearance(self) -> tuple[frozenset[str], tuple[frozenset[str], ...]]:
        """The object's types and colours. Objects that share them get the same verdicts."""
        return frozenset(self.types), tuple(self.colours)

    def has_colour(self, values: frozenset[str]) -> bool:
        return any(values & colour for colour in self.colours)


class Comparison:
    def __init__(self, requirements: Requirements, parsed: ParsedText, english: bool) -> None:
        self.facts, self.products, self.labels = requirements.facts, requirements.products, requirements.labels
        self.parsed, self.english = parsed, english
        self.template = ParsedText(requirements.template, parsed.vocabulary)
        self.phrases = noun_phrases(parsed)
        self._named: dict[Description, list[int | None]] = {}
        self._places: dict[tuple[str, object], list[int]] = {}
        self.objects: dict[int | None, DescribedObject] = {}
        for one, product in requirements.products.items():
            for kind in ("type", "color", "pattern"):
                self._add_description(Fact(kind, product.get(kind), one))
        for fact in (*requirements.facts, *requirements.labels):
            self._add_description(fact)
        self.types = {name for described in self.objects.values() for name in described.types}
        self._replaced = self._replaced_by_pronouns()

    def facts_named(self, *names: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.name in names]

    def numbers_saying(self, fact: Fact) -> list[Number]:
        return [one for one in self.parsed.numbers if one.can_be(fact.unit) and one.equals(float(fact.value))]

    def places_of(self, fact: Fact) -> list[int]:
        """Return where the paraphrase says the fact's value."""
        key = (fact.name, fact.value)
        if key not in self._places:
            if fact.is_numeric or (fact.name == "size" and fact.value.replace(".", "", 1).isdecimal()):
                self._places[key] = [number.first for number in self.numbers_saying(fact)]
            else:
                meant = frozenset[str]().union(*self.parsed.vocabulary.meanings(fact.name, fact.value))
                self._places[key] = [term.first for term in self.parsed.terms(fact.name) if term.values & meant]
        return self._places[key]

    def is_shared_out(self, fact: Fact) -> bool:
        """Whether the paraphrase, unlike the template, gives the value to several things: "both are $80"."""
        places = self.places_of(fact)
        if len(places) != 1 or not CUES["before_a_shared_value"].isdisjoint(self.template.words):
            return False
        parsed = self.parsed
        first, end = parsed.extent_at(places[0])
        end += parsed.word(end) == "stars"
        if CUES["after_a_shared_value"] & {parsed.word(end), " ".join(parsed.words[end : end + 2])}:
            # "The jackets are $80 each" says nothing of the shirt.
            return len(self.phrases) != 1
        named = {at for phrase in self.phrases for at in range(phrase.first, phrase.end)}
        while first - 1 in named or parsed.word(first - 1) in _BEFORE_A_VALUE:
            first -= 1
        return parsed.word(first - 1) in CUES["before_a_shared_value"] and parsed.word(first) != "and"

    def may_drop(self, fact: Fact) -> bool:
        """Whether a pronoun stands for the whole description that this fact is part of."""
        return fact.object in self._replaced

    def template_wording(self, fact: Fact) -> str:
        if fact.span and self.template.text:
            return self.template.text[slice(*fact.span)]
        return f"{fact.value:g}" if isinstance(fact.value, float) else str(fact.value)

    def finding(self, code: str, fact: Fact, found: str = "") -> "TurnFinding":
        return TurnFinding(code, fact.name, self.template_wording(fact), found)

    def named_by(self, phrase: NounPhrase | None) -> list[int | None]:
        """Return the objects that the phrase fits."""
        if phrase is None:
            return []
        if phrase.description not in self._named:
            self._named[phrase.description] = self._fitting(phrase)
        return self._named[phrase.description]

    def _fitting(self, phrase: NounPhrase) -> list[int | None]:
        fitting = [
            one
            for one, described in self.objects.items()
            if (phrase.type is None or phrase.type.values & described.types)
            and (not phrase.colours or any(described.has_colour(term.values) for term in phrase.colours))
        ]
        said = set().union(*(term.values for term in phrase.patterns))
        return [one for one in fitting if said & self.objects[one].patterns] or fitting

    @cached_property
    def leaves_one_unnamed(self) -> bool:
        """Whether no phrase fits one of the turn's objects, so that a phrase which fits nothing may be meant for it."""
        named = {one for phrase in self.phrases for one in self.named_by(phrase)}
        return any(one not in named and one not in self._replaced for one in self.products)

    def _add_description(self, fact: Fact) -> None:
        if fact.name in ("type", "color", "pattern") and fact.value is not None:
            described = self.objects.setdefault(fact.object, DescribedObject())
            meanings = self.parsed.vocabulary.meanings(fact.name, fact.value)
            if fact.name == "type":
                described.types.update(*meanings)
            elif fact.name == "pattern":
                described.patterns.update(*meanings)
            else:
                described.colours = list(dict.fromkeys(described.colours + meanings))

    def _replaced_by_pronouns(self) -> set[int | None]:
        named = {one for phrase in self.phrases for one in self.named_by(phrase)}
        figure_of = {fact.anchor: fact.object for fact in self.facts_named("relation")}
        described = {fact.object for fact in self.facts_named("type", "color")} - {None}
        unnamed = described - named - figure_of.keys()
        added, added_plurals = (
            _count_pronouns(self.parsed, cue) - _count_pronouns(self.template, cue)
            for cue in ("pronouns", "plural_pronouns")
        )
        if added_plurals <= 0 and added < len(unnamed):
            return set()
        return unnamed | {anchor for anchor, figure in figure_of.items() if figure in unnamed}


def _count_pronouns(parsed: ParsedText, cue: str) -> int:
    """Count pronouns, without the "that" of "that red hat" and the "one" of "the red one"."""
    terms = [term for kind in ("type", "color", "pattern") for term in parsed.terms(kind) if term.is_sure]
    beside = {term.first - 1 for term in terms} | {term.end for term in terms}
    beside |= {at + 1 for at, word in enumerate(parsed.words) if word in ("that", "this")}
    return sum(word in CUES[cue] and at not in beside for at, word in enumerate(parsed.words))


@dataclass(frozen=True)
class TurnFinding:
    code: str
    # The fact's name, what the template has for it, and what the paraphrase has instead.
    name: str = ""
    expected: str = ""
    found: str = ""

    @property
    def blocks(self) -> bool:
        return self.code in BLOCKING

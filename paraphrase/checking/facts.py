"""What a turn's template says, and so what its paraphrase must keep."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from formats.dialogs import NUMERIC_FACTS
from formats.json_values import is_number
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.phrases import NounPhrase, find_directions, noun_phrases
from paraphrase.checking.vocabulary import Product, Vocabulary

Turn = Mapping[str, Any]

_UNIT_OF_LIMIT = {"max_price": "price", "min_rating": "rating"}

_FACT_OF_SLOT = {"customerReview": "rating", "customerRating": "rating", "availableSizes": "size", "colour": "color"}
_PRODUCT_FACTS = ("type", "color", "pattern", "brand", "size", "price", "max_price", "rating", "min_rating")
_OBJECT_SLOT = re.compile(r"Object ID: (\d{1,9})")
_AMOUNT = re.compile(r"\$?(\d{1,12}(?:\.\d+)?)")


@dataclass(frozen=True)
class Fact:
    name: str
    value: Any
    # None for what is asked for. Below 0 for a thing that the text names and the labels do not.
    object: int | None = None
    anchor: int | None = None
    span: tuple[int, int] | None = None

    @property
    def unit(self) -> str:
        """What its value measures. That of a `max_price` is a price."""
        return _UNIT_OF_LIMIT.get(self.name, self.name)

    @property
    def is_numeric(self) -> bool:
        return self.name in NUMERIC_FACTS


def labelled_facts(turn: Turn) -> list[Fact]:
    """Return the values in a turn's slots and placeholders, whether or not its text says them."""
    given: list[tuple[str, Any, int | None]] = [
        (one["name"], one["value"], None) for one in turn.get("placeholders", ())
    ]
    for slot, value in turn["slots"].items():
        if (about := _OBJECT_SLOT.fullmatch(slot)) and isinstance(value, dict):
            given += [(name, inner, int(about[1])) for name, inner in value.items()]
        else:
            given.append((slot, value, None))
    found = []
    for name, values, one in given:
        name = _FACT_OF_SLOT.get(name, name)
        for value in values if isinstance(values, list) else [values]:
            if name in NUMERIC_FACTS and isinstance(value, str):
                value = float(amount[1]) if (amount := _AMOUNT.fullmatch(value.replace(",", ""))) else None
            if name in _PRODUCT_FACTS and (is_number(value) or (isinstance(value, str) and value.strip())):
                found.append(Fact(name, value if name in NUMERIC_FACTS else str(value), one))
    return list(dict.fromkeys(found))


def facts_of(turn: Turn, products: Mapping[int, Product], vocabulary: Vocabulary) -> list[Fact]:
    """Return a turn's facts. A simulated turn lists them, and any other is parsed with its labels as a guide."""
    if "facts" in turn:
        return [
            Fact(one["name"], one["value"], one.get("object"), one.get("anchor"), (one["span"][0], one["span"][1]))
            for one in turn["facts"]
        ]
    parsed = ParsedText(turn["text"], vocabulary)
    phrases = noun_phrases(parsed)
    about = objects_named(parsed, phrases, turn, products)
    return [
        *_value_facts(parsed, labelled_facts(turn)),
        *_description_facts(parsed, about),
        *_direction_facts(parsed, about),
    ]


def objects_named(
    parsed: ParsedText, phrases: list[NounPhrase], turn: Turn, products: Mapping[int, Product]
) -> dict[NounPhrase, int | None]:
    """Give each phrase the free object that it fits best. The most detailed phrases choose first."""
    free = [one for one in dict.fromkeys(turn["objects"]) if one in products]
    about: dict[NounPhrase, int | None] = {}
    for place, phrase in sorted(enumerate(phrases), key=lambda pair: (pair[1].is_landmark, -len(pair[1].colours))):
        misfits = {one: _misfit(phrase, products[one], parsed.vocabulary) for one in free}
        one = min((one for one in free if misfits[one] < inf), key=misfits.__getitem__, default=None)
        if one is not None:
            free.remove(one)
        is_asked_for = turn["speaker"] == "user" and not phrase.is_landmark
        about[phrase] = one if one is not None or is_asked_for else -1 - place
    return {phrase: about[phrase] for phrase in phrases}


def _misfit(phrase: NounPhrase, product: Product, vocabulary: Vocabulary) -> float:
    """Count the colours that only one of the two has. It is infinite if they differ in type, or in every colour."""
    types, colours = (vocabulary.meanings(kind, product.get(kind)) for kind in ("type", "color"))
    shared = sum(any(term.values & colour for colour in colours) for term in phrase.colours)
    if phrase.type and not any(phrase.type.values & one for one in types):
        return inf
    if not phrase.colours:
        return 0
    return len(phrase.colours) + len(colours) - 2 * shared if shared else inf


def _value_facts(parsed: ParsedText, labels: list[Fact]) -> Iterator[Fact]:
    for number in parsed.numbers:
        span = parsed.span(number.first, number.end)
        numeric = (one for one in labels if one.is_numeric and number.equals(one.value) and number.can_be(one.unit))
        if label := next(numeric, None):
            yield Fact(label.name, label.value, label.object, span=span)
        elif number.unit:
            value = number.values[0]
            yield Fact(number.unit, f"{value:g}" if number.unit == "size" else value, span=span)
    for kind in ("size", "brand", "pattern"):
        for term in parsed.terms(kind):
            meant = (one for one in labels if one.name == kind)
            label = next((one for one in meant if term.values in parsed.vocabulary.meanings(kind, one.value)), None)
            if label or (term.is_sure and kind != "pattern"):
                said = label.value if label and kind != "pattern" else parsed.quote(term)
                yield Fact(kind, said, label.object if label else None, span=parsed.span(term.first, term.end))


def _description_facts(parsed: ParsedText, about: dict[NounPhrase, int | None]) -> Iterator[Fact]:
    for phrase, one in about.items():
        for term in (*phrase.colours, *filter(None, [phrase.type])):
            # "On the table" names the shop's furniture, not a product.
            is_fixture = term.kind == "type" and (one or 0) < 0 and not phrase.colours
            if term.is_sure and not is_fixture:
                yield Fact(term.kind, parsed.quote(term), one, span=parsed.span(term.first, term.end))


def _direction_facts(parsed: ParsedText, about: dict[NounPhrase, int | None]) -> Iterator[Fact]:
    for direction in find_directions(parsed, list(about)):
        span = parsed.span(direction.first, direction.end)
        if direction.role == "relation" and direction.figure and direction.ground:
            yield Fact("relation", direction.value, about[direction.figure], about[direction.ground], span)
        elif direction.role in ("turn", "side"):
            yield Fact(direction.role, f"{direction.degree} {direction.value}".strip(), span=span)

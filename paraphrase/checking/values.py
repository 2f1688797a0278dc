"""Checks on stated values: prices, ratings, sizes, brands, distances and quantities."""

from collections import Counter
from collections.abc import Iterator

from paraphrase.checking.amounts import check_amounts, unexplained_numbers
from paraphrase.checking.comparison import Comparison
from paraphrase.checking.findings import Finding
from paraphrase.checking.numbers import Number
from paraphrase.checking.reading import Term
from paraphrase.checking.swaps import check_swaps
from paraphrase.checking.vocabulary import CUES

_MORE = ("over", "above", "more than", "at least", "or more", "and up", "or better", "or higher", "minimum")
_LESS = ("under", "below", "less than", "at most", "or less", "or lower", "cheaper than", "maximum", "up to")
_EXCLUDING = ("over", "above", "more than", "higher than", "under", "below", "less than", "lower than", "cheaper than")
_PAYING = ("hand over", "fork over")
_WRONG_AND_RIGHT = {"max_price": (_MORE, _LESS), "min_rating": (_LESS, _MORE)}
_NEGATIONS = frozenset(["no", "not", "nothing", "never", "don't", "can't", "won't", "doesn't", "isn't", "without"])


def check_values(case: Comparison) -> Iterator[Finding]:
    yield from check_amounts(case, "price")
    yield from check_amounts(case, "rating")
    yield from _sizes(case)
    for unit in ("price", "rating", "size"):
        yield from check_swaps(case, unit)


def check_worded_values(case: Comparison) -> Iterator[Finding]:
    """Those that need English."""
    yield from check_amounts(case, "distance")
    yield from check_amounts(case, "quantity")
    yield from _brands(case)
    yield from _bounds(case)
    for unit in ("brand", "distance", "quantity"):
        yield from check_swaps(case, unit)


def _sizes(case: Comparison) -> Iterator[Finding]:
    facts = case.wanted("size")
    if not facts:
        return
    reading = case.reading
    explained = {at for fact in facts for at in case.places_of(fact)}
    stray: list[Term | Number] = [
        term for term in reading.terms("size") if term.is_sure and term.first not in explained
    ]
    stray += [number for number in unexplained_numbers(case) if number.unit == "size"]
    # "Every size but S", and "S to XL", leave the sizes unsaid.
    stray = [term for term in stray if reading.word(term.first - 1) not in ("but", "except", "not")]
    is_range = bool(reading.find("all sizes") or reading.find("every size"))
    is_range |= any(reading.word(term.end) in ("to", "through") for term in reading.terms("size"))
    fact_of, wanted = {fact.value: fact for fact in facts}, Counter(fact.value for fact in facts)
    said = {value: case.places_of(fact) for value, fact in fact_of.items()}
    # One size that is said more often than the template says it may have taken another's place.
    repeated = {at for value in wanted for at in said[value][wanted[value] :]}
    repeated |= {said[value][0] for value in wanted if wanted[value] == 1 and case.spreads(fact_of[value])}
    repeats: list[Term | Number] = [one for one in reading.terms("size") if one.is_sure and one.first in repeated]
    repeats += [one for one in reading.numbers if one.unit == "size" and one.first in repeated]
    for value in sorted((one for one in wanted if len(said[one]) < wanted[one]), key=lambda one: len(said[one])):
        if others := stray or ([] if said[value] or is_range else repeats):
            yield Finding("changed", "size", case.said_as(fact_of[value]), reading.quote(others.pop(0)))
        elif not said[value] and not is_range:
            yield Finding("dropped", "size", case.said_as(fact_of[value]))
    for other in stray:
        yield Finding("contradicted", "size", case.said_as(facts[0]), reading.quote(other))


def _brands(case: Comparison) -> Iterator[Finding]:
    facts = case.wanted("brand")
    true = {*(fact.value for fact in facts), *(product.get("brand") for product in case.brief.products.values())}
    stray = [term for term in case.reading.terms("brand") if facts and not term.values & true]
    for fact in {fact.value: fact for fact in facts}.values():
        if not case.places_of(fact) and not case.reading.has_misspelt(fact.value) and not stray:
            is_description = fact.object is not None and fact.object not in _stated_about(case)
            if not (is_description and case.may_drop(fact)):
                yield Finding("dropped", "brand", case.said_as(fact))
    missing = [fact for fact in facts if not case.places_of(fact)] or facts
    for term in stray:
        yield Finding("contradicted", "brand", case.said_as(missing[0]), case.reading.quote(term))


def _stated_about(case: Comparison) -> set[int | None]:
    return {label.object for label in case.brief.labels if label.name == "brand"}


def _bounds(case: Comparison) -> Iterator[Finding]:
    """Find a limit that is turned round, and an exact value that is made a limit: "over $50" for "$50"."""
    facts = case.wanted("max_price", "min_rating")
    if CUES["limits"].isdisjoint(case.template.words):
        inexact = {value for number in case.template.numbers if number.hedge for value in number.values}
        inexact |= {fact.value for fact in facts}
        facts += [fact for fact in case.wanted("price", "rating") if fact.value not in inexact]
    for fact in {(one.name, one.value): one for one in facts}.values():
        wrong, right = _WRONG_AND_RIGHT.get(fact.name, (_EXCLUDING, _PAYING))
        for number in case.numbers_saying(fact):
            before = case.reading.words[: number.extent[0]]
            after = [word for word in case.reading.words[number.extent[1] :][:3] if word != "stars"]
            cues = {" ".join(words) for words in (before[-1:], before[-2:], after[:2])}
            if (said := cues.intersection(wrong)) and cues.isdisjoint(right) and _NEGATIONS.isdisjoint(before[-8:]):
                yield Finding(
                    "contradicted", fact.name, case.said_as(fact), f"{min(said)} {case.reading.quote(number)}"
                )

"""Checking the sizes and brands that a turn states."""

from collections import Counter
from collections.abc import Iterator

from paraphrase.checking.check_prices_and_amounts import unexplained_numbers
from paraphrase.checking.comparison import Comparison, TurnFinding
from paraphrase.checking.numbers import Number
from paraphrase.checking.parsed_text import Term


def check_sizes(case: Comparison) -> Iterator[TurnFinding]:
    facts = case.facts_named("size")
    if not facts:
        return
    parsed = case.parsed
    explained = {at for fact in facts for at in case.places_of(fact)}
    stray: list[Term | Number] = [term for term in parsed.terms("size") if term.is_sure and term.first not in explained]
    stray += [number for number in unexplained_numbers(case) if number.unit == "size"]
    # "Every size but S", and "S to XL", leave the sizes unsaid.
    stray = [term for term in stray if parsed.word(term.first - 1) not in ("but", "except", "not")]
    is_range = bool(parsed.find("all sizes") or parsed.find("every size"))
    is_range |= any(parsed.word(term.end) in ("to", "through") for term in parsed.terms("size"))
    fact_of, wanted = {fact.value: fact for fact in facts}, Counter(fact.value for fact in facts)
    stated = {value: case.places_of(fact) for value, fact in fact_of.items()}
    # One size that is said more often than the template says it may have taken another's place.
    repeated = {at for value in wanted for at in stated[value][wanted[value] :]}
    repeated |= {stated[value][0] for value in wanted if wanted[value] == 1 and case.is_shared_out(fact_of[value])}
    repeats: list[Term | Number] = [one for one in parsed.terms("size") if one.is_sure and one.first in repeated]
    repeats += [one for one in parsed.numbers if one.unit == "size" and one.first in repeated]
    for value in sorted((one for one in wanted if len(stated[one]) < wanted[one]), key=lambda one: len(stated[one])):
        if others := stray or ([] if stated[value] or is_range else repeats):
            yield case.finding("changed", fact_of[value], parsed.quote(others.pop(0)))
        elif not stated[value] and not is_range:
            yield case.finding("dropped", fact_of[value])
    for other in stray:
        yield case.finding("contradicted", facts[0], parsed.quote(other))


def check_brands(case: Comparison) -> Iterator[TurnFinding]:
    facts = case.facts_named("brand")
    true = {*(fact.value for fact in facts), *(product.get("brand") for product in case.products.values())}
    stray = [term for term in case.parsed.terms("brand") if facts and not term.values & true]
    for fact in {fact.value: fact for fact in facts}.values():
        if not case.places_of(fact) and not case.parsed.has_misspelt(fact.value) and not stray:
            is_description = fact.object is not None and fact.object not in _stated_about(case)
            if not (is_description and case.may_drop(fact)):
                yield case.finding("dropped", fact)
    missing = [fact for fact in facts if not case.places_of(fact)] or facts
    for term in stray:
        yield case.finding("contradicted", missing[0], case.parsed.quote(term))


def _stated_about(case: Comparison) -> set[int | None]:
    return {label.object for label in case.labels if label.name == "brand"}

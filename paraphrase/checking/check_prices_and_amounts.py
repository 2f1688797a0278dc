"""Checking the numbers that a turn states: prices, ratings, distances, quantities and limits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from formats.dialogs import NUMERIC_FACTS
from formats.json_values import is_number
from paraphrase.checking.comparison import Comparison, TurnFinding
from paraphrase.checking.facts import Fact
from paraphrase.checking.numbers import Number, is_rounding
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.vocabulary import CUES

_HIGHEST_RATING = 10
# Nobody adds up pairs of a longer list, and nearly any number would be such a sum.
_MAX_VALUES_COMBINED = 8
_WRONG_AND_RIGHT_CUES = {"max_price": ("more", "less"), "min_rating": ("less", "more")}


def check_amounts(case: Comparison, unit: str) -> Iterator[TurnFinding]:
    """Check the values of one unit: price, rating, distance or quantity."""
    facts = [fact for fact in case.facts if fact.unit == unit]
    if not facts:
        return
    parsed, fact_of = case.parsed, {fact.value: fact for fact in facts}
    wanted = Counter(fact.value for fact in facts)
    stated = {value: case.numbers_saying(fact) for value, fact in fact_of.items()}
    stray = _take_roundings(unexplained_numbers(case), fact_of, stated)
    yield from _other_currencies(case, fact_of, stated)

    stray = [number for number in stray if _could_be(unit, number, facts)]
    on_cards = [value for product in case.products.values() if is_number(value := product.get(unit))]
    true = list(dict.fromkeys([*wanted, *on_cards]))
    derived = _sums_and_differences(true)
    wrong = [one for one in stray if not (_is_among(unit, one, derived) and _is_called_a_sum(parsed, one))]
    # One value that is said more often than the template says it, or of more things, may have taken another's place.
    repeats = [one for value in wanted for one in stated[value][wanted[value] :] if one.unit == unit]
    repeats += [stated[value][0] for value in wanted if wanted[value] == 1 and case.is_shared_out(fact_of[value])]
    code = "changed" if unit in ("price", "rating") else "contradicted"
    # First the values that are said nowhere, then those that two things share and that are said too seldom.
    for value in sorted((one for one in wanted if len(stated[one]) < wanted[one]), key=lambda one: len(stated[one])):
        others = [one for one in wrong if not _is_among(unit, one, true)] if stated[value] else wrong + repeats
        if others:
            other = min(others, key=lambda one: not one.equals(value, 0.99))
            wrong, repeats, stray = ([one for one in some if one != other] for some in (wrong, repeats, stray))
            yield TurnFinding(code, unit, case.template_wording(fact_of[value]), parsed.quote(other))
        elif not stated[value] and not (unit == "quantity" and value == 2 and {"pair", "both"} & set(parsed.words)):
            yield TurnFinding("dropped", unit, case.template_wording(fact_of[value]))
    for number in stray:
        if number.unit == unit and unit != "distance" and not _is_among(unit, number, true + derived):
            yield TurnFinding("contradicted", unit, case.template_wording(facts[0]), parsed.quote(number))


def unexplained_numbers(case: Comparison) -> list[Number]:
    explained = {at for fact in case.facts_named(*NUMERIC_FACTS, "size") for at in case.places_of(fact)}
    return [number for number in case.parsed.numbers if number.first not in explained]


def is_rounding_of(number: Number, fact: Fact) -> bool:
    # A limit is no estimate: "under $50" may stand for "under $49.99", and for nothing further off.
    if fact.name == "min_rating" or (fact.name == "max_price" and not number.equals(fact.value, 0.99)):
        return False
    unit = fact.unit
    return number.can_be(unit) and any(is_rounding(unit, one, number.hedge, fact.value) for one in number.values)


def _take_roundings(
    numbers: list[Number], fact_of: dict[float, Fact], stated: dict[float, list[Number]]
) -> list[Number]:
    """Add each hedged number to those that say the value which it rounds, and return the others."""
    others = []
    for number in numbers:
        rounded = [value for value, fact in fact_of.items() if number.hedge and is_rounding_of(number, fact)]
        if unsaid := [value for value in rounded if not stated[value]]:
            stated[min(unsaid, key=lambda value: abs(value - number.values[0]))].append(number)
        elif not rounded:
            others.append(number)
    return others


def _other_currencies(
    case: Comparison, fact_of: dict[float, Fact], stated: dict[float, list[Number]]
) -> Iterator[TurnFinding]:
    in_template = [number for number in case.template.numbers if number.currencies]
    for value, fact in fact_of.items():
        if fact.unit != "price" or not in_template:
            continue
        own = [number for number in in_template if number.equals(value)]
        right = frozenset[str]().union(*(number.currencies for number in own or in_template))
        if right & CUES["dollars"]:
            right |= {"$"}
        expected = case.template.quote(own[0]) if own else case.template_wording(fact)
        for number in stated[value]:
            if number.currencies and not number.currencies & right:
                yield TurnFinding("changed", "price", expected, case.parsed.quote(number))


def _could_be(unit: str, number: Number, facts: Sequence[Fact]) -> bool:
    if number.unit:
        return number.unit == unit
    # A bare number may count anything, unless it is of a likely size.
    value = number.values[0]
    if unit == "price":
        return value > 5 and (value >= 10 or any(value >= fact.value for fact in facts))
    if unit == "rating":
        return value <= _HIGHEST_RATING and value % 1 > 0
    return unit == "quantity" and value % 1 == 0


def _sums_and_differences(values: Sequence[float]) -> list[float]:
    values = values[:_MAX_VALUES_COMBINED]
    derived = [result for one, other in combinations(values, 2) for result in (one + other, abs(one - other))]
    return derived + [value * count for value in values for count in (2, 3)]


def _is_among(unit: str, number: Number, values: Sequence[float]) -> bool:
    return any(number.equals(value, 0.51 if unit == "price" else 0.01) for value in values)


def _is_called_a_sum(parsed: ParsedText, number: Number) -> bool:
    """Whether a number is worded as a sum or a difference: "$80 together", "a total of $80", "$20 cheaper"."""
    first, end = number.extent
    before, after = parsed.words[max(first - 3, 0) : first], parsed.words[end : end + 3]
    following = {" ".join(after[:length]) for length in (1, 2, 3)}
    return not (CUES["before_a_sum"].isdisjoint(before) and CUES["after_a_sum"].isdisjoint(following))


def check_limits(case: Comparison) -> Iterator[TurnFinding]:
    """Find a limit that is turned round, and an exact value that is made a limit: "over $50" for "$50"."""
    facts = case.facts_named("max_price", "min_rating")
    if CUES["limits"].isdisjoint(case.template.words):
        inexact = {value for number in case.template.numbers if number.hedge for value in number.values}
        inexact |= {fact.value for fact in facts}
        facts += [fact for fact in case.facts_named("price", "rating") if fact.value not in inexact]
    for fact in {(one.name, one.value): one for one in facts}.values():
        wrong, right = (CUES[name] for name in _WRONG_AND_RIGHT_CUES.get(fact.name, ("excluding", "paying")))
        for number in case.numbers_saying(fact):
            before = case.parsed.words[: number.extent[0]]
            after = [word for word in case.parsed.words[number.extent[1] :][:3] if word != "stars"]
            cues = {" ".join(words) for words in (before[-1:], before[-2:], after[:2])}
            if cues & wrong and cues.isdisjoint(right) and CUES["negations"].isdisjoint(before[-8:]):
                yield case.finding("contradicted", fact, f"{min(cues & wrong)} {case.parsed.quote(number)}")

"""Checking turns, sides of the view, and relations between objects."""

from collections.abc import Iterator
from itertools import pairwise

from paraphrase.checking.comparison import Comparison, TurnFinding
from paraphrase.checking.facts import Fact
from paraphrase.checking.phrases import OPPOSITE, Direction, find_directions


def check_directions(case: Comparison) -> Iterator[TurnFinding]:
    free = find_directions(case.parsed, case.phrases)
    unmatched = case.facts_named("turn", "relation", "side")
    turns: list[tuple[Fact, Direction]] = []
    # Those that are kept go first, so that no word is held against one fact while it keeps another.
    for takes_unclear_words in (False, True):
        facts, unmatched = unmatched, []
        for fact in facts:
            role = None if takes_unclear_words else fact.name
            if kept := next((one for one in free if one.role == role and _agrees(case, fact, one)), None):
                free.remove(kept)
                if fact.name == kept.role == "turn":
                    turns.append((fact, kept))
                yield from _degree(case, fact, kept)
            else:
                unmatched.append(fact)
    for (fact, kept), (later, kept_later) in pairwise(turns):
        if kept_later.first < kept.first and not case.parsed.may_reorder_steps:
            yield case.finding("contradicted", fact, case.template_wording(later))
    for fact in unmatched:
        if other := next((one for one in free if one.role == fact.name and _is_about(case, fact, one)), None):
            free.remove(other)
            found = case.parsed.text[slice(*case.parsed.span(other.first, other.end))]
            yield case.finding("contradicted", fact, found)
        elif fact.name == "turn" or not case.may_drop(fact):
            yield case.finding("dropped", fact)


def _agrees(case: Comparison, fact: Fact, direction: Direction) -> bool:
    value = str(fact.value).rpartition(" ")[2]
    if direction.role == "side":
        return direction.value == value and _is_about(case, fact, direction)
    if direction.role != "relation":
        return direction.value == value
    ground, figure = case.named_by(direction.ground), case.named_by(direction.figure)
    if fact.anchor in ground and fact.object not in ground:
        return direction.value == value
    if fact.object in ground and fact.anchor not in ground:
        return direction.value == OPPOSITE.get(value)
    if {fact.object, fact.anchor}.isdisjoint(ground + figure) and ground:
        return False
    # The two cannot be told apart, so only an order like the template's says which is which.
    is_as_told = direction.figure and direction.ground and direction.figure.first < direction.ground.first
    return direction.value == value or (direction.value == OPPOSITE.get(value) and not is_as_told)


def _is_about(case: Comparison, fact: Fact, direction: Direction) -> bool:
    if direction.role == "relation":
        return direction.ground is None or not {fact.object, fact.anchor}.isdisjoint(case.named_by(direction.ground))
    if direction.role == "side" and fact.object is not None and len(case.facts_named("side")) > 1:
        # A side belongs to the thing named just before it.
        before = [phrase for phrase in case.phrases if 0 <= direction.first - phrase.end <= 3]
        named = case.named_by(before[-1]) if before else []
        return not named or fact.object in named
    return True


def _degree(case: Comparison, fact: Fact, kept: Direction) -> Iterator[TurnFinding]:
    degree = str(fact.value).rpartition(" ")[0]
    if fact.name == "turn" and kept.degree != degree:
        if kept.degree:
            yield case.finding("contradicted", fact, f"{kept.degree} {kept.value}")
        else:
            yield TurnFinding("dropped", "turn", degree)

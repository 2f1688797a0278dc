"""Checks on turns, sides and relations."""

from collections.abc import Iterator
from itertools import pairwise

from paraphrase.checking.comparison import Comparison, TurnFinding
from paraphrase.checking.facts import Fact
from paraphrase.checking.phrases import OPPOSITE, Direction, find_directions


def check_directions(case: Comparison) -> Iterator[TurnFinding]:
    free = find_directions(case.reading, case.phrases)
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
        if kept_later.first < kept.first and not case.reading.may_reorder_steps:
            yield TurnFinding("contradicted", "turn", case.template_wording(fact), case.template_wording(later))
    for fact in unmatched:
        if other := next((one for one in free if one.role == fact.name and _is_about(case, fact, one)), None):
            free.remove(other)
            found = case.reading.text[slice(*case.reading.span(other.first, other.end))]
            yield TurnFinding("contradicted", fact.name, case.template_wording(fact), found)
        elif fact.name == "turn" or not case.may_drop(fact):
            yield TurnFinding("dropped", fact.name, case.template_wording(fact))


def _agrees(case: Comparison, fact: Fact, bearing: Direction) -> bool:
    value = str(fact.value).rpartition(" ")[2]
    if bearing.role == "side":
        return bearing.value == value and _is_about(case, fact, bearing)
    if bearing.role != "relation":
        return bearing.value == value
    ground, figure = case.named_by(bearing.ground), case.named_by(bearing.figure)
    if fact.anchor in ground and fact.object not in ground:
        return bearing.value == value
    if fact.object in ground and fact.anchor not in ground:
        return bearing.value == OPPOSITE.get(value)
    if {fact.object, fact.anchor}.isdisjoint(ground + figure) and ground:
        return False
    # The two cannot be told apart, so only an order like the template's says which is which.
    is_as_told = (
        bearing.figure is not None and bearing.ground is not None and bearing.figure.first < bearing.ground.first
    )
    return bearing.value == value or (bearing.value == OPPOSITE.get(value) and not is_as_told)


def _is_about(case: Comparison, fact: Fact, bearing: Direction) -> bool:
    if bearing.role == "relation":
        return bearing.ground is None or not {fact.object, fact.anchor}.isdisjoint(case.named_by(bearing.ground))
    if bearing.role == "side" and fact.object is not None and len(case.facts_named("side")) > 1:
        # A side belongs to the thing named just before it.
        before = [phrase for phrase in case.phrases if 0 <= bearing.first - phrase.end <= 3]
        named = case.named_by(before[-1]) if before else []
        return not named or fact.object in named
    return True


def _degree(case: Comparison, fact: Fact, kept: Direction) -> Iterator[TurnFinding]:
    degree = str(fact.value).rpartition(" ")[0]
    if fact.name == "turn" and kept.degree != degree:
        if kept.degree:
            yield TurnFinding("contradicted", "turn", case.template_wording(fact), f"{kept.degree} {kept.value}")
        else:
            yield TurnFinding("dropped", "turn", degree)

"""Checks on how things are described: colour, type, pattern, and when they were seen."""

from collections.abc import Iterator

from paraphrase.checking.comparison import Comparison, DescribedObject, TurnFinding
from paraphrase.checking.facts import Fact
from paraphrase.checking.parsed_text import Term
from paraphrase.checking.phrases import NounPhrase
from paraphrase.checking.vocabulary import CUES, TIME_WORDS, groups_of


def check_descriptions(case: Comparison) -> Iterator[TurnFinding]:
    missing = _missing(case)
    wrong = [*_wrong_types(case, missing), *_wrong_colours(case, missing), *_wrong_patterns(case, missing)]
    yield from wrong
    contradicted = {finding.name for finding in wrong}
    for fact in missing:
        if not case.may_drop(fact) and fact.name not in contradicted:
            yield TurnFinding("dropped", fact.name, case.template_wording(fact))


def _missing(case: Comparison) -> list[Fact]:
    # A long turn repeats its descriptions, and each is looked for once.
    verdicts: dict[object, bool] = {}
    missing = []
    for fact in case.facts_named("type", "color", "pattern", "when"):
        thing = case.things.get(fact.object, DescribedObject())
        key = (
            fact.name,
            fact.value,
            case.template_wording(fact),
            fact.object is None,
            thing.looks,
            frozenset(thing.patterns),
        )
        if key not in verdicts:
            verdicts[key] = _is_said(case, fact)
        if not verdicts[key]:
            missing.append(fact)
    return missing


def _is_said(case: Comparison, fact: Fact) -> bool:
    reading, thing = case.reading, case.things.get(fact.object, DescribedObject())
    if fact.name == "when":
        return any(reading.find(cue) for cue in TIME_WORDS.get(fact.value, TIME_WORDS["seen"]))
    meanings = reading.vocabulary.meanings(fact.name, fact.value)
    terms = reading.terms(fact.name)
    if fact.name == "color" and thing.types:
        taken = {term for phrase in case.phrases if _is_of_another_type(case, phrase, thing) for term in phrase.colours}
        terms = [term for term in terms if term not in taken]
    if meanings and all(any(term.values & meaning for term in terms) for meaning in meanings):
        return True
    # "The red one"
    headless = (phrase for phrase in case.phrases if phrase.type is None and fact.object is not None)
    if fact.name == "type" and any(fact.object in case.named_by(phrase) for phrase in headless):
        return True
    return reading.has_misspelt(case.template_wording(fact))


def _is_of_another_type(case: Comparison, phrase: NounPhrase, thing: DescribedObject) -> bool:
    if phrase.type is None or phrase.type.values & thing.types:
        return False
    return bool(phrase.type.values & case.types)


def _expected(case: Comparison, name: str, missing: list[Fact], otherwise: set[str]) -> str:
    first = next((fact for fact in missing if fact.name == name), None)
    return case.template_wording(first) if first else " / ".join(sorted(otherwise))


def _wrong_types(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    true = case.types
    # What the template says cannot contradict it, even where the catalogue disagrees.
    allowed = true.union(*(term.values for term in case.template.terms("type")))
    expected = _expected(case, "type", missing, set(map(case.reading.vocabulary.noun_for, true)))
    lacks_one = any(fact.name == "type" and not case.may_drop(fact) for fact in missing)
    for phrase in case.phrases:
        noun = phrase.type
        if noun is None or not noun.is_sure or noun.values & allowed or not groups_of(noun.values) & groups_of(true):
            continue
        is_fixture = not phrase.colours and case.reading.word(noun.first) in CUES["fixtures"]
        is_aside = is_fixture or (phrase.is_landmark and not case.leaves_one_unnamed)
        if lacks_one or not is_aside:
            yield TurnFinding("contradicted", "type", expected, case.reading.quote(noun))


def _wrong_colours(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    lacks_one = any(fact.name == "color" for fact in missing) or case.leaves_one_unnamed
    every = list({thing.looks: thing for thing in case.things.values()}.values())
    said = frozenset[str]().union(*(term.values for term in case.reading.terms("color")))
    lacking = [thing for thing in every if not all(colour & said for colour in thing.colours)]
    for phrase in case.phrases:
        things = [thing for thing in every if phrase.type is None or phrase.type.values & thing.types]
        things += [thing for thing in every if things and not thing.types]
        things = [thing for thing in things if thing.colours]
        if not things or (phrase.is_landmark and not lacks_one):
            continue
        displaces = any(thing.has_colour(term.values) for thing in lacking for term in phrase.colours)
        if all(strays := [_stray_colours(phrase, thing, displaces) for thing in things]):
            nearest, stray = min(zip(things, strays, strict=True), key=lambda pair: len(pair[1]))
            expected = _expected(case, "color", missing, set().union(*nearest.colours))
            yield TurnFinding("contradicted", "color", expected, case.reading.quote(stray[0]))


def _stray_colours(phrase: NounPhrase, thing: DescribedObject, displaces: bool) -> list[Term]:
    """A second colour that the catalogue leaves out is no fault: a red sweater may be red and white.

    It is one if it `displaces` a colour that another of the things has, and that is said nowhere.
    """
    stray = [term for term in phrase.colours if term.is_sure and not thing.has_colour(term.values)]
    is_whole = all(any(term.values & colour for term in phrase.colours) for colour in thing.colours)
    return [] if is_whole and not displaces else stray


def _wrong_patterns(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    values = [fact.value for fact in case.facts_named("pattern")] + [
        one.get("pattern") for one in case.requirements.products.values()
    ]
    true = set().union(*(meaning for value in values for meaning in case.reading.vocabulary.meanings("pattern", value)))
    lacking = [fact for fact in missing if fact.name == "pattern"]
    stray = [term for term in case.reading.terms("pattern") if term.is_sure and not term.values & true]
    for fact, term in zip(lacking, stray, strict=False):
        yield TurnFinding("contradicted", "pattern", case.template_wording(fact), case.reading.quote(term))

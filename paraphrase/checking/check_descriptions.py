"""Checking the type, colour and pattern of objects, and when they were seen."""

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
            yield case.finding("dropped", fact)


def _missing(case: Comparison) -> list[Fact]:
    # A long turn repeats its descriptions, and each is looked for once.
    verdicts: dict[object, bool] = {}
    missing = []
    for fact in case.facts_named("type", "color", "pattern", "when"):
        described = case.objects.get(fact.object, DescribedObject())
        description = (described.appearance, frozenset(described.patterns))
        key = (fact.name, fact.value, case.template_wording(fact), fact.object is None, description)
        if key not in verdicts:
            verdicts[key] = _is_said(case, fact)
        if not verdicts[key]:
            missing.append(fact)
    return missing


def _is_said(case: Comparison, fact: Fact) -> bool:
    parsed, described = case.parsed, case.objects.get(fact.object, DescribedObject())
    if fact.name == "when":
        return any(parsed.find(cue) for cue in TIME_WORDS.get(fact.value, TIME_WORDS["seen"]))
    meanings = parsed.vocabulary.meanings(fact.name, fact.value)
    terms = parsed.terms(fact.name)
    if fact.name == "color" and described.types:
        taken = {
            term for phrase in case.phrases if _is_of_another_type(case, phrase, described) for term in phrase.colours
        }
        terms = [term for term in terms if term not in taken]
    if meanings and all(any(term.values & meaning for term in terms) for meaning in meanings):
        return True
    # A phrase such as "the red one" stands for its type.
    headless = (phrase for phrase in case.phrases if phrase.type is None and fact.object is not None)
    if fact.name == "type" and any(fact.object in case.named_by(phrase) for phrase in headless):
        return True
    return parsed.has_misspelt(case.template_wording(fact))


def _is_of_another_type(case: Comparison, phrase: NounPhrase, described: DescribedObject) -> bool:
    if phrase.type is None or phrase.type.values & described.types:
        return False
    return bool(phrase.type.values & case.types)


def _expected(case: Comparison, name: str, missing: list[Fact], otherwise: set[str]) -> str:
    first = next((fact for fact in missing if fact.name == name), None)
    return case.template_wording(first) if first else " / ".join(sorted(otherwise))


def _wrong_types(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    true = case.types
    # What the template says cannot contradict it, even where the catalogue disagrees.
    allowed = true.union(*(term.values for term in case.template.terms("type")))
    expected = _expected(case, "type", missing, set(map(case.parsed.vocabulary.noun_for, true)))
    lacks_one = any(fact.name == "type" and not case.may_drop(fact) for fact in missing)
    for phrase in case.phrases:
        noun = phrase.type
        if noun is None or not noun.is_sure or noun.values & allowed or not groups_of(noun.values) & groups_of(true):
            continue
        is_fixture = not phrase.colours and case.parsed.word(noun.first) in CUES["fixtures"]
        is_aside = is_fixture or (phrase.is_landmark and not case.leaves_one_unnamed)
        if lacks_one or not is_aside:
            yield TurnFinding("contradicted", "type", expected, case.parsed.quote(noun))


def _wrong_colours(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    lacks_one = any(fact.name == "color" for fact in missing) or case.leaves_one_unnamed
    every = list({described.appearance: described for described in case.objects.values()}.values())
    said = frozenset[str]().union(*(term.values for term in case.parsed.terms("color")))
    lacking = [described for described in every if not all(colour & said for colour in described.colours)]
    for phrase in case.phrases:
        objects = [described for described in every if phrase.type is None or phrase.type.values & described.types]
        objects += [described for described in every if objects and not described.types]
        objects = [described for described in objects if described.colours]
        if not objects or (phrase.is_landmark and not lacks_one):
            continue
        displaces = any(described.has_colour(term.values) for described in lacking for term in phrase.colours)
        if all(strays := [_stray_colours(phrase, described, displaces) for described in objects]):
            nearest, stray = min(zip(objects, strays, strict=True), key=lambda pair: len(pair[1]))
            expected = _expected(case, "color", missing, set().union(*nearest.colours))
            yield TurnFinding("contradicted", "color", expected, case.parsed.quote(stray[0]))


def _stray_colours(phrase: NounPhrase, described: DescribedObject, displaces: bool) -> list[Term]:
    """Return the phrase's colours that the object lacks. A red sweater may be called red and white.

    Such a second colour is a fault only if it `displaces` one that another object has, and that is said nowhere.
    """
    stray = [term for term in phrase.colours if term.is_sure and not described.has_colour(term.values)]
    is_whole = all(any(term.values & colour for term in phrase.colours) for colour in described.colours)
    return [] if is_whole and not displaces else stray


def _wrong_patterns(case: Comparison, missing: list[Fact]) -> Iterator[TurnFinding]:
    values = [fact.value for fact in case.facts_named("pattern")]
    values += [product.get("pattern") for product in case.products.values()]
    true = set().union(*(meaning for value in values for meaning in case.parsed.vocabulary.meanings("pattern", value)))
    lacking = [fact for fact in missing if fact.name == "pattern"]
    stray = [term for term in case.parsed.terms("pattern") if term.is_sure and not term.values & true]
    for fact, term in zip(lacking, stray, strict=False):
        yield case.finding("contradicted", fact, case.parsed.quote(term))

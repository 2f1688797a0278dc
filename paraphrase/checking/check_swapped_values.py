"""Finding two values that have changed places, though each is still said."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from paraphrase.checking.check_prices_and_amounts import is_rounding_of
from paraphrase.checking.comparison import Comparison, TurnFinding
from paraphrase.checking.facts import Fact
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.phrases import SIDE_WORDS, NounPhrase
from paraphrase.checking.vocabulary import CUES

_MAX_COMPARED = 8
_ORDINALS = {"first": "1", "former": "1", "second": "2", "latter": "2", "third": "3"}
_PLACES = {
    **SIDE_WORDS,
    **dict.fromkeys(["front", "nearer", "closer", "nearest", "closest"], "front"),
    **dict.fromkeys(["back", "rear", "farther", "further", "farthest", "furthest"], "back"),
    **dict.fromkeys(["upper", "higher"], "upper"),
    **dict.fromkeys(["lower", "bottom"], "lower"),
}
# A run of katakana, one Chinese character or Korean syllable, or a longer word of another script.
# Hiragana and short words are mostly grammar.
_CONTENT_WORD = re.compile(r"[ァ-ヺー]{2,}|[一-鿿가-힣]|[^\W\d_ぁ-鿿가-힣]{4,}")
_PUNCTUATION = frozenset("、。,.;!?")
# Each word with its place.
Words = list[tuple[int, str]]


class Mark(NamedTuple):
    """A word that can tell two things apart."""

    kind: str
    meaning: frozenset[str]


def check_swaps(case: Comparison, unit: str) -> Iterator[TurnFinding]:
    facts = [fact for fact in case.facts if fact.unit == unit]
    times = Counter(fact.value for fact in facts)
    places = {fact: _places_of(case, fact) for fact in [one for one in facts if times[one.value] == 1][:_MAX_COMPARED]}
    said_once = sorted(
        (fact for fact, found in places.items() if len(found) == 1), key=lambda fact: fact.span or (0, 0)
    )
    for one, other in combinations(said_once, 2):
        is_of_one_thing = one.object is not None and one.object == other.object
        at = (places[one][0], places[other][0])
        if not is_of_one_thing and at[0] != at[1] and _are_swapped(case, one, other, at):
            yield case.finding("contradicted", one, case.template_wording(other))
            return


def _places_of(case: Comparison, fact: Fact) -> Sequence[int]:
    if (exact := case.places_of(fact)) or not fact.is_numeric:
        return exact
    return [number.first for number in case.parsed.numbers if is_rounding_of(number, fact)]


def _are_swapped(case: Comparison, one: Fact, other: Fact, at: tuple[int, int]) -> bool:
    """Whether two values are swapped. `one` is first in the template, and `at` is where the paraphrase has each."""
    if one.object is not None and other.object is not None:
        mentions = _mentions(case, one.object, other.object), _mentions(case, other.object, one.object)
        if (verdict := _by_named_objects(case.parsed, mentions, at)) is not None:
            return verdict
    if one.span is None or other.span is None or not case.template.text:
        return False
    in_template = (case.template.word_at(one.span[0]), case.template.word_at(other.span[0]))
    if not case.english:
        return _can_swap(one) and _are_swapped_by_words(case, one.unit, in_template, at)
    return _by_order(case, one, in_template, is_reordered=at[1] < at[0])


def _mentions(case: Comparison, own: int, rival: int) -> list[NounPhrase]:
    return [phrase for phrase in case.phrases if own in (named := case.named_by(phrase)) and rival not in named]


def _by_named_objects(
    parsed: ParsedText, mentions: tuple[list[NounPhrase], list[NounPhrase]], at: tuple[int, int]
) -> bool | None:
    """Whether each value goes with the other's object, or None if the paraphrase names neither object."""
    for value in (0, 1):
        for owner in (value, 1 - value):
            if any(_is_attached(parsed, at[value], phrase) for phrase in mentions[owner]):
                return owner != value
    subjects = [[phrase for phrase in phrases if not phrase.is_landmark] for phrases in mentions]
    first, last = sorted(at)
    if all(mentions):
        # Things and values come in the same order, whether in turns or as two lists.
        starts = [[phrase.first for phrase in main or every] for main, every in zip(subjects, mentions, strict=True)]
        places = [max((start for start in some if start < last), default=min(some)) for some in starts]
        return (places[0] < places[1]) != (at[0] < at[1])
    for owner in (0, 1):
        if earlier := [phrase.first for phrase in subjects[owner] if phrase.first < last]:
            return (max(earlier) < first) != (at[owner] == first)
    return None


def _is_attached(parsed: ParsedText, at: int, phrase: NounPhrase) -> bool:
    """Whether the value here leads into the phrase, as in "the $30 hat" and "$30 for the hat"."""
    first, end = parsed.extent_at(at)
    if not end <= phrase.first <= end + 4:
        return False
    between = [word for word in parsed.words[end : phrase.first] if word not in ("star", "stars", "rated")]
    if not between:
        return parsed.word(first - 1) in CUES["articles"] | {"size"}
    return between[0] in ("for", "gets", "buys") and CUES["articles"].union(["you"]).issuperset(between[1:])


def _by_order(case: Comparison, fact: Fact, in_template: tuple[int, int], is_reordered: bool) -> bool:
    """Whether the values have changed their order while the things have not, or the other way round."""
    old, new = _marks(case.template, fact.name), _marks(case.parsed, fact.name)
    shared = [mark for mark in old if mark in new][: 4 * _MAX_COMPARED]
    pairs = [(one, other) for one, other in combinations(shared, 2) if one.kind == other.kind]
    first, last = in_template
    # One mark for each value, rather than two of one description.
    telling = [
        (one, other)
        for one, other in pairs
        if old[one] < first < old[other] < last or first < old[one] < last < old[other] or one.kind == "ordinal"
    ]
    if moved := [new[other] < new[one] for one, other in telling]:
        return not any(moved) if is_reordered else all(moved)
    ordinals = [min(meaning) for kind, meaning in new if kind == "ordinal"]
    has_moved = ordinals != sorted(ordinals) or any(new[other] < new[one] for one, other in pairs)
    is_resequenced = fact.name == "distance" and case.parsed.may_reorder_steps
    return is_reordered and _can_swap(fact) and not has_moved and not is_resequenced


def _can_swap(fact: Fact) -> bool:
    # Sizes and brands that belong to no one thing are lists, whose order means nothing.
    return fact.is_numeric or fact.object is not None


def _marks(parsed: ParsedText, compared: str) -> Mapping[Mark, int]:
    """Return the marks that occur once, each with its place, in the order of the text."""
    places: dict[Mark, list[int]] = defaultdict(list)
    for kind in {"color", "type", "pattern", "brand"} - {compared}:
        for term in parsed.terms(kind):
            places[Mark(kind, term.values)].append(term.first)
    for at, word in enumerate(parsed.words):
        if word in _ORDINALS:
            places[Mark("ordinal", frozenset([_ORDINALS[word]]))].append(at)
        # "Back" is a place in "at the back", and not in "set you back".
        elif word in _PLACES and (word != "back" or parsed.word(at - 1) in ("the", "in")):
            places[Mark("place", frozenset([_PLACES[word]]))].append(at)
    return dict(sorted(((mark, found[0]) for mark, found in places.items() if len(found) == 1), key=lambda one: one[1]))


def _are_swapped_by_words(case: Comparison, unit: str, in_template: tuple[int, int], at: tuple[int, int]) -> bool:
    """Whether more of the template's words have gone to the other value than have stayed with their own.

    This serves languages that the vocabulary lacks.
    """
    old, new = _content_words(case.template), _content_words(case.parsed)
    shared = {word for _, word in old} & {word for _, word in new}
    one, other = _words_of_each(case.template, old, shared, unit, in_template)
    one_now, other_now = _words_of_each(case.parsed, new, shared, unit, at)
    stayed, moved = (one & one_now) | (other & other_now), (one & other_now) | (other & one_now)
    if stayed or moved:
        return sum(map(len, moved)) > sum(map(len, stayed))
    old_order, new_order = ([word for _, word in words if word in shared] for words in (old, new))
    return at[1] < at[0] and old_order == new_order


def _content_words(parsed: ParsedText) -> Words:
    in_numbers = {at for number in parsed.numbers for at in range(*number.extent)}
    words = [(parsed.word_at(match.start()), match[0].lower()) for match in _CONTENT_WORD.finditer(parsed.text)]
    return [(at, word) for at, word in words if at not in in_numbers]


def _words_of_each(
    parsed: ParsedText, words: Words, shared: set[str], unit: str, pair: tuple[int, int]
) -> tuple[set[str], set[str]]:
    """Return the words that stand with only one of two values. A bare list of values has none."""
    if not any(min(pair) < at < max(pair) for at, _ in words):
        return set(), set()
    others = [number.first for number in parsed.numbers if number.unit == unit]
    values = sorted({*pair, *others, *(term.first for term in parsed.terms(unit))})
    places = [at for at, word in words if word in shared]
    objects_follow = bool(places) and values[0] < places[0] and values[-1] < places[-1]
    starts = [0]
    for value, following in pairwise(values):
        stops = (at for at in range(value, following) if parsed.words[at] in _PUNCTUATION)
        starts.append(next(stops, following if objects_follow else value))
    clauses = dict(zip(values, pairwise([*starts, len(parsed.words)]), strict=True))
    one, other = ({word for at, word in words if at in range(*clauses[value])} for value in pair)
    return one - other, other - one

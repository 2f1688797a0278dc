"""Finding swapped values in a language that the vocabulary lacks, by the words that stand with each value."""

import re
from itertools import pairwise

from paraphrase.checking.comparison import Comparison
from paraphrase.checking.reading import Reading

# A run of katakana, one Chinese character or Korean syllable, or a longer word of another script.
# Hiragana and short words are mostly grammar.
_CONTENT_WORD = re.compile(r"[ァ-ヺー]{2,}|[一-鿿가-힣]|[^\W\d_ぁ-鿿가-힣]{4,}")
_PUNCTUATION = frozenset("、。,.;!?")

# Each word with its place.
Words = list[tuple[int, str]]


def are_swapped_by_words(case: Comparison, unit: str, in_template: tuple[int, int], at: tuple[int, int]) -> bool:
    """Whether more of the template's words have gone to the other value than have stayed with their own."""
    old, new = _content_words(case.template), _content_words(case.reading)
    shared = {word for _, word in old} & {word for _, word in new}
    one, other = _words_of_each(case.template, old, shared, unit, in_template)
    one_now, other_now = _words_of_each(case.reading, new, shared, unit, at)
    stayed, moved = (one & one_now) | (other & other_now), (one & other_now) | (other & one_now)
    if stayed or moved:
        return sum(map(len, moved)) > sum(map(len, stayed))
    old_order, new_order = ([word for _, word in words if word in shared] for words in (old, new))
    return at[1] < at[0] and old_order == new_order


def _content_words(reading: Reading) -> Words:
    in_numbers = {at for number in reading.numbers for at in range(*number.extent)}
    words = [(reading.word_at(match.start()), match[0].lower()) for match in _CONTENT_WORD.finditer(reading.text)]
    return [(at, word) for at, word in words if at not in in_numbers]


def _words_of_each(
    reading: Reading, words: Words, shared: set[str], unit: str, pair: tuple[int, int]
) -> tuple[set[str], set[str]]:
    """Return the words that stand with only one of two values. A bare list of values has none."""
    if not any(min(pair) < at < max(pair) for at, _ in words):
        return set(), set()
    others = [number.first for number in reading.numbers if number.unit == unit]
    values = sorted({*pair, *others, *(term.first for term in reading.terms(unit))})
    places = [at for at, word in words if word in shared]
    things_follow = bool(places) and values[0] < places[0] and values[-1] < places[-1]
    starts = [0]
    for value, following in pairwise(values):
        stops = (at for at in range(value, following) if reading.words[at] in _PUNCTUATION)
        starts.append(next(stops, following if things_follow else value))
    clauses = dict(zip(values, pairwise([*starts, len(reading.words)]), strict=True))
    one, other = ({word for at, word in words if at in range(*clauses[value])} for value in pair)
    return one - other, other - one

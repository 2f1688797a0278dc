"""The currency that is written beside a number."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from paraphrase.checking.vocabulary import CENTS, CURRENCIES, Phrase

_LONGEST = max(map(len, CURRENCIES))


class Money(NamedTuple):
    # Any of which it can mean: ¥ is yen or yuan.
    currencies: frozenset[str] = frozenset()
    # How many words name it. 0 if none does.
    length: int = 0


def money_after(words: Sequence[str], end: int) -> Money:
    return _longest([tuple(words[end : end + length]) for length in range(_LONGEST, 0, -1)])


def leads_a_number(words: Sequence[str], at: int) -> bool:
    """Whether the currency named here belongs to the next number, as in "rated 4.5 $30"."""
    following = at + money_after(words, at).length
    return following > at and words[following][:1].isdecimal() and money_before(words, following).length > 0


def money_before(words: Sequence[str], first: int) -> Money:
    """Only a sign or a code goes before its number: the "dollars" of "5 dollars, 4 stars" is not the 4's."""
    last = words[first - 1] if first else ""
    if not (_is_sign(last) or last in CURRENCIES.get((last,), ())):
        return Money()
    return _longest([tuple(words[max(first - length, 0) : first]) for length in (2, 1)])


def cents_after(words: Sequence[str], end: int) -> Money:
    """The currency whose hundredth is named here, as by "cents" or "pence"."""
    named = (phrase for phrase in CENTS if tuple(words[end : end + len(phrase)]) == phrase)
    return next((Money(CENTS[phrase], len(phrase)) for phrase in named), Money())


def _longest(phrases: Sequence[Phrase]) -> Money:
    for phrase in phrases:
        if phrase in CURRENCIES:
            return Money(CURRENCIES[phrase], len(phrase))
    # A sign that the vocabulary lacks is a currency of its own.
    shortest = phrases[-1]
    return Money(frozenset(shortest), 1) if _is_sign("".join(shortest)) else Money()


def _is_sign(word: str) -> bool:
    return word != "" and unicodedata.category(word[-1]) == "Sc"

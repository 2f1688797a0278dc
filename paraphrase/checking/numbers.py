"""Reading the numbers in a text, in digits or words, with their units, currencies and hedges such as "about"."""

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from paraphrase.checking.vocabulary import CENTS, CUES, CURRENCIES, HEDGES_AFTER, HEDGES_BEFORE, Phrase

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_UNITS = {word: value for value, word in enumerate([*_SMALL.split(), "seventeen", "eighteen", "nineteen"])}
_TENS_WORDS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_TENS = {word: 10 * place for place, word in enumerate(_TENS_WORDS, 2)}
NUMBER_WORDS = frozenset(_UNITS | _TENS)
_SCALES = (("billion", 10**9), ("million", 10**6), ("thousand", 1000), ("grand", 1000), ("hundred", 100))
_METRES_IN = dict.fromkeys(CUES["feet"], 0.3048) | dict.fromkeys(["cm", "centimetres", "centimeters"], 0.01)
_HALVES = (["and", "a", "half"], ["1", "/", "2"], ["and", "1", "/", "2"], ["½"])
# The words between two amounts that make one of them, and the sign of the first: "fifty cents short of $20".
_OFFSETS = {
    **dict.fromkeys(["short of", "shy of", "under", "below", "less than"], -1),
    **dict.fromkeys(["over", "above", "more than"], 1),
}
_BESIDE_AN_OFFSET = CUES["within_a_hedge"] | CUES["metres"] | {"star", "stars", "point", "points"}
_ASIAN_DIGITS = {digit: value for value, digit in enumerate("〇一二三四五六七八九")} | {"零": 0, "两": 2}
_ASIAN_SCALES = {"十": 10, "百": 100, "千": 1000, "십": 10, "백": 100, "천": 1000}
# Each multiplies all that stands since the last of them.
_MYRIADS = {"万": 10**4, "萬": 10**4, "만": 10**4, "億": 10**8, "亿": 10**8, "억": 10**8}
_IN_FIGURES = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_MAX_NUMERAL_WORDS = 16
_LONGEST_CURRENCY = max(map(len, CURRENCIES))
# Where the true value lies from the number that is said.
BELOW, ABOVE = "below", "above"
_LONGEST_HEDGE = max(map(len, HEDGES_BEFORE | HEDGES_AFTER))
_ROUND_PRICES: tuple[float, ...] = (1, 5, 10, 50, 100, 500, 1000)
_HALVES_AND_WHOLES: tuple[float, ...] = (0.5, 1)
_MAX_SHARE_OFF = 0.1


@dataclass(frozen=True)
class Number:
    # Spoken, "twelve fifty" is 12.50 or 1,250.
    values: tuple[float, ...]
    first: int
    end: int
    # price, rating, size, distance or None.
    unit: str | None
    # The unit is written beside it, rather than guessed from the words around.
    is_marked: bool
    hedge: str | None
    currencies: frozenset[str]
    # Its first word and its end, with its currency.
    extent: tuple[int, int]

    def can_be(self, unit: str) -> bool:
        """Whether it may stand for a value of this unit. "Rated 4, for $4" has both, but "$4" alone is no rating."""
        return self.unit == unit or not self.is_marked

    def equals(self, value: float, within: float = 0.001) -> bool:
        return any(abs(one - value) <= within for one in self.values)


def read_numbers(words: Sequence[str], taken: Container[int]) -> list[Number]:
    """Return a text's numbers. `taken` are the places of words that belong to something else, such as a brand."""
    padded = [*("" if at in taken else word for at, word in enumerate(words)), *[""] * 12]
    found: list[Number] = []
    at = 0
    while at < len(words):
        values, end = _number_at(padded, at)
        if not values:
            at += 1
            continue
        number = _number_with_unit(padded, values, at, end)
        # The top of the scale in "4 out of 5", and the pronoun.
        is_scale = values[0] in (5, 10) and (padded[at - 1] == "/" or padded[at - 2 : at] == ["out", "of"])
        if not is_scale and (padded[at:end] != ["one"] or number.is_marked):
            if found and (combined := _combine_offset(padded, found[-1], number)):
                found[-1] = combined
            else:
                found.append(number)
        at = end
    return found


def _number_with_unit(words: list[str], values: tuple[float, ...], first: int, end: int) -> Number:
    before = _money_before(words, first)
    after = Money() if _leads_a_number(words, end) else _money_after(words, end)
    if not before.length and (cents := _cents_after(words, end)).length:
        values, after = tuple(value / 100 for value in values), cents
    if factor := _METRES_IN.get(words[end]):
        values = tuple(round(value * factor * 2) / 2 for value in values)
    marked = "price" if before.length or after.length else _unit_beside(words, first, end)
    extent = (first - before.length, end + after.length)
    # In "$20 Canadian", the word is more exact than the sign.
    currencies = after.currencies or before.currencies
    unit = marked or _likely_unit(words, first, end)
    return Number(values, first, end, unit, marked is not None, _hedge_of(words, *extent), currencies, extent)


def _combine_offset(words: list[str], one: Number, other: Number) -> Number | None:
    """Return the value that two numbers make: "two dollars short of fifty", "$20 minus one cent", "0.1 shy of 5"."""
    between = words[one.extent[1] : other.extent[0]]
    if not one.currencies:
        between = [word for word in between if word not in _BESIDE_AN_OFFSET]
    link = " ".join(between)
    base, amount, sign = (one, other, -1) if link in ("minus", "less") else (other, one, _OFFSETS.get(link, 0))
    is_offset = base.can_be("price") if amount.currencies else amount.values[0] < 1
    if not sign or not is_offset or amount.values[0] >= base.values[0]:
        return None
    return replace(
        one,
        values=tuple(round(value + sign * amount.values[0], 2) for value in base.values),
        end=other.end,
        unit=base.unit if base.is_marked else amount.unit,
        is_marked=base.is_marked or amount.is_marked,
        currencies=base.currencies or amount.currencies,
        extent=(one.extent[0], other.extent[1]),
    )


def _number_at(words: list[str], at: int) -> tuple[tuple[float, ...], int]:
    if words[at] == "half" and (words[at + 1] in CUES["metres"] or words[at + 2] in CUES["metres"]):
        return (0.5,), at + 1 + (words[at + 1] == "a")
    if words[at] == "a" and words[at + 1] in ("metre", "meter"):
        return (1.5 if words[at + 2 : at + 5] == ["and", "a", "half"] else 1,), at + 1
    if asian := _asian_number_at(words, at):
        return (asian[0],), asian[1]
    if words[at] in ("couple", "twice"):
        return (2,), at + 1 + (words[at + 1] == "of")
    value, end = _whole_at(words, at)
    if value is None:
        return (), at
    if half := next((one for one in _HALVES if words[end : end + len(one)] == one), None):
        return (value + 0.5,), end + len(half)
    if words[end + 1 : end + 4] == _HALVES[0] and words[end] in CUES["rating_after"] | CUES["metres"]:
        return (value + 0.5,), end
    if words[end] == "point" and words[end + 1] in _UNITS:
        digits = [_UNITS[word] for word in takewhile(_UNITS.__contains__, words[end + 1 : end + 3])]
        return (value + float("." + "".join(map(str, digits))),), end + 1 + len(digits)
    if (with_cents := _with_cents(words, value, at, end)) is not None:
        return (with_cents,), end
    if not words[at].isalpha() and (thousands := _with_thousands(words, at)):
        return thousands
    return _spoken_price(words, value, end)


def _with_cents(words: list[str], value: float, first: int, end: int) -> float | None:
    """Read "24 dollars 50" or "$24 and fifty cents". The cents are blanked, so that they are not read again."""
    # Only the euro's sign stands for a decimal point, as in 24€50.
    if _leads_a_number(words, end) and not (words[end] == "€" and words[first].isdecimal()):
        return None
    named = _money_after(words, end).length
    if value % 1 or not (named or _money_before(words, first).length):
        return None
    start = end + named + (words[end + named] == "and")
    cents, after = _whole_at(words, start)
    if cents is None:
        return None
    is_last = words[start - 1] != "and" or not words[after].isalnum()
    if not _cents_after(words, after).length and not (named and is_last and 10 <= cents < 100):
        return None
    words[start:after] = [""] * (after - start)
    return value + cents / 100


def _with_thousands(words: list[str], at: int) -> tuple[tuple[float, ...], int] | None:
    """Read 1.299 or 1 299, as other languages write thousands."""
    if re.fullmatch(r"\d{1,3}\.\d{3}", words[at]):
        return (float(words[at].replace(".", "")), float(words[at])), at + 1
    if re.fullmatch(r"\d{1,2} \d{3}", f"{words[at]} {words[at + 1]}"):
        return (float(words[at] + words[at + 1]), float(words[at]), float(words[at + 1])), at + 2
    return None


def _spoken_price(words: list[str], value: float, end: int) -> tuple[tuple[float, ...], int]:
    if words[end] == "oh" and words[end + 1] in _UNITS:
        return (value * 100 + _UNITS[words[end + 1]], value + _UNITS[words[end + 1]] / 100), end + 2
    second, after = _in_words(words, end)
    if second is None or not 10 <= second < 100:
        return (value,), end
    third, last = _in_words(words, after)
    if third is not None and 10 <= third < 100:
        return (value * 100 + second + third / 100,), last
    return (value + second / 100, value * 100 + second), after


def _whole_at(words: list[str], at: int) -> tuple[float | None, int]:
    word = words[at]
    if not word[:1].isdecimal():
        return _in_words(words, at)
    has_decimal_comma = "," in word[-3:]
    scale = 1000 if words[at + 1] == "k" else dict(_SCALES).get(words[at + 1])
    return float(word.replace(",", "." if has_decimal_comma else "")) * (scale or 1), at + 1 + bool(scale)


def _in_words(words: list[str], at: int) -> tuple[float | None, int]:
    total, end = None, at
    while True:
        value, after = _below_a_hundred(words, at)
        if words[at] == "a" and words[at + 1] in dict(_SCALES):
            value, after = 1, at + 1
        if value is None:
            return total, end
        scale = dict(_SCALES).get(words[after])
        total, end = (total or 0) + value * (scale or 1), after + bool(scale)
        if not scale:
            return total, end
        at = end + (words[end] == "and" or (words[end] == "," and words[end + 2] == "hundred"))


def _below_a_hundred(words: list[str], at: int) -> tuple[int | None, int]:
    if words[at] in _TENS:
        ones = _UNITS.get(words[at + 1], 0)
        return (_TENS[words[at]] + ones, at + 2) if 0 < ones < 10 else (_TENS[words[at]], at + 1)
    return _UNITS.get(words[at]), at + 1


def _unit_beside(words: list[str], at: int, end: int) -> str | None:
    before, after = words[at - 1], words[end]
    if after in CUES["metres"] or after in _METRES_IN:
        return "distance"
    if before in ("size", "sized"):
        return "size"
    return "rating" if after in ("star", "stars") else None


def _likely_unit(words: list[str], at: int, end: int) -> str | None:
    if words[end] in CUES["rating_after"]:
        return "rating"
    for word in reversed(words[max(at - 4, 0) : at]):
        if word in (".", ",", ";", "?", "!", "the", "those", "these", "all"):
            break
        if word in CUES["money_near"] or word in CUES["rating_near"]:
            return "price" if word in CUES["money_near"] else "rating"
    decimals = len(words[at].partition(".")[2])
    if decimals == 1 and words[at][1] == ".":
        return "rating"
    return "price" if decimals == 2 else None


def _asian_number_at(words: Sequence[str], first: int) -> tuple[float, int] | None:
    """Return the value and the end of a Japanese, Chinese or Korean number such as 1万5000, if one starts here."""
    total = group = digits = 0.0
    end = first
    for word in words[first : first + _MAX_NUMERAL_WORDS]:
        if word in _MYRIADS:
            total, group, digits = total + (group + digits or 1) * _MYRIADS[word], 0, 0
        elif word in _ASIAN_SCALES:
            group, digits = group + (digits or 1) * _ASIAN_SCALES[word], 0
        elif word in _ASIAN_DIGITS and (not digits or words[end - 1] in _ASIAN_DIGITS):
            digits = digits * 10 + _ASIAN_DIGITS[word]
        elif not digits and _IN_FIGURES.fullmatch(word):
            digits = float(word.replace(",", ""))
        else:
            break
        end += 1
    in_figures = [word[0].isdecimal() for word in words[first:end]]
    # Without figures or a currency it may be part of a word, as in 一番 and 百貨店.
    if all(in_figures) or not (any(in_figures) or _money_after(words, end).length):
        return None
    return total + group + digits, end


class Money(NamedTuple):
    # The currencies that it can mean: ¥ is yen or yuan.
    currencies: frozenset[str] = frozenset()
    # How many words name it. 0 if none does.
    length: int = 0


def _money_after(words: Sequence[str], end: int) -> Money:
    return _longest_currency([tuple(words[end : end + length]) for length in range(_LONGEST_CURRENCY, 0, -1)])


def _leads_a_number(words: Sequence[str], at: int) -> bool:
    """Whether the currency named here belongs to the next number, as in "rated 4.5 $30"."""
    following = at + _money_after(words, at).length
    return following > at and words[following][:1].isdecimal() and _money_before(words, following).length > 0


def _money_before(words: Sequence[str], first: int) -> Money:
    """Return the currency sign or code before a number. The "dollars" of "5 dollars, 4 stars" is not the 4's."""
    last = words[first - 1] if first else ""
    if not (_is_sign(last) or last in CURRENCIES.get((last,), ())):
        return Money()
    return _longest_currency([tuple(words[max(first - length, 0) : first]) for length in (2, 1)])


def _cents_after(words: Sequence[str], end: int) -> Money:
    """Return the currency whose hundredth is named here, as by "cents" or "pence"."""
    named = (phrase for phrase in CENTS if tuple(words[end : end + len(phrase)]) == phrase)
    return next((Money(CENTS[phrase], len(phrase)) for phrase in named), Money())


def _longest_currency(phrases: Sequence[Phrase]) -> Money:
    for phrase in phrases:
        if phrase in CURRENCIES:
            return Money(CURRENCIES[phrase], len(phrase))
    # A sign that the vocabulary lacks is a currency of its own.
    shortest = phrases[-1]
    return Money(frozenset(shortest), 1) if _is_sign("".join(shortest)) else Money()


def _is_sign(word: str) -> bool:
    return word != "" and unicodedata.category(word[-1]) == "Sc"


def _hedge_of(words: Sequence[str], first: int, end: int) -> str | None:
    """Return a number's hedge. `first` and `end` take in its currency."""
    while first and words[first - 1] in CUES["within_a_hedge"]:
        first -= 1
    after_unit = end + (words[end] in CUES["rating_after"] | CUES["metres"])
    for length in range(_LONGEST_HEDGE, 0, -1):
        before = HEDGES_BEFORE.get(tuple(words[max(first - length, 0) : first]))
        if hedge := before or HEDGES_AFTER.get(tuple(words[after_unit : after_unit + length])):
            return hedge
    return None


def is_rounding(unit: str, said: float, hedge: str | None, value: float) -> bool:
    """Whether `said` is the value rounded up or down to a round number, on the side that its hedge claims."""
    if hedge is None or (hedge == BELOW and said < value) or (hedge == ABOVE and said > value):
        return False
    if unit == "price":
        steps, most_off = _ROUND_PRICES, max(0.99, _MAX_SHARE_OFF * value)
    elif unit == "rating":
        steps, most_off = _HALVES_AND_WHOLES, 0.99 if hedge == ABOVE else 0.5
    elif unit == "distance":
        steps, most_off = _HALVES_AND_WHOLES, 0.5
    else:
        return False
    off = round(abs(said - value), 6)
    return off <= most_off and any(said % step == 0 and off < step for step in steps)

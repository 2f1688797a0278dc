"""The words that make a number approximate, and what an approximate number can stand for."""

from collections.abc import Sequence

from paraphrase.checking.vocabulary import CUES, HEDGES_AFTER, HEDGES_BEFORE

# Where the true value lies from the number that is said.
BELOW, ABOVE, NEAR = "below", "above", "near"

_LONGEST = max(map(len, HEDGES_BEFORE | HEDGES_AFTER))
_ROUND_PRICES: tuple[float, ...] = (1, 5, 10, 50, 100, 500, 1000)
_HALVES_AND_WHOLES: tuple[float, ...] = (0.5, 1)
_MOST_SHARE_OFF = 0.1


def hedge_of(words: Sequence[str], first: int, end: int) -> str | None:
    """`first` and `end` take in the number's currency."""
    while first and words[first - 1] in CUES["within_a_hedge"]:
        first -= 1
    after_unit = end + (words[end] in CUES["rating_after"] | CUES["metres"])
    for length in range(_LONGEST, 0, -1):
        before = HEDGES_BEFORE.get(tuple(words[max(first - length, 0) : first]))
        if hedge := before or HEDGES_AFTER.get(tuple(words[after_unit : after_unit + length])):
            return hedge
    return None


def is_rounding(unit: str, said: float, hedge: str | None, value: float) -> bool:
    """Whether `said` is the value rounded up or down to a round number, on the side that its hedge claims."""
    if hedge is None or (hedge == BELOW and said < value) or (hedge == ABOVE and said > value):
        return False
    if unit == "price":
        steps, most_off = _ROUND_PRICES, max(0.99, _MOST_SHARE_OFF * value)
    elif unit == "rating":
        steps, most_off = _HALVES_AND_WHOLES, 0.99 if hedge == ABOVE else 0.5
    elif unit == "distance":
        steps, most_off = _HALVES_AND_WHOLES, 0.5
    else:
        return False
    off = round(abs(said - value), 6)
    return off <= most_off and any(said % step == 0 and off < step for step in steps)

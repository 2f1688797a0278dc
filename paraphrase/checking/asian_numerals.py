"""Numbers as Japanese, Chinese and Korean write them: 1万5000, 1.5万, 八千."""

import re
from collections.abc import Sequence

from paraphrase.checking.money import money_after

_DIGITS = {digit: value for value, digit in enumerate("〇一二三四五六七八九")} | {"零": 0, "两": 2}
_SCALES = {"十": 10, "百": 100, "千": 1000, "십": 10, "백": 100, "천": 1000}
# Each multiplies all that stands since the last of them.
_MYRIADS = {"万": 10**4, "萬": 10**4, "만": 10**4, "億": 10**8, "亿": 10**8, "억": 10**8}
_IN_FIGURES = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_MOST_WORDS = 16


def asian_number_at(words: Sequence[str], first: int) -> tuple[float, int] | None:
    """Return the value and the end of such a number, if one starts here."""
    total = group = digits = 0.0
    end = first
    for word in words[first : first + _MOST_WORDS]:
        if word in _MYRIADS:
            total, group, digits = total + (group + digits or 1) * _MYRIADS[word], 0, 0
        elif word in _SCALES:
            group, digits = group + (digits or 1) * _SCALES[word], 0
        elif word in _DIGITS and (not digits or words[end - 1] in _DIGITS):
            digits = digits * 10 + _DIGITS[word]
        elif not digits and _IN_FIGURES.fullmatch(word):
            digits = float(word.replace(",", ""))
        else:
            break
        end += 1
    in_figures = [word[0].isdecimal() for word in words[first:end]]
    # Without figures or a currency it may be part of a word, as in 一番 and 百貨店.
    if all(in_figures) or not (any(in_figures) or money_after(words, end).length):
        return None
    return total + group + digits, end

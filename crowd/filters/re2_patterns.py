"""RE2 patterns, made to fit normalised text and searched many at a time."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import re2

from formats.text import normalise

_SET_MEMORY = 64 << 20
# In RE2's instructions. A class as wide as \pL takes 1,200 of them, each time that it is repeated.
MAX_PATTERN_SIZE = 50_000
# Room for a pattern of that size, and little more, so that RE2 gives up on a larger one early.
_PATTERN_MEMORY = 2 << 20
# The default rules fit. With a list of 5,000 words, one pattern for all takes up to 30 times as long as a set.
_MAX_SIZE_BY_LINE = 25_000

_TOKEN = re.compile(
    r"""\\Q(?P<quoted>.*?)(?:\\E|\Z)
      | \\.
      | (?P<opening>\[\^?)(?P<members>\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*)\]
      | (?P<literal>[^\x00-\x7f][\u0300-\u036f\u3099\u309a\uff9e\uff9f]*)""",
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(r"\[:\^?[a-z]+:\]|(?P<low>\\.|.)(?:-(?P<high>\\.|.))?", re.DOTALL)
# What may keep a pattern from treating a line as it would a text, or from ending at its bracket.
_NOT_FOR_LINES = re.compile(r"\\[AzQC]|\(\?\w*-")


class PatternError(ValueError):
    """A pattern that RE2 refuses, or that is too large."""


def _options(max_mem: int | None = None, case_sensitive: bool = False) -> Any:
    options = re2.Options()
    options.case_sensitive = case_sensitive
    options.log_errors = False
    options.never_capture = True
    if max_mem is not None:
        options.max_mem = max_mem
    return options


def compiled_size(pattern: str, case_sensitive: bool = False) -> int:
    """Return how many instructions the pattern compiles to. Raise PatternError if it cannot be used."""
    options = _options(_PATTERN_MEMORY, case_sensitive)
    too_large = (
        f"is too large: a pattern compiles to at most {MAX_PATTERN_SIZE:,} instructions. "
        "Lower the counts in {…}, or use a length rule"
    )
    try:
        # As typed first, so that the reason quotes the admin's own characters.
        size = re2.compile(pattern, options).programsize
        if not case_sensitive:
            size = re2.compile(fold_pattern(pattern), options).programsize
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error.args[0])
        if reason.startswith("pattern too large"):
            raise PatternError(too_large) from None
        raise PatternError(f"is not an RE2 pattern: {reason[:200]}") from None
    if size > MAX_PATTERN_SIZE:
        raise PatternError(too_large)
    return int(size)


def escape(text: str) -> str:
    return str(re2.escape(text))


def fold_pattern(pattern: str) -> str:
    """Normalise a pattern's literal characters as the text will be, without turning （ or ？ into operators."""
    return pattern if pattern.isascii() else _TOKEN.sub(_fold_token, pattern)


def _fold(characters: str) -> str:
    # The bars keep spaces at either end, which normalise would trim.
    return normalise(f"|{characters}|")[1:-1]


def _fold_token(token: re.Match[str]) -> str:
    if token["quoted"] is not None:
        return escape(_fold(token["quoted"]))
    if token["opening"]:
        return token["opening"] + _MEMBER.sub(_fold_member, token["members"]) + "]"
    if token["literal"] and (folded := _fold(token["literal"])) != token["literal"]:
        # The group keeps a following * or + on the whole of an expansion such as … to three dots.
        return f"(?:{escape(folded)})"
    return token[0]


def _fold_member(member: re.Match[str]) -> str:
    low, high = member["low"], member["high"] or member["low"]
    # A broad range such as [¡-￿] happens to span Ａ to Ｚ but does not mean a to z, so both ends must be foldable.
    if not low or any(len(end) > 1 or unicodedata.is_normalized("NFKC", end) for end in (low, high)):
        return member[0]
    forms = (set(_fold(chr(code))) for code in range(ord(low), min(ord(high), ord(low) + 255) + 1))
    codes = sorted({ord(form.pop()) for form in forms if len(form) == 1})
    # Written as ranges, so that a literal hyphen after them cannot start one.
    return member[0] + "".join(rf"\x{{{code:x}}}-\x{{{code:x}}}" for code in codes)


class PatternSet:
    """Says which of many patterns occur in a text, in one pass where memory allows. Safe to share between threads."""

    def __init__(self, patterns: Sequence[str], max_mem: int = _SET_MEMORY, case_sensitive: bool = False) -> None:
        self._patterns, self._case_sensitive = tuple(patterns), case_sensitive
        self._together = re2.Set.SearchSet(_options(max_mem, case_sensitive))
        try:
            # A set that runs out of memory answers "no match". The last pattern always matches, which tells them apart.
            for pattern in (*self._patterns, "^"):
                self._together.Add(pattern)
            self._together.Compile()
        except re2.error:
            self._together = None

    def search(self, text: str) -> list[int]:
        """Return the positions of the patterns that occur in a text, in no particular order."""
        data = text.encode(errors="replace")
        found: list[int] | None = self._together.Match(data) if self._together is not None else None
        if not found:
            return [index for index, pattern in enumerate(self._separate) if pattern.search(data)]
        found.remove(len(self._patterns))
        return found

    def matching(self, lines: Collection[str]) -> set[str]:
        """Return those of the lines in which some pattern occurs. They are searched as one text, which is quicker."""
        if not (self._patterns and lines and self._by_line):
            return {line for line in lines if self.search(line)}
        data, start, found = "\n".join(lines).encode(), 0, set()
        while start <= len(data) and (match := self._by_line.search(data, start)):
            at = match.start()
            end = data.find(b"\n", at) % (len(data) + 1)
            found.add(data[data.rfind(b"\n", 0, at) + 1 : end].decode())
            start = end + 1
        return found

    @cached_property
    def _by_line(self) -> Any:
        """One pattern that matches wherever any of them does within a line, or None if there is no quick one."""
        if any(map(_NOT_FOR_LINES.search, self._patterns)):
            return None
        options = _options(_SET_MEMORY, self._case_sensitive)
        options.never_nl = options.longest_match = True
        try:
            joined = re2.compile("|".join(f"(?m:{pattern})" for pattern in self._patterns).encode(), options)
        except re2.error:
            return None
        return joined if joined.programsize <= _MAX_SIZE_BY_LINE else None

    @cached_property
    def _separate(self) -> list[Any]:
        return [re2.compile(pattern, _options(case_sensitive=self._case_sensitive)) for pattern in self._patterns]

"""A text as words, numbers and signs, each with its place."""

import re
import unicodedata
from typing import NamedTuple

_NUMBER = r"\d{1,3}(?:,\d{3}){1,4}(?!\d)(?:\.\d+)?|\d{1,15}(?:\.\d+|,\d\d?(?![\d,]))?"
# One token, so that "A$150" differs from "a $150 hat".
_DOLLAR_SIGN = r"(?:us|au?|ca?|hk|mx|nt|nz|r|sg?)\$"
_TOKEN = re.compile(rf"{_NUMBER}|{_DOLLAR_SIGN}|[a-zà-öø-ɏ]+(?:'[a-z]+)?|[^\s\-‐‑\u200b-\u200f\ufeff]")


class Token(NamedTuple):
    text: str
    start: int
    end: int


def tokenise(text: str) -> list[Token]:
    # A character at a time, so that places hold in the original.
    folded = text.lower() if text.isascii() else "".join(map(_folded, text))
    return [Token(match[0], *match.span()) for match in _TOKEN.finditer(folded)]


def phrase_of(text: str) -> tuple[str, ...]:
    return tuple(token.text for token in tokenise(text))


def _folded(character: str) -> str:
    plain = "'" if character == "’" else unicodedata.normalize("NFKC", character).lower()
    return plain if len(plain) == 1 else character

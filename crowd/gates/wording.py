"""Checking the text that staff write for workers to read."""

from formats.text import is_storable, normalise
from projects.errors import invalid


def clean_text(field: str, text: object, limit: int, when_empty: str) -> str:
    if not isinstance(text, str) or not normalise(text):
        raise invalid(field, when_empty)
    # A browser's form sends CRLF, and a script LF.
    text = text.replace("\r\n", "\n").strip()
    if len(text) > limit:
        raise invalid(field, f"Keep it within {limit:,} characters. It has {len(text):,}.")
    if not is_storable(text):
        raise invalid(field, "The text holds a NUL or a broken character.")
    return text

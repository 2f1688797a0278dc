"""Counts in English sentences."""


def pluralise(count: int, singular: str, plural: str = "") -> str:
    """Return "1 row" or "2,000 rows". Give `plural` where adding an s is not enough, as for "row has"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"

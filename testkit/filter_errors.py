"""The two ways in which filter rules go wrong: hitting real text, and missing junk."""

from collections.abc import Sequence

from crowd.filters.rules import Matcher
from testkit.real_text import Row

FIELDS = ("text", "verbal", "non_verbal")


def false_hits(matcher: Matcher, rows: Sequence[Row]) -> list[str]:
    """Return one offending text for each row that has a hit in any field."""
    hit = ([text for field, text in row.items() if matcher.hits(field, text)] for row in rows)
    return [texts[0] for texts in hit if texts]


def missed_junk(matcher: Matcher, junk: Sequence[str]) -> list[str]:
    """Return the junk that gets through in at least one field."""
    return [text for text in junk if not all(matcher.hits(field, text) for field in FIELDS)]

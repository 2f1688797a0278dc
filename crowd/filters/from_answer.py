"""Turning a bad answer into a rule."""

from typing import Any

from crowd.kinds import KINDS
from crowd.models import Answer
from projects.errors import invalid


def rule_against(answer: Answer, field: str = "", part: str = "") -> dict[str, Any]:
    """A rule that hits the field's whole text or, given `part`, any text that contains it."""
    texts = KINDS[answer.kind].texts(answer.data)
    if not texts:
        raise invalid("field", "This answer has no text to make a rule from.")
    if not field and len(texts) == 1:
        (field,) = texts
    if field not in texts:
        raise invalid("field", f"Name the field to make a rule from: {' or '.join(texts)}.")
    if part.strip():
        return {"type": "contains", "values": [part.strip()], "fields": [field]}
    return {"type": "exact", "values": [texts[field]], "fields": [field]}

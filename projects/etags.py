"""The guard that keeps a write from acting on anything but what its page, or its preview, showed.

A page lists the facts that it shows and carries their etag. The write lists them again under its lock, and compares.
An etag holds one short hash for each fact, so a refusal can say which of them changed.
"""

import hashlib
import json
from collections.abc import Mapping

from projects.errors import Conflict

# Each value by the label that an admin knows it by. Money is given formatted, and a set of ids as a sorted list.
Facts = Mapping[str, object]

MAX_ETAG_LENGTH = 2000
_LONGEST_QUOTED = 120


class StaleEtag(Conflict):
    """The facts are no longer those that were shown. `etag` is that of the present ones."""

    def __init__(self, message: str, etag: str) -> None:
        super().__init__("changed", message)
        self.etag = etag


def etag_of(facts: Facts) -> str:
    return ".".join(_hash(label, value) for label, value in facts.items())


def shown_facts(facts: Facts) -> Facts:
    """Return the facts that people are shown. Lists, such as the ids acted on, count only in the etag."""
    return {label: value for label, value in facts.items() if not isinstance(value, list | tuple)}


def require_etag(etag: str | None, facts: Facts) -> None:
    """Raise StaleEtag unless `etag` is that of these facts. None stands for a caller who was shown nothing."""
    present = etag_of(facts)
    if etag is None or etag == present:
        return
    shown = set(etag.split("."))
    changes = [_describe(label, value) for label, value in facts.items() if _hash(label, value) not in shown]
    details = f" {'; '.join(changes)}." if etag and changes else ""
    raise StaleEtag(f"Nothing was done, because this has changed since it was shown.{details}", present)


def etag_has_fact(etag: str, label: str, value: object) -> bool:
    """Return whether the page that carried this etag showed this value under this label."""
    return _hash(label, value) in etag.split(".")


def _hash(label: str, value: object) -> str:
    text = json.dumps([label, value], default=str, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=5).hexdigest()


def _describe(label: str, value: object) -> str:
    if isinstance(value, bool):
        return f"{label}: now {'yes' if value else 'no'}"
    if value is None or value == "":
        return f"{label}: now none"
    if isinstance(value, list | tuple | dict) or len(str(value)) > _LONGEST_QUOTED:
        return f"{label}: changed"
    return f"{label}: now {value:,}" if isinstance(value, int) else f"{label}: now {value}"

import random
from collections.abc import Set

# Blind draws that may miss before the few eligible responses are listed instead.
_PATIENCE = 200


class NegativePool:
    """One split's responses to one task.

    Negatives are drawn by row, as in the paper, not by distinct text: otherwise a common response would be true more
    often than false, and a model could score without reading the utterance.
    """

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self._rows: list[tuple[str, str]] = []
        self._distinct: dict[str, str] = {}

    def add(self, key: str, text: str) -> None:
        self._rows.append((key, text))
        self._distinct.setdefault(key, text)

    def draw(self, count: int, true_keys: Set[str]) -> list[str]:
        """Up to `count` responses, none with a true key and no two with the same."""
        drawn: dict[str, str] = {}
        for _ in range(_PATIENCE):
            key, text = self._pick(self._rows)
            if key not in true_keys:
                drawn.setdefault(key, text)
            if len(drawn) == count:
                return list(drawn.values())
        rest = [row for row in self._distinct.items() if row[0] not in true_keys and row[0] not in drawn]
        while rest and len(drawn) < count:
            row = self._pick(rest)
            rest.remove(row)
            drawn[row[0]] = row[1]
        return list(drawn.values())

    def _pick(self, rows: list[tuple[str, str]]) -> tuple[str, str]:
        # random() is the one method whose sequence Python promises to keep from version to version.
        return rows[int(self._random.random() * len(rows))]

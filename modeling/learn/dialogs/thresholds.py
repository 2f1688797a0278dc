"""Where to cut a ranking so that its F1 is highest. No torch here."""

from collections.abc import Sequence
from itertools import accumulate


def best_threshold(scored: Sequence[tuple[float, bool]], true_count: int) -> float | None:
    """From chances, each with whether it is right. `true_count` includes the true ones that were never scored."""
    ranked = sorted(scored, reverse=True)
    chances, hits = [*(chance for chance, _ in ranked), 0.0], accumulate(is_right for _, is_right in ranked)
    cuts = [
        (right / (taken + true_count), (chances[taken - 1] + chances[taken]) / 2)
        for taken, right in enumerate(hits, 1)
        if right and chances[taken] < chances[taken - 1]
    ]
    return max(cuts)[1] if cuts else None

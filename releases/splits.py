import hashlib
from collections.abc import Mapping, Sequence

from releases.models import SPLITS


def assign_splits(sizes: Mapping[str, int], ratios: Sequence[float], seed: int) -> dict[str, str]:
    """Give each group, whole, to a split, so that the splits' rows come close to the ratios."""
    groups = sorted(sizes, key=lambda group: hashlib.sha256(f"{seed}:{group}".encode()).digest())
    total = sum(sizes.values())
    # Train comes last and takes the rest; with too few groups to go round, it is the one that keeps them.
    *held_out, remainder = [(split, ratio) for split, ratio in zip(SPLITS, ratios, strict=True) if ratio > 0][::-1]
    assigned: dict[str, str] = {}
    for index, (split, ratio) in enumerate(held_out):
        rows = 0
        while groups:
            spare = len(groups) - (len(held_out) - index if rows else 1)
            if spare <= 0 or (rows and rows + sizes[groups[-1]] / 2 > ratio * total):
                break
            rows += sizes[groups[-1]]
            assigned[groups.pop()] = split
    return assigned | dict.fromkeys(groups, remainder[0])

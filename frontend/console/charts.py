"""Geometry for console/parts/chart.html."""

import math
from collections.abc import Sequence
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 44, 384, 12, 172
GRID_LINES = 4
MOST_X_LABELS = 10


def line_chart(title: str, points: Sequence[tuple[int, float]]) -> dict[str, Any]:
    """Values by epoch, on an axis that starts at zero."""
    step = _round_step(max(value for _, value in points) / GRID_LINES)

    def x_of(index: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (index + 0.5) / len(points), 1)

    def y_of(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (step * GRID_LINES), 1)

    every = math.ceil(len(points) / MOST_X_LABELS)
    return {
        "title": title,
        "grid": [{"y": y_of(step * line), "label": f"{step * line:g}"} for line in range(GRID_LINES + 1)],
        "points": [
            {
                "x": x_of(index),
                "y": y_of(value),
                "epoch": epoch,
                "value": f"{value:.3g}",
                "labelled": index % every == 0,
            }
            for index, (epoch, value) in enumerate(points)
        ],
    }


def _round_step(least: float) -> float:
    if least <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(magnitude * factor for factor in (1, 1.5, 2, 2.5, 5, 10) if magnitude * factor >= least)

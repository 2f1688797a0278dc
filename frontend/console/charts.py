"""Geometry for console/parts/chart.html, bar_chart.html and share_chart.html."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 44, 384, 12, 172
GRID_LINES = 4
MOST_X_LABELS = 10
# Of one character of an axis label, with some room.
LETTER_WIDTH = 8


@dataclass(frozen=True)
class Bar:
    # Under its left edge, and in full.
    tick: str
    name: str
    count: int
    style: str = ""


@dataclass(frozen=True)
class Share:
    name: str
    size: int
    text: str
    style: str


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


def bar_chart(bars: Sequence[Bar], mark: tuple[float, str] | None = None) -> dict[str, Any]:
    """Counts over adjoining ranges. `mark` is a labelled line, at a position counted in bars."""
    highest = max(bars, key=lambda bar: bar.count)
    step = math.ceil(_round_step(highest.count / GRID_LINES))
    width = (RIGHT - LEFT) / max(len(bars), 6)
    every = math.ceil((max(len(bar.tick) for bar in bars) + 1) * LETTER_WIDTH / width)

    def y_of(count: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * count / (step * GRID_LINES), 1)

    drawn = []
    for index, bar in enumerate(bars):
        x, height = LEFT + width * index, max(BOTTOM - y_of(bar.count), 1 if bar.count else 0)
        fits = x + len(bar.tick) * LETTER_WIDTH / 2 <= RIGHT + LETTER_WIDTH
        box = {"x": x, "y": BOTTOM - height, "width": width - min(width / 6, 2), "height": height}
        labelled = index % every == 0 and fits
        drawn.append({"bar": bar, "labelled": labelled, **{name: round(value, 1) for name, value in box.items()}})
    return {
        "grid": [{"y": y_of(step * line), "label": _short(step * line)} for line in range(GRID_LINES + 1)],
        "bars": drawn,
        "highest": highest,
        "total": sum(bar.count for bar in bars),
        "mark": mark and {"x": round(LEFT + width * mark[0], 1), "label": mark[1], "late": width * mark[0] > 220},
    }


def share_chart(shares: Sequence[Share]) -> list[dict[str, Any]]:
    """One bar, cut into parts. Positions are in per cent of its width."""
    total, start, parts = sum(max(share.size, 0) for share in shares) or 1, 0.0, []
    for share in shares:
        width = 100 * max(share.size, 0) / total
        parts.append({"share": share, "x": round(start, 2), "width": round(width, 2)})
        start += width
    return parts


def round_width(least: float) -> int:
    """Of a histogram's ranges."""
    return math.ceil(_round_step(least))


def _short(count: int) -> str:
    return f"{count / 1000:g}k" if count >= 1000 else str(count)


def _round_step(least: float) -> float:
    if least <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(magnitude * factor for factor in (1, 1.5, 2, 2.5, 5, 10) if magnitude * factor >= least)


def curves_chart(title: str, series: Sequence[Sequence[Sequence[float]]]) -> dict[str, Any]:
    """Lines of (epochs done, value), on axes that start at zero. A line keeps its number even if it is empty."""
    points = [point for line in series for point in line]
    step = _round_step(max(value for _, value in points) / GRID_LINES)
    epochs = math.ceil(max(epoch for epoch, _ in points)) or 1

    def place(epoch: float, value: float) -> tuple[float, float]:
        y = BOTTOM - (BOTTOM - TOP) * value / (step * GRID_LINES)
        return round(LEFT + (RIGHT - LEFT) * epoch / epochs, 1), round(y, 1)

    return {
        "title": title,
        "grid": [{"y": place(0, step * line)[1], "label": f"{step * line:g}"} for line in range(GRID_LINES + 1)],
        "ticks": [(place(epoch, 0)[0], epoch) for epoch in range(0, epochs + 1, math.ceil(epochs / MOST_X_LABELS))],
        "lines": [[place(*point) for point in line] for line in series],
        "last": [f"{line[-1][1]:.3g}" for line in series if line],
    }

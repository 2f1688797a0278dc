"""A chart of measured points and a fitted curve, which runs on beyond them within the band of its interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from formats.charts.canvas import CARD_AREA, COLOURS, GRID, INK, Canvas, round_step

_GRID_LINES = 4
_AREA = CARD_AREA._replace(height=236, right=368, bottom=212)


class Measured(NamedTuple):
    size: float
    value: float
    hint: str


class Fitted(NamedTuple):
    size: float
    value: float
    low: float
    high: float


def forecast_chart(label: str, measured: Sequence[Measured], fit: Sequence[Fitted], suffix: str = "") -> str:
    """Draw values against sizes, each doubling as wide as the last. `suffix` follows each tick of the values."""
    area, canvas = _AREA, Canvas(_AREA.width, _AREA.height, label)
    values = [*(one.value for one in measured), *(end for one in fit for end in (one.low, one.high))]
    step = round_step((max(values) - min(values)) / _GRID_LINES)
    last = math.ceil(max(values) / step) or 1
    first = min(math.floor(min(values) / step), last - 1)
    present = max(one.size for one in measured)
    sizes = [*(one.size for one in measured), *(one.size for one in fit)]
    ticks = _doublings(present, min(sizes), max(sizes))
    least = min(*sizes, *ticks)
    doublings = math.log2(max(sizes) / least)

    def x_of(size: float) -> float:
        return area.left + (area.right - area.left) * (math.log2(size / least) / doublings if doublings else 0.5)

    def y_of(value: float) -> float:
        return area.bottom - (area.bottom - area.top) * (value / step - first) / (last - first)

    def path(points: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{x_of(size):.1f},{y_of(value):.1f}" for size, value in points)

    for tick in (step * at for at in range(first, last + 1)):
        if suffix == "%" and tick > 100:
            continue
        canvas.add("line", x1=area.left, x2=area.right, y1=y_of(tick), y2=y_of(tick), stroke=GRID)
        canvas.text(f"{tick:.4g}{suffix}", area.left - 8, y_of(tick) + 4, "end")
    for size in ticks:
        canvas.text(f"{size:,.0f}", x_of(size), area.bottom + 19, "middle")
    if fit:
        edge = [*((one.size, one.high) for one in fit), *((one.size, one.low) for one in reversed(fit))]
        canvas.add("polygon", points=path(edge), fill=COLOURS[0], fill_opacity="0.14")
        canvas.add("line", x1=x_of(present), x2=x_of(present), y1=area.top - 14, y2=area.bottom, stroke=INK)
        canvas.text("Measured", x_of(present) - 6, area.top - 6, "end")
        canvas.text("Forecast", x_of(present) + 6, area.top - 6)
        line = {"fill": "none", "stroke": COLOURS[0], "stroke_width": 2}
        canvas.add("polyline", points=path([one[:2] for one in fit if one.size <= present]), **line)
        ahead = path([one[:2] for one in fit if one.size >= present])
        canvas.add("polyline", points=ahead, stroke_dasharray="5 4", **line)
    for one in measured:
        canvas.add("circle", one.hint, cx=x_of(one.size), cy=y_of(one.value), r=3, fill=COLOURS[0])
    return str(canvas)


def _doublings(present: float, least: float, most: float) -> list[float]:
    """Return the halvings and doublings of the present size from about the least to the most."""
    first, last = math.ceil(math.log2(least / present) - 0.15), math.floor(math.log2(most / present))
    return [present * 2.0**at for at in range(first, last + 1)]

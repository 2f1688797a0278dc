"""Charts of points: lines over epochs, scatter plots, and estimates with their intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from formats.charts.canvas import CARD_AREA, COLOURS, FADED, GRID, INK, Canvas, Plot, round_step

_WIDTH, _HEIGHT, _MARGIN, _LEGEND = 1000, 520, 30, 300
_GRID_LINES, _MOST_EPOCH_LABELS, _MOST_DOTS = 4, 10, 12
_ROW, _NAMES_WIDTH, _LONGEST_NAME = 24, 116, 15


class ScatterPoint(NamedTuple):
    x: float
    y: float
    group: int
    hint: str


class Estimate(NamedTuple):
    name: str
    value: float
    # None if it has no interval.
    bounds: tuple[float, float] | None
    group: int
    hint: str


def interval_chart(label: str, estimates: Sequence[Estimate], suffix: str = "") -> str:
    """Draw each estimate as a dot on the line of its interval, one under another. `suffix` follows each tick."""
    ends = [end for one in estimates for end in one.bounds or (one.value,)]
    step = round_step((max(ends) - min(ends)) / _GRID_LINES)
    first = math.floor(min(ends) / step)
    last = math.ceil(max(ends) / step)
    if first == last:
        # All the values are the same, and may be the most that there can be, such as 100%.
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    left, right, bottom = _NAMES_WIDTH, CARD_AREA.width - 22, _ROW * len(estimates) + 4
    canvas = Canvas(CARD_AREA.width, bottom + 20, f"{label}. {'; '.join(one.hint for one in estimates)}")

    def x_of(value: float) -> float:
        return left + (right - left) * (value / step - first) / (last - first)

    for tick in (step * at for at in range(first, last + 1)):
        canvas.add("line", x1=x_of(tick), x2=x_of(tick), y1=0, y2=bottom, stroke=GRID)
        canvas.text(f"{tick:.4g}{suffix}", x_of(tick), bottom + 15, "middle")
    for row, one in enumerate(estimates):
        y, colour = _ROW * row + 14, COLOURS[one.group % len(COLOURS)]
        name = one.name if len(one.name) <= _LONGEST_NAME else one.name[: _LONGEST_NAME - 1] + "…"
        canvas.text(name, 0, y + 4)
        if one.bounds:
            low, high = map(x_of, one.bounds)
            canvas.add("line", x1=low, x2=high, y1=y, y2=y, stroke=colour, stroke_width=3)
        canvas.add("circle", one.hint, cx=x_of(one.value), cy=y, r=5, fill=colour, stroke=INK)
    return str(canvas)


def line_chart(label: str, series: Sequence[Sequence[Sequence[float]]]) -> str:
    """Draw lines of (epochs done, value). The stylesheet colours line N by the class `series-N`."""
    area, points = CARD_AREA, [point for line in series for point in line]
    step = round_step(max(value for _, value in points) / _GRID_LINES)
    epochs = math.ceil(max(epoch for epoch, _ in points)) or 1
    ends = ", ".join(f"{value:.3g}" for line in series for _, value in line[-1:])
    plot = Plot(f"{label}, at the end: {ends}", area, {step * at: f"{step * at:g}" for at in range(_GRID_LINES + 1)})

    def x_of(epoch: float) -> float:
        return area.left + (area.right - area.left) * epoch / epochs

    for tick in range(0, epochs + 1, math.ceil(epochs / _MOST_EPOCH_LABELS)):
        plot.text(str(tick), x_of(tick), area.bottom + 19, "middle")
    for number, line in enumerate(series):
        path = " ".join(f"{x_of(epoch):.1f},{plot.y_of(value):.1f}" for epoch, value in line)
        plot.add("polyline", class_=f"series-{number}", points=path)
        if len(line) <= _MOST_DOTS:
            for epoch, value in line:
                hint = f"Epoch {epoch:g}: {value:.3g}"
                plot.add("circle", hint, class_=f"series-{number}", cx=x_of(epoch), cy=plot.y_of(value), r=3)
    return str(plot)


def scatter_chart(label: str, points: Sequence[ScatterPoint], coloured: Mapping[int, str], axes: Sequence[str]) -> str:
    """Draw points in a plane. `coloured` names the groups that get a colour."""
    canvas, colours = Canvas(_WIDTH, _HEIGHT, label), dict(zip(coloured, COLOURS, strict=False))
    width, height = _WIDTH - _LEGEND - _MARGIN, _HEIGHT - _MARGIN - 2
    canvas.add("rect", x=_MARGIN, y=2, width=width, height=height, fill="none", stroke=GRID)
    xs, ys = [one.x for one in points], [one.y for one in points]
    left, right, low, high = min(xs), max(xs), min(ys), max(ys)
    for one in sorted(points, key=lambda one: one.group in colours):
        x = _MARGIN + 10 + (width - 20) * (one.x - left) / (right - left or 1)
        y = height - 8 - (height - 20) * (one.y - low) / (high - low or 1)
        radius = 4 if one.group in colours else 3
        canvas.add("circle", one.hint, cx=x, cy=y, r=radius, fill=colours.get(one.group, FADED), fill_opacity="0.8")
    canvas.text(axes[0], _MARGIN + width / 2, _HEIGHT - 8, "middle")
    canvas.text(axes[1], -height / 2, 18, "middle", transform="rotate(-90)")
    for place, (group, colour) in enumerate(colours.items()):
        canvas.add("circle", cx=_WIDTH - _LEGEND + 18, cy=16 + 22 * place, r=5, fill=colour)
        canvas.text(coloured[group], _WIDTH - _LEGEND + 30, 20 + 22 * place)
    return str(canvas)

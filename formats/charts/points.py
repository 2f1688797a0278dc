"""Points in a plane, with a few of their groups in colour."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from formats.charts.canvas import COLOURS, FADED, GRID, Canvas

_WIDTH, _HEIGHT, _MARGIN, _LEGEND = 1000, 520, 30, 300


class ScatterPoint(NamedTuple):
    x: float
    y: float
    group: int
    hint: str


def scatter_chart(label: str, points: Sequence[ScatterPoint], coloured: Mapping[int, str], axes: Sequence[str]) -> str:
    """`coloured` names the groups that get a colour."""
    canvas, colours = Canvas(_WIDTH, _HEIGHT, label), dict(zip(coloured, COLOURS, strict=False))
    width, height = _WIDTH - _LEGEND - _MARGIN, _HEIGHT - _MARGIN - 2
    canvas.add("rect", x=_MARGIN, y=2, width=width, height=height, fill="none", stroke=GRID)
    (left, right), (low, high) = (
        (min(values), max(values)) for values in ([one.x for one in points], [one.y for one in points])
    )
    for one in sorted(points, key=lambda one: one.group in colours):
        x = _MARGIN + 10 + (width - 20) * (one.x - left) / (right - left or 1)
        y = height - 8 - (height - 20) * (one.y - low) / (high - low or 1)
        canvas.add(
            "circle",
            one.hint,
            cx=x,
            cy=y,
            r=4 if one.group in colours else 3,
            fill=colours.get(one.group, FADED),
            fill_opacity="0.8",
        )
    canvas.text(axes[0], _MARGIN + width / 2, _HEIGHT - 8, "middle")
    canvas.text(axes[1], -height / 2, 18, "middle", transform="rotate(-90)")
    for place, (group, colour) in enumerate(colours.items()):
        canvas.add("circle", cx=_WIDTH - _LEGEND + 18, cy=16 + 22 * place, r=5, fill=colour)
        canvas.text(coloured[group], _WIDTH - _LEGEND + 30, 20 + 22 * place)
    return str(canvas)

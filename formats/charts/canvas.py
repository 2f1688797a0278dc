"""An SVG to draw on, and its axes. It has no inline styles, which the pages' security policy would refuse."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

# Okabe and Ito's colours, which readers with colour blindness can tell apart. The console's dark scheme, in
# console.css, finds some of these by their values.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a800", "#000000")
INK, GRID, FADED = "#1a2233", "#dbdfe7", "#c3c9d6"


class Area(NamedTuple):
    """The size of a chart, and the edges of the plot within it."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


# The sizes of a chart in a report, and on a card of the console.
REPORT_AREA = Area(width=520, height=266, left=62, right=510, top=26, bottom=222)
CARD_AREA = Area(width=392, height=204, left=44, right=384, top=20, bottom=180)


class Canvas:
    """An SVG that needs no stylesheet, though a page's own may restyle it."""

    def __init__(self, width: int, height: float, label: str, more: Mapping[str, str] | None = None) -> None:
        size = {"width": str(width), "height": f"{height:.0f}", "viewBox": f"0 0 {width} {height:.0f}"}
        font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12", "fill": INK}
        self._root = ElementTree.Element(
            "svg",
            {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria-label": label}
            | size
            | font
            | dict(more or {}),
        )

    def add(self, name: str, hint: str = "", /, **attributes: object) -> ElementTree.Element:
        """Add an element, with a `hint` that shows on hovering. In names, `_` stands for `-`, except in `class_`."""
        texts = {
            key.rstrip("_").replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for key, value in attributes.items()
        }
        element = ElementTree.SubElement(self._root, name, texts)
        if hint:
            ElementTree.SubElement(element, "title").text = _printable(hint)
        return element

    def text(self, words: str, x: float, y: float, anchor: str = "start", **attributes: object) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, **attributes).text = _printable(words)

    def legend(self, names: Sequence[str], x: float, y: float) -> None:
        for name, colour in zip(names, COLOURS, strict=False):
            self.add("rect", x=x, y=y - 9, width=10, height=10, fill=colour)
            self.text(name, x + 14, y)
            x += 30 + 6.5 * len(name)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")


class Plot(Canvas):
    """A canvas with a labelled grid line for each tick of a value axis, which starts at zero."""

    def __init__(self, label: str, area: Area, ticks: Mapping[Any, str]) -> None:
        super().__init__(area.width, area.height, label)
        self.scale, self._bottom = (area.bottom - area.top) / max(ticks), area.bottom
        for value, text in ticks.items():
            self.add("line", x1=area.left, x2=area.right, y1=self.y_of(value), y2=self.y_of(value), stroke=GRID)
            self.text(text, area.left - 6, self.y_of(value) + 4, "end")

    def y_of(self, value: float) -> float:
        return self._bottom - value * self.scale


def count_ticks(highest: float) -> list[int]:
    """Return round whole numbers from 0 to at least the highest count."""
    power = 10 ** max(math.floor(math.log10(max(highest, 1) / 5)), 0)
    step = next(power * factor for factor in (1, 2, 5, 10) if highest / (power * factor) <= 5)
    return list(range(0, max(math.ceil(highest / step), 1) * step + 1, step))


def round_step(least: float) -> float:
    """Return the smallest round number that is at least this."""
    if least <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(magnitude * factor for factor in (1, 1.5, 2, 2.5, 5, 10) if magnitude * factor >= least)


def _printable(text: str) -> str:
    # XML cannot hold control characters at all.
    return "".join(one if one.isprintable() or one == "\n" else " " for one in text)

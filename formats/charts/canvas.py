"""SVG with attributes only, so that it needs no stylesheet in a paper and passes the pages' security policy."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a800", "#000000")
INK, GRID, FADED = "#1a2233", "#dbdfe7", "#c3c9d6"


class Canvas:
    def __init__(self, width: int, height: float, label: str) -> None:
        size = {"width": str(width), "height": f"{height:.0f}", "viewBox": f"0 0 {width} {height:.0f}"}
        font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12", "fill": INK}
        self._root = ElementTree.Element(
            "svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria-label": label} | size | font
        )

    def add(self, name: str, hint: str = "", /, **attributes: object) -> ElementTree.Element:
        """`hint` shows on hovering."""
        texts = {
            key.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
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


def ticks(highest: float) -> list[int]:
    """Round whole numbers from 0 to at least this."""
    power = 10 ** max(math.floor(math.log10(max(highest, 1) / 5)), 0)
    step = next(power * factor for factor in (1, 2, 5, 10) if highest / (power * factor) <= 5)
    return list(range(0, max(math.ceil(highest / step), 1) * step + 1, step))


def _printable(text: str) -> str:
    # XML cannot hold control characters at all.
    return "".join(one if one.isprintable() or one == "\n" else " " for one in text)

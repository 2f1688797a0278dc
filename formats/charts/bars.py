"""Bar charts: histograms, horizontal bars, and one bar that is cut into shares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from formats.charts.canvas import CARD_AREA, COLOURS, REPORT_AREA, Canvas, Plot, count_ticks

_LONGEST_LABEL = 30
# The width of one character of an axis label, with some room.
_LETTER_WIDTH = 8

# A count for each category, by the name of the series.
Series = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Bar:
    # The label under its left edge, and its range in full.
    tick: str
    name: str
    count: int
    # The stylesheet colours it by the class `shade-STYLE`.
    style: str = ""


@dataclass(frozen=True)
class Share:
    name: str
    size: int
    text: str
    style: str


def histogram(label: str, categories: Sequence[str], series: Series, across: str, up: str) -> str:
    """Draw the series side by side. `across` and `up` name the axes."""
    area, highest = REPORT_AREA, max((max(counts, default=0) for counts in series.values()), default=0)
    plot = Plot(label, area, {tick: f"{tick:,}" for tick in count_ticks(highest)})
    step = (area.right - area.left) / max(len(categories), 1)
    for at, category in enumerate(categories):
        width = 0.86 * step / len(series)
        for place, (name, counts) in enumerate(series.items()):
            x, count = area.left + (at + 0.07) * step + place * width, counts[at]
            box = {"x": x, "y": plot.y_of(count), "width": width, "height": count * plot.scale}
            plot.add("rect", f"{name}, {category}: {count:,}", fill=COLOURS[place], **box)
        # Labels are counted from the end, since the last bar may stand for all that is longer.
        if (len(categories) - 1 - at) % (len(categories) // 14 + 1) == 0:
            plot.text(category, area.left + (at + 0.5) * step, area.bottom + 16, "middle")
    plot.text(across, (area.left + area.width) / 2, area.bottom + 36, "middle")
    plot.text(up, 2, 13)
    if len(series) > 1:
        plot.legend(list(series), area.right - sum(30 + 6.5 * len(name) for name in series), 13)
    return str(plot)


def range_chart(label: str, bars: Sequence[Bar], mark: tuple[float, str] | None = None) -> str:
    """Draw counts over adjoining ranges. `mark` is a labelled line, at a position that is counted in bars."""
    area, highest = CARD_AREA, max(bars, key=lambda bar: bar.count)
    label += f": {sum(bar.count for bar in bars):,} in all, most in {highest.name}, with {highest.count:,}"
    ticks = {tick: f"{tick / 1000:g}k" if tick >= 1000 else str(tick) for tick in count_ticks(highest.count)}
    plot = Plot(f"{label}; {mark[1]}." if mark else f"{label}.", area, ticks)
    step = (area.right - area.left) / max(len(bars), 6)
    every = math.ceil((max(len(bar.tick) for bar in bars) + 1) * _LETTER_WIDTH / step)
    for at, bar in enumerate(bars):
        x, height = area.left + step * at, max(bar.count * plot.scale, 1) if bar.count else 0
        box = {"x": x, "y": area.bottom - height, "width": step - min(step / 6, 2), "height": height}
        plot.add("rect", f"{bar.name}: {bar.count:,}", class_=f"shade-{bar.style or 'main'}", **box)
        if at % every == 0 and x + len(bar.tick) * _LETTER_WIDTH / 2 <= area.width:
            plot.add("line", class_="tick", x1=x, x2=x, y1=area.bottom, y2=area.bottom + 5)
            plot.text(bar.tick, x, area.bottom + 19, "middle")
    if mark:
        position, text = mark
        x = area.left + step * position
        plot.add("line", class_="mark", x1=x, x2=x, y1=3, y2=area.bottom)
        offset, anchor = (-5, "end") if step * position > 220 else (5, "start")
        plot.text(text, x + offset, 14, anchor, class_="mark-label")
    return str(plot)


def share_bar(shares: Sequence[Share]) -> str:
    """Draw one bar that is cut into parts, and that stretches to any size. The page gives the legend."""
    svg = {"class": "shares", "preserveAspectRatio": "none", "aria-hidden": "true"}
    canvas, start = Canvas(1000, 16, "", svg), 0.0
    shown = [share for share in shares if share.size > 0]
    for share in shown:
        width = 1000 * share.size / sum(one.size for one in shown)
        canvas.add(
            "rect", f"{share.name}: {share.text}", class_=f"shade-{share.style}", x=start, width=width, height=16
        )
        start += width
    return str(canvas)


def horizontal_bars(label: str, categories: Sequence[str], series: Series) -> str:
    names = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in categories]
    left, top, step = 12 + 7.8 * max(map(len, names), default=0), 26, 8 + 12 * len(series)
    canvas = Canvas(REPORT_AREA.width, top + step * len(categories), label)
    scale = (REPORT_AREA.width - left - 64) / max(1, *(count for counts in series.values() for count in counts), 1)
    for at, name in enumerate(names):
        canvas.text(name, left - 6, top + at * step + 6 * len(series) + 4, "end")
        for place, (group, counts) in enumerate(series.items()):
            y, length = top + at * step + 12 * place, counts[at] * scale
            hint = f"{group}, {categories[at]}: {counts[at]:,}"
            canvas.add("rect", hint, x=left, y=y, width=length, height=11, fill=COLOURS[place])
            if counts[at]:
                canvas.text(f"{counts[at]:,}", left + length + 4, y + 9.5, font_size=11)
    if len(series) > 1:
        canvas.legend(list(series), left, 13)
    return str(canvas)


def bin_counts(series: Mapping[str, list[list[int]]], most: int) -> tuple[list[str], dict[str, list[int]]]:
    """Return categories and series from pairs of a value and its count. The last bin takes all from `most` on."""
    values = [value for pairs in series.values() for value, _ in pairs] or [1]
    bins = range(min(*values, 1), min(max(values), most) + 1)
    counts = {
        name: [sum(count for value, count in pairs if min(value, most) == one) for one in bins]
        for name, pairs in series.items()
    }
    return [f"{one}+" if one == most else str(one) for one in bins], counts

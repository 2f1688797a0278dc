"""Bar charts of counts. `series` gives a count for each category, by the name of the series."""

from collections.abc import Mapping, Sequence

from formats.charts.canvas import COLOURS, GRID, Canvas, ticks

WIDTH = 520
_LONGEST_LABEL = 30

Series = Mapping[str, Sequence[int]]


def histogram(label: str, categories: Sequence[str], series: Series, across: str, up: str) -> str:
    left, top, bottom = 62, 26, 222
    canvas, marks = Canvas(WIDTH, 266, label), ticks(max((max(one, default=0) for one in series.values()), default=0))
    scale, step = (bottom - top) / marks[-1], (WIDTH - left - 10) / max(len(categories), 1)
    for mark in marks:
        canvas.add("line", x1=left, x2=WIDTH - 10, y1=bottom - mark * scale, y2=bottom - mark * scale, stroke=GRID)
        canvas.text(f"{mark:,}", left - 6, bottom - mark * scale + 4, "end")
    for at, category in enumerate(categories):
        width = 0.86 * step / len(series)
        for place, (name, counts) in enumerate(series.items()):
            box = {
                "x": left + (at + 0.07) * step + place * width,
                "y": bottom - counts[at] * scale,
                "width": width,
                "height": counts[at] * scale,
            }
            canvas.add("rect", f"{name}, {category}: {counts[at]:,}", fill=COLOURS[place], **box)
        # Counted from the end, since the last bar may stand for all that is longer.
        if (len(categories) - 1 - at) % (len(categories) // 14 + 1) == 0:
            canvas.text(category, left + (at + 0.5) * step, bottom + 16, "middle")
    canvas.text(across, (left + WIDTH) / 2, bottom + 36, "middle")
    canvas.text(up, 2, 13)
    if len(series) > 1:
        canvas.legend(list(series), WIDTH - 10 - sum(30 + 6.5 * len(name) for name in series), 13)
    return str(canvas)


def horizontal_bars(label: str, categories: Sequence[str], series: Series) -> str:
    names = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in categories]
    left, top, step = 12 + 7.8 * max(map(len, names), default=0), 26, 8 + 12 * len(series)
    canvas = Canvas(WIDTH, top + step * len(categories), label)
    scale = (WIDTH - left - 64) / max(1, *(count for counts in series.values() for count in counts), 1)
    for at, name in enumerate(names):
        canvas.text(name, left - 6, top + at * step + 6 * len(series) + 4, "end")
        for place, (group, counts) in enumerate(series.items()):
            y, length = top + at * step + 12 * place, counts[at] * scale
            canvas.add(
                "rect",
                f"{group}, {categories[at]}: {counts[at]:,}",
                x=left,
                y=y,
                width=length,
                height=11,
                fill=COLOURS[place],
            )
            if counts[at]:
                canvas.text(f"{counts[at]:,}", left + length + 4, y + 9.5, font_size=11)
    if len(series) > 1:
        canvas.legend(list(series), left, 13)
    return str(canvas)


def bin_counts(series: Mapping[str, list[list[int]]], most: int) -> tuple[list[str], dict[str, list[int]]]:
    """From pairs of a value and its count. The last bin takes all from `most` on."""
    values = [value for pairs in series.values() for value, _ in pairs] or [1]
    bins = range(min(*values, 1), min(max(values), most) + 1)
    counts = {
        name: [sum(count for value, count in pairs if min(value, most) == one) for one in bins]
        for name, pairs in series.items()
    }
    return [f"{one}{'+' * (one == most)}" for one in bins], counts

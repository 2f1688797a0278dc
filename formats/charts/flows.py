"""A flow chart of what follows what, a column for each step."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from formats.charts.canvas import COLOURS, Canvas

_STEP, _HEIGHT, _BAR, _GAP, _MOST_IN_A_STEP = 150, 400, 8, 14, 7
_OTHER = "other"


class Node(NamedTuple):
    step: int
    name: str


def flow_chart(label: str, links: Iterable[tuple[int, str, str, int]]) -> str:
    """Draw links, each of which is a step, what happens in it, what happens next, and how often."""
    flows = _merged(
        Counter({(Node(step, source), Node(step + 1, target)): count for step, source, target, count in links})
    )
    sizes = _sizes(flows)
    steps = max((step for step, _ in sizes), default=0) + 1
    scale = _HEIGHT / max(sum(size for (step, _), size in sizes.items() if step == 0), 1)
    tops, filled = {}, defaultdict[int, float](lambda: 8.0)
    for node in sorted(sizes, key=lambda node: (node.name == _OTHER, -sizes[node], node)):
        tops[node] = filled[node.step]
        filled[node.step] += max(sizes[node] * scale, 12) + _GAP
    canvas = Canvas(steps * _STEP, max(filled.values(), default=20), label)
    names = sorted({name.partition(":")[0] for _, name in sizes})
    colours = {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(names)}
    leaving, entering = dict(tops), dict(tops)
    for source, target in sorted(flows, key=lambda pair: (tops[pair[0]], tops[pair[1]])):
        width, left, right = flows[source, target] * scale, source.step * _STEP + _BAR, target.step * _STEP
        start, end, middle = leaving[source], entering[target], (left + right) / 2
        leaving[source], entering[target] = start + width, end + width
        low_start, low_end = start + max(width, 0.5), end + max(width, 0.5)
        # The band is filled, since a line that is wider than its bend is tight would fold over itself.
        band = (
            f"M{left} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {right} {end:.1f}"
            f"V{low_end:.1f}C{middle} {low_end:.1f} {middle} {low_start:.1f} {left} {low_start:.1f}Z"
        )
        hint = f"{source.name} → {target.name}: {flows[source, target]:,}"
        canvas.add("path", hint, d=band, fill=colours[source.name.partition(":")[0]], fill_opacity="0.25")
    for node, top in tops.items():
        height, (act, _, rest) = max(sizes[node] * scale, 1), node.name.partition(":")
        x = node.step * _STEP
        canvas.add("rect", f"{node.name}: {sizes[node]:,}", x=x, y=top, width=_BAR, height=height, fill=colours[act])
        for line, words in enumerate([f"{act}:", rest[:24]] if rest else [act]):
            canvas.text(words, x + _BAR + 3, top + height / 2 + 11 * line - 1, font_size=10)
    return str(canvas)


def _sizes(flows: Counter[tuple[Node, Node]]) -> Counter[Node]:
    leaving, entering = Counter[Node](), Counter[Node]()
    for (source, target), count in flows.items():
        leaving[source] += count
        entering[target] += count
    return leaving | entering


def _merged(flows: Counter[tuple[Node, Node]]) -> Counter[tuple[Node, Node]]:
    """Return the flows with each step's rarest nodes merged into one."""
    renamed, kept = {}, Counter[int]()
    for node, _ in sorted(_sizes(flows).items(), key=lambda pair: (-pair[1], pair[0])):
        kept[node.step] += 1
        renamed[node] = node if kept[node.step] <= _MOST_IN_A_STEP else Node(node.step, _OTHER)
    merged = Counter[tuple[Node, Node]]()
    for (source, target), count in flows.items():
        merged[renamed[source], renamed[target]] += count
    return merged

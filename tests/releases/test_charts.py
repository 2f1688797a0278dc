"""The console's charts. Those of reports are tested with the reports."""

from xml.etree import ElementTree

import pytest

from formats.charts.bars import Bar, Share, range_chart, share_bar
from formats.charts.points import line_chart


def shapes(svg, name):
    return ElementTree.fromstring(svg).findall(f"{{*}}{name}")


def test_bars_are_as_tall_as_their_counts_and_a_tiny_one_still_shows():
    bars = [Bar(str(at), f"<b>{at}", count, "warn") for at, count in enumerate([4000, 1000, 1, 0])]
    svg = range_chart('"Wages"', bars, (1.5, "floor <5"))
    assert [float(rect.get("height")) for rect in shapes(svg, "rect")] == [160, 40, 1, 0]
    label = ElementTree.fromstring(svg).get("aria-label")
    assert label == '"Wages": 5,001 in all, most in <b>0, with 4,000; floor <5.'
    second, mark = shapes(svg, "rect")[1], shapes(svg, "line")[-1]
    assert float(mark.get("x1")) == pytest.approx(float(second.get("x")) + float(second.get("width")) / 2, abs=1.5)


def test_shares_fill_the_bar_and_leave_out_what_is_not_positive():
    shares = [Share("Part", size, str(size), "main") for size in (3, -5, 0, 1)]
    drawn = [(float(rect.get("x")), float(rect.get("width"))) for rect in shapes(share_bar(shares), "rect")]
    assert drawn == [(0, 750), (750, 250)]
    assert not shapes(share_bar(shares[1:3]), "rect")


def test_a_line_keeps_its_colour_when_an_earlier_one_is_empty():
    svg = line_chart("Loss", [[], [(0, 4.0), (2, 0.0)]])
    assert [(line.get("class"), line.get("points")) for line in shapes(svg, "polyline")] == [
        ("series-0", ""),
        ("series-1", "44.0,20.0 384.0,180.0"),
    ]

"""The dashboards' figures as charts."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise
from typing import Any

from crowd.batches.progress import BatchProgress
from crowd.dashboard.answer_stats import Acceptance, AnswerTimes, Timeline, TimeRange
from crowd.dashboard.figures import Cost
from crowd.dashboard.wages import WorkTotals, round_wage_down
from crowd.pay.balances import BalanceTotals
from formats.money import format_money, to_major
from frontend.console.charts import Bar, Share, bar_chart, round_width

WAGE_RANGES = 13

_PERIODS = {1: "minute", 60: "hour", 24 * 60: "day", 7 * 24 * 60: "week"}


def format_duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 119.5:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _format_day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def timeline_chart(timeline: Timeline, time_zone: str) -> dict[str, Any]:
    chart = {"title": "Answers over time", "counted": "Answers", "ranges": f"From ({time_zone})"}
    if not timeline.periods:
        return chart
    days, first = timeline.minutes // (24 * 60), timeline.periods[0].start
    period = _PERIODS.get(timeline.minutes) or (f"{days // 7} weeks" if days else f"{timeline.minutes} min")
    bars = [
        Bar(_format_day(one.start), f"{_format_day(one.start)} {one.start.year}", one.answers)
        if days
        else Bar(f"{one.start:%H:%M}", f"{_format_day(one.start)}, {one.start:%H:%M}", one.answers)
        for one in timeline.periods
    ]
    return {**chart, "note": f"per {period}" if days else f"per {period} from {_format_day(first)}", **bar_chart(bars)}


def times_chart(times: AnswerTimes) -> dict[str, Any]:
    chart = {"title": "Time per answer", "counted": "Answers", "ranges": "Seconds"}
    if times.median is None:
        return chart
    used = [index for index, one in enumerate(times.histogram) if one.answers]
    ranges = times.histogram[: max(used[-1] + 1, 6)]
    bars = [
        Bar(str(one.start), f"{one.start} to {one.end}" if one.end else f"{one.start} or more", one.answers)
        for one in ranges
    ]
    mark = (sum(_fraction_below(one, times.median) for one in ranges), f"median {format_duration(times.median)}")
    return {**chart, "note": "in seconds", **bar_chart(bars, mark)}


def _fraction_below(one: TimeRange, seconds: float) -> float:
    """How much of the range lies below this time."""
    return min(max((seconds - one.start) / ((one.end or 2 * one.start) - one.start), 0), 1)


def wage_chart(workers: Collection[WorkTotals], floor: int | None, currency: str) -> dict[str, Any]:
    chart = {"title": "Workers by wage", "counted": "Workers", "ranges": f"{currency} an hour"}
    wages = sorted(max(round_wage_down(work.hourly), 0) for work in workers if work.hourly is not None)
    if not wages:
        return chart
    # The last range takes all the rest, so that a few very fast workers cannot squeeze everyone else into one bar.
    width = round_width(max(wages[(len(wages) - 1) * 9 // 10], floor or 0) / (WAGE_RANGES - 2))
    counts = Counter(min(wage // width, WAGE_RANGES - 1) for wage in wages)
    edges = [f"{to_major(index * width, currency).normalize():,f}" for index in range(WAGE_RANGES)]
    names = [*(f"{start} to {end}" for start, end in pairwise(edges)), f"{edges[-1]} or more"]
    ticks = [*edges[:-1], f"{edges[-1]}+"]
    bars = [
        Bar(ticks[index], name, counts[index], "warn" if (index + 1) * width <= (floor or 0) else "")
        for index, name in enumerate(names)
    ]
    mark = (floor / width, f"floor {format_money(floor, currency)}") if floor else None
    return {**chart, "note": f"{currency} an hour", **bar_chart(bars, mark)}


def _count_shares(*parts: tuple[str, int, str]) -> list[Share]:
    return [Share(name, count, f"{count:,}", style) for name, count, style in parts]


def _money_shares(currency: str, *parts: tuple[str, int, str]) -> list[Share]:
    return [Share(name, amount, format_money(amount, currency), style) for name, amount, style in parts]


def progress_shares(progress: BatchProgress, upstream: int) -> list[Share]:
    return _count_shares(
        ("Answered", progress.answered, "main"),
        ("Being written", progress.leased, "warn"),
        ("Open", progress.open, "light"),
        *[("In later instalments", progress.scheduled, "grey")] * bool(progress.scheduled),
        *[("May come from the batch it follows", upstream, "faint")] * bool(upstream),
    )


def acceptance_shares(acceptance: Acceptance) -> list[Share]:
    return _count_shares(
        ("Accepted", acceptance.accepted, "good"),
        ("Paid but excluded", acceptance.excluded, "warn"),
        ("Rejected", acceptance.rejected, "bad"),
        ("Held for review", acceptance.held, "light"),
        ("Not reviewed", acceptance.unreviewed, "grey"),
    )


def cost_shares(cost: Cost, currency: str) -> list[Share]:
    return _money_shares(
        currency,
        ("So far", cost.so_far, "main"),
        ("For answers still wanted", cost.to_finish - cost.upstream, "light"),
        *[("For items yet to come, if all are usable", cost.upstream, "faint")] * bool(cost.upstream),
    )


def money_shares(totals: BalanceTotals, currency: str) -> list[Share]:
    rare = [
        ("Kept for a marketplace to pay", totals.reserved, "grey"),
        ("Owed to erased workers", totals.owed_to_erased, "bad"),
        ("Carried forward", totals.carried_forward, "faint"),
    ]
    return _money_shares(
        currency,
        ("Paid", totals.paid, "good"),
        ("In a payout", totals.in_payout, "warn"),
        ("Payable", totals.payable, "main"),
        ("Held for review", totals.held, "light"),
        *(part for part in rare if part[1]),
    )

"""Template tags that draw the dashboards' figures as charts."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from babel.dates import format_timedelta
from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from crowd.batches.progress import BatchProgress, count_items
from crowd.dashboard.answer_stats import Acceptance, AnswerTimes, Timeline, TimeRange
from crowd.dashboard.figures import BatchPay, Cost, batch_figures
from crowd.dashboard.finish_estimate import RemainingAnswers
from crowd.dashboard.question_summary import summarise_questions
from crowd.dashboard.wages import WorkTotals, round_wage_down, wage_of
from crowd.models import Batch, BatchState, Worker
from crowd.pay.balances import Balance, BalanceTotals, sum_balances
from formats.charts.bars import Bar, Share, range_chart, share_bar
from formats.charts.canvas import round_step
from formats.money import format_money, to_major
from projects.models import Project

MAX_WORKERS_SHOWN = 10
MIN_TIME_RANGES = 6
WAGE_RANGES = 13

_PERIODS = {1: "minute", 60: "hour", 24 * 60: "day", 7 * 24 * 60: "week"}

register = template.Library()


@register.simple_tag
def dashboard_styles() -> str:
    return format_html('<link rel="stylesheet" href="{}">', static("frontend/dashboard.css"))


@register.inclusion_tag("console/pay/batch_dashboard.html")
def batch_dashboard(batch: Batch, progress: BatchProgress | None = None, items: int | None = None) -> dict[str, Any]:
    figures, project = batch_figures(batch, progress), batch.project
    busiest = sorted(figures.work.items(), key=lambda pair: (-pair[1].answers, pair[0]))[:MAX_WORKERS_SHOWN]
    workers = Worker.objects.in_bulk([worker_id for worker_id, _ in busiest])
    return {
        "project": project,
        "batch": batch,
        "figures": figures,
        "items": items or count_items(batch),
        "progress_shares": _progress_shares(figures.progress, figures.remaining),
        "cost_shares": _cost_shares(figures.cost, project.currency),
        "summary": summarise_questions(batch) if batch.wording and figures.acceptance.answers else None,
        "busiest": [(workers[worker_id], work, wage_of([work], project.wage_floor)) for worker_id, work in busiest],
    }


def _progress_shares(progress: BatchProgress, remaining: RemainingAnswers) -> list[Share]:
    parts = [
        ("Answered", progress.answered, "main"),
        ("Being written", progress.leased, "warn"),
        ("Open", progress.open, "light"),
    ]
    if progress.scheduled:
        parts.append(("In later instalments", progress.scheduled, "grey"))
    if to_come := remaining.upstream + remaining.later:
        parts.append(
            ("May come as later turns" if remaining.later else "May come from the batch it follows", to_come, "faint")
        )
    return [Share(name, count, f"{count:,}", style) for name, count, style in parts]


def _cost_shares(cost: Cost, currency: str) -> list[Share]:
    parts = [("So far", cost.so_far, "main"), ("For answers still wanted", cost.to_finish - cost.upstream, "light")]
    if cost.upstream:
        parts.append(("For items yet to come, if all are usable", cost.upstream, "faint"))
    return [Share(name, amount, format_money(amount, currency), style) for name, amount, style in parts]


def _bar_chart(
    title: str,
    counted: str,
    ranges: str,
    note: str = "",
    bars: Sequence[Bar] = (),
    mark: tuple[float, str] | None = None,
) -> dict[str, Any]:
    """Return the context of bar_chart.html. `counted` and `ranges` head the columns of the chart's table."""
    svg = range_chart(f"{title}, {note}. {counted}", bars, mark) if bars else ""
    return {"title": title, "counted": counted, "ranges": ranges, "note": note, "bars": bars, "svg": svg}


@register.inclusion_tag("console/parts/bar_chart.html")
def timeline_chart(timeline: Timeline, project: Project) -> dict[str, Any]:
    labels = ("Answers over time", "Answers", f"From ({project.time_zone})")
    if not timeline.periods:
        return _bar_chart(*labels)
    periods, days = timeline.periods, timeline.minutes // (24 * 60)
    if days:
        note = f"per {_PERIODS.get(timeline.minutes, f'{days // 7} weeks')}"
        bars = [Bar(_day(one.start), f"{_day(one.start)} {one.start.year}", one.answers) for one in periods]
    else:
        note = f"per {_PERIODS.get(timeline.minutes, f'{timeline.minutes} min')} from {_day(periods[0].start)}"
        bars = [Bar(f"{one.start:%H:%M}", f"{_day(one.start)}, {one.start:%H:%M}", one.answers) for one in periods]
    return _bar_chart(*labels, note, bars)


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


@register.inclusion_tag("console/parts/bar_chart.html")
def times_chart(times: AnswerTimes) -> dict[str, Any]:
    labels = ("Time per answer", "Answers", "Seconds")
    if times.median is None:
        return _bar_chart(*labels)
    last_used = max(index for index, one in enumerate(times.histogram) if one.answers)
    ranges = times.histogram[: max(last_used + 1, MIN_TIME_RANGES)]
    bars = [
        Bar(str(one.start), f"{one.start} to {one.end}" if one.end else f"{one.start} or more", one.answers)
        for one in ranges
    ]
    mark = (sum(_fraction_below(one, times.median) for one in ranges), f"median {duration(times.median)}")
    return _bar_chart(*labels, "in seconds", bars, mark)


def _fraction_below(one: TimeRange, seconds: float) -> float:
    """Return how much of the range lies below this time."""
    return min(max((seconds - one.start) / ((one.end or 2 * one.start) - one.start), 0), 1)


@register.inclusion_tag("console/parts/bar_chart.html")
def wage_chart(work: Mapping[int, WorkTotals], project: Project) -> dict[str, Any]:
    floor, currency = project.wage_floor, project.currency
    labels = ("Workers by wage", "Workers", f"{currency} an hour")
    wages = sorted(max(round_wage_down(one.hourly), 0) for one in work.values() if one.hourly is not None)
    if not wages:
        return _bar_chart(*labels)
    # The last range takes all the rest, so that a few very fast workers cannot squeeze everyone else into one bar.
    ninth_decile = wages[(len(wages) - 1) * 9 // 10]
    width = math.ceil(round_step(max(ninth_decile, floor or 0) / (WAGE_RANGES - 2)))
    counts = Counter(min(wage // width, WAGE_RANGES - 1) for wage in wages)
    edges = [f"{to_major(index * width, currency).normalize():,f}" for index in range(WAGE_RANGES)]
    names = [*(f"{start} to {end}" for start, end in pairwise(edges)), f"{edges[-1]} or more"]
    ticks = [*edges[:-1], f"{edges[-1]}+"]
    bars = [
        Bar(ticks[index], name, counts[index], "warn" if (index + 1) * width <= (floor or 0) else "")
        for index, name in enumerate(names)
    ]
    mark = (floor / width, f"floor {format_money(floor, currency)}") if floor else None
    return _bar_chart(*labels, f"{currency} an hour", bars, mark)


@register.inclusion_tag("console/parts/share_chart.html")
def shares(parts: Sequence[Share]) -> dict[str, Any]:
    return {"parts": parts, "svg": share_bar(parts)}


@register.inclusion_tag("console/pay/acceptance.html")
def acceptance_chart(acceptance: Acceptance) -> dict[str, Any]:
    parts = [
        ("Accepted", acceptance.accepted, "good"),
        ("Paid but excluded", acceptance.excluded, "warn"),
        ("Rejected", acceptance.rejected, "bad"),
        ("Held for review", acceptance.held, "light"),
        ("Not reviewed", acceptance.unreviewed, "grey"),
    ]
    return {"acceptance": acceptance} | shares(
        [Share(name, count, f"{count:,}", style) for name, count, style in parts]
    )


@register.inclusion_tag("console/parts/share_chart.html")
def money_chart(money: BalanceTotals | Balance, project: Project) -> dict[str, Any]:
    totals = sum_balances([money]) if isinstance(money, Balance) else money
    parts = [
        ("Paid", totals.paid, "good"),
        ("In a payout", totals.in_payout, "warn"),
        ("Payable", totals.payable, "main"),
        ("Held for review", totals.held, "light"),
    ]
    rare_parts = [
        ("Kept for a marketplace to pay", totals.reserved, "grey"),
        ("Owed to erased workers", totals.owed_to_erased, "bad"),
        ("Carried forward", totals.carried_forward, "faint"),
    ]
    parts += [(name, amount, style) for name, amount, style in rare_parts if amount]
    return shares([Share(name, amount, format_money(amount, project.currency), style) for name, amount, style in parts])


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 119.5:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


@register.filter
def roughly_until(moment: datetime) -> str:
    wait = max(moment - timezone.now(), timedelta(minutes=1))
    return format_timedelta(wait, granularity="minute", threshold=2, locale="en")


@register.filter
def live_below_floor(batches: Sequence[BatchPay]) -> list[BatchPay]:
    return [one for one in batches if one.wage.below_floor and one.batch.state != BatchState.CLOSED]

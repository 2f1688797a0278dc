from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from babel.dates import format_timedelta
from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from crowd.batches.progress import BatchProgress
from crowd.dashboard.answer_stats import Acceptance, AnswerTimes, Timeline
from crowd.dashboard.figures import BatchPay, batch_figures
from crowd.dashboard.wages import WorkTotals, wage_of
from crowd.models import Batch, BatchState, Worker
from crowd.pay.balances import Balance, BalanceTotals, sum_balances
from frontend.console.charts import Share, share_chart
from frontend.console.pay import dashboard_charts
from projects.models import Project

MOST_WORKERS_SHOWN = 10

register = template.Library()


@register.simple_tag
def dashboard_styles() -> str:
    return format_html('<link rel="stylesheet" href="{}">', static("frontend/dashboard.css"))


@register.inclusion_tag("console/pay/batch_dashboard.html")
def batch_dashboard(batch: Batch, progress: BatchProgress | None = None, items: int | None = None) -> dict[str, Any]:
    figures, project = batch_figures(batch, progress), batch.project
    busiest = sorted(figures.work.items(), key=lambda pair: (-pair[1].answers, pair[0]))[:MOST_WORKERS_SHOWN]
    workers = Worker.objects.in_bulk([worker_id for worker_id, _ in busiest])
    return {
        "project": project,
        "batch": batch,
        "figures": figures,
        "items": items or batch.items.count(),
        "progress_shares": dashboard_charts.progress_shares(figures.progress, figures.remaining.upstream),
        "cost_shares": dashboard_charts.cost_shares(figures.cost, project.currency),
        "busiest": [(workers[worker_id], work, wage_of([work], project.wage_floor)) for worker_id, work in busiest],
    }


@register.inclusion_tag("console/parts/bar_chart.html")
def timeline_chart(timeline: Timeline, project: Project) -> dict[str, Any]:
    return dashboard_charts.timeline_chart(timeline, project.time_zone)


@register.inclusion_tag("console/parts/bar_chart.html")
def times_chart(times: AnswerTimes) -> dict[str, Any]:
    return dashboard_charts.times_chart(times)


@register.inclusion_tag("console/parts/bar_chart.html")
def wage_chart(work: Mapping[int, WorkTotals], project: Project) -> dict[str, Any]:
    return dashboard_charts.wage_chart(work.values(), project.wage_floor, project.currency)


@register.inclusion_tag("console/parts/share_chart.html")
def shares(parts: Sequence[Share]) -> dict[str, Any]:
    return {"parts": share_chart(parts)}


@register.inclusion_tag("console/pay/acceptance.html")
def acceptance_chart(acceptance: Acceptance) -> dict[str, Any]:
    return {"acceptance": acceptance, **shares(dashboard_charts.acceptance_shares(acceptance))}


@register.inclusion_tag("console/parts/share_chart.html")
def money_chart(money: BalanceTotals | Balance, project: Project) -> dict[str, Any]:
    totals = sum_balances([money]) if isinstance(money, Balance) else money
    return shares(dashboard_charts.money_shares(totals, project.currency))


@register.filter
def duration(seconds: float | None) -> str:
    return "–" if seconds is None else dashboard_charts.format_duration(seconds)


@register.filter
def roughly_until(moment: datetime) -> str:
    wait = max(moment - timezone.now(), timedelta(minutes=1))
    return format_timedelta(wait, granularity="minute", threshold=2, locale="en")


@register.filter
def live_below_floor(batches: Sequence[BatchPay]) -> list[BatchPay]:
    return [one for one in batches if one.wage.below_floor and one.batch.state != BatchState.CLOSED]

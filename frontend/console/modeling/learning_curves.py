"""The pages that list, start and show learning curves."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from crowd.kinds import KINDS
from formats.charts.forecasts import Fitted, Measured, forecast_chart
from formats.money import decimal_places, format_money
from frontend.console.base import StaffRequest, paginate, staff_page
from frontend.console.forms import bind_form, errors_shown_in
from frontend.console.modeling.runs import ReleaseForm, SettingsField
from modeling.comparison import settings_in_use
from modeling.learn.release_checks import likely_tasks
from modeling.learn.settings import SELECTION_RECIPES
from modeling.learning_curves import actions
from modeling.learning_curves.shares import SHARES
from modeling.models import LearningCurve, Run
from projects.models import Project
from releases.holds import holds_on


def _tasks() -> list[tuple[str, str]]:
    return [(task, task) for kind in KINDS.values() for task in kind.release_tasks]


class CurveForm(ReleaseForm):
    task = forms.ChoiceField(choices=_tasks)
    recipe = forms.ChoiceField(choices=[(recipe, recipe) for recipe in SELECTION_RECIPES])
    repeats = forms.IntegerField(
        initial=actions.DEFAULT_REPEATS,
        min_value=1,
        max_value=actions.MAX_REPEATS,
        help_text=f"Each trains on {len(SHARES)} shares, which together have twice the rows of a run.",
    )
    settings = SettingsField()

    def __init__(self, project: Project, chosen: str | None = None, **options: Any) -> None:
        super().__init__(project, chosen, **options)
        # The usual example is a time limit, which would spoil the forecast.
        self.fields["settings"].help_text = "Those of a run, one on each line, such as inputs=U or epochs=2."
        shown = next((release for release in self.releases if str(release.pk) == chosen), None) or self.releases.first()
        with_rows = likely_tasks(shown.manifest) if shown and shown.manifest else []
        self.initial["task"] = next((task for task, _ in _tasks() if task in with_rows), None)


def _curves_in(project: Project) -> QuerySet[LearningCurve]:
    curves = LearningCurve.objects.filter(release__project=project)
    return curves.select_related("job", "release").defer("tests").order_by("-id")


@staff_page
def curve_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(CurveForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid():
        with errors_shown_in(form):
            curve = actions.start_curve(request.user, **form.cleaned_data)
            return redirect("console:learning_curve", project.pk, curve.pk)
    context = {"project": project, "page": paginate(request, _curves_in(project), 20), "form": form}
    return render(request, "console/modeling/learning_curves.html", context)


@staff_page
def curve_detail(request: StaffRequest, project: Project, learning_curve_id: int) -> HttpResponse:
    curve = get_object_or_404(_curves_in(project), pk=learning_curve_id)
    price = curve.price if request.user.is_admin else None
    costs = {one["times"]: _costs(one, price["currency"]) for one in price["forecasts"]} if price else {}
    points = sorted(curve.points, key=lambda point: point["share"])
    context = {
        "project": project,
        "curve": curve,
        "is_held": bool(holds_on(curve.release)),
        "chart": _chart(curve) if points else "",
        "points": [point | _score(point["metrics"]["r10_at_1"], point["interval"]) for point in points],
        "forecasts": [
            _forecast(one) | costs.get(one["times"], {}) for one in (curve.result or {}).get("forecasts", ())
        ],
        "has_costs": bool(costs),
        "price": price,
        "price_facts": _price_facts(price) if price and price["per_row"] else {},
        "settings": settings_in_use(Run(task=curve.task, recipe=curve.recipe, settings=curve.settings)),
    }
    return render(request, "console/modeling/learning_curve.html", context)


def _score(value: float, interval: list[float]) -> dict[str, str]:
    return {"score": f"{value * 100:.1f}", "reach": "{:.1f}–{:.1f}".format(*(end * 100 for end in interval))}


def _forecast(forecast: dict[str, Any]) -> dict[str, Any]:
    gain_reach = "{:+z.1f} to {:+z.1f}".format(*(end * 100 for end in forecast["gain_interval"]))
    gain = {"gain": f"{forecast['gain'] * 100:+z.1f}", "gain_reach": gain_reach}
    return forecast | _score(forecast["r10_at_1"], forecast["interval"]) | gain


def _costs(priced: Mapping[str, Any], currency: str) -> dict[str, Any]:
    least, middle, most = (
        None if amount is None else format_money(amount, currency)
        for amount in (priced["per_point_interval"][0], priced["per_point"], priced["per_point_interval"][1])
    )
    reach = [least, f"to {most}" if most else "or more"] if least else []
    return {"cost": format_money(priced["cost"], currency), "per_point": middle or "No gain", "per_point_reach": reach}


def _price_facts(price: Mapping[str, Any]) -> dict[str, str]:
    currency, facts = price["currency"], {}
    for stage in price["stages"]:
        paid, counted = (format_money(stage[name], currency) for name in ("paid", "counted"))
        waiting = f" of {paid}. The rest is for work that has no response yet" if counted != paid else ""
        facts[f"Paid for {stage['kind']} work"] = counted + waiting

    def for_a_row(amount: float) -> str:
        # A row may cost only a few of the smallest coins.
        return f"{amount / 10 ** decimal_places(currency):,.{decimal_places(currency) + 1}f} {currency}"

    return facts | {
        "Usable rows": f"{price['usable_rows']:,}",
        "Rows that were rejected, filtered or left out": f"{price['unusable_rows']:,}",
        "A usable row": for_a_row(price["per_row"]),
        "A training row, with its part of the other splits": for_a_row(price["per_training_row"]),
    }


def _chart(curve: LearningCurve) -> str:
    scores = [(point["rows"], point["metrics"]["r10_at_1"] * 100) for point in curve.points]
    measured = [Measured(rows, score, f"{rows:,} rows: {score:.1f}%") for rows, score in scores]
    fit = [
        Fitted(one["rows"], *(100 * value for value in (one["r10_at_1"], *one["interval"])))
        for one in (curve.result or {}).get("fit", ())
    ]
    return forecast_chart("R10@1 by training rows. The tables on this page have its figures.", measured, fit, "%")


@staff_page
@require_POST
def resume(request: StaffRequest, project: Project, learning_curve_id: int) -> HttpResponse:
    actions.resume_curve(request.user, get_object_or_404(_curves_in(project), pk=learning_curve_id))
    return redirect("console:learning_curve", project.pk, learning_curve_id)


within_project = [
    path("runs/learning-curves/", curve_list, name="learning_curves"),
    path("runs/learning-curves/<id:learning_curve_id>/", curve_detail, name="learning_curve"),
    path("runs/learning-curves/<id:learning_curve_id>/resume/", resume, name="resume_learning_curve"),
]

"""The page of how a pilot's workers fared, from which they are promoted to a whitelist."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from crowd.access import whitelists_changed_by, whitelists_seen_by
from crowd.models import Batch, Whitelist, WhitelistMember
from crowd.review import promotion
from crowd.workers.whitelists import whitelist_facts
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import errors_shown_in, posted_etag
from frontend.console.judgment_quality import passing_fields, take_passing
from frontend.console.whitelists import whitelist_choices
from projects.models import Project, Staff


class BatchChoiceForm(forms.Form):
    batch = forms.ModelChoiceField(Batch.objects.none(), required=False, empty_label="All batches")

    def __init__(self, project: Project, data: Any, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)
        self.fields["batch"].queryset = project.batches.order_by("-id")  # type: ignore[attr-defined]


class PromotionRuleForm(BatchChoiceForm):
    min_reviewed = forms.IntegerField(label="At least this many reviewed", initial=5, **promotion.MIN_REVIEWED_BOUNDS)
    min_accepted_percent = forms.DecimalField(
        label="At least this percentage of them accepted", initial=80, **promotion.PERCENT_BOUNDS
    )

    def __init__(self, staff: Staff, project: Project, data: Any, **options: Any) -> None:
        super().__init__(project, data, **options)
        if judging := list(project.batches.filter(judge__isnull=False).order_by("-id")):
            self._add_judgment_fields(project, judging)
        own = whitelists_changed_by(staff).order_by("name")
        self.fields["whitelist"] = forms.ModelChoiceField[Whitelist](own, label="Promote to", empty_label=None)

    def _add_judgment_fields(self, project: Project, judging: list[Batch]) -> None:
        batches = project.batches.filter(pk__in=[batch.pk for batch in judging]).order_by("-id")
        self.fields["judged_in"] = forms.ModelChoiceField[Batch](
            batches, label="And judged in", required=False, empty_label="No batch of judgments"
        )
        self.fields["min_judged"] = forms.IntegerField(
            label="At least this many judged",
            required=False,
            initial=promotion.DEFAULT_MIN_JUDGED,
            **promotion.MIN_JUDGED_BOUNDS,
        )
        self.fields["min_approved_percent"] = forms.DecimalField(
            label="At least this percentage of them approved",
            required=False,
            initial=promotion.DEFAULT_MIN_APPROVED_PERCENT,
            help_text="By most of their judges. To go by the judges alone, ask for 0 reviewed.",
            **promotion.PERCENT_BOUNDS,
        )
        for batch in judging:
            if str(batch.pk) == self["judged_in"].value():
                self.fields |= passing_fields(batch, "Approves")

    def rule(self, project: Project) -> promotion.PromotionRule:
        values = {name: value for name, value in self.cleaned_data.items() if name != "whitelist" and value is not None}
        good = take_passing(values)
        return promotion.PromotionRule(project, good=good or None, **values)


@admin_page
def pilot(request: StaffRequest, project: Project) -> HttpResponse:
    scope = BatchChoiceForm(project, request.GET, auto_id="scope_%s")
    batch = scope.cleaned_data["batch"] if scope.is_valid() else None
    asked = request.GET if "min_reviewed" in request.GET else None
    initial: dict[str, Any] = {"batch": batch}
    if judged_in := request.GET.get("judged_in"):
        initial |= {"judged_in": judged_in, "min_reviewed": 0, "min_accepted_percent": 0}
    form = PromotionRuleForm(request.user, project, asked, initial=initial)
    context: dict[str, Any] = {"project": project, "scope": scope, "batch": batch, "form": form}
    found = None
    if form.is_valid():
        whitelist, rule = form.cleaned_data["whitelist"], form.rule(project)
        if request.method == "POST":
            seen = {int(one) for one in request.POST.get("previewed", "").split() if one.isdecimal()}
            added = len(promotion.promote(request.user, whitelist, rule, seen, posted_etag(request)))
            messages.success(
                request, f"Promoted {added:,}. Workers on {whitelist.name} now: {whitelist.workers.count():,}."
            )
            return redirect("console:whitelist", whitelist.pk)
        with errors_shown_in(form):
            found = promotion.preview_promotion(whitelist, rule)
            context |= {"rule": rule, "target": whitelist, "previewed": " ".join(str(one.worker.pk) for one in found)}
            context["target_facts"] = whitelist_facts(whitelist)
    if found is None:
        found = promotion.worker_tallies(project, batch.pk if batch else None)
    page = paginate(request, found, 100)
    listed_on = defaultdict(list)
    memberships = WhitelistMember.objects.filter(
        worker__in=[tally.worker for tally in page], whitelist__in=whitelists_seen_by(request.user)
    )
    for worker_id, name in memberships.values_list("worker", "whitelist__name"):
        listed_on[worker_id].append(name)
    rows = [(tally, listed_on[tally.worker.pk]) for tally in page]
    context |= {"page": page, "rows": rows, "whitelists": whitelist_choices(request.user)}
    return render(request, "console/review/promotion.html", context)

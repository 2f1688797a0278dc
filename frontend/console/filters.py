"""The pages for a project's filter rules: the list, a new rule's preview, and changes."""

from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.filters import editing
from crowd.filters.hits import current_rule_set, rule_facts, text_fields_of
from crowd.filters.jobs import APPLY_RULES, PREVIEW_RULES, hit_counts
from crowd.filters.rules import MAX_NAME_LENGTH
from crowd.models import RuleSet
from frontend.console.base import StaffRequest, admin_page, parse_id
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from projects.etags import etag_of
from projects.models import Project

RULE_TYPES = [
    ("contains", "Contains"),
    ("exact", "Is exactly"),
    ("pattern", "Matches an RE2 pattern"),
    ("length", "Is too short or too long"),
]


class RuleForm(forms.Form):
    type = forms.ChoiceField(label="Remove text that", choices=RULE_TYPES)
    values = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line; any of them hits. Width and case are ignored.",
    )
    min_length = forms.IntegerField(label="Fewest characters", required=False, min_value=0)
    max_length = forms.IntegerField(label="Most characters", required=False, min_value=0)
    in_fields = forms.MultipleChoiceField(label="In", widget=forms.CheckboxSelectMultiple)
    name = forms.CharField(label="Name (optional)", required=False, max_length=MAX_NAME_LENGTH)

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(**options)
        self._text_fields = text_fields_of(project)
        in_fields = self.fields["in_fields"]
        assert isinstance(in_fields, forms.MultipleChoiceField)
        in_fields.choices, in_fields.initial = list(self._text_fields.items()), list(self._text_fields)

    def rule(self) -> dict[str, Any]:
        given = self.cleaned_data
        everywhere = len(given["in_fields"]) == len(self._text_fields)
        rule = {"name": given["name"], "type": given["type"], "fields": [] if everywhere else given["in_fields"]}
        if given["type"] == "length":
            return {**rule, "min_length": given["min_length"], "max_length": given["max_length"]}
        return {**rule, "values": [line for line in given["values"].splitlines() if line.strip()]}


@admin_page
def rule_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(RuleForm, request, project=project, initial=_rule_to_revise(request, project))
    if form.is_valid():
        with errors_shown_in(form):
            job = editing.preview_rules(request.user, project, [form.rule()])
            return redirect("console:preview", project.pk, job.pk)
    latest_job = project.jobs.filter(type=APPLY_RULES.name).order_by("-id").first()
    rule_set = current_rule_set(project)
    counts = hit_counts(rule_set)
    context = {
        "project": project,
        "form": form,
        "job": latest_job,
        "rule_set": rule_set,
        "facts": rule_facts(rule_set),
        "undoing": _what_undo_does(rule_set, counts),
        "rules": [(rule, counts[rule["name"]]) for rule in reversed(rule_set.rules)],
        "history": project.rule_sets.select_related("created_by").defer("rules").order_by("-version")[:20],
    }
    return render(request, "console/filters.html", context)


def _what_undo_does(rule_set: RuleSet, counts: dict[str, int]) -> dict[str, Any] | None:
    if (earlier := rule_set.undoes_to) is None:
        return None
    return {
        "version": earlier.version,
        "removes": [(rule["name"], counts[rule["name"]]) for rule in rule_set.rules if rule not in earlier.rules],
        "restores": [rule["name"] for rule in earlier.rules if rule not in rule_set.rules],
    }


def _rule_to_revise(request: StaffRequest, project: Project) -> dict[str, Any]:
    """Return the form's initial values: the rule that was tried, if the admin comes back from its preview."""
    job_id = parse_id(request.GET.get("revise", ""))
    job = project.jobs.filter(type=PREVIEW_RULES.name, pk=job_id).first() if job_id else None
    if job is None or not job.parameters["rules"]:
        return {}
    rule = job.parameters["rules"][0]
    fields = rule["fields"] or list(text_fields_of(project))
    return {**rule, "name": "", "values": "\n".join(rule.get("values", [])), "in_fields": fields}


@admin_page
def preview(request: StaffRequest, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(project.jobs, pk=job_id, type=PREVIEW_RULES.name)
    if "again" in request.POST:
        again = editing.preview_rules(request.user, project, job.parameters["rules"])
        return redirect("console:preview", project.pk, again.pk)
    if request.method == "POST":
        editing.add_rules(request.user, project, job.parameters["rules"], posted_etag(request))
        return redirect("console:filters", project.pk)
    is_outdated = job.result and job.result.get("etag") != etag_of(rule_facts(current_rule_set(project)))
    return render(request, "console/preview.html", {"project": project, "job": job, "is_outdated": is_outdated})


@admin_page
@require_POST
def change_rules(request: StaffRequest, project: Project, change: str) -> HttpResponse:
    match change:
        case "remove":
            editing.remove_rule(request.user, project, request.POST.get("name", ""), posted_etag(request))
        case "undo":
            editing.undo_rules(request.user, project, posted_etag(request))
        case "apply":
            editing.reapply_rules(request.user, project)
        case _:
            raise Http404
    return redirect("console:filters", project.pk)

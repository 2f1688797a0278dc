"""The pages that start a quality audit, read its answers and report its fault rates."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.models.review import MAX_AUDIT_NAME_LENGTH
from crowd.review import audits
from crowd.review.search import ANSWER_STATUSES
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from frontend.console.review.cards import answer_cards
from frontend.console.review.grid import AnswerScopeForm
from projects.downloads import csv_attachment
from projects.models import Project


class AuditForm(AnswerScopeForm):
    field_order = ["name", "kind", "batch", "status"]

    name = forms.CharField(max_length=MAX_AUDIT_NAME_LENGTH)
    status = forms.ChoiceField(
        label="Draw from", required=False, initial="kept", choices=[("", "All"), *ANSWER_STATUSES.items()]
    )
    size = forms.IntegerField(label="Sample size", initial=audits.DEFAULT_SIZE, **audits.SIZE_BOUNDS)
    seed = forms.IntegerField(initial=0, **audits.SEED_BOUNDS)
    categories = forms.CharField(
        label="Fault categories",
        initial="\n".join(audits.DEFAULT_CATEGORIES),
        widget=forms.Textarea({"rows": 8}),
        help_text="One a line.",
    )


@admin_page
def audit_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(AuditForm, request, project=project)
    if form.is_valid():
        given = form.cleaned_data
        search = {"status": given["status"], **{name: given[name] for name in ("kind", "batch") if given[name]}}
        categories = given["categories"].splitlines()
        with errors_shown_in(form):
            sample = audits.start_audit(
                request.user, project, given["name"], given["size"], given["seed"], categories, search
            )
            return redirect("console:audit", project.pk, sample.pk)
    page = paginate(request, project.quality_audits.order_by("-id"), 10)
    context = {
        "project": project,
        "form": form,
        "page": page,
        "rows": [(one, audits.summarise_audit(one)) for one in page],
    }
    return render(request, "console/review/audits.html", context)


@admin_page
def audit_report(request: StaffRequest, project: Project, audit_id: int) -> HttpResponse:
    sample = get_object_or_404(project.quality_audits, pk=audit_id)
    report = audits.summarise_audit(sample)
    rates = [report.any_fault, *report.rates]
    if "csv" in request.GET:
        rows = [[one.category, one.count, report.read, one.rate, one.low, one.high] for one in rates]
        return csv_attachment(f"audit-{sample.pk}.csv", [["fault", "count", "read", "rate", "low", "high"], *rows])
    scale = max(one.high or 0 for one in rates) or 1
    entries = sample.entries.order_by("position")
    context = {
        "project": project,
        "audit": sample,
        "report": report,
        "rates": [(one, [f"{(part or 0) / scale:.1%}" for part in (one.low, one.rate, one.high)]) for one in rates],
        "drawn_from": ANSWER_STATUSES.get(sample.scope.get("status"), "All"),
        "unread": entries.filter(reviewer=None).first(),
        "page": paginate(request, entries.exclude(faults=[])),
    }
    return render(request, "console/review/audit.html", context)


@admin_page
def audit_entry(request: StaffRequest, project: Project, audit_id: int, position: int) -> HttpResponse:
    sample = get_object_or_404(project.quality_audits, pk=audit_id)
    entry = get_object_or_404(sample.entries, position=position)
    if request.method == "POST":
        audits.record_faults(request.user, entry, request.POST.getlist("faults"), posted_etag(request))
        if following := sample.entries.filter(reviewer=None, position__gt=position).order_by("position").first():
            return redirect("console:audit_entry", project.pk, sample.pk, following.position)
        return redirect("console:audit", project.pk, sample.pk)
    context = {
        "project": project,
        "audit": sample,
        "entry": entry,
        "facts": audits.audit_entry_facts(entry),
        "size": sample.entries.count(),
        "card": answer_cards(project, [entry.answer_id])[0],
    }
    return render(request, "console/review/audit_entry.html", context)

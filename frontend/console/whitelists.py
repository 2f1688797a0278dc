"""The console's pages for whitelists, their members and their history."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.access import may_change_whitelist, whitelists_changed_by, whitelists_seen_by, workers_seen_by
from crowd.models import MAX_REASON_LENGTH, Whitelist, Worker
from crowd.workers import whitelists
from formats.decoding import ENCODING_CHOICES
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import add_etag, bind_form, errors_shown_in
from projects.errors import invalid
from projects.etags import etag_of
from projects.models import Staff


class WhitelistForm(forms.ModelForm[Whitelist]):
    class Meta:
        model = Whitelist
        fields = ["name"]


class MembersForm(forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_REASON_LENGTH)

    def __init__(self, staff: Staff, data: Any) -> None:
        super().__init__(data)
        self.fields["whitelist"] = forms.ModelChoiceField[Whitelist](whitelists_seen_by(staff))
        self.fields["workers"] = forms.ModelMultipleChoiceField[Worker](workers_seen_by(staff))


def whitelist_choices(staff: Staff) -> list[tuple[Whitelist, str]]:
    """Return the whitelists that ticked workers can be put on, each with its etag."""
    own = list(whitelists_changed_by(staff).order_by("name"))
    etags = whitelists.whitelist_etags(own)
    return [(whitelist, etags[whitelist.pk]) for whitelist in own]


def _layouts() -> list[tuple[str, str]]:
    bare = [(column, f"No header: one {column} a line") for column in whitelists.key_columns()]
    return [("", "A table with a header"), *bare]


class WhitelistImportForm(forms.Form):
    file = forms.FileField(help_text="Text or .xlsx, such as an exported list. Nobody is removed.")
    only_column = forms.ChoiceField(label="It is", required=False, choices=_layouts)
    encoding = forms.ChoiceField(required=False, choices=ENCODING_CHOICES)
    reason = forms.CharField(label="Why (optional)", required=False, max_length=MAX_REASON_LENGTH)


@admin_page
def whitelist_list(request: StaffRequest) -> HttpResponse:
    form = bind_form(WhitelistForm, request)
    if form.is_valid():
        whitelist = whitelists.create_whitelist(request.user, form.cleaned_data["name"])
        messages.success(request, f"{whitelist.name} is empty, so it admits nobody yet.")
        return redirect("console:whitelist", whitelist.pk)
    page = paginate(request, whitelists_seen_by(request.user).annotate(size=Count("workers")).order_by("name"))
    return render(request, "console/whitelists.html", {"form": form, "page": page})


@admin_page
def whitelist_detail(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(whitelists_seen_by(request.user), pk=whitelist_id)
    form, imported = bind_form(WhitelistImportForm, request), None
    add_etag(form, whitelists.whitelist_facts(whitelist))
    if form.is_valid():
        with errors_shown_in(form):
            imported = whitelists.import_members(request.user, whitelist, **form.cleaned_data)
            form = WhitelistImportForm(label_suffix="")
            add_etag(form, whitelists.whitelist_facts(whitelist))
    page = paginate(request, whitelist.whitelistmember_set.select_related("worker").order_by("-id"), 100)
    additions = whitelists.latest_additions(request.user, whitelist, [member.worker_id for member in page])
    context = {
        "whitelist": whitelist,
        "form": form,
        "imported": imported,
        "page": page,
        "may_change": may_change_whitelist(request.user, whitelist),
        "etag": etag_of(whitelists.whitelist_facts(whitelist)),
        "is_used_elsewhere": whitelist.batch_set.exclude(project__in=request.user.projects.all()).exists(),
        "rows": [(member, additions.get(member.worker_id)) for member in page],
        "batches": whitelist.batch_set.filter(project__members=request.user).select_related("project").order_by("-id"),
    }
    return render(request, "console/whitelist.html", context)


@admin_page
def history(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(whitelists_seen_by(request.user), pk=whitelist_id)
    page = paginate(request, whitelists.changes_seen_by(request.user, whitelist).order_by("-id"), 100)
    return render(request, "console/whitelist_history.html", {"whitelist": whitelist, "page": page})


@admin_page
@require_POST
def change_members(request: StaffRequest) -> HttpResponse:
    form = MembersForm(request.user, request.POST)
    if not form.is_valid():
        raise invalid("workers", "Tick at least one worker, and choose a whitelist.")
    whitelist, chosen = form.cleaned_data["whitelist"], [worker.pk for worker in form.cleaned_data["workers"]]
    change = whitelists.remove_from_whitelist if "remove" in request.POST else whitelists.add_to_whitelist
    change(request.user, whitelist, chosen, form.cleaned_data["reason"], request.POST.get(f"etag-{whitelist.pk}", ""))
    messages.success(request, f"Workers on {whitelist.name} now: {whitelist.workers.count():,}.")
    return redirect_back(request)

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd import whitelist_files, whitelists
from crowd.models import Whitelist, Worker
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of
from projects.errors import invalid


class WhitelistForm(forms.ModelForm[Whitelist]):
    class Meta:
        model = Whitelist
        fields = ["name"]


class MembersForm(forms.Form):
    whitelist = forms.ModelChoiceField(Whitelist.objects.all())
    workers = forms.ModelMultipleChoiceField(Worker.objects.all())
    reason = forms.CharField(required=False)


def _layouts() -> list[tuple[str, str]]:
    bare = [(column, f"No header: one {column} a line") for column in whitelist_files.key_columns()]
    return [("", "A table with a header"), *bare]


class ImportForm(forms.Form):
    file = forms.FileField(help_text="Text or .xlsx, such as an exported list. Nobody is removed.")
    only_column = forms.ChoiceField(label="It is", required=False, choices=_layouts)
    reason = forms.CharField(label="Why (optional)", required=False, max_length=200)


@admin_page
def whitelist_list(request: StaffRequest) -> HttpResponse:
    form = bind(WhitelistForm, request)
    if form.is_valid():
        whitelist = whitelists.create_whitelist(request.user, form.cleaned_data["name"])
        messages.success(request, f"{whitelist.name} is empty, so it admits nobody yet.")
        return redirect("console:whitelist", whitelist.pk)
    page = page_of(request, Whitelist.objects.annotate(size=Count("workers")).order_by("name"))
    return render(request, "console/whitelists.html", {"form": form, "page": page})


@admin_page
def whitelist_detail(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(Whitelist, pk=whitelist_id)
    form, imported = bind(ImportForm, request), None
    if form.is_valid():
        with errors_shown_in(form):
            imported = whitelist_files.import_members(request.user, whitelist, **form.cleaned_data)
    page = page_of(request, whitelist.whitelistmember_set.select_related("worker").order_by("-id"), 100)
    additions = whitelist_files.latest_additions(whitelist, [member.worker_id for member in page])
    context = {
        "whitelist": whitelist,
        "form": form,
        "imported": imported,
        "page": page,
        "rows": [(member, additions.get(member.worker_id)) for member in page],
        "batches": whitelist.batch_set.filter(project__members=request.user).select_related("project").order_by("-id"),
    }
    return render(request, "console/whitelist.html", context)


@admin_page
def history(request: StaffRequest, whitelist_id: int) -> HttpResponse:
    whitelist = get_object_or_404(Whitelist, pk=whitelist_id)
    page = page_of(request, whitelist.changes.select_related("worker", "actor").order_by("-id"), 100)
    return render(request, "console/whitelist_history.html", {"whitelist": whitelist, "page": page})


@admin_page
@require_POST
def change_members(request: StaffRequest) -> HttpResponse:
    form = MembersForm(request.POST)
    if not form.is_valid():
        raise invalid("workers", "Tick at least one worker, and choose a whitelist.")
    whitelist, chosen = form.cleaned_data["whitelist"], [worker.pk for worker in form.cleaned_data["workers"]]
    change = whitelists.remove_from_whitelist if "remove" in request.POST else whitelists.add_to_whitelist
    change(request.user, whitelist, chosen, form.cleaned_data["reason"])
    messages.success(request, f"Workers on {whitelist.name} now: {whitelist.workers.count():,}.")
    return go_back(request)

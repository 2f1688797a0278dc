"""Workers and whitelists."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from crowd import whitelists, workers
from crowd.models import Whitelist, Worker
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of
from projects.errors import invalid
from projects.links import public_url

MOST_AT_ONCE = 2000


class InviteForm(forms.Form):
    names = forms.CharField(
        widget=forms.Textarea({"rows": 4}), help_text="One a line. Names are for you alone: releases use pseudonyms."
    )
    whitelist = forms.ModelChoiceField(
        Whitelist.objects.order_by("name"), label="Put them on a whitelist", required=False, empty_label="None"
    )

    def clean_names(self) -> list[str]:
        names = [line.strip() for line in self.cleaned_data["names"].splitlines() if line.strip()]
        if len(names) > MOST_AT_ONCE:
            raise forms.ValidationError(f"Invite at most {MOST_AT_ONCE:,} at a time.")
        # One person with two links could answer their own utterance, and resending this form would make them.
        taken = set(Worker.objects.filter(name__in=names).values_list("name", flat=True))
        if twice := [name for name, count in Counter(names).items() if count > 1 or name in taken]:
            raise forms.ValidationError(
                f"Already invited, or listed twice: {', '.join(twice[:10])}. For a lost link, use “New link”."
            )
        return names


class SearchForm(forms.Form):
    name = forms.CharField(required=False)
    whitelist = forms.ModelChoiceField(Whitelist.objects.order_by("name"), required=False, empty_label="Any")


class MembersForm(forms.Form):
    whitelist = forms.ModelChoiceField(Whitelist.objects.all())
    workers = forms.ModelMultipleChoiceField(Worker.objects.all())


class WhitelistForm(forms.ModelForm[Whitelist]):
    class Meta:
        model = Whitelist
        fields = ["name"]


def _show_links(request: StaffRequest, invited: list[tuple[Worker, str]]) -> HttpResponse:
    context = {
        "title": "Send each worker their own link",
        "advice": "A lost link can be replaced; the worker keeps their work.",
        "secrets": [(worker.name, public_url(workers.link_path(token), request)) for worker, token in invited],
        "back": reverse("console:workers"),
    }
    return render(request, "console/secrets.html", context)


@admin_page
def worker_list(request: StaffRequest) -> HttpResponse:
    form = bind(InviteForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            return _show_links(request, workers.invite_workers(request.user, **form.cleaned_data))
    search = SearchForm(request.GET, label_suffix="", auto_id="search_%s")
    search.full_clean()
    found = Worker.objects.filter(name__icontains=search.cleaned_data.get("name", "")).prefetch_related("whitelists")
    if whitelist := search.cleaned_data.get("whitelist"):
        found = found.filter(whitelists=whitelist)
    context = {
        "form": form,
        "search": search,
        "page": page_of(request, found.order_by("-id"), 100),
        "whitelists": Whitelist.objects.order_by("name"),
    }
    return render(request, "console/workers.html", context)


@admin_page
@require_POST
def replace_link(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    return _show_links(request, [(worker, workers.replace_worker_token(request.user, worker))])


@admin_page
def whitelist_list(request: StaffRequest) -> HttpResponse:
    form = bind(WhitelistForm, request)
    if form.is_valid():
        whitelist = whitelists.create_whitelist(request.user, form.cleaned_data["name"])
        messages.success(request, f"{whitelist.name} is empty, so it admits nobody yet. Tick the workers to add.")
        return redirect("console:workers")
    page = page_of(request, Whitelist.objects.annotate(size=Count("workers")).order_by("name"))
    return render(request, "console/whitelists.html", {"form": form, "page": page})


@admin_page
@require_POST
def change_members(request: StaffRequest) -> HttpResponse:
    form = MembersForm(request.POST)
    if not form.is_valid():
        raise invalid("workers", "Tick at least one worker, and choose a whitelist.")
    whitelist, chosen = form.cleaned_data["whitelist"], [worker.pk for worker in form.cleaned_data["workers"]]
    change = whitelists.remove_from_whitelist if "remove" in request.POST else whitelists.add_to_whitelist
    change(request.user, whitelist, chosen)
    messages.success(request, f"Workers on {whitelist.name} now: {whitelist.workers.count():,}.")
    return go_back(request)

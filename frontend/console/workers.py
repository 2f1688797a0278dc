"""Inviting, finding and blocking workers."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from crowd import workers
from crowd.blocking import block_worker, unblock_worker
from crowd.models import Whitelist, Worker, WorkerState
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of
from projects.links import public_url

MOST_AT_ONCE = 2000


class InviteForm(forms.Form):
    names = forms.CharField(
        widget=forms.Textarea({"rows": 4}), help_text="One a line. Names are for you alone: releases use pseudonyms."
    )
    whitelist = forms.ModelChoiceField(
        Whitelist.objects.order_by("name"), label="Put them on a whitelist", required=False, empty_label="None"
    )
    days = forms.IntegerField(
        label="Days that their links work", required=False, min_value=1, help_text="Leave empty for no end."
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
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *WorkerState.choices])


class BlockForm(forms.Form):
    reason = forms.CharField(required=False, max_length=300, help_text="For staff only.")
    exclude_answers = forms.BooleanField(
        label="Exclude their past answers", required=False, help_text="They stay paid, and leave later releases."
    )
    reopen_slots = forms.BooleanField(label="Collect other answers in their place", required=False)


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
    if state := search.cleaned_data.get("state"):
        found = found.filter(state=state)
    context = {
        "form": form,
        "search": search,
        "page": page_of(request, found.order_by("-id"), 100),
        "whitelists": Whitelist.objects.order_by("name"),
        "now": timezone.now(),
    }
    return render(request, "console/workers.html", context)


@admin_page
@require_POST
def replace_link(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    return _show_links(request, [(worker, workers.replace_worker_token(request.user, worker))])


@admin_page
@require_POST
def revoke_link(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    workers.revoke_worker_token(request.user, worker)
    messages.success(request, f"The link of {worker.name} no longer works. “New link” lets them in again.")
    return go_back(request)


@admin_page
def block(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    form = bind(BlockForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            blocking = block_worker(request.user, worker, **form.cleaned_data)
            state = "being excluded by a job" if blocking.jobs else "excluded"
            outcome = f" Their answers are {state}; “Decisions” can undo that." if blocking.reviews else ""
            messages.success(request, f"{worker.name} is blocked.{outcome}")
            return redirect(f"{reverse('console:workers')}?state={WorkerState.BLOCKED}")
    answers = worker.seat_set.filter(batch__project__members=request.user).aggregate(total=Sum("answered"))["total"]
    return render(request, "console/block.html", {"worker": worker, "form": form, "answers": answers or 0})


@admin_page
@require_POST
def unblock(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    unblock_worker(request.user, worker)
    messages.success(request, f"{worker.name} may work again.")
    return go_back(request)

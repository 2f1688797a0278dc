"""Inviting, finding and blocking workers."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from crowd.access import SeenWorker, as_seen_by, seen_worker, whitelists_changed_by, whitelists_seen_by, workers_seen_by
from crowd.models import MAX_NAME_LENGTH, MAX_REASON_LENGTH, ProjectBlock, Whitelist, Worker, WorkerState
from crowd.workers import invitations
from crowd.workers.blocking import (
    block_worker,
    preview_block,
    projects_to_block_in,
    require_valid_exclusion,
    unblock_worker,
)
from crowd.workers.names import name_contains, names_given_to
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import (
    add_etag,
    bind_form,
    confirmation_page,
    errors_shown_in,
    is_confirmed,
    posted_etag,
    refresh_stale_form,
)
from frontend.console.whitelists import whitelist_choices
from projects.credentials import MAX_LIFETIME_DAYS, public_url
from projects.etags import etag_of
from projects.models import Staff
from projects.staff_members import projects_not_shared_with


class InviteForm(forms.Form):
    names = forms.CharField(
        max_length=invitations.MAX_INVITATIONS * (MAX_NAME_LENGTH + 2),
        widget=forms.Textarea({"rows": 4}),
        help_text="One a line. Names are for your projects’ admins alone: releases use pseudonyms.",
    )
    days = forms.IntegerField(
        label="Days that their links work",
        required=False,
        min_value=1,
        max_value=MAX_LIFETIME_DAYS,
        help_text="Leave empty for no end.",
    )

    def __init__(self, staff: Staff, **options: Any) -> None:
        super().__init__(**options)
        own = whitelists_changed_by(staff).order_by("name")
        self.fields["whitelist"] = forms.ModelChoiceField[Whitelist](
            own, label="Put them on a whitelist", required=False, empty_label="None"
        )
        self.order_fields(["names", "whitelist"])

    def clean_names(self) -> list[str]:
        names = [line.strip() for line in self.cleaned_data["names"].splitlines() if line.strip()]
        if too_long := [name for name in names if len(name) > MAX_NAME_LENGTH]:
            raise forms.ValidationError(f"A name has at most {MAX_NAME_LENGTH} characters: “{too_long[0][:30]}…”")
        return names


class WorkerSearchForm(forms.Form):
    name = forms.CharField(required=False, max_length=MAX_NAME_LENGTH)
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *WorkerState.choices])

    def __init__(self, staff: Staff, data: Any) -> None:
        super().__init__(data, label_suffix="", auto_id="search_%s")
        seen = whitelists_seen_by(staff).order_by("name")
        self.fields["whitelist"] = forms.ModelChoiceField[Whitelist](seen, required=False, empty_label="Any")
        self.order_fields(["name", "whitelist"])


class BlockForm(forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_REASON_LENGTH, help_text="For staff only.")
    exclude_answers = forms.BooleanField(
        label="Exclude their past answers",
        required=False,
        help_text="They stay paid, and leave later releases. The next page shows how many and how much, and asks.",
    )
    reopen_slots = forms.BooleanField(label="Collect other answers in their place", required=False)


def _show_links(request: StaffRequest, invited: list[tuple[Worker, str]]) -> HttpResponse:
    context = {
        "title": "Send each worker their own link",
        "advice": "A lost link can be replaced; the worker keeps their work.",
        "secrets": [(worker.name, public_url(invitations.link_path(token), request)) for worker, token in invited],
        "back": reverse("console:workers"),
    }
    return render(request, "console/secrets.html", context)


def worker_or_404(request: StaffRequest, worker_id: int) -> Worker:
    return get_object_or_404(workers_seen_by(request.user), pk=worker_id)


def _in_state(staff: Staff, state: str) -> Q:
    own_blocks = ProjectBlock.objects.filter(project__members=staff)
    blocked_here = Q(state=WorkerState.ACTIVE, pk__in=own_blocks.values("worker"))
    return Q(state=state) | blocked_here if state == WorkerState.BLOCKED else Q(state=state) & ~blocked_here


@admin_page
def worker_list(request: StaffRequest) -> HttpResponse:
    form = bind_form(InviteForm, request, staff=request.user)
    if form.is_valid():
        with errors_shown_in(form):
            return _show_links(request, invitations.invite_workers(request.user, **form.cleaned_data))
    search = WorkerSearchForm(request.user, request.GET)
    search.full_clean()
    projects = request.user.projects.all()
    found = workers_seen_by(request.user).filter(name_contains(search.cleaned_data.get("name", ""), projects))
    if whitelist := search.cleaned_data.get("whitelist"):
        found = found.filter(whitelists=whitelist)
    if state := search.cleaned_data.get("state"):
        found = found.filter(_in_state(request.user, state))
    page = paginate(request, found.order_by("-id"), 100)
    given = names_given_to(projects, [worker.pk for worker in page])
    context = {
        "form": form,
        "search": search,
        "page": page,
        "rows": [
            (seen, etag_of(seen.facts()), sorted(given.get(seen.worker.pk, ())))
            for seen in as_seen_by(request.user, page)
        ],
        "whitelists": whitelist_choices(request.user),
        "not_shared_with": projects_not_shared_with(request.user).order_by("id"),
        "now": timezone.now(),
    }
    return render(request, "console/workers.html", context)


@admin_page
@require_POST
def replace_link(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    return _show_links(
        request, [(worker, invitations.replace_worker_token(request.user, worker, etag=posted_etag(request)))]
    )


@admin_page
@require_POST
def revoke_link(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    invitations.revoke_worker_token(request.user, worker, posted_etag(request))
    messages.success(request, f"The link of {worker.name} no longer works. “New link” lets them in again.")
    return redirect_back(request)


@admin_page
def block(request: StaffRequest, worker_id: int) -> HttpResponse:
    seen = seen_worker(request.user, worker_or_404(request, worker_id).pk)
    present_reason = seen.state_reason or next((own.reason for own in seen.blocks), "")
    form = bind_form(BlockForm, request, initial={"reason": present_reason})
    add_etag(form, seen.facts())
    if form.is_valid():
        with errors_shown_in(form):
            return _exclude(request, seen, form) if is_confirmed(request) else _block(request, seen, form)
        if is_confirmed(request):
            # The refusal of an exclusion carries that exclusion's etag, and this form starts from the block again.
            refresh_stale_form(form, etag_of(seen_worker(request.user, worker_id).facts()))
    seats = seen.worker.seat_set.filter(batch__project__members=request.user)
    context = {"worker": seen.worker, "seen": seen, "form": form, **seats.aggregate(answers=Sum("answered", default=0))}
    context["own_projects"] = projects_to_block_in(request.user, seen.worker)
    return render(request, "console/block.html", context)


def _block(request: StaffRequest, seen: SeenWorker, form: BlockForm) -> HttpResponse:
    """Block at once, and ask about an exclusion afterwards, when the worker can no longer add to its answers."""
    worker, exclusion = seen.worker, (form.cleaned_data["exclude_answers"], form.cleaned_data["reopen_slots"])
    require_valid_exclusion(*exclusion)
    block_worker(
        request.user, worker, form.cleaned_data["reason"], everywhere=not seen.shared, etag=posted_etag(request)
    )
    messages.success(request, f"{worker.name} is blocked{' in your projects' if seen.shared else ''}.")
    preview = preview_block(request.user, worker, *exclusion)
    if not preview.effects:
        return _redirect_to_blocked()
    return confirmation_page(request, f"Exclude the answers of {worker.name}?", preview.facts(), "Exclude them")


def _exclude(request: StaffRequest, seen: SeenWorker, form: BlockForm) -> HttpResponse:
    blocking = block_worker(request.user, seen.worker, everywhere=not seen.shared, **form.cleaned_data)
    state = "being excluded by a job" if blocking.jobs else "excluded"
    messages.success(request, f"The answers of {seen.worker.name} are {state}; “Decisions” can undo that.")
    return _redirect_to_blocked()


def _redirect_to_blocked() -> HttpResponse:
    return redirect(f"{reverse('console:workers')}?state={WorkerState.BLOCKED}")


@admin_page
@require_POST
def unblock(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    unblock_worker(request.user, worker, posted_etag(request))
    messages.success(request, f"{worker.name} may work in your projects again.")
    return redirect_back(request)

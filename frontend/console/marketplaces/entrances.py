from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from formats.text import normalise
from frontend.console.guards import confirmation, etag_sent, is_confirmed
from frontend.console.marketplaces.forms import EntranceForm
from frontend.console.marketplaces.shared import entrance_in, entrance_page, ticked
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, go_back, page_of
from marketplaces.downloads import entry_url
from marketplaces.entrances import change_entrance, create_entrance, with_counts
from marketplaces.models import Entrance, EntranceKind, Outcome, ProlificAccount, RewardState
from marketplaces.payment_details import replies_of
from marketplaces.prolific.account import payment_jobs
from marketplaces.prolific.approval import APPROVE, ready_to_approve
from marketplaces.rewards import (
    priced_otherwise,
    record_rewards,
    release_rewards,
    reprice_visits,
    repricing_effect,
    settling_effect,
)
from marketplaces.visits import median_seconds, with_answer_counts
from projects.models import Project


@admin_page
def entrance_list(request: StaffRequest, project: Project) -> HttpResponse:
    entrances = Entrance.objects.filter(batch__project=project).select_related("batch").order_by("-id")
    wanted = request.GET.get("batch", "")
    batch = project.batches.filter(pk=wanted).first() if wanted.isdecimal() and len(wanted) <= 18 else None
    context = {
        "project": project,
        "batch": batch,
        "has_batches": project.batches.exists(),
        "page": page_of(request, with_counts(entrances.filter(batch=batch) if batch else entrances)),
    }
    return render(request, "console/marketplaces/entrances.html", context)


@admin_page
def new_entrance(request: StaffRequest, project: Project) -> HttpResponse:
    asked = request.GET.get("kind", "")
    kind = EntranceKind(asked) if asked in EntranceKind.values else EntranceKind.PUBLIC
    form = bind(EntranceForm, request, project=project, kind=kind, initial={"batch": request.GET.get("batch")})
    if form.is_valid():
        with errors_shown_in(form):
            entrance = create_entrance(request.user, kind=kind, **form.cleaned_data)
            return redirect(
                "console:link_files" if kind == EntranceKind.LINKS else "console:entrance", project.pk, entrance.pk
            )
    context = {"project": project, "kind": kind, "form": form, "has_token": _has_token(project)}
    return render(request, "console/marketplaces/new_entrance.html", context)


@admin_page
def entrance_detail(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = entrance_in(project, entrance_id)
    form = bind(EntranceForm, request, project=project, kind=entrance.kind, entrance=entrance)
    if form.is_valid():
        with errors_shown_in(form):
            change_entrance(request.user, entrance, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("console:entrance", project.pk, entrance.pk)
    seconds = median_seconds(entrance)
    sign_ups = page_of(request, entrance.sign_ups.select_related("worker").order_by("-id"), 20)
    replies = replies_of(project.pk, [sign_up.worker_id for sign_up in sign_ups])
    return entrance_page(
        request,
        "entrance",
        entrance,
        form=form,
        address=entry_url(entrance, request),
        has_token=_has_token(project),
        rewards_paid=entrance.visits.filter(reward_state=RewardState.PAID).count(),
        priced_otherwise=priced_otherwise(entrance).count(),
        minutes=seconds and seconds / 60,
        hourly=round(entrance.reward * 3600 / seconds) if seconds and entrance.reward else None,
        earnings=(entrance.answers_per_visit or 0) * entrance.batch.rate,
        page=sign_ups,
        sign_ups=[(sign_up, replies.get(sign_up.worker_id, "")) for sign_up in sign_ups],
    )


@admin_page
def visit_list(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the visits read after it are the final ones.
    job = payment_jobs(project).filter(type=APPROVE.name, parameters__entrance=entrance_id).first()
    entrance = entrance_in(project, entrance_id)
    visits = entrance.visits.select_related("worker").order_by("-id")
    for name, choices in (("outcome", Outcome), ("reward_state", RewardState)):
        if request.GET.get(name) in choices.values:
            visits = visits.filter(**{name: request.GET[name]})
    if text := normalise(request.GET.get("q", "")).replace(" ", "").replace("\0", ""):
        visits = visits.filter(
            Q(code__iexact=text) | Q(assignment__iexact=text) | Q(worker__prolific__participant_id=text)
        )
    return entrance_page(
        request,
        "visits",
        entrance,
        page=page_of(request, with_answer_counts(visits)),
        job=job,
        ready=ready_to_approve(entrance).count() if entrance.kind == EntranceKind.PROLIFIC else None,
        outcomes=Outcome,
        reward_states=RewardState,
    )


@admin_page
@require_POST
def settle_visits(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    paid = request.POST.get("paid") == "yes"
    entrance, visit_ids = entrance_in(project, entrance_id), ticked(request, "visits")
    if not is_confirmed(request):
        action = f"Record as {'paid' if paid else 'not paid'}"
        note = "This tells the marketplace nothing." + (" It cannot be undone." if paid else "")
        facts = settling_effect(entrance, visit_ids, paid).facts
        return confirmation(request, f"{action}?", facts, action, project, note)
    settle = record_rewards if paid else release_rewards
    count = settle(request.user, entrance, visit_ids, etag_sent(request))
    messages.success(request, f"Rewards recorded as {'paid' if paid else 'not paid'}: {count}.")
    return go_back(request)


@admin_page
@require_POST
def reprice(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = entrance_in(project, entrance_id)
    if not is_confirmed(request):
        note = "Their workers were shown the earlier reward. Go on only if the marketplace never offered it."
        facts = repricing_effect(entrance).facts
        return confirmation(request, "Correct the rewards of pending visits?", facts, "Correct them", project, note)
    count = reprice_visits(request.user, entrance, etag_sent(request))
    messages.success(request, f"Rewards corrected: {count}.")
    return redirect("console:entrance", project.pk, entrance_id)


def _has_token(project: Project) -> bool:
    return ProlificAccount.objects.filter(project=project).exists()

"""The pages that make and change entrances, list their visits, and settle rewards by hand."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from crowd.models import BatchState
from formats.text import normalise
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id, redirect_back
from frontend.console.forms import (
    MoneyField,
    add_etag,
    bind_form,
    confirmation_page,
    errors_shown_in,
    is_confirmed,
    posted_etag,
)
from marketplaces import rewards
from marketplaces.entrances import (
    FIXED_ONCE_USED,
    REQUIRED_SETTINGS,
    SETTING_LABELS,
    SETTINGS_BY_KIND,
    change_entrance,
    create_entrance,
    entrance_facts,
    entrances_to,
    entry_url,
    is_in_use,
    with_arrival_counts,
)
from marketplaces.models import PARTLY_APPROVED, Entrance, EntranceKind, Outcome, RewardState
from marketplaces.payment_details import payment_details_of
from marketplaces.prolific.account import payment_jobs, token_saved_at
from marketplaces.prolific.approval import APPROVE, ready_to_approve
from marketplaces.visits import batches_behind, median_seconds, with_answer_counts
from projects.errors import invalid
from projects.languages import using_project_language
from projects.models import Project

_WIDGETS: dict[str, Any] = {"closes_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")}


class EntranceForm(forms.Form):
    def __init__(self, project: Project, kind: str, entrance: Entrance | None = None, **options: Any) -> None:
        names = SETTINGS_BY_KIND[kind]
        initial = forms.model_to_dict(entrance, names) if entrance else _defaults(project, kind)
        super().__init__(initial=initial | options.pop("initial", {}), **options)
        if entrance is None:
            batches = project.batches.exclude(state=BatchState.CLOSED).order_by("-id")
            self.fields["batch"] = forms.ModelChoiceField(
                batches,
                empty_label=None,
                help_text="For an experiment, choose any one condition: the entrance shares arrivals among them all.",
            )
        self.fields.update(forms.fields_for_model(Entrance, names, labels=SETTING_LABELS, widgets=_WIDGETS))
        for name in self.fields.keys() & REQUIRED_SETTINGS:
            self.fields[name].required = True
        if "reward" in names:
            advice = "A change counts for new visits." if entrance else "Leave empty if it is what the answers earn."
            self.fields["reward"] = MoneyField(
                project.currency,
                "Reward",
                min_value=0,
                required=False,
                help_text=f"What the marketplace pays a worker for one visit, without its fees. {advice}",
            )
        if entrance and is_in_use(entrance):
            for name in self.fields.keys() & FIXED_ONCE_USED:
                self.fields[name].disabled = True
        if entrance:
            add_etag(self, entrance_facts(entrance))


def _defaults(project: Project, kind: str) -> dict[str, Any]:
    with using_project_language(project):
        question = _("Your e-mail address, so that we can pay you")
    return {"name": EntranceKind(kind).label, "name_question": question}


def get_entrance(project: Project, entrance_id: int, kind: EntranceKind | None = None) -> Entrance:
    entrances = with_arrival_counts(Entrance.objects.filter(batch__project=project)).select_related("batch__project")
    entrance: Entrance = get_object_or_404(entrances.filter(kind=kind) if kind else entrances, pk=entrance_id)
    return entrance


def render_entrance_page(request: HttpRequest, template: str, entrance: Entrance, **context: Any) -> HttpResponse:
    context |= {"project": entrance.batch.project, "entrance": entrance}
    return render(request, f"console/marketplaces/{template}.html", context)


def ticked_ids(request: HttpRequest, name: str) -> list[int]:
    return [one for one in map(parse_id, request.POST.getlist(name)) if one is not None]


@admin_page
def entrance_list(request: StaffRequest, project: Project) -> HttpResponse:
    entrances = Entrance.objects.filter(batch__project=project).select_related("batch").order_by("-id")
    batch = project.batches.filter(pk=parse_id(request.GET.get("batch", "")) or 0).first()
    context = {
        "project": project,
        "batch": batch,
        "has_batches": project.batches.exists(),
        "page": paginate(request, with_arrival_counts(entrances & entrances_to(batch) if batch else entrances)),
    }
    return render(request, "console/marketplaces/entrances.html", context)


@admin_page
def new_entrance(request: StaffRequest, project: Project) -> HttpResponse:
    asked = request.GET.get("kind", "")
    kind = EntranceKind(asked) if asked in EntranceKind.values else EntranceKind.PUBLIC
    form = bind_form(EntranceForm, request, project=project, kind=kind, initial={"batch": request.GET.get("batch")})
    if form.is_valid():
        with errors_shown_in(form):
            entrance = create_entrance(request.user, kind=kind, **form.cleaned_data)
            return redirect(
                "console:link_files" if kind == EntranceKind.LINKS else "console:entrance", project.pk, entrance.pk
            )
    context = {"project": project, "kind": kind, "form": form, "has_token": bool(token_saved_at(project))}
    return render(request, "console/marketplaces/new_entrance.html", context)


@admin_page
def entrance_detail(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id)
    form = bind_form(EntranceForm, request, project=project, kind=entrance.kind, entrance=entrance)
    if form.is_valid():
        with errors_shown_in(form):
            change_entrance(request.user, entrance, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("console:entrance", project.pk, entrance.pk)
    seconds = median_seconds(entrance)
    sign_ups = paginate(request, entrance.sign_ups.select_related("worker").order_by("-id"), 20)
    replies = payment_details_of(project.pk, [sign_up.worker_id for sign_up in sign_ups])
    return render_entrance_page(
        request,
        "entrance",
        entrance,
        form=form,
        batches=batches_behind(entrance),
        address=entry_url(entrance, request),
        has_token=bool(token_saved_at(project)),
        rewards_paid=entrance.visits.filter(reward_state=RewardState.PAID).count(),
        priced_otherwise=rewards.visits_to_reprice(entrance).count(),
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
    entrance = get_entrance(project, entrance_id)
    visits = entrance.visits.select_related("worker").order_by("-id")
    for name, choices in (("outcome", Outcome), ("reward_state", RewardState)):
        if request.GET.get(name) in choices.values:
            visits = visits.filter(**{name: request.GET[name]})
    if text := normalise(request.GET.get("q", "")).replace(" ", "").replace("\0", ""):
        visits = visits.filter(
            Q(code__iexact=text) | Q(assignment__iexact=text) | Q(worker__prolific__participant_id=text)
        )
    return render_entrance_page(
        request,
        "visits",
        entrance,
        page=paginate(request, with_answer_counts(visits)),
        job=job,
        ready=ready_to_approve(entrance).count() if entrance.kind == EntranceKind.PROLIFIC else None,
        has_partly_approved=entrance.visits.filter(status=PARTLY_APPROVED)
        .exclude(reward_state=RewardState.PAID)
        .exists(),
        outcomes=Outcome,
        reward_states=RewardState,
    )


@admin_page
@require_POST
def settle_visits(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    paid = request.POST.get("paid") == "yes"
    entrance, visit_ids = get_entrance(project, entrance_id), ticked_ids(request, "visits")
    try:
        amount = MoneyField(project.currency, "Amount", required=False).clean(request.POST.get("amount"))
    except forms.ValidationError as refusal:
        raise invalid("amount", f"The part that was paid: {refusal.messages[0]}") from None
    if not is_confirmed(request):
        action = f"Record as {'paid' if paid else 'not paid'}"
        note = "This tells the marketplace nothing." + (" It cannot be undone." if paid else "")
        facts = rewards.preview_settlement(entrance, visit_ids, paid, amount).facts
        return confirmation_page(request, f"{action}?", facts, action, project, note)
    count = rewards.settle_rewards(request.user, entrance, visit_ids, paid, posted_etag(request), amount)
    messages.success(request, f"Rewards recorded as {'paid' if paid else 'not paid'}: {count}.")
    return redirect_back(request)


@admin_page
@require_POST
def reprice(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id)
    if not is_confirmed(request):
        note = "Their workers were shown the earlier reward. Go on only if the marketplace never offered it."
        facts = rewards.preview_repricing(entrance).facts
        return confirmation_page(
            request, "Correct the rewards of pending visits?", facts, "Correct them", project, note
        )
    count = rewards.reprice_visits(request.user, entrance, posted_etag(request))
    messages.success(request, f"Rewards corrected: {count}.")
    return redirect("console:entrance", project.pk, entrance_id)

"""The pages that draft a Prolific study from a batch, check it against its entrance, and publish it."""

from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.models import Batch
from formats.money import format_money
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import (
    MoneyField,
    bind_form,
    confirmation_page,
    errors_shown_in,
    is_cancelled,
    is_confirmed,
    posted_etag,
)
from frontend.console.marketplaces.entrances import get_entrance, render_entrance_page
from marketplaces.entrances import study_url
from marketplaces.models import Entrance, EntranceKind, PublicationState, validate_prolific_id
from marketplaces.prolific import publishing
from marketplaces.prolific.account import token_saved_at
from marketplaces.prolific.checking import check_study
from marketplaces.prolific.drafting import draft_study
from marketplaces.prolific.pausing import following_jobs
from marketplaces.prolific.planning import MAX_MINUTES, MAX_PLACES, pilots_for, plan_study
from projects.errors import Conflict
from projects.models import Project


class StudyForm(forms.Form):
    name = forms.CharField(label="Title", max_length=200, help_text="Participants see it on Prolific.")
    description = forms.CharField(
        max_length=10_000, widget=forms.Textarea({"rows": 4}), help_text="What they will do, in plain text."
    )
    answers_per_visit = forms.IntegerField(label="Answers a visit", min_value=1, max_value=10_000)
    pilot = forms.ModelChoiceField(
        Batch.objects.none(), required=False, empty_label=None, help_text="Its median time gives the minutes."
    )
    minutes = forms.IntegerField(
        label="Minutes a visit",
        min_value=1,
        max_value=MAX_MINUTES,
        required=False,
        help_text="Leave empty for the pilot's.",
    )
    places = forms.IntegerField(
        min_value=1, max_value=MAX_PLACES, required=False, help_text="Leave empty for as many as the batch needs."
    )
    prolific_project = forms.CharField(
        label="Project's id on Prolific",
        required=False,
        validators=[validate_prolific_id],
        help_text="From the project's address there. It decides which workspace pays. Leave empty for your default.",
    )

    def __init__(self, batch: Batch, **options: Any) -> None:
        super().__init__(initial={"pilot": batch.pk}, **options)
        if pilots := pilots_for(batch):
            self.fields["pilot"].queryset = pilots  # type: ignore[attr-defined]
        else:
            del self.fields["pilot"]
            self.fields["minutes"].required = True
            self.fields["minutes"].help_text = "No batch of this kind has been answered, so give your own estimate."
        self.fields["reward"] = MoneyField(
            batch.project.currency,
            "Reward",
            min_value=0,
            max_value=1_000_000,
            required=False,
            help_text="Leave empty for the wage that Prolific recommends, or the project's floor if that is more.",
        )
        self.order_fields(["name", "description", "answers_per_visit", "pilot", "minutes", "reward"])


@admin_page
def new_study(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    form = bind_form(StudyForm, request, batch=batch)
    if form.is_valid() and not is_cancelled(request):
        choices = dict(form.cleaned_data)
        texts = {name: choices.pop(name) for name in ("name", "description", "prolific_project")}
        with errors_shown_in(form):
            plan = plan_study(batch, **choices)
            if not is_confirmed(request):
                note = f"{plan.timing} A draft costs nothing. You will see Prolific's price before you publish it."
                title = "Draft this study on Prolific?"
                return confirmation_page(request, title, plan.facts, "Draft it", project, note, returns_to_form=True)
            url_of = partial(study_url, request=request)
            entrance = draft_study(request.user, plan, url_of, etag=posted_etag(request), **texts)
            return redirect("console:study", project.pk, entrance.pk)
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "has_token": bool(token_saved_at(project)),
        "studies": batch.entrances.filter(kind=EntranceKind.PROLIFIC).order_by("id"),
    }
    return render(request, "console/marketplaces/new_study.html", context)


@admin_page
def study_page(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id, EntranceKind.PROLIFIC)
    context: dict[str, Any] = {
        "jobs": following_jobs(Entrance.objects.filter(pk=entrance.pk)),
        "publication": publishing.latest_publication(entrance),
        "on_prolific": f"{settings.PROLIFIC_APP_URL}/researcher/studies/{entrance.study_id}",
    }
    try:
        check = check_study(entrance, study_url(entrance, request))
        context |= {"check": check, "obstacle": publishing.why_not_publishable(check)}
    except Conflict as refusal:
        context["failure"] = refusal.message
    return render_entrance_page(request, "study", entrance, **context)


@admin_page
@require_POST
def publish(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id, EntranceKind.PROLIFIC)
    url = study_url(entrance, request)
    if not is_confirmed(request):
        check = check_study(entrance, url)
        publishing.require_publishable(check)
        price = format_money(check.price, check.study.currency)
        note = " ".join([*check.warnings, "Prolific sets the price aside from your workspace, and recruits at once."])
        facts = publishing.publishing_facts(check)
        return confirmation_page(request, f"Publish for {price}?", facts, f"Publish for {price}", project, note)
    publication = publishing.publish_study(request.user, entrance, url, posted_etag(request))
    if publication.state == PublicationState.PUBLISHED and not publication.problem:
        messages.success(request, "The study is published.")
    return redirect("console:study", project.pk, entrance.pk)


@admin_page
@require_POST
def settle_publication(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    publishing.settle_publication(request.user, get_entrance(project, entrance_id, EntranceKind.PROLIFIC))
    return redirect("console:study", project.pk, entrance_id)

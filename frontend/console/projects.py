"""The list of projects, and a project's overview, settings and members."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from crowd.batches.progress import with_progress
from crowd.dashboard.answer_stats import answers_by_kind
from crowd.dashboard.figures import project_figures
from crowd.kinds import KINDS
from formats.money import is_currency
from frontend.console.base import StaffRequest, admin_page, redirect_back, require_admin, split_archived, staff_page
from frontend.console.forms import LANGUAGE_HELP, MoneyField, add_etag, bind_form, errors_shown_in, posted_etag
from frontend.console.staff import sign_in_link_page
from jobs.access import PROJECT_DELETION, jobs_visible_to
from projects import actions, staff_members
from projects.models import (
    CURRENCY_CODE_LENGTH,
    MAX_PROJECT_NAME_LENGTH,
    MAX_STAFF_NAME_LENGTH,
    Project,
    Role,
    time_zone_names,
)
from projects.staff_members import former_members_of

# How long the list of projects goes on saying how a deletion ended.
DELETION_SHOWN_FOR = timedelta(minutes=10)


class ProjectForm(forms.ModelForm[Project]):
    class Meta:
        model = Project
        fields = ["name", "language"]
        help_texts = {"language": LANGUAGE_HELP}


class ProjectSettingsForm(forms.Form):
    name = forms.CharField(max_length=MAX_PROJECT_NAME_LENGTH)
    currency = forms.CharField(
        max_length=CURRENCY_CODE_LENGTH, help_text="A code such as USD, GBP or JPY. The first rate fixes it."
    )
    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in time_zone_names()],
        help_text="Daily caps and the dashboards' days start at its midnight.",
    )
    field_order = ["name", "currency", "wage_floor", "time_zone"]

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(initial=forms.model_to_dict(project, self.field_order), **options)
        # The floor is read in the currency that is typed beside it.
        currency = self.data.get("currency", "").strip().upper()
        if actions.currency_is_fixed(project):
            self.fields["currency"].disabled = True
            self.fields["currency"].help_text = "Fixed, as rates or pay are already recorded in it."
            currency = project.currency
        self.fields["wage_floor"] = MoneyField(
            currency if is_currency(currency) else project.currency,
            "Wage floor, an hour",
            required=False,
            min_value=0,
            help_text="A median wage under it brings a warning, with the rate that would meet it. It may be empty.",
        )
        self.order_fields(self.field_order)
        add_etag(self, actions.project_facts(project))

    def clean_currency(self) -> str:
        return self.cleaned_data["currency"].upper()


class MemberForm(forms.Form):
    name = forms.CharField(max_length=MAX_STAFF_NAME_LENGTH, help_text="An existing account's name, or a new one.")
    role = forms.ChoiceField(
        choices=Role.choices, initial=Role.RESEARCHER, help_text="Researchers download releases and train on them."
    )


@staff_page
def project_list(request: StaffRequest) -> HttpResponse:
    form = bind_form(ProjectForm, request)
    if form.is_valid():
        require_admin(request)
        with errors_shown_in(form):
            return redirect("console:project", actions.create_project(request.user, **form.cleaned_data).pk)
    deletions = jobs_visible_to(request.user).filter(type=PROJECT_DELETION)
    recent = Q(finished_at=None) | Q(finished_at__gt=timezone.now() - DELETION_SHOWN_FOR)
    projects, archive = split_archived(request, request.user.projects.order_by("id"))
    context = {"projects": projects, "archive": archive, "deletions": deletions.filter(recent), "form": form}
    return render(request, "console/projects.html", context)


@staff_page
def overview(request: StaffRequest, project: Project) -> HttpResponse:
    if not request.user.is_admin:
        return redirect("console:releases", project.pk)
    latest = project.batches.filter(archived_at=None).order_by("-id")[:8]
    answers, batches = answers_by_kind(project), with_progress(latest)
    context = {
        "project": project,
        "has_items": project.item_set.exists(),
        "answers": [(kind, answers.get(name, 0)) for name, kind in KINDS.items()],
        "batches": batches,
        "figures": project_figures(project, batches),
        "release": project.releases.filter(manifest__isnull=False).order_by("-id").first(),
    }
    return render(request, "console/overview.html", context)


@admin_page
def project_settings(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(ProjectSettingsForm, request, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            actions.change_project(request.user, project, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("console:project_settings", project.pk)
    return render(request, "console/pay/settings.html", {"project": project, "form": form})


@admin_page
def member_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(MemberForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            member, path = staff_members.invite_member(request.user, project, **form.cleaned_data)
            if path is None:
                messages.success(request, f"{member.name} is now a member.")
                return redirect("console:members", project.pk)
            return sign_in_link_page(request, member, path, project=project, back=request.path)
    sharing = set(project.sharings.filter(ended_at=None).values_list("staff", flat=True))
    listed = {
        "members": project.members.order_by("name"),
        "sharing": sharing,
        "facts": staff_members.member_facts(project),
    }
    return render(request, "console/members.html", {"project": project, "form": form, **listed})


@admin_page
@require_POST
def share_workers(request: StaffRequest, project: Project) -> HttpResponse:
    staff_members.share_workers(request.user, project)
    messages.success(request, f"The workers whom you invite are offered the batches of {project.name}.")
    return redirect_back(request)


@admin_page
@require_POST
def remove_member(request: StaffRequest, project: Project, staff_id: int) -> HttpResponse:
    member = get_object_or_404(project.members, pk=staff_id)
    staff_members.remove_member(request.user, project, member, posted_etag(request))
    messages.success(request, f"{member.name} is no longer a member of {project.name}.")
    if former_members_of(request.user).filter(pk=member.pk).exists():
        messages.info(request, "Their account still works. You can end it under “Staff”.")
    return redirect("console:projects") if member == request.user else redirect("console:members", project.pk)

"""A project's Prolific token and participant groups."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.guards import etag_sent, guard
from frontend.console.marketplaces.forms import GroupForm, TokenForm
from frontend.console.pages import StaffRequest, admin_page, errors_shown_in
from marketplaces.models import ParticipantGroup
from marketplaces.prolific import groups
from marketplaces.prolific.account import account_facts, forget_account, save_account, saved_at
from projects.etags import Facts
from projects.models import Project


@admin_page
def account_page(request: StaffRequest, project: Project) -> HttpResponse:
    posted = request.POST
    token_form = TokenForm(
        posted if "token" in posted else None, label_suffix="", initial={"currency": project.currency}
    )
    token_facts = account_facts(project)
    guard(token_form, token_facts)
    group_form = GroupForm(request.user, posted if "group_id" in posted else None, label_suffix="")
    for form, write, done in (
        (token_form, save_account, "The token is saved."),
        (group_form, groups.link_group, "The group follows the whitelist."),
    ):
        if form.is_valid():
            with errors_shown_in(form):
                write(request.user, project, **form.cleaned_data)
                messages.success(request, done)
                return redirect("console:prolific", project.pk)
    linked = project.participant_groups.select_related("whitelist", "job").order_by("id")
    context = {
        "project": project,
        "saved_at": saved_at(project),
        "token_facts": token_facts,
        "token_form": token_form,
        "group_form": group_form,
        "groups": [_row(group) for group in linked],
    }
    return render(request, "console/marketplaces/prolific.html", context)


def _row(group: ParticipantGroup) -> tuple[ParticipantGroup, int, int, Facts]:
    to_add, to_remove = groups.changes_due(group)
    return group, len(to_add), len(to_remove), groups.sync_facts(to_add, to_remove)


@admin_page
@require_POST
def forget_token(request: StaffRequest, project: Project) -> HttpResponse:
    forget_account(request.user, project, etag_sent(request))
    messages.success(request, "The token is deleted here. It goes on working until you revoke it on Prolific.")
    return redirect("console:prolific", project.pk)


@admin_page
@require_POST
def change_group(request: StaffRequest, project: Project, group_id: int) -> HttpResponse:
    group = get_object_or_404(project.participant_groups, pk=group_id)
    if "unlink" in request.POST:
        groups.unlink_group(request.user, group)
    else:
        groups.start_sync(request.user, group, etag_sent(request))
    return redirect("console:prolific", project.pk)

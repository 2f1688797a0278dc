"""The pages for Prolific: a project's token and participant groups, and a study's approvals and bonuses."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from crowd.access import whitelists_seen_by
from crowd.models import Worker
from formats.money import format_money
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import add_etag, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from frontend.console.marketplaces.entrances import get_entrance, render_entrance_page, ticked_ids
from marketplaces.models import BonusPayment, EntranceKind, ParticipantGroup
from marketplaces.prolific import account, bonuses, groups
from marketplaces.prolific.approval import preview_approval, start_approval
from projects.errors import invalid
from projects.etags import Facts
from projects.models import Project, Staff


class TokenForm(forms.Form):
    token = forms.CharField(
        label="API token",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    currency = forms.ChoiceField(label="The workspace pays in", choices=[(code, code) for code in account.CURRENCIES])


class GroupForm(forms.Form):
    group_id = forms.CharField(label="Participant group's id", help_text="From the group's address on Prolific.")

    def __init__(self, staff: Staff, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["whitelist"] = forms.ModelChoiceField(whitelists_seen_by(staff).order_by("name"), empty_label=None)
        self.order_fields(["whitelist"])


@admin_page
def account_page(request: StaffRequest, project: Project) -> HttpResponse:
    posted = request.POST
    token_form = TokenForm(
        posted if "token" in posted else None, label_suffix="", initial={"currency": project.currency}
    )
    token_facts = account.account_facts(project)
    add_etag(token_form, token_facts)
    group_form = GroupForm(request.user, posted if "group_id" in posted else None, label_suffix="")
    for form, write, done in (
        (token_form, account.save_account, "The token is saved."),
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
        "saved_at": account.token_saved_at(project),
        "token_facts": token_facts,
        "token_form": token_form,
        "group_form": group_form,
        "groups": [_group_row(group) for group in linked],
    }
    return render(request, "console/marketplaces/prolific.html", context)


def _group_row(group: ParticipantGroup) -> tuple[ParticipantGroup, int, int, Facts]:
    to_add, to_remove = groups.changes_due(group)
    return group, len(to_add), len(to_remove), groups.sync_facts(to_add, to_remove)


@admin_page
@require_POST
def forget_token(request: StaffRequest, project: Project) -> HttpResponse:
    account.forget_account(request.user, project, posted_etag(request))
    messages.success(request, "The token is deleted here. It goes on working until you revoke it on Prolific.")
    return redirect("console:prolific", project.pk)


@admin_page
@require_POST
def change_group(request: StaffRequest, project: Project, group_id: int) -> HttpResponse:
    group = get_object_or_404(project.participant_groups, pk=group_id)
    if "unlink" in request.POST:
        groups.unlink_group(request.user, group)
    else:
        groups.start_sync(request.user, group, posted_etag(request))
    return redirect("console:prolific", project.pk)


@admin_page
@require_POST
def approve_visits(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance, which = get_entrance(project, entrance_id), request.POST.get("which")
    if which not in ("ticked", "ready"):
        start_approval(request.user, entrance, [])
        return redirect_back(request)
    chosen = ticked_ids(request, "visits") if which == "ticked" else None
    if chosen == []:
        raise invalid("visits", "Tick the visits to approve.")
    if not is_confirmed(request):
        note = "Those that Prolific has as awaiting review are approved. This cannot be undone."
        return confirmation_page(
            request, "Approve on Prolific?", preview_approval(entrance, chosen).facts, "Approve", project, note
        )
    start_approval(request.user, entrance, chosen, posted_etag(request))
    return redirect_back(request)


@admin_page
def bonuses_page(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    job = account.payment_jobs(project).filter(type=bonuses.PAY_BONUSES.name, parameters__entrance=entrance_id).first()
    entrance = get_entrance(project, entrance_id, EntranceKind.PROLIFIC)
    if request.method == "POST":
        leave_out = ticked_ids(request, "leave_out")
        if not is_confirmed(request):
            return _ask_to_pay(request, project, bonuses.bonuses_owed(entrance), leave_out)
        bonuses.start_bonuses(request.user, entrance, leave_out, etag=posted_etag(request))
        return redirect("console:prolific_bonuses", project.pk, entrance.pk)
    owed = bonuses.bonuses_owed(entrance)
    workers = Worker.objects.in_bulk(owed)
    return render_entrance_page(
        request,
        "bonuses",
        entrance,
        job=job,
        owed=[(workers[worker_id], amount) for worker_id, amount in Counter(owed).most_common()],
        total=sum(owed.values()),
        page=paginate(request, bonuses.bonus_payments_of(entrance), 20),
    )


def _ask_to_pay(request: StaffRequest, project: Project, owed: dict[int, int], leave_out: list[int]) -> HttpResponse:
    workers = bonuses.workers_to_pay(owed, leave_out)
    total = format_money(sum(owed[worker_id] for worker_id in workers), project.currency)
    title = f"Pay {total} to {len(workers):,} worker{pluralize(len(workers))}?"
    note = "Prolific pays it from your workspace, and adds its fees. This cannot be undone."
    if left_out := len(owed) - len(workers):
        note = f"You have left out {left_out:,}. {note}"
    return confirmation_page(request, title, bonuses.bonus_facts(owed, project.currency), f"Pay {total}", project, note)


@admin_page
@require_POST
def settle_bonus(request: StaffRequest, project: Project, bonus_payment_id: int) -> HttpResponse:
    payment = get_object_or_404(BonusPayment, payout__project=project, pk=bonus_payment_id)
    if request.POST.get("paid") not in ("yes", "no"):
        raise invalid("paid", "Say whether it was paid.")
    bonuses.settle_bonus_payment(request.user, payment, request.POST["paid"] == "yes")
    return redirect("console:prolific_bonuses", project.pk, payment.entrance_id)

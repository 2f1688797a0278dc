"""Approving and paying within one Prolific study."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from crowd.models import Worker
from formats.money import format_money
from frontend.console.guards import confirmation, etag_sent, is_confirmed
from frontend.console.marketplaces.shared import entrance_in, entrance_page, ticked
from frontend.console.pages import StaffRequest, admin_page, go_back, page_of
from marketplaces.models import BonusPayment, EntranceKind
from marketplaces.prolific.account import payment_jobs
from marketplaces.prolific.approval import approval_effect, start_approval
from marketplaces.prolific.bonuses import (
    PAY_BONUSES,
    bonus_facts,
    bonuses_owed,
    payments_of,
    settle_payment,
    start_bonuses,
    workers_to_pay,
)
from projects.errors import invalid
from projects.models import Project


@admin_page
@require_POST
def approve(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance, which = entrance_in(project, entrance_id), request.POST.get("which")
    if which not in ("ticked", "ready"):
        start_approval(request.user, entrance, [])
        return go_back(request)
    chosen = ticked(request, "visits") if which == "ticked" else None
    if chosen == []:
        raise invalid("visits", "Tick the visits to approve.")
    if not is_confirmed(request):
        note = "Those that Prolific has as awaiting review are approved. This cannot be undone."
        return confirmation(
            request, "Approve on Prolific?", approval_effect(entrance, chosen).facts, "Approve", project, note
        )
    start_approval(request.user, entrance, chosen, etag_sent(request))
    return go_back(request)


@admin_page
def bonuses(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    job = payment_jobs(project).filter(type=PAY_BONUSES.name, parameters__entrance=entrance_id).first()
    entrance = entrance_in(project, entrance_id, EntranceKind.PROLIFIC)
    if request.method == "POST":
        leave_out = ticked(request, "leave_out")
        if not is_confirmed(request):
            return _ask_to_pay(request, project, bonuses_owed(entrance), leave_out)
        start_bonuses(request.user, entrance, leave_out, etag=etag_sent(request))
        return redirect("console:prolific_bonuses", project.pk, entrance.pk)
    owed = bonuses_owed(entrance)
    workers = Worker.objects.in_bulk(owed)
    return entrance_page(
        request,
        "bonuses",
        entrance,
        job=job,
        owed=[(workers[worker_id], owed[worker_id]) for worker_id in sorted(owed, key=owed.__getitem__, reverse=True)],
        total=sum(owed.values()),
        page=page_of(request, payments_of(entrance), 20),
    )


def _ask_to_pay(request: StaffRequest, project: Project, owed: dict[int, int], leave_out: list[int]) -> HttpResponse:
    workers = workers_to_pay(owed, leave_out)
    total = format_money(sum(owed[worker_id] for worker_id in workers), project.currency)
    title = f"Pay {total} to {len(workers):,} worker{pluralize(len(workers))}?"
    note = "Prolific pays it from your workspace, and adds its fees. This cannot be undone."
    if left_out := len(owed) - len(workers):
        note = f"You have left out {left_out:,}. {note}"
    return confirmation(request, title, bonus_facts(owed, project.currency), f"Pay {total}", project, note)


@admin_page
@require_POST
def settle(request: StaffRequest, project: Project, bonus_payment_id: int) -> HttpResponse:
    payment = get_object_or_404(BonusPayment, payout__project=project, pk=bonus_payment_id)
    if request.POST.get("paid") not in ("yes", "no"):
        raise invalid("paid", "Say whether it was paid.")
    settle_payment(request.user, payment, request.POST["paid"] == "yes")
    return redirect("console:prolific_bonuses", project.pk, payment.entrance_id)

"""Approving and paying within one Prolific study."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from crowd.models import Worker
from frontend.console.marketplaces.shared import entrance_in, entrance_page, ticked
from frontend.console.pages import StaffRequest, admin_page, go_back, page_of
from marketplaces.models import BonusPayment, EntranceKind
from marketplaces.prolific.account import payment_jobs
from marketplaces.prolific.approval import start_approval
from marketplaces.prolific.bonuses import PAY_BONUSES, bonuses_owed, payments_of, settle_payment, start_bonuses
from projects.errors import invalid
from projects.models import Project


@admin_page
@require_POST
def approve(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance, which = entrance_in(project, entrance_id), request.POST.get("which")
    chosen = ticked(request, "visits") if which == "ticked" else []
    if which == "ticked" and not chosen:
        raise invalid("visits", "Tick the visits to approve.")
    start_approval(request.user, entrance, None if which == "ready" else chosen)
    return go_back(request)


@admin_page
def bonuses(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    job = payment_jobs(project).filter(type=PAY_BONUSES.name, parameters__entrance=entrance_id).first()
    entrance = entrance_in(project, entrance_id, EntranceKind.PROLIFIC)
    if request.method == "POST":
        # A form without the sum that was shown matches none, and pays nothing.
        shown = next(iter(ticked(request, "total")), -1)
        start_bonuses(request.user, entrance, ticked(request, "leave_out"), shown)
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


@admin_page
@require_POST
def settle(request: StaffRequest, project: Project, bonus_payment_id: int) -> HttpResponse:
    payment = get_object_or_404(BonusPayment, payout__project=project, pk=bonus_payment_id)
    if request.POST.get("paid") not in ("yes", "no"):
        raise invalid("paid", "Say whether it was paid.")
    settle_payment(request.user, payment, request.POST["paid"] == "yes")
    return redirect("console:prolific_bonuses", project.pk, payment.entrance_id)

"""The console's pages for withdrawing workers."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from crowd.access import may_act_everywhere, other_projects_message, workers_seen_by
from crowd.privacy.withdrawal import withdraw, withdrawal_facts, withdrawn_workers
from crowd.workers.own_record import amounts_owed
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import posted_etag
from frontend.console.workers import worker_or_404
from projects.errors import invalid
from releases.contributions import contributions_visible_to


@admin_page
def withdrawal_list(request: StaffRequest) -> HttpResponse:
    page = paginate(request, withdrawn_workers() & workers_seen_by(request.user))
    return render(request, "console/privacy/withdrawals.html", {"page": page})


@admin_page
def withdraw_worker(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    if request.method == "POST":
        if "confirm" not in request.POST:
            raise invalid("confirm", "Nothing has changed. To go ahead, tick the box to confirm.")
        withdraw(request.user, worker_id, erase_now="erase_now" in request.POST, etag=posted_etag(request))
        return redirect("console:withdraw_worker", worker_id)
    contributions, others = contributions_visible_to(request.user, worker_id)
    context = {
        "worker": worker,
        "contributions": contributions,
        "others": others,
        "owed": amounts_owed(worker_id, request.user),
        "facts": withdrawal_facts(request.user, worker_id),
        "refusal": "" if may_act_everywhere(request.user, worker_id) else other_projects_message(worker_id, "withdraw"),
    }
    return render(request, "console/privacy/withdraw.html", context)

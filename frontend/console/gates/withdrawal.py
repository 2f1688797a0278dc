from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.access import beyond_reach, may_act_everywhere, workers_seen_by
from crowd.gates.record import still_owed
from crowd.gates.withdrawal import withdraw, withdrawal_facts, withdrawn_workers
from frontend.console.guards import etag_sent
from frontend.console.pages import StaffRequest, admin_page, page_of
from projects.errors import invalid
from releases.holdings import holdings_open_to


@admin_page
def withdrawal_list(request: StaffRequest) -> HttpResponse:
    page = page_of(request, withdrawn_workers() & workers_seen_by(request.user))
    return render(request, "console/gates/withdrawals.html", {"page": page})


@admin_page
def withdraw_worker(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(workers_seen_by(request.user), pk=worker_id)
    if request.method == "POST":
        if "confirm" not in request.POST:
            raise invalid("confirm", "Nothing has changed. To go ahead, tick the box to confirm.")
        withdraw(request.user, worker_id, erase_now="erase_now" in request.POST, etag=etag_sent(request))
        return redirect("console:withdraw_worker", worker_id)
    holdings, others = holdings_open_to(request.user, worker_id)
    context = {
        "worker": worker,
        "holdings": holdings,
        "others": others,
        "owed": still_owed(worker_id, request.user),
        "facts": withdrawal_facts(request.user, worker_id),
        "refusal": "" if may_act_everywhere(request.user, worker_id) else beyond_reach(worker_id, "withdraw"),
    }
    return render(request, "console/gates/withdraw.html", context)

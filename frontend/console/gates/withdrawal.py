from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.gates.record import is_owed_elsewhere, still_owed
from crowd.gates.withdrawal import withdraw, withdrawn_workers
from crowd.models import Worker
from frontend.console.pages import StaffRequest, admin_page, page_of
from projects.errors import invalid
from releases.holdings import holdings_open_to


@admin_page
def withdrawal_list(request: StaffRequest) -> HttpResponse:
    return render(request, "console/gates/withdrawals.html", {"page": page_of(request, withdrawn_workers())})


@admin_page
def withdraw_worker(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    if request.method == "POST":
        if "confirm" not in request.POST:
            raise invalid("confirm", "Nothing has changed. To go ahead, tick the box to confirm.")
        withdraw(request.user, worker_id, erase_now="erase_now" in request.POST)
        return redirect("console:withdraw_worker", worker_id)
    holdings, others = holdings_open_to(request.user, worker_id)
    context = {"worker": worker, "holdings": holdings, "others": others}
    context |= {"owed": still_owed(worker_id, request.user), "elsewhere": is_owed_elsewhere(worker_id, request.user)}
    return render(request, "console/gates/withdraw.html", context)

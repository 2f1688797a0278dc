"""The page of one worker in a project: their figures, balance and ledger entries."""

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from crowd.access import as_seen_by, workers_seen_by
from crowd.dashboard.figures import worker_figures
from crowd.marketplace import marketplace
from crowd.pay.ledger import find_entries
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import bind_form, errors_shown_in
from frontend.console.pay.balances import AdjustmentForm
from frontend.console.pay.ledger import ledger_context
from projects.models import Project


@admin_page
def worker_page(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(workers_seen_by(request.user), pk=worker_id)
    form = bind_form(AdjustmentForm, request, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            return form.save(request, [worker.pk])
    (seen,) = as_seen_by(request.user, [worker])
    known_as = {
        marketplace().id_column: marketplace().ids_of([worker.pk]).get(worker.pk),
        "payment_details": marketplace().payment_details_of(project.pk, [worker.pk]).get(worker.pk),
    }
    consents = worker.consents.filter(text__project=project).select_related("text")
    context = {
        "project": project,
        "worker": worker,
        "form": form,
        "figures": worker_figures(project, worker),
        "participant": project.participants.filter(worker=worker).first(),
        "seen": seen,
        "blocked_here": next((block for block in seen.blocks if block.project_id == project.pk), None),
        "known_as": {column: text for column, text in known_as.items() if text},
        "consent": consents.order_by("text__version").last(),
        **project.consent_texts.aggregate(consent_version=Max("version")),
        **ledger_context(request, find_entries(project, worker=worker.pk)[0], 10),
    }
    return render(request, "console/pay/worker.html", context)

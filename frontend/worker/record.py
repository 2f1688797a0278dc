"""The worker's own record, and their withdrawal."""

from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from crowd.api.media import media_response
from crowd.gates import record as own
from crowd.gates.withdrawal import withdraw
from crowd.kinds import KINDS
from crowd.models import Answer, WorkerState
from crowd.workers import link_path
from frontend.worker.pages import (
    WorkerRequest,
    address,
    end_of,
    number_in,
    page,
    speak,
    stylesheets,
    thumbnail,
    worker_page,
)
from marketplaces.payment_details import questions_for, save_reply
from marketplaces.visits import finished_visits
from projects.links import public_url
from projects.models import Project
from releases.holdings import releases_holding

PAGE_SIZE = 20


def _speak_as_their_projects(request: WorkerRequest) -> None:
    speak(request, Project.objects.filter(batches__seat__worker=request.worker).distinct())


@worker_page
@require_http_methods(["GET", "HEAD", "POST"])
def record(request: WorkerRequest) -> HttpResponse:
    worker = request.worker
    _speak_as_their_projects(request)
    questions, problem = questions_for(worker.pk), None
    replied_to = number_in(request.POST, "project")
    if any(question.project.pk == replied_to for question in questions):
        assert replied_to is not None
        try:
            save_reply(worker.pk, replied_to, request.POST.get("reply", ""))
            return redirect(f"{address(request, 'worker:record', saved=str(replied_to))}#payment")
        except ValidationError as refusal:
            problem = refusal.messages[0]
    visits = Paginator(finished_visits(worker.pk), PAGE_SIZE).get_page(request.GET.get("codes"))
    remarked = Paginator(own.answers_with_feedback(worker.pk), PAGE_SIZE).get_page(request.GET.get("feedback"))
    shown = own.as_workers_see(answer.item for answer in remarked)
    feedback = [
        {
            "answer": answer,
            "texts": KINDS[answer.kind].texts(answer.data).values(),
            "comments": sorted((int(part) + 1, text) for part, text in answer.decision.review.comments.items()),
            "picture": thumbnail(
                shown[answer.item_id], address(request, "worker:answered_picture", answer.item_id), answer.data
            ),
        }
        for answer in remarked
    ]
    return page(
        request,
        "record",
        400 if problem else 200,
        worker=worker,
        questions=questions,
        problem=problem,
        replied_to=replied_to,
        saved=number_in(request.GET, "saved"),
        visits=visits,
        codes=[(visit, end_of(request, visit)) for visit in visits],
        personal_link=public_url(link_path(request.token), request),
        earnings=own.earnings_of(worker.pk),
        adjustments=Paginator(own.adjustments_of(worker.pk), PAGE_SIZE).get_page(request.GET.get("bonuses")),
        remarked=remarked,
        feedback=feedback,
        consents=own.consents_of(worker.pk),
        sheets=stylesheets(shown.values()),
    )


@worker_page
@require_safe
def picture(request: WorkerRequest, item_id: int) -> HttpResponseBase:
    if not (answer := Answer.objects.filter(worker=request.worker, item=item_id).first()):
        raise Http404
    return media_response(answer.kind, item_id, request.headers.get("Range", ""))


@worker_page
@require_http_methods(["GET", "HEAD", "POST"])
def withdrawal(request: WorkerRequest) -> HttpResponse:
    worker, confirmed = request.worker, "confirm" in request.POST
    _speak_as_their_projects(request)
    if confirmed:
        # Answered in place: once they are erased, the link leads nowhere.
        worker = withdraw(None, worker.pk, erase_now="erase_now" in request.POST)
    return page(
        request,
        "withdrawn" if worker.state == WorkerState.WITHDRAWN else "withdraw",
        worker=worker,
        owed=own.still_owed(worker.pk),
        holdings=releases_holding(worker.pk),
        unconfirmed=request.method == "POST" and not confirmed,
    )

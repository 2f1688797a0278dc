"""The worker's own record, and their withdrawal."""

from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from crowd.api.items import media_response
from crowd.kinds import KINDS
from crowd.models import Answer, WorkerState
from crowd.privacy.text_columns import texts_in
from crowd.privacy.withdrawal import withdraw
from crowd.questions import added_values
from crowd.workers import own_record as own
from crowd.workers.invitations import link_path
from frontend.worker.pages import (
    WorkerRequest,
    activate_language,
    id_in,
    page_url,
    render_page,
    stylesheets,
    thumbnail,
    visit_end_url,
    worker_page,
)
from marketplaces.payment_details import payment_questions_for, save_payment_details
from marketplaces.visits import finished_visits
from projects.credentials import public_url
from projects.models import Project
from releases.contributions import contributions_of

PAGE_SIZE = 20


def _answered(answer: Answer) -> list[str]:
    """Return what the worker wrote and chose."""
    kind = KINDS[answer.kind]
    return [*kind.texts(answer.data).values(), *texts_in(added_values(kind, answer.data))]


def _activate_projects_language(request: WorkerRequest) -> None:
    activate_language(request, Project.objects.filter(batches__seat__worker=request.worker).distinct())


@worker_page
@require_http_methods(["GET", "HEAD", "POST"])
def record(request: WorkerRequest) -> HttpResponse:
    worker = request.worker
    _activate_projects_language(request)
    questions, problem = payment_questions_for(worker.pk), None
    replied_to = id_in(request.POST, "project")
    if replied_to is not None and any(question.project.pk == replied_to for question in questions):
        try:
            save_payment_details(worker.pk, replied_to, request.POST.get("reply", ""))
            return redirect(f"{page_url(request, 'worker:record', saved=str(replied_to))}#payment")
        except ValidationError as refusal:
            problem = refusal.messages[0]
    visits = Paginator(finished_visits(worker.pk), PAGE_SIZE).get_page(request.GET.get("codes"))
    remarked = Paginator(own.answers_with_feedback(worker.pk), PAGE_SIZE).get_page(request.GET.get("feedback"))
    shown = own.present_as_answered(remarked)
    feedback = [
        {
            "answer": answer,
            "texts": _answered(answer),
            "comments": sorted((int(part) + 1, text) for part, text in answer.decision.review.comments.items()),
            "picture": thumbnail(
                shown[answer.item_id],
                page_url(request, "worker:answered_picture", answer.pk),
                own.as_given(answer),
            ),
        }
        for answer in remarked
    ]
    return render_page(
        request,
        "record",
        400 if problem else 200,
        worker=worker,
        questions=questions,
        problem=problem,
        replied_to=replied_to,
        saved=id_in(request.GET, "saved"),
        visits=visits,
        codes=[(visit, visit_end_url(request, visit)) for visit in visits],
        personal_link=public_url(link_path(request.token), request),
        earnings=own.earnings_of(worker.pk),
        adjustments=Paginator(own.adjustments_of(worker.pk), PAGE_SIZE).get_page(request.GET.get("bonuses")),
        remarked=remarked,
        feedback=feedback,
        consents=own.consents_of(worker.pk),
        declarations=own.declarations_of(worker.pk),
        sheets=stylesheets(shown.values()),
    )


@worker_page
@require_safe
def picture(request: WorkerRequest, answer_id: int) -> HttpResponseBase:
    """Send the picture of one of the worker's answers. Its address has no item's id, which could tell a gold item."""
    if not (answer := Answer.objects.filter(worker=request.worker, pk=answer_id).first()):
        raise Http404
    return media_response(answer.kind, answer.item_id, request.headers.get("Range", ""))


@worker_page
@require_http_methods(["GET", "HEAD", "POST"])
def withdrawal(request: WorkerRequest) -> HttpResponse:
    worker, confirmed = request.worker, "confirm" in request.POST
    _activate_projects_language(request)
    if confirmed:
        # There is no redirect: once they are erased, the link leads nowhere.
        worker = withdraw(None, worker.pk, erase_now="erase_now" in request.POST)
    return render_page(
        request,
        "withdrawn" if worker.state == WorkerState.WITHDRAWN else "withdraw",
        worker=worker,
        owed=own.amounts_owed(worker.pk),
        contributions=contributions_of(worker.pk),
        unconfirmed=request.method == "POST" and not confirmed,
    )

"""The pages before a worker's first item: the consent form, the declaration, and the introduction with its check."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from crowd.api.items import media_response
from crowd.models import Batch, Onboarding, OnboardingEntry, OnboardingResult
from crowd.onboarding.comprehension_check import (
    edition_of,
    items_shown_in,
    onboarding_for,
    questions_to_ask,
    result_for,
    shown_item,
    take_check,
)
from crowd.onboarding.consent_form import current_consent_text, find_agreements, record_consent
from crowd.onboarding.declaration import declaration_text, notices_for, record_declaration
from crowd.work.worker_status import WorkerStatus
from crowd.workers.own_record import present_to_worker
from frontend.worker.pages import (
    WorkerRequest,
    batch_page,
    id_in,
    marketplace_return_url,
    page_url,
    redirect_to,
    render_page,
    stylesheets,
    thumbnail,
)
from projects.errors import Conflict


@batch_page
@require_http_methods(["GET", "HEAD", "POST"])
def consent_form(request: WorkerRequest, batch: Batch, status: WorkerStatus) -> HttpResponse:
    if not status.needs_consent:
        return redirect_to(request, "worker:task", batch.pk)
    problem = None
    if request.method == "POST":
        try:
            record_consent(request.worker, batch.pk, id_in(request.POST, "version") or 0)
            return redirect_to(request, "worker:task", batch.pk)
        except Conflict as refusal:
            problem = refusal.message
    return render_page(
        request,
        "consent",
        409 if problem else 200,
        batch=batch,
        consent=current_consent_text(batch.project_id),
        problem=problem,
        agreed_before=find_agreements(batch.project, worker=request.worker.pk).exists(),
        decline=_decline_url(request, batch),
    )


@batch_page
@require_http_methods(["GET", "HEAD", "POST"])
def declaration(request: WorkerRequest, batch: Batch, status: WorkerStatus) -> HttpResponse:
    if status.needs_consent or not status.needs_declaration:
        return redirect_to(request, "worker:task", batch.pk)
    if request.method == "POST":
        # If the batch or the worker's access has just changed, the task's page says how.
        with suppress(Conflict):
            record_declaration(request.worker, batch.pk)
        return redirect_to(request, "worker:task", batch.pk)
    text, notices, decline = declaration_text(), notices_for(batch), _decline_url(request, batch)
    return render_page(request, "declaration", batch=batch, declaration=text, notices=notices, decline=decline)


def _decline_url(request: WorkerRequest, batch: Batch) -> str:
    # Declining is a link, as browsers hold a form's redirects to the page's own site.
    return marketplace_return_url(request, batch, declined="1") or page_url(request, "worker:declined", batch.pk)


@batch_page
@require_safe
def declined(request: WorkerRequest, batch: Batch, status: WorkerStatus) -> HttpResponse:
    if not status.must_agree:
        return redirect_to(request, "worker:task", batch.pk)
    return render_page(
        request,
        "notice",
        notice=_("You chose not to take part. Thank you for your time."),
        advice=_("You can close this page. If you change your mind, open your link again."),
    )


@batch_page
@require_http_methods(["GET", "HEAD", "POST"])
def introduction(request: WorkerRequest, batch: Batch, status: WorkerStatus) -> HttpResponse:
    if status.onboarding_id is None:
        return redirect_to(request, "worker:task", batch.pk)
    if status.needs_consent:
        return redirect_to(request, "worker:consent", batch.pk)
    onboarding, problem = onboarding_for(status), None
    chosen = posted_choices(request, onboarding)
    if request.method == "POST":
        attempt, shown_edition = id_in(request.POST, "attempt") or 0, request.POST.get("edition", "")
        try:
            result = take_check(request.worker, batch.pk, attempt, shown_edition, chosen)
            return redirect_to(request, "worker:task" if result.passed else "worker:introduction", batch.pk)
        except ValidationError as refusal:
            problem = refusal.messages[0]
        except Conflict as refusal:
            problem, chosen = refusal.message, [None] * len(chosen)

    result = result_for(request.worker.pk, onboarding)
    if result.outcome == "failed":
        # That page gives the reason, and from there a script can take a visitor back to their marketplace.
        return redirect_to(request, "worker:task", batch.pk)
    picture_url = partial(page_url, request, "worker:example_picture", batch.pk)
    context = introduction_context(batch, result, chosen, picture_url)
    return render_page(request, "introduction", 400 if problem else 200, problem=problem, **context)


def posted_choices(request: HttpRequest, onboarding: Onboarding) -> list[int | None]:
    return [id_in(request.POST, f"question-{index}") for index in range(len(onboarding.questions))]


def introduction_context(
    batch: Batch, result: OnboardingResult, chosen: Sequence[int | None], picture_url: Callable[[int], str]
) -> dict[str, Any]:
    """Return what the introduction's template shows. `picture_url` gives the address of an item's picture."""
    onboarding = result.onboarding
    shown = present_to_worker(items_shown_in(onboarding), batch)

    def pictured(entry: OnboardingEntry) -> OnboardingEntry:
        item = shown.get(entry["item"])
        return entry if item is None else {**entry, "picture": thumbnail(item, picture_url(item["id"]))}

    questions = zip(questions_to_ask(onboarding), chosen, strict=True)
    return {
        "batch": batch,
        "examples": list(map(pictured, onboarding.examples)),
        "questions": [{**pictured(one), "chosen": place} for one, place in questions],
        "sheets": stylesheets(shown.values()),
        "result": result,
        "edition": edition_of(onboarding),
    }


@batch_page
@require_safe
def picture(request: WorkerRequest, batch: Batch, status: WorkerStatus, item_id: int) -> HttpResponseBase:
    return media_response(shown_item(status, item_id).kind, item_id, request.headers.get("Range", ""))

"""The previews of a batch: "Preview as a worker" from consent to completion code, and the form's live preview.

Both are the worker's own pages. They have no worker and no lease, and none of these views writes anything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import path, reverse
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST

from crowd.batches.editing import fit_default_instructions
from crowd.batches.questions import clean_questions
from crowd.kinds import KINDS, AnswerData, JudgingKind
from crowd.models import Batch, Item, OnboardingResult
from crowd.onboarding.comprehension_check import mark_attempt
from crowd.onboarding.consent_form import current_consent_text
from crowd.onboarding.declaration import declaration_text, notices_for
from crowd.questions import DRAWN_TYPES, clean_values, questions_of
from crowd.work.eligibility import RefusalReason
from crowd.work.preview import PREVIEW_ITEMS, present_items, preview_items, refuse_repeat, try_answer
from crowd.work.submit import check_answer
from formats.errors import FormatError
from formats.json_values import is_integer, load_json
from frontend.console.base import StaffRequest, admin_page
from frontend.console.batches import bind_batch_form
from frontend.console.imports import kind_or_404
from frontend.worker.onboarding import introduction_context, posted_choices
from frontend.worker.pages import ADVICE, activate_language, id_in, page_context
from frontend.worker.task_pages import task_context
from judgment.models import CHOICE, Mode
from marketplaces.models import EntranceKind
from projects.errors import Conflict, invalid
from projects.languages import using_language
from projects.models import Project

SAMPLE_CODE = "PREVIEW"
_STAND_IN_LINE = "(A line that another worker wrote will be here.)"
_STAND_IN_NOTE = "The batch has no items yet, so this one stands in for them."


@contextmanager
def _in_workers_language(request: StaffRequest, project: Project) -> Iterator[None]:
    with using_language(translation.get_language_from_request(request)):
        activate_language(request, [project])
        yield


@admin_page
@require_http_methods(["GET", "HEAD", "POST"])
def walk_through(request: StaffRequest, project: Project, batch_id: int, step: str = "") -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    if step and step not in _STEP_VIEWS:
        raise Http404
    steps = _steps_of(batch)
    if step not in steps and step != "declined":
        step = next(iter(steps))
    with _in_workers_language(request, project):
        return _STEP_VIEWS[step](request, batch)


def _steps_of(batch: Batch) -> dict[str, str]:
    """Return the label of each step that the batch's workers go through."""
    steps = {}
    if current_consent_text(batch.project_id):
        steps["consent"] = "Consent"
    if batch.ask_declaration:
        steps["declaration"] = "Declaration"
    if batch.onboarding_id:
        steps["introduction"] = "Introduction"
    return steps | {"task": "Items", "finish": "End"}


def _step_url(request: StaffRequest, batch: Batch, step: str) -> str:
    query = {"lang": request.GET["lang"]} if "lang" in request.GET else None
    return reverse("console:worker_preview_step", args=[batch.project_id, batch.pk, step], query=query)


def _render_step(request: StaffRequest, batch: Batch, step: str, page: str, /, **context: Any) -> HttpResponse:
    context |= {"batch": batch, "page": f"{page}.html", "step": step, "steps": _steps_of(batch), "is_preview": True}
    return render(request, "console/worker_preview/page.html", page_context(request) | context)


def _go_on_from(request: StaffRequest, batch: Batch, step: str) -> HttpResponse:
    steps = list(_steps_of(batch))
    return redirect(_step_url(request, batch, steps[steps.index(step) + 1]))


def _consent(request: StaffRequest, batch: Batch) -> HttpResponse:
    if request.method == "POST":
        return _go_on_from(request, batch, "consent")
    text, decline = current_consent_text(batch.project_id), _step_url(request, batch, "declined")
    return _render_step(request, batch, "consent", "worker/consent", consent=text, decline=decline)


def _declaration(request: StaffRequest, batch: Batch) -> HttpResponse:
    if request.method == "POST":
        return _go_on_from(request, batch, "declaration")
    shown = {"declaration": declaration_text(), "notices": notices_for(batch)}
    decline = _step_url(request, batch, "declined")
    return _render_step(request, batch, "declaration", "worker/declaration", decline=decline, **shown)


def _declined(request: StaffRequest, batch: Batch) -> HttpResponse:
    notice = _("You chose not to take part. Thank you for your time.")
    return _render_step(request, batch, "declined", "worker/notice", notice=notice)


def _introduction(request: StaffRequest, batch: Batch) -> HttpResponse:
    onboarding, problem = batch.onboarding, None
    assert onboarding is not None
    # The form numbers its attempt, which is all that there is to remember.
    attempt = id_in(request.POST, "attempt") or 1
    result = OnboardingResult(onboarding=onboarding, attempts=attempt - 1)
    chosen = posted_choices(request, onboarding)
    if request.method == "POST":
        try:
            mark_attempt(result, attempt, request.POST.get("edition", ""), chosen)
            chosen = [None] * len(chosen)
        except ValidationError as refusal:
            problem = refusal.messages[0]
        except Conflict as refusal:
            problem, chosen = refusal.message, [None] * len(chosen)
    if result.passed:
        return redirect(_step_url(request, batch, "task"))
    if result.outcome == "failed":
        reason = RefusalReason.CHECK_FAILED
        return _render_step(
            request, batch, "introduction", "worker/notice", notice=reason.message, advice=ADVICE[reason]
        )
    context = introduction_context(batch, result, chosen, lambda item_id: reverse("item-media", args=[item_id]))
    return _render_step(request, batch, "introduction", "worker/introduction", problem=problem, **context)


def _task(request: StaffRequest, batch: Batch) -> HttpResponse:
    items, note = _items_to_show(batch)
    if not items:
        return _render_step(
            request, batch, "task", "worker/notice", notice=RefusalReason.NO_WORK.message, preview_note=note
        )
    finish = _step_url(request, batch, "finish")
    return _render_step(request, batch, "task", "worker/task", **_task_context(batch, items, finish))


def _finish(request: StaffRequest, batch: Batch) -> HttpResponse:
    entrance = batch.entrances.exclude(kind=EntranceKind.PUBLIC).order_by("-id").first()
    if entrance is None:
        note = "Workers get a code only if they came from a marketplace, through one of the batch’s entrances."
    elif entrance.kind == EntranceKind.PROLIFIC:
        note = "Workers from Prolific are sent straight back there with this code."
    else:
        note = "" if entrance.fixed_code else "Each worker gets a code of their own."
    code = entrance and (entrance.completed_code or entrance.fixed_code)
    context = {"notice": RefusalReason.VISIT_DONE.message, "code": code or SAMPLE_CODE, "preview_note": note}
    return _render_step(request, batch, "finish", "entrances/completion_code", **context)


_STEP_VIEWS = {
    "consent": _consent,
    "declaration": _declaration,
    "declined": _declined,
    "introduction": _introduction,
    "task": _task,
    "finish": _finish,
}


def _items_to_show(batch: Batch) -> tuple[list[dict[str, Any]], str]:
    """Return the items of a preview, and what the admin should know about them."""
    try:
        items, note = preview_items(batch), ""
    except Conflict as refusal:
        return [], refusal.message
    if not items and isinstance(kind := batch.task_kind, JudgingKind):
        reason = kind.why_empty(batch)
        return ([], reason) if reason else ([_stand_in_to_judge(batch)], _STAND_IN_NOTE)
    if not items:
        items, note = _stand_ins(batch), _STAND_IN_NOTE
    if not items:
        return [], f"There are no free {batch.kind} items to show. Import some to see the worker’s page."
    if batch.has_history and not any(item.get("history") for item in items):
        items = [*items[: PREVIEW_ITEMS - 1], _next_turn(items[0])]
    return items, note


def _stand_ins(batch: Batch) -> list[dict[str, Any]]:
    """Return items like those that the batch will get, such as the pictures of the batch that it follows."""
    kind = batch.task_kind
    if not kind.built_in_questions:
        return []
    if batch.follows and batch.follows.kind == batch.kind:
        return [_next_turn(item) for item in preview_items(batch.follows) or _stand_ins(batch.follows)]
    shown = preview_items(batch.follows) if batch.follows else []
    for name in (kind.name, kind.source_kind):
        if name and not shown:
            items = Item.objects.filter(project=batch.project_id, kind=name, withdrawn=False).order_by("id")
            shown = present_items(KINDS[name], list(items.values_list("pk", flat=True)[:PREVIEW_ITEMS]), batch.options)
    blank = {"id": None, "has_media": False, "media_url": None, "eye": None, "gaze": None, "utterance": _STAND_IN_LINE}
    items_shown = [blank | item for item in shown or [{}]]
    return [_next_turn(item) for item in items_shown] if batch.follows_imported else items_shown


def _stand_in_to_judge(batch: Batch) -> dict[str, Any]:
    """Return an item for a batch of judgments that waits for its first answer."""
    judged, count = batch.judge["answers"]["kind"], 1 if batch.judge["mode"] == Mode.RATE else 2
    texts = {"candidates": [_STAND_IN_LINE] * count, "candidate_actions": [""] * count, "history": []}
    utterance = None if judged == "utterance" else _STAND_IN_LINE
    return {"id": None, "has_media": False, "media_url": None, "judged": judged, "utterance": utterance, **texts}


def _next_turn(item: dict[str, Any]) -> dict[str, Any]:
    history = [*item.get("history", []), item["utterance"]]
    side = "speaker" if len(history) % 2 else "listener"
    actions = [*item.get("history_actions", [None]), None]
    return item | {"utterance": _STAND_IN_LINE, "history": history, "history_actions": actions, "side": side}


def _task_context(batch: Batch, items: list[dict[str, Any]], finish: str | None) -> dict[str, Any]:
    """Return the task page's context. Without `finish`, it is the live preview, whose items go round for ever."""
    language = {"lang": translation.get_language()}
    terms = {"answered": 0, "rate": batch.rate, "currency": batch.project.currency, "earned": 0, "quota": None}
    context = task_context(batch)
    context["config"] |= {
        "token": "preview",
        "terms": terms | {"allowed": batch.max_answers_per_worker, "minutes_a_day": batch.max_minutes_per_day},
        "gates": {},
        "finish": finish,
        "visitAnswers": None,
        "preview": {
            "script": static("frontend/preview_api.js"),
            "framed": finish is None,
            "check": reverse("console:preview_answer", args=[batch.project_id, batch.kind], query=language),
            "items": items,
            "questions": batch.questions,
            "batch": batch.pk,
            "seconds": batch.lease_seconds,
        },
    }
    return context | {"finish": finish}


@admin_page
@require_POST
def live_preview(request: StaffRequest, project: Project, kind: str = "", batch_id: int | None = None) -> HttpResponse:
    """Return the worker's page for a batch form as it stands, or else what is wrong with its questions."""
    saved = get_object_or_404(project.batches, pk=batch_id) if batch_id is not None else None
    task_kind = saved.task_kind if saved else kind_or_404(kind)
    form = bind_batch_form(request, project, task_kind, saved)
    try:
        batch = form.previewed_batch()
    except ValidationError as refusal:
        if "judge" in getattr(refusal, "error_dict", ()):
            return JsonResponse({"problems": [], "page": None, "note": " ".join(refusal.messages)})
        return JsonResponse({"problems": refusal.messages})
    except Conflict as refusal:
        return JsonResponse({"problems": [], "page": None, "note": refusal.message})
    fit_default_instructions(batch)
    items, note = _items_to_show(batch)
    page = None
    if items:
        with _in_workers_language(request, project):
            context: dict[str, Any] = (
                page_context(request) | _task_context(batch, items, None) | {"other_languages": {}}
            )
            page = render_to_string("worker/task.html", context, request)
    return JsonResponse({"problems": [], "page": page, "note": f"Try it: nothing is stored. {note}" if page else note})


@admin_page
@require_POST
def preview_answer(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    """Check an answer that was given in a preview, and reply as a worker's submit or check would."""
    batch = Batch(project=project, kind=kind_or_404(kind).name)
    try:
        body = load_json(request.body)
    except FormatError:
        body = None
    try:
        if not isinstance(body, dict) or not all(
            body.get(key) is None or is_integer(body[key]) for key in ("item", "batch")
        ):
            raise invalid("answer", "Send an object with the batch’s questions, an item and an answer.")
        batch.pk = body.get("batch")
        batch.questions = clean_questions(batch, body.get("questions"))
        with _in_workers_language(request, project):
            return JsonResponse(_check(batch, body))
    except ValidationError as refusal:
        return JsonResponse(refusal.message_dict, status=400)


def _check(batch: Batch, body: dict[str, Any]) -> dict[str, Any]:
    kind, questions, answer = batch.task_kind, questions_of(batch), body.get("answer")
    item = Item.objects.filter(project=batch.project_id, withdrawn=False, pk=body.get("item") or 0).first()
    earlier = _earlier_answers(batch, body.get("earlier"))
    if item and item.kind == kind.name:
        if body.get("unfinished"):
            return {"findings": check_answer(kind, questions, item.pk, answer)}
        return {"answer": try_answer(kind, questions, item.pk, answer, earlier)}
    if not (kind.built_in_questions or isinstance(kind, JudgingKind)) or not isinstance(answer, dict):
        raise invalid("answer", "This item is no longer there. Reload the preview.")
    if isinstance(kind, JudgingKind) and CHOICE in answer and answer.pop(CHOICE) is None:
        raise invalid(CHOICE, _("Please choose one of the responses."))
    # A stand-in is no item of this kind, so only the questions can be checked.
    if not (item and KINDS[item.kind].media(item.pk)):
        questions = [replace(one, required=False) if one.type in DRAWN_TYPES else one for one in questions]
    data = clean_values(questions, answer)
    refuse_repeat(kind, data, earlier)
    return {"answer": data}


def _earlier_answers(batch: Batch, given: object) -> list[AnswerData]:
    """Return the built-in texts of the answers that the page says were given before."""
    answers = [one for one in given if isinstance(one, dict)] if isinstance(given, list) else []
    return [{name: one[name] for name in batch.task_kind.fields if isinstance(one.get(name), str)} for one in answers]


within_project = [
    path("batches/new/<str:kind>/live-preview/", live_preview, name="new_batch_preview"),
    path("batches/new/<str:kind>/preview-answer/", preview_answer, name="preview_answer"),
    path("batches/<id:batch_id>/live-preview/", live_preview, name="live_preview"),
    path("batches/<id:batch_id>/preview/", walk_through, name="worker_preview"),
    path("batches/<id:batch_id>/preview/<str:step>/", walk_through, name="worker_preview_step"),
]

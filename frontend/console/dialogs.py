"""The pages of dialogs and their writers, and the review of a paraphrase beside its scene."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from crowd.models import Answer, Verdict
from crowd.models.review import MAX_FEEDBACK_LENGTH
from crowd.review.decisions import answer_facts, decide, decide_many, preview_many
from crowd.review.effects import ReviewEffect
from crowd.review.queue import next_in_queue
from crowd.review.return_to_writer import MAX_COMMENT_LENGTH
from crowd.review.search import comments_of, feedback_of, is_replaced
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from frontend.console.review.cards import answer_cards
from paraphrase.author_stats import PAIRS_MEASURED, author_stats
from paraphrase.background.rendering import RENDER, prepare_scenes
from paraphrase.background.speech import SPEAK, count_spoken, speak_project, speech_facts
from paraphrase.checking.distance import changed_spans
from paraphrase.importing.from_simulation import add_simulation
from paraphrase.models import KIND, Dialog
from paraphrase.presentation import check_turns, present_dialog
from projects.etags import require_etag
from projects.models import Project

_VERDICT_WORDS: dict[str, str] = {
    Verdict.ACCEPT: "accepted",
    Verdict.EXCLUDE: "paid but excluded",
    Verdict.REJECT: "rejected",
    Verdict.RETURN: "returned to its writer",
}


@admin_page
def dialog_list(request: StaffRequest, project: Project) -> HttpResponse:
    dialogs = project.dialogs.defer("record_json", "files", "products").annotate(answers=Count("item__answers"))
    context = {
        "project": project,
        "page": paginate(request, dialogs.order_by("pk")),
        "awaiting": project.dialogs.filter(awaits_scene=True).count(),
        "counts": count_spoken(project),
        "facts": speech_facts(project),
        "jobs": [
            project.jobs.filter(type=one.name).defer("parameters").order_by("id").last() for one in (RENDER, SPEAK)
        ],
    }
    return render(request, "console/dialogs/list.html", context)


@admin_page
@require_POST
def render_scenes(request: StaffRequest, project: Project) -> HttpResponse:
    if not prepare_scenes(request.user, project):
        messages.info(request, "No dialog is waiting for its scene.")
    return redirect("console:dialogs", project.pk)


@admin_page
@require_POST
def speak(request: StaffRequest, project: Project) -> HttpResponse:
    speak_project(request.user, project, "imported" in request.POST, "again" in request.POST, posted_etag(request))
    return redirect("console:dialogs", project.pk)


@admin_page
@require_POST
def take_simulation(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    job = add_simulation(request.user, project, get_object_or_404(project.simulations, pk=simulation_id))
    return redirect("console:job", project.pk, job.pk)


@admin_page
def writer_list(request: StaffRequest, project: Project) -> HttpResponse:
    context = {"project": project, "writers": author_stats(project), "pairs_measured": PAIRS_MEASURED}
    return render(request, "console/dialogs/writers.html", context)


class VerdictForm(forms.Form):
    verdict = forms.ChoiceField(choices=Verdict.choices)
    feedback = forms.CharField(max_length=MAX_FEEDBACK_LENGTH, required=False)
    replace = forms.BooleanField(required=False)

    def __init__(self, turns: int, **options: Any) -> None:
        super().__init__(**options)
        for number in range(turns):
            self.fields[f"comment-{number}"] = forms.CharField(max_length=MAX_COMMENT_LENGTH, required=False)

    def decision(self) -> dict[str, Any]:
        given = self.cleaned_data
        comments = {name.removeprefix("comment-"): text for name, text in given.items() if name.startswith("comment-")}
        is_out = given["verdict"] in (Verdict.EXCLUDE, Verdict.REJECT)
        return {
            "verdict": given["verdict"],
            "feedback": given["feedback"],
            "replace": given["replace"] and is_out,
            "comments": comments,
        }


@admin_page
def dialog_detail(request: StaffRequest, project: Project, item_id: int) -> HttpResponse:
    dialog = get_object_or_404(project.dialogs, pk=item_id)
    shown = {"id": item_id, **present_dialog(dialog)}
    context = {"project": project, "dialog": dialog, "shown": shown, "rows": shown["turns"]}
    return render(request, "console/dialogs/review.html", context)


@admin_page
def review(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    answer = get_object_or_404(project.answer_set, pk=answer_id, kind=KIND)
    dialog: Dialog = answer.item.dialog
    initial = {f"comment-{number}": text for number, text in comments_of(answer).items()} | {
        "feedback": feedback_of(answer)
    }
    form = bind_form(VerdictForm, request, turns=dialog.turn_count, initial=initial)
    if form.is_valid():
        with errors_shown_in(form):
            decision, etag = form.decision(), posted_etag(request)
            if is_confirmed(request):
                decided = decide_many(request.user, project, [answer.pk], **decision, etag=etag)
            elif effect := _costly_acceptance(answer, decision["verdict"], etag):
                return confirmation_page(
                    request, "Accept it beside its replacement?", effect.facts(), "Accept", project
                )
            else:
                decided = decide(request.user, answer, **decision, etag=etag)
            messages.success(request, f"Answer {answer.pk} is {_VERDICT_WORDS[decided.verdict]}.")
            following = next_in_queue(project, {"kind": KIND}, 1) if answer.worker_id else []
            return redirect("console:paraphrase", project.pk, next(iter(following), answer.pk))
    shown = {"id": dialog.pk, **present_dialog(dialog)}
    for turn, text in zip(shown["turns"], answer.data["turns"], strict=True):
        removed, added = changed_spans(turn["text"], text)
        turn |= {"written": text, "removed": removed, "added": added}
    context = {
        "project": project,
        "dialog": dialog,
        "shown": shown,
        "answer": answer,
        "card": answer_cards(project, [answer.pk])[0],
        "writer": next(iter(author_stats(project, answer.worker_id)), None) if answer.worker_id else None,
        "rows": _turn_rows(answer, shown["turns"], form),
        "form": form,
    }
    return render(request, "console/dialogs/review.html", context)


def _costly_acceptance(answer: Answer, verdict: str, etag: str) -> ReviewEffect | None:
    """Return the effect of accepting an answer whose replacement is already written or begun."""
    if verdict != Verdict.ACCEPT or not is_replaced(answer):
        return None
    require_etag(etag, answer_facts(answer))
    effect = preview_many(answer.project, [answer.pk], verdict)
    return effect if effect.surplus else None


def _turn_rows(answer: Answer, turns: list[dict[str, Any]], form: VerdictForm) -> list[dict[str, Any]]:
    findings = defaultdict(list)
    # Imported text is its own template, and nobody was asked to change it.
    for finding in check_turns(answer.item.dialog, dict(enumerate(answer.data["turns"]))) if answer.worker_id else ():
        findings[finding["turn"]].append(finding)
    revision = getattr(answer, "revision_of", None)
    before = revision.returned.data["turns"] if revision else answer.data["turns"]
    return [
        {
            **turn,
            "findings": findings[number],
            "confirmed": number in answer.data.get("confirmed", ()),
            "flag": answer.data.get("flags", {}).get(str(number)),
            "comment": form[f"comment-{number}"],
            "asked": revision and revision.review.comments.get(str(number)),
            "before": before[number] if before[number] != turn["written"] else None,
        }
        for number, turn in enumerate(turns)
    ]


within_project = [
    path("dialogs/", dialog_list, name="dialogs"),
    path("dialogs/<id:item_id>/", dialog_detail, name="dialog"),
    path("dialogs/render/", render_scenes, name="render_scenes"),
    path("dialogs/speak/", speak, name="speak"),
    path("simulations/<id:simulation_id>/paraphrase/", take_simulation, name="take_simulation"),
    path("answers/<id:answer_id>/paraphrase/", review, name="paraphrase"),
    path("writers/", writer_list, name="writers"),
]

"""The review queue. The page fixes the order of workers, fetches their answers in turn, and decides over REST."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from crowd.models import Review, Verdict
from crowd.review.decisions import decision_facts
from crowd.review.queue import count_waiting, waiting_answers_of_worker, workers_in_order
from crowd.review.search import ANSWER_STATUSES, RARE_STATUSES
from frontend.console.base import StaffRequest, admin_page, parse_id
from frontend.console.review.cards import answer_cards
from frontend.console.review.grid import AnswerScopeForm, hidden_id_field, searched_worker
from projects.etags import etag_of
from projects.models import Project

CARDS_A_FETCH = 20


class QueueForm(AnswerScopeForm):
    status = forms.ChoiceField(
        label="Answers",
        required=False,
        choices=[("", "All unreviewed"), *((name, ANSWER_STATUSES[name]) for name in RARE_STATUSES)],
    )
    worker = hidden_id_field()


def _number(request: StaffRequest, name: str) -> int:
    return parse_id(request.GET.get(name, "")) or 0


@admin_page
def queue(request: StaffRequest, project: Project) -> HttpResponse:
    form = QueueForm(request.GET, project=project)
    search = {name: value for name, value in form.cleaned_data.items() if value} if form.is_valid() else None
    context = {"project": project, "form": form}
    if search is not None:
        waiting = count_waiting(project, search)
        context |= {
            "plan": {
                "project": project.pk,
                "search": search,
                "workers": workers_in_order(project, waiting),
                "acceptedEtag": etag_of(decision_facts(Review(verdict=Verdict.ACCEPT))),
            },
            "waiting": sum(waiting.values()),
            "worker": searched_worker(project, search.get("worker")),
        }
    return render(request, "console/review/queue.html", context)


@admin_page
def queue_cards(request: StaffRequest, project: Project) -> HttpResponse:
    """Render the next unreviewed answers of one worker. The query names the worker in `of`, and a start in `after`."""
    form, worker_id = QueueForm(request.GET, project=project), _number(request, "of")
    waiting, count = project.answer_set.none(), 0
    if form.is_valid():
        waiting = waiting_answers_of_worker(project, form.cleaned_data, worker_id)
        count = count_waiting(project, {**form.cleaned_data, "worker": worker_id}).get(worker_id, 0)
    answer_ids = list(waiting.filter(pk__gt=_number(request, "after")).values_list("pk", flat=True)[:CARDS_A_FETCH])
    context = {
        "project": project,
        "cards": answer_cards(project, answer_ids),
        "more": len(answer_ids) == CARDS_A_FETCH,
        "waiting": count,
        "newest": waiting.values_list("pk", flat=True).last(),
        "participant": project.participants.filter(worker=worker_id).first(),
    }
    return render(request, "console/review/queue_cards.html", context)

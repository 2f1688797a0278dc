"""The order in which answers are offered for review: worker by worker, the most suspect first."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Count, QuerySet

from crowd.models import Answer, AnswerBlockCount, AnswerCount, Worker, WorkerState
from crowd.paging import in_blocks
from crowd.review.search import matching_answers
from projects.models import Project

# This id stands for the authors of imported answers, who come last.
NO_WORKER = 0


def waiting_answers(project: Project, search: Mapping[str, Any]) -> QuerySet[Answer]:
    return matching_answers(project, **{**search, "unreviewed": True})


def count_waiting(project: Project, search: Mapping[str, Any]) -> dict[int, int]:
    """Return how many of the answers that a search finds wait for review, by their worker's id."""
    given = {name: value for name, value in search.items() if value}
    if given.get("status") == "held":
        given["held"] = bool(given.pop("status"))
    if given.keys() <= {"kind", "batch", "worker", "held"}:
        return AnswerCount.objects.filter(project=project.pk, decided_as="", **given).totals_by("worker")
    counts = waiting_answers(project, search).values_list("worker").annotate(Count("pk"))
    return {worker_id or NO_WORKER: count for worker_id, count in counts}


def workers_in_order(project: Project, writers: Collection[int]) -> list[int]:
    """Return those of the writers whose answers are to be offered, the most suspect first.

    Held answers keep work and pay waiting, so their writers come before equal suspects.
    """
    held = count_waiting(project, {"status": "held"})
    suspicion = dict(project.participants.values_list("worker", "suspicion"))
    withdrawn = set(Worker.objects.filter(state=WorkerState.WITHDRAWN).values_list("pk", flat=True))
    # A withdrawn worker's answers are out whatever the verdict, but the pay for a held one waits for it.
    found = [pk for pk in writers if pk not in withdrawn or pk in held]
    return sorted(found, key=lambda pk: (pk == NO_WORKER, -round(suspicion.get(pk, 0), 2), pk not in held, pk))


def waiting_answers_of_worker(project: Project, search: Mapping[str, Any], worker_id: int) -> QuerySet[Answer]:
    if worker_id == NO_WORKER:
        # Imported answers belong to no batch.
        blocks = AnswerBlockCount.objects.filter(project=project.pk, batch=0, decided_as="").totals_by("block")
        if search.get("batch") or not blocks:
            return Answer.objects.none()
        return waiting_answers(project, search).filter(in_blocks(min(blocks), max(blocks)), worker=None).order_by("id")
    return waiting_answers(project, {**search, "worker": worker_id}).order_by("id")


def next_in_queue(project: Project, search: Mapping[str, Any], count: int) -> list[int]:
    answer_ids: list[int] = []
    for worker_id in workers_in_order(project, count_waiting(project, search)):
        answer_ids += waiting_answers_of_worker(project, search, worker_id).values_list("pk", flat=True)[
            : count - len(answer_ids)
        ]
        if len(answer_ids) == count:
            break
    return answer_ids

"""The order in which answers are offered for review: worker by worker, the most suspect first."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from crowd.models import Answer, Worker, WorkerState
from crowd.review.search import matching_answers
from projects.models import Project

# This id stands for the authors of imported answers, who come last.
NO_WORKER = 0


def waiting_answers(project: Project, search: Mapping[str, Any]) -> QuerySet[Answer]:
    return matching_answers(project, **{**search, "unreviewed": True})


def workers_in_order(project: Project, search: Mapping[str, Any]) -> list[int]:
    """Return the ids of the workers whose answers wait for review, the most suspect first.

    Held answers keep work and pay waiting, so their writers come before equal suspects.
    """
    waiting = waiting_answers(project, search)
    held = set(matching_answers(project, status="held").values_list("worker", flat=True).distinct())
    suspicion = dict(project.participants.values_list("worker", "suspicion"))
    writers = Worker.objects.filter(pk__in=waiting.values("worker").distinct())
    # A withdrawn worker's answers are out whatever the verdict, but the pay for a held one waits for it.
    found = [pk for pk, state in writers.values_list("pk", "state") if state != WorkerState.WITHDRAWN or pk in held]
    found.sort(key=lambda pk: (-round(suspicion.get(pk, 0), 2), pk not in held, pk))
    return [*found, NO_WORKER] if waiting_answers_of_worker(project, search, NO_WORKER).exists() else found


def waiting_answers_of_worker(project: Project, search: Mapping[str, Any], worker_id: int) -> QuerySet[Answer]:
    if worker_id == NO_WORKER:
        # Imported answers belong to no batch.
        imported = waiting_answers(project, search).filter(worker=None).order_by("id")
        return imported.none() if search.get("batch") else imported
    return waiting_answers(project, {**search, "worker": worker_id}).order_by("id")


def next_in_queue(project: Project, search: Mapping[str, Any], count: int) -> list[int]:
    answer_ids: list[int] = []
    for worker_id in workers_in_order(project, search):
        answer_ids += waiting_answers_of_worker(project, search, worker_id).values_list("pk", flat=True)[
            : count - len(answer_ids)
        ]
        if len(answer_ids) == count:
            break
    return answer_ids

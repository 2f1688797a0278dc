"""Reading a project's new answers, once each. Nothing here writes."""

import json
from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from crowd import sql
from crowd.kinds import KINDS, AnswerData
from crowd.models import Answer, Reading, Watch
from crowd.signals.reading import LOOK_BACK, Reader, Work, Writer

CHUNK = 500
# Ids are drawn before their commit, so a lower one can still appear. The cursor stays this far behind.
SETTLING = timedelta(minutes=1)

# Asked for each worker at each sweep, where the ORM would cost more than the submits did.
_LATEST = f"""
    SELECT a.item_id, a.kind, a.data FROM (
        SELECT answer_id FROM crowd_reading WHERE worker_id = %(worker)s AND project_id = %(project)s
        ORDER BY answer_id DESC LIMIT {LOOK_BACK}
    ) AS r JOIN crowd_answer a ON a.id = r.answer_id ORDER BY r.answer_id DESC
"""


def unread_answers(watch: Watch) -> QuerySet[Answer]:
    beyond = Answer.objects.filter(project=watch.project_id, pk__gt=watch.read_through, worker__isnull=False)
    return beyond.exclude(Exists(Reading.objects.filter(answer=OuterRef("pk")))).order_by("id")


def read_new_answers(watch: Watch) -> tuple[list[Reading], int]:
    """Unsaved readings of the next screened answers, and how far the cursor can move once they are saved."""
    settled = Answer.objects.filter(project=watch.project_id, pk__gt=watch.read_through)
    settled = settled.filter(created_at__lt=timezone.now() - SETTLING)
    unread = list(unread_answers(watch).select_related("item__source")[:CHUNK])
    ready = list(takewhile(lambda answer: answer.screened, unread))
    if unread:
        settled = settled.filter(pk__lte=ready[-1].pk if ready else unread[0].pk - 1)
    cursor = settled.order_by("-id").values_list("pk", flat=True).first() or watch.read_through
    return _read(watch, ready) if ready else [], cursor


def _read(watch: Watch, answers: Sequence[Answer]) -> list[Reading]:
    reader = Reader(watch.project_id, watch.project.language)
    works = [_work_of(answer, answer.item.source) for answer in answers]
    for worker_id in {work.worker for work in works}:
        latest = sql.fetch_all(_LATEST, worker=worker_id, project=watch.project_id)
        reader.recent[worker_id] = [
            _written(worker_id, item, kind, json.loads(data)) for item, kind, data in latest[::-1]
        ]
    # The project is in the hash.
    known = Reading.objects.filter(phrase__in={reader.phrase_of(work) for work in works} - {None})
    for _, phrase, *writer in sorted(known.values_list("answer", "phrase", "worker", "answer__item")):
        reader.writers[phrase or 0].append(Writer(*writer))
    return [
        Reading(answer=answer, project_id=watch.project_id, worker_id=work.worker, **reader.read(work)._asdict())
        for answer, work in zip(answers, works, strict=True)
    ]


def _work_of(answer: Answer, source: Answer | None) -> Work:
    prompts = list(KINDS[source.kind].texts(source.data).values()) if source else ()
    seen = {"prompts": prompts, "typed": answer.typed, "pasted": answer.pasted}
    return _written(answer.worker_id or 0, answer.item_id, answer.kind, answer.data, **seen)


def _written(worker: int, item: int, kind: str, data: AnswerData, **more: Any) -> Work:
    texts = KINDS[kind].texts(data)
    return Work(worker, item, kind, {name: texts.get(name) for name in KINDS[kind].fields}, data, **more)

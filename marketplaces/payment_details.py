"""How a project can pay those who came by its public links. Each is asked once, and can change their reply."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.translation import ngettext

from crowd.models import Worker
from crowd.work.worker_status import lock_worker
from formats.text import is_storable, normalise
from marketplaces.models import MAX_REPLY_LENGTH, Entrance, PaymentDetails, SignUp
from projects.errors import invalid
from projects.models import Project


@dataclass(frozen=True)
class PaymentQuestion:
    project: Project
    text: str
    # Empty until they have replied.
    reply: str


def needs_payment_details(entrance: Entrance, worker: Worker | None) -> bool:
    """Return whether the entrance has a question that this worker, or a newcomer, has yet to answer."""
    if not entrance.name_question:
        return False
    return worker is None or not payment_details_of(entrance.batch.project_id, [worker.pk])


def payment_questions_for(worker_id: int) -> list[PaymentQuestion]:
    """Return the question of each project whose public link the worker came by, if it has asked one."""
    sign_ups = SignUp.objects.filter(worker=worker_id).select_related("entrance__batch__project").order_by("id")
    asked: dict[Project, str] = {}
    for sign_up in sign_ups:
        project = sign_up.entrance.batch.project
        asked[project] = sign_up.entrance.name_question or asked.get(project, "")
    if not asked:
        return []
    replies = dict(PaymentDetails.objects.filter(worker=worker_id).values_list("project", "reply"))
    questions = [PaymentQuestion(project, text, replies.get(project.pk, "")) for project, text in asked.items()]
    return [question for question in questions if question.text or question.reply]


def payment_details_of(project_id: int, worker_ids: Collection[int]) -> dict[int, str]:
    own = PaymentDetails.objects.filter(project=project_id, worker__in=worker_ids)
    return dict(own.values_list("worker", "reply"))


def _clean_reply(reply: str) -> str:
    reply = reply.strip()
    if len(reply) > MAX_REPLY_LENGTH or not normalise(reply) or not is_storable(reply):
        message = ngettext(
            "Please answer this, within %(limit)d character.",
            "Please answer this, within %(limit)d characters.",
            MAX_REPLY_LENGTH,
        )
        raise invalid("name", message % {"limit": MAX_REPLY_LENGTH})
    return reply


@transaction.atomic
def save_payment_details(worker_id: int, project_id: int, reply: str) -> None:
    reply = _clean_reply(reply)
    lock_worker(worker_id)
    if not Worker.objects.filter(pk=worker_id, erased_at=None).exists():
        return
    PaymentDetails.objects.update_or_create(worker_id=worker_id, project_id=project_id, defaults={"reply": reply})


def replies_as_names() -> QuerySet[Any]:
    return PaymentDetails.objects.annotate(name=F("reply"))


def erase_payment_details(worker_ids: Collection[int]) -> None:
    PaymentDetails.objects.filter(worker__in=worker_ids).delete()

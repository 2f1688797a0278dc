"""What a batch asks of its workers, and tells them, about writing without AI: its declaration and what it counts."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from crowd.models import Batch, Declaration, Worker
from crowd.questions import questions_of
from crowd.work.eligibility import lock_admitted_worker
from projects.errors import Conflict


def declaration_text() -> str:
    return _("I will do this task myself, without ChatGPT or any other AI tool that writes or answers for me.")


def takes_text(batch: Batch) -> bool:
    kind = batch.task_kind
    has_own_text = bool(kind.fields) and not kind.built_in_questions
    return has_own_text or any(question.type == "text" for question in questions_of(batch))


def notices_for(batch: Batch) -> list[str]:
    """Return the sentences that tell a worker what the batch counts and checks, in the active language."""
    has_text = takes_text(batch)
    notices = {
        _("This page counts the characters that you type and paste, but not which keys you press."): has_text,
        _("Pasting text from elsewhere is turned off, and attempts are counted."): has_text and batch.block_pasting,
        _("This page counts how often you leave it, but cannot see where you go."): batch.count_tab_leaves,
        _("Text that reads like an AI assistant’s waits for a reviewer."): has_text and batch.hold_assistant_voice,
    }
    return [notice for notice, applies in notices.items() if applies]


def declarations_in(batch: Batch) -> QuerySet[Declaration]:
    return batch.declarations.select_related("worker").order_by("-id")


@transaction.atomic
def record_declaration(worker: Worker, batch_id: int) -> Declaration:
    """Record the worker's declaration for a batch, in the words of the active language. Safe to repeat."""
    lock_admitted_worker(worker.pk, batch_id)
    if not Batch.objects.filter(pk=batch_id, ask_declaration=True).exists():
        raise Conflict("no_declaration", _("This task asks for no declaration."))
    said = {"text": declaration_text()}
    return Declaration.objects.get_or_create(worker_id=worker.pk, batch_id=batch_id, defaults=said)[0]

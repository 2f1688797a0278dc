"""Taking back the earning of a rejected answer, and restoring it when the rejection is lifted."""

from collections import Counter
from collections.abc import Collection

from django.db.models import QuerySet

from crowd.models import Answer, Decision, EntryKind, LedgerEntry, Revision, Verdict
from crowd.models.pay import PRICE_KINDS
from projects.models import Staff


def rejected_earners(answers: QuerySet[Answer]) -> set[int]:
    """Return the ids of those of these answers whose earning is taken back, for their own or a revision's rejection."""
    # An answer that has been revised stays returned, so a rejected revision is the last one.
    own = answers.filter(decided_as=Verdict.REJECT).values_list("pk", flat=True)
    revised = Revision.objects.filter(first__in=answers, answer__decided_as=Verdict.REJECT)
    return {*own, *revised.values_list("first", flat=True)}


def take_back_or_restore_earnings(actor: Staff, answer_ids: Collection[int]) -> None:
    """Add the corrections that bring each answer's pay in line with its verdict.

    It is safe to repeat, and needs the project's lock.
    """
    # A revised answer's earning follows the verdict on its last revision.
    revised = Revision.objects.filter(answer__in=answer_ids).values_list("first", flat=True)
    answer_ids = {*answer_ids, *revised}
    last_revision: dict[int | None, int] = dict(
        Revision.objects.filter(first__in=answer_ids).order_by("answer").values_list("first", "answer")
    )
    entries = list(LedgerEntry.objects.filter(answer__in=answer_ids).exclude(kind=EntryKind.OFFSET).order_by("id"))
    verdicts: dict[int | None, str] = dict(
        Decision.objects.filter(answer__in=[*answer_ids, *last_revision.values()]).values_list("answer", "verdict")
    )
    balances: Counter[int | None] = Counter()
    prices: Counter[int | None] = Counter()
    for entry in entries:
        balances[entry.answer_id] += entry.amount
        if entry.kind in PRICE_KINDS:
            prices[entry.answer_id] += entry.amount
    # The currency can change while every amount is zero, so an answer's latest entry has the right one.
    currencies = {entry.answer_id: entry.currency for entry in entries}
    corrections = []
    for earning in (entry for entry in entries if entry.kind == EntryKind.EARNING):
        verdict = verdicts.get(last_revision.get(earning.answer_id, earning.answer_id))
        due = 0 if verdict == Verdict.REJECT else prices[earning.answer_id]
        if change := due - balances[earning.answer_id]:
            corrections.append(
                LedgerEntry(
                    project_id=earning.project_id,
                    worker_id=earning.worker_id,
                    batch_id=earning.batch_id,
                    answer_id=earning.answer_id,
                    kind=EntryKind.CORRECTION,
                    amount=change,
                    currency=currencies[earning.answer_id],
                    created_by=actor,
                )
            )
    LedgerEntry.objects.bulk_create(corrections)

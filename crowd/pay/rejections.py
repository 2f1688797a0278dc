"""Taking back the earning of a rejected answer, and restoring it when the rejection is lifted."""

from collections import Counter
from collections.abc import Collection

from crowd.models import Decision, EntryKind, LedgerEntry, Revision, Verdict
from projects.models import Staff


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
    entries = list(LedgerEntry.objects.filter(answer__in=answer_ids))
    verdicts: dict[int | None, str] = dict(
        Decision.objects.filter(answer__in=[*answer_ids, *last_revision.values()]).values_list("answer", "verdict")
    )
    balances: Counter[int | None] = Counter()
    for entry in entries:
        balances[entry.answer_id] += entry.amount
    corrections = []
    for earning in (entry for entry in entries if entry.kind == EntryKind.EARNING):
        verdict = verdicts.get(last_revision.get(earning.answer_id, earning.answer_id))
        due = 0 if verdict == Verdict.REJECT else earning.amount
        if change := due - balances[earning.answer_id]:
            corrections.append(
                LedgerEntry(
                    project_id=earning.project_id,
                    worker_id=earning.worker_id,
                    batch_id=earning.batch_id,
                    answer_id=earning.answer_id,
                    kind=EntryKind.CORRECTION,
                    amount=change,
                    currency=earning.currency,
                    created_by=actor,
                )
            )
    LedgerEntry.objects.bulk_create(corrections)

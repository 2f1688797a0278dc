"""The ledger and payouts."""

from typing import Any, NoReturn

from django.db import models
from django.db.models import Q

from crowd.models.answers import Answer
from crowd.models.batches import Batch
from crowd.models.workers import Worker
from projects.models import Project, Staff

MAX_NOTE_LENGTH = 300


class EntryKind(models.TextChoices):
    EARNING = "earning"
    BONUS = "bonus"
    CORRECTION = "correction"
    REPRICING = "repricing"
    # It cancels the part of a repricing that a marketplace's fixed reward has already paid for.
    OFFSET = "offset"


# An answer's entries of these kinds add up to its price: what it earns unless it is rejected.
PRICE_KINDS = (EntryKind.EARNING, EntryKind.REPRICING)


def _refuse_change(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("The ledger is append-only. Add a correction instead.")


class AppendOnly(models.QuerySet["LedgerEntry"]):
    update = _update = delete = _refuse_change

    def rewrite_note(self, note: str) -> int:
        """Replace the entries' note, so that a name can be erased. No other change is allowed."""
        return models.QuerySet.update(self, note=note)


class LedgerEntry(models.Model):
    """Money that a worker is owed, in minor units. Rows are only added."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="ledger")
    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="ledger")
    kind = models.CharField(max_length=10, choices=EntryKind)
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, db_index=False, related_name="ledger")
    answer = models.ForeignKey(
        Answer,
        models.PROTECT,
        null=True,
        related_name="ledger",
        help_text="Empty for a bonus or a correction that an admin gave.",
    )
    note = models.CharField(max_length=MAX_NOTE_LENGTH, blank=True, help_text="The worker sees this.")
    created_by = models.ForeignKey(Staff, models.PROTECT, null=True, db_index=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = AppendOnly.as_manager()
    delete = _refuse_change

    class Meta:
        base_manager_name = "objects"
        # The indexes hold the amount, so that totals are read from an index alone.
        indexes = [
            models.Index(fields=["project", "worker", "batch", "kind", "answer", "amount"], name="ledger_by_worker"),
            models.Index(fields=["batch", "worker", "amount"], name="ledger_by_batch"),
            models.Index(fields=["project", "id"], condition=~Q(note=""), name="ledger_with_a_note"),
        ]
        constraints = [models.UniqueConstraint(fields=["answer"], condition=Q(kind="earning"), name="earned_once")]


class PayoutState(models.TextChoices):
    PREPARED = "prepared"
    PAID = "paid"
    VOID = "void"


class Payout(models.Model):
    """Ledger entries that are paid together."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="payouts")
    channel = models.CharField(max_length=30, help_text="`file`, or the marketplace that pays it.")
    currency = models.CharField(max_length=3)
    state = models.CharField(max_length=10, choices=PayoutState, default=PayoutState.PREPARED)
    created_by = models.ForeignKey(Staff, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)
    settled_at = models.DateTimeField(null=True, help_text="When it was marked paid, or void.")


class PayoutLine(models.Model):
    """One ledger entry in a payout. The entry is the primary key, so no entry can be in two payouts."""

    entry = models.OneToOneField(LedgerEntry, models.PROTECT, primary_key=True, related_name="payout_line")
    payout = models.ForeignKey(Payout, models.PROTECT, related_name="lines")


class PayoutShare(models.Model):
    """The sum of one worker's lines in a payout, so that balances need not read every line."""

    payout = models.ForeignKey(Payout, models.PROTECT, db_index=False, related_name="shares")
    worker = models.ForeignKey(Worker, models.PROTECT, related_name="+")
    amount = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["payout", "worker"], name="one_share_a_worker")]


class PayoutBlock(models.Model):
    """How many of a payout's lines lie in one block of the ledger's ids, so that a list need not count them."""

    payout = models.ForeignKey(Payout, models.PROTECT, db_index=False, related_name="blocks")
    number = models.BigIntegerField()
    count = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["payout", "number"], name="one_payout_block_a_number")]

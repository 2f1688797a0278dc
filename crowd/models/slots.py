from django.db import models
from django.db.models import Q

from crowd.models.batches import Batch, Item
from crowd.models.workers import Worker


class SlotState(models.TextChoices):
    SCHEDULED = "scheduled"
    OPEN = "open"
    LEASED = "leased"
    ANSWERED = "answered"
    CANCELLED = "cancelled"


class Slot(models.Model):
    """One wanted answer to an item."""

    batch = models.ForeignKey(Batch, models.PROTECT, db_index=False, related_name="slots")
    item = models.ForeignKey(Item, models.PROTECT, related_name="slots")
    position = models.BigIntegerField()
    state = models.CharField(max_length=10, choices=SlotState, default=SlotState.OPEN)

    class Meta:
        # The only index that starts with the batch, so that stale statistics cannot lure a claim into a sort.
        indexes = [models.Index(fields=["batch", "state", "position"], name="slot_queue")]


class LeaseState(models.TextChoices):
    ACTIVE = "active"
    SUBMITTED = "submitted"
    SKIPPED = "skipped"
    EXPIRED = "expired"
    # Its answer awaits a revision. It keeps its slot, and never expires.
    RETURNED = "returned"


class Lease(models.Model):
    """A worker's hold on a slot. An expired one is revived if the same worker is offered the item again."""

    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, db_index=False)
    batch = models.ForeignKey(Batch, models.PROTECT, db_index=False)
    slot = models.OneToOneField(Slot, models.PROTECT, null=True, help_text="Empty once skipped, expired or replaced.")
    state = models.CharField(max_length=10, choices=LeaseState)
    awaits_slot = models.BooleanField(
        default=False, db_default=False, help_text="Its replacement was undone while another worker had the slot."
    )
    draft = models.TextField(blank=True, help_text="JSON, as the page last saved it.")
    rate = models.PositiveIntegerField(default=0, help_text="What its answer earns, as its claim showed.")
    started_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    class Meta:
        indexes = [
            # The second condition keeps a search by worker from reading this whole, if it was empty when last analysed.
            models.Index(
                fields=["expires_at"], condition=Q(state="active", expires_at__isnull=False), name="active_leases"
            ),
            models.Index(fields=["worker", "batch"], condition=Q(state="expired"), name="expired_leases"),
            models.Index(fields=["worker", "batch"], condition=Q(state="returned"), name="returned_leases"),
            models.Index(fields=["id"], condition=Q(awaits_slot=True), name="leases_awaiting_a_slot"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["item", "worker"], name="one_lease_an_item"),
            models.UniqueConstraint(fields=["worker", "batch"], condition=Q(state="active"), name="one_active_lease"),
        ]


class Seat(models.Model):
    """Where a worker stands in a batch."""

    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False)
    batch = models.ForeignKey(Batch, models.PROTECT)
    position = models.BigIntegerField(default=0, help_text="The cursor: claims look only beyond it.")
    rewound_at = models.DateTimeField(null=True)
    answered = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0, db_default=0, help_text="Spent on those answers.")

    day_ends_at = models.DateTimeField(null=True, help_text="The end of the day of their last answer.")
    day_answers = models.PositiveIntegerField(default=0, db_default=0)
    day_seconds = models.FloatField(default=0, db_default=0)

    entered = models.BooleanField(
        default=False, db_default=False, help_text="They came by one of the batch's entrances."
    )
    quota = models.PositiveIntegerField(null=True, help_text="Their marketplace visit ends when `answered` reaches it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "batch"], name="one_seat_a_batch")]

"""Batches and items, and the slots, leases and seats by which items are handed out."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from crowd.kinds import KINDS, TaskKind
from crowd.models.onboarding import Onboarding
from crowd.models.workers import Whitelist, Worker
from projects.models import Project


class BatchState(models.TextChoices):
    DRAFT = "draft"
    OPEN = "open"
    PAUSED = "paused"
    CLOSED = "closed"


# A batch in one of these states has opened and not closed.
LIVE_STATES = (BatchState.OPEN, BatchState.PAUSED)
# A dialogue has at most this many turns, counting its opening utterance.
MAX_TURNS = 20


def _optional_limit(help_text: str) -> "models.PositiveIntegerField[int | None, int | None]":
    bounds = [MinValueValidator(1), MaxValueValidator(1_000_000)]
    return models.PositiveIntegerField(null=True, blank=True, validators=bounds, help_text=help_text)


class Batch(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="batches")
    kind = models.CharField(max_length=30)
    name = models.CharField(max_length=200, help_text="Workers see this name.")
    state = models.CharField(max_length=10, choices=BatchState, default=BatchState.DRAFT)
    instructions = models.TextField(
        max_length=20_000, help_text="Markdown, without HTML or images. Line breaks are kept."
    )
    plain_instructions = models.BooleanField(
        default=False, db_default=False, editable=False, help_text="They were written as plain text, not as Markdown."
    )
    answers_per_item = models.PositiveSmallIntegerField(
        validators=[MinValueValidator(1), MaxValueValidator(100)], help_text="Each comes from a different worker."
    )
    max_items = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="Leave empty to take every free item."
    )
    selection = models.JSONField(
        default=dict, blank=True, help_text="Which items it takes. `crowd/batches/selection.py` lists the keys."
    )
    lease_seconds = models.PositiveIntegerField(
        default=600,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 3600)],
        help_text="How long an item is held for a worker who has stopped typing.",
    )
    # PROTECT, not SET_NULL: losing the whitelist must never open the batch to everyone.
    whitelist = models.ForeignKey(
        Whitelist,
        models.PROTECT,
        null=True,
        blank=True,
        help_text="Without one, the workers whom the project's admins invited are admitted.",
    )
    follows = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="followers",
        help_text="Take only that batch's answers as items, and keep taking them as they arrive.",
    )
    follows_imported = models.BooleanField(
        default=False, db_default=False, help_text="Collect the turn that comes after each imported response."
    )
    max_turns = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(2), MaxValueValidator(MAX_TURNS)],
        help_text="The batch continues its own answers until a dialogue has this many turns, counting the opening "
        "utterance. Leave empty to collect one turn.",
    )
    max_branches = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="How many of the responses to one turn the batch continues. Leave empty to continue them all.",
    )
    allow_own_turns = models.BooleanField(
        default=False, db_default=False, help_text="A worker may be offered a dialogue in which they wrote a turn."
    )
    judge: Any = models.JSONField(
        null=True, blank=True, help_text="For a batch of judgments: its `mode` and its source."
    )
    options = models.JSONField(default=dict, blank=True, help_text="Switches that the task kind defines.")
    questions = models.JSONField(null=True, blank=True, help_text="Empty for the task kind's own questions.")
    wording = models.PositiveIntegerField(
        default=0, db_default=0, editable=False, help_text="The version of its questions, or 0 if it never set them."
    )
    onboarding = models.ForeignKey(Onboarding, models.PROTECT, null=True, blank=True, related_name="batches")
    hold_for_review = models.BooleanField(
        default=False, help_text="New answers are not passed on, released or paid out until they are reviewed."
    )
    rate = models.PositiveIntegerField(
        default=0, validators=[MaxValueValidator(100_000_000)], help_text="What an answer earns, in minor units."
    )

    ask_declaration = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Before their first item, each worker declares that they will use no AI tool. It is recorded.",
    )
    block_pasting = models.BooleanField(
        default=False,
        db_default=False,
        help_text="The page refuses text from elsewhere. Input methods, dictation and assistive tools still work, and "
        "so does moving one's own text.",
    )
    count_tab_leaves = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Each answer records how often its worker left the page. Workers are told so.",
    )
    hold_assistant_voice = models.BooleanField(
        default=True,
        db_default=True,
        help_text="An answer with words such as “As an AI language model” waits for review.",
    )

    experiment = models.CharField(
        max_length=100,
        blank=True,
        default="",
        db_default="",
        help_text="Batches with the same name here get the same items and share no worker. Workers never see it.",
    )
    condition = models.CharField(
        max_length=100,
        blank=True,
        default="",
        db_default="",
        help_text="This batch's label in rows and comparisons, such as “control”. Workers never see it.",
    )
    arm = models.BigIntegerField(
        null=True,
        blank=True,
        editable=False,
        help_text="The batch that names its experiment: itself, or one that it follows.",
    )

    max_answers_per_worker = _optional_limit("In this batch.")
    max_answers_per_day = _optional_limit("A worker's answers in all of the project's batches count.")
    max_minutes_per_day = _optional_limit("A worker's time in all of the project's batches counts.")

    instalment_items = _optional_limit("Leave empty to offer every item at once.")
    instalment_minutes = models.PositiveIntegerField(
        default=24 * 60,
        validators=[MinValueValidator(1), MaxValueValidator(366 * 24 * 60)],
        help_text="From one instalment to the next.",
    )
    next_instalment_at = models.DateTimeField(null=True, blank=True, help_text="Leave empty to start on opening.")
    instalment_room = models.PositiveIntegerField(default=0, help_text="Items that the present instalment still lacks.")

    last_position = models.BigIntegerField(default=0, help_text="The tail of the queue of slots.")
    created_at = models.DateTimeField(auto_now_add=True)
    archived_at = models.DateTimeField(null=True, blank=True, editable=False)

    def __str__(self) -> str:
        """Return the name for staff's eyes, since the conditions of an experiment often share a name."""
        return f"{self.name} ({self.condition})" if self.condition else self.name

    @property
    def task_kind(self) -> TaskKind:
        return KINDS[self.kind]

    @property
    def continues_others(self) -> bool:
        """Whether it starts from responses: those of the batch that it follows, or the imported ones."""
        return self.follows_imported or (self.follows is not None and self.follows.kind == self.kind)

    @property
    def has_history(self) -> bool:
        """Whether any of its items can be a later turn of a dialogue."""
        return self.continues_others or (self.max_turns or 0) > 2


class Item(models.Model):
    """One thing to answer. What it shows is the task kind's business."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=30)
    batches = models.ManyToManyField(Batch, through="BatchItem", related_name="items")
    source = models.ForeignKey(
        "crowd.Answer",
        models.PROTECT,
        null=True,
        db_index=False,
        related_name="derived_items",
        help_text="The answer it asks about.",
    )
    root = models.ForeignKey(
        "crowd.Answer",
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The answer that opens its dialogue. At depth 0, that is its source.",
    )
    depth = models.PositiveSmallIntegerField(
        default=0, db_default=0, help_text="How many turns of its dialogue come before its source."
    )
    author = models.ForeignKey(
        Worker, models.PROTECT, null=True, db_index=False, help_text="Wrote the source, so is never offered the item."
    )
    withdrawn = models.BooleanField(default=False, help_text="It is removed, or its source cannot be used.")
    removed = models.BooleanField(default=False, help_text="An admin found it unusable, and so are its answers.")
    erased = models.BooleanField(default=False, db_default=False, help_text="It is removed, and cannot come back.")
    undone = models.BooleanField(default=False, db_default=False, help_text="It is removed, as its import was undone.")
    on_demand = models.BooleanField(
        default=False, db_default=False, help_text="No batch holds it. As for gold, a slot is made for each worker."
    )

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "id"], name="items_by_kind"),
            models.Index(fields=["id"], condition=models.Q(removed=True), name="removed_items"),
            models.Index(fields=["project", "id"], condition=models.Q(withdrawn=True), name="withdrawn_items"),
        ]
        constraints = [models.UniqueConstraint(fields=["source", "kind"], name="derived_once")]


class BatchItem(models.Model):
    """That a batch holds an item, and so has slots for it."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, related_name="batch_links")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "item"], name="held_once")]


class EarlierTurn(models.Model):
    """One turn of an item's dialogue so far, from its root to its source. An item of depth 0 has none."""

    item = models.ForeignKey(Item, models.CASCADE, db_index=False, related_name="earlier_turns")
    answer = models.ForeignKey("crowd.Answer", models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "answer"], name="earlier_turn_once")]


class SlotState(models.TextChoices):
    SCHEDULED = "scheduled"
    OPEN = "open"
    LEASED = "leased"
    ANSWERED = "answered"
    CANCELLED = "cancelled"
    # It is in no queue until its item's kind asks for it.
    SPARE = "spare"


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
    # An erasure or a repair of an import ended it in its worker's hands. It is paid if they had begun to answer.
    TAKEN_DOWN = "taken_down"
    TAKEN_DOWN_PAID = "down_paid"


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
    wording = models.PositiveIntegerField(
        default=0, db_default=0, help_text="The version of the batch's questions that its latest claim showed."
    )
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
            models.Index(fields=["id"], condition=~Q(draft=""), name="leases_with_a_draft"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["item", "worker"], name="one_lease_an_item"),
            models.UniqueConstraint(fields=["worker", "batch"], condition=Q(state="active"), name="one_active_lease"),
        ]


class Seat(models.Model):
    """A worker's cursor and counts in a batch."""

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

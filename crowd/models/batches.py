from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from crowd.kinds import KINDS, TaskKind
from crowd.models.gates import Onboarding
from crowd.models.workers import Whitelist, Worker
from projects.models import Project


class BatchState(models.TextChoices):
    DRAFT = "draft"
    OPEN = "open"
    PAUSED = "paused"
    CLOSED = "closed"


def _optional_limit(help_text: str) -> "models.PositiveIntegerField[int | None, int | None]":
    bounds = [MinValueValidator(1), MaxValueValidator(1_000_000)]
    return models.PositiveIntegerField(null=True, blank=True, validators=bounds, help_text=help_text)


class Batch(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="batches")
    kind = models.CharField(max_length=30)
    name = models.CharField(max_length=200, help_text="Workers see this name.")
    state = models.CharField(max_length=10, choices=BatchState, default=BatchState.DRAFT)
    instructions = models.TextField(max_length=20_000, help_text="Plain text; line breaks are kept.")
    answers_per_item = models.PositiveSmallIntegerField(
        validators=[MinValueValidator(1), MaxValueValidator(100)], help_text="Each comes from a different worker."
    )
    max_items = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="Leave empty to take every free item."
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
    options = models.JSONField(default=dict, blank=True, help_text="Switches that the task kind defines.")
    onboarding = models.ForeignKey(Onboarding, models.PROTECT, null=True, blank=True, related_name="batches")
    hold_for_review = models.BooleanField(
        default=False, help_text="New answers are not passed on, released or paid out until they are reviewed."
    )
    rate = models.PositiveIntegerField(
        default=0, validators=[MaxValueValidator(100_000_000)], help_text="What an answer earns, in minor units."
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

    def __str__(self) -> str:
        return self.name

    @property
    def task_kind(self) -> TaskKind:
        return KINDS[self.kind]


class Item(models.Model):
    """One thing to answer. What it shows is the task kind's business."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=30)
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="items")
    source = models.ForeignKey(
        "crowd.Answer", models.PROTECT, null=True, related_name="derived_items", help_text="The answer it asks about."
    )
    author = models.ForeignKey(
        Worker, models.PROTECT, null=True, db_index=False, help_text="Wrote the source, so is never offered the item."
    )
    withdrawn = models.BooleanField(default=False, help_text="It is removed, or its source cannot be used.")
    removed = models.BooleanField(default=False, help_text="An admin found it unusable, and so are its answers.")

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "batch", "id"], name="items_by_kind"),
            models.Index(fields=["id"], condition=models.Q(removed=True), name="removed_items"),
        ]
        constraints = [models.UniqueConstraint(fields=["source", "kind"], name="derived_once")]

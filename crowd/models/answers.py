"""Answers, the wording that they were asked in, their corrections, filter rules and their hits."""

from collections.abc import Sequence

from django.db import models
from django.db.models import Q

from crowd.models.batches import Batch, Item, Lease
from crowd.models.workers import Worker
from projects.models import Project, Staff

WITHOUT_TEXT = Q(screened=True, search_text="")


class Origin(models.TextChoices):
    WORKER = "worker"
    IMPORTED = "imported"
    GENERATED = "generated"


class Answer(models.Model):
    """What was submitted or imported. `data` changes only by a correction or an erasure."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=30)
    item = models.ForeignKey(Item, models.PROTECT, related_name="answers")
    data = models.JSONField()
    origin = models.CharField(max_length=10, choices=Origin)

    batch = models.ForeignKey(Batch, models.PROTECT, null=True)
    worker = models.ForeignKey(Worker, models.PROTECT, null=True, db_index=False)
    lease = models.OneToOneField(Lease, models.PROTECT, null=True)

    hold = models.CharField(
        max_length=100, blank=True, help_text="Why it counts only once a reviewer has accepted it, if it does."
    )
    seconds = models.FloatField(null=True, help_text="From the start of its lease to its submit.")
    typed = models.PositiveIntegerField(null=True, help_text="Characters, as the worker's page counted them.")
    pasted = models.PositiveIntegerField(null=True)
    pastes_blocked = models.PositiveIntegerField(null=True, help_text="Empty unless the page was blocking pasting.")
    tab_leaves = models.PositiveIntegerField(null=True, help_text="How often its worker left the page, if counted.")
    assistant_voice = models.BooleanField(
        null=True, help_text="Its text was submitted in an AI assistant's voice. Empty if that was not checked."
    )
    wording = models.PositiveIntegerField(
        default=0, db_default=0, help_text="The version of its batch's questions that its worker saw."
    )

    decided_as = models.CharField(
        max_length=10, blank=True, default="", db_default="", help_text="Its decision's verdict, for quick counts."
    )
    erased = models.BooleanField(default=False, db_default=False, help_text="Its text was erased for good.")
    corrected = models.TextField(
        blank=True,
        default="",
        db_default="",
        help_text="The fields that differ from the original, with spaces between.",
    )
    search_text = models.TextField(blank=True, default="", db_default="", help_text="Normalised; set by screening.")
    repeat_key = models.BigIntegerField(null=True, help_text="A hash of what its worker may not write again.")
    import_key = models.UUIDField(null=True, help_text="A hash by which a second import knows the row.")
    screened = models.BooleanField(default=False, help_text="The filters have seen it and its derived items exist.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "id"], name="answers_by_project"),
            # Imported answers have no worker, and are stored more quickly without an entry.
            models.Index(fields=["worker"], condition=Q(worker__isnull=False), name="answers_by_worker"),
            models.Index(fields=["project", "id"], condition=Q(screened=False), name="unscreened_answers"),
            models.Index(fields=["project", "kind", "id"], condition=WITHOUT_TEXT, name="answers_without_text"),
            models.Index(fields=["batch", "id"], condition=Q(hold__gt=""), name="held_answers"),
            models.Index(
                fields=["batch", "created_at", "seconds"], condition=Q(batch__isnull=False), name="answers_over_time"
            ),
            models.Index(fields=["batch", "seconds"], condition=Q(seconds__isnull=False), name="answers_by_duration"),
            # The verdict comes first, so that no query without one is drawn to it. The order puts a new project's
            # imported responses last, where PostgreSQL adds an entry without a search.
            models.Index(
                fields=["-decided_as", "project", "-kind", "batch", "worker", "id"], name="answers_by_verdict"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["worker", "project", "repeat_key"], condition=Q(repeat_key__isnull=False), name="no_repeats"
            ),
            models.UniqueConstraint(
                fields=["import_key", "project"], condition=Q(import_key__isnull=False), name="imported_once"
            ),
        ]


class Wording(models.Model):
    """One version of a batch's questions. Versions count from 1, and 0 stands for the kind's own questions."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="wordings")
    number = models.PositiveIntegerField()
    questions = models.JSONField(null=True)
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "number"], name="one_of_each_wording")]


class Correction(models.Model):
    """One change of an answer's text. The first keeps the original."""

    answer = models.ForeignKey(Answer, models.CASCADE, related_name="corrections")
    before = models.JSONField(help_text="The data that it replaced.")
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class RuleSet(models.Model):
    """One version of a project's filter rules. Versions are only added; the highest is current."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="rule_sets")
    version = models.PositiveIntegerField()
    rules = models.JSONField()
    note = models.CharField(max_length=300)
    undoes_to = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    created_by = models.ForeignKey(Staff, models.PROTECT, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    applied = models.BooleanField(default=False, help_text="Every earlier answer has been checked against it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_of_each_version")]


class FilterHit(models.Model):
    rule_set = models.ForeignKey(RuleSet, models.CASCADE, db_index=False, related_name="hits")
    rule = models.TextField()
    answer = models.ForeignKey(Answer, models.PROTECT, related_name="hits")
    field = models.CharField(max_length=30)
    turns = models.JSONField(default=list, help_text="The turns that it hits, from 0. Empty for a field as a whole.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule_set", "rule", "answer", "field"], name="hit_once")]

    @property
    def label(self) -> str:
        return f"{self.rule}, in {name_turns(self.turns)}" if self.turns else self.rule


def name_turns(turns: Sequence[int]) -> str:
    """Return "turn 1" or "turns 1, 3", numbered as pages number them."""
    return f"{'turn' if len(turns) == 1 else 'turns'} {', '.join(str(turn + 1) for turn in turns)}"

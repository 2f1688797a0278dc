"""Workers, their state in each project, and whitelists."""

from django.db import models

from projects.models import Project, Staff

MAX_NAME_LENGTH = 200
# The longest reason that staff can give for a block, a pause or a change to a whitelist.
MAX_REASON_LENGTH = 300


class WorkerState(models.TextChoices):
    ACTIVE = "active"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"


class Worker(models.Model):
    """A crowdworker. `crowd.access` says which projects they belong to."""

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    former_names = models.JSONField(
        default=list, blank=True, help_text="Kept so that releases mask them, and a withdrawal erases them."
    )
    token_digest = models.CharField(max_length=64, unique=True)
    link_expires_at = models.DateTimeField(null=True, blank=True, help_text="When their link and token stop working.")
    generated = models.BooleanField(default=False, help_text="Not a person: its answers are labelled as generated.")
    invited = models.BooleanField(
        default=True, help_text="Otherwise they signed up, and work only where they entered or are whitelisted."
    )
    invited_by = models.ForeignKey(Staff, models.PROTECT, null=True, blank=True, related_name="+")
    state = models.CharField(max_length=10, choices=WorkerState, default=WorkerState.ACTIVE)
    state_reason = models.CharField(max_length=MAX_REASON_LENGTH, blank=True, help_text="For staff only.")
    state_changed_at = models.DateTimeField(null=True, blank=True)
    blocked_by = models.ForeignKey(Staff, models.PROTECT, null=True, blank=True, db_index=False, related_name="+")
    erased_at = models.DateTimeField(null=True, blank=True, help_text="When their identity was erased.")
    created_at = models.DateTimeField(auto_now_add=True)

    # What Django and DRF ask of a request's user.
    is_authenticated = True

    def __str__(self) -> str:
        return self.name


class ExtraToken(models.Model):
    """One more way in for a worker. Their first token is stored only as a hash, so it cannot be handed out again."""

    worker = models.ForeignKey(Worker, models.CASCADE, related_name="extra_tokens")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)


class Participant(models.Model):
    """What is known of a worker within one project. Without a row, nothing is."""

    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="participations")
    project = models.ForeignKey(Project, models.PROTECT, related_name="participants")
    suspicion = models.FloatField(
        default=0, help_text="From 0 to 1. It orders the review queue, and never decides pay."
    )
    reasons = models.JSONField(default=list, help_text="Sentences that explain the suspicion.")
    signals = models.JSONField(default=dict)
    paused_at = models.DateTimeField(null=True)
    pause_reason = models.CharField(max_length=MAX_REASON_LENGTH, blank=True, help_text="For staff only.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "project"], name="one_participant_a_project")]


class ProjectBlock(models.Model):
    """A block in one project. The state `blocked` bars a worker from all."""

    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="project_blocks")
    project = models.ForeignKey(Project, models.PROTECT, related_name="blocks")
    reason = models.CharField(max_length=MAX_REASON_LENGTH, blank=True, help_text="For the project's admins only.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "project"], name="blocked_once_a_project")]


class Admission(models.Model):
    """A worker's admission to one batch, as if its admins had invited them. Only a data migration writes these."""

    worker = models.ForeignKey(Worker, models.CASCADE, db_index=False, related_name="+")
    batch = models.ForeignKey("crowd.Batch", models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "batch"], name="admitted_once")]


class Whitelist(models.Model):
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    created_by = models.ForeignKey(Staff, models.PROTECT, null=True, blank=True, related_name="+")
    workers: "models.ManyToManyField[Worker, WhitelistMember]" = models.ManyToManyField(
        Worker, through="WhitelistMember", related_name="whitelists"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class WhitelistMember(models.Model):
    whitelist = models.ForeignKey(Whitelist, models.CASCADE, db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["whitelist", "worker"], name="listed_once")]


class WhitelistChange(models.Model):
    """One worker's addition or removal. A missing actor is the operator, or the worker's own withdrawal."""

    whitelist = models.ForeignKey(Whitelist, models.CASCADE, related_name="changes")
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="whitelist_changes")
    added = models.BooleanField()
    actor = models.ForeignKey(Staff, models.PROTECT, null=True)
    reason = models.CharField(max_length=MAX_REASON_LENGTH, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

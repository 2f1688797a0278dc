"""Reviews and their decisions, revisions, workers' flags, quality audits, and erasures."""

from django.db import models

from crowd.models.answers import Answer
from crowd.models.batches import Item
from crowd.models.workers import Worker
from jobs.models import Job
from projects.models import Project, Staff

MAX_FEEDBACK_LENGTH = 2000
MAX_AUDIT_NAME_LENGTH = 200


class Verdict(models.TextChoices):
    ACCEPT = "accept", "Accept"
    EXCLUDE = "exclude", "Pay but exclude"
    REJECT = "reject", "Reject"
    RETURN = "return", "Return to its writer"


class Review(models.Model):
    """One verdict, given to one answer or to many at once. It is undone as a whole."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="reviews")
    answers = models.ManyToManyField(Answer, related_name="reviews")
    verdict = models.CharField(max_length=10, choices=Verdict, blank=True, help_text="Empty if it only replaces.")
    feedback = models.TextField(max_length=MAX_FEEDBACK_LENGTH, blank=True, help_text="The worker sees this.")
    comments = models.JSONField(default=dict, blank=True, help_text="By the number of a part of its one answer.")
    replace = models.BooleanField(default=False, help_text="Collect another answer in place of each.")
    keeps_rejections = models.BooleanField(default=False, help_text="An earlier rejection stands over its verdict.")
    reviewer = models.ForeignKey(Staff, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)

    # A review by a rule has all of its answers and no verdict. It gives each of its verdicts through a part.
    rule = models.TextField(blank=True, default="", db_default="", help_text="The rule that decided, in words.")
    part_of = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="parts")
    close_cases = models.ManyToManyField(Answer, related_name="+", help_text="Its rule left these to the queue.")


class Decision(models.Model):
    """An answer's present verdict: that of its latest review that was not undone."""

    answer = models.OneToOneField(Answer, models.PROTECT, primary_key=True)
    review = models.ForeignKey(Review, models.PROTECT, related_name="decisions")
    verdict = models.CharField(max_length=10, choices=Verdict)
    reviewer = models.ForeignKey(Staff, models.PROTECT)
    decided_at = models.DateTimeField(auto_now=True)


class Revision(models.Model):
    """An answer that was written in place of a returned one. It takes over that one's lease, and earns nothing more."""

    answer = models.OneToOneField(Answer, models.PROTECT, primary_key=True, related_name="revision_of")
    returned = models.OneToOneField(Answer, models.PROTECT, related_name="revision")
    first = models.ForeignKey(Answer, models.PROTECT, related_name="revisions", help_text="It has the earning.")
    review = models.ForeignKey(Review, models.PROTECT, related_name="revisions", help_text="It asked for this.")


class FlagState(models.TextChoices):
    OPEN = "open"
    UPHELD = "upheld"
    DISMISSED = "dismissed"


class Flag(models.Model):
    """A worker's report that an item cannot be answered."""

    item = models.ForeignKey(Item, models.PROTECT, db_index=False, related_name="flags")
    worker = models.ForeignKey(Worker, models.PROTECT, related_name="flags")
    reason = models.CharField(max_length=500)
    state = models.CharField(max_length=10, choices=FlagState, default=FlagState.OPEN)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "worker"], name="flagged_once")]


class QualityAudit(models.Model):
    """A seeded random sample of answers, read for faults."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="quality_audits")
    name = models.CharField(max_length=MAX_AUDIT_NAME_LENGTH)
    seed = models.PositiveIntegerField()
    scope = models.JSONField(help_text="The search that the sample was drawn from.")
    population = models.PositiveIntegerField()
    categories = models.JSONField()
    created_by = models.ForeignKey(Staff, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)


class AuditEntry(models.Model):
    audit = models.ForeignKey(QualityAudit, models.CASCADE, db_index=False, related_name="entries")
    position = models.PositiveIntegerField(help_text="From 1, in the order drawn.")
    answer = models.ForeignKey(Answer, models.PROTECT)
    faults = models.JSONField(default=list)
    reviewer = models.ForeignKey(Staff, models.PROTECT, null=True, help_text="Empty until it has been read.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["audit", "position"], name="one_entry_a_position")]


class ErasureKind(models.TextChoices):
    PICTURE = "picture", "a picture"
    DIALOG_MEDIA = "dialog_media", "a dialog’s media"
    TEXT = "text", "private text"


class Erasure(models.Model):
    """The record that something was erased. It holds ids and hashes, and never the text or a path."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="erasures")
    kind = models.CharField(max_length=20, choices=ErasureKind)
    items = models.ManyToManyField(Item, related_name="erasures")
    answers = models.ManyToManyField(Answer, related_name="erasures")
    storage_names = models.JSONField(default=list)
    details = models.JSONField(default=dict)
    job = models.OneToOneField(Job, models.PROTECT)
    created_by = models.ForeignKey(Staff, models.PROTECT, null=True, help_text="Empty if a withdrawal led to it.")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)


class ErasedText(models.Model):
    """The passage of a text erasure. The job blanks it, and leaves a hash by which imports refuse it."""

    erasure = models.OneToOneField(Erasure, models.CASCADE, primary_key=True, related_name="+")
    answer = models.ForeignKey(
        Answer, models.SET_NULL, null=True, related_name="+", help_text="It was taken from this."
    )
    everywhere = models.BooleanField(help_text="Otherwise it goes only from that answer and the records about it.")
    passage = models.TextField(blank=True)
    quotes = models.JSONField(default=list, help_text="Parts of it and texts around it, which rules may quote.")

    digest = models.CharField(max_length=64, blank=True, help_text="Empty if it is short, or does not go everywhere.")
    length = models.PositiveIntegerField(default=0, help_text="Of what was hashed, in bytes.")
    parities = models.CharField(
        max_length=16, blank=True, help_text="The lowest bit of its first bytes, so that few stretches need hashing."
    )


class Tombstone(models.Model):
    """A hash of an erased file, of its pixels or of its path, by which imports refuse it."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="tombstones")
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_tombstone_a_digest")]


class Purge(models.Model):
    """One row, which counts the requests to purge SQLite's files, and how many of them each step has served."""

    requested = models.PositiveIntegerField(default=0)
    vacuumed = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    rest_until = models.DateTimeField(null=True)

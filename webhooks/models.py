import uuid

from django.db import models
from django.db.models import Q

from crowd.models import Batch
from projects.models import Project

MAX_URL_LENGTH = 1000


class EventType(models.TextChoices):
    BATCH_FINISHED = "batch.finished", "Batch finished"
    JOB_FAILED = "job.failed", "Job failed"
    RUN_FINISHED = "run.finished", "Run finished"
    WORKER_PAUSED = "worker.paused", "Worker paused"
    WORKER_WITHDRAWN = "worker.withdrawn", "Worker withdrew"
    TEST = "webhook.test", "Test"


# A test goes to one webhook, whatever that has chosen.
SUBSCRIBABLE = [(value, label) for value, label in EventType.choices if value != EventType.TEST]


class Event(models.Model):
    """One thing that happened in a project."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="events")
    type = models.CharField(max_length=30, choices=EventType)
    data = models.JSONField(help_text="The ids of what it concerns.")
    # It is random, since a restored server gives out the same row ids again, and receivers would drop those events.
    uuid = models.UUIDField(default=uuid.uuid4)
    dispatched = models.BooleanField(default=False, help_text="Each webhook that wants it has a delivery.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["project"], condition=Q(dispatched=False), name="undispatched_events")]

    @property
    def message_id(self) -> str:
        return f"msg_{self.uuid.hex}"


class Webhook(models.Model):
    """A URL that is sent some of a project's events."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="webhooks")
    url = models.CharField(max_length=MAX_URL_LENGTH)
    events = models.JSONField(help_text="The types of event that it is sent.")
    paused = models.BooleanField(default=False, help_text="Its deliveries wait until it is resumed.")
    sealed_secret = models.TextField()
    sealed_old_secret = models.TextField(blank=True, help_text="It also signs, for a while after a rotation.")
    rotated_at = models.DateTimeField(null=True, help_text="When its secret was last replaced.")
    created_at = models.DateTimeField(auto_now_add=True)


class DeliveryState(models.TextChoices):
    WAITING = "waiting"
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"


PENDING = (DeliveryState.WAITING, DeliveryState.SENDING)


class Problem(models.TextChoices):
    """Why an attempt failed. Only these words are kept, so nothing that a receiver says is stored."""

    REFUSED = "refused", "The receiver answered with an error."
    REDIRECTED = "redirected", "The receiver answered with a redirect, which is not followed. Give the final URL."
    GONE = "gone", "The receiver answered that it is gone, so the webhook was paused."
    TIMED_OUT = "timed_out", "The receiver did not answer in time."
    UNKNOWN_HOST = "unknown_host", "The host’s name could not be looked up."
    UNREACHABLE = "unreachable", "The connection was refused or broken."
    TLS = "tls", "The receiver’s certificate is not trusted, or it does not speak HTTPS."
    NOT_HTTP = "not_http", "The receiver’s answer was not HTTP."
    NOT_ALLOWED = "not_allowed", "The operator does not allow this host, so nothing was sent."
    NO_SECRET = "no_secret", "The server’s secret key has changed, so nothing was sent. Replace the webhook’s secret."
    CUT_OFF = "cut_off", "The server stopped while it was sending."
    RESTORED = "restored", "The server was restored from a backup, and may have sent this since the backup was made."


class Delivery(models.Model):
    """The sending of one event to one webhook, over all of its attempts."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, db_index=False, related_name="deliveries")
    event = models.ForeignKey(Event, models.CASCADE, related_name="deliveries")
    state = models.CharField(max_length=10, choices=DeliveryState, default=DeliveryState.WAITING)
    attempts = models.PositiveSmallIntegerField(default=0, help_text="Since it was last queued.")
    attempted_at = models.DateTimeField(null=True, help_text="When the last attempt began.")
    next_attempt_at = models.DateTimeField(
        null=True, help_text="While it is being sent, this is when the attempt will be taken for lost."
    )
    status = models.PositiveSmallIntegerField(null=True, help_text="The HTTP status of the last attempt, if any came.")
    problem = models.CharField(max_length=20, choices=Problem, blank=True)

    class Meta:
        indexes = [models.Index(fields=["next_attempt_at"], name="deliveries_by_time")]
        constraints = [models.UniqueConstraint(fields=["webhook", "event"], name="delivered_once")]


class IdleBatch(models.Model):
    """How a batch stood when the sweep last found it without work. It is looked at again once that has changed."""

    batch = models.OneToOneField(Batch, models.CASCADE, related_name="+")
    last_position = models.BigIntegerField(help_text="The batch's, which grows when a slot is added or reopened.")
    state = models.CharField(max_length=10, help_text="The batch's.")
    announced_through = models.BigIntegerField(default=0, help_text="The id of its last answer when it last finished.")

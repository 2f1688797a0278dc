"""Entrances and visits, link files and their results, and what is kept about Prolific."""

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from crowd.models import Batch, LedgerEntry, Payout, PayoutState, Whitelist, Worker
from jobs.models import Job
from projects.credentials import new_secret
from projects.models import Project, Staff

MAX_REPLY_LENGTH = 200
PROLIFIC_ID = r"[0-9a-f]{24}"
validate_prolific_id = RegexValidator(rf"^{PROLIFIC_ID}\Z", "A Prolific id is 24 digits and letters from a to f.")
_validate_code = RegexValidator(r"^[A-Za-z0-9_-]+\Z", "Use only ASCII letters, digits, - and _.")


def new_key() -> str:
    """Return the secret part of an entrance's or a link's address.

    It is stored unhashed, since admins must see it again. It admits to a batch, and opens nobody's record.
    """
    return new_secret("dxe_")


def _code(help_text: str) -> "models.CharField[str, str]":
    return models.CharField(max_length=50, blank=True, validators=[_validate_code], help_text=help_text)


def _between(least: int, most: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class EntranceKind(models.TextChoices):
    PROLIFIC = "prolific", "Prolific study"
    LINKS = "links", "Link and code"
    PUBLIC = "public", "Public link"


class Verification(models.TextChoices):
    LOOKUP = "lookup", "Ask Prolific about the submission"
    SIGNED = "signed", "Check Prolific's signed token"


class Entrance(models.Model):
    """A way into a batch, or into any condition of its experiment, for people whom no admin invited."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="entrances")
    kind = models.CharField(max_length=10, choices=EntranceKind)
    name = models.CharField(max_length=200, help_text="For staff only.")
    key = models.CharField(max_length=60, unique=True, default=new_key, editable=False)
    is_open = models.BooleanField(default=True, help_text="Closing it stops new visits. Those under way go on.")
    closes_at = models.DateTimeField(
        null=True, blank=True, help_text="Its links admit nobody new from then on. Leave empty for no end."
    )

    max_sign_ups = models.PositiveIntegerField(
        null=True, blank=True, validators=_between(1, 1_000_000), help_text="Leave empty for no limit."
    )
    name_question = models.CharField(
        max_length=300,
        blank=True,
        help_text="Ask for what you need to pay them, such as an e-mail address. The reply is in payout files.",
    )

    answers_per_visit = models.PositiveIntegerField(
        null=True, blank=True, validators=_between(1, 10_000), help_text="The work that earns the completion code."
    )
    reward = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MaxValueValidator(100_000_000)],
        help_text="What the marketplace pays a worker for one visit, in minor units. Null: whatever its answers earn.",
    )

    fixed_code = _code("Leave empty to give each visit a code of its own.")
    people_per_link = models.PositiveSmallIntegerField(
        default=1, validators=_between(1, 100), help_text="Raise it only if the marketplace gives one row to several."
    )
    hold_minutes = models.PositiveIntegerField(
        default=60,
        validators=_between(1, 30 * 24 * 60),
        help_text="The marketplace's time limit. An unfinished visit keeps others from its link for this long.",
    )

    study_id = models.CharField(
        max_length=24, blank=True, validators=[validate_prolific_id], help_text="From the study's address on Prolific."
    )
    verification = models.CharField(max_length=10, choices=Verification, default=Verification.LOOKUP)
    completed_code = _code("The study's completion code for finished work.")
    no_consent_code = _code("Without one, they are asked to return the submission.")
    failed_check_code = _code("For those who fail the comprehension check twice.")
    paused_with_batch = models.BooleanField(
        default=False, editable=False, help_text="Deixis paused the study, and resumes it when the batch reopens."
    )

    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def admits(self) -> bool:
        return self.is_open and (self.closes_at is None or self.closes_at > timezone.now())


class LinkFile(models.Model):
    """A requester's template, kept so that the file can be downloaded again."""

    entrance = models.ForeignKey(Entrance, models.PROTECT, related_name="link_files")
    header = models.JSONField()
    pattern = models.JSONField(help_text="One row's cells, with placeholders.")
    format = models.CharField(max_length=10)
    encoding = models.CharField(max_length=10)
    template_encoding = models.CharField(
        max_length=40, blank=True, help_text="In which the template was read, such as `cp932`. Default: detected."
    )
    count = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)


class Link(models.Model):
    file = models.ForeignKey(LinkFile, models.PROTECT, related_name="links")
    question_id = models.CharField(max_length=20, unique=True)
    key = models.CharField(max_length=60, unique=True, default=new_key)


class Outcome(models.TextChoices):
    WORKING = "working"
    COMPLETED = "completed"
    NO_CONSENT = "no_consent"
    FAILED_CHECK = "failed_check"
    NO_WORK = "no_work"
    STOPPED = "stopped"
    LEFT = "left"


class RewardState(models.TextChoices):
    # The visit's earnings are kept out of other payouts meanwhile.
    PENDING = "pending"
    PAID = "paid"
    UNPAID = "unpaid"


# Prolific's status for a submission of which it paid a part. It does not say how much.
PARTLY_APPROVED = "PARTIALLY APPROVED"
# With these statuses, a pending reward will not be paid whole, and an admin has to settle it.
SETTLED_BY_HAND = ("REJECTED", PARTLY_APPROVED)


class Visit(models.Model):
    """One worker's attempt at one of a marketplace's assignments."""

    entrance = models.ForeignKey(Entrance, models.PROTECT, db_index=False, related_name="visits")
    batch = models.ForeignKey(Batch, models.PROTECT, db_index=False, related_name="+")
    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="visits")
    assignment = models.CharField(max_length=24, blank=True, help_text="A submission's id, or a link's question id.")
    outcome = models.CharField(max_length=20, choices=Outcome, default=Outcome.WORKING)
    code = models.CharField(max_length=50, blank=True)

    wanted = models.PositiveIntegerField()
    # Its answers are the worker's in the batch with an id above the first of these, and up to the second.
    after_answer = models.BigIntegerField()
    last_answer = models.BigIntegerField(null=True)

    reward = models.PositiveIntegerField(null=True, help_text="The entrance's, when the visit began.")
    carried = models.OneToOneField(
        LedgerEntry, models.PROTECT, null=True, related_name="+", help_text="What it earned beyond its paid reward."
    )
    reward_state = models.CharField(max_length=10, choices=RewardState, default=RewardState.PENDING)
    status = models.CharField(max_length=30, blank=True, help_text="As Prolific last gave it.")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["worker", "batch"], name="visits_by_worker"),
            models.Index(fields=["entrance", "assignment"], name="visits_by_assignment"),
        ]
        constraints = [
            # The worker is part of it, because a marketplace may give two people one assignment.
            models.UniqueConstraint(
                fields=["entrance", "assignment", "worker"], condition=~Q(assignment=""), name="one_visit_an_assignment"
            ),
            models.UniqueConstraint(
                fields=["worker", "batch"], condition=Q(outcome="working"), name="one_visit_at_a_time"
            ),
        ]


class SignUp(models.Model):
    entrance = models.ForeignKey(Entrance, models.PROTECT, db_index=False, related_name="sign_ups")
    batch = models.ForeignKey(Batch, models.PROTECT, db_index=False, related_name="+")
    worker = models.ForeignKey(Worker, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entrance", "worker"], name="signed_up_once")]


class PaymentDetails(models.Model):
    """A worker's reply to a public link's question, which tells the project how to pay them."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="+")
    reply = models.CharField(max_length=MAX_REPLY_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "project"], name="payment_details_once")]


class Reconciliation(models.Model):
    """A results file, matched with the visits. The file itself is not kept: it may name people."""

    entrance = models.ForeignKey(Entrance, models.PROTECT, related_name="reconciliations")
    file_name = models.CharField(max_length=200)
    encoding = models.CharField(
        max_length=40, blank=True, help_text="In which the file was read, such as `cp932`. Default: detected."
    )
    counts = models.JSONField()
    rows = models.JSONField()
    job = models.ForeignKey(Job, models.PROTECT, null=True, help_text="The latest to record its rewards.")
    created_at = models.DateTimeField(auto_now_add=True)


class ProlificAccount(models.Model):
    project = models.OneToOneField(Project, models.PROTECT, related_name="prolific_account")
    sealed_token = models.TextField()
    currency = models.CharField(max_length=3)
    saved_at = models.DateTimeField(auto_now=True)


class ProlificParticipant(models.Model):
    worker = models.OneToOneField(Worker, models.CASCADE, related_name="prolific")
    participant_id = models.CharField(max_length=24, unique=True)


class PublicationState(models.TextChoices):
    # The request is under way, or it got no clear answer.
    UNKNOWN = "unknown"
    PUBLISHED = "published"
    NOT_PUBLISHED = "not_published"


class Publication(models.Model):
    """One request to publish a study, with the terms that its admin confirmed. It is committed before it is sent."""

    entrance = models.ForeignKey(Entrance, models.PROTECT, related_name="publications")
    state = models.CharField(max_length=15, choices=PublicationState, default=PublicationState.UNKNOWN)
    places = models.PositiveIntegerField()
    reward = models.PositiveIntegerField()
    price = models.BigIntegerField(help_text="With fees and tax, in minor units.")
    problem = models.TextField(blank=True)
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    sent_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entrance"], condition=~Q(state="not_published"), name="published_once")
        ]


class BonusState(models.TextChoices):
    WAITING = "waiting"
    SENDING = "sending"
    PAID = "paid"
    NOT_PAID = "not_paid"
    UNKNOWN = "unknown"


class BonusPayment(models.Model):
    """One payout, sent to Prolific in one request."""

    entrance = models.ForeignKey(Entrance, models.PROTECT, related_name="bonus_payments")
    payout = models.OneToOneField(Payout, models.PROTECT, related_name="+")
    job = models.ForeignKey(Job, models.PROTECT, related_name="+")
    people = models.PositiveIntegerField()
    total = models.BigIntegerField()
    prolific_id = models.CharField(max_length=100, blank=True, help_text="Of the bulk payment.")
    sent_at = models.DateTimeField(null=True, help_text="Committed before the pay call, which is never made again.")
    problem = models.TextField(blank=True)

    @property
    def state(self) -> BonusState:
        if self.payout.state != PayoutState.PREPARED:
            return BonusState.PAID if self.payout.state == PayoutState.PAID else BonusState.NOT_PAID
        if self.job.is_finished or (self.sent_at and self.problem):
            return BonusState.UNKNOWN
        return BonusState.SENDING if self.sent_at else BonusState.WAITING


class ParticipantGroup(models.Model):
    """A group on Prolific that follows a whitelist."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="participant_groups")
    whitelist = models.ForeignKey(Whitelist, models.PROTECT, related_name="+")
    group_id = models.CharField(
        max_length=24, validators=[validate_prolific_id], help_text="From the group's address on Prolific."
    )
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+", help_text="The latest sync.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group_id"], name="one_whitelist_a_group")]


class GroupMember(models.Model):
    """A participant whom a sync added. It names no worker, so it can outlast their erasure until they are removed."""

    group = models.ForeignKey(ParticipantGroup, models.CASCADE, db_index=False, related_name="members")
    participant_id = models.CharField(max_length=24)
    confirmed = models.BooleanField(default=False, help_text="Otherwise a call about them may or may not have landed.")
    erased_at = models.DateTimeField(null=True, help_text="When their worker was erased.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "participant_id"], name="in_a_group_once")]

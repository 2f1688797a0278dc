import secrets
import zoneinfo
from functools import cache

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from formats.money import is_currency

# Forms and serializers that do not take their fields from a model read these too.
MAX_STAFF_NAME_LENGTH = 150
MAX_PROJECT_NAME_LENGTH = 200
CURRENCY_CODE_LENGTH = 3


class Role(models.TextChoices):
    ADMIN = "admin"
    RESEARCHER = "researcher"


class Staff(AbstractBaseUser):
    name = models.CharField(max_length=MAX_STAFF_NAME_LENGTH, unique=True)
    role = models.CharField(max_length=20, choices=Role)
    home = models.ForeignKey(
        "Project",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The project that it was made for, whose admins look after it. Without one, only the operator does.",
    )
    ended_at = models.DateTimeField(null=True, blank=True, help_text="Since when it has had no way in.")
    created_at = models.DateTimeField(auto_now_add=True)

    USERNAME_FIELD = "name"

    objects = BaseUserManager["Staff"]()

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN


class ApiToken(models.Model):
    staff = models.ForeignKey(Staff, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4, help_text="The last characters, by which its owner tells tokens apart.")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)


class SignInLink(models.Model):
    staff = models.OneToOneField(Staff, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Attempts(models.Model):
    """How often someone has tried something that is limited."""

    key = models.CharField(max_length=64, unique=True, help_text="A hash of the limit's name and of who tried.")
    count = models.PositiveIntegerField(default=0)
    latest = models.CharField(max_length=64, blank=True, help_text="A hash of what they tried last.")
    resets_at = models.DateTimeField(db_index=True)


def new_salt() -> str:
    return secrets.token_hex(16)


def validate_currency(code: str) -> None:
    if not is_currency(code):
        raise ValidationError("Use a currency's three-letter code, such as USD, GBP or JPY.")


@cache
def time_zone_names() -> list[str]:
    # It is cached, since zoneinfo walks the disk at each call.
    return sorted(zoneinfo.available_timezones())


def validate_time_zone(name: str) -> None:
    if name not in time_zone_names():
        raise ValidationError("Use a time zone's name, such as UTC, Europe/London or Asia/Tokyo.")


class Project(models.Model):
    name = models.CharField(max_length=MAX_PROJECT_NAME_LENGTH)
    language = models.CharField(
        max_length=20,
        validators=[RegexValidator(r"^[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8})*\Z", "Use a language code such as en or ja.")],
        help_text="The language that workers write in, as a code: en, ja, de…",
    )
    currency = models.CharField(max_length=CURRENCY_CODE_LENGTH, default="USD", validators=[validate_currency])
    wage_floor = models.PositiveIntegerField(
        null=True, blank=True, help_text="An hour, in minor units. A lower median wage is warned of."
    )
    time_zone = models.CharField(
        max_length=64,
        default="UTC",
        validators=[validate_time_zone],
        help_text="Daily caps start afresh at its midnight.",
    )
    members = models.ManyToManyField(Staff, related_name="projects")
    # Kept with the data, so that pseudonyms outlive a change of the secret key.
    pseudonym_salt = models.CharField(max_length=32, default=new_salt, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    archived_at = models.DateTimeField(null=True, blank=True, editable=False)
    deleting = models.BooleanField(
        default=False, db_default=False, editable=False, help_text="A job is deleting it, so it takes no submit."
    )
    # It saves the workers' pages of most projects a query.
    has_overrides = models.BooleanField(default=False, db_default=False, editable=False)

    def __str__(self) -> str:
        return self.name

    @property
    def base_language(self) -> str:
        return self.language.partition("-")[0]


class Override(models.Model):
    """A project's own text for one of the strings that workers see, in one language."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="overrides")
    language = models.CharField(max_length=20)
    source = models.TextField(help_text="The string in English.")
    text = models.JSONField(help_text="A text, or one for each plural category.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "language", "source"], name="overridden_once")]


class Sharing(models.Model):
    """The workers whom a member invites are also this project's."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="sharings")
    staff = models.ForeignKey(Staff, models.PROTECT, related_name="sharings")
    ended_at = models.DateTimeField(null=True, help_text="When they left. Those invited until then stay the project's.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "staff"], name="shared_once")]


class AuditEvent(models.Model):
    """One write by staff. A missing actor is the operator, at the shell."""

    actor = models.ForeignKey(Staff, models.PROTECT, null=True)
    project = models.ForeignKey(Project, models.PROTECT, null=True)
    action = models.CharField(max_length=60)
    detail = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)


def audit(actor: Staff | None, action: str, project: Project | None = None, /, **detail: object) -> None:
    AuditEvent.objects.create(actor=actor, action=action, project=project, detail=detail)

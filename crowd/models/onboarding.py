"""What a worker goes through before their first item: consent, a declaration, and onboarding."""

from typing import Any

from django.db import models

from crowd.models.workers import MAX_NAME_LENGTH, Worker
from projects.models import Project, Staff

CHECK_ATTEMPTS = 2
MAX_CONSENT_LENGTH = 50_000

# One example or one question of an onboarding.
OnboardingEntry = dict[str, Any]


class ConsentText(models.Model):
    """One version of a project's consent text. Versions are only added; the highest is the one to agree to."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="consent_texts")
    version = models.PositiveIntegerField()
    text = models.TextField(max_length=MAX_CONSENT_LENGTH)
    created_by = models.ForeignKey(Staff, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_consent_text_a_version")]


class Consent(models.Model):
    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="consents")
    text = models.ForeignKey(ConsentText, models.PROTECT, related_name="consents")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "text"], name="consented_once")]


class Declaration(models.Model):
    """A worker's statement that they will use no AI tool in a batch."""

    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False, related_name="declarations")
    batch = models.ForeignKey("crowd.Batch", models.CASCADE, related_name="declarations")
    text = models.TextField(help_text="The words that they were shown, in their language.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "batch"], name="declared_once")]


class Onboarding(models.Model):
    """Examples and a comprehension check. Batches can share one, so that a worker passes it once."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="onboardings")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    examples = models.JSONField(default=list, blank=True)
    questions = models.JSONField(default=list, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class OnboardingResult(models.Model):
    worker = models.ForeignKey(Worker, models.PROTECT, db_index=False)
    onboarding = models.ForeignKey(Onboarding, models.PROTECT, related_name="results")
    attempts = models.PositiveSmallIntegerField(default=0)
    passed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["worker", "onboarding"], name="one_result_an_onboarding")]

    @property
    def attempts_left(self) -> int:
        return 0 if self.passed else max(CHECK_ATTEMPTS - self.attempts, 0)

    @property
    def outcome(self) -> str:
        if self.passed:
            return "passed"
        return "trying" if self.attempts_left else "failed"

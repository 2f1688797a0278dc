"""The readings and scores behind workers' suspicion, and the pause rule."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from crowd.models.answers import Answer
from crowd.models.workers import Participant, Worker
from crowd.quality.signal_parameters import ENOUGH_ANSWERS, HIGH_SUSPICION, MIN_PAUSE_THRESHOLD, SCORING_WINDOW
from projects.models import Project


class Reading(models.Model):
    """The results of the quality checks on one answer. Speed and filter hits are judged later, as their norms
    change.
    """

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True)
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    worker = models.ForeignKey(Worker, models.CASCADE, db_index=False, related_name="+")
    marks = models.JSONField(help_text="For each check that applied to the answer, whether it was met.")
    copied_from = models.BigIntegerField(null=True, help_text="The worker who wrote the same text earlier.")
    phrase = models.BigIntegerField(null=True, help_text="A hash of its text, kept only for the first few writers.")

    class Meta:
        indexes = [
            models.Index(fields=["worker", "project", "answer"], name="readings_by_worker"),
            models.Index(fields=["phrase"], condition=Q(phrase__isnull=False), name="readings_by_phrase"),
        ]


class Relevance(models.Model):
    """How well an answer fits what it answers, by a model that did not train on it."""

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True)
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    score = models.FloatField(help_text="The share of other prompts' answers that fit its prompt worse.")

    class Meta:
        indexes = [models.Index(fields=["project", "score"], name="relevance_by_score")]


class Crosscheck(models.Model):
    """How a judgment compares with the known answer or with the others' judgments. Null means unknown."""

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True, related_name="+")
    missed = models.BooleanField(null=True)
    disagreed = models.BooleanField(null=True)


class Scorecard(models.Model):
    """The bookkeeping behind a participant's suspicion."""

    participant = models.OneToOneField(Participant, models.CASCADE, primary_key=True)
    stale = models.BooleanField(default=False)
    scored_at = models.DateTimeField(null=True)
    answers = models.PositiveIntegerField(default=0, help_text="How many the suspicion rests on.")
    last_answer = models.BigIntegerField(default=0)
    has_hits = models.BooleanField(default=False, help_text="A change of filter rules could lower their suspicion.")
    habits = models.JSONField(default=dict, help_text="Their pace and rates by task kind, for the crowd's norms.")

    cleared_through = models.BigIntegerField(default=0, help_text="Their last answer when an admin resumed them.")
    rule_answers = models.PositiveIntegerField(default=0, help_text="Those since then: all that the pause rule sees.")
    rule_suspicion = models.FloatField(default=0)

    class Meta:
        indexes = [models.Index(fields=["participant"], condition=Q(stale=True), name="stale_scorecards")]


class Watch(models.Model):
    """How far the refresh of a project's ranking has read its answers."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    read_through = models.BigIntegerField(default=0, help_text="No answer up to this one is unread.")
    rules_version = models.PositiveIntegerField(default=0)
    norms = models.JSONField(default=dict)
    turn = models.BigIntegerField(default=0, help_text="Rises with each write, so that overtaken work is dropped.")


class PauseRule(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    enabled = models.BooleanField(default=False)
    threshold = models.FloatField(
        default=HIGH_SUSPICION,
        validators=[MinValueValidator(MIN_PAUSE_THRESHOLD), MaxValueValidator(1)],
        help_text=f"Pause a worker whose suspicion is at least this, from {MIN_PAUSE_THRESHOLD} to 1.",
    )
    least_answers = models.PositiveSmallIntegerField(
        default=ENOUGH_ANSWERS,
        validators=[MinValueValidator(ENOUGH_ANSWERS), MaxValueValidator(SCORING_WINDOW)],
        help_text=f"And who has given at least this many answers, from {ENOUGH_ANSWERS} to {SCORING_WINDOW}.",
    )

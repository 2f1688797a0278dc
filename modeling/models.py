from django.db import models

from jobs.models import Job
from releases.models import Release

RECIPES = {"paper": "The paper's dual encoder, on the utterance"}
METRICS = {"r10_at_1": "R10@1", "r10_at_2": "R10@2", "r10_at_5": "R10@5", "r2_at_1": "R2@1"}


class Run(models.Model):
    """A training job on a release."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="runs")
    task = models.CharField(max_length=30)
    recipe = models.CharField(max_length=30)
    settings = models.JSONField(help_text="As given, with the defaults filled in.")
    job = models.OneToOneField(Job, models.PROTECT)
    curves = models.JSONField(default=list, help_text="An entry an epoch: `epoch`, `train_loss`, `validation`.")
    metrics = models.JSONField(null=True, help_text="On the test split, as fractions.")
    details = models.JSONField(default=dict, help_text="Device, best epoch, versions and warnings.")
    files = models.JSONField(default=dict, help_text="The storage name of each of its files.")
    created_at = models.DateTimeField(auto_now_add=True)

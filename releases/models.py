from django.db import models

from crowd.models import Answer, Erasure, RuleSet
from jobs.models import Job
from projects.models import Project, Staff

SPLITS = ("train", "validation", "test")
MANIFEST = "manifest.json"
MEDIA_INDEX = "media.jsonl"
LEFT_OUT = "left_out.jsonl"
# Why a row is left out when the splits share no worker.
WORKER_ELSEWHERE = "worker_in_another_split"
# The key under which the stub of a row says why the row went.
GONE = "gone"


class SplitBy(models.TextChoices):
    FLOW = "flow", "A flow’s dialogs stay together"
    DIALOG = "dialog", "Each dialog at random, as in the SIMMC-VR paper"


class Release(models.Model):
    """A dataset that can be read once it has a manifest. Only an erasure ever changes its files."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="releases")
    name = models.CharField(max_length=200)
    seed = models.PositiveIntegerField(default=0, help_text="Fixes the splits and the negatives.")
    ratios = models.JSONField(help_text="Train, validation, test.")
    dialog_ratios = models.JSONField(null=True, blank=True, help_text="The same, for dialogs.")
    split_by = models.CharField(max_length=10, choices=SplitBy, default=SplitBy.FLOW, help_text="For dialogs.")
    held_out = models.JSONField(
        null=True, blank=True, help_text="By task, the least rows in each of validation and test."
    )
    worker_disjoint = models.BooleanField(
        default=False, help_text="No two splits share a writer of responses or paraphrases."
    )
    group_near_duplicates = models.BooleanField(
        default=True, help_text="Resized, recompressed and mirrored copies of a picture share its split."
    )
    parent = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="children",
        help_text="Its images and flows keep their splits.",
    )
    reissue_of = models.OneToOneField(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="successor",
        help_text="The release from whose files it was made, without what was erased or withdrawn.",
    )
    licence = models.CharField(max_length=200, blank=True, help_text="An identifier such as cc-by-4.0, or a name.")
    rule_set = models.ForeignKey(RuleSet, models.PROTECT)
    job = models.OneToOneField(Job, models.PROTECT)
    manifest = models.JSONField(null=True)
    files = models.JSONField(default=dict, help_text="The storage name of each of its files.")
    contributors = models.JSONField(
        null=True, help_text="By worker's id, how many rows hold their work. It is in none of the files."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.name} (#{self.pk})"

    @property
    def is_frozen(self) -> bool:
        return self.manifest is not None


class Output(models.Model):
    """An export of a release, or a report on it. It is offered only once it is whole."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="outputs")
    kind = models.CharField(max_length=20)
    options = models.JSONField(default=dict)
    job = models.OneToOneField(Job, models.PROTECT)
    result = models.JSONField(null=True)
    files = models.JSONField(default=dict, help_text="By name: its `stored` name, `sha256` and `bytes`.")
    created_at = models.DateTimeField(auto_now_add=True)


class ErasureCheck(models.Model):
    """Whether an erasure found its material in a release. A release in which it did is held for good."""

    release = models.ForeignKey(Release, models.CASCADE, db_index=False, related_name="erasure_checks")
    erasure = models.ForeignKey(Erasure, models.CASCADE, related_name="release_checks")
    found = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["release", "erasure"], name="checked_once")]


class Keeping(models.Model):
    """An admin's decision that a release stays in use, although some of its workers have withdrawn."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="keepings")
    workers = models.JSONField(help_text="The ids of those whose withdrawal it covers.")
    clause = models.TextField(help_text="The clause of the consent text that allows it.")
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class PictureSketch(models.Model):
    """A stored picture in miniature, by which near-duplicates are found. It can always be made again from the file."""

    sha256 = models.CharField(max_length=64, primary_key=True, help_text="Of the stored file.")
    cells = models.TextField(help_text="16×16 RGB cells, in Base64.")


class NamingAnswer(models.Model):
    """An answer that names a worker who has since been erased. No release takes it, unless it is cleared."""

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True, related_name="+")


class ClearedAnswer(models.Model):
    """An answer that seemed to name a worker, and in which an admin found that it does not."""

    answer = models.OneToOneField(Answer, models.CASCADE, primary_key=True, related_name="+")
    cleared_at = models.DateTimeField(help_text="A later correction ends the clearance.")


def split_file(task: str, split: str) -> str:
    return f"{task}/{split}.jsonl"

from django.db import models

from crowd.models import Answer, Item
from projects.models import Project

MAX_PATH_LENGTH = 500


class Picture(models.Model):
    """An image path of a project. Without a file, what refers to it is text-only."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="pictures")
    path = models.CharField(max_length=MAX_PATH_LENGTH, help_text="As imported.")
    storage_name = models.CharField(max_length=200, blank=True)
    sha256 = models.CharField(max_length=64, blank=True, help_text="Of the stored file.")
    source_sha256 = models.CharField(max_length=64, blank=True, help_text="Of the file as uploaded.")
    content_hash = models.CharField(max_length=64, blank=True, help_text="Of its upright pixels.")
    width = models.PositiveIntegerField(null=True)
    height = models.PositiveIntegerField(null=True)
    # Points in pixels refer to the upright picture as it was uploaded, which may have been larger.
    source_width = models.PositiveIntegerField(null=True)
    source_height = models.PositiveIntegerField(null=True)
    erased = models.BooleanField(default=False, db_default=False, help_text="Its file and its path are gone for good.")
    set_aside = models.BooleanField(
        default=False, db_default=False, help_text="Its import was undone, and it is kept under another path."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "path"], name="one_picture_a_path")]


class Photo(models.Model):
    """A picture on which workers are to mark someone: the item of the gaze task."""

    item = models.OneToOneField(Item, models.PROTECT, primary_key=True)
    picture = models.OneToOneField(Picture, models.PROTECT)


class Speaker(models.Model):
    """A marked person: the item of the utterance task. Points are fractions of the upright picture."""

    item = models.OneToOneField(Item, models.PROTECT, primary_key=True)
    picture = models.ForeignKey(Picture, models.PROTECT, related_name="speakers")
    source_ids = models.JSONField(default=list, help_text="Its ids in the annotation file, to which vfd.tsv refers.")
    # Empty while only vfd.tsv has named the person.
    eye_x = models.FloatField(null=True)
    eye_y = models.FloatField(null=True)
    # Also empty when they look at something outside the picture.
    gaze_x = models.FloatField(null=True)
    gaze_y = models.FloatField(null=True)
    needs_no_marks = models.BooleanField(
        default=False, db_default=False, help_text="While it has no points, it stands for its picture as a whole."
    )
    # Empty for an imported speaker.
    photo = models.ForeignKey(Photo, models.PROTECT, null=True, related_name="speakers")
    marks = models.ManyToManyField(Answer, related_name="+", help_text="The gaze answers that its points come from.")


def point(x: float | None, y: float | None) -> list[float] | None:
    return None if x is None or y is None else [x, y]

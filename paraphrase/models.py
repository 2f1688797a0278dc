import json
from typing import Any

from django.db import models

from crowd.models import Answer, Item
from crowd.models.imports import note_stored_file
from projects.content_store import read_stored, store_by_hash
from projects.models import Project

KIND = "paraphrase"
# Names among a dialog's files.
VIDEO, BOXES, POSES, SHOP, PRODUCTS, MAP, CAPTIONS = "video", "boxes", "poses", "shop", "products", "map", "captions"
# Beginnings of names. A still that is no drawing is also listed as a photo.
STILL, PHOTO, MODEL, SCENE = "still-", "photo-", "model:", "scene:"


class Pictures(models.TextChoices):
    NONE = "", "None"
    VIDEO = "video", "Video"
    STILLS = "stills", "Stills"
    DRAWN = "drawn", "Labelled boxes"


class Dialog(models.Model):
    """What a paraphrase item shows. Its text and labels are fixed once a worker has been given it."""

    item = models.OneToOneField(Item, models.PROTECT, primary_key=True, related_name="dialog")
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="dialogs")
    name = models.CharField(max_length=200, help_text="Its id in the file that it came from.")
    domain = models.CharField(max_length=200, blank=True)
    flow = models.CharField(max_length=200)
    opening = models.TextField()
    turn_count = models.PositiveIntegerField()
    # Text, because PostgreSQL would reorder the keys of JSON, and slots are exported as they came.
    record_json = models.TextField(help_text="In the dialog shape, without `media`, `shop` and `products`.")
    digest = models.CharField(max_length=64, help_text="Of the turns' templates and labels.")
    simmc_header = models.JSONField(null=True)

    products = models.JSONField(default=dict, help_text="Those of the objects that it mentions, by id.")
    files = models.JSONField(default=dict, help_text="Storage names, by the name of each file.")
    pictures = models.CharField(max_length=10, choices=Pictures, blank=True)
    fps = models.FloatField(null=True)
    frame_count = models.PositiveIntegerField(default=0)
    awaits_scene = models.BooleanField(default=False, help_text="Its video or boxes are still to be rendered.")
    scene_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_dialog_a_name")]

    @property
    def record(self) -> dict[str, Any]:
        return dict(json.loads(self.record_json))

    @property
    def has_media(self) -> bool:
        return bool(media_in(self.files))

    @property
    def stills(self) -> list[str]:
        if self.pictures not in (Pictures.STILLS, Pictures.DRAWN):
            return []
        return [self.files[f"{STILL}{number}"] for number in range(self.frame_count)]


class Paraphrase(models.Model):
    """What is worked out from an answer."""

    answer = models.OneToOneField(Answer, models.PROTECT, primary_key=True, related_name="paraphrase")
    distance = models.FloatField(help_text="From the templates, as a mean over the turns: 0 is the same words.")
    barely_changed = models.PositiveIntegerField(help_text="How many turns are.")
    speech_asked = models.BooleanField(default=False)
    speech = models.JSONField(null=True, help_text="Its `timing`, `voices`, `fps`, `files`, and the `turns`' frames.")
    speech_error = models.TextField(blank=True)


def media_in(files: dict[str, str]) -> set[str]:
    """Return the storage names of the video or stills among a dialog's files, without those drawn from its boxes."""
    return {stored for name, stored in files.items() if name == VIDEO or name.startswith(PHOTO)}


def store_file(project_id: int, data: bytes, suffix: str) -> str:
    return note_stored_file(store_by_hash(f"dialogs/{project_id}", data, suffix))


def all_products(dialog: Dialog) -> dict[str, dict[str, Any]]:
    """Return the products of all of a dialog's objects, mentioned or not."""
    return dict(json.loads(read_stored(dialog.files[PRODUCTS]))) if PRODUCTS in dialog.files else {}

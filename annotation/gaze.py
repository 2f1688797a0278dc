"""The gaze task: marking a person's eyes, and what they look at, on a lab's own photograph."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from annotation.merging import merge_marks
from annotation.models import Photo, Speaker, point
from crowd.kinds import AnswerData, numbered_instructions
from crowd.merging import Merger, MergingKind, Poll
from crowd.models import Answer
from crowd.review.usable import USABILITY_COLUMNS, why_unusable


def _fault_in(given: object, when_missing: str) -> str | None:
    if given is None:
        return when_missing
    parts = given if isinstance(given, list) else []
    # Types are compared exactly, because isinstance takes true and false for numbers.
    if len(parts) != 2 or not all(type(part) in (int, float) and 0 <= part <= 1 for part in parts):
        return _("Give [x, y] as fractions of the picture’s width and height, each from 0 to 1.")
    return None


class GazeKind(MergingKind):
    name = "gaze"
    label = "Gaze"
    fields = {}
    other_fields = ("eye", "gaze")
    optional_fields = ("outside",)
    default_answers_per_item = 3
    template = "annotation/gaze.html"
    script = "annotation/gaze.js"
    stylesheet = "annotation/gaze.css"
    thumbnail_template = "annotation/gaze_thumbnail.html"
    picture_path = "photo__picture"
    name_path = "photo__picture__path"

    def default_instructions(self) -> str:
        opening = _(
            "Mark one person in the picture. First put the red dot between their eyes. Then put the yellow square on "
            "the middle of the thing or the face that they are looking at."
        )
        notes = [
            _(
                "If there are several people, choose the one whose head is largest in the picture. If two look the "
                "same size, choose the one further to the left."
            ),
            _("If you cannot see their eyes, as from behind, mark where the eyes would be."),
            _("If they look at the camera, or at something beyond the edge of the picture, choose “Looks outside”."),
            _("If there is no person, or you cannot make anyone out, press “Flag” instead of guessing."),
        ]
        return numbered_instructions(opening, notes)

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        return Q()

    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        photos = Photo.objects.filter(pk__in=item_ids)
        return {
            item_id: {"has_media": width is not None, "image": path, "width": width, "height": height}
            for item_id, path, width, height in photos.values_list(
                "pk", "picture__path", "picture__width", "picture__height"
            )
        }

    def present_to_staff(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        """Present each photograph with every worker's `marks`, and the `speakers` that they were merged into."""
        shown = {pk: {**one, "marks": [], "speakers": []} for pk, one in self.present(item_ids, {}).items()}
        marks = Answer.objects.filter(item__in=item_ids).values_list("pk", "item", "data", *USABILITY_COLUMNS)
        for answer_id, item_id, data, *usability in sorted(marks):
            points = {name: data[name] for name in self.other_fields}
            shown[item_id]["marks"].append({"answer": answer_id, **points, "left_out": why_unusable(usability)})
        for one in Speaker.objects.filter(photo__in=item_ids, item__withdrawn=False).order_by("pk"):
            merged = {"item": one.pk, "eye": point(one.eye_x, one.eye_y), "gaze": point(one.gaze_x, one.gaze_y)}
            shown[one.photo_id or 0]["speakers"].append(merged)
        return shown

    def media(self, item_id: int) -> str | None:
        return Photo.objects.values_list("picture__storage_name", flat=True).get(pk=item_id) or None

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        eye, gaze = answer.get("eye"), answer.get("gaze")
        faults = {"eye": _fault_in(eye, _("Please mark the person’s eyes."))}
        # A missing point is more likely a slip, so looking out of the picture has to be said.
        if gaze is not None or answer.get("outside") is not True:
            faults["gaze"] = _fault_in(gaze, _("Please mark what they are looking at, or choose “Looks outside”."))
        if reasons := {field: [fault] for field, fault in faults.items() if fault}:
            raise ValidationError(reasons)
        return {"eye": eye, "gaze": gaze}

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {}

    def merge(self, project_id: int, polls: Sequence[Poll]) -> Merger:
        return merge_marks(project_id, polls)

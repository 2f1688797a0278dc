"""The utterance and response tasks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from annotation import instructions
from annotation.models import Speaker, point
from annotation.releasing.rows import selection_rows
from crowd import sql
from crowd.kinds import AnswerData, Option, ReleaseRow, RuleAgainst, TaskKind
from crowd.models import Answer
from formats.text import comparison_key, is_no_response, is_storable, normalise
from projects.models import Project

MAX_TEXT_LENGTH = 2000

SHOW_GAZE_LINE = Option("show_gaze_line", "Show the line to what the speaker looks at", True)


def _fault_in(text: object, when_empty: str) -> str | None:
    if not isinstance(text, str) or not normalise(text):
        return when_empty
    if len(text) > MAX_TEXT_LENGTH:
        return _("Please keep it within %(limit)d characters.") % {"limit": MAX_TEXT_LENGTH}
    if not is_storable(text):
        return _("The text holds a broken character. Please type it again.")
    return None


class MarkedPictureKind(TaskKind):
    """A task that shows a picture with its speaker marked."""

    script = "annotation/task.js"
    stylesheet = "annotation/task.css"
    thumbnail_template = "annotation/thumbnail.html"
    ineligible_because = "they have no picture or no marks. Import their gaze table again, with the images"
    # The way from an item of the kind to its speaker, for the ORM and in SQL, and the SQL for its utterance.
    speaker_path: ClassVar[str]
    speaker_join: ClassVar[str]
    utterance_column: ClassVar[str]

    def has_marked_picture(self) -> Q:
        return Q(
            **{f"{self.speaker_path}__picture__width__isnull": False, f"{self.speaker_path}__eye_x__isnull": False}
        )

    def _scenes(self, item_ids: Sequence[int]) -> list[tuple[Any, ...]]:
        ids = {f"id{index}": item_id for index, item_id in enumerate(item_ids)}
        return sql.fetch_all(
            f"""
            SELECT i.id, p.storage_name, p.path, p.width, p.height, s.eye_x, s.eye_y, s.gaze_x, s.gaze_y,
                {self.utterance_column}
            FROM crowd_item i {self.speaker_join} JOIN annotation_picture p ON p.id = s.picture_id
            WHERE i.id IN ({", ".join(f"%({name})s" for name in ids) or "NULL"})
            """,
            **ids,
        )

    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        shown = {}
        for item_id, stored, path, width, height, eye_x, eye_y, gaze_x, gaze_y, said in self._scenes(item_ids):
            shown[item_id] = {
                "has_media": bool(stored),
                "image": path,
                "width": width,
                "height": height,
                "eye": point(eye_x, eye_y),
                # Withheld, not merely hidden by the page.
                "gaze": point(gaze_x, gaze_y) if options[SHOW_GAZE_LINE.name] else None,
                **({"utterance": json.loads(said)["text"]} if said else {}),
            }
        return shown

    def media(self, item_id: int) -> str | None:
        return self._scenes([item_id])[0][1] or None


class UtteranceKind(MarkedPictureKind):
    name = "utterance"
    label = "Utterance"
    fields = {"text": "Utterance"}
    default_answers_per_item = 1
    options = (SHOW_GAZE_LINE,)
    source_kind = "gaze"
    template = "annotation/utterance.html"
    speaker_path = "speaker"
    speaker_join = "JOIN annotation_speaker s ON s.item_id = i.id"
    utterance_column = "NULL"

    def default_instructions(self) -> str:
        return instructions.for_utterances()

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        return self.has_marked_picture()

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        if fault := _fault_in(answer.get("text"), _("Please write what this person is saying.")):
            raise ValidationError({"text": [fault]})
        return {"text": answer["text"]}

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {"text": data["text"]}

    def merged_from(self, item_id: int) -> Sequence[int]:
        photos = Speaker.objects.filter(pk=item_id).values("photo")
        return list(Answer.objects.filter(item__in=photos).values_list("pk", flat=True))

    def unrepeatable(self, data: AnswerData) -> tuple[str, str]:
        return "text", comparison_key(data["text"])


class ResponseKind(MarkedPictureKind):
    name = "response"
    label = "Response"
    fields = {"verbal": "Verbal response", "non_verbal": "Non-verbal response"}
    default_answers_per_item = 5
    options = (SHOW_GAZE_LINE, Option("require_picture", "Leave out utterances that have no picture", False))
    source_kind = UtteranceKind.name
    template = "annotation/response.html"
    release_tasks = ("verbal", "non_verbal")
    speaker_path = "source__item__speaker"
    speaker_join = "JOIN crowd_answer u ON u.id = i.source_id JOIN annotation_speaker s ON s.item_id = u.item_id"
    utterance_column = "u.data"

    def default_instructions(self) -> str:
        return instructions.for_responses()

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        return self.has_marked_picture() if options["require_picture"] else Q()

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        # Null is the "No response" button. An empty box is more likely a slip, so it is refused.
        when_empty = _("Please write something, or choose “No response”.")
        typed = {field: answer.get(field, "") for field in self.fields}
        faults = {field: _fault_in(text, when_empty) for field, text in typed.items() if text is not None}
        if reasons := {field: [fault] for field, fault in faults.items() if fault}:
            raise ValidationError(reasons)
        return typed

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {field: data[field] for field in self.fields if not is_no_response(data[field])}

    def release_rows(self, project: Project, rule_against: RuleAgainst) -> Iterator[ReleaseRow]:
        return selection_rows(project, self.name, self.release_tasks, rule_against)

"""The utterance and response tasks: what their pages show, and how their answers are validated."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from annotation.models import Speaker, point
from annotation.releasing.rows import selection_rows
from crowd import sql
from crowd.kinds import AnswerData, Option, ReleaseRow, RuleAgainst, TaskKind, numbered_instructions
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

    def _fetch_speakers(self, item_ids: Sequence[int]) -> list[tuple[Any, ...]]:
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
        for item_id, stored, path, width, height, eye_x, eye_y, gaze_x, gaze_y, utterance in self._fetch_speakers(
            item_ids
        ):
            shown[item_id] = {
                "has_media": bool(stored),
                "image": path,
                "width": width,
                "height": height,
                "eye": point(eye_x, eye_y),
                # The point is withheld, not merely hidden by the page.
                "gaze": point(gaze_x, gaze_y) if options[SHOW_GAZE_LINE.name] else None,
                **({"utterance": json.loads(utterance)["text"]} if utterance else {}),
            }
        return shown

    def media(self, item_id: int) -> str | None:
        _item_id, storage_name, *_rest = self._fetch_speakers([item_id])[0]
        return storage_name or None


class UtteranceKind(MarkedPictureKind):
    name = "utterance"
    label = "Utterance"
    fields = {"text": "Utterance"}
    default_answers_per_item = 1
    options = (SHOW_GAZE_LINE,)
    source_kind = "gaze"
    template = "annotation/utterance.html"
    speaker_path = "speaker"
    picture_path = f"{speaker_path}__picture"
    name_path = f"{picture_path}__path"
    without_file = Q((f"{picture_path}__storage_name", ""))
    speaker_join = "JOIN annotation_speaker s ON s.item_id = i.id"
    utterance_column = "NULL"

    def default_instructions(self) -> str:
        opening = _(
            "The person marked with the red dot is talking to you. If there is a line, it leads to a yellow square on "
            "what they are looking at. Write what they are saying, in their own words."
        )
        notes = [
            _("Write a new line every time. A line that you have used before is not accepted."),
            _(
                "Write speech, not a description of the picture from outside: “Shall I carry that?”, not “A man is "
                "carrying a box.”"
            ),
            _(
                "Keep to what an ordinary person would say in that place. Leave out insults, prejudice, provocation "
                "and over-familiar talk. The speaker is not an extreme character, and the line need not be funny."
            ),
        ]
        return numbered_instructions(opening, notes)

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        return self.has_marked_picture()

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        if fault := _fault_in(answer.get("text"), _("Please write what this person is saying.")):
            raise ValidationError({"text": [fault]})
        return {"text": answer["text"]}

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {"text": data["text"]}

    def merged_from(self, item_ids: Collection[int]) -> Mapping[int, Sequence[int]]:
        marks: dict[int, list[int]] = {}
        for item_id, answer_id in Speaker.objects.filter(pk__in=item_ids).values_list("pk", "photo__item__answers"):
            if answer_id is not None:
                marks.setdefault(item_id, []).append(answer_id)
        return marks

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
    picture_path = f"{speaker_path}__picture"
    name_path = f"{picture_path}__path"
    without_file = Q((f"{picture_path}__storage_name", ""))
    speaker_join = "JOIN crowd_answer u ON u.id = i.source_id JOIN annotation_speaker s ON s.item_id = u.item_id"
    utterance_column = "u.data"

    def default_instructions(self) -> str:
        opening = _(
            "You are standing where the picture was taken. The person marked with the red dot says this line to you. A "
            "yellow square, if there is one, marks what they are looking at. Write what you would say, and what you "
            "would do."
        )
        notes = [
            _(
                "Wherever you can, use something that you see in the picture, so that nobody could guess your answer "
                "from the line alone."
            ),
            _("What you do is an action, not more speech: “Hold the door open”, not “Thank you.”"),
            _(
                "If it is more natural to say nothing, or to do nothing, choose “No response” or type x. That is a "
                "valid answer too."
            ),
        ]
        return numbered_instructions(opening, notes)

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

"""The utterance and response tasks: what their pages show, and how their answers are validated."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, ClassVar

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from annotation.histories import turns_so_far
from annotation.models import Photo, Speaker, point
from annotation.releasing.rows import selection_rows
from crowd import sql
from crowd.kinds import AnswerData, Option, ReleaseRow, RuleAgainst, TaskKind, numbered_instructions
from crowd.models import Batch, BatchState, Item, Slot
from crowd.questions import Label, Question, clean_values, questions_of
from formats.text import comparison_key, is_no_response
from projects.actions import lock_project
from projects.models import Project

SHOW_GAZE_LINE = Option("show_gaze_line", "Show the line to what the speaker looks at", True)
REQUIRE_MARKS = Option("require_marks", "Leave out pictures that have no gaze marks", False)

_PHOTOS_AT_ONCE = 1000


class Marks(Enum):
    """Which of a batch's pictures have a marked person."""

    ALL = auto()
    SOME = auto()
    NONE = auto()


def _opening(marks: Marks, marked: str, unmarked: str) -> str:
    """Return the first paragraph of a batch's instructions, given those for pictures with and without marks."""
    if marks != Marks.SOME:
        return marked if marks == Marks.ALL else unmarked
    where_marked = _("Where a picture has a red dot, it marks who speaks first, and a yellow square what they look at.")
    return f"{unmarked} {where_marked}"


def _awaits_no_marks(picture_path: str) -> Q:
    """Match what lies on a picture that has its file and no marked person, and that no gaze batch is to mark."""
    picture = OuterRef(picture_path)
    marked = Speaker.objects.filter(picture=picture, eye_x__isnull=False)
    in_gaze_batch = Slot.objects.filter(item__photo__picture=picture).exclude(batch__state=BatchState.CLOSED)
    removed = Photo.objects.filter(picture=picture, item__removed=True)
    return Q(~Exists(marked), ~Exists(in_gaze_batch), ~Exists(removed), (f"{picture_path}__width__isnull", False))


def _photos_without_speaker(project_id: int) -> QuerySet[Photo]:
    has_speaker = Exists(Speaker.objects.filter(picture=OuterRef("picture"), needs_no_marks=True))
    return Photo.objects.filter(~has_speaker, _awaits_no_marks("picture"), picture__project=project_id)


def _response_question(name: str, label: Label) -> Question:
    # An empty box is more likely a slip than a wish to say nothing, so it is refused.
    when_empty = gettext_lazy("Please write something, or choose “No response”.")
    return Question(name, "text", label, built_in=True, takes_no_response=True, when_empty=when_empty)


class MarkedPictureKind(TaskKind):
    """A task that shows a picture with its speaker marked."""

    script = "annotation/task.js"
    stylesheet = "annotation/task.css"
    thumbnail_template = "annotation/thumbnail.html"
    ineligible_because = "they have no picture or no marks. Import their gaze table again, with the images"
    # The way from an item of the kind to its speaker, for the ORM and in SQL, and the SQL for its utterance and depth.
    speaker_path: ClassVar[str]
    speaker_join: ClassVar[str]
    utterance_column: ClassVar[str]

    def has_marked_picture(self) -> Q:
        return Q(
            **{f"{self.speaker_path}__picture__width__isnull": False, f"{self.speaker_path}__eye_x__isnull": False}
        )

    def _marks_in(self, project_id: int, has_unmarked: bool) -> Marks:
        if not has_unmarked:
            return Marks.ALL
        has_marked = Speaker.objects.filter(picture__project=project_id, eye_x__isnull=False).exists()
        return Marks.SOME if has_marked else Marks.NONE

    def _fetch_speakers(self, item_ids: Sequence[int]) -> list[tuple[Any, ...]]:
        ids = {f"id{index}": item_id for index, item_id in enumerate(item_ids)}
        return sql.fetch_all(
            f"""
            SELECT i.id, p.storage_name, p.path, p.width, p.height, s.eye_x, s.eye_y, s.gaze_x, s.gaze_y,
                {self.utterance_column}, i.depth
            FROM crowd_item i {self.speaker_join} JOIN annotation_picture p ON p.id = s.picture_id
            WHERE i.id IN ({", ".join(f"%({name})s" for name in ids) or "NULL"})
            """,
            **ids,
        )

    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        shown, later = {}, []
        for row in self._fetch_speakers(item_ids):
            item_id, stored, path, width, height, eye_x, eye_y, gaze_x, gaze_y, utterance, depth = row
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
            if depth:
                later.append(item_id)
        for item_id, turns in turns_so_far(later).items():
            shown[item_id] |= {
                "utterance": turns[-1].said,
                "history": [turn.said for turn in turns[:-1]],
                "history_actions": [turn.done for turn in turns],
                # The marked person speaks first, and the two sides take turns.
                "side": "listener" if len(turns) % 2 else "speaker",
            }
        return shown

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        return clean_values(self.built_in_questions, answer)

    def media(self, item_id: int) -> str | None:
        _item_id, storage_name, *_rest = self._fetch_speakers([item_id])[0]
        return storage_name or None


class UtteranceKind(MarkedPictureKind):
    name = "utterance"
    label = "Utterance"
    fields = {"text": "Utterance"}
    built_in_questions = (
        Question(
            "text",
            "text",
            gettext_lazy("What is the person with the red dot saying?"),
            built_in=True,
            when_empty=gettext_lazy("Please write what this person is saying."),
        ),
    )
    default_answers_per_item = 1
    options = (SHOW_GAZE_LINE, REQUIRE_MARKS)
    ineligible_because = (
        "they have no picture or no marks, or their picture has been given to a gaze batch. Import their table again, "
        "with the images and any points"
    )
    source_kind = "gaze"
    template = "annotation/utterance.html"
    speaker_path = "speaker"
    picture_path = f"{speaker_path}__picture"
    name_path = f"{picture_path}__path"
    without_file = Q((f"{picture_path}__storage_name", ""))
    speaker_join = "JOIN annotation_speaker s ON s.item_id = i.id"
    utterance_column = "NULL"

    def default_instructions(self) -> str:
        return self._instructions(Marks.ALL)

    def instruction_variants(self) -> list[str]:
        return [self._instructions(marks) for marks in Marks]

    def instructions_for(self, batch: Batch) -> str:
        if not self._takes_unmarked(batch):
            return self.default_instructions()
        whole = Speaker.objects.filter(
            _awaits_no_marks("picture"), needs_no_marks=True, picture__project=batch.project_id
        )
        has_unmarked = whole.exists() or _photos_without_speaker(batch.project_id).exists()
        return self._instructions(self._marks_in(batch.project_id, has_unmarked))

    def _instructions(self, marks: Marks) -> str:
        marked = _(
            "The person marked with the red dot is talking to you. If there is a line, it leads to a yellow square on "
            "what they are looking at. Write what they are saying, in their own words."
        )
        unmarked = _(
            "You are standing where the picture was taken, and someone there is talking to you. They may be in the "
            "picture, or beside you. Write what they are saying, in their own words."
        )
        opening = _opening(marks, marked, unmarked)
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
        if options.get(REQUIRE_MARKS.name):
            return self.has_marked_picture()
        return self.has_marked_picture() | Q(_awaits_no_marks(self.picture_path), speaker__needs_no_marks=True)

    def _takes_unmarked(self, batch: Batch) -> bool:
        return not batch.follows_id and not batch.options.get(REQUIRE_MARKS.name)

    def count_unmade_items(self, batch: Batch) -> int:
        return _photos_without_speaker(batch.project_id).count() if self._takes_unmarked(batch) else 0

    def make_items(self, batch: Batch) -> None:
        """Give each photograph that nobody is to mark a speaker, who stands for the whole picture."""
        if not self._takes_unmarked(batch):
            return
        waiting = _photos_without_speaker(batch.project_id).order_by("picture").values_list("picture", flat=True)
        last_id = 0
        while found := list(waiting.filter(picture__gt=last_id)[:_PHOTOS_AT_ONCE]):
            with transaction.atomic():
                lock_project(batch.project_id)
                speakers = [
                    Speaker(item=Item(project_id=batch.project_id, kind=self.name), picture_id=one, needs_no_marks=True)
                    for one in waiting.filter(picture__in=found)
                ]
                Item.objects.bulk_create(speaker.item for speaker in speakers)
                Speaker.objects.bulk_create(speakers)
            last_id = found[-1]

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {} if data.get("text") is None else {"text": data["text"]}

    def can_be_continued(self, data: AnswerData) -> bool:
        return data.get("text") is not None

    def merged_from(self, item_ids: Collection[int]) -> Mapping[int, Sequence[int]]:
        marks: dict[int, list[int]] = {}
        for item_id, answer_id in Speaker.objects.filter(pk__in=item_ids).values_list("pk", "photo__item__answers"):
            if answer_id is not None:
                marks.setdefault(item_id, []).append(answer_id)
        return marks

    def unrepeatable(self, data: AnswerData) -> tuple[str, str] | None:
        return None if data.get("text") is None else ("text", comparison_key(data["text"]))


class ResponseKind(MarkedPictureKind):
    name = "response"
    label = "Response"
    fields = {"verbal": "Verbal response", "non_verbal": "Non-verbal response"}
    built_in_questions = (
        _response_question("verbal", gettext_lazy("What would you say?")),
        _response_question("non_verbal", gettext_lazy("What would you do?")),
    )
    default_answers_per_item = 5
    options = (SHOW_GAZE_LINE, Option("require_picture", "Leave out utterances that have no picture", False))
    source_kind = UtteranceKind.name
    has_turns = True
    template = "annotation/response.html"
    release_tasks = ("verbal", "non_verbal")
    speaker_path = "root__item__speaker"
    picture_path = f"{speaker_path}__picture"
    name_path = f"{picture_path}__path"
    without_file = Q((f"{picture_path}__storage_name", ""))
    speaker_join = "JOIN crowd_answer u ON u.id = i.root_id JOIN annotation_speaker s ON s.item_id = u.item_id"
    utterance_column = "u.data"

    def default_instructions(self) -> str:
        return self._instructions(Marks.ALL, self.fields)

    def instruction_variants(self) -> list[str]:
        return [
            write(marks, asked)
            for write in (self._instructions, self._dialogue_instructions)
            for marks in Marks
            for asked in (["verbal", "non_verbal"], ["verbal"], ["non_verbal"], [])
        ]

    def instructions_for(self, batch: Batch) -> str:
        has_unmarked = Speaker.objects.filter(
            picture__project=batch.project_id, needs_no_marks=True, eye_x=None
        ).exists()
        marks = self._marks_in(batch.project_id, has_unmarked)
        asked = [question.name for question in questions_of(batch) if question.built_in]
        return self._dialogue_instructions(marks, asked) if batch.has_history else self._instructions(marks, asked)

    def _instructions(self, marks: Marks, asked: Collection[str]) -> str:
        marked = _(
            "You are standing where the picture was taken. The person marked with the red dot says this line to you. A "
            "yellow square, if there is one, marks what they are looking at. %(task)s"
        )
        unmarked = _(
            "Someone says this line to you. If there is a picture, you are standing where it was taken. %(task)s"
        )
        task = {"task": self._task(asked, both=_("Write what you would say, and what you would do."))}
        return numbered_instructions(_opening(marks, marked % task, unmarked % task), self._notes(asked))

    def _dialogue_instructions(self, marks: Marks, asked: Collection[str]) -> str:
        marked = _(
            "Two people are talking. One is marked with a red dot, and the other stands where the picture was taken. "
            "The page shows what they have said so far, and which of them you speak for. %(task)s"
        )
        unmarked = _(
            "Two people are talking. If there is a picture, it shows where they are. The page shows what they have "
            "said so far, and which of them you speak for. %(task)s"
        )
        task = {"task": self._task(asked, both=_("Write what you would say next, and what you would do."))}
        return numbered_instructions(_opening(marks, marked % task, unmarked % task), self._notes(asked))

    def _task(self, asked: Collection[str], both: str) -> str:
        """Return the sentence that says what to write, given the built-in questions that the batch keeps."""
        if "verbal" in asked:
            return both if "non_verbal" in asked else _("Write what you would say.")
        return _("Write what you would do.") if asked else _("Answer the questions about it.")

    def _notes(self, asked: Collection[str]) -> list[str]:
        if not asked:
            return []
        use_the_picture = _(
            "Wherever you can, use something that you see in the picture, so that nobody could guess your answer from "
            "the line alone."
        )
        may_decline = _(
            "If it is more natural to say nothing, or to do nothing, choose “No response” or type x. That is a valid "
            "answer too."
        )
        if "non_verbal" not in asked:
            return [use_the_picture, may_decline]
        is_an_action = _("What you do is an action, not more speech: “Hold the door open”, not “Thank you.”")
        return [use_the_picture, is_an_action, may_decline]

    def can_be_continued(self, data: AnswerData) -> bool:
        return not is_no_response(data.get("verbal"))

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        if not options["require_picture"]:
            return Q()
        whole = {f"{self.speaker_path}__needs_no_marks": True, f"{self.picture_path}__width__isnull": False}
        return self.has_marked_picture() | Q(**whole)

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {field: data[field] for field in self.fields if not is_no_response(data.get(field))}

    def release_rows(self, project: Project, rule_against: RuleAgainst) -> Iterator[ReleaseRow]:
        return selection_rows(project, self.name, self.release_tasks, rule_against)

"""The judgment task: how a batch takes its items, who may judge each, and what a judge is shown and may answer."""

import hashlib
import pickle
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from itertools import islice
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from crowd.batches.selection import Selection
from crowd.kinds import AnswerData, Commit, JudgingKind, Option, Prepared, numbered_instructions
from crowd.models import LIVE_STATES, Answer, Batch, BatchItem, Item
from crowd.privacy.erasure import count_erasures
from crowd.work.leases import TakenDown
from crowd.work.worker_status import WorkerStatus
from formats.json_values import is_integer
from jobs.context import JobFailed, Progress, no_progress
from jobs.files import chunked
from judgment import consensus, gold, votes
from judgment.items import NewItem, add_items, in_secret_order, key_hash, new_row, update_items_showing
from judgment.models import CHOICE, KIND, TIE, JudgedItem, Mode, Role, ShownAnswer
from judgment.records import system_names
from judgment.settings import JUDGED_KINDS, describe_judge, judge_in_copy, settle_settings, source_of
from judgment.sources import AnswerSource, Source
from paraphrase.models import STILL, VIDEO, Dialog, Pictures
from projects.errors import Conflict, invalid

SHOW_PICTURE = Option("show_picture", "Show the picture, or the dialog's scene", True)
SHOW_GAZE_LINE = Option("show_gaze_line", "Show the line to what the speaker looks at", True)

_AT_ONCE = 200
_PICTURE_KEYS = ("width", "height", "eye", "gaze")
_TEXT_COLUMNS = ("utterance", "history", "candidates", "candidate_actions")
_SOURCE_COLUMNS = ("candidate_ids", "systems", "right", "is_gold")

# These are scalar subqueries, for the reason that `SLOT_SUITS_WORKER` gives.
_WROTE_NONE_OF_IT = """
    AND (
        SELECT MAX(CASE WHEN (SELECT a.worker_id FROM crowd_answer a WHERE a.id = shown.answer_id) = %(worker)s THEN 1
            WHEN shown.role = 'judged' THEN (
                SELECT MAX((SELECT 1 FROM crowd_lease l WHERE l.item_id = later.id AND l.worker_id = %(worker)s))
                FROM (
                    SELECT i.id FROM crowd_item i WHERE i.source_id = shown.answer_id
                    UNION ALL SELECT t.item_id FROM crowd_earlierturn t WHERE t.answer_id = shown.answer_id
                ) AS later
            ) END)
        FROM judgment_shownanswer shown WHERE shown.judged_id = s.item_id
    ) IS NULL
"""
# An earlier turn gives a true response away in any mode. In `select`, having seen it as a candidate does so too,
# except where a batch asks twice about a response that two people gave.
_HAS_NOT_SEEN_THE_TRUTH = """
    AND (
        SELECT MAX(CASE WHEN p.judged_id <> own.item_id AND (p.is_history OR (own.mode = 'select' AND (
            SELECT 1 FROM judgment_judgeditem twin
            WHERE twin.item_id = p.judged_id AND twin.batch_id + 0 = own.batch_id AND twin.true_pair = own.true_pair
        ) IS NULL)) THEN (SELECT 1 FROM crowd_lease l WHERE l.item_id = p.judged_id AND l.worker_id = %(worker)s) END)
        FROM judgment_judgeditem own JOIN judgment_shownpair p ON p.pair = own.true_pair WHERE own.item_id = s.item_id
    ) IS NULL
"""


def _drawn(secret: UUID, *about: object) -> bytes:
    return hashlib.blake2b(repr(about).encode(), key=secret.bytes, digest_size=8).digest()


def workers_order(judged: JudgedItem, worker_id: int) -> list[int]:
    """Return the item's own place for each candidate, in the order in which this worker sees them."""
    return sorted(range(len(judged.candidates)), key=lambda place: _drawn(judged.secret, worker_id, place))


def _shown_items() -> QuerySet[JudgedItem]:
    """Select the items with all that `_present` reads."""
    return JudgedItem.objects.annotate(
        options=F("batch__options"),
        pictures=F("scene__dialog__pictures"),
        fps=F("scene__dialog__fps"),
        frames=F("scene__dialog__frame_count"),
    )


def _present(judged: Any, order: Sequence[int] | None = None) -> dict[str, Any]:
    """Return what a judge may know of an item. Whatever its batch hides is withheld here, and not by the page."""
    context, is_pictured = judged.context, judged.options[SHOW_PICTURE.name]
    candidates = judged.candidates if order is None else [judged.candidates[place] for place in order]
    shown = {
        "mode": judged.mode,
        # An erased item has no context left.
        "judged": context.get("judged", "response"),
        "utterance": context.get("utterance"),
        "history": context.get("history", []),
        "candidates": [candidate["text"] for candidate in candidates],
        "candidate_actions": [candidate["action"] for candidate in candidates],
    }
    if shown["judged"] == "turn":
        scene = {"id": judged.scene_id, "pictures": judged.pictures, "fps": judged.fps, "frames": judged.frames}
        scene |= {name: context.get(name) for name in ("span", "key_frame")}
        has_scene = bool(is_pictured and judged.pictures)
        return shown | {"speakers": context["speakers"], "has_media": has_scene, "scene": scene if has_scene else None}
    has_picture = bool(is_pictured and judged.storage_name)
    shown |= {name: context.get(name) if has_picture else None for name in _PICTURE_KEYS}
    if not judged.options[SHOW_GAZE_LINE.name]:
        shown["gaze"] = None
    turns = {"history_actions": context.get("history_actions", []), "side": context.get("side", "listener")}
    return shown | turns | {"has_media": has_picture}


def _room(batch: Batch, items: int | None = None) -> int | None:
    """Return how many more items the batch may take, if that is limited. Gold items and unasked ties take no room."""
    if not (limits := [limit for limit in (Selection(batch).limit, items) if limit is not None]):
        return None
    asked = BatchItem.objects.filter(batch=batch.pk or 0).count()
    return max(min(limits) - asked, 0)


def _take(source: Source, progress: Progress, commit: Commit, items: int | None) -> int:
    """Give a batch the items that it lacks from its source, and return how many of them workers are asked."""
    batch, added = source.batch, 0
    if (room := _room(batch, items)) == 0:
        return 0
    erasures = count_erasures(batch.project_id)
    with closing(sqlite3.connect("")) as staged:
        chosen = _stage(staged, source, room, progress)
        for done, some in enumerate(chunked(chosen, _AT_ONCE)):
            progress(done * _AT_ONCE / len(chosen), f"Added {added:,} items")
            rows = [staged.execute("SELECT item FROM staged WHERE rowid = ?", [row_id]).fetchone() for row_id in some]
            new = source.with_writers([pickle.loads(item) for (item,) in rows])
            with commit():
                source.require_usable()
                if count_erasures(batch.project_id) != erasures:
                    raise JobFailed("Something was erased from the project while the batch was opening. Open it again.")
                # Another opening, or the screening of new answers, may have used the room since.
                stored = add_items(batch, _within(new, source.mode, _room(batch, items)))
            added += sum(not row.is_identical for row in stored.values())
    return added


def _stage(staged: sqlite3.Connection, source: Source, room: int | None, progress: Progress) -> list[int]:
    """Keep the source's new items on the disk, and return the rows of those to take, in the order to offer them."""
    batch, seed = source.batch, Selection(source.batch).choice.seed
    staged.execute("CREATE TABLE staged (rank, is_asked, together, depth, item)")
    read = asked = 0
    for some in chunked(source.items(), _AT_ONCE):
        progress(0, f"Read {read:,} items")
        keys = [key_hash(one.key) for one in some]
        held = set(batch.judged_items.filter(key__in=keys).values_list("key", flat=True))
        for one in (one for one, key in zip(some, keys, strict=True) if key not in held):
            # A sample goes by the keys alone, so that the conditions of an experiment draw the same one.
            rank = read if seed is None else key_hash(f"{seed} {one.key}").bytes
            is_asked = not one.is_unasked_tie(source.mode)
            row = rank, is_asked, hash(one.group), one.depth, pickle.dumps(one)
            staged.execute("INSERT INTO staged VALUES (?, ?, ?, ?, ?)", row)
            read, asked = read + 1, asked + is_asked
        if seed is None and room is not None and asked >= room:
            break
    chosen = []
    for row_id, is_asked, *place in staged.execute("SELECT rowid, is_asked, together, depth FROM staged ORDER BY rank"):
        chosen.append((row_id, *place))
        if room is not None and not (room := room - is_asked):
            break
    return [row_id for row_id, *_place in in_secret_order(chosen, lambda row: row[1:])]


def _within(new: Sequence[NewItem], mode: str, room: int | None) -> list[NewItem]:
    asked = [one for one in new if not one.is_unasked_tie(mode)]
    return [*asked[:room], *(one for one in new if one.is_unasked_tie(mode))]


def _is_live(batch: Batch) -> bool:
    return bool(batch.judge.get("answers", {}).get("live"))


class JudgmentKind(JudgingKind):
    name = KIND
    label = "Judgment"
    fields = {}
    other_fields = (CHOICE,)
    item_columns = (*_TEXT_COLUMNS, *_SOURCE_COLUMNS)
    default_answers_per_item = 3
    options = (SHOW_PICTURE, SHOW_GAZE_LINE, consensus.STOP_EARLY)
    template = "judgment/task.html"
    script = "judgment/task.js"
    stylesheet = "judgment/task.css"
    thumbnail_template = "judgment/thumbnail.html"
    name_path = "judged__batch__name"
    slot_condition = _WROTE_NONE_OF_IT + _HAS_NOT_SEEN_THE_TRUTH

    def default_instructions(self) -> str:
        return self._instructions(Mode.RATE)

    def instruction_variants(self) -> list[str]:
        return [self._instructions(mode) for mode in Mode]

    def instructions_for(self, batch: Batch) -> str:
        return self._instructions(batch.judge["mode"]) if batch.judge else self.default_instructions()

    def _instructions(self, mode: str) -> str:
        opening = {
            Mode.RATE: _("Read what was said, and answer the questions about the highlighted line."),
            Mode.COMPARE: _("Read what was said, and choose the better response. If neither is better, choose a tie."),
            Mode.SELECT: _("Read what was said. One of the responses was really given to it. Choose that one."),
        }[Mode(mode)]
        notes = [
            _("If there is a picture, look at it first. A red dot marks the person who speaks first."),
            _("Go by your own judgment. Your pay does not depend on agreeing with anyone."),
        ]
        return numbered_instructions(opening, notes)

    def settle_settings(self, batch: Batch, settings: dict[str, Any]) -> None:
        settle_settings(batch, settings)
        consensus.require_room_to_stop(batch, settings)

    def describe_judge(self, batch: Batch) -> str:
        return describe_judge(batch)

    def judge_in_copy(self, batch: Batch, copies: Mapping[int, int]) -> dict[str, Any] | None:
        return judge_in_copy(batch, copies)

    def require_source(self, batch: Batch) -> None:
        if source := source_of(batch):
            source.require_usable()

    def count_new(self, batch: Batch) -> int:
        source, room = source_of(batch), _room(batch)
        if source is None or room == 0:
            return 0
        return source.count_new() if room is None else min(source.count_new(), room)

    def why_empty(self, batch: Batch) -> str:
        if _is_live(batch):
            return ""
        if source_of(batch) is None:
            return "The release or a run that it judges has been deleted."
        if batch.judge["mode"] == Mode.COMPARE:
            return "Its source has no two different responses to one utterance, so there is nothing to compare."
        if "answers" in batch.judge:
            return "Its search finds no answer that has text and is in use. Widen it, name a status, or make it live."
        return "Its source has nothing to judge in this mode."

    def examples(self, batch: Batch, count: int) -> list[dict[str, Any]]:
        self.require_source(batch)
        source, shown = source_of(batch), []
        for number, new in enumerate(islice(source.items(), count) if source else ()):
            row: Any = new_row(batch, new)
            dialog = Dialog.objects.filter(pk=new.scene_id).defer("record_json").first() or Dialog()
            row.options, row.pictures, row.fps, row.frames = (
                batch.options,
                dialog.pictures,
                dialog.fps,
                dialog.frame_count,
            )
            # The first answer that a row shows is its opening utterance, whose item has the picture.
            openings = Answer.objects.filter(pk__in=list(new.shown)[:1]).values_list("item", flat=True)
            item, scene_id = _present(row), new.scene_id or openings.first()
            url = f"/api/v1/items/{scene_id}/media/" if item["has_media"] and scene_id else None
            shown.append({"id": -1 - number, **item, "has_media": bool(url), "media_url": url})
        return shown

    def take_items(self, batch: Batch, progress: Progress, commit: Commit, items: int | None) -> int:
        if (source := source_of(batch)) is None:
            return 0
        try:
            source.require_usable()
            return _take(source, progress, commit, items)
        except Conflict as refusal:
            raise JobFailed(refusal.message) from refusal
        except ValidationError as refusal:
            raise JobFailed(f"The batch's search no longer works. {refusal.messages[0]}") from refusal

    def take_late_arrivals(self, batch: Batch, commit: Commit, items: int | None) -> int:
        if not _is_live(batch) or _room(batch, items) == 0:
            return 0
        unjudged = list(AnswerSource(batch).unjudged().order_by("id").values_list("pk", flat=True))
        return sum(_take(AnswerSource(batch, some), no_progress, commit, items) for some in chunked(unjudged, 2000))

    def follow_answers(self, project_id: int, answers: Sequence[Answer]) -> None:
        consensus.note_answers(answers)
        if not (judged := [answer for answer in answers if answer.kind in JUDGED_KINDS]):
            return
        if not (batches := list(Batch.objects.filter(project=project_id, kind=KIND).order_by("id"))):
            return
        update_items_showing([answer.pk for answer in judged])
        for batch in (one for one in batches if one.state in LIVE_STATES and _is_live(one)):
            if among := [answer.pk for answer in judged if answer.kind == batch.judge["answers"]["kind"]]:
                # A search by a question that no batch asks any more finds nothing, and must not stop the screening.
                with suppress(ValidationError):
                    _take(AnswerSource(batch, among), no_progress, nullcontext, None)

    def first_answers(self, batch: Batch) -> int | None:
        return consensus.FIRST_JUDGMENTS if batch.options.get(consensus.STOP_EARLY.name) else None

    def spare_slots_added(self, batch: Batch, item_ids: Collection[int]) -> None:
        consensus.note_items(batch.pk, item_ids)

    def has_gold(self, batch_id: int) -> bool:
        return gold.gold_in_use(batch_id).exists()

    def gold_answers(self, batch: Batch, answers: int) -> int:
        return gold.most_gold_answers(batch, answers)

    def take_gold_slot(self, status: WorkerStatus, has_work: Callable[[], bool]) -> tuple[int, int] | None:
        return gold.take_gold_slot(status, has_work, self.slot_condition)

    def tally_judged(self, batch: Batch, good: object, written_in: int | None) -> Mapping[int, tuple[int, int]]:
        return votes.tally_judged(batch, good, written_in)

    def may_get_more(self, batch: Batch) -> bool:
        if consensus.may_ask_more(batch):
            return True
        return _is_live(batch) and _room(batch) != 0 and AnswerSource(batch).may_grow()

    def count_to_come(self, batch: Batch) -> int:
        return AnswerSource(batch).count_to_come() if _is_live(batch) else 0

    def writers_of(self, item_ids: Collection[int]) -> Iterable[tuple[int, int | None]]:
        return ShownAnswer.objects.filter(judged__in=item_ids).values_list("judged", "answer__worker")

    def items_showing(self, item_ids: Collection[int], answer_ids: Collection[int] = ()) -> QuerySet[Item]:
        shown = ShownAnswer.objects.exclude(role=Role.NEGATIVE).values("judged")
        beside = JudgedItem.objects.filter(scene__in=item_ids).values("pk")
        found = beside.union(shown.filter(answer__item__in=item_ids), shown.filter(answer__in=answer_ids))
        return Item.objects.filter(pk__in=found)

    def describe_items(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        # What is out of use may show the text of a worker who has withdrawn.
        out = set(Item.objects.filter(pk__in=item_ids, withdrawn=True).values_list("pk", flat=True))
        described = {}
        for item_id, shown in self.present_to_staff(item_ids).items():
            shown["candidate_ids"] = shown["answers"]
            names = _SOURCE_COLUMNS if item_id in out else self.item_columns
            described[item_id] = {name: shown[name] for name in names}
        return described

    def made_items(self, batch: Batch) -> QuerySet[Item]:
        return Item.objects.filter(judged__batch=batch)

    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        return Q()

    def merged_from(self, item_ids: Collection[int]) -> Mapping[int, Sequence[int]]:
        shown: dict[int, list[int]] = {}
        for item_id, answer_id in ShownAnswer.objects.filter(judged__in=item_ids).values_list("judged", "answer"):
            shown.setdefault(item_id, []).append(answer_id)
        return shown

    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        # An item belongs to one batch, whose options hold wherever it is shown.
        return {judged.pk: _present(judged) for judged in _shown_items().filter(pk__in=item_ids)}

    def present_to(self, worker_id: int, item_id: int, options: Mapping[str, bool]) -> dict[str, Any]:
        gold_items = JudgedItem.objects.filter(batch=OuterRef("batch"), is_gold=True)
        judged = _shown_items().annotate(has_gold=Exists(gold_items)).get(pk=item_id)
        # Gold items are added apart from the others, so their ids would give them away. 48 bits fit a page's numbers.
        told = int.from_bytes(_drawn(judged.secret, "id")[:6]) if judged.has_gold else item_id
        return {"id": told, **_present(judged, workers_order(judged, worker_id))}

    def present_to_staff(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        rows = list(_shown_items().filter(pk__in=item_ids).select_related("batch__project"))
        systems = {candidate["system"] for row in rows for candidate in row.candidates}
        names = system_names(rows[0].batch, systems) if rows else {}
        return {
            row.pk: _present(row)
            | {
                "systems": [names[candidate["system"]] for candidate in row.candidates],
                "answers": [candidate["answer"] for candidate in row.candidates],
                "right": row.right,
                "is_gold": row.is_gold,
                "scene_item": row.scene_id,
            }
            for row in rows
        }

    def _files(self, item_id: int) -> tuple[str | None, dict[str, str]]:
        """Return the storage names of what an item's page shows first, and by name of all that it may show."""
        columns = "storage_name", "context", "batch__options", "scene__dialog__pictures", "scene__dialog__files"
        picture, context, options, pictures, files = JudgedItem.objects.values_list(*columns).get(pk=item_id)
        if not options[SHOW_PICTURE.name]:
            return None, {}
        if not pictures:
            return picture or None, {}
        # Boxes would show which objects the true turn is about.
        scene = {name: stored for name, stored in files.items() if name == VIDEO or name.startswith(STILL)}
        first = VIDEO if pictures == Pictures.VIDEO else f"{STILL}{context.get('key_frame')}"
        return scene.get(first) or scene.get(f"{STILL}0"), scene

    def media(self, item_id: int) -> str | None:
        return self._files(item_id)[0]

    def file(self, item_id: int, name: str) -> str | None:
        return self._files(item_id)[1].get(name)

    def from_workers_view(self, worker_id: int, item_id: int, answer: object) -> object:
        if not isinstance(answer, dict) or not is_integer(place := answer.get(CHOICE)):
            return answer
        order = workers_order(JudgedItem.objects.only("candidates", "secret").get(pk=item_id), worker_id)
        return answer | {CHOICE: order[place]} if 0 <= place < len(order) else answer

    def in_workers_view(self, worker_id: int, item_id: int, data: AnswerData) -> AnswerData:
        if not is_integer(place := data.get(CHOICE)):
            return data
        order = workers_order(JudgedItem.objects.only("candidates", "secret").get(pk=item_id), worker_id)
        return data | {CHOICE: order.index(place) if order else None}

    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        return {} if answer.get(CHOICE) is None else {CHOICE: answer[CHOICE]}

    def prepare(self, item_id: int, answer: Mapping[str, Any]) -> Prepared:
        mode, candidates = JudgedItem.objects.values_list("mode", "candidates").get(pk=item_id)
        choice = answer.get(CHOICE)
        if not candidates:
            raise TakenDown
        if mode == Mode.RATE:
            if choice is not None:
                raise invalid(CHOICE, "This task asks its questions about one response, and takes no choice.")
        elif not ((is_integer(choice) and 0 <= choice < len(candidates)) or (mode == Mode.COMPARE and choice == TIE)):
            raise invalid(CHOICE, _("Please choose one of the responses."))
        return Prepared(self.clean(answer))

    def texts(self, data: AnswerData) -> dict[str, str]:
        return {}

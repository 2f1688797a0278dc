"""Finding the things that a batch is to judge: in the project's answers, in a release's split, or in runs' outputs."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import combinations, groupby
from math import comb
from operator import itemgetter
from typing import Any, TypeVar

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet, Sum

from annotation.histories import said_and_done, turns_so_far
from annotation.models import Speaker, point
from crowd.batches.progress import progress_of
from crowd.dashboard.finish_estimate import remaining_answers_of
from crowd.filters.hits import current_rule_set
from crowd.kinds import KINDS
from crowd.models import LIVE_STATES, Answer, Batch, BatchState, FilterHit, Slot, SlotState, Verdict
from crowd.models.answers import WITHOUT_TEXT
from crowd.review.search import matching_answers
from formats.dialogs import key_frame_of
from formats.text import comparison_key
from jobs.files import chunked
from judgment.items import Candidate, NewItem, out_of_use, spoken_turns
from judgment.models import HUMAN, NEGATIVE, Mode, Role, ShownAnswer
from judgment.records import answer_system, run_system
from modeling.actions import require_predictions
from modeling.comparison import choice_from_scores, stored_rows
from modeling.learn.run_files import SCORES, TURNS
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from paraphrase.models import KIND as PARAPHRASE
from paraphrase.models import Dialog
from releases.frozen import FrozenRelease, Row
from releases.holds import require_usable
from releases.models import Release

Member = TypeVar("Member")

_AT_ONCE = 500
# A search by one of these asks for its answers whatever has become of them.
_NAMING_A_STATUS = ("status", "rule", "review")


class Source(ABC):
    # It goes on giving items while its batch is open.
    is_live = False

    def __init__(self, batch: Batch) -> None:
        self.batch, self.mode = batch, batch.judge["mode"]

    def require_usable(self) -> None:  # noqa: B027
        """Raise Conflict if the source may not be read at present."""

    @abstractmethod
    def count_new(self) -> int:
        """Return at most how many items the batch lacks, without reading a file."""

    def may_grow(self) -> bool:
        """Return whether answers that are still to come may give it more items."""
        return False

    def count_to_come(self) -> int:
        """Return at most how many items those answers would give."""
        return 0

    @abstractmethod
    def items(self) -> Iterator[NewItem]:
        """Yield the items, always in the same order. Some may be ones that the batch has."""

    def with_writers(self, items: Sequence[NewItem]) -> Sequence[NewItem]:
        """Return the items with every answer that they show. It may read the whole source once."""
        return items


def source_of(batch: Batch) -> Source | None:
    """Return the batch's source, or None if that has been deleted."""
    judge = batch.judge
    if "answers" in judge:
        return AnswerSource(batch)
    if "release" in judge:
        release = Release.objects.filter(pk=judge["release"]).first()
        return ReleaseSource(batch, release, judge["task"], judge["split"]) if release else None
    runs = list(Run.objects.filter(pk__in=judge["runs"]).select_related("release", "job").defer("log").order_by("id"))
    return RunSource(batch, runs) if len(runs) == len(judge["runs"]) else None


def _pairs(members: Iterable[Member], system_of: Callable[[Member], str], is_mixed: bool) -> Iterator[Sequence[Member]]:
    """Pair the responses to one prompt: each system's nth with every other's nth, or else one system's two by two."""
    by_system = defaultdict(list)
    for member in members:
        by_system[system_of(member)].append(member)
    if is_mixed:
        for first, second in combinations(by_system.values(), 2):
            yield from zip(first, second, strict=False)
    else:
        for own in by_system.values():
            yield from zip(own[::2], own[1::2], strict=False)


def _compared(first: NewItem, second: NewItem) -> NewItem:
    key = " or ".join(sorted([first.key, second.key]))
    return replace(first, key=key, candidates=[*first.candidates, *second.candidates], shown=first.shown | second.shown)


def _compared_turns(first: Sequence[NewItem], second: Sequence[NewItem]) -> Iterator[NewItem]:
    """Compare two paraphrases turn by turn. The earlier turns are the dialog's own, which favour neither."""
    for dialog in Dialog.objects.only("record_json").filter(pk__in=[item.scene_id for item in first[:1]]):
        templates = [turn["text"] for turn in dialog.record["turns"]]
        for number, sides in enumerate(zip(first, second, strict=True)):
            item = _compared(*sides)
            turn_ids = {"turn_ids": [None] * number} if "turn_ids" in item.context else {}
            yield replace(item, context=item.context | spoken_turns(templates[:number]) | turn_ids)


def _picture_context(judged: str, picture: Row, turns: Sequence[str], actions: Sequence[str]) -> dict[str, Any]:
    return {
        "judged": judged,
        **spoken_turns(turns),
        "history_actions": list(actions),
        # The marked person speaks first, and the two sides take turns.
        "side": "listener" if len(turns) % 2 else "speaker",
        **{name: picture.get(name) for name in ("width", "height", "eye", "gaze")},
    }


def _turn_item(key: str, dialog: Dialog, turns: Sequence[Row], number: int, candidates: list[Candidate]) -> NewItem:
    """Return an item on one of a dialog's turns. Of that turn it tells only the speaker and the stretch of scene."""
    context = {
        "judged": "turn",
        **spoken_turns([turn["text"] for turn in turns[:number]]),
        "speakers": [turn["speaker"] for turn in turns[: number + 1]],
        "span": turns[number]["frames"],
        "key_frame": key_frame_of(turns[number]),
    }
    return NewItem(f"{key}, turn {number}", candidates, context, group=f"dialog {dialog.pk}", scene_id=dialog.pk)


def _with_texts(dialog: Dialog, texts: Iterable[str]) -> list[Row]:
    return [turn | {"text": text} for turn, text in zip(dialog.record["turns"], texts, strict=True)]


def items_from_answers(answer_ids: Iterable[int]) -> Iterator[NewItem]:
    """Yield an item with one candidate for each utterance or response that says something, and for each dialog turn."""
    for some in chunked(answer_ids, _AT_ONCE):
        for items in _items_by_answer(some).values():
            yield from items


def _items_by_answer(answer_ids: Sequence[int]) -> dict[int, list[NewItem]]:
    columns = "pk", "kind", "data", "item", "batch", "batch__condition", "item__root", "item__root__item"
    found = Answer.objects.filter(pk__in=answer_ids).order_by("id")
    answers = list(found.values(*columns, "item__root__data", "item__depth"))
    dialogs = Dialog.objects.only("record_json").in_bulk({one["item"] for one in answers if one["kind"] == PARAPHRASE})
    pictures = _pictures({one["item__root__item"] or one["item"] for one in answers} - dialogs.keys())
    later, items = turns_so_far({one["item"] for one in answers if one["item__depth"]}), {}
    for answer in answers:
        pk, system = answer["pk"], answer_system(answer["batch"], answer["batch__condition"])
        if dialog := dialogs.get(answer["item"]):
            turns = _with_texts(dialog, answer["data"]["turns"])
            items[pk] = [
                _turn_item(f"answer {pk}", dialog, turns, number, [Candidate(turn["text"], system, pk)])
                for number, turn in enumerate(turns)
            ]
            for number, item in enumerate(items[pk]):
                item.context["turn_ids"] = [pk] * number
            continue
        said, done = said_and_done(answer["data"])
        if not (said or done):
            continue
        earlier = [(turn.answer_id, turn.said, turn.done) for turn in later.get(answer["item"], ())]
        if not earlier and answer["item__root"]:
            earlier = [(answer["item__root"], *said_and_done(answer["item__root__data"]))]
        turn_ids = [turn_id for turn_id, _, _ in earlier]
        texts, actions = [text for _, text, _ in earlier], [action for _, _, action in earlier]
        speaker_id = answer["item__root__item"] or answer["item"]
        picture = pictures[speaker_id]
        item = NewItem(
            f"answer {pk}",
            [Candidate(said, system, pk, done)],
            _picture_context(answer["kind"], picture, texts, actions) | {"turn_ids": turn_ids},
            group=picture["stored"] or picture["image"] or [*texts, said][0],
            scene_id=speaker_id,
            storage_name=picture["stored"],
            shown=dict.fromkeys(turn_ids, Role.CONTEXT),
        )
        items[pk] = [item]
    return items


def _pictures(speaker_ids: Collection[int]) -> dict[int, Row]:
    return {
        speaker.pk: {
            "stored": speaker.picture.storage_name,
            "image": speaker.picture.path,
            "width": speaker.picture.width,
            "height": speaker.picture.height,
            "eye": point(speaker.eye_x, speaker.eye_y),
            "gaze": point(speaker.gaze_x, speaker.gaze_y),
        }
        for speaker in Speaker.objects.filter(pk__in=speaker_ids).select_related("picture")
    }


class AnswerSource(Source):
    """A search of the project's answers. With `among`, it looks only at those answers and the ones they pair with."""

    def __init__(self, batch: Batch, among: Collection[int] | None = None) -> None:
        super().__init__(batch)
        self.search = {name: value for name, value in batch.judge["answers"].items() if name != "live"}
        self.is_live, self._among = bool(batch.judge["answers"].get("live")), among

    def answers(self) -> QuerySet[Answer]:
        found = matching_answers(self.batch.project, **self.search).exclude(out_of_use()).exclude(WITHOUT_TEXT)
        if not any(self.search.get(name) for name in _NAMING_A_STATUS):
            # One that the batch has stays, so that a verdict by its votes does not pair the others anew.
            found = found.filter(self._counts_or_awaits_review() | Exists(self._judged().filter(answer=OuterRef("pk"))))
        if self._among is None:
            return found
        if self.mode == Mode.COMPARE:
            return found.filter(item__in=Answer.objects.filter(pk__in=self._among).values("item"))
        return found.filter(pk__in=self._among)

    def _counts_or_awaits_review(self) -> Q:
        # A hit on an added question takes out only that value, which no judge sees.
        hits = FilterHit.objects.filter(answer=OuterRef("pk"), field__in=KINDS[self.search["kind"]].fields)
        is_filtered = Exists(hits.filter(rule_set=current_rule_set(self.batch.project)))
        is_out = Q(decided_as__in=[Verdict.EXCLUDE, Verdict.REJECT, Verdict.RETURN]) | Q(item__withdrawn=True)
        return ~(is_out | Q(is_filtered))

    def _judged(self) -> QuerySet[ShownAnswer]:
        return ShownAnswer.objects.filter(judged__batch=self.batch.pk or 0, judged__is_gold=False, role=Role.JUDGED)

    def unjudged(self) -> QuerySet[Answer]:
        return self.answers().filter(~Exists(self._judged().filter(answer=OuterRef("pk"))))

    def count_new(self) -> int:
        is_dialog = self.search["kind"] == PARAPHRASE
        if self.mode == Mode.COMPARE:
            total = sum(first[-1] or 1 for first, _ in self._paired())
        elif is_dialog:
            total = self.answers().aggregate(turns=Sum("item__dialog__turn_count", default=0))["turns"]
        else:
            return self.unjudged().count()
        return max(total - self._judged().filter(answer__in=self.answers()).values("judged").distinct().count(), 0)

    def _is_mixed(self) -> bool:
        """Return whether the search finds, or is going to find, the answers of several systems."""
        if not self.is_live:
            found = self.answers().order_by().values_list("batch", "batch__condition").distinct()
            return len({answer_system(*row) for row in found}) > 1
        # Screening cannot wait for a whole search, and one condition may well get its answers before the other.
        systems = {answer_system(*row) for row in self._writing_batches().values_list("pk", "condition")}
        imported = self.batch.project.answer_set.filter(batch=None, kind=self.search["kind"])
        return len(systems) > 1 or (bool(systems) and "batch" not in self.search and imported.exists())

    def _writing_batches(self) -> QuerySet[Batch]:
        batches = self.batch.project.batches.filter(kind=self.search["kind"], archived_at=None)
        return batches.filter(pk=self.search["batch"]) if "batch" in self.search else batches

    def may_grow(self) -> bool:
        if not self.is_live:
            return False
        slots = Slot.objects.filter(batch=OuterRef("pk"))
        waiting = Exists(slots.filter(state__in=[SlotState.SCHEDULED, SlotState.OPEN]))
        leased = Exists(slots.filter(state=SlotState.LEASED))
        is_at_work = Q(state=BatchState.DRAFT) | Q(waiting, state__in=LIVE_STATES) | Q(leased)
        unscreened = self.batch.project.answer_set.filter(screened=False, kind=self.search["kind"])
        return self._writing_batches().filter(is_at_work).exists() or unscreened.exists()

    def count_to_come(self) -> int:
        if not self.is_live:
            return 0
        batches = list(self._writing_batches())
        count = sum(remaining_answers_of(batch, progress_of(batch)).answers for batch in batches)
        if self.search["kind"] == PARAPHRASE:
            count *= self.batch.project.dialogs.aggregate(turns=Max("turn_count", default=0))["turns"]
        # An answer is compared with one of each other batch, and with an imported one.
        return count * len(batches) if self.mode == Mode.COMPARE and self._is_mixed() else count

    def _paired(self) -> Iterator[Sequence[tuple[Any, ...]]]:
        """Yield pairs of answers to one item. Each has its item, id, batch, condition and number of dialog turns."""
        columns, is_mixed = ("item", "pk", "batch", "batch__condition", "item__dialog__turn_count"), self._is_mixed()
        rows = self.answers().order_by("item", "id").values_list(*columns).iterator(_AT_ONCE)
        for _, own in groupby(rows, key=itemgetter(0)):
            yield from _pairs(own, lambda row: answer_system(*row[2:4]), is_mixed)

    def items(self) -> Iterator[NewItem]:
        if self.mode == Mode.RATE:
            answers = self.answers() if self.search["kind"] == PARAPHRASE else self.unjudged()
            yield from items_from_answers(answers.order_by("id").values_list("pk", flat=True).iterator(_AT_ONCE))
            return
        for pairs in chunked(self._paired(), _AT_ONCE):
            found = _items_by_answer([row[1] for pair in pairs for row in pair])
            for (_, first, *_), (_, second, *_) in pairs:
                if self.search["kind"] == PARAPHRASE:
                    yield from _compared_turns(found[first], found[second])
                elif first in found and second in found:
                    yield _compared(found[first][0], found[second][0])


class ReleaseSource(Source):
    """One split of a release, as it was frozen."""

    def __init__(self, batch: Batch, release: Release, task: str, split: str) -> None:
        super().__init__(batch)
        self.release, self.task, self.split = release, task, split
        self.frozen = FrozenRelease(release)
        # The rows of a published release are numbered from 1, and are no answers of the project.
        self._has_answers = "published" not in self.frozen.manifest

    def require_usable(self) -> None:
        require_usable(self.release)

    def count_new(self) -> int:
        held = self.batch.judged_items.filter(is_gold=False).count() if self.batch.pk else 0
        return max(self._count_all() - held, 0)

    def _count_all(self) -> int:
        counts = self.frozen.entry(self.task)["splits"][self.split]
        total: int = counts["rows"]
        if self.mode == Mode.SELECT:
            return total - int(counts.get("without_negatives", 0))
        if self.task == DIALOGS:
            # The manifest counts no turns, so the project's longest dialogs stand for the split's.
            paraphrases = self.batch.project.answer_set.filter(kind=PARAPHRASE)
            longest = paraphrases.annotate(turns=F("item__dialog__turn_count")).order_by("-turns")[:total]
            total = longest.aggregate(sum=Sum("turns", default=0))["sum"]
        if self.mode == Mode.RATE:
            return total
        conditions = self.batch.project.batches.exclude(condition="").values("condition").distinct().count()
        return total * max(conditions, 1) // 2

    def rows(self) -> Iterator[Row]:
        return self.frozen.rows(self.task, self.split)

    def items(self) -> Iterator[NewItem]:
        if self.mode == Mode.COMPARE:
            yield from self._comparisons()
            return
        for row in self.rows():
            if self.task == DIALOGS:
                yield from self._turn_items(row)
            elif self.mode == Mode.RATE:
                yield self._response_item(row)
            elif row["negatives"]:
                item = self._response_item(row)
                # A published question may list its true response twice, and then no choice could be called wrong.
                wrong = [Candidate(text, NEGATIVE) for text in row["negatives"] if text != row["response"]]
                yield replace(item, candidates=[*item.candidates, *wrong], right=0)

    def _comparisons(self) -> Iterator[NewItem]:
        """Pair the split's responses to each utterance, or its paraphrases of each dialog."""
        prompt = "source_id" if self.task == DIALOGS else "utterance_id"
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE split (prompt, system, line)")
            rows = ((row[prompt], self._system_of(row), json.dumps(row)) for row in self.rows())
            database.executemany("INSERT INTO split VALUES (?, ?, ?)", rows)
            ((systems,),) = database.execute("SELECT COUNT(DISTINCT system) FROM split")
            for _, own in groupby(database.execute("SELECT * FROM split ORDER BY prompt, rowid"), key=itemgetter(0)):
                for first, second in _pairs((json.loads(line) for *_, line in own), self._system_of, systems > 1):
                    if self.task == DIALOGS:
                        yield from _compared_turns(self._turn_items(first), self._turn_items(second))
                    else:
                        yield _compared(self._response_item(first), self._response_item(second))

    @cached_property
    def _storage_names(self) -> dict[str, str]:
        return {one["path"]: one["storage_name"] for one in self.frozen.media()}

    def _system_of(self, row: Row) -> str:
        return answer_system(None, row["condition"]) if row.get("condition") and self.mode != Mode.SELECT else HUMAN

    def _response_item(self, row: Row) -> NewItem:
        """Return an item that has the row's own response as its one candidate."""
        history = row.get("history") or []
        turns = [*history, row["utterance"]]
        actions = [*(row.get("history_actions") or [""] * len(history)), row.get("utterance_action") or ""]
        context = _picture_context("action" if self.task == "non_verbal" else "response", row, turns, actions)
        stored = self._storage_names.get(row.get("media") or "", "")
        earlier = [*(row.get("history_ids") or ()), row["utterance_id"]] if self._has_answers else []
        return NewItem(
            f"row {row['id']}",
            [Candidate(row["response"], self._system_of(row), row["id"] if self._has_answers else None)],
            context | {"row": row["id"]},
            group=stored or row.get("image") or turns[0],
            storage_name=stored,
            shown=dict.fromkeys(earlier, Role.CONTEXT),
        )

    def _turn_items(self, row: Row) -> list[NewItem]:
        """Return an item for each of a dialog's turns. Its frames are the project's, as speech retimes a release's."""
        dialog = Dialog.objects.only("record_json").filter(item__answers=row["answer"]).first()
        if dialog is None:
            return []
        turns, system = _with_texts(dialog, (turn["text"] for turn in row["turns"])), self._system_of(row)
        return [
            _turn_item(f"row {row['id']}", dialog, turns, number, [Candidate(turn["text"], system, row["answer"])])
            for number, turn in enumerate(turns)
        ]

    @cached_property
    def _writers(self) -> sqlite3.Connection:
        """Return a throwaway table of each text in the split, with one answer of each worker who wrote it."""
        database = sqlite3.connect("")
        database.execute("CREATE TABLE written (text, worker, answer, PRIMARY KEY (text, worker)) WITHOUT ROWID")
        rows = ((hash(comparison_key(row["response"])), row["worker"] or "", row["id"]) for row in self.rows())
        database.executemany("INSERT OR IGNORE INTO written VALUES (?, ?, ?)", rows)
        return database

    def with_writers(self, items: Sequence[NewItem]) -> Sequence[NewItem]:
        if self.task == DIALOGS or not self._has_answers:
            return items
        lent = [self._lenders(item) for item in items]
        named = {answer_id for item, lenders in zip(items, lent, strict=True) for answer_id in (*item.shown, *lenders)}
        named.update(one.answer for item in items for one in item.candidates if one.answer)
        # Undoing an import deletes answers that a release still has.
        speakers = {
            answer_id: speaker_id
            for some in chunked(named, _AT_ONCE)
            for answer_id, speaker_id in Answer.objects.filter(pk__in=some).values_list("pk", "item__root__item")
        }
        return [
            replace(
                item,
                candidates=[one if one.answer in speakers else replace(one, answer=None) for one in item.candidates],
                scene_id=speakers.get(item.context["row"]),
                shown={pk: role for pk, role in (lenders | item.shown).items() if pk in speakers},
            )
            for item, lenders in zip(items, lent, strict=True)
        ]

    def _lenders(self, item: NewItem) -> dict[int, Role]:
        """Return the other answers that have the text of a candidate which was drawn or chosen from the split."""
        drawn = [one for one in item.candidates if one.answer is None or self.mode == Mode.SELECT]
        keys = [hash(comparison_key(one.text)) for one in drawn]
        among = ", ".join("?" * len(keys))
        found = self._writers.execute(f"SELECT answer FROM written WHERE text IN ({among})", keys) if keys else []
        return {answer_id: Role.NEGATIVE for (answer_id,) in found}


class RunSource(ReleaseSource):
    """What some runs chose or generated for their release's test split, and perhaps the human reference."""

    def __init__(self, batch: Batch, runs: Sequence[Run]) -> None:
        super().__init__(batch, runs[0].release, runs[0].task, "test")
        self.runs = runs

    def require_usable(self) -> None:
        for run in self.runs:
            require_predictions(run)

    def _count_all(self) -> int:
        systems = len(self.runs) + self.batch.judge["human"]
        if self.task == DIALOGS:
            questions = self.runs[0].details["tested"]["user_turns"]
        else:
            questions = self.runs[0].details.get("test_questions") or self.frozen.count(self.task, self.split)
        return int(questions * (comb(systems, 2) if self.mode == Mode.COMPARE else systems))

    def _system_of(self, row: Row) -> str:
        return HUMAN

    def items(self) -> Iterator[NewItem]:
        for reference, texts in self._generated() if self.task == DIALOGS else self._chosen():
            (human,) = reference.candidates
            outputs = [Candidate(text, run_system(run.pk)) for run, text in zip(self.runs, texts, strict=True)]
            outputs += [human] if self.batch.judge["human"] else []
            # Whoever wrote the reference knows it, whether or not it is shown.
            shown = reference.shown | ({human.answer: Role.CONTEXT} if human.answer else {})
            # The card still finds its release by this once the runs are deleted.
            context = reference.context | {"release": self.release.pk, "task": self.task}
            for sides in combinations(outputs, 2 if self.mode == Mode.COMPARE else 1):
                key = ", ".join([reference.key, *(side.system for side in sides)])
                yield replace(reference, key=key, candidates=sides, context=context, shown=shown)

    def _chosen(self) -> Iterator[tuple[NewItem, list[str]]]:
        """Yield each test question with each run's top choice."""
        scored = (row for row in self.rows() if row["negatives"])
        for row, *predictions in zip(scored, *(stored_rows(run.files[SCORES]) for run in self.runs), strict=True):
            texts = [row["response"], *row["negatives"]]
            yield self._response_item(row), [texts[choice_from_scores(one["scores"]).place] for one in predictions]

    def _generated(self) -> Iterator[tuple[NewItem, list[str]]]:
        """Yield each of the assistant's turns for which every run generated a text, with those texts."""
        for row, *predictions in zip(self.rows(), *(stored_rows(run.files[TURNS]) for run in self.runs), strict=True):
            # A reply is stored with the user's turn that it answers.
            for before, item in enumerate(self._turn_items(row)[1:]):
                replies = [one["turns"][before].get("reply") for one in predictions]
                if None not in replies and item.context["speakers"][-1] == "assistant":
                    yield item, replies

"""What every source of things to judge shares, and the source that searches the project's answers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from operator import itemgetter
from typing import Any, TypeVar

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Sum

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
from jobs.files import chunked
from judgment.items import Candidate, NewItem, out_of_use, spoken_turns
from judgment.models import Mode, Role, ShownAnswer
from judgment.records import answer_system
from paraphrase.models import KIND as PARAPHRASE
from paraphrase.models import Dialog
from releases.frozen import Row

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


def paired_responses(
    members: Iterable[Member], system_of: Callable[[Member], str], is_mixed: bool
) -> Iterator[Sequence[Member]]:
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


def compared_item(first: NewItem, second: NewItem) -> NewItem:
    key = " or ".join(sorted([first.key, second.key]))
    return replace(first, key=key, candidates=[*first.candidates, *second.candidates], shown=first.shown | second.shown)


def compared_turns(first: Sequence[NewItem], second: Sequence[NewItem]) -> Iterator[NewItem]:
    """Compare two paraphrases turn by turn. The earlier turns are the dialog's own, which favour neither."""
    for dialog in Dialog.objects.only("record_json").filter(pk__in=[item.scene_id for item in first[:1]]):
        templates = [turn["text"] for turn in dialog.record["turns"]]
        for number, sides in enumerate(zip(first, second, strict=True)):
            item = compared_item(*sides)
            turn_ids = {"turn_ids": [None] * number} if "turn_ids" in item.context else {}
            yield replace(item, context=item.context | spoken_turns(templates[:number]) | turn_ids)


def picture_context(judged: str, picture: Row, turns: Sequence[str], actions: Sequence[str]) -> dict[str, Any]:
    return {
        "judged": judged,
        **spoken_turns(turns),
        "history_actions": list(actions),
        # The marked person speaks first, and the two sides take turns.
        "side": "listener" if len(turns) % 2 else "speaker",
        **{name: picture.get(name) for name in ("width", "height", "eye", "gaze")},
    }


def turn_item(key: str, dialog: Dialog, turns: Sequence[Row], number: int, candidates: list[Candidate]) -> NewItem:
    """Return an item on one of a dialog's turns. Of that turn it tells only the speaker and the stretch of scene."""
    context = {
        "judged": "turn",
        **spoken_turns([turn["text"] for turn in turns[:number]]),
        "speakers": [turn["speaker"] for turn in turns[: number + 1]],
        "span": turns[number]["frames"],
        "key_frame": key_frame_of(turns[number]),
    }
    return NewItem(f"{key}, turn {number}", candidates, context, group=f"dialog {dialog.pk}", scene_id=dialog.pk)


def turns_with_texts(dialog: Dialog, texts: Iterable[str]) -> list[Row]:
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
            turns = turns_with_texts(dialog, answer["data"]["turns"])
            items[pk] = [
                turn_item(f"answer {pk}", dialog, turns, number, [Candidate(turn["text"], system, pk)])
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
            picture_context(answer["kind"], picture, texts, actions) | {"turn_ids": turn_ids},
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
            yield from paired_responses(own, lambda row: answer_system(*row[2:4]), is_mixed)

    def items(self) -> Iterator[NewItem]:
        if self.mode == Mode.RATE:
            answers = self.answers() if self.search["kind"] == PARAPHRASE else self.unjudged()
            yield from items_from_answers(answers.order_by("id").values_list("pk", flat=True).iterator(_AT_ONCE))
            return
        for pairs in chunked(self._paired(), _AT_ONCE):
            found = _items_by_answer([row[1] for pair in pairs for row in pair])
            for (_, first, *_), (_, second, *_) in pairs:
                if self.search["kind"] == PARAPHRASE:
                    yield from compared_turns(found[first], found[second])
                elif first in found and second in found:
                    yield compared_item(found[first][0], found[second][0])

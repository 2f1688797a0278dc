"""Storing the things to judge as items of a batch, and keeping them in step with the answers that they show."""

import hashlib
import secrets
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.histories import said_and_done
from crowd.batches import slots
from crowd.kinds import AnswerData
from crowd.models import Batch, Correction, ErasureKind, Import, Item, WorkerState
from crowd.privacy.erasure import Eraser, Scope
from crowd.privacy.withdrawal import withdrawn_workers
from formats.text import comparison_key
from jobs.context import JobContext
from jobs.files import chunked
from judgment.models import HUMAN, KIND, NEGATIVE, JudgedItem, Mode, Role, ShownAnswer, ShownPair
from projects.actions import lock_project

Member = TypeVar("Member")

_RANDOM = secrets.SystemRandom()
_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    system: str
    # The answer that it came from, if the project has one.
    answer: int | None = None
    # What was done beside what was said.
    action: str = ""


@dataclass(frozen=True)
class NewItem:
    """One thing to judge, before it is stored."""

    # It names where the item came from. A batch takes each key once.
    key: str
    candidates: Sequence[Candidate]
    # `judged`, `utterance`, `history` and whatever else the page shows beside the candidates.
    context: dict[str, Any]
    # The place of the right candidate, if there is one.
    right: int | None = None
    # It names the picture or the dialog.
    group: str = ""
    scene_id: int | None = None
    storage_name: str = ""
    # The other answers whose text it shows, with the role of each.
    shown: dict[int, Role] = field(default_factory=dict)
    is_gold: bool = False

    def is_unasked_tie(self, mode: str) -> bool:
        """Return whether it compares two sides that differ in no more than case, spacing and final punctuation."""
        said = {(comparison_key(one.text), comparison_key(one.action)) for one in self.candidates}
        return mode == Mode.COMPARE and len(said) == 1 and not self.is_gold

    @property
    def depth(self) -> int:
        return len(self.context.get("history", ())) + (self.context.get("utterance") is not None)


def in_secret_order(members: Sequence[Member], place: Callable[[Member], tuple[object, int]]) -> list[Member]:
    """Shuffle items, given each one's group and depth. A group's turns stay in order, as each shows those before."""
    shuffled = _RANDOM.sample(members, len(members))
    by_group = defaultdict(list)
    for member in sorted(shuffled, key=lambda member: -place(member)[1]):
        by_group[place(member)[0]].append(member)
    return [by_group[place(member)[0]].pop() for member in shuffled]


def key_hash(key: str) -> uuid.UUID:
    return uuid.UUID(bytes=hashlib.blake2b(key.encode(errors="replace"), digest_size=16).digest())


def _number_for(*texts: str) -> int:
    digest = hashlib.blake2b("\x1f".join(texts).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def add_items(batch: Batch, new: Sequence[NewItem], answers_per_item: int | None = None) -> dict[str, JudgedItem]:
    """Give the batch those of the items that it lacks, with slots, and return them by key. Needs the project's lock.

    The items and their candidates are stored in a random order, so that no id and no place tells where one came from.
    """
    by_hash = {key_hash(one.key): one for one in new}
    for held in batch.judged_items.filter(key__in=list(by_hash)).values_list("key", flat=True):
        del by_hash[held]
    new = in_secret_order(list(by_hash.values()), lambda one: (one.group, one.depth))
    items = Item.objects.bulk_create(Item(project_id=batch.project_id, kind=KIND, on_demand=one.is_gold) for one in new)
    added = {one.key: new_row(batch, one, item) for one, item in zip(new, items, strict=True)}
    JudgedItem.objects.bulk_create(added.values())
    ShownAnswer.objects.bulk_create(
        ShownAnswer(judged=added[one.key], answer_id=answer_id, role=role)
        for one in new
        for answer_id, role in _roles(one).items()
    )
    ShownPair.objects.bulk_create(pair for row in added.values() for pair in _shown_pairs(row))
    asked = [row.pk for row in added.values() if not (row.is_identical or row.is_gold)]
    slots.add_items(batch.pk, asked, None if answers_per_item is None else dict.fromkeys(asked, answers_per_item))
    # The items were read outside the lock, so a withdrawal or a correction may have come since.
    _update_items([item.pk for item in items])
    return added


def new_row(batch: Batch, new: NewItem, item: Item | None = None) -> JudgedItem:
    """Return an item's unsaved row, with its candidates shuffled."""
    mode, order = batch.judge["mode"], _RANDOM.sample(range(len(new.candidates)), len(new.candidates))
    row = JudgedItem(
        item=item,
        batch=batch,
        key=key_hash(new.key),
        mode=mode,
        context=new.context,
        candidates=[asdict(new.candidates[place]) for place in order],
        right=None if new.right is None else order.index(new.right),
        group=_number_for(new.group or new.key),
        scene_id=new.scene_id,
        storage_name=new.storage_name,
        secret=uuid.uuid4(),
        is_identical=new.is_unasked_tie(mode),
        is_gold=new.is_gold,
    )
    row.true_pair = _true_pair(row)
    return row


def _roles(new: NewItem) -> dict[int, Role]:
    own = {one.answer: Role.NEGATIVE if one.system == NEGATIVE else Role.JUDGED for one in new.candidates if one.answer}
    return new.shown | own


def _pair(row: JudgedItem, utterance: str, response: str) -> int:
    return _number_for(str(row.group), comparison_key(utterance), comparison_key(response))


def _true_pair(row: JudgedItem) -> int | None:
    """Return the hash of the response that a judge must not know for the true one, if the item hides one."""
    humans = [one for one in row.candidates if one["system"] == HUMAN]
    if row.mode == Mode.RATE or len(humans) != 1:
        return None
    return _pair(row, row.context.get("utterance") or "", humans[0]["text"])


def _shown_pairs(row: JudgedItem) -> list[ShownPair]:
    """Return a row for each utterance and response that the item shows together."""
    turns = ["", *_turns_of(row.context)]
    earlier = [*pairwise(turns), *zip(turns, row.context.get("history_actions", ()), strict=False)]
    offered = [
        (turns[-1], one[part]) for one in row.candidates if one["system"] != NEGATIVE for part in ("text", "action")
    ]
    pairs = {_pair(row, *pair): pair in earlier for pair in (*offered, *earlier) if pair[1]}
    return [ShownPair(judged=row, pair=pair, is_history=is_history) for pair, is_history in pairs.items()]


def _turns_of(context: dict[str, Any]) -> list[str]:
    return [] if context.get("utterance") is None else [*context.get("history", ()), context["utterance"]]


def out_of_use(path: str = "") -> Q:
    """Match the answers that may be shown to nobody. An answer that was only rejected or filtered can be judged."""
    # Undoing an import excludes, by a review of its own, the answers that have to stay on another import's items.
    undone = Q((f"{path}decision__review__in", Import.objects.exclude(review=None).values("review")))
    return _taken_back(path) | Q((f"{path}item__removed", True)) | undone


def _taken_back(path: str) -> Q:
    return Q((f"{path}erased", True)) | Q((f"{path}worker__state", WorkerState.WITHDRAWN))


def update_items_showing(answer_ids: Collection[int]) -> None:
    """Bring the items that show these answers up to date. It is safe to repeat, and needs the project's lock."""
    showing = set(ShownAnswer.objects.filter(answer__in=answer_ids).values_list("judged", flat=True))
    for some in chunked(sorted(showing), _AT_ONCE):
        _update_items(some)


def update_items_of_the_withdrawn() -> None:
    """Take out the items that a withdrawal did not reach, because it was cut short."""
    workers = list(withdrawn_workers().filter(erased_at=None).values_list("pk", flat=True))
    missed = ShownAnswer.objects.filter(answer__worker__in=workers, judged__item__withdrawn=False)
    for project_id, item_id in set(missed.values_list("answer__project", "judged")):
        with transaction.atomic():
            lock_project(project_id)
            _update_items([item_id])


def _update_items(item_ids: Sequence[int]) -> None:
    """Withdraw the items that show what is out of use, restore the others, and give them any corrected text."""
    shown = ShownAnswer.objects.filter(judged=OuterRef("pk"))
    # A negative stays when its own picture is removed, since the item does not show that picture.
    gone = shown.filter(_taken_back("answer__") | (out_of_use("answer__") & ~Q(role=Role.NEGATIVE)))
    items = Item.objects.filter(pk__in=item_ids, removed=False)
    is_out = Q(Exists(gone)) | Q(judged__scene__withdrawn=True)
    out = set(items.filter(is_out).values_list("pk", flat=True))
    changed = [item for item in items if item.withdrawn != (item.pk in out)]
    for withdrawn in (True, False):
        if some := [item for item in changed if item.withdrawn != withdrawn]:
            slots.set_withdrawn(some, withdrawn)
    corrected = ShownAnswer.objects.filter(
        Exists(Correction.objects.filter(answer=OuterRef("answer"))), judged__in=item_ids, judged__item__erased=False
    )
    for judged_id, answer_id, data in list(corrected.values_list("judged", "answer", "answer__data")):
        _correct(JudgedItem.objects.get(pk=judged_id), answer_id, data)


def _correct(row: JudgedItem, answer_id: int, data: AnswerData) -> None:
    """Put an answer's present text in an item. One from a release has no `turn_ids`, and keeps the frozen text."""
    if (turn_ids := row.context.get("turn_ids")) is None:
        return

    def text_at(place: int) -> tuple[str, str]:
        return (data["turns"][place], "") if "turns" in data else said_and_done(data)

    turns, actions = _turns_of(row.context), row.context.get("history_actions")
    for place in (place for place, turn_id in enumerate(turn_ids) if turn_id == answer_id):
        turns[place], done = text_at(place)
        if actions:
            actions[place] = done
    row.context |= spoken_turns(turns)
    for candidate in row.candidates:
        if candidate["answer"] == answer_id:
            candidate["text"], candidate["action"] = text_at(len(turn_ids))
    row.save(update_fields=["context", "candidates"])
    # The earlier pairs stay, as its judges have seen them.
    known = set(row.shown_pairs.values_list("pair", flat=True))
    ShownPair.objects.bulk_create(pair for pair in _shown_pairs(row) if pair.pair not in known)


def spoken_turns(turns: Sequence[str]) -> dict[str, Any]:
    """Return the part of a context that holds the turns so far."""
    return {"history": list(turns[:-1]), "utterance": turns[-1] if turns else None}


def _add_items_showing(scope: Scope) -> Scope:
    """Add to an erasure the items that show its pictures, its dialogs or its answers."""
    judged = JudgedItem.objects.filter(batch__project=scope.project)
    found = set(judged.filter(storage_name__in=scope.storage_names).values_list("pk", flat=True))
    for some in chunked(scope.item_ids, _AT_ONCE):
        found.update(JudgedItem.objects.filter(scene__in=some).values_list("pk", flat=True))
    losing_text = set(scope.details.get("answers", ()))
    for some in chunked(scope.answer_ids, _AT_ONCE):
        shown = ShownAnswer.objects.filter(answer__in=some).values_list("judged", "answer", "role")
        found.update(pk for pk, answer_id, role in shown if role != Role.NEGATIVE or answer_id in losing_text)
    return scope.including(found, ())


def _erased_items(scope: Scope) -> Iterator[QuerySet[JudgedItem]]:
    return (JudgedItem.objects.filter(pk__in=some) for some in chunked(scope.item_ids, _AT_ONCE))


def _blank_items(scope: Scope) -> None:
    """Take the text and the picture out of the erased items, of which only ids remain."""
    for rows in _erased_items(scope):
        rows.update(context={}, candidates=[], right=None, storage_name="", true_pair=None)


def _erase(context: JobContext, scope: Scope) -> None:
    for rows in _erased_items(scope):
        with context.commit():
            ShownPair.objects.filter(judged__in=rows).delete()


def _leftovers(scope: Scope) -> Iterator[str]:
    for rows in _erased_items(scope):
        for pk in rows.exclude(context={}, candidates=[], storage_name="").values_list("pk", flat=True):
            yield f"Judgment item {pk} still shows what was erased."


def files_in_use(storage_names: Collection[str]) -> QuerySet[JudgedItem, str]:
    """Return those of the pictures that an item shows, which may outlast the release that they came from."""
    return JudgedItem.objects.filter(storage_name__in=storage_names).values_list("storage_name", flat=True).distinct()


JUDGED_ERASER = Eraser(
    "the items of judgments",
    ErasureKind.values,
    _erase,
    leftovers=_leftovers,
    mark=_blank_items,
    widen=_add_items_showing,
)

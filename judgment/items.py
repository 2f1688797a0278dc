"""Storing the things to judge as items of a batch."""

import hashlib
import secrets
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

from crowd.batches import slots
from crowd.models import Batch, Item
from formats.text import comparison_key
from judgment.models import KIND, NEGATIVE, JudgedItem, Mode, Role, ShownAnswer, ShownPair

_RANDOM = secrets.SystemRandom()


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

    @property
    def is_identical(self) -> bool:
        """Whether it has two sides, which differ in no more than case, spacing and final punctuation."""
        said = {(comparison_key(one.text), comparison_key(one.action)) for one in self.candidates}
        return len(self.candidates) == 2 and len(said) == 1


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
    new = _RANDOM.sample(list(by_hash.values()), len(by_hash))
    items = Item.objects.bulk_create(Item(project_id=batch.project_id, kind=KIND) for _ in new)
    added = {one.key: _row_for(batch, item, one) for one, item in zip(new, items, strict=True)}
    JudgedItem.objects.bulk_create(added.values())
    ShownAnswer.objects.bulk_create(
        ShownAnswer(judged=added[one.key], answer_id=answer_id, role=role)
        for one in new
        for answer_id, role in _roles(one).items()
    )
    ShownPair.objects.bulk_create(ShownPair(judged=added[one.key], pair=pair) for one in new for pair in _pairs(one))
    asked = [row.pk for row in added.values() if not row.is_identical]
    slots.add_items(batch.pk, asked, None if answers_per_item is None else dict.fromkeys(asked, answers_per_item))
    return added


def _row_for(batch: Batch, item: Item, new: NewItem) -> JudgedItem:
    mode, order = batch.judge["mode"], _RANDOM.sample(range(len(new.candidates)), len(new.candidates))
    true_pair = None
    if mode == Mode.SELECT and new.right is not None:
        true_pair = _pair(new, new.context["utterance"], new.candidates[new.right].text)
    return JudgedItem(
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
        true_pair=true_pair,
        is_identical=mode == Mode.COMPARE and new.is_identical and not new.is_gold,
        is_gold=new.is_gold,
    )


def _roles(new: NewItem) -> dict[int, Role]:
    own = {one.answer: Role.NEGATIVE if one.system == NEGATIVE else Role.JUDGED for one in new.candidates if one.answer}
    return new.shown | own


def _pair(new: NewItem, utterance: str, response: str) -> int:
    return _number_for(new.storage_name, comparison_key(utterance), comparison_key(response))


def _pairs(new: NewItem) -> set[int]:
    """Return the hash of each utterance and response that the item shows together. Dialogs are never selected from."""
    if new.context.get("judged") == "turn" or not new.context.get("utterance"):
        return set()
    turns = [*new.context.get("history", ()), new.context["utterance"]]
    pairs = [*pairwise(turns), *zip(turns, new.context.get("history_actions", ())[1:], strict=False)]
    for one in new.candidates:
        if one.system != NEGATIVE:
            pairs += [(turns[-1], one.text), (turns[-1], one.action)]
    return {_pair(new, utterance, response) for utterance, response in pairs if response}

"""What can be seen in one answer, beside its worker's recent answers and the texts that others wrote before it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crowd.signals.checks import Marks
from crowd.signals.language import is_foreign
from crowd.signals.wording import Wording, wording_of

# How many of the worker's own answers are looked back on.
LOOK_BACK = 20
# A text that this many workers have written is a stock phrase, and no more of its writers are remembered.
STOCK_WRITERS = 4
# Lengths in words, from which a match is unlikely to be chance.
ECHO_WORDS = 2
SAME_ITEM_WORDS = 2
OTHER_ITEM_WORDS = 4
STOCK_WORDS = 8
# Marks on a picture are fractions of its sides.
SAME_NUMBER = 0.02


@dataclass(frozen=True, slots=True)
class Work:
    """One answer, as the signals see it."""

    worker: int
    item: int
    kind: str
    # Every text field of the kind; None is "no response". Empty for a kind without text, which has `data` instead.
    texts: Mapping[str, str | None]
    data: Mapping[str, Any] = field(default_factory=dict)
    prompts: Sequence[str] = ()
    typed: int | None = None
    pasted: int | None = None


class Writer(NamedTuple):
    worker: int
    item: int


class Seen(NamedTuple):
    marks: Marks
    copied_from: int | None = None
    # The hash under which the reader now remembers this answer, if it does.
    phrase: int | None = None


class Reader:
    """Reads a project's answers in the order given. To resume, fill `recent` and `writers` first."""

    def __init__(self, project: int, language: str) -> None:
        self.project, self.language = project, language
        self.recent: dict[int, list[Work]] = defaultdict(list)
        self.writers: dict[int, list[Writer]] = defaultdict(list)

    def phrase_of(self, work: Work) -> int | None:
        longest = _longest(work)
        return longest.digest(self.project) if longest and longest.words >= SAME_ITEM_WORDS else None

    def read(self, work: Work) -> Seen:
        recent = self.recent[work.worker]
        earlier = [one for one in recent if one.kind == work.kind]
        recent[:] = [*recent, work][-LOOK_BACK:]
        if not work.texts:
            return Seen({"repeated": any(_same_data(work.data, one.data) for one in earlier)} if earlier else {})
        marks = dict(_field_marks(work, earlier))
        if marks["empty"]:
            return Seen(marks)
        marks |= _text_marks(work, self.language)
        copied_from, phrase = self._look_up(work)
        return Seen(marks | {"copied": copied_from is not None}, copied_from, phrase)

    def _look_up(self, work: Work) -> tuple[int | None, int | None]:
        phrase, longest = self.phrase_of(work), _longest(work)
        if phrase is None or longest is None:
            return None, None
        writers = self.writers[phrase]
        if any(one.worker == work.worker for one in writers):
            # Saying it again is repetition.
            return None, None
        elsewhere = sum(one.item != work.item for one in writers)
        if longest.words >= (STOCK_WORDS if len(writers) >= STOCK_WRITERS else OTHER_ITEM_WORDS):
            sources = list(writers)
        else:
            sources = [one for one in writers if one.item == work.item and elsewhere < STOCK_WRITERS - 1]
        remembered = len(writers) < STOCK_WRITERS
        if remembered:
            writers.append(Writer(work.worker, work.item))
        return sources[0].worker if sources else None, phrase if remembered else None


def _longest(work: Work) -> Wording | None:
    return max((wording_of(text) for text in work.texts.values() if text), key=lambda one: one.words, default=None)


def _field_marks(work: Work, earlier: Sequence[Work]) -> Iterator[tuple[str, bool]]:
    yield "empty", not any(work.texts.values())
    for name, text in work.texts.items():
        several = len(work.texts) > 1
        if several:
            yield f"declined:{name}", not text
        if text and (before := [said for one in earlier if (said := one.texts.get(name))]):
            repeated = any(map(wording_of(text).resembles, map(wording_of, before)))
            yield f"repeated:{name}" if several else "repeated", repeated


def _text_marks(work: Work, language: str) -> Iterator[tuple[str, bool]]:
    texts = [text for text in work.texts.values() if text]
    wordings = [wording_of(text) for text in texts]
    if work.prompts:
        yield "echoed", any(_echoes(one, wording_of(prompt)) for one in wordings for prompt in work.prompts)
    foreign = [is_foreign(one, language) for one in wordings]
    if None not in foreign:
        yield "foreign", any(foreign)
    if work.typed is not None and work.pasted is not None:
        half = sum(map(len, texts)) / 2
        yield "pasted", work.typed < half <= work.typed + work.pasted
        yield "untyped", work.typed + work.pasted < half


def _echoes(text: Wording, prompt: Wording) -> bool:
    if text.resembles(prompt):
        return True
    return any(a.words >= ECHO_WORDS and a.share_within(b) >= 0.9 for a, b in ((text, prompt), (prompt, text)))


def _same_data(one: Any, other: Any) -> bool:
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same_data(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_data, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return abs(one - other) <= SAME_NUMBER
    return bool(one == other)

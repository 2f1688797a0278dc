"""The interface that a task kind implements, and the registry of kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from django.db.models import Q, QuerySet

from crowd.filters.rules import Matcher
from crowd.questions import Question
from jobs.context import Progress
from projects.models import Project

if TYPE_CHECKING:
    from crowd.models import Answer, Batch, Item
    from crowd.work.worker_status import WorkerStatus

AnswerData = dict[str, Any]
# It begins one of a job's transactions.
Commit = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    default: bool


@dataclass(frozen=True, slots=True)
class MediaFile:
    storage_name: str
    sha256: str


@dataclass(frozen=True, slots=True)
class Prepared:
    """An answer that has passed its kind's checks, with all that storing it takes."""

    data: AnswerData
    # Why it counts only once a reviewer has accepted it, if it does.
    hold: str = ""
    # A fault of the item that the answer reports. It becomes a flag.
    item_fault: str = ""
    # It is given the answer's id inside its transaction, so it may only write what is already worked out.
    on_stored: Callable[[int], object] | None = None


@dataclass(frozen=True)
class RuleAgainst:
    """Called with a field and its text, it gives the name of a filter rule that hits the text, if any does."""

    matcher: Matcher

    def __call__(self, field: str, text: str) -> str:
        return next(iter(self.matcher.hits(field, text)), "")


@dataclass(slots=True, eq=False)
class RowContext:
    """What a release's row holds beside its own response. Rows that share one of these are written more quickly."""

    # Rows of one group always land in one split.
    group: str
    # No true response to a prompt may be drawn as a negative for it.
    prompt: str
    # Its columns, as they are written out.
    values: dict[str, Any]
    media: MediaFile | None = None
    # Whose work it holds, such as the author of the prompt.
    worker_ids: tuple[int | None, ...] = ()
    # Where its texts came from.
    origins: tuple[str, ...] = ()


@dataclass(slots=True)
class ReleaseRow:
    task: str
    id: int
    context: RowContext
    response: str
    worker_id: int | None
    origin: str
    # Why the row is counted but not released, if it is not.
    left_out: str | None = None
    # The filter rule that left it out.
    rule: str = ""
    # An admin has corrected the response or its prompt.
    corrected: bool = False
    # Its values for the columns that only some releases have, and how many of them are withheld.
    added: Mapping[str, Any] | None = None
    withheld: int = 0
    # These two are set only for a row that was imported with them.
    split: str | None = None
    negatives: Sequence[str] | None = None


class TaskKind(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    # The answer's filterable fields, with their labels.
    fields: ClassVar[Mapping[str, str]]
    # The answer's fields that hold no text.
    other_fields: ClassVar[Sequence[str]] = ()
    # What an answer may have besides. Any other key is refused.
    optional_fields: ClassVar[Sequence[str]] = ()
    # What a batch asks until it sets its own questions. A kind that has some asks nothing but its batch's questions,
    # and the first of them is the one that a later turn responds to.
    built_in_questions: ClassVar[Sequence[Question]] = ()
    default_answers_per_item: ClassVar[int]
    options: ClassVar[Sequence[Option]] = ()
    # It ends the sentence "12 items were left out: …", for those that `eligible_items` passes over.
    ineligible_because: ClassVar[str] = "they do not suit the batch's options"
    # Each usable answer of this other kind becomes an item of this one, unless that kind merges its answers.
    source_kind: ClassVar[str | None] = None
    # A batch can ask for its own answers to become its items, as the later turns of a dialogue.
    has_turns: ClassVar[bool] = False
    # The worker's page: a template for its markup, a module that fills it in, and its styles.
    template: ClassVar[str]
    script: ClassVar[str]
    stylesheet: ClassVar[str]
    # The template that draws a presented item in the console.
    thumbnail_template: ClassVar[str]
    # For the gallery: the lookups from an item to the name that it is found by, and to its picture if items share one.
    name_path: ClassVar[str] = "pk"
    picture_path: ClassVar[str | None] = None
    # It matches the items whose picture or video was never given.
    without_file: ClassVar[Q] = Q(pk__in=())
    release_tasks: ClassVar[Sequence[str]] = ()
    # The name of the console page on which one answer is reviewed in full, if its card is not enough.
    review_page: ClassVar[str | None] = None
    # A reviewer can return an answer to its writer.
    revisable: ClassVar[bool] = False
    # Further SQL that a slot `s` must meet to be offered to `%(worker)s`. It begins with AND.
    slot_condition: ClassVar[str] = ""

    @abstractmethod
    def default_instructions(self) -> str:
        """Return a new batch's instructions, in the active language."""

    def instructions_for(self, batch: "Batch") -> str:
        """Return the default instructions that fit what a batch will show. The batch may not be saved yet."""
        return self.default_instructions()

    def instruction_variants(self) -> list[str]:
        """Return every text that `instructions_for` can give, always in the same order."""
        return [self.default_instructions()]

    def make_items(self, batch: "Batch") -> None:  # noqa: B027
        """Make the items that exist only once a batch could take them. It locks for itself, and can be repeated."""

    def count_unmade_items(self, batch: "Batch") -> int:
        """Count the items that `make_items` would make now. They have no imported row, and suit the batch."""
        return 0

    def first_answers(self, batch: "Batch") -> int | None:
        """Return how many of an item's slots are offered at first, if the kind keeps the others spare until needed."""
        return None

    def spare_slots_added(self, batch: "Batch", item_ids: Collection[int]) -> None:  # noqa: B027
        """Note that these items may now get more answers than before. Needs the project's lock."""

    def has_gold(self, batch_id: int) -> bool:
        """Return whether the batch mixes in gold items, which test its workers and are in no queue."""
        return False

    def gold_answers(self, batch: "Batch", answers: int) -> int:
        """Return at most how many answers to gold items the batch pays for on top of this many others."""
        return 0

    def take_gold_slot(self, status: "WorkerStatus", has_work: Callable[[], bool]) -> tuple[int, int] | None:
        """Lease a slot of a gold item if the worker is due one, and return its id and the item's. A claim calls it."""
        return None

    def can_be_continued(self, data: AnswerData) -> bool:
        """Return whether the answer leaves something for a later turn to respond to."""
        return True

    @abstractmethod
    def eligible_items(self, options: Mapping[str, bool]) -> Q:
        """Match the items that a batch with these options can use."""

    @abstractmethod
    def present(self, item_ids: Sequence[int], options: Mapping[str, bool]) -> dict[int, dict[str, Any]]:
        """Return what a page needs to show each item, with `has_media`. Every claim calls it, so make one query."""

    def present_to(self, worker_id: int, item_id: int, options: Mapping[str, bool]) -> dict[str, Any]:
        """Return one item as this worker sees it, with the `id` that they are told."""
        return {"id": item_id, **self.present([item_id], options)[item_id]}

    def from_workers_view(self, worker_id: int, item_id: int, answer: object) -> object:
        """Return an unchecked answer to what `present_to` showed, as an answer to what `present` shows."""
        return answer

    def in_workers_view(self, worker_id: int, item_id: int, data: AnswerData) -> AnswerData:
        """Return a stored answer as its worker gave it."""
        return data

    def present_to_staff(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        """Return what the thumbnail template gets. It may hold what no worker is to see, such as others' answers."""
        return self.present(item_ids, self.default_options())

    @abstractmethod
    def media(self, item_id: int) -> str | None:
        """Return the storage name of the item's picture or video."""

    def file(self, item_id: int, name: str) -> str | None:
        """Return the storage name of any other file that the item's page needs."""
        return None

    @abstractmethod
    def clean(self, answer: Mapping[str, Any]) -> AnswerData:
        """Return the data to store, quickly and without a query. Raises ValidationError with reasons by field."""

    def prepare(self, item_id: int, answer: Mapping[str, Any]) -> Prepared:
        """Clean the answer and check it against its item. It runs outside any transaction, so it may be slow."""
        return Prepared(self.clean(answer))

    def check(self, item_id: int, answer: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return what is wrong with an unfinished answer, for its page to show while the worker types."""
        return []

    def clean_correction(self, item_id: int, before: AnswerData, answer: Mapping[str, Any]) -> AnswerData:
        """Return the data to store for an admin's correction of `before`. It runs outside any transaction."""
        return self.clean(answer)

    def text_changed(self, answer_id: int) -> None:  # noqa: B027
        """Drop or redo what the kind made from an answer's text, in the transaction that corrects or erases it."""

    def count_parts(self, data: AnswerData) -> int:
        """Count the parts of the answer that a reviewer can comment on."""
        return 0

    @abstractmethod
    def texts(self, data: AnswerData) -> dict[str, str]:
        """Return the text that filters read, by field. A field with nothing to judge is left out."""

    def passages(self, data: AnswerData) -> Iterable[tuple[str, str]]:
        """Return each field and text that a rule is tried on. Parts come first, in order, so a hit can name them."""
        return self.texts(data).items()

    def unrepeatable(self, data: AnswerData) -> tuple[str, str] | None:
        """Return a field, and the form of its text that one worker may submit only once in a project."""
        return None

    def release_rows(self, project: Project, rule_against: RuleAgainst) -> Iterator[ReleaseRow]:
        """Yield every candidate row for a release, in the order of their ids."""
        return iter(())

    def merged_from(self, item_ids: Collection[int]) -> Mapping[int, Sequence[int]]:
        """Return the ids of any answers that were merged to make each item, which may have lost its `source`."""
        return {}

    def followed_kinds(self) -> list[str]:
        """Return the kinds whose answers can become items of this one."""
        kinds = [self.source_kind] if self.source_kind else []
        return [*kinds, self.name] if self.has_turns else kinds

    def answer_fields(self) -> list[str]:
        return [*self.fields, *self.other_fields]

    def default_options(self) -> dict[str, bool]:
        return {option.name: option.default for option in self.options}


class JudgingKind(TaskKind):
    """A kind whose batches make their own items, from the source that their `judge` setting names."""

    # What the download of current answers says about an item.
    item_columns: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def settle_settings(self, batch: "Batch", settings: dict[str, Any]) -> None:
        """Check settings that a batch is about to get, and fill in their defaults. The batch may not be saved yet."""

    @abstractmethod
    def describe_judge(self, batch: "Batch") -> str:
        """Return the setting in words."""

    @abstractmethod
    def judge_in_copy(self, batch: "Batch", copies: Mapping[int, int]) -> dict[str, Any] | None:
        """Return the setting for a copy of the project, given its batches' new ids, or None if it can have none."""

    @abstractmethod
    def require_source(self, batch: "Batch") -> None:
        """Raise Conflict if the source may not be read at present."""

    @abstractmethod
    def count_new(self, batch: "Batch") -> int:
        """Return at most how many items opening the batch would add. It is quick enough for a page."""

    @abstractmethod
    def why_empty(self, batch: "Batch") -> str:
        """Return why the batch finds no item, unless it only waits for answers."""

    @abstractmethod
    def examples(self, batch: "Batch", count: int) -> list[dict[str, Any]]:
        """Present the first items that the batch would make, with `media_url`, and store nothing."""

    @abstractmethod
    def take_items(self, batch: "Batch", progress: Progress, commit: Commit, items: int | None) -> int:
        """Add the items that the batch lacks, until it holds `items`, and return how many. `commit` takes the lock."""

    @abstractmethod
    def take_late_arrivals(self, batch: "Batch", commit: Commit, items: int | None) -> int:
        """Add the items for answers that were screened while the batch was opening, and return how many."""

    @abstractmethod
    def follow_answers(self, project_id: int, answers: Sequence["Answer"]) -> None:
        """Add and update the items on answers that are new or have changed. Needs the project's lock."""

    @abstractmethod
    def may_get_more(self, batch: "Batch") -> bool:
        """Return whether answers that are still to come may give the batch more items."""

    def tally_judged(self, batch: "Batch", good: object, written_in: int | None) -> Mapping[int, tuple[int, int]]:
        """Return how many of each worker's answers the batch has judged, and how many of those it approved."""
        return {}

    @abstractmethod
    def count_to_come(self, batch: "Batch") -> int:
        """Return at most how many items those answers would give, if the batch had room for all."""

    @abstractmethod
    def writers_of(self, item_ids: Collection[int]) -> Iterable[tuple[int, int | None]]:
        """Return each item's id with each worker whose text it shows."""

    @abstractmethod
    def items_showing(self, item_ids: Collection[int], answer_ids: Collection[int] = ()) -> "QuerySet[Item]":
        """Return the items that go out of use with these items and answers, because they show them."""

    @abstractmethod
    def describe_items(self, item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        """Return the `item_columns` of each item. One that is out of use has none of its texts."""

    @abstractmethod
    def made_items(self, batch: "Batch") -> "QuerySet[Item]":
        """Return the items that were made for the batch, and are deleted with it."""


KINDS: dict[str, TaskKind] = {}


def register_kind(kind: TaskKind) -> None:
    KINDS[kind.name] = kind


def filterable_fields() -> dict[str, str]:
    return {name: label for kind in KINDS.values() for name, label in kind.fields.items()}


def numbered_instructions(opening: str, notes: Sequence[str]) -> str:
    return "\n\n".join([opening, *(f"{number}. {note}" for number, note in enumerate(notes, start=1))])

"""Erasing a passage of an answer from every record of its project, and keeping an import from bringing it back.

The passage waits in an `ErasedText` row while the job runs, and only a hash of it outlasts the job.
"""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from crowd import sql
from crowd.filters.defaults import default_rules
from crowd.filters.hits import passages_of, texts_of
from crowd.filters.jobs import PREVIEW_RULES
from crowd.kinds import AnswerData
from crowd.models import Answer, Correction, ErasedText, Erasure, ErasureKind, Item
from crowd.privacy.erasure import Eraser, Scope, make_scope, start_erasure
from crowd.privacy.text_columns import (
    Column,
    Replace,
    cells_of,
    cells_that_may_hold,
    changed_cell,
    replaced_in,
    replaced_key,
    rewrite_cell,
    rewrite_waiting_messages,
    text_columns,
    text_of,
    texts_in,
)
from crowd.questions import added_questions
from crowd.review.corrections import correctable_fields, save_texts, versions_of
from formats.text import MASK, Passages, is_short, is_storable, squeeze
from jobs.actions import end_job
from jobs.context import JobContext
from jobs.models import JobState
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts
from projects.models import Project, Staff

HOLDS_ERASED_TEXT = "It holds text that was erased from this project, and cannot be imported again."
MAX_ANSWERS = 1000
# A passage that more of the other answers hold may be an everyday phrase.
MOST_ANSWERS_UNASKED = 10

_PLACE_NAMES = {
    "AuditEvent": "audit rows",
    "Correction": "earlier versions of answers",
    "Lease": "drafts",
    "Review": "reviews' feedback and comments",
    "RuleSet": "versions of the filter rules",
    "Batch": "batches",
    "Wording": "versions of batches' questions",
    "LedgerEntry": "ledger notes",
}
_PARITIES = bytes(byte % 2 for byte in range(256))
_PARITIES_KEPT = 8


@dataclass(frozen=True)
class TextScope(Scope):
    """The scope of a request, with what may not be stored in its erasure."""

    text: ErasedText = field(default_factory=ErasedText)
    # The other answers that hold the passage: how many, and the first of them.
    other_count: int = 0
    other_ids: Sequence[int] = ()

    @property
    def is_doubtful(self) -> bool:
        """Whether the passage may mean something else elsewhere, so that the admin must say how far to go."""
        return is_short(self.text.passage) or self.other_count > MOST_ANSWERS_UNASKED


def text_scope(answer: Answer, field: str = "", passage: str = "", everywhere: bool | None = None) -> TextScope:
    """Find what erasing a passage, or else a whole field, would cover.

    Without `everywhere`, a doubtful passage goes only from this answer and the records about it.
    """
    # Every process loads this module, and few of them need numpy.
    from crowd.review.text_lookup import answers_that_may_hold

    project, versions = answer.project, versions_of(answer)
    passage = _chosen_passage(answer, versions, field, passage)
    wanted = Passages([passage])
    quotes = {quote: Passages([quote]) for quote in _possible_quotes(answer, versions, passage)}
    other_count, other_ids, held_beside, held_apart = 0, list[int](), set[str](), set[str]()
    candidates = answers_that_may_hold(project, [passage, *quotes])
    for answer_id, data in _answers_holding(candidates, Passages([passage, *quotes])):
        if answer_id != answer.pk:
            has_passage = _holds(data, wanted)
            other_count += has_passage
            if has_passage and len(other_ids) < MAX_ANSWERS:
                other_ids.append(answer_id)
            held = held_beside if has_passage else held_apart
            held.update(quote for quote, one in quotes.items() if _holds(data, one))
    if everywhere is None:
        everywhere = not is_short(passage) and other_count <= MOST_ANSWERS_UNASKED
    if everywhere and other_count >= MAX_ANSWERS:
        raise invalid(
            "passage",
            f"{other_count:,} other answers hold this, and one erasure covers at most {MAX_ANSWERS:,}. Give a longer "
            "passage, or erase it from this answer alone.",
        )
    # What an answer that stays also holds is not private.
    private = quotes.keys() - held_apart - (set() if everywhere else held_beside)
    text = ErasedText(answer=answer, passage=passage, quotes=sorted(private), everywhere=everywhere)
    # An answer from which a correction has taken the passage stays in use, as releases find it by its text.
    named = [answer.pk] if _holds(answer.data, wanted) or not everywhere else []
    scope = make_scope(project, ErasureKind.TEXT, answer_ids=named + (other_ids if everywhere else []))
    covered = scope.item_ids, scope.answer_ids, (), scope.details
    return TextScope(project, scope.kind, *covered, text=text, other_count=other_count, other_ids=other_ids)


def erase_text(
    actor: Staff,
    answer: Answer,
    field: str = "",
    passage: str = "",
    everywhere: bool | None = None,
    etag: str | None = None,
) -> Erasure:
    def find_scope() -> Scope:
        scope = text_scope(Answer.objects.get(pk=answer.pk), field, passage, everywhere)
        for waiting in ErasedText.objects.filter(answer=answer).exclude(passage=""):
            if waiting.passage == scope.text.passage and waiting.everywhere >= scope.text.everywhere:
                raise Conflict("already_erased", "This text is being erased already.")
        if everywhere is None and scope.is_doubtful:
            raise invalid(
                "everywhere",
                f"The passage is short or common: other answers that hold it number {scope.other_count:,}. Send true "
                "to erase it from the whole project, or false to erase it from this answer alone.",
            )
        return scope

    return start_erasure(actor, answer.project, find_scope, etag)


def _chosen_passage(answer: Answer, versions: Sequence[AnswerData], field: str, passage: str) -> str:
    texts = texts_of(answer)
    if field and field not in correctable_fields(answer):
        raise invalid("field", f"This answer has no field {field[:40]!r}.")
    if not passage:
        if not field and len(texts) > 1:
            raise invalid("field", f"Give a passage, or name the field to erase: {' or '.join(texts)}.")
        passage = texts.get(field, "") if field else "".join(texts.values())
        if MASK in passage and squeeze(passage.replace(MASK, "")):
            raise invalid("passage", "Part of this field is erased already. Give the passage that is to go.")
    if not squeeze(passage.replace(MASK, "")) or not is_storable(passage):
        raise invalid("passage", "There is no text here to erase.")
    wanted = Passages([passage])
    if not any(_holds(data, wanted) for data in versions):
        raise invalid(
            "passage",
            "Neither this answer nor an earlier version of it holds that passage. A short one must be whole words.",
        )
    return passage.strip()


def _possible_quotes(answer: Answer, versions: Sequence[AnswerData], passage: str) -> set[str]:
    """Return what a filter rule may quote without the passage being found in it: a part of it, or the whole text."""
    wanted, squeezed = Passages([passage]), squeeze(passage)
    added = added_questions(answer.project)
    texts = {text for data in versions for _, text in passages_of(answer.kind, data, added) if wanted.are_in(text)}
    # A passage of several turns is quoted one turn at a time.
    found = texts | set(passage.splitlines())
    defaults = [rule.to_json() for rule in default_rules(answer.project.language)]
    tried = answer.project.jobs.filter(type=PREVIEW_RULES.name).values_list("parameters__rules", "title")
    for rules, note in [*answer.project.rule_sets.values_list("rules", "note"), *tried]:
        own = [rule for rule in rules if rule not in defaults]
        found.update(value for rule in own for value in rule.get("values", ()) if squeeze(value) in squeezed)
        # Names and notes are cut short, perhaps within the passage.
        for cut in [note, *(rule["name"].rpartition("…")[0] for rule in own)]:
            found.add(_start_of(passage, squeeze(cut)))
    return {quote for quote in found if not is_short(quote) and squeeze(quote) != squeezed}


def _start_of(passage: str, cut: str) -> str:
    """Return the longest start of the passage with which a squeezed text ends."""
    lengths = range(min(len(passage), 2 * len(cut)), 0, -1)
    return next((passage[:length] for length in lengths if cut.endswith(squeeze(passage[:length]))), "")


def _holds(data: AnswerData, passages: Passages) -> bool:
    return any(passages.are_in(text_of(value)) for value in data.values())


def masked_data(data: AnswerData, mask: Replace) -> AnswerData:
    """Return an answer's data with a mask applied that keeps lengths. A passage may run over several turns."""
    return {name: _masked_field(value, mask) for name, value in data.items()}


def _masked_field(value: Any, mask: Replace) -> Any:
    masked = io.StringIO(mask(text_of(value)), newline="")

    def next_text(text: str) -> str:
        # The line break that joins two texts is read too, and dropped.
        return masked.read(len(text) + 1)[: len(text)]

    return replaced_in(value, next_text)


def _answers_holding(candidates: Iterable[QuerySet[Answer]], passages: Passages) -> Iterator[tuple[int, AnswerData]]:
    cells = (cell for answers in candidates for cell in cells_of(Column(answers, "data")))
    return ((answer_id, data) for answer_id, data in cells if _holds(data, passages))


def mask_answer(answer_id: int, mask: Replace) -> None:
    """Apply a mask to an answer and to its earlier versions."""
    if not (answer := Answer.objects.filter(pk=answer_id).select_related("project").first()):
        return
    with transaction.atomic():
        lock_project(answer.project_id)
        answer.refresh_from_db(fields=["data", "corrected"])
        for correction in answer.corrections.all():
            Correction.objects.filter(pk=correction.pk).update(before=masked_data(correction.before, mask))
        if (data := masked_data(answer.data, mask)) != answer.data:
            answer.data = data
            save_texts(answer.project, [answer])


def _stored_text(scope: Scope) -> ErasedText | None:
    """Return the scope's passage. There is none once it is erased, or if the scope is that of a worker's name."""
    if isinstance(scope, TextScope):
        return scope.text
    return ErasedText.objects.filter(erasure=scope.erasure_id or 0).exclude(passage="").first()


def _texts(scope: Scope) -> list[str]:
    """Return what goes from the whole project."""
    if not (text := _stored_text(scope)):
        return []
    return [text.passage, *text.quotes] if text.everywhere else list(text.quotes)


def _corrected_answers(scope: Scope, text: ErasedText) -> Counter[int]:
    """Count, by answer, the earlier versions from which the passage goes."""
    corrections = Correction.objects.alias(owner=sql.unindexed("answer__project")).filter(owner=scope.project.pk)
    corrections = corrections if text.everywhere else corrections.filter(answer=text.answer_id)
    wanted, rows = Passages([text.passage]), corrections.values_list("answer", "before")
    return Counter(answer_id for answer_id, before in rows.iterator() if _holds(before, wanted))


def _copies(scope: Scope, text: ErasedText) -> Iterator[tuple[Column, Any, Callable[[Any], Any]]]:
    """Yield each cell outside the answers that holds the text, by column and key, with the change that it needs."""
    own, anywhere = Passages([text.passage]), Passages(_texts(scope))

    def change(value: Any, is_own: bool, replace: Callable[[Any, Replace], Any]) -> Any:
        if is_own:
            value = replace(value, own.masked)
        elif not text.everywhere:
            value = _masked_in_examples(value, text.answer_id, own)
        return replace(value, anywhere.masked)

    for column in text_columns([scope.project]):
        own_keys = set() if text.everywhere else _keys_about(column, text.answer)
        replace = _replaced_in_answer if column.name in ("draft", "before", "metadata") else replaced_in
        for pk, value in cells_that_may_hold(column, [text.passage, *text.quotes]):
            needed = partial(change, is_own=pk in own_keys, replace=replace)
            if changed_cell(value, needed) != value:
                yield column, pk, needed


def _replaced_in_answer(value: Any, replace: Replace) -> Any:
    """Replace in every field of a draft, an earlier version or a table's row, since users may name one as a code."""
    if isinstance(value, dict):
        return {replaced_key(name, replace): _replaced_in_answer(member, replace) for name, member in value.items()}
    if isinstance(value, list):
        return [_replaced_in_answer(member, replace) for member in value]
    return replaced_in(value, replace)


def _masked_in_examples(value: Any, answer_id: int | None, passages: Passages) -> Any:
    """Mask the parts of a JSON value that say that they are about the answer, as a rule's examples do."""
    if isinstance(value, list):
        return [_masked_in_examples(member, answer_id, passages) for member in value]
    if not isinstance(value, dict):
        return value
    if value.get("answer") == answer_id:
        return replaced_in(value, passages.masked)
    return {key: _masked_in_examples(member, answer_id, passages) for key, member in value.items()}


def _keys_about(column: Column, answer: Answer | None) -> set[Any]:
    """Return the rows that are about the answer: its reviews, its writer's flag and draft, or its imported source."""
    if answer is None:
        return set()
    meta, about = column.rows.model._meta, Q(pk__in=[])
    has_worker = any(link.name == "worker" for link in meta.fields)
    for link in (*meta.fields, *meta.many_to_many):
        if link.related_model is Answer:
            about |= Q(**{link.name: answer})
        elif link.related_model is Item and has_worker == bool(answer.worker_id):
            about |= Q(**{link.name: answer.item_id}, **({"worker": answer.worker_id} if has_worker else {}))
    return set(column.rows.model._base_manager.filter(about).values_list("pk", flat=True))


def _facts(scope: Scope) -> Facts:
    if not isinstance(scope, TextScope):
        return {}
    rows = {(column.rows.model, pk) for column, pk, _ in _copies(scope, scope.text) if column.name != "before"}
    places = Counter(_PLACE_NAMES.get(model.__name__, str(model._meta.verbose_name_plural)) for model, _ in rows)
    places[_PLACE_NAMES["Correction"]] = _corrected_answers(scope, scope.text).total()
    named = scope.details.get("answers", [])
    facts: dict[str, object] = {"Answers that it is erased from": len(named), "Which answers": named}
    if not scope.text.everywhere:
        facts["Other answers that keep it"] = scope.other_count
    return facts | {f"Copies in {place}": count for place, count in sorted(places.items()) if count}


def _mark(scope: Scope) -> None:
    if not isinstance(scope, TextScope):
        return
    text = scope.text
    text.erasure_id = scope.erasure_id or 0
    if text.everywhere and not is_short(text.passage):
        squeezed = squeeze(text.passage).encode()
        text.digest, text.length = _digest(scope.project, squeezed), len(squeezed)
        text.parities = squeezed[:_PARITIES_KEPT].translate(_PARITIES).hex()
    text.save()


def _widen(scope: Scope) -> Scope:
    """Add the answers that have come to hold the passage since the request. This trusts no index."""
    if not (text := _stored_text(scope)) or not text.everywhere:
        return scope
    found = [answer_id for answer_id, _ in _answers_holding([scope.project.answer_set.all()], Passages([text.passage]))]
    details = {**scope.details, "answers": sorted({*scope.details.get("answers", ()), *found})}
    answer_ids = sorted({*scope.answer_ids, *found})
    return Scope(scope.project, scope.kind, scope.item_ids, answer_ids, scope.storage_names, details, scope.erasure_id)


def _erase(context: JobContext, scope: Scope) -> None:
    if not (text := _stored_text(scope)):
        return
    wanted = Passages([text.passage])
    for answer_id in sorted({*scope.details.get("answers", ()), *_corrected_answers(scope, text)}):
        context.stop_if_revoked()
        mask_answer(answer_id, wanted.masked)
    # A preview that is under way would store what it has read as its examples.
    previews = scope.project.jobs.filter(type=PREVIEW_RULES.name, state=JobState.RUNNING)
    for preview in previews:
        end_job(preview, previews.filter(pk=preview.pk), JobState.CANCELLED)
    for column, pk, change in _copies(scope, text):
        context.stop_if_revoked()
        rewrite_cell(column, pk, change)
    rewrite_waiting_messages(Passages(_texts(scope)).masked)
    with context.commit():
        ErasedText.objects.filter(pk=text.pk).update(passage="", quotes=[])


def _leftovers(scope: Scope) -> Iterator[str]:
    stored = ErasedText.objects.filter(erasure=scope.erasure_id or 0)
    if stored.exclude(passage="").exists():
        yield "The passage to erase is still stored."
    if holds := _finder(scope.project, list(stored.exclude(digest=""))):
        for answer in Answer.objects.filter(pk__in=scope.details.get("answers", ())):
            if any(map(holds, [answer.search_text, *texts_in(versions_of(answer))])):
                yield f"Answer {answer.pk} still holds the erased text."


TEXT_ERASER = Eraser(
    "answers and records",
    [ErasureKind.TEXT],
    _erase,
    facts=_facts,
    leftovers=_leftovers,
    mark=_mark,
    texts=_texts,
    widen=_widen,
    is_source=True,
)


def erased_text_finder(project: Project) -> Callable[[str], bool] | None:
    """Return a function that says whether a text holds a passage that was erased, or None if none was."""
    return _finder(project, list(ErasedText.objects.filter(erasure__project=project).exclude(digest="")))


def _finder(project: Project, erased: Collection[ErasedText]) -> Callable[[str], bool] | None:
    tombstones = [(bytes.fromhex(one.parities), one.length, one.digest) for one in erased]

    def holds(text: str) -> bool:
        squeezed = squeeze(text).encode(errors="replace")
        parities = squeezed.translate(_PARITIES)
        for start, length, digest in tombstones:
            at = -1
            while (at := parities.find(start, at + 1)) >= 0 and at + length <= len(squeezed):
                if _digest(project, squeezed[at : at + length]) == digest:
                    return True
        return False

    return holds if tombstones else None


def _digest(project: Project, squeezed: bytes) -> str:
    return hashlib.sha256(project.pseudonym_salt.encode() + squeezed).hexdigest()

"""Making gold items, from reviewed answers or from what an admin writes."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet

from crowd.models import Answer, Batch, Verdict
from crowd.privacy.erasure import count_erasures
from crowd.questions import MAX_TEXT_LENGTH
from crowd.review.search import matching_answers
from formats.text import comparison_key, is_storable, normalise
from judgment.consensus import Passing, clean_passing, default_passing, describe_passing
from judgment.gold import (
    MAX_ADDED_AT_ONCE,
    MAX_GOLD,
    GoldPreview,
    cost_facts,
    gold_every,
    gold_in_use,
    guarded_facts,
    listed_gold,
    restart_plan,
)
from judgment.items import Candidate, NewItem, add_items, out_of_use, spoken_turns
from judgment.models import NEGATIVE, Gold, Mode, Role, ShownAnswer
from judgment.release_sources import ReleaseSource, RunSource
from judgment.settings import source_of
from judgment.sources import items_from_answers
from modeling.learn.settings import DIALOGS
from paraphrase.models import KIND as PARAPHRASE
from paraphrase.models import Dialog
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

# The system of a gold item's own candidates.
GOLD = "gold"
SOURCE_VERDICTS = (Verdict.ACCEPT, Verdict.EXCLUDE, Verdict.REJECT)
CANDIDATES = {Mode.RATE: 1, Mode.COMPARE: 2, Mode.SELECT: 10}

_RANDOM = secrets.SystemRandom()
# Gold and wrong candidates are drawn from this many answers, taken at random.
_POOL = 400


def _side_of(item: NewItem) -> str:
    return str(item.context["speakers"][-1] if "speakers" in item.context else item.context["side"])


def _new_key() -> str:
    """Return a random key, so that an answer whose gold item was retired can be made gold again."""
    return f"gold {secrets.token_hex()}"


@dataclass
class GoldRequest:
    """Gold items to add: from these `answers`, from `count` that have a `verdict`, or one of written `candidates`."""

    batch: Batch
    answers: Sequence[int] = ()
    verdict: str = ""
    count: int = 10
    # The first is the right one. Any that are lacking are taken from answers about other pictures.
    candidates: Sequence[str] = ()
    actions: Sequence[str] = ()
    utterance: str = ""
    # The answer whose picture and dialogue a written item shows, and for a dialog the turn, from 1.
    beside: int | None = None
    turn: int | None = None
    expected: object = None
    passing: Passing = field(init=False)
    _templates_by_dialog: dict[int, list[str]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if sum(map(bool, (self.answers, self.verdict, self.candidates))) != 1:
            raise invalid("answers", "Give exactly one of `answers`, `verdict` and `candidates`.")
        if not self.candidates and (self.actions or self.utterance or self.beside or self.turn):
            raise invalid("candidates", "`actions`, `utterance`, `beside` and `turn` apply only to a written item.")
        if self.verdict and self.verdict not in SOURCE_VERDICTS:
            raise invalid("verdict", f"Choose one of: {', '.join(SOURCE_VERDICTS)}.")
        self.mode, self.source = Mode(self.batch.judge["mode"]), source_of(self.batch)
        if self.source is None:
            raise Conflict("no_source", "The release or a run that this batch judges has been deleted.")
        self.task = self.source.task if isinstance(self.source, ReleaseSource) else ""
        of_release = PARAPHRASE if self.task == DIALOGS else "response"
        self.kind = of_release if self.task else self.batch.judge["answers"]["kind"]
        self.passing = clean_passing(self.batch, self.expected, "expected")

    @cached_property
    def items(self) -> dict[str, tuple[NewItem, int | None, str]]:
        """Return each new item by its key, with the answer that it is made from and that answer's verdict."""
        found = [(self._written(), None, "")] if self.candidates else self._from_reviewed()
        return {item.key: (item, answer_id, verdict) for item, answer_id, verdict in found}

    def preview(self) -> GoldPreview:
        every, own = gold_every(self.batch), self.own_facts()
        return GoldPreview({**own, **cost_facts(self.batch, every)}, guarded_facts(own, self.batch, every))

    def own_facts(self) -> Facts:
        present = listed_gold(self.batch).count()
        if present + len(self.items) > MAX_GOLD:
            raise Conflict("too_many", f"A batch has at most {MAX_GOLD} gold items, and this one has {present}.")
        latest = self.batch.judged_items.filter(is_gold=True).aggregate(latest=Max("pk"))["latest"]
        return {
            "Gold items to add": len(self.items),
            "Gold items so far": present,
            "Which gold items": [latest],
            "A judge passes if": describe_passing(self.passing) or "they choose the right response",
        }

    def _shaped(self, item: NewItem) -> NewItem | None:
        """Return an answer's item as the batch's own items look, or None if it has nothing for the batch's task."""
        (own,) = item.candidates
        own, context = replace(own, system=GOLD), item.context
        if self.task in ("verbal", "non_verbal"):
            own = replace(own, text=own.text if self.task == "verbal" else own.action, action="")
            # Without `turn_ids` its text is frozen, as a release's is.
            context = {name: value for name, value in context.items() if name != "turn_ids"}
            context["judged"] = "response" if self.task == "verbal" else "action"
        elif isinstance(self.source, RunSource) and (not item.depth or context["speakers"][-1] != "assistant"):
            return None
        elif self.kind == PARAPHRASE and self.mode == Mode.COMPARE and not isinstance(self.source, RunSource):
            # Two paraphrases are compared after the dialog's own turns.
            templates = self._templates(item.scene_id)[: item.depth]
            context = context | spoken_turns(templates) | {"turn_ids": [None] * item.depth}
        shaped = replace(item, key=_new_key(), candidates=[own], context=context, is_gold=True)
        return shaped if own.text or own.action else None

    def _templates(self, dialog_id: Any) -> list[str]:
        if dialog_id not in self._templates_by_dialog:
            turns = Dialog.objects.only("record_json").get(pk=dialog_id).record["turns"]
            self._templates_by_dialog[dialog_id] = [turn["text"] for turn in turns]
        return self._templates_by_dialog[dialog_id]

    def _items_of(self, answer_ids: Sequence[int]) -> Iterator[tuple[int, list[NewItem]]]:
        """Yield the items of each answer that has some, in the order given. A dialog has one for each turn."""
        for start in range(0, len(answer_ids), MAX_ADDED_AT_ONCE):
            by_answer: dict[Any, list[NewItem]] = {pk: [] for pk in answer_ids[start : start + MAX_ADDED_AT_ONCE]}
            for item in filter(None, map(self._shaped, items_from_answers(list(by_answer)))):
                by_answer[item.candidates[0].answer].append(item)
            yield from ((pk, items) for pk, items in by_answer.items() if items)

    def _showable(self) -> QuerySet[Answer]:
        return self.batch.project.answer_set.filter(kind=self.kind).exclude(out_of_use())

    @cached_property
    def _pool(self) -> list[NewItem]:
        kept = matching_answers(self.batch.project, kind=self.kind, status="kept").exclude(out_of_use())
        size = _POOL // 10 if self.kind == PARAPHRASE else _POOL
        answer_ids = list(kept.order_by("?").values_list("pk", flat=True)[:size])
        return [item for _, items in self._items_of(answer_ids) for item in items]

    @cached_property
    def _asked_pairs(self) -> set[tuple[str, str]]:
        """Return the questions of a batch that selects. As gold, one of them would give its own answer away."""
        if self.mode != Mode.SELECT or not isinstance(self.source, ReleaseSource):
            return set()
        self.source.require_usable()
        return {(row["utterance"], row["response"]) for row in self.source.rows()}

    def _from_reviewed(self) -> list[tuple[NewItem, int | None, str]]:
        name = "answers" if self.answers else "verdict"
        verdicts = self._reviewed_answers()
        if any(verdict != Verdict.ACCEPT for verdict in verdicts.values()):
            if self.mode != Mode.RATE or self.kind == PARAPHRASE:
                raise invalid(name, "Only accepted answers can be gold here, as the item must show a sound response.")
            if self.passing == default_passing(self.batch):
                raise invalid("expected", "Say what a judge should answer about responses that were not accepted.")
        suitable = (
            (self._with_wrong_candidates(item), pk, verdicts[pk])
            for pk, items in self._items_of(list(verdicts))
            if ((item := _RANDOM.choice(items)).context["utterance"], item.candidates[0].text) not in self._asked_pairs
        )
        found = list(islice(suitable, len(verdicts) if self.answers else self.count))
        if unsuitable := set(self.answers) - {pk for _, pk, _ in found}:
            raise invalid(
                name, f"Answer {min(unsuitable)} has nothing for this task, or is one of the batch's own questions."
            )
        if not found:
            raise invalid(name, f"No further {self.kind} that suits has this verdict. Review some, or write an item.")
        return list(found)

    def _reviewed_answers(self) -> dict[int, str]:
        """Return the verdict of each answer to draw from. A verdict by the judges' own votes proves nothing."""
        is_used = Exists(listed_gold(self.batch).filter(source=OuterRef("pk")))
        verdicts = [self.verdict] if self.verdict else SOURCE_VERDICTS
        reviewed = self._showable().filter(~is_used, decided_as__in=verdicts, decision__review__part_of=None)
        if self.answers:
            found = dict(reviewed.filter(pk__in=self.answers).values_list("pk", "decided_as"))
            if unknown := set(self.answers) - found.keys():
                raise invalid(
                    "answers",
                    f"Answer {min(unknown)} is gold already, or is no {self.kind} of this project that an admin has "
                    "accepted, excluded or rejected.",
                )
            return found
        # The answers that the batch does not judge come first, so that no judge sees one twice.
        is_judged = Exists(ShownAnswer.objects.filter(answer=OuterRef("pk"), judged__batch=self.batch))
        return dict(reviewed.order_by(is_judged.asc(), "?").values_list("pk", "decided_as")[:_POOL])

    def _written(self) -> NewItem:
        self._check_written_texts()
        base = self._scene()
        actions = [*self.actions, *[""] * (len(self.candidates) - len(self.actions))]
        written = [Candidate(text, GOLD, None, action) for text, action in zip(self.candidates, actions, strict=True)]
        context = {name: value for name, value in base.context.items() if name != "turn_ids"}
        if self.utterance:
            if context["utterance"] is None:
                raise invalid("utterance", "What is judged here opens its dialogue, so nothing is said before it.")
            context["utterance"] = self.utterance
        # The answer lends its scene, so the item goes out of use with it, and its writer never gets the item.
        shown = base.shown | {base.candidates[0].answer or 0: Role.CONTEXT}
        return self._with_wrong_candidates(replace(base, candidates=written, context=context, shown=shown))

    def _check_written_texts(self) -> None:
        if len(self.candidates) > CANDIDATES[self.mode]:
            raise invalid("candidates", f"An item of this batch shows at most {CANDIDATES[self.mode]}.")
        if not all(map(normalise, self.candidates)):
            raise invalid("candidates", "Each needs some text.")
        if len(set(map(comparison_key, self.candidates))) < len(self.candidates):
            raise invalid("candidates", "Two of them say the same, so neither could be the right one.")
        if self.actions and (self.task or self.kind != "response" or len(self.actions) > len(self.candidates)):
            raise invalid(
                "actions", "Give at most one for each candidate, in a batch that judges a search of responses."
            )
        for name, texts in {
            "candidates": self.candidates,
            "actions": self.actions,
            "utterance": [self.utterance],
        }.items():
            if not all(len(text) <= MAX_TEXT_LENGTH and is_storable(text) for text in texts):
                raise invalid(name, f"A text has at most {MAX_TEXT_LENGTH:,} characters, and no broken one.")

    def _scene(self) -> NewItem:
        """Return the item whose picture and dialogue a written one borrows."""
        if self.beside is None:
            if not self.utterance:
                raise invalid("beside", "Name an answer whose picture and dialogue to show, or write an utterance.")
            if not (openings := [item for item in self._pool if item.depth == 1]):
                raise invalid("beside", "The project has no answer that could lend a picture.")
            return _RANDOM.choice(openings)
        found = dict(self._items_of(list(self._showable().filter(pk=self.beside).values_list("pk", flat=True))))
        if self.beside not in found:
            raise invalid("beside", f"The project has no {self.kind} {self.beside} that suits this batch.")
        if self.kind != PARAPHRASE:
            return found[self.beside][0]
        by_turn = {item.depth + 1: item for item in found[self.beside]}
        if self.turn not in by_turn:
            raise invalid("turn", f"Give one of these turns: {', '.join(map(str, by_turn))}.")
        return by_turn[self.turn]

    def _with_wrong_candidates(self, item: NewItem) -> NewItem:
        """Fill an item's candidates up with what the same side said about other pictures."""
        if self.mode == Mode.RATE:
            return item
        candidates, shown = list(item.candidates), dict(item.shown)
        said, utterance = {comparison_key(one.text) for one in candidates}, item.context["utterance"]
        others = self._pool if len(candidates) < CANDIDATES[self.mode] else []
        for other in _RANDOM.sample(others, len(others)):
            (wrong,) = other.candidates
            is_apart = other.group != item.group and (utterance is None or other.context["utterance"] != utterance)
            is_new = comparison_key(wrong.text) not in said
            if len(candidates) < CANDIDATES[self.mode] and is_apart and is_new and _side_of(other) == _side_of(item):
                candidates.append(replace(wrong, system=NEGATIVE, answer=None))
                said.add(comparison_key(wrong.text))
                shown.setdefault(wrong.answer or 0, Role.NEGATIVE)
        if len(candidates) < CANDIDATES[self.mode]:
            raise invalid("candidates", "The project has too few answers about other pictures to be the wrong ones.")
        return replace(item, candidates=candidates, shown=shown, right=0)


def preview_gold(batch: Batch, **given: Any) -> GoldPreview:
    return GoldRequest(batch, **given).preview()


def add_gold(actor: Staff, batch: Batch, etag: str | None = None, **given: Any) -> list[Gold]:
    """Add gold items to a batch of judgments. `given` holds the fields of `GoldRequest`."""
    erasures, request = count_erasures(batch.project_id), GoldRequest(batch, **given)
    items = request.items
    with transaction.atomic():
        lock_project(batch.project_id)
        judge = batch.judge
        batch.refresh_from_db()
        sources = [answer_id for _, answer_id, _ in items.values() if answer_id]
        is_stale = batch.judge != judge or count_erasures(batch.project_id) != erasures
        if is_stale or listed_gold(batch).filter(source__in=sources).exists():
            raise Conflict("changed", "Nothing was added, because the batch or its answers have just changed.")
        require_etag(etag, guarded_facts(request.own_facts(), batch, gold_every(batch)))
        if not gold_in_use(batch.pk).exists():
            restart_plan(batch, gold_every(batch))
        rows = add_items(batch, [item for item, _, _ in items.values()])
        audit(actor, "gold.add", batch.project, batch=batch.pk, items=len(rows))
        return Gold.objects.bulk_create(
            Gold(judged=rows[key], expected=request.passing, source_id=answer_id, verdict=verdict)
            for key, (_, answer_id, verdict) in items.items()
        )

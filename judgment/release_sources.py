"""Finding the things that a batch is to judge in a release's split, or in runs' outputs."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import combinations, groupby
from operator import itemgetter

from django.db.models import F, Sum

from crowd.models import Answer, Batch
from formats.text import comparison_key
from jobs.files import chunked
from judgment.items import Candidate, NewItem
from judgment.models import HUMAN, NEGATIVE, Mode, Role
from judgment.records import answer_system, run_system
from judgment.sources import (
    _AT_ONCE,
    Source,
    compared_item,
    compared_turns,
    paired_responses,
    picture_context,
    turn_item,
    turns_with_texts,
)
from modeling.actions import require_predictions
from modeling.comparison import responses_by_line, stored_rows
from modeling.learn.run_files import TURNS
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from paraphrase.models import KIND as PARAPHRASE
from paraphrase.models import Dialog
from releases.frozen import FrozenRelease, Row
from releases.holds import require_usable
from releases.models import Release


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
                for first, second in paired_responses(
                    (json.loads(line) for *_, line in own), self._system_of, systems > 1
                ):
                    if self.task == DIALOGS:
                        yield from compared_turns(self._turn_items(first), self._turn_items(second))
                    else:
                        yield compared_item(self._response_item(first), self._response_item(second))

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
        context = picture_context("action" if self.task == "non_verbal" else "response", row, turns, actions)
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
        turns, system = turns_with_texts(dialog, (turn["text"] for turn in row["turns"])), self._system_of(row)
        return [
            turn_item(f"row {row['id']}", dialog, turns, number, [Candidate(turn["text"], system, row["answer"])])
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
        answered = list(map(self._count_answered, self.runs))
        if self.batch.judge["human"]:
            answered.append(min(sum(answered), self._count_questions()))
        return sum(map(min, combinations(answered, 2 if self.mode == Mode.COMPARE else 1)))

    def _count_questions(self) -> int:
        if self.task == DIALOGS:
            return self._count_answered(self.runs[0])
        counts = self.frozen.entry(self.task)["splits"][self.split]
        return int(counts["rows"] - counts.get("without_negatives", 0))

    def _count_answered(self, run: Run) -> int:
        if self.task == DIALOGS:
            return int(run.details["tested"]["user_turns"])
        asked = run.details.get("test_questions") or self._count_questions()
        return int(asked - run.details.get("missing", 0))

    def _system_of(self, row: Row) -> str:
        return HUMAN

    def items(self) -> Iterator[NewItem]:
        for reference, texts in self._generated() if self.task == DIALOGS else self._chosen():
            (human,) = reference.candidates
            given = zip(self.runs, texts, strict=True)
            outputs = [Candidate(text, run_system(run.pk)) for run, text in given if text is not None]
            outputs += [human] if self.batch.judge["human"] else []
            # Whoever wrote the reference knows it, whether or not it is shown.
            shown = reference.shown | ({human.answer: Role.CONTEXT} if human.answer else {})
            # The card still finds its release by this once the runs are deleted.
            context = reference.context | {"release": self.release.pk, "task": self.task}
            for sides in combinations(outputs, 2 if self.mode == Mode.COMPARE else 1):
                key = ", ".join([reference.key, *(side.system for side in sides)])
                yield replace(reference, key=key, candidates=sides, context=context, shown=shown)

    def _chosen(self) -> Iterator[tuple[NewItem, Sequence[str | None]]]:
        """Yield each test question that any run answered, with each run's top choice or own text, or else None."""
        responses = list(map(responses_by_line, self.runs))
        for number, row in enumerate(self.rows()):
            if any(texts := [own.get(number) for own in responses]):
                yield self._response_item(row), texts

    def _generated(self) -> Iterator[tuple[NewItem, Sequence[str | None]]]:
        """Yield each of the assistant's turns for which every run generated a text, with those texts."""
        for row, *predictions in zip(self.rows(), *(stored_rows(run.files[TURNS]) for run in self.runs), strict=True):
            # A reply is stored with the user's turn that it answers.
            for before, item in enumerate(self._turn_items(row)[1:]):
                replies = [one["turns"][before].get("reply") for one in predictions]
                if None not in replies and item.context["speakers"][-1] == "assistant":
                    # A prompted model's reply is empty if it could not be parsed, which is no prediction.
                    given = zip(self.runs, replies, strict=True)
                    yield item, [reply if reply or run.has_model else None for run, reply in given]

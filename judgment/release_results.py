"""What judgments say about a release: the Human rows beside its runs, and the sections of its dataset card."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists, OuterRef

from crowd.models import Answer, Batch
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.plurals import pluralise
from judgment.gold import gold_summary
from judgment.models import CHOICE, KIND, Mode
from judgment.records import Judgment
from judgment.result_tables import describe_basis, human_name, result_tables
from judgment.results import (
    FirstJudgments,
    JudgmentTable,
    compute_results,
    generated_judges,
    inputs_shown,
    runs_judged_in,
)
from judgment.statistics.intervals import Score, estimate_mean
from modeling.learn.settings import DIALOGS
from modeling.result_tables import HumanRow
from releases.frozen import FrozenRelease
from releases.models import Release
from releases.worker_names import WorkerNames
from releases.writers import CardTable

_TASKS = {
    Mode.RATE: "Judges answered questions about one text at a time",
    Mode.COMPARE: "Judges chose the better of two texts, or a tie. The two came in random order, without their source",
    Mode.SELECT: "Judges picked the true response among a question's own candidates, which came in random order",
}


def count_questions(release: Release, task: str, split: str) -> int:
    counts = FrozenRelease(release).entry(task)["splits"][split]
    return int(counts["rows"] - counts.get("without_negatives", 0))


def human_rows(release: Release, task: str) -> list[HumanRow]:
    """Return people's accuracy on a task's test questions. Batches that showed the same inputs are pooled."""
    source = {"judge__mode": Mode.SELECT, "judge__release": release.pk, "judge__task": task, "judge__split": "test"}
    by_inputs = defaultdict(list)
    for batch in Batch.objects.filter(project=release.project_id, kind=KIND, **source).order_by("id"):
        by_inputs[inputs_shown(batch)].append(batch)
    rows = (_human_row(release, task, inputs, by_inputs[inputs]) for inputs in sorted(by_inputs))
    return [row for row in rows if row]


def _human_row(release: Release, task: str, inputs: str, batches: Sequence[Batch]) -> HumanRow | None:
    questions, workers, used = set(), set(), []
    columns = ("item", "worker", "item__judged__group", "item__judged__key", "item__judged__right", "data")

    def scores() -> Iterator[Score]:
        # This leaves the ten texts unread, which is most of the work of `usable_judgments`.
        for batch in batches:
            first = FirstJudgments(batch)
            answers = batch.answer_set.filter(item__withdrawn=False, item__judged__is_gold=False).order_by("id")
            rows = answers.values_list(*columns, *USABILITY_COLUMNS).iterator()
            for item, worker, group, key, right, data, *usability in rows:
                if not why_unusable(usability) and first.admit(item):
                    questions.add(key)
                    workers.add(worker)
                    if batch.pk not in used:
                        used.append(batch.pk)
                    yield Score(group, worker, data[CHOICE] == right)

    if (accuracy := estimate_mean(scores())) is None:
        return None
    return HumanRow(
        name=human_name(len(workers & generated_judges(batches))),
        release=release.pk,
        task=task,
        inputs=inputs,
        r10_at_1=accuracy.value,
        interval=None if accuracy.low is None or accuracy.high is None else [accuracy.low, accuracy.high],
        questions=len(questions),
        test_questions=count_questions(release, task, "test"),
        judgments=accuracy.judgments,
        workers=len(workers),
        batches=used,
    )


def _release_and_task(batch: Batch) -> tuple[int | None, str | None]:
    """Return what a batch's items come from, unless that is a search. The items outlast their runs."""
    if runs := runs_judged_in(batch):
        return runs[0].release_id, runs[0].task
    source = batch.judge
    if "runs" in source:
        source = batch.judged_items.filter(context__has_key="release").values_list("context", flat=True).first() or {}
    return source.get("release"), source.get("task")


@dataclass
class _Card:
    """Finds which of a project's judgments concern one release."""

    frozen: FrozenRelease

    @cached_property
    def replaced(self) -> set[int]:
        """The releases of which this one is a reissue. What it lacks of theirs has left the judgments too."""
        if not (reissue := self.frozen.manifest.get("reissue")):
            return set()
        earlier = self.frozen.release.project.releases.filter(pk__lt=self.frozen.release.pk)
        between = earlier.filter(manifest__reissue__original=reissue["original"]).values_list("pk", flat=True)
        return {reissue["original"], reissue["of"]["id"], *between}

    @cached_property
    def answers(self) -> set[int | None]:
        """The answers whose text the release holds. A corrected one may not read as its judges saw it."""
        if "published" in self.frozen.manifest:
            return set()
        held: set[int | None] = set()
        for task, split in self.frozen.parts():
            for row in self.frozen.rows(task, split):
                if task == DIALOGS:
                    held.add(row["answer"])
                else:
                    held.update([row["id"], row["utterance_id"], *(row.get("history_ids") or ())])
        corrected = self.frozen.release.project.answer_set.filter(corrections__isnull=False)
        return held - {None, *corrected.values_list("pk", flat=True)}

    def subject_of(self, batch: Batch) -> tuple[str, Callable[[Judgment], bool]] | None:
        """Return a sentence on what a batch judged, and a test for its judgments that concern the release."""
        judge = batch.judge
        source, task = _release_and_task(batch)
        if source != self.frozen.release.pk and source not in self.replaced:
            if "runs" in judge or judge["mode"] == Mode.SELECT:
                return None
            sentence = "Only the judgments of answers that this release holds, and that were never corrected, count"
            return sentence, lambda judgment: self.answers.issuperset(judgment.answers)
        release = "a release that this one replaces" if source in self.replaced else "this release"
        if "runs" in judge:
            return f"The texts are for {task}/test of {release}", lambda judgment: True
        sentence = f"The items are from {judge['task']}/{judge['split']} of {release}"
        if judge["mode"] == Mode.SELECT and source == self.frozen.release.pk:
            questions = count_questions(self.frozen.release, judge["task"], judge["split"])
            sentence += f", which has {pluralise(questions, 'question')}"
        return sentence, lambda judgment: True


def card_tables(frozen: FrozenRelease) -> Iterator[CardTable]:
    """Yield the results that concern a release, as they stand now: most are collected after it is frozen."""
    project, card, names = frozen.release.project, _Card(frozen), None
    judged = project.batches.filter(Exists(Answer.objects.filter(batch=OuterRef("pk"))), kind=KIND)
    for batch in judged.order_by("id"):
        if (subject := card.subject_of(batch)) is None:
            continue
        results = compute_results(JudgmentTable(batch, subject[1]))
        if not results["judgments"]:
            continue
        names = names or WorkerNames(project)
        title = f"Judgments of batch {batch.pk}, “{names.masked(batch.name)}”"
        shown = "the picture or scene where there was one" if batch.options["show_picture"] else "no picture"
        if batch.options["show_picture"] and not batch.options["show_gaze_line"]:
            shown += ", but no gaze line"
        sentences = [
            f"{_TASKS[batch.judge['mode']]}.",
            f"They saw {shown}.",
            f"{subject[0]}.",
            *describe_basis(results),
        ]
        if (gold := gold_summary(batch))["judgments"]:
            checks = pluralise(gold["judgments"], "judgment")
            sentences.append(f"Judges also gave {checks} of gold items, and missed {gold['missed']:,} of them.")
        sentences.append(f"The results are as of {results['computed_at'][:10]}.")
        for table in result_tables(results):
            rows = [[names.masked(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows]
            rows = [["–" if cell is None else cell for cell in row] for row in rows]
            yield CardTable(title, " ".join([*sentences, f"{table.caption}."]), table.header, rows)
            title, sentences = "", []

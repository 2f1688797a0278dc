"""What a batch's judgments show: agreement, aggregated labels, means, win rates and the ranking of systems.

A large batch's results are computed by a job, and are read back from that job while they still hold.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import cycle
from typing import Any

from django.db import transaction
from django.db.models import Count, Max, Q, Sum
from django.utils import timezone

from crowd.models import Batch, Seat
from crowd.questions import Question, questions_of
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed, Progress, no_progress
from jobs.models import Job, JobState
from judgment.lazy_results import COMPUTE_RESULTS
from judgment.models import CHOICE, TIE, JudgedItem, Mode
from judgment.records import Judgment, system_names, unasked_ties, usable_judgments
from judgment.settings import LOWER_IS_BETTER
from judgment.statistics.agreement import Level, measure_agreement
from judgment.statistics.intervals import Estimate, Score, estimate_mean
from judgment.statistics.labels import Aggregate, aggregate_labels
from judgment.statistics.systems import DifferenceFinding, Preference, Ranking, rank_by_preferences, rank_by_scores
from modeling.models import Run
from modeling.result_tables import coverage_note, model_name
from projects.actions import lock_project
from projects.models import Staff
from releases.draft import pseudonym_of

Results = dict[str, Any]

# The results of more judgments than this take too long for a request.
MAX_AT_ONCE = 20_000
# While judgments keep arriving, a large batch's results are computed again at most this often.
REFRESH = timedelta(minutes=5)
SIDES = ("first", "second")
YES, NO = "yes", "no"


@dataclass
class Measure:
    """One thing that the judges label: their choice, a question, or one box of a question that takes several."""

    name: str
    label: str
    read: Callable[[Judgment], Any]
    question: Question | None = None
    choices: Sequence[Any] = ()
    # Each judgment's label, or None where it gives none.
    values: list[Any] = field(default_factory=list)

    @property
    def level(self) -> Level:
        # A scale's steps are in order, but nothing says that they are equally far apart.
        return Level.ORDINAL if self.question and self.question.type == "scale" else Level.NOMINAL


def side_order(systems: Sequence[str], answers: Sequence[int | None]) -> list[int]:
    """Return an item's places by system, so that “first” is the same system wherever two of them meet."""
    return sorted(range(len(systems)), key=lambda place: (systems[place], answers[place] or 0))


def measures_of(batch: Batch) -> list[Measure]:
    measures = []
    if batch.judge["mode"] == Mode.COMPARE:
        measures.append(Measure(CHOICE, "The better response", _preferred_side, choices=(*SIDES, TIE)))
    elif batch.judge["mode"] == Mode.SELECT:
        measures.append(Measure(CHOICE, "The true response", lambda judgment: judgment.choice))
    for question in questions_of(batch):
        name, label = question.name, str(question.label)
        if question.multiple:
            measures += [
                Measure(f"{name}.{box}", f"{label}: {box}", _reader(question, box), question, (YES, NO))
                for box in question.choices
            ]
        elif question.type in ("choice", "scale"):
            choices = question.choices or range(question.min, question.max + 1)
            measures.append(Measure(name, label, _reader(question), question, choices))
    return measures


def _preferred_side(judgment: Judgment) -> str:
    if not isinstance(judgment.choice, int):
        return TIE
    return SIDES[side_order(judgment.systems, judgment.answers).index(judgment.choice)]


def _reader(question: Question, box: str | None = None) -> Callable[[Judgment], Any]:
    def read(judgment: Judgment) -> Any:
        value = judgment.values.get(question.name)
        if box is None:
            return value
        # A worker who was asked and ticked nothing has said no to each box.
        was_asked = question.name in judgment.values and question.is_shown(judgment.values)
        return (YES if box in (value or ()) else NO) if was_asked else None

    return read


class FirstJudgments:
    """Tells the judgments that every item was sure to get from those that only a disputed item gets."""

    def __init__(self, batch: Batch) -> None:
        self.limit = batch.task_kind.first_answers(batch)
        self._seen = Counter[int]()

    def admit(self, item: int) -> bool:
        if self.limit is None:
            return True
        self._seen[item] += 1
        return self._seen[item] <= self.limit


class JudgmentTable:
    """A batch's usable judgments, packed as columns. With `keeps`, it holds only those that this accepts."""

    def __init__(self, batch: Batch, keeps: Callable[[Judgment], bool] = lambda judgment: True) -> None:
        self.batch, self.mode, self.measures = batch, batch.judge["mode"], measures_of(batch)
        self.items, self.workers, self.groups = array("q"), array("q"), array("q")
        # In `select`, each judgment's right place. Otherwise, its systems in the order of `side_order`.
        self.about: list[Any] = []
        # The rows that count in means and in alpha. Counting all would give disputed items more weight.
        self.counted = array("q")
        self.first, self.offered = FirstJudgments(batch), 0
        shared: dict[Any, Any] = {}
        for judgment in usable_judgments(batch):
            is_counted = self.first.admit(judgment.item)
            self.offered += is_counted
            if judgment.worker is None or not keeps(judgment):
                continue
            if is_counted:
                self.counted.append(len(self.items))
            self.items.append(judgment.item)
            self.workers.append(judgment.worker)
            self.groups.append(judgment.group)
            about = judgment.right if self.mode == Mode.SELECT else tuple(sorted(judgment.systems))
            self.about.append(shared.setdefault(about, about))
            for measure in self.measures:
                value = measure.read(judgment)
                measure.values.append(shared.setdefault(value, value))
        ties = filter(keeps, unasked_ties(batch)) if self.mode == Mode.COMPARE else ()
        self.unasked = [(tie.group, shared.setdefault(tie.systems, tie.systems)) for tie in ties]

    @cached_property
    def names(self) -> dict[str, str]:
        sides = () if self.mode == Mode.SELECT else {*self.about, *(systems for _, systems in self.unasked)}
        return system_names(self.batch, {system for systems in sides for system in systems})

    def rows(self, measure: Measure, only_counted: bool = True) -> Iterator[int]:
        rows = self.counted if only_counted else range(len(self.items))
        return (row for row in rows if measure.values[row] is not None)

    def labels(self, measure: Measure, only_counted: bool = True) -> Iterator[tuple[int, int, Any]]:
        return ((self.items[row], self.workers[row], measure.values[row]) for row in self.rows(measure, only_counted))

    def aggregate(self, measure: Measure) -> Aggregate:
        return aggregate_labels(self.labels(measure, only_counted=False), measure.level)

    def scores(self, measure: Measure, choice: Any = None) -> Iterator[Score]:
        """Yield a scale's ratings, or else 1 where `choice` was made. Items on one picture are one cluster."""
        for row in self.rows(measure):
            value = measure.values[row]
            system = self.names[self.about[row][0]] if self.mode == Mode.RATE else ""
            yield Score(self.groups[row], self.workers[row], value if choice is None else value == choice, system)

    def preferences(self) -> Iterator[Preference]:
        for row in self.counted:
            sides = dict(zip(SIDES, map(self.names.__getitem__, self.about[row]), strict=True))
            winner = sides.get(self.measures[0].values[row])
            yield Preference(self.groups[row], self.workers[row], sides["first"], sides["second"], winner)
        if not (self.unasked and self.counted):
            return
        # An identical pair weighs as much as the average pair that is asked, however far the work has come.
        asked = self.batch.judged_items.filter(is_gold=False, is_identical=False, item__withdrawn=False).count()
        weight, judges = self.offered / max(asked, 1), cycle(self.workers[row] for row in self.counted)
        for number, (group, (one, other)) in enumerate(self.unasked):
            for _ in range(round((number + 1) * weight) - round(number * weight)):
                yield Preference(group, next(judges), self.names[one], self.names[other], None)


def compute_results(table: JudgmentTable, progress: Progress = no_progress) -> Results:
    batch, questions, reliability = table.batch, [], defaultdict[int, dict[str, float]](dict)
    for number, measure in enumerate(table.measures):
        progress(number / len(table.measures), measure.label)
        aggregate = table.aggregate(measure)
        questions.append(_question_results(table, measure, aggregate))
        for worker, value in _reliability(table, measure, aggregate).items():
            reliability[worker][measure.name] = round(value, 4)
    by_worker = Counter(table.workers)
    results = {
        "batch": batch.pk,
        "mode": table.mode,
        "computed_at": timezone.now().isoformat(timespec="seconds"),
        "judgments": len(table.items),
        "items": len(set(table.items)),
        "workers": len(by_worker),
        "generated_workers": len(generated_judges([batch]) & by_worker.keys()),
        "counted_per_item": table.first.limit,
        "runs": list(map(_describe_run, runs_judged_in(batch))),
    }
    if table.mode == Mode.SELECT:
        results |= _selection_results(table)
    elif table.mode == Mode.COMPARE:
        results |= _comparison_results(table)
    if table.mode != Mode.RATE:
        results["alpha"] = questions[0]["alpha"]
    salt = batch.project.pseudonym_salt
    judges = [
        {"worker": pseudonym_of(salt, pk), "worker_id": pk, "judgments": count, "reliability": reliability[pk]}
        for pk, count in by_worker.most_common()
    ]
    return results | {"questions": questions, "judges": judges}


def runs_judged_in(batch: Batch) -> list[Run]:
    return list(Run.objects.filter(pk__in=batch.judge.get("runs", ())).defer("log", "losses").order_by("id"))


def _describe_run(run: Run) -> Results:
    """Name a run. If it did not answer its whole test split, say so: only what it answered is judged."""
    coverage = coverage_note(run, missing_are="not judged")
    return {"id": run.pk, "model": model_name(run), **({"coverage": coverage} if coverage else {})}


def generated_judges(batches: Iterable[Batch]) -> set[int]:
    return set(Seat.objects.filter(batch__in=batches, worker__generated=True).values_list("worker", flat=True))


def _question_results(table: JudgmentTable, measure: Measure, aggregate: Aggregate) -> Results:
    agreement, question = measure_agreement(table.labels(measure), measure.level), measure.question
    given, settled = Counter(value for *_, value in table.labels(measure)), Counter(aggregate.labels.values())
    choices = list(dict.fromkeys([*measure.choices, *given]))
    if table.mode == Mode.SELECT and question is None:
        right, choices = dict(zip(table.items, table.about, strict=True)), ["right", "wrong"]
        given = Counter(choices[value != right[item]] for item, _, value in table.labels(measure))
        settled = Counter(choices[value != right[item]] for item, value in aggregate.labels.items())
    results = {
        "name": measure.name,
        "label": measure.label,
        "level": agreement.level.value,
        "alpha": agreement.alpha,
        "finding": agreement.finding.value,
        "summary": agreement.summary,
        "judgments": agreement.labels,
        "counts": [{"value": value, "judgments": given[value], "items": settled[value]} for value in choices],
    }
    if question is None:
        return results
    if measure.level == Level.NOMINAL:
        # Of two choices, the second's share says nothing more.
        shown = choices[:1] if len(choices) == 2 else choices
        return results | {"shares": [{"value": value, **_means(table, measure, 0, 1, value)} for value in shown]}
    scale = {"min": question.min, "max": question.max, "lower_is_better": question.name in LOWER_IS_BETTER}
    return results | scale | _means(table, measure, question.min, question.max)


def _means(table: JudgmentTable, measure: Measure, low: int, high: int, choice: Any = None) -> Results:
    mean = estimate_mean(table.scores(measure, choice), low, high)
    ranking = rank_by_scores(table.scores(measure, choice) if table.mode == Mode.RATE else (), low, high)
    return {"mean": mean and _figures(mean), **_ranking(ranking, choice is None and measure.name in LOWER_IS_BETTER)}


def _figures(estimate: Estimate) -> Results:
    interval = None if estimate.low is None else [estimate.low, estimate.high]
    return {"value": estimate.value, "interval": interval, "judgments": estimate.judgments}


def _ranking(ranking: Ranking, lower_is_better: bool = False) -> Results:
    established = [one for one in ranking.differences if one.finding == DifferenceFinding.ESTABLISHED]
    systems = []
    for one in reversed(ranking.systems) if lower_is_better else ranking.systems:
        rank = 1 + sum(pair.better == one.system for pair in established) if lower_is_better else one.rank
        outcomes = {} if one.wins is None else {"wins": one.wins, "ties": one.ties, "losses": one.losses}
        systems.append({"system": one.system, "rank": rank, **_figures(one.estimate), **outcomes})
    differences = [
        {"higher": one.better, "lower": one.worse, **_figures(one.estimate)}
        | {"finding": one.finding.value, "summary": one.summary}
        for one in ranking.differences
    ]
    return {"systems": systems, "differences": differences}


def _reliability(table: JudgmentTable, measure: Measure, aggregate: Aggregate) -> dict[int, float]:
    """Return each worker's reliability. In `select` it is known, and otherwise it takes an item that others judged."""
    if table.mode == Mode.SELECT and measure.question is None:
        judged = zip(table.workers, measure.values, table.about, strict=True)
        hits = Counter(worker for worker, choice, right in judged if choice == right)
        return {worker: hits[worker] / count for worker, count in Counter(table.workers).items()}
    sizes = Counter(item for item, *_ in table.labels(measure, only_counted=False))
    checked = {worker for item, worker, _ in table.labels(measure, only_counted=False) if sizes[item] > 1}
    return {worker: aggregate.reliability[worker] for worker in checked}


def _comparison_results(table: JudgmentTable) -> Results:
    """Rank the systems. The ties that stand in for identical pairs are in the rates, but are no one's judgments."""
    ranking, met = _ranking(rank_by_preferences(table.preferences())), Counter[frozenset[str]]()
    for (one, other), count in Counter(table.about[row] for row in table.counted).items():
        if one != other:
            met[frozenset([table.names[one], table.names[other]])] = count
    for system in ranking["systems"]:
        system["judgments"] = sum(count for pair, count in met.items() if system["system"] in pair)
        system["ties"] = system["judgments"] - system["wins"] - system["losses"]
    for difference in ranking["differences"]:
        difference["judgments"] = met[frozenset([difference["higher"], difference["lower"]])]
    return ranking | {"identical_pairs": len(table.unasked)}


def _selection_results(table: JudgmentTable) -> Results:
    chosen = table.measures[0].values
    accuracy = estimate_mean(
        Score(table.groups[row], table.workers[row], chosen[row] == table.about[row]) for row in table.counted
    )
    return {
        "r10_at_1": accuracy and accuracy.value,
        "interval": accuracy and _figures(accuracy)["interval"],
        "inputs": inputs_shown(table.batch),
    }


def inputs_shown(batch: Batch) -> str:
    """Return what a batch's judges saw, in the letters of a run's inputs. An option shows nothing that rows lack."""
    have = JudgedItem.objects.filter(batch=batch, is_gold=False).aggregate(
        pictures=Count("pk", filter=~Q(storage_name="")),
        gazes=Count("pk", filter=~Q(storage_name="") & Q(context__gaze__0__isnull=False)),
        histories=Count("pk", filter=Q(context__history__0__isnull=False)),
    )
    inputs = "H+U" if have["histories"] else "U"
    if have["pictures"] and batch.options["show_picture"]:
        inputs += "+I+G" if have["gazes"] and batch.options["show_gaze_line"] else "+I"
    return inputs


def current_results(actor: Staff, batch: Batch) -> Results | Job:
    """Return a batch's results, or else the job that is computing them or has just failed to."""
    answers = batch.answer_set.aggregate(count=Count("*"), newest=Max("pk"))
    if answers["count"] <= MAX_AT_ONCE:
        return compute_results(JudgmentTable(batch))
    jobs = batch.project.jobs.filter(type=COMPUTE_RESULTS.name, parameters__batch=batch.pk).order_by("-id")
    seen = jobs.first()
    if seen and _still_holds(seen, batch, answers["newest"]):
        return dict(seen.result["results"]) if seen.result else seen
    with transaction.atomic():
        lock_project(batch.project_id)
        if (latest := jobs.first()) and latest != seen:
            return latest
        jobs.filter(state=JobState.DONE).update(result={})
        return enqueue(actor, batch.project, COMPUTE_RESULTS, f"Results of “{batch.name}”", batch=batch.pk)


def _still_holds(job: Job, batch: Batch, newest: int) -> bool:
    if job.finished_at is None:
        return True
    is_recent = timezone.now() - job.finished_at < REFRESH
    if not job.result:
        return is_recent and job.state != JobState.DONE
    until = job.result["newest"]
    return (is_recent or until == newest) and job.result["basis"] == _basis(batch, until)


def _basis(batch: Batch, until: int) -> list[int | None]:
    """Return numbers that change with the questions, and when a judgment up to this one starts or stops counting."""
    answers = batch.answer_set.filter(pk__lte=until, item__withdrawn=False).order_by()
    groups = answers.values_list(*USABILITY_COLUMNS).annotate(total=Sum("pk"))
    usable = sum(int(total) for *usability, total in groups if not why_unusable(usability))
    return [batch.wording, batch.task_kind.first_answers(batch), usable]


def compute_in_job(context: JobContext) -> dict[str, Any]:
    batch = Batch.objects.select_related("project").filter(pk=context.job.parameters["batch"]).first()
    if batch is None:
        raise JobFailed("The batch has been deleted.")
    newest = batch.answer_set.aggregate(newest=Max("pk", default=0))["newest"]
    basis = _basis(batch, newest)
    return {"newest": newest, "basis": basis, "results": compute_results(JudgmentTable(batch), context.progress)}

"""Finished runs side by side, on the same test questions."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from statistics import fmean
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet

from modeling.actions import require_predictions
from modeling.learn.run_files import SCORES
from modeling.learn.selection.metrics import SELECTION_METRICS, difference_interval, question_metrics, true_rank
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from modeling.result_tables import inputs_label
from projects.errors import Conflict, invalid
from releases.frozen import Row
from releases.models import split_file

MAX_RUNS = 10


@dataclass(frozen=True, slots=True)
class ModelChoice:
    # The choice's place among the candidates, of which the true response is the first.
    place: int
    rank: int
    metrics: dict[str, float]

    @property
    def is_right(self) -> bool:
        return self.rank == 1


# A question's line in the test split, with each run's choice.
AnsweredQuestion = tuple[int, tuple[ModelChoice, ...]]


@dataclass(frozen=True)
class QuestionFilter:
    label: str
    keeps: Callable[[Sequence[ModelChoice]], bool]
    note: str = ""


def chosen_runs(visible: QuerySet[Run], given: Iterable[str]) -> list[Run]:
    """Return the runs with these ids, which may be given one by one or joined by commas."""
    parts = list(dict.fromkeys(part for text in given for part in text.replace(",", " ").split()))
    if not 1 <= len(parts) <= MAX_RUNS or not all(part.isdecimal() and len(part) <= 18 for part in parts):
        raise invalid("runs", f"Choose 1 to {MAX_RUNS} runs.")
    found = visible.select_related("job", "release").defer("log").in_bulk(map(int, parts))
    if missing := [part for part in parts if int(part) not in found]:
        raise invalid("runs", f"There is no run {missing[0]} that is open to you.")
    if len({run.task == DIALOGS for run in found.values()}) > 1:
        raise invalid("runs", "Runs on dialogs have other metrics than runs of response selection. Choose one kind.")
    return [found[int(part)] for part in parts]


def share_questions(runs: Sequence[Run]) -> bool:
    return len({(run.release_id, run.task) for run in runs}) == 1 and all(SCORES in run.files for run in runs)


def leads_over_first(runs: Sequence[Run]) -> list[dict[str, dict[str, Any]] | None]:
    """Return how far each run is ahead of the first, question by question, or None if its questions differ."""
    return [_lead_over(run, runs[0]) if run != runs[0] and share_questions([runs[0], run]) else None for run in runs]


def _lead_over(run: Run, first: Run) -> dict[str, dict[str, Any]]:
    groups = list(_scorable_lines(_test_file(run)).values())
    pairs = list(zip(_read_choices(run.files[SCORES]), _read_choices(first.files[SCORES]), strict=True))
    gaps = {name: [ours.metrics[name] - theirs.metrics[name] for ours, theirs in pairs] for name in SELECTION_METRICS}
    return {
        name: {"mean": fmean(values), "interval": difference_interval(values, groups)} for name, values in gaps.items()
    }


def question_filters(runs: Sequence[Run]) -> dict[str, QuestionFilter]:
    """Return the filters by name. An input helped where only the model that has it is right."""
    filters = {"all": QuestionFilter("All", lambda choices: True)}
    run_inputs = [inputs_label(run) for run in runs]
    for place, run in enumerate(runs):
        if run.settings.get("shuffle_gaze"):
            run_inputs[place] = run_inputs[place].removesuffix("+G")

    def first_of(*inputs: str) -> int | None:
        return next((run_inputs.index(one) for one in inputs if one in run_inputs), None)

    def beats(label: str, winner: int, loser: int) -> QuestionFilter:
        note = f"Run {runs[winner].pk} is right, and run {runs[loser].pk} is wrong."
        return QuestionFilter(label, lambda choices: choices[winner].is_right and not choices[loser].is_right, note)

    # An input is judged between runs that either both read the history, or neither.
    text = "U" if any(one.startswith("U") for one in run_inputs) else "H+U"
    others = next((one for one in run_inputs if f"H+{one}" in run_inputs), "U")
    pairs = {
        "gaze": (first_of(f"{text}+I+G"), first_of(f"{text}+I", text)),
        "picture": (first_of(f"{text}+I"), first_of(text)),
        "history": (first_of(f"H+{others}"), first_of(others)),
    }
    for name, (having, lacking) in pairs.items():
        if having is not None and lacking is not None:
            filters[f"{name}_helped"] = beats(f"{name.capitalize()} helped", having, lacking)
            filters[f"{name}_hurt"] = beats(f"{name.capitalize()} hurt", lacking, having)
    if len(runs) > 1:
        filters["disagree"] = QuestionFilter("Models disagree", lambda choices: len({one.place for one in choices}) > 1)
    return filters | {"missed": QuestionFilter("Missed", lambda choices: not any(one.is_right for one in choices))}


def answered_questions(runs: Sequence[Run], show: str) -> list[AnsweredQuestion]:
    for run in runs:
        require_predictions(run)
    if not share_questions(runs):
        raise Conflict("other_questions", "Choose runs of response selection on one task of one release.")
    if show not in (filters := question_filters(runs)):
        raise invalid("show", f"For these runs, choose one of: {', '.join(filters)}.")
    choices = zip(*(_read_choices(run.files[SCORES]) for run in runs), strict=True)
    lines = _scorable_lines(_test_file(runs[0]))
    return [(line, own) for line, own in zip(lines, choices, strict=True) if filters[show].keeps(own)]


def describe_questions(runs: Sequence[Run], answered: Iterable[AnsweredQuestion]) -> list[Row]:
    wanted = dict(answered)
    with default_storage.open(_test_file(runs[0])) as lines:
        read = enumerate(islice(lines, max(wanted, default=-1) + 1))
        return [_describe(json.loads(line), runs, wanted[number]) for number, line in read if number in wanted]


def _describe(row: Row, runs: Sequence[Run], choices: Sequence[ModelChoice]) -> Row:
    candidates = [row["response"], *row["negatives"]]
    shown = ("id", "utterance", "response", "negatives", "image", "media", "width", "height", "eye", "gaze")
    return {name: row.get(name) for name in shown} | {
        "history": row.get("history") or [],
        "choices": [
            {"run": run.pk, "response": candidates[choice.place], "right": choice.is_right, "true_rank": choice.rank}
            for run, choice in zip(runs, choices, strict=True)
        ],
    }


def _test_file(run: Run) -> str:
    return str(run.release.files[split_file(run.task, "test")])


def stored_rows(storage_name: str) -> Iterator[Row]:
    with default_storage.open(storage_name) as lines:
        yield from map(json.loads, lines)


# Stored files never change, so their names are safe keys. No text is cached, since no erasure could reach it.
@lru_cache(maxsize=2)
def _scorable_lines(storage_name: str) -> dict[int, int]:
    """Return the number of each line that has negatives, with that of the first such line to show its picture."""
    first_lines: dict[object, int] = {}
    scorable = ((number, row) for number, row in enumerate(stored_rows(storage_name)) if row["negatives"])
    return {number: first_lines.setdefault(row.get("image") or number, number) for number, row in scorable}


@lru_cache(maxsize=MAX_RUNS)
def _read_choices(storage_name: str) -> list[ModelChoice]:
    return [choice_from_scores(row["scores"]) for row in stored_rows(storage_name)]


def choice_from_scores(scores: list[float]) -> ModelChoice:
    rank = true_rank(scores)
    # A tie goes against the model, here as in the metrics.
    place = 0 if rank == 1 else max(range(1, len(scores)), key=scores.__getitem__)
    return ModelChoice(place, rank, question_metrics(scores))

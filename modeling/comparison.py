"""Finished runs side by side, on the same test questions."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, permutations
from statistics import fmean
from typing import Any, NamedTuple

from django.core.files.storage import default_storage
from django.db.models import QuerySet

from modeling.actions import require_predictions
from modeling.learn.run_files import SCORES
from modeling.learn.selection.metrics import difference_interval, true_rank
from modeling.learn.selection.predictions import PredictionKind, line_kind, line_metrics
from modeling.learn.settings import DIALOG_SETTINGS_USED, DIALOGS, PAPER_ONLY
from modeling.models import Run
from modeling.result_tables import inputs_label
from projects.errors import Conflict, invalid
from releases.frozen import Row
from releases.models import split_file

MAX_RUNS = 10
# A filter's name and label, and what one run must read more than another. The first pair that is found has the name.
_INPUT_FILTERS = (
    ("gaze", "Gaze", {"G"}),
    ("gaze", "Picture and gaze", {"I", "G"}),
    ("picture", "Picture", {"I"}),
    ("history", "History", {"H"}),
)
_INPUT_SETTINGS = ("inputs", "history", "shuffle_gaze")
# These say where a run is made, and what it draws at random. They make no better or worse model.
_INCIDENTAL_SETTINGS = (
    *("device", "precision", "processes", "loader_workers", "checkpoint_seconds"),
    *("seed", "sample", "max_requests"),
)


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """What a run made of one question, without its text."""

    # The choice's place among the candidates, of which the true response is the first. A generated text has none.
    place: int | None
    # The true response's rank, which only scores can give.
    rank: int | None
    metrics: dict[str, float]
    is_missing: bool
    # Its line in the run's own file.
    line: int

    @property
    def is_right(self) -> bool | None:
        return bool(self.metrics["r10_at_1"]) if "r10_at_1" in self.metrics else None


class _TestLine(NamedTuple):
    number: int
    id: object
    # The number of the first line that shows its picture.
    group: int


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


def settings_in_use(run: Run) -> dict[str, Any]:
    """Return a run's settings, less those that its recipe and inputs do not read."""
    if not run.has_model:
        unused = set() if "I" in inputs_label(run) else {"split_image"}
        return {name: value for name, value in sorted(run.settings.items()) if value != "" and name not in unused}
    if run.task == DIALOGS:
        return {name: run.settings[name] for name in sorted(("recipe", *DIALOG_SETTINGS_USED[run.recipe]))}
    settings, unused = run.settings, set()
    if run.recipe == "fast":
        unused |= set(PAPER_ONLY)
    if "I" not in settings["inputs"]:
        unused |= {"image_model", "image_encoder", "freeze_image", "shuffle_gaze"}
    unused |= {"encoder", "pooling", "freeze_layers"} if settings["text_model"] == "lstm" else {"word_vectors"}
    return {name: value for name, value in sorted(settings.items()) if name not in unused}


def share_questions(runs: Sequence[Run]) -> bool:
    return len({(run.release_id, run.task) for run in runs}) == 1 and all(SCORES in run.files for run in runs)


def leads_over_first(runs: Sequence[Run]) -> list[dict[str, dict[str, Any]] | None]:
    """Return how far each run is ahead of the first, question by question, or None if its questions differ."""
    return [_lead_over(run, runs[0]) if run != runs[0] and share_questions([runs[0], run]) else None for run in runs]


def _lead_over(run: Run, first: Run) -> dict[str, dict[str, Any]] | None:
    """Return the lead in each metric that both runs have, on the questions that both were asked."""
    if not (shared := _shared_questions([run, first])):
        return None
    group_of = {line.number: line.group for line in _scorable_lines(_test_file(run))}
    groups, pairs = [group_of[number] for number, _ in shared], [choices for _, choices in shared]
    names = [name for name in pairs[0][0].metrics if name in pairs[0][1].metrics]
    gaps = {name: [ours.metrics[name] - theirs.metrics[name] for ours, theirs in pairs] for name in names}
    return {
        name: {"mean": fmean(values), "interval": difference_interval(values, groups), "questions": len(values)}
        for name, values in gaps.items()
    } or None


def _shared_questions(runs: Sequence[Run]) -> list[AnsweredQuestion]:
    """Return the questions that every run was asked. A run on a sample was asked only some."""
    own = [_read_choices(run.files[SCORES], _test_file(run)) for run in runs]
    numbers = sorted(set(own[0]).intersection(*own))
    return [(number, tuple(choices[number] for choices in own)) for number in numbers]


def question_filters(runs: Sequence[Run]) -> dict[str, QuestionFilter]:
    """Return the filters by name. An input helped where only the model that has it is right."""
    filters = {"all": QuestionFilter("All", lambda choices: True)}
    # A generated text is neither right nor wrong.
    selecting = [place for place, run in enumerate(runs) if not run.is_generated]

    def beats(label: str, winner: int, loser: int) -> QuestionFilter:
        note = f"Run {runs[winner].pk} is right, and run {runs[loser].pk} is wrong."
        return QuestionFilter(label, lambda own: bool(own[winner].is_right and not own[loser].is_right), note)

    inputs = {place: _inputs_read(runs[place]) for place in selecting}
    alike = [
        (one, other) for one, other in permutations(selecting, 2) if _differ_only_in_inputs(runs[one], runs[other])
    ]
    for name, label, added in _INPUT_FILTERS:
        for having, lacking in alike:
            if inputs[having] > inputs[lacking] and inputs[having] - inputs[lacking] == added:
                filters.setdefault(f"{name}_helped", beats(f"{label} helped", having, lacking))
                filters.setdefault(f"{name}_hurt", beats(f"{label} hurt", lacking, having))
    if len(selecting) > 1:
        filters["disagree"] = QuestionFilter(
            "Models disagree", lambda own: len({own[at].place for at in selecting}) > 1
        )
    if selecting:
        filters["missed"] = QuestionFilter("Missed", lambda own: not any(one.is_right for one in own))
    if any(run.details.get("missing") for run in runs):
        filters["missing"] = QuestionFilter("No prediction", lambda own: any(one.is_missing for one in own))
    return filters


def _differ_only_in_inputs(one: Run, other: Run) -> bool:
    """Return whether a difference between two runs can be put down to what they read."""
    if _origin_of_model(one) != _origin_of_model(other):
        return False
    ours, theirs = settings_in_use(one), settings_in_use(other)
    ignored = {*_INPUT_SETTINGS, *_INCIDENTAL_SETTINGS}
    if bool(ours.get("history")) != bool(theirs.get("history")):
        # The history needs room, so its default is higher.
        ignored.add("max_tokens")
    # A setting that only one of them uses, such as its image encoder, comes with the input.
    return all(ours[name] == theirs[name] for name in (ours.keys() & theirs.keys()) - ignored)


def _origin_of_model(run: Run) -> tuple[object, ...]:
    trained = run.source or run
    return run.recipe, trained.release_id, trained.task, run.settings.get("endpoint")


def _inputs_read(run: Run) -> set[str]:
    """Return the letters of a run's inputs. A shuffled gaze tells the model nothing, so it does not count."""
    return set(inputs_label(run).split("+")) - ({"G"} if run.settings.get("shuffle_gaze") else set())


def answered_questions(runs: Sequence[Run], show: str) -> list[AnsweredQuestion]:
    for run in runs:
        require_predictions(run)
    if not share_questions(runs):
        raise Conflict("other_questions", "Choose runs of response selection on one task of one release.")
    if show not in (filters := question_filters(runs)):
        raise invalid("show", f"For these runs, choose one of: {', '.join(filters)}.")
    return [(line, own) for line, own in _shared_questions(runs) if filters[show].keeps(own)]


def describe_questions(runs: Sequence[Run], answered: Iterable[AnsweredQuestion]) -> list[Row]:
    wanted = dict(answered)
    generated = [
        _rows_at(run.files[SCORES], {own[at].line for own in wanted.values()}) if run.is_generated else {}
        for at, run in enumerate(runs)
    ]
    return [
        _describe(
            row, runs, wanted[number], [rows.get(one.line) for rows, one in zip(generated, wanted[number], strict=True)]
        )
        for number, row in _rows_at(_test_file(runs[0]), wanted.keys()).items()
    ]


def _rows_at(storage_name: str, numbers: Collection[int]) -> dict[int, Row]:
    with default_storage.open(storage_name) as lines:
        read = enumerate(islice(lines, max(numbers, default=-1) + 1))
        return {number: json.loads(line) for number, line in read if number in numbers}


def _describe(row: Row, runs: Sequence[Run], choices: Sequence[ModelChoice], generated: Sequence[Row | None]) -> Row:
    candidates = [row["response"], *row["negatives"]]

    def describe_choice(run: Run, choice: ModelChoice, own: Row | None) -> Row:
        response = None if choice.place is None else candidates[choice.place]
        described = {"run": run.pk, "response": response, "right": choice.is_right, "true_rank": choice.rank}
        return described | {"response": own["text"], **choice.metrics} if own else described

    shown = ("id", "utterance", "response", "negatives", "image", "media", "width", "height", "eye", "gaze")
    return {name: row.get(name) for name in shown} | {
        "history": row.get("history") or [],
        "references": next((own["references"] for own in generated if own), []),
        "choices": list(map(describe_choice, runs, choices, generated)),
    }


def responses_by_line(run: Run) -> dict[int, str]:
    """Return the text that a run chose or generated for each line of the test split, where it has one."""
    choices = _read_choices(run.files[SCORES], _test_file(run))
    numbers, responses = {choice.line: number for number, choice in choices.items()}, {}
    for at, row in enumerate(stored_rows(run.files[SCORES])):
        place = choices[numbers[at]].place
        if text := row.get("text") if place is None else row["candidates"][place]:
            responses[numbers[at]] = text
    return responses


def _test_file(run: Run) -> str:
    return str(run.release.files[split_file(run.task, "test")])


def stored_rows(storage_name: str) -> Iterator[Row]:
    with default_storage.open(storage_name) as lines:
        yield from map(json.loads, lines)


# Stored files never change, so their names are safe keys. No text is cached, since no erasure could reach it.
@lru_cache(maxsize=2)
def _scorable_lines(storage_name: str) -> list[_TestLine]:
    """Return the lines of a test split that have negatives."""
    first_lines: dict[object, int] = {}
    scorable = ((number, row) for number, row in enumerate(stored_rows(storage_name)) if row["negatives"])
    return [
        _TestLine(number, row["id"], first_lines.setdefault(row.get("image") or number, number))
        for number, row in scorable
    ]


@lru_cache(maxsize=MAX_RUNS)
def _read_choices(storage_name: str, test_storage_name: str) -> dict[int, ModelChoice]:
    """Return a run's choices by their question's line in the test split."""
    lines = _scorable_lines(test_storage_name)
    numbers = {line.id: line.number for line in lines}
    # The first runs wrote no ids, and had every question in order.
    return {
        numbers[row["id"]] if row.get("id") is not None else lines[at].number: _choice_of(row, at)
        for at, row in enumerate(stored_rows(storage_name))
    }


def _choice_of(row: Row, line: int) -> ModelChoice:
    kind, place, rank = line_kind(row), None, None
    prediction = row[kind]
    if prediction is not None and kind == PredictionKind.CHOICE:
        place = row["candidates"].index(prediction)
    elif prediction is not None and kind == PredictionKind.SCORES:
        rank = true_rank(prediction)
        # A tie goes against the model, here as in the metrics.
        place = 0 if rank == 1 else max(range(1, len(prediction)), key=prediction.__getitem__)
    return ModelChoice(place, rank, line_metrics(row), prediction is None, line)

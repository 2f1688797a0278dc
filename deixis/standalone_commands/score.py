"""`deixis score`: metrics for predictions and labels that were made anywhere. It needs no torch."""

import argparse
import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from deixis.standalone_commands.downloaded_release import opened_test_split
from deixis.standalone_commands.read import add_encoding_option, open_input
from formats.errors import FormatError, Problem
from formats.json_files import JsonLines, read_json_text
from formats.label_tables import read_label_table
from judgment.statistics.agreement import AgreementFinding, Level, measure_agreement
from judgment.statistics.labels import aggregate_labels
from modeling.learn.chance import chance_warnings
from modeling.learn.dialogs.prediction_files import TurnKey, read_responses, read_states
from modeling.learn.dialogs.predictions import score_dialog_file
from modeling.learn.dialogs.state_metrics import State, state_metrics
from modeling.learn.errors import RunError
from modeling.learn.release_checks import PlanError
from modeling.learn.selection.metrics import selection_metrics
from modeling.learn.selection.prediction_files import score_file

CANDIDATES = 10
MAX_PROBLEMS_SHOWN = 20

Label = TypeVar("Label")


def score_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis score", description="Score predictions or labels, and print the metrics as JSON."
    )
    tasks = parser.add_subparsers(dest="task", required=True)
    selection = tasks.add_parser("selection", help="response selection: R10@1, R10@2, R10@5 and R2@1")
    selection.add_argument("file", type=Path, metavar="FILE", help="JSON lines with `scores`, the true one first")
    add_encoding_option(selection)
    predictions = tasks.add_parser("predictions", help="a file of predictions, against a release's test split")
    predictions.add_argument("release", type=Path, metavar="RELEASE", help="a release.zip, or the folder it unpacks to")
    predictions.add_argument(
        "file", type=Path, metavar="FILE", help="JSON lines: `id`, and `scores`, `choice`, `text` or `turns`"
    )
    predictions.add_argument(
        "--task", dest="release_task", metavar="TASK", help="verbal, non_verbal or dialogs, if it has several"
    )
    add_encoding_option(predictions)
    for name, help_text in (("dst", "dialog states and coreference: F1 and joint accuracy"), ("bleu", "responses")):
        dialogs = tasks.add_parser(name, help=help_text)
        dialogs.add_argument("true", type=Path, metavar="TRUE", help="a SIMMC dialog file, such as simmc/test.json")
        dialogs.add_argument("predicted", type=Path, metavar="PREDICTED", help="in SIMMC's submission format")
        add_encoding_option(dialogs)
    agreement = tasks.add_parser("agreement", help="workers' labels: Krippendorff's alpha, and each item's label")
    agreement.add_argument("file", type=Path, metavar="FILE", help="a table with the columns item, worker and label")
    agreement.add_argument(
        "--level",
        choices=[level.value for level in Level],
        default=Level.NOMINAL,
        help="whether the labels are classes (the default), ranked numbers or measurements",
    )
    agreement.add_argument("--label", default="", metavar="COLUMN", help="the labels' column, if it has another name")
    add_encoding_option(agreement)
    args = parser.parse_args(argv)
    try:
        if args.task == "selection":
            metrics = _score_selection(args.file, args.encoding)
        elif args.task == "predictions":
            metrics = _score_predictions(args.release, args.release_task, args.file, args.encoding)
        elif args.task == "agreement":
            metrics = _score_agreement(args.file, args.encoding, Level(args.level), args.label)
        else:
            metrics = _score_dialogs(args.task, args.true, args.predicted, args.encoding)
    except (FormatError, RunError, PlanError) as error:
        print(error, file=sys.stderr)
        return 1
    print(json.dumps(metrics))
    return 0


def _score_selection(path: Path, encoding: str) -> Mapping[str, object]:
    with open_input(path, encoding) as (file, encoding):
        questions, problems = _read_scores(JsonLines(file, encoding))
    _refuse_bad_lines(path, problems)
    for warning in _warnings(questions):
        print(f"Warning: {warning}", file=sys.stderr)
    return selection_metrics(questions)


def _score_predictions(release: Path, task: str | None, path: Path, encoding: str) -> Mapping[str, object]:
    with (
        opened_test_split(release, task) as (splits, has_dialogs, identity),
        open_input(path, encoding) as (file, encoding),
    ):
        scored = score_dialog_file(splits, file, encoding) if has_dialogs else score_file(splits, file, encoding)
    for warning in [*scored.details["warnings"], *chance_warnings(scored.details["at_chance"])]:
        print(f"Warning: {warning}", file=sys.stderr)
    return {"metrics": scored.metrics, "details": scored.details | {"release": identity}}


def _refuse_bad_lines(path: Path, problems: list[Problem]) -> None:
    for problem in problems[:MAX_PROBLEMS_SHOWN]:
        print(f"{path}, line {problem.line}: {problem.cause}", file=sys.stderr)
    # Figures for the good lines alone would pass for the whole file's.
    if problems:
        raise FormatError(f"{path} was not scored; bad lines: {len(problems)}.")


def _score_agreement(path: Path, encoding: str, level: Level, label_column: str) -> Mapping[str, object]:
    with open_input(path, encoding) as (file, encoding):
        table = read_label_table(file, encoding, level != Level.NOMINAL, label_column)
    _refuse_bad_lines(path, table.problems)
    if not table.labels:
        raise FormatError(f"{path} has a header but no labels.")
    for count, cause in ((table.unlabelled, "have no label"), (table.repeats, "repeat an earlier row")):
        if count:
            print(f"Warning: rows that {cause} were left out: {count}.", file=sys.stderr)
    agreement = measure_agreement(table.labels, level)
    if agreement.finding != AgreementFinding.AGREE:
        print(f"Warning: {agreement.summary}", file=sys.stderr)
    return {**asdict(agreement), "judgments": agreement.labels, **asdict(aggregate_labels(table.labels, level))}


def _warnings(questions: list[list[float]]) -> Iterator[str]:
    for size, count in sorted(Counter(map(len, questions)).items()):
        if size != CANDIDATES:
            yield f"R10 assumes ten scores, but {count} of {len(questions)} lines have {size}."
    if count := sum(any(type(score) is float and math.isnan(score) for score in scores) for scores in questions):
        yield f"{count} of {len(questions)} lines hold NaN, which counts against the model."


def _read_scores(lines: JsonLines) -> tuple[list[list[float]], list[Problem]]:
    questions, problems = [], []
    for found in lines:
        if isinstance(found, Problem):
            problems.append(found)
            continue
        number, row = found
        try:
            questions.append(_scores_of_row(row))
        except ValueError as error:
            problems.append(Problem(number, str(error)))
    return questions, problems


def _scores_of_row(row: object) -> list[float]:
    scores = row.get("scores") if isinstance(row, dict) else None
    if not isinstance(scores, list):
        raise ValueError('expected an object with a list "scores", such as {"scores": [0.9, 0.1]}.')
    for score in scores:
        if type(score) not in (int, float):
            raise ValueError(f"the score {json.dumps(score)[:40]} is not a number.")
    if len(scores) < 2:
        raise ValueError("\"scores\" needs the true response's score and at least one negative's.")
    return scores


def _score_dialogs(task: str, true: Path, predicted: Path, encoding: str) -> Mapping[str, object]:
    if task == "dst":
        states = {key: state for key, state in _read_turns(true, encoding, read_states).items() if state.act}
        predicted_states = _read_turns(predicted, encoding, read_states)
        return state_metrics(_pair_turns(states, predicted_states, State(), true, predicted))
    if not all(map(find_spec, ["nltk", "sacrebleu"])):
        raise FormatError("BLEU needs the score extra. Install it with: pip install '/path/to/deixis[score]'")
    from modeling.learn.dialogs.bleu import bleu_metrics

    texts = {key: text for key, text in _read_turns(true, encoding, read_responses).items() if text.strip()}
    predicted_texts = _read_turns(predicted, encoding, read_responses)
    return bleu_metrics(_pair_turns(texts, predicted_texts, "", true, predicted))


def _read_turns(path: Path, encoding: str, reader: Callable[[bytes], dict[TurnKey, Label]]) -> dict[TurnKey, Label]:
    with open_input(path, encoding) as (file, encoding):
        return reader(read_json_text(file, encoding).encode())


def _pair_turns(
    true: dict[TurnKey, Label], predicted: dict[TurnKey, Label], blank: Label, true_path: Path, path: Path
) -> list[tuple[Label, Label]]:
    if not true:
        raise FormatError(f"{true_path} has no labelled turn to score against.")
    missing = true.keys() - predicted.keys()
    if len(missing) == len(true):
        raise FormatError(f"{path} predicts no turn of {true_path}. Their dialogs' numbers differ.")
    if missing:
        print(f"Warning: {len(missing)} of {len(true)} turns have no prediction, and count as wrong.", file=sys.stderr)
    return [(label, predicted.get(key, blank)) for key, label in true.items()]

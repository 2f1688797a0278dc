"""`deixis score dst` and `deixis score bleu`."""

import json
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from deixis.offline.inputs import open_input
from formats.json_text import json_text
from formats.problems import FormatError
from modeling.learn.dialogs.reading_predictions import Key, read_responses, read_states
from modeling.learn.dialogs.states import State, state_metrics

Label = TypeVar("Label")


def score_dialogs(task: str, true: Path, predicted: Path, encoding: str) -> int:
    try:
        metrics = _states(true, predicted, encoding) if task == "dst" else _responses(true, predicted, encoding)
    except FormatError as error:
        print(error, file=sys.stderr)
        return 1
    print(json.dumps(metrics))
    return 0


def _states(true: Path, predicted: Path, encoding: str) -> dict[str, Any]:
    labelled = {key: state for key, state in _read(true, encoding, read_states).items() if state.act}
    return state_metrics(_paired(labelled, _read(predicted, encoding, read_states), State(), true, predicted))


def _responses(true: Path, predicted: Path, encoding: str) -> dict[str, Any]:
    if not all(map(find_spec, ["nltk", "sacrebleu"])):
        raise FormatError("BLEU needs the score extra. Install it with: pip install '/path/to/deixis[score]'")
    from modeling.learn.dialogs.bleu import bleu_metrics

    given = {key: text for key, text in _read(true, encoding, read_responses).items() if text.strip()}
    return bleu_metrics(_paired(given, _read(predicted, encoding, read_responses), "", true, predicted))


def _read(path: Path, encoding: str, reader: Callable[[bytes], dict[Key, Label]]) -> dict[Key, Label]:
    try:
        with open_input(path, encoding) as (file, encoding):
            return reader(json_text(file, encoding).encode())
    except (OSError, FormatError) as error:
        raise FormatError(f"{path}: {getattr(error, 'strerror', error)}") from error


def _paired(
    true: dict[Key, Label], predicted: dict[Key, Label], nothing: Label, true_path: Path, path: Path
) -> list[tuple[Label, Label]]:
    if not true:
        raise FormatError(f"{true_path} has no labelled turn to score against.")
    missing = true.keys() - predicted.keys()
    if len(missing) == len(true):
        raise FormatError(f"{path} predicts no turn of {true_path}. Their dialogs' numbers differ.")
    if missing:
        print(f"Warning: {len(missing)} of {len(true)} turns have no prediction, and count as wrong.", file=sys.stderr)
    return [(label, predicted.get(key, nothing)) for key, label in true.items()]

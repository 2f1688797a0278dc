"""A model's predictions on a split: their metrics, and their files in our layout and in SIMMC 2's."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from formats.simmc.dialog_writer import pair_turns
from formats.video import frame_rate
from modeling.learn.dialogs.examples import Example, LabelledDialog, TurnContext, examples_in
from modeling.learn.dialogs.scenes import media_bytes
from modeling.learn.dialogs.state_metrics import State, f1, failure_set, state_metrics
from modeling.learn.run_files import RESPONSES, STATES

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Predictions:
    """Predictions by turn, which are empty for a task that the model does not do."""

    states: Mapping[TurnContext, State] = field(default_factory=dict)
    failures: Mapping[TurnContext, bool] = field(default_factory=dict)
    replies: Mapping[TurnContext, str] = field(default_factory=dict)
    only_objects: bool = False


def dialog_metrics(dialogs: Sequence[LabelledDialog], predictions: Predictions) -> Metrics:
    """Return every metric. One is None if the model does not do its task, or the split has nothing to judge it by."""
    # nltk is slow to import, and the web process and every command import this module.
    from modeling.learn.dialogs.bleu import bleu_metrics

    examples = examples_in(dialogs)
    tracked = [example for example in examples if example.turn in predictions.states]
    states, failures, replies = [], [], []
    for example in examples:
        turn = example.turn
        if turn in predictions.states and not predictions.only_objects:
            states.append((example.state, predictions.states[turn]))
        if turn in predictions.failures:
            failures.append((failure_set(example.failed), failure_set(predictions.failures[turn])))
        if example.reply and turn in predictions.replies:
            replies.append((example.reply, predictions.replies[turn]))

    def object_f1(some: Iterable[Example]) -> float | None:
        return f1((set(example.state.objects), set(predictions.states[example.turn].objects)) for example in some)

    return {
        **state_metrics(states),
        "object_f1": object_f1(tracked),
        "object_f1_now": object_f1(example for example in tracked if not example.reaches_back),
        "object_f1_back": object_f1(example for example in tracked if example.reaches_back),
        "failure_f1": f1(failures),
        **bleu_metrics(replies),
    }


def count_test_cases(dialogs: Sequence[LabelledDialog]) -> dict[str, int]:
    examples = examples_in(dialogs)
    return {
        "dialogs": len(dialogs),
        "user_turns": sum(example.is_tracked for example in examples),
        "reaching_back": sum(example.is_tracked and example.reaches_back for example in examples),
        "instructions": sum(example.failed is not None for example in examples),
        "failures": sum(bool(example.failed) for example in examples),
    }


def prediction_rows(dialogs: Sequence[LabelledDialog], predictions: Predictions) -> Iterator[dict[str, Any]]:

    def entry(turn: TurnContext) -> dict[str, Any]:
        state = vars(predictions.states[turn]) if turn in predictions.states else {}
        others = {"failed": predictions.failures.get(turn), "reply": predictions.replies.get(turn)}
        return state | {name: value for name, value in others.items() if value is not None}

    for dialog in dialogs:
        # The results page needs it, and a web server has no means to open a video.
        fps = frame_rate(media_bytes(dialog.scene.video)) if dialog.scene.video else None
        yield {"id": dialog.id, "fps": fps, "turns": [entry(example.turn) for example in dialog.examples]}


def write_submissions(
    output: Path, dialogs: Sequence[LabelledDialog], predictions: Predictions, simmc_file: Path
) -> None:
    """Write the predicted states, and any responses, in the layouts that SIMMC 2's challenge took."""
    if simmc_file.is_file():
        # The release's SIMMC file lists the dialogs in the same order.
        numbers = [entry["dialogue_idx"] for entry in json.loads(simmc_file.read_bytes())["dialogue_data"]]
    else:
        numbers = [dialog.id if dialog.simmc_index is None else dialog.simmc_index for dialog in dialogs]
    states, responses = [], []
    for number, dialog in zip(numbers, dialogs, strict=True):
        annotated, replies = [], []
        # One of SIMMC's turns is a pair of ours, and takes the predictions for the first.
        pairs = pair_turns([{"speaker": example.turn.speaker, "turn": example.turn} for example in dialog.examples])
        for place, turn in enumerate(pair[0]["turn"] for pair in pairs):
            state = predictions.states.get(turn, State())
            annotated.append({"turn_idx": place, "transcript_annotated": state.as_simmc()})
            if turn in predictions.replies:
                replies.append({"turn_id": place, "response": predictions.replies[turn]})
        states.append({"dialogue_idx": number, "dialogue": annotated})
        responses.append({"dialog_id": number, "predictions": replies})
    (output / STATES).write_text(json.dumps({"dialogue_data": states}))
    if predictions.replies:
        (output / RESPONSES).write_text(json.dumps(responses))

"""A model's answers on a split, and their metrics. No torch here."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from formats.simmc.dialog_writer import pair_turns
from formats.video import frame_rate
from modeling.learn.dialogs.bleu import bleu_metrics
from modeling.learn.dialogs.examples import Example, LabelledDialog, TurnContext, examples_in
from modeling.learn.dialogs.scenes import media_bytes
from modeling.learn.dialogs.state_metrics import State, f1, state_metrics

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Predictions:
    """Empty for a task that the model does not do."""

    states: Mapping[TurnContext, State] = field(default_factory=dict)
    failures: Mapping[TurnContext, bool] = field(default_factory=dict)
    replies: Mapping[TurnContext, str] = field(default_factory=dict)
    only_objects: bool = False


def dialog_metrics(dialogs: Sequence[LabelledDialog], answers: Predictions) -> Metrics:
    """None where the model does not do the task, or the split has nothing to judge it by."""
    examples = examples_in(dialogs)
    tracked = [one for one in examples if one.cue in answers.states]

    def object_f1(keeps: Callable[[Example], bool]) -> float | None:
        return f1((set(one.state.objects), set(answers.states[one.cue].objects)) for one in tracked if keeps(one))

    pairs = [] if answers.only_objects else [(one.state, answers.states[one.cue]) for one in tracked]
    judged = [(one.failed, answers.failures[one.cue]) for one in examples if one.cue in answers.failures]
    return {
        **state_metrics(pairs),
        "object_f1": object_f1(lambda one: True),
        "object_f1_now": object_f1(lambda one: not one.reaches_back),
        "object_f1_back": object_f1(lambda one: one.reaches_back),
        "failure_f1": f1(({true} - {False}, {predicted} - {False}) for true, predicted in judged),
        **bleu_metrics(
            [(one.reply, answers.replies[one.cue]) for one in examples if one.reply and one.cue in answers.replies]
        ),
    }


def count_test_cases(dialogs: Sequence[LabelledDialog]) -> dict[str, int]:
    examples = examples_in(dialogs)
    return {
        "dialogs": len(dialogs),
        "user_turns": sum(one.is_tracked for one in examples),
        "reaching_back": sum(one.is_tracked and one.reaches_back for one in examples),
        "instructions": sum(one.failed is not None for one in examples),
        "failures": sum(bool(one.failed) for one in examples),
    }


def prediction_rows(dialogs: Sequence[LabelledDialog], answers: Predictions) -> Iterator[dict[str, Any]]:
    """A row for each dialog, with an entry for each of its turns."""

    def entry(cue: TurnContext) -> dict[str, Any]:
        state = vars(answers.states[cue]) if cue in answers.states else {}
        others = {"failed": answers.failures.get(cue), "reply": answers.replies.get(cue)}
        return state | {name: value for name, value in others.items() if value is not None}

    for dialog in dialogs:
        # The results page needs it, and a web server has no means to open a video.
        fps = frame_rate(media_bytes(dialog.scene.video)) if dialog.scene.video else None
        yield {"id": dialog.id, "fps": fps, "turns": [entry(one.cue) for one in dialog.examples]}


def dialog_numbers(dialogs: Sequence[LabelledDialog], simmc_file: Path) -> list[Any]:
    """The release's SIMMC file numbers them in the same order."""
    if simmc_file.is_file():
        return [entry["dialogue_idx"] for entry in json.loads(simmc_file.read_bytes())["dialogue_data"]]
    return [dialog.id if dialog.simmc_index is None else dialog.simmc_index for dialog in dialogs]


def state_submission(dialogs: Sequence[LabelledDialog], numbers: Sequence[Any], answers: Predictions) -> dict[str, Any]:
    def turns(dialog: LabelledDialog) -> list[dict[str, Any]]:
        states = ((place, answers.states.get(cue, State())) for place, cue in _pairs(dialog))
        return [{"turn_idx": place, "transcript_annotated": state.as_simmc()} for place, state in states]

    entries = zip(numbers, map(turns, dialogs), strict=True)
    return {"dialogue_data": [{"dialogue_idx": number, "dialogue": dialogue} for number, dialogue in entries]}


def response_submission(
    dialogs: Sequence[LabelledDialog], numbers: Sequence[Any], answers: Predictions
) -> list[dict[str, Any]]:
    def turns(dialog: LabelledDialog) -> list[dict[str, Any]]:
        return [
            {"turn_id": at, "response": answers.replies[cue]} for at, cue in _pairs(dialog) if cue in answers.replies
        ]

    return [{"dialog_id": number, "predictions": turns(one)} for number, one in zip(numbers, dialogs, strict=True)]


def _pairs(dialog: LabelledDialog) -> Iterator[tuple[int, TurnContext]]:
    """Each of SIMMC's turns, and the first of ours in it."""
    turns = [{"speaker": one.cue.speaker, "cue": one.cue} for one in dialog.examples]
    return ((place, pair[0]["cue"]) for place, pair in enumerate(pair_turns(turns)))

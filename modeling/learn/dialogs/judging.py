"""A model's answers on a split, and their metrics. No torch here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from formats.video import frame_rate
from modeling.learn.dialogs.bleu import bleu_metrics
from modeling.learn.dialogs.examples import Cue, Dialog, Example, examples_in
from modeling.learn.dialogs.scenes import media_bytes
from modeling.learn.dialogs.states import State, f1, state_metrics

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Answers:
    """Empty for a task that the model does not do."""

    states: Mapping[Cue, State] = field(default_factory=dict)
    failures: Mapping[Cue, bool] = field(default_factory=dict)
    replies: Mapping[Cue, str] = field(default_factory=dict)
    only_objects: bool = False


def metrics_of(dialogs: Sequence[Dialog], answers: Answers) -> Metrics:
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


def counts_of(dialogs: Sequence[Dialog]) -> dict[str, int]:
    examples = examples_in(dialogs)
    return {
        "dialogs": len(dialogs),
        "user_turns": sum(one.is_tracked for one in examples),
        "reaching_back": sum(one.is_tracked and one.reaches_back for one in examples),
        "instructions": sum(one.failed is not None for one in examples),
        "failures": sum(bool(one.failed) for one in examples),
    }


def prediction_rows(dialogs: Sequence[Dialog], answers: Answers) -> Iterator[dict[str, Any]]:
    """A row for each dialog, with an entry for each of its turns."""

    def entry(cue: Cue) -> dict[str, Any]:
        state = vars(answers.states[cue]) if cue in answers.states else {}
        others = {"failed": answers.failures.get(cue), "reply": answers.replies.get(cue)}
        return state | {name: value for name, value in others.items() if value is not None}

    for dialog in dialogs:
        # The results page needs it, and a web server has no means to open a video.
        fps = frame_rate(media_bytes(dialog.scene.video)) if dialog.scene.video else None
        yield {"id": dialog.id, "fps": fps, "turns": [entry(one.cue) for one in dialog.examples]}

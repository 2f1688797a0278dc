"""Selecting or generating the response to each test question."""

import random
from collections.abc import Sequence
from dataclasses import replace

from modeling.learn.errors import RunError
from modeling.learn.run_files import RunFiles
from modeling.learn.selection.predictions import PredictionKind, score_predictions
from modeling.learn.selection.questions import Question, VisualContext, read_splits
from modeling.learn.settings import decided_inputs
from modeling.learn.zero_shot.parsing import LETTERS, parse_choice, parse_response
from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.settings import ZeroShotSettings
from modeling.learn.zero_shot.tasks import Scored, missing_label, sampled_places
from modeling.learn.zero_shot.templates import fill, one_line

_RING = "The red ring in the picture marks what the speaker is looking at."
_DOT = "The red dot marks the speaker's eyes."


class ResponseTask:
    def __init__(self, settings: ZeroShotSettings, files: RunFiles) -> None:
        self._splits = read_splits(files.splits or files.folder, files.media, only_test=True)
        test = self._splits.test
        self.settings = replace(settings, inputs=decided_inputs(settings.inputs, any(one.view for one in test)))
        places = sampled_places(len(test), settings)
        self._questions = [test[place] for place in places]
        self._shown = [_shuffled(test[place], place, settings.seed) for place in places]
        self.prompts = list(map(self._prompt, self._questions, self._shown))

    def score(self, replies: Sequence[str | None]) -> Scored:
        selects, texts = self.settings.mode == "select", [reply or "" for reply in replies]
        parsed = list(map(parse_choice, texts, self._shown) if selects else map(parse_response, texts))
        scored = score_predictions(
            PredictionKind.CHOICE if selects else PredictionKind.TEXT,
            self._questions,
            parsed,
            split=self._splits.test,
            warnings=[*(self._splits.warnings if selects else ()), *self._input_warnings()],
            missing_are=missing_label(replies),
        )
        readings = [{"id": question.id, "parsed": one} for question, one in zip(self._questions, parsed, strict=True)]
        return Scored(scored.metrics, scored.details | {"inputs": self.settings.inputs}, readings, scored.write)

    def _prompt(self, question: Question, shown: Sequence[str]) -> Prompt:
        view = question.view if self.settings.sees_picture else None
        if view and not self.settings.sees_gaze:
            view = replace(view, eye=None, gaze=None)
        if self.settings.mode == "select" and len(shown) > len(LETTERS):
            raise RunError(f"A question has {len(shown)} candidates, and a prompt lists at most {len(LETTERS)}.")
        values = {
            "utterance": one_line(question.utterance),
            "history": _history_text(question.history) if self.settings.history else "",
            "gaze": _gaze_text(view),
            "candidates": "\n".join(f"{at}. {one_line(text)}" for at, text in zip(LETTERS, shown, strict=False)),
        }
        return Prompt(fill(self.settings.prompt, values), view)

    def _input_warnings(self) -> list[str]:
        views, warnings = [question.view for question in self._questions], []
        if self.settings.sees_picture and (count := views.count(None)):
            warnings.append(f"Rows with no picture, judged by their text alone: {count:,} of {len(views):,}.")
        if self.settings.sees_gaze and (count := sum(not view.gaze for view in views if view)):
            warnings.append(f"Rows with no gaze point, whose picture is unmarked: {count:,} of {len(views):,}.")
        if self.settings.history and not any(question.history for question in self._questions):
            warnings.append("No row has a history, so the model read each utterance alone.")
        return warnings


def _shuffled(question: Question, place: int, seed: int) -> list[str]:
    """Return the candidates in an order that is the same whatever the sample, the inputs and the model."""
    return random.Random(f"{seed} {place}").sample(question.candidates, len(question.candidates))


def _history_text(history: Sequence[str]) -> str:
    # The two take turns, and the turn just before the utterance was the listener's.
    names = ("Someone said", "The listener said")
    return "\n".join(f"{names[(len(history) - at) % 2]}: {one_line(turn)}" for at, turn in enumerate(history))


def _gaze_text(view: VisualContext | None) -> str:
    if not view or not view.gaze:
        return ""
    return f"{_RING} {_DOT}" if view.eye else _RING

"""Predictions in the layouts that SIMMC 2's challenge took. No torch here."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from formats.simmc.writing import in_pairs
from modeling.learn.dialogs.examples import Cue, Dialog
from modeling.learn.dialogs.judging import Answers
from modeling.learn.dialogs.states import State


def dialog_numbers(dialogs: Sequence[Dialog], simmc_file: Path) -> list[Any]:
    """The release's SIMMC file numbers them in the same order."""
    if simmc_file.is_file():
        return [entry["dialogue_idx"] for entry in json.loads(simmc_file.read_bytes())["dialogue_data"]]
    return [dialog.id if dialog.simmc_index is None else dialog.simmc_index for dialog in dialogs]


def state_submission(dialogs: Sequence[Dialog], numbers: Sequence[Any], answers: Answers) -> dict[str, Any]:
    def turns(dialog: Dialog) -> list[dict[str, Any]]:
        states = ((place, answers.states.get(cue, State())) for place, cue in _pairs(dialog))
        return [{"turn_idx": place, "transcript_annotated": state.as_simmc()} for place, state in states]

    entries = zip(numbers, map(turns, dialogs), strict=True)
    return {"dialogue_data": [{"dialogue_idx": number, "dialogue": dialogue} for number, dialogue in entries]}


def response_submission(dialogs: Sequence[Dialog], numbers: Sequence[Any], answers: Answers) -> list[dict[str, Any]]:
    def turns(dialog: Dialog) -> list[dict[str, Any]]:
        return [
            {"turn_id": at, "response": answers.replies[cue]} for at, cue in _pairs(dialog) if cue in answers.replies
        ]

    return [{"dialog_id": number, "predictions": turns(one)} for number, one in zip(numbers, dialogs, strict=True)]


def _pairs(dialog: Dialog) -> Iterator[tuple[int, Cue]]:
    """Each of SIMMC's turns, and the first of ours in it."""
    turns = [{"speaker": one.cue.speaker, "cue": one.cue} for one in dialog.examples]
    return ((place, pair[0]["cue"]) for place, pair in enumerate(in_pairs(turns)))

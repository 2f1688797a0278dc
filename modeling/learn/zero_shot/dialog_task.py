"""The tasks on dialogs that are text in and text out: state tracking, coreference and generation."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modeling.learn.chance import dialogs_at_chance
from modeling.learn.dialogs.evaluation import (
    Predictions,
    count_test_cases,
    dialog_metrics,
    prediction_rows,
    write_submissions,
)
from modeling.learn.dialogs.examples import APPEARANCE_FIELDS, Example, LabelledDialog, TurnContext, read_dialogs
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.errors import RunError
from modeling.learn.run_files import TURNS, RunFiles, write_json_lines
from modeling.learn.zero_shot.parsing import parse_response, parse_state
from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.settings import ZeroShotSettings
from modeling.learn.zero_shot.tasks import Scored, missing_label, sampled_places
from modeling.learn.zero_shot.templates import fill, one_line

_TURNS_OF_CONTEXT, _MOST_OBJECTS = 8, 30


class DialogTask:
    def __init__(self, settings: ZeroShotSettings, files: RunFiles) -> None:
        self.settings, self._folder = settings, files.splits or files.folder
        self._split = read_dialogs(self._folder / "test.jsonl", self._folder)
        rows = _read_turns(self._folder / "test.jsonl")
        places = sampled_places(len(self._split), settings)
        self._dialogs, self._true_turns = [self._split[at] for at in places], [rows[at] for at in places]
        turns = [(one.id, at, example) for one in self._dialogs for at, example in enumerate(one.examples)]
        self._tracked = [turn for turn in turns if turn[2].is_tracked]
        self._replied = [turn for turn in turns if turn[2].reply]
        if not self._tracked:
            raise RunError("No user turn of the test dialogs has an act, so there is nothing to score.")
        self._label_names = _label_names(rows)
        self.prompts = [self._prompt(settings.prompt, example) for *_, example in self._tracked]
        self.prompts += [self._prompt(settings.reply_prompt, example) for *_, example in self._replied]

    def score(self, replies: Sequence[str | None]) -> Scored:
        states = [parse_state(reply or "") for reply in replies[: len(self._tracked)]]
        texts = [parse_response(reply or "") for reply in replies[len(self._tracked) :]]
        predictions = Predictions(
            states={one.turn: state or State() for (*_, one), state in zip(self._tracked, states, strict=True)},
            replies={one.turn: text or "" for (*_, one), text in zip(self._replied, texts, strict=True)},
        )
        metrics, rows = dialog_metrics(self._dialogs, predictions), list(prediction_rows(self._dialogs, predictions))
        parsed = [*(state and vars(state) for state in states), *texts]
        details = {
            "used": self._inputs(),
            "tested": count_test_cases(self._dialogs),
            "at_chance": dialogs_at_chance(zip(self._true_turns, (row["turns"] for row in rows), strict=True), metrics),
            "missing": parsed.count(None),
        }
        warnings = []
        if details["missing"]:
            warnings.append(f"{missing_label(replies)}, counted as wrong: {details['missing']:,} of {len(parsed):,}.")
        if len(self._dialogs) < len(self._split):
            details["sampled_from"] = len(self._split)
            share = f"{len(self._dialogs):,} of the {len(self._split):,}"
            warnings.append(f"The figures are for a sample: {share} test dialogs.")

        def write(output: Path) -> None:
            # The file's readers go through it in step with the split, so every dialog has a line.
            own = dict(zip(self._dialogs, rows, strict=True))
            write_json_lines(output / TURNS, (own.get(dialog) or _row_outside_sample(dialog) for dialog in self._split))
            write_submissions(output, self._split, predictions, self._folder / "../simmc/test.json")

        asked = zip([*self._tracked, *self._replied], parsed, strict=True)
        readings = [{"id": dialog, "turn": at, "parsed": one} for (dialog, at, _), one in asked]
        return Scored(metrics, details | {"warnings": warnings}, readings, write)

    def _prompt(self, template: str, example: Example) -> Prompt:
        turn = example.turn
        values = self._label_names | {
            "utterance": one_line(turn.text),
            "history": _history_text(turn),
            "objects": _objects_text(turn),
            # Only the reply's prompt may hold it. Every recipe generates from the user's true state.
            "state": json.dumps(vars(example.state), ensure_ascii=False),
        }
        return Prompt(fill(template, values))

    def _inputs(self) -> dict[str, list[str]]:
        def read_by(template: str) -> list[str]:
            return ["text", "true boxes", "catalogue attributes"] if "{objects}" in template else ["text"]

        state = read_by(self.settings.prompt)
        return {"state": state, "coreference": state, "generation": read_by(self.settings.reply_prompt)}


def _row_outside_sample(dialog: LabelledDialog) -> dict[str, Any]:
    return {"id": dialog.id, "fps": None, "turns": [{} for _ in dialog.examples], "outside_sample": True}


def _read_turns(path: Path) -> list[list[dict[str, Any]]]:
    with path.open("rb") as lines:
        return [json.loads(line)["turns"] for line in lines if line.strip()]


def _label_names(dialogs: Sequence[Sequence[dict[str, Any]]]) -> dict[str, str]:
    """Return the names of the acts and slots that users' turns have, which stand for the task's ontology."""
    states = [State.of_turn(turn) for turns in dialogs for turn in turns if turn["speaker"] == "user"]
    acts = {state.act for state in states if state.act}
    slots = {name for state in states for name in (*state.slots, *state.request_slots)}
    return {"acts": one_line(", ".join(sorted(acts))), "slots": one_line(", ".join(sorted(slots)))}


def _history_text(turn: TurnContext) -> str:
    lines = []
    for past in turn.history[-_TURNS_OF_CONTEXT:]:
        objects = f" (objects {', '.join(map(str, past.objects))})" if past.objects else ""
        lines.append(f"{past.speaker.capitalize()}: {one_line(past.text)}{objects}")
    return "\n".join(lines)


def _objects_text(turn: TurnContext) -> str:
    """List the objects that the assistant has spoken of and the largest in view, from left to right."""
    boxes = turn.in_view
    spoken = [name for past in reversed(turn.history) for name in past.objects]
    largest = sorted(boxes, key=lambda name: -boxes[name][2] * boxes[name][3])
    chosen = list(dict.fromkeys([*spoken, *largest]))[:_MOST_OBJECTS]

    def described(name: int) -> str:
        product = turn.scene.products.get(name, {})
        parts = [str(product[look]) for look in APPEARANCE_FIELDS if product.get(look)]
        if name in boxes:
            left, _, width, _ = boxes[name]
            parts.append(("on the left", "in the middle", "on the right")[min(max(int((left + width / 2) * 3), 0), 2)])
        return one_line(f"{name}: {', '.join(parts)}")

    return "\n".join(map(described, sorted(chosen, key=lambda name: boxes[name][0] if name in boxes else 2)))

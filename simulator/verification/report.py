"""What was checked, and what was found wrong."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

RULES = {
    "files": "A dialog has the documented shape, an id of its own, a shop and poses",
    "flow": "A flow is one shop and one sequence of objects, with at most five dialogs",
    "agenda": "The targets meet the agenda, and are mentioned in order",
    "frames": "The turns cover the frames without a gap, and each holds its key frame",
    "video": "A video has one frame for each pose",
    "motion": "The camera never jumps, and stays put in a static turn",
    "clearance": "The camera keeps clear of walls, fixtures and objects",
    "template": "The template, filled with the placeholders, gives the text",
    "span": "Spans lie inside the text, and an anchor's inside the mention that it serves",
    "objects": "`objects` lists the mentions, in order and in the quantity said",
    "wording": "The text at a fact's span says its value",
    "unlabelled": "A fact covers every direction, colour, price and digit in the text",
    "attribute": "A stated attribute matches the catalogue",
    "slots": "Slots match the catalogue and the text",
    "visible": "An object said to be in view has its pixels in that frame",
    "side": "Left and right hold from that camera",
    "relation": "Left of, right of, above and below hold from that camera",
    "time": "An object recalled was seen as the text says, and is now out of view",
    "reference": "A description fits its object alone",
    "ambiguity": "An ambiguous description fits several objects, and gets resolved",
    "offer": "An offer meets the filter",
    "nothing": "When nothing is offered, nothing meets the filter",
    "instruction": "An instruction's words and numbers lead to its end",
    "followed": "`followed` matches the poses",
    "remedy": "A remedial instruction follows each failure, and only a failure",
    "path": "The instructed, actual and remedial paths match the instructions and the poses",
    "arrival": "A walk, and its instructions when followed exactly, reach the target",
    "words": "The instructions' words alone lead to the same place",
}


class Violation(NamedTuple):
    dialog: str
    # None when it concerns the whole dialog.
    turn: int | None
    rule: str
    cause: str

    def __str__(self) -> str:
        turn = "" if self.turn is None else f", turn {self.turn}"
        return f"{self.dialog}{turn}: {self.rule}: {self.cause}"


@dataclass
class VerificationReport:
    dialogs: int = 0
    checked: Counter[str] = field(default_factory=Counter)
    violations: list[Violation] = field(default_factory=list)
    # Static turns, and the objects visible in their key frames.
    key_frames: int = 0
    key_frame_objects: int = 0

    @property
    def objects_in_key_frames(self) -> float | None:
        return self.key_frame_objects / self.key_frames if self.key_frames else None

    def expect(self, dialog: str, turn: int | None, rule: str, holds: object, otherwise: str) -> bool:
        self.checked[rule] += 1
        if not holds:
            self.violations.append(Violation(dialog, turn, rule, otherwise))
        return bool(holds)

    def add(self, other: "VerificationReport") -> None:
        self.dialogs += other.dialogs
        self.checked += other.checked
        self.violations += other.violations
        self.key_frames += other.key_frames
        self.key_frame_objects += other.key_frame_objects

    def table(self) -> str:
        broken = Counter(violation.rule for violation in self.violations)
        rows = [("Rule", "Checked", "Violations", "")]
        rows += [(rule, f"{self.checked[rule]:,}", f"{broken[rule]:,}", claim) for rule, claim in RULES.items()]
        return "\n".join("{:<12}{:>11}{:>12}  {}".format(*row).rstrip() for row in rows)

    def summary(self) -> str:
        counts = f"Dialogs: {self.dialogs:,}. Checks: {self.checked.total():,}. Violations: {len(self.violations):,}."
        if self.objects_in_key_frames is None:
            return counts
        return f"{counts} Objects in a key frame: {self.objects_in_key_frames:.1f}."

"""Baselines that learn nothing from the words."""

import random
from collections.abc import Sequence

from modeling.learn.dialogs.base_model import BOXES, DialogModel
from modeling.learn.dialogs.examples import TurnContext
from modeling.learn.dialogs.state_metrics import State


class Guess(DialogModel):
    """Each part is that of a random training turn. The objects are as many as in one, from those in view."""

    def inputs(self) -> dict[str, list[str]]:
        return {"state": [], "coreference": [BOXES]} | ({"failure": []} if self.labels.has_failures else {})

    def track(self, cues: Sequence[TurnContext]) -> list[State]:
        rng, known = random.Random(self.settings.seed), self.labels.drawn_from

        def guess(cue: TurnContext) -> State:
            objects = rng.sample(sorted(cue.in_view), min(rng.choice(known["objects"]), len(cue.in_view)))
            return State(
                rng.choice(known["act"]), rng.choice(known["slots"]), rng.choice(known["request_slots"]), objects
            )

        return list(map(guess, cues))

    def predict_failures(self, cues: Sequence[TurnContext]) -> list[bool]:
        return random.Random(self.settings.seed).choices(self.labels.drawn_from["failed"], k=len(cues))


class LastMentioned(DialogModel):
    """The objects of the assistant's last turn that had any."""

    only_objects = True

    def inputs(self) -> dict[str, list[str]]:
        return {"coreference": []}

    def track(self, cues: Sequence[TurnContext]) -> list[State]:
        return [State(objects=next((one.objects for one in reversed(cue.history) if one.objects), ())) for cue in cues]

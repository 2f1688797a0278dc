"""The recipes `guess` and `last-mentioned`, which learn nothing from the words."""

import random
from collections.abc import Sequence

from modeling.learn.dialogs.base_model import BOXES, DialogModel
from modeling.learn.dialogs.examples import TurnContext
from modeling.learn.dialogs.state_metrics import State


class Guess(DialogModel):
    """Predicts each part of a state from a random training turn, and as many objects in view as that turn had."""

    def inputs(self) -> dict[str, list[str]]:
        return {"state": [], "coreference": [BOXES]} | ({"failure": []} if self.labels.has_failures else {})

    def predict_states(self, turns: Sequence[TurnContext]) -> list[State]:
        rng, known = random.Random(self.settings.seed), self.labels.drawn_from

        def guess(turn: TurnContext) -> State:
            objects = rng.sample(sorted(turn.in_view), min(rng.choice(known["objects"]), len(turn.in_view)))
            return State(
                rng.choice(known["act"]), rng.choice(known["slots"]), rng.choice(known["request_slots"]), objects
            )

        return list(map(guess, turns))

    def predict_failures(self, turns: Sequence[TurnContext]) -> list[bool]:
        return random.Random(self.settings.seed).choices(self.labels.drawn_from["failed"], k=len(turns))


class LastMentioned(DialogModel):
    """Predicts the objects of the assistant's last turn that had any."""

    only_objects = True

    def inputs(self) -> dict[str, list[str]]:
        return {"coreference": []}

    def predict_states(self, turns: Sequence[TurnContext]) -> list[State]:
        return [
            State(objects=next((past.objects for past in reversed(turn.history) if past.objects), ())) for turn in turns
        ]

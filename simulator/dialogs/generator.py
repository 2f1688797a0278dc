"""Dialogs by number. Each depends only on the domain, the seed and its number, so any process can make any of them."""

import random
from dataclasses import asdict, dataclass
from typing import Any

from simulator.dialogs import assistant_utterances, user_utterances
from simulator.dialogs.flows import Flow, FlowSchedule
from simulator.dialogs.goals import generate_goals
from simulator.dialogs.state import DialogState
from simulator.domains.domain import Domain
from simulator.errors import SimulationError
from simulator.pose import Pose
from simulator.shop import Shop

MOST_DIALOGS_A_FLOW = 5
_ENTRANCE_START_RATE = 0.55


@dataclass(frozen=True)
class SimulatedDialog:
    # The dialog, without the paths of its shop and media.
    record: dict[str, Any]
    shop: Shop
    poses: list[Pose]


class DialogGenerator:
    def __init__(self, domain: Domain, seed: int, dialogs_per_flow: int = 3) -> None:
        if not 1 <= dialogs_per_flow <= MOST_DIALOGS_A_FLOW:
            raise SimulationError(f"A flow has from 1 to {MOST_DIALOGS_A_FLOW} dialogs, not {dialogs_per_flow}.")
        self.domain, self.seed, self.dialogs_per_flow = domain, seed, dialogs_per_flow
        self._schedule = FlowSchedule(domain, seed)
        self.agendas = self._schedule.agendas

    def dialog(self, index: int) -> SimulatedDialog:
        # Dialogs take the agendas in turn, so that a run of any length uses them evenly.
        count = len(self.agendas)
        flow = self._schedule.flow(index // (count * self.dialogs_per_flow) * count + index % count)
        talk = _play_dialog(flow, random.Random(f"{self.domain.name} {self.seed} dialog {index}"))
        record = {
            "id": f"{self.domain.name}-{self.seed}-{index:05}",
            "domain": self.domain.name,
            "flow": flow.id,
            "agenda": self._agenda_record(flow),
            "targets": list(flow.targets),
            "nouns": self.domain.nouns,
            "turns": talk.turns,
            "walks": talk.walks,
        }
        return SimulatedDialog(record, flow.stage.shop, talk.poses)

    def _agenda_record(self, flow: Flow) -> dict[str, Any]:
        types = [self.domain.types[flow.stage.products[one].type] for one in flow.targets]
        return {
            "name": flow.agenda.name,
            "goals": [asdict(goal) for goal in flow.agenda.goals],
            "close": self.domain.close,
            "far": self.domain.far,
            "alternatives": {kind.name: sorted(kind.alternatives) for kind in types},
            "complements": {kind.name: sorted(kind.complements) for kind in types},
        }


def _play_dialog(flow: Flow, rng: random.Random) -> DialogState:
    start = flow.stage.shop.entrance if rng.random() < _ENTRANCE_START_RATE else flow.viewpoints[0]
    talk = DialogState(flow.stage, rng, start)
    for goal in generate_goals(talk, flow):
        request = user_utterances.say_request(talk, goal)
        if assistant_utterances.is_ambiguous(request):
            assistant_utterances.ask_which(talk, goal)
            user_utterances.say_clarification(talk, goal)
        assistant_utterances.say_reply(talk, goal, request)
    return talk

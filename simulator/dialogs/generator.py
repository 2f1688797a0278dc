"""Generates dialogs by index. Each depends only on the domain, the seed and its index, so any process can make it."""

import random
from dataclasses import asdict, dataclass
from typing import Any

from simulator.dialogs import assistant_utterances as assistant
from simulator.dialogs import user_utterances as user
from simulator.dialogs.flows import Flow, FlowSchedule
from simulator.dialogs.goals import generate_goals
from simulator.dialogs.state import DialogState
from simulator.domains.domain import Domain
from simulator.errors import SimulationError
from simulator.pose import Pose
from simulator.settings import MAX_DIALOGS_PER_FLOW, SimulationSettings
from simulator.shop import Shop

_ENTRANCE_START_RATE = 0.55


@dataclass(frozen=True)
class SimulatedDialog:
    # The dialog, without the paths of its shop and media.
    record: dict[str, Any]
    shop: Shop
    poses: list[Pose]


class DialogGenerator:
    def __init__(self, domain: Domain, seed: int, dialogs_per_flow: int = SimulationSettings.dialogs_per_flow) -> None:
        if not 1 <= dialogs_per_flow <= MAX_DIALOGS_PER_FLOW:
            raise SimulationError(f"A flow has from 1 to {MAX_DIALOGS_PER_FLOW} dialogs, not {dialogs_per_flow}.")
        self.domain, self.seed, self.dialogs_per_flow = domain, seed, dialogs_per_flow
        self._schedule = FlowSchedule(domain, seed)
        self.agendas = self._schedule.agendas

    def dialog(self, index: int) -> SimulatedDialog:
        # Dialogs take the agendas in turn, so that a run of any length uses them evenly.
        count = len(self.agendas)
        flow = self._schedule.flow(index // (count * self.dialogs_per_flow) * count + index % count)
        dialog = _play_dialog(flow, random.Random(f"{self.domain.name} {self.seed} dialog {index}"))
        record = {
            "id": f"{self.domain.name}-{self.seed}-{index:05}",
            "domain": self.domain.name,
            "flow": flow.id,
            "agenda": self._agenda_record(flow),
            "targets": list(flow.targets),
            "nouns": self.domain.nouns,
            "turns": dialog.turns,
            "walks": dialog.walks,
        }
        return SimulatedDialog(record, flow.context.shop, dialog.poses)

    def _agenda_record(self, flow: Flow) -> dict[str, Any]:
        types = [self.domain.types[flow.context.products[one].type] for one in flow.targets]
        return {
            "name": flow.agenda.name,
            "goals": [asdict(goal) for goal in flow.agenda.goals],
            "close": self.domain.close,
            "far": self.domain.far,
            "alternatives": {kind.name: sorted(kind.alternatives) for kind in types},
            "complements": {kind.name: sorted(kind.complements) for kind in types},
        }


def _play_dialog(flow: Flow, rng: random.Random) -> DialogState:
    start = flow.context.shop.entrance if rng.random() < _ENTRANCE_START_RATE else flow.viewpoints[0]
    dialog = DialogState(flow.context, rng, start)
    for goal in generate_goals(dialog, flow):
        request = user.say_request(dialog, goal)
        if assistant.is_ambiguous(request):
            assistant.ask_which(dialog, goal)
            user.say_clarification(dialog, goal)
        assistant.say_reply(dialog, goal, request)
    return dialog

"""Meta-agendas: what each product of a visit has to do with the one before it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulator.domains.files import read_tables
from simulator.errors import SimulationError

FILE = "agendas.toml"
MAX_GOALS, MAX_AGENDAS = 3, 500
VALUES = {
    "color": ("arbitrary", "same"),
    "pattern": ("arbitrary", "same"),
    "type": ("arbitrary", "same", "alternative", "complementary"),
    "position": ("arbitrary", "far", "close", "come_back_to_1"),
}


@dataclass(frozen=True)
class MetaGoal:
    color: str = "arbitrary"
    pattern: str = "arbitrary"
    type: str = "arbitrary"
    position: str = "arbitrary"

    @property
    def comes_back(self) -> bool:
        return self.position == "come_back_to_1"


@dataclass(frozen=True)
class Agenda:
    name: str
    goals: tuple[MetaGoal, ...]


def load_agendas(domain_folder: Path, can_be_met: Callable[[Agenda], bool]) -> list[Agenda]:
    """Return the written agendas, then generated ones up to the file's count."""
    count, agendas = _read_agendas(Path(__file__).parent, 0)
    if (domain_folder / FILE).exists():
        count, agendas = _read_agendas(domain_folder, count)
        if unmet := [agenda.name for agenda in agendas if not can_be_met(agenda)]:
            raise SimulationError(
                f"{FILE}: too few products meet {', '.join(unmet)}. Ask for less, or check the types' relations and"
                " the distances close and far."
            )
    else:
        agendas = list(filter(can_be_met, agendas))
    drawn = _random_goals(random.Random("agendas"))
    while len(agendas) < count and (goals := next(drawn, None)):
        agenda = Agenda(f"generated {len(agendas) + 1}", goals)
        if all(goals != other.goals for other in agendas) and can_be_met(agenda):
            agendas.append(agenda)
    return agendas or [Agenda("one product", (MetaGoal(),))]


def _random_goals(rng: random.Random) -> Iterator[tuple[MetaGoal, ...]]:
    # Dealt from shuffled decks, so that each value comes up about as often as the others.
    decks = {
        name: _deck([one for one in values if name != "position" or one in ("far", "close")], rng)
        for name, values in VALUES.items()
    }
    endings = _deck(["onward", "onward", "onward", "back", "none"], rng)
    for _ in range(4 * MAX_AGENDAS):
        second, third = (MetaGoal(**{name: next(deck) for name, deck in decks.items()}) for _ in range(2))
        ending = {"onward": [third], "back": [MetaGoal(position="come_back_to_1")], "none": []}[next(endings)]
        yield MetaGoal(), second, *ending


def _deck(values: Sequence[str], rng: random.Random) -> Iterator[str]:
    while True:
        yield from rng.sample(values, len(values))


def _read_agendas(folder: Path, usual_count: int) -> tuple[int, list[Agenda]]:
    fields = read_tables(folder, FILE)
    count, written = fields.pop("count", usual_count), fields.pop("agendas", {})
    problems = [f'"{key}" is not a setting. The file holds count and an [agendas] table.' for key in fields]
    if type(count) is not int or not 0 <= count <= MAX_AGENDAS:
        problems.append(f"count must be a whole number from 0 to {MAX_AGENDAS}.")
    if not isinstance(written, dict) or len(written) > MAX_AGENDAS:
        problems.append(f"agendas must be one table, [agendas], of at most {MAX_AGENDAS} names.")
    else:
        problems += [f"{name}: {cause}" for name, goals in written.items() for cause in _agenda_problems(goals)]
    if problems:
        raise SimulationError("\n".join(f"{FILE}: {problem}" for problem in problems))
    return count, [Agenda(name, tuple(MetaGoal(**goal) for goal in goals)) for name, goals in written.items()]


def _agenda_problems(goals: Any) -> Iterator[str]:
    if not (isinstance(goals, list) and 1 <= len(goals) <= MAX_GOALS and all(isinstance(one, dict) for one in goals)):
        yield 'an agenda is a list of one to three goals, such as [{}, { type = "same", position = "far" }].'
        return
    for number, goal in enumerate(goals, 1):
        asked = {name for name, value in goal.items() if value != "arbitrary"}
        for name, value in goal.items():
            if name not in VALUES:
                yield f'goal {number} has "{name}", which is not one of {", ".join(VALUES)}.'
            elif value not in VALUES[name]:
                yield f'goal {number} has {name} = "{value}", which is not one of {", ".join(VALUES[name])}.'
        if number == 1 and asked:
            yield "the first goal has nothing before it to relate to. Write it as {}."
        elif goal.get("position") == "come_back_to_1" and (number != MAX_GOALS or len(asked) > 1):
            yield "only the third goal can come back, and it can ask for nothing else."

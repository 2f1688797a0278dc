"""Finding objects of one shop that meet an agenda, and a place to look at each from."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from simulator.dialogs.agendas import Agenda, MetaGoal, load_agendas
from simulator.dialogs.referring_expressions import can_describe
from simulator.dialogs.shop_context import ShopContext
from simulator.domains.arrangement import arrange_shop
from simulator.domains.domain import Domain
from simulator.errors import SimulationError
from simulator.navigation.route_planning import rank_viewpoints
from simulator.pose import Pose

_VIEWPOINTS_TRIED = 12

Matrix = NDArray[np.bool_]


@dataclass(frozen=True)
class Flow:
    stage: ShopContext
    agenda: Agenda
    targets: tuple[int, ...]
    viewpoints: tuple[Pose, ...]

    @property
    def id(self) -> str:
        return f"{self.stage.shop.id}:{'-'.join(map(str, self.targets))}"


class FlowSampler:
    """It never gives the same objects twice."""

    def __init__(self, stage: ShopContext) -> None:
        self.stage = stage
        self._ids = list(stage.objects)
        self._given: set[tuple[int, ...]] = set()
        self._viewpoints: dict[int, Pose | None] = {}
        self._others = ~self._same("id")
        self._relations = self._relation_matrices()

    def starts(self, agenda: Agenda) -> int:
        """How many objects could start a flow, not asking whether each can be seen."""
        return int(self._can_go_on(agenda.goals[1:]).sum())

    def sample(self, agenda: Agenda, rng: random.Random) -> Flow | None:
        for rows in self._sequences([], agenda.goals, rng):
            targets = tuple(self._ids[row] for row in rows)
            if targets not in self._given:
                self._given.add(targets)
                return Flow(self.stage, agenda, targets, tuple(filter(None, map(self._viewpoint, targets))))
        return None

    def _sequences(self, chosen: list[int], goals: tuple[MetaGoal, ...], rng: random.Random) -> Iterator[list[int]]:
        if not goals:
            yield chosen
        elif goals[0].comes_back:
            yield [*chosen, chosen[0]]
        else:
            allowed = self._can_go_on(goals[1:]) & self._others[chosen].all(axis=0)
            rows = np.flatnonzero(allowed & self._meets(goals[0])[chosen[-1]] if chosen else allowed).tolist()
            # Each from a viewpoint of its own, so that there is somewhere to walk to and to come back from.
            unusable = {None, *(self._viewpoint(self._ids[row]) for row in chosen)}
            for row in rng.sample(rows, len(rows)):
                if self._viewpoint(self._ids[row]) not in unusable:
                    yield from self._sequences([*chosen, row], goals[1:], rng)

    def _can_go_on(self, goals: tuple[MetaGoal, ...]) -> Matrix:
        if not goals or goals[0].comes_back:
            return np.ones(len(self._ids), bool)
        return np.asarray(self._meets(goals[0])[:, self._can_go_on(goals[1:])].any(axis=1))

    def _meets(self, goal: MetaGoal) -> Matrix:
        """Whether each object (a column) meets the goal after each other (a row)."""
        asked = [self._relations[item] for item in vars(goal).items() if item[1] != "arbitrary"]
        return np.asarray(np.logical_and.reduce([self._others, *asked]))

    def _same(self, name: str) -> Matrix:
        values = np.array([getattr(product, name) or "" for product in self.stage.products.values()])
        return (values[:, None] == values) & (values != "")

    def _relation_matrices(self) -> dict[tuple[str, str], Matrix]:
        domain, names = self.stage.domain, [product.type for product in self.stage.products.values()]
        places = np.array([one.position[:2] for one in self.stage.objects.values()])
        apart = np.linalg.norm(places[:, None] - places, axis=2)
        types = [domain.types[name] for name in names]
        return {(name, "same"): self._same(name) for name in ("color", "pattern", "type")} | {
            ("type", "alternative"): np.array([[name in kind.alternatives for name in names] for kind in types]),
            ("type", "complementary"): np.array([[name in kind.complements for name in names] for kind in types]),
            # A hair inside the limits, so that no reader's rounding puts a pair outside them.
            ("position", "close"): apart <= domain.close - 1e-6,
            ("position", "far"): apart >= domain.far + 1e-6,
        }

    def _viewpoint(self, one: int) -> Pose | None:
        """None for an object that cannot be singled out, by eye or by the stock list."""
        if one not in self._viewpoints:
            stage, rng = self.stage, random.Random(f"{self.stage.shop.id} viewpoint {one}")
            tried = islice(rank_viewpoints(stage.floor, stage.objects[one], rng), _VIEWPOINTS_TRIED)
            good = (pose for pose in tried if can_describe(stage, stage.sight.view(pose), one))
            self._viewpoints[one] = next(good, None) if stage.stock_description(one) else None
        return self._viewpoints[one]


# Gives about the paper's twenty arrangements of each layout in a dataset of its size.
_FLOWS_PER_SHOP = 9
_MIN_STARTS = 3
_SPARE_SHOPS, _FIRST_SPARE = 20, 1_000_000


class FlowSchedule:
    """Flows come in seasons, each with one arrangement of every layout."""

    def __init__(self, domain: Domain, seed: int) -> None:
        self._domain, self._seed = domain, seed
        # Tried on shops of a fixed seed, so that a domain has the same agendas under every seed.
        shops = (arrange_shop(domain, layout, 0, 0) for layout in range(len(domain.layouts)))
        trials = [FlowSampler(ShopContext(shop, domain)) for shop in shops]

        def can_be_met(agenda: Agenda) -> bool:
            return sum(trial.starts(agenda) for trial in trials) >= _MIN_STARTS * len(trials)

        self.agendas = load_agendas(domain.folder, can_be_met)
        rounds = math.ceil(_FLOWS_PER_SHOP * len(domain.layouts) / len(self.agendas))
        self._season_length = rounds * len(self.agendas)
        self._season = -1
        self._samplers: dict[int, FlowSampler] = {}
        self._flows: list[Flow] = []

    def flow(self, number: int) -> Flow:
        season, place = divmod(number, self._season_length)
        if season != self._season:
            self._season, self._samplers, self._flows = season, {}, []
        while len(self._flows) <= place:
            self._flows.append(self._sample(season * self._season_length + len(self._flows)))
        return self._flows[place]

    def _sample(self, number: int) -> Flow:
        agenda, layouts = self.agendas[number % len(self.agendas)], len(self._domain.layouts)
        rng = random.Random(f"{self._domain.name} {self._seed} flow {number}")
        for attempt in range(layouts + _SPARE_SHOPS):
            layout = (self._seed + number + attempt) % layouts
            if attempt >= layouts:
                # Rather than skip an agenda, arrange a shop that only this flow uses.
                sampler = self._sampler(layout, _FIRST_SPARE + number * _SPARE_SHOPS + attempt - layouts)
            elif layout in self._samplers:
                sampler = self._samplers[layout]
            else:
                sampler = self._samplers[layout] = self._sampler(layout, self._season)
            if flow := sampler.sample(agenda, rng):
                return flow
        raise SimulationError(
            f'No arrangement of {self._domain.name} meets the agenda "{agenda.name}" with products that can be walked'
            " to, seen and told apart. Check that aisles are 1.5 m wide and that products differ in type, colour,"
            " pattern or brand."
        )

    def _sampler(self, layout: int, arrangement: int) -> FlowSampler:
        return FlowSampler(ShopContext(arrange_shop(self._domain, layout, arrangement, self._seed), self._domain))

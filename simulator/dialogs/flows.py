"""Flows: a shop, the objects in it that meet an agenda, and a viewpoint for each."""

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

# Gives about the paper's twenty arrangements of each layout in a dataset of its size.
_FLOWS_PER_SHOP = 9
_MIN_STARTS = 3
_SPARE_SHOPS, _FIRST_SPARE = 20, 1_000_000


@dataclass(frozen=True)
class Flow:
    context: ShopContext
    agenda: Agenda
    targets: tuple[int, ...]
    viewpoints: tuple[Pose, ...]

    @property
    def id(self) -> str:
        return f"{self.context.shop.id}:{'-'.join(map(str, self.targets))}"


class FlowSampler:
    """Samples flows from one shop, never with the same objects twice."""

    def __init__(self, context: ShopContext) -> None:
        self.context = context
        self._ids = list(context.objects)
        self._sampled: set[tuple[int, ...]] = set()
        self._viewpoints: dict[int, Pose | None] = {}
        self._others = ~self._same("id")
        self._relations = self._relation_matrices()

    def count_starts(self, agenda: Agenda) -> int:
        """Count the objects that could start a flow, whether or not they can be seen."""
        return int(self._can_continue(agenda.goals[1:]).sum())

    def sample(self, agenda: Agenda, rng: random.Random) -> Flow | None:
        for rows in self._sequences([], agenda.goals, rng):
            targets = tuple(self._ids[row] for row in rows)
            if targets not in self._sampled:
                self._sampled.add(targets)
                return Flow(self.context, agenda, targets, tuple(filter(None, map(self._viewpoint, targets))))
        return None

    def _sequences(self, chosen: list[int], goals: tuple[MetaGoal, ...], rng: random.Random) -> Iterator[list[int]]:
        if not goals:
            yield chosen
        elif goals[0].comes_back:
            yield [*chosen, chosen[0]]
        else:
            allowed = self._can_continue(goals[1:]) & self._others[chosen].all(axis=0)
            if chosen:
                allowed &= self._meets(goals[0])[chosen[-1]]
            rows = np.flatnonzero(allowed).tolist()
            # Each from a viewpoint of its own, so that there is somewhere to walk to and to come back from.
            unusable = {None, *(self._viewpoint(self._ids[row]) for row in chosen)}
            for row in rng.sample(rows, len(rows)):
                if self._viewpoint(self._ids[row]) not in unusable:
                    yield from self._sequences([*chosen, row], goals[1:], rng)

    def _can_continue(self, goals: tuple[MetaGoal, ...]) -> Matrix:
        if not goals or goals[0].comes_back:
            return np.ones(len(self._ids), bool)
        return np.asarray(self._meets(goals[0])[:, self._can_continue(goals[1:])].any(axis=1))

    def _meets(self, goal: MetaGoal) -> Matrix:
        """Return whether each object (a column) meets the goal after each other (a row)."""
        asked = [self._relations[name, value] for name, value in vars(goal).items() if value != "arbitrary"]
        return np.asarray(np.logical_and.reduce([self._others, *asked]))

    def _same(self, name: str) -> Matrix:
        values = np.array([getattr(product, name) or "" for product in self.context.products.values()])
        return (values[:, None] == values) & (values != "")

    def _relation_matrices(self) -> dict[tuple[str, str], Matrix]:
        domain, names = self.context.domain, [product.type for product in self.context.products.values()]
        places = np.array([one.position[:2] for one in self.context.objects.values()])
        apart = np.linalg.norm(places[:, None] - places, axis=2)
        types = [domain.types[name] for name in names]
        return {(name, "same"): self._same(name) for name in ("color", "pattern", "type")} | {
            ("type", "alternative"): np.array([[name in kind.alternatives for name in names] for kind in types]),
            ("type", "complementary"): np.array([[name in kind.complements for name in names] for kind in types]),
            # A hair inside the limits, so that no reader's rounding puts a pair outside them.
            ("position", "close"): apart <= domain.close - 1e-6,
            ("position", "far"): apart >= domain.far + 1e-6,
        }

    def _viewpoint(self, object_id: int) -> Pose | None:
        """Return a pose that singles the object out, or None if no pose or no stock description does."""
        if object_id not in self._viewpoints:
            context, rng = self.context, random.Random(f"{self.context.shop.id} viewpoint {object_id}")
            tried = islice(rank_viewpoints(context.floor, context.objects[object_id], rng), _VIEWPOINTS_TRIED)
            good = (pose for pose in tried if can_describe(context, context.view(pose), object_id))
            self._viewpoints[object_id] = next(good, None) if context.stock_description(object_id) else None
        return self._viewpoints[object_id]


class FlowSchedule:
    """Gives each flow number a fixed shop and agenda. A season of flows has one arrangement of every layout."""

    def __init__(self, domain: Domain, seed: int) -> None:
        self._domain, self._seed = domain, seed
        # Tried on shops of a fixed seed, so that a domain has the same agendas under every seed.
        shops = (arrange_shop(domain, layout, 0, 0) for layout in range(len(domain.layouts)))
        trials = [FlowSampler(ShopContext(shop, domain)) for shop in shops]

        def can_be_met(agenda: Agenda) -> bool:
            return sum(trial.count_starts(agenda) for trial in trials) >= _MIN_STARTS * len(trials)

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

"""One dialog under examination, with everything that its claims are held against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simulator.pose import Pose
from simulator.shop import Product, Shop
from simulator.verification.rendered_views import RenderedView, RenderedViews
from simulator.verification.report import VerificationReport

Json = dict[str, Any]


@dataclass
class DialogUnderTest:
    dialog: Json
    shop: Shop
    poses: list[Pose]
    views: RenderedViews
    findings: VerificationReport

    @property
    def turns(self) -> list[Json]:
        return list(self.dialog["turns"])

    @cached_property
    def products(self) -> dict[int, Product]:
        """By object id."""
        return {thing.id: self.shop.products[thing.product] for thing in self.shop.objects}

    @cached_property
    def places(self) -> dict[int, tuple[float, float]]:
        return {thing.id: thing.position[:2] for thing in self.shop.objects}

    def view(self, frame: int) -> RenderedView:
        return self.views.at(self.poses[frame])

    def expect(self, turn: int | None, rule: str, holds: object, otherwise: str) -> bool:
        return self.findings.expect(self.dialog["id"], turn, rule, holds, otherwise)


def span_text(turn: Json, piece: Json) -> str:
    """The text of a fact, mention or placeholder."""
    start, end = piece["span"]
    return str(turn["text"][start:end])


def is_within(inner: Json, outer: Json) -> bool:
    return bool(outer["span"][0] <= inner["span"][0] and inner["span"][1] <= outer["span"][1])


def fact_values(turn: Json, name: str) -> list[Any]:
    return [fact["value"] for fact in turn["facts"] if fact["name"] == name]

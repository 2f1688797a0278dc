"""One dialog, with everything that its claims are checked against."""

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
    report: VerificationReport

    @property
    def turns(self) -> list[Json]:
        return list(self.dialog["turns"])

    @cached_property
    def products(self) -> dict[int, Product]:
        return {object_id.id: self.shop.products[object_id.product] for object_id in self.shop.objects}

    @cached_property
    def places(self) -> dict[int, tuple[float, float]]:
        return {object_id.id: object_id.position[:2] for object_id in self.shop.objects}

    def view(self, frame: int) -> RenderedView:
        return self.views.at(self.poses[frame])

    def expect(self, turn: int | None, rule: str, holds: object, otherwise: str) -> bool:
        return self.report.expect(self.dialog["id"], turn, rule, holds, otherwise)


def span_text(turn: Json, label: Json) -> str:
    start, end = label["span"]
    return str(turn["text"][start:end])


def is_within(inner: Json, outer: Json) -> bool:
    return bool(outer["span"][0] <= inner["span"][0] and inner["span"][1] <= outer["span"][1])


def fact_values(turn: Json, name: str) -> list[Any]:
    return [fact["value"] for fact in turn["facts"] if fact["name"] == name]

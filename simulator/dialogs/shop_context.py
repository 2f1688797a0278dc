"""A shop with its floor grid, views and templates, shared by the dialogs that take place there."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from simulator.dialogs.templates import load_templates
from simulator.domains.domain import Domain
from simulator.navigation.floor_grid import FloorGrid
from simulator.pose import Pose
from simulator.shop import Product, Shop
from simulator.visibility.landmarks import LandmarkSampler
from simulator.visibility.ray_casting import RayCaster
from simulator.visibility.spatial_relations import ViewEstimate

Attributes = dict[str, Any]


class ShopContext:
    def __init__(self, shop: Shop, domain: Domain, cell: float = 0.5) -> None:
        self.shop, self.domain = shop, domain
        self.objects = {one.id: one for one in shop.objects}
        self.products = {one.id: shop.products[one.product] for one in shop.objects}
        self.templates = load_templates(domain.folder)
        self.floor = FloorGrid(shop, cell)

    @cached_property
    def _ray_caster(self) -> RayCaster:
        return RayCaster(self.shop)

    def view(self, pose: Pose) -> ViewEstimate:
        return self._ray_caster.view(pose)

    @cached_property
    def landmarks(self) -> LandmarkSampler:
        return LandmarkSampler(self.shop)

    def attributes(self, object_id: int, names: Iterable[str]) -> Attributes:
        values = {name: getattr(self.products[object_id], name) for name in names}
        return {name: value for name, value in values.items() if value not in (None, "")}

    def matching(self, attributes: Mapping[str, Any], among: Iterable[int]) -> list[int]:
        return [one for one in among if _matches(self.products[one], attributes)]

    def stock_description(self, object_id: int) -> Attributes | None:
        """Return the fewest attributes that no other product in the shop has."""
        product, names = self.products[object_id], ("type", "color", "pattern", "brand", "size")
        for count in range(2, len(names) + 1):
            attributes = self.attributes(object_id, names[:count])
            if {self.products[one].id for one in self.matching(attributes, self.objects)} <= {product.id}:
                return attributes
        return None


def _matches(product: Product, attributes: Mapping[str, Any]) -> bool:
    for name, value in attributes.items():
        if name == "color":
            fits = _colour_words(value) <= _colour_words(product.color)
        elif name == "max_price":
            fits = product.price is not None and product.price <= value
        elif name == "min_rating":
            fits = product.rating is not None and product.rating >= value
        else:
            fits = getattr(product, name) == value
        if not fits:
            return False
    return True


@cache
def _colour_words(colour: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", colour.lower())) - {"and"}

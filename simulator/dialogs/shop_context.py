"""A shop with all that is worked out about it, shared by the dialogs that take place there."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from simulator.dialogs.templates import load_templates
from simulator.domains.domain import Domain
from simulator.navigation.floor_grid import FloorGrid
from simulator.shop import Product, Shop
from simulator.visibility.landmarks import LandmarkSampler
from simulator.visibility.ray_casting import RayCaster

Attributes = dict[str, Any]


class ShopContext:
    def __init__(self, shop: Shop, domain: Domain, cell: float = 0.5) -> None:
        self.shop, self.domain = shop, domain
        self.objects = {one.id: one for one in shop.objects}
        self.products = {one.id: shop.products[one.product] for one in shop.objects}
        self.templates = load_templates(domain.folder)
        self.floor = FloorGrid(shop, cell)

    @cached_property
    def sight(self) -> RayCaster:
        return RayCaster(self.shop)

    @cached_property
    def landmarks(self) -> LandmarkSampler:
        return LandmarkSampler(self.shop)

    def attributes(self, one: int, names: Iterable[str]) -> Attributes:
        """Those of the named attributes that the object's product has."""
        values = {name: getattr(self.products[one], name) for name in names}
        return {name: value for name, value in values.items() if value not in (None, "")}

    def fitting(self, attributes: Mapping[str, Any], among: Iterable[int]) -> list[int]:
        return [one for one in among if _matches(self.products[one], attributes)]

    def stock_description(self, one: int) -> Attributes | None:
        """The fewest attributes that no other product in the shop has."""
        names = ("type", "color", "pattern", "brand", "size")
        for count in range(2, len(names) + 1):
            attributes = self.attributes(one, names[:count])
            if all(
                self.products[other].id == self.products[one].id for other in self.fitting(attributes, self.objects)
            ):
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

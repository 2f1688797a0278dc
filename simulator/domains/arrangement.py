"""Fill a layout's slots with products: once for its seed arrangement, and then by swapping like for like."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from functools import lru_cache
from random import Random

from simulator.domains.domain import Domain, Layout
from simulator.domains.layouts import occupied_part
from simulator.shapes.colours import colour_names
from simulator.shop import Shop, ShopObject

SWAPS_PER_SLOT = 2
# The share of swaps that look only among the types that the layout asks for.
PLANNED_SWAP_SHARE = 0.6
# The share of slots that try for a look-alike of a neighbour, which is at most NEAR metres away.
LOOK_ALIKE_SHARE = 0.12
NEIGHBOUR_METRES = 2.2


def arrange_shop(domain: Domain, layout_index: int, arrangement: int, seed: int) -> Shop:
    layout = domain.layouts[layout_index]
    random = Random(f"shop {domain.name} {layout.name} {arrangement} {seed}")
    products = [domain.products[index] for index in _arranger(domain, layout).rearrange(random)]
    objects = []
    for number, (slot, product) in enumerate(zip(layout.slots, products, strict=True)):
        display = domain.types[product.type].displays[slot.mount]
        position = occupied_part(slot, display.size).position
        objects.append(ShopObject(position, display.size, slot.yaw, number, product.id, display.shape))
    colors = {name for product in products for name in colour_names(product.color)}
    return Shop(
        id=f"{_slug(domain.name)}-s{seed}-{_slug(layout.name)}-{arrangement}",
        domain=domain.name,
        layout=layout.name,
        room=layout.room,
        entrance=layout.entrance,
        fixtures=layout.fixtures,
        objects=tuple(objects),
        products={product.id: product for product in products},
        palette={name: domain.palette[name] for name in sorted(colors)},
        folder=domain.folder,
    )


def _slug(name: str) -> str:
    """Return a file name that stays unique even where case or accents are lost."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:40].strip("-")
    return plain if plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}".lstrip("-")


class _Arranger:
    """What can go where in one layout. Slots and products are their places in the layout and the catalogue."""

    def __init__(self, domain: Domain, layout: Layout) -> None:
        self.slots, self.choices = layout.slots, layout.choices
        self.types = [product.type for product in domain.products]
        of_types = lru_cache(None)(lambda names: [index for index, name in enumerate(self.types) if name in names])
        self.allowed = [of_types(names) for names in self.choices]
        self.planned = [
            of_types(names.intersection(slot.holds) or names)
            for slot, names in zip(self.slots, self.choices, strict=True)
        ]
        looks = defaultdict(list)
        for index, product in enumerate(domain.products):
            looks[product.type, product.color].append(index)
        self.alike = [looks[product.type, product.color] for product in domain.products]
        self.seed = self._seed_arrangement(Random(f"seed arrangement {domain.name} {layout.name}"))

    def rearrange(self, random: Random) -> list[int]:
        shown = list(self.seed)
        order = random.sample(range(len(shown)), len(shown))
        for slot in order * SWAPS_PER_SLOT:
            candidates = self.planned if random.random() < PLANNED_SWAP_SHARE else self.allowed
            self._swap(shown, slot, random.choice(candidates[slot]))
        for slot in order[: round(len(order) * LOOK_ALIKE_SHARE)]:
            near = [shown[other] for other in self._neighbours(slot)]
            likes = [like for one in near if self.types[one] in self.choices[slot] for like in self.alike[one]]
            if likes := [like for like in likes if like not in near]:
                self._swap(shown, slot, random.choice(likes))
        return shown

    def _swap(self, shown: list[int], slot: int, product: int) -> None:
        """Fetch a product from the stockroom, or trade places with it. Neither shows anything twice."""
        if product not in shown:
            shown[slot] = product
        elif self.types[shown[slot]] in self.choices[other := shown.index(product)]:
            shown[slot], shown[other] = product, shown[slot]

    def _neighbours(self, number: int) -> list[int]:
        slot = self.slots[number]
        return [
            index
            for index, other in enumerate(self.slots)
            if other.yaw == slot.yaw
            and index != number
            and math.dist(other.position, slot.position) <= NEIGHBOUR_METRES
        ]

    def _seed_arrangement(self, random: Random) -> list[int]:
        """Return a largest matching of slots to products. Only slots left over repeat a product."""
        slot_of: dict[int, int] = {}
        shown: dict[int, int] = {}
        for slot, planned in enumerate(self.planned):
            if free := [product for product in planned if product not in slot_of]:
                shown[slot] = random.choice(free)
                slot_of[shown[slot]] = slot
        for slot in range(len(self.slots)):
            if slot not in shown:
                self._augment(slot, shown, slot_of)
        times = Counter(shown.values())
        for slot, allowed in enumerate(self.allowed):
            if slot not in shown:
                shown[slot] = min(allowed, key=times.__getitem__)
                times[shown[slot]] += 1
        return [shown[slot] for slot in range(len(self.slots))]

    def _augment(self, empty: int, shown: dict[int, int], slot_of: dict[int, int]) -> None:
        """Fill a slot by moving products along the shortest chain that ends in the stockroom, if there is one."""
        wanted_by: dict[int, int] = {}
        searched: set[frozenset[str]] = set()
        queue = [empty]
        for slot in queue:
            if self.choices[slot] in searched:
                continue
            searched.add(self.choices[slot])
            for product in self.allowed[slot]:
                if product in wanted_by:
                    continue
                wanted_by[product] = slot
                if product in slot_of:
                    queue.append(slot_of[product])
                    continue
                moving: int | None = product
                while moving is not None:
                    taker = wanted_by[moving]
                    displaced = shown.get(taker)
                    shown[taker], slot_of[moving] = moving, taker
                    moving = displaced
                return


_arranger = lru_cache(maxsize=64)(_Arranger)

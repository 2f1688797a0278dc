"""A domain as it is once its files have been read and checked."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from simulator.pose import Pose
from simulator.shop import Box, Fixture, Product, Room, Vector

Mount = Literal["hanging", "shelf", "floor"]


@dataclass(frozen=True)
class Display:
    """How a type looks on one mount."""

    shape: str
    size: Vector


@dataclass(frozen=True)
class ProductType:
    name: str
    # As it is said: "T-shirt" for the type "tshirt".
    noun: str
    # Makes a plural noun countable, as "pair of" does for "jeans".
    unit: str
    alternatives: frozenset[str]
    complements: frozenset[str]
    # The types that may take its place when a shop is rearranged, itself among them.
    similar: frozenset[str] = frozenset()
    displays: dict[Mount, Display] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Slot(Box):
    """The space for one product, which hangs from its top or stands on its underside."""

    mount: Mount
    # The types that the layout asks for.
    holds: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    room: Room
    entrance: Pose
    fixtures: tuple[Fixture, ...]
    # A slot's place here is the id of its object.
    slots: tuple[Slot, ...]
    # For each slot, the types that may fill it.
    choices: tuple[frozenset[str], ...]


@dataclass(frozen=True, eq=False)
class Domain:
    name: str
    # Also holds the domain's own agendas.toml and templates.toml, if it has them.
    folder: Path
    types: dict[str, ProductType]
    products: tuple[Product, ...]
    layouts: tuple[Layout, ...]
    # Two products are close up to the first distance, and far from the second on, in metres along the floor.
    close: float
    far: float
    # "#rrggbb" for each colour name that the products use.
    palette: dict[str, str] = field(default_factory=dict)

    @property
    def nouns(self) -> dict[str, str]:
        """The noun of each type that is not called by its name."""
        return {kind.name: kind.noun for kind in self.types.values() if kind.noun != kind.name}

"""The kinds of fixture that a layout can use. Each is built about its own middle, with its front towards +y."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from simulator.domains.domain import Mount, Slot
from simulator.domains.files import Length, Name, Section, Size
from simulator.geometry import transform_box
from simulator.shop import Part

COMPASS = {
    "north": 0,
    "north-west": 45,
    "west": 90,
    "south-west": 135,
    "south": 180,
    "south-east": 225,
    "east": 270,
    "north-east": 315,
}
BOARD = 0.03
RAIL = 0.025
# Between a product's space and whatever is beside it.
GAP = 0.02
HANGING_DEPTH = 0.2


def _yaw(value: Any) -> Any:
    if isinstance(value, str) and value not in COMPASS:
        raise ValueError(f"Give degrees, or one of {', '.join(COMPASS)}.")
    return COMPASS[value] if isinstance(value, str) else value


Facing = Annotated[float, Field(ge=-360, le=360), BeforeValidator(_yaw)]
Coordinate = Annotated[float, Field(ge=-100, le=100)]
Material = Literal["wood", "dark wood", "metal", "paint", "accent"]
Holds = Annotated[
    tuple[Name, ...],
    Field(min_length=1, max_length=200),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]
Columns = Annotated[int, Field(ge=1, le=50)]
Spacing = Annotated[float, Field(ge=0.1, le=10)]


@dataclass
class FixturePieces:
    parts: list[Part] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)

    def part(self, x: float, y: float, z: float, width: float, depth: float, height: float, material: str) -> None:
        self.parts.append(Part((x, y, z), (width, depth, height), 0, material))

    def row(self, columns: int, width: float, y: float, z: float, depth: float, height: float, **kind: Any) -> None:
        """Add slots side by side, from the left of someone who faces them."""
        step = width / columns
        for column in range(columns):
            x = width / 2 - (column + 0.5) * step
            self.slots.append(Slot((x, y, z), (step - GAP, depth, height), 0, **kind))

    def add_reversed(self, other: "FixturePieces") -> None:
        self.parts += [transform_box(part, 180, 0, 0) for part in other.parts]
        self.slots += [transform_box(slot, 180, 0, 0) for slot in other.slots]


class FixtureSection(Section):
    kind: str
    at: tuple[Coordinate, Coordinate] | None = None
    facing: Facing = 0
    wall: Literal["north", "south", "east", "west"] | None = None
    along: Coordinate | None = None
    material: Material = "wood"

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        given = self.model_fields_set & {"at", "facing", "wall", "along"}
        if given not in ({"at"}, {"at", "facing"}, {"wall", "along"}):
            raise ValueError("Place it either with `at` and `facing`, or with `wall` and `along`.")
        return self

    def build(self) -> FixturePieces:
        raise NotImplementedError


class _HangingFixture(FixtureSection):
    columns: Columns
    spacing: Spacing = 0.66
    rows: list[Holds] = Field(min_length=1, max_length=2)
    top: Holds | None = None
    top_columns: Columns | None = None

    def _face(self, rows: list[Holds], rails: tuple[float, ...], panel: float) -> FixturePieces:
        """Return rails and their slots, before a panel whose face is at y = `panel`."""
        pieces, width, y = FixturePieces(), self.columns * self.spacing, panel + GAP + HANGING_DEPTH / 2
        for holds, rail, below in zip(rows, rails, (*rails[1:], 0.04), strict=True):
            pieces.part(0, y, rail, width, RAIL, RAIL, "metal")
            height = rail - below - RAIL - GAP
            pieces.row(self.columns, width, y, rail - height, HANGING_DEPTH, height, mount="hanging", holds=holds)
        return pieces

    def _frame(self, pieces: FixturePieces, depth: float, height: float, roof: float) -> None:
        """Add the side panels that carry the rails, and a board across them."""
        width = self.columns * self.spacing
        for side in (-1, 1):
            pieces.part(side * (width + BOARD) / 2, 0, 0, BOARD, depth, height, self.material)
        pieces.part(0, 0, roof - BOARD, width, depth, BOARD, self.material)
        if self.top:
            pieces.row(self.top_columns or self.columns, width, 0, roof, depth, 0.34, mount="shelf", holds=self.top)


class WallDisplay(_HangingFixture):
    def build(self) -> FixturePieces:
        rails = (2.2, 1.24) if len(self.rows) == 2 else (1.8,)
        pieces = self._face(self.rows, rails, -0.08)
        roof, width = rails[0] + 0.09, self.columns * self.spacing
        pieces.part(0, -0.14, 0, width, 0.12, roof - BOARD, "accent")
        self._frame(pieces, 0.4, roof, roof)
        return pieces


class Rack(_HangingFixture):
    back: list[Holds] | None = None

    @model_validator(mode="after")
    def _check_back(self) -> Self:
        if self.back is not None and len(self.back) != len(self.rows):
            raise ValueError("`back` needs as many rows as `rows`.")
        return self

    def build(self) -> FixturePieces:
        rails = (2.2, 1.24) if len(self.rows) == 2 else (1.65,)
        pieces = self._face(self.rows, rails, 0.02)
        pieces.add_reversed(self._face(self.back or self.rows, rails, 0.02))
        roof = rails[0] + 0.09
        pieces.part(0, 0, 0, self.columns * self.spacing, 0.04, roof - BOARD, "accent")
        self._frame(pieces, 0.4, roof, roof)
        return pieces


class Shelves(FixtureSection):
    columns: Columns
    spacing: Spacing = 0.5
    rows: list[Holds] = Field(min_length=1, max_length=8)
    depth: float = Field(0.42, ge=0.15, le=2)
    lowest: float = Field(0.4, ge=0.05, le=2)
    rise: float = Field(0.4, ge=0.1, le=2)

    def build(self) -> FixturePieces:
        pieces, width = FixturePieces(), self.columns * self.spacing
        height, inside = self.lowest + len(self.rows) * self.rise, self.depth - BOARD
        pieces.part(0, -inside / 2, 0, width, BOARD, height, "accent")
        for side in (-1, 1):
            pieces.part(side * (width + BOARD) / 2, 0, 0, BOARD, self.depth, height, self.material)
        for number, holds in enumerate(self.rows, 1):
            z = height - number * self.rise
            thickness = z if number == len(self.rows) else BOARD
            pieces.part(0, BOARD / 2, z - thickness, width, inside, thickness, self.material)
            pieces.row(self.columns, width, BOARD / 2, z, inside, self.rise - BOARD - GAP, mount="shelf", holds=holds)
        return pieces


class DisplayTable(FixtureSection):
    columns: Columns
    spacing: Spacing = 0.5
    holds: Holds
    back: Holds | None = None
    height: float = Field(0.7, ge=0.2, le=1.5)

    def build(self) -> FixturePieces:
        pieces, width, depth = FixturePieces(), self.columns * self.spacing, 0.5
        y = depth / 2 if self.back else 0
        pieces.row(self.columns, width, y, self.height, depth - GAP, 0.6, mount="shelf", holds=self.holds)
        if self.back:
            pieces.add_reversed(FixturePieces(slots=[replace(slot, holds=self.back) for slot in pieces.slots]))
            depth *= 2
        pieces.part(0, 0, self.height - 0.05, width + 0.1, depth + 0.1, 0.05, self.material)
        for x in (-width / 2, width / 2):
            for y in (-depth / 2, depth / 2):
                pieces.part(x, y, 0, 0.06, 0.06, self.height - 0.05, self.material)
        return pieces


class Counter(FixtureSection):
    width: float = Field(1.8, ge=0.8, le=20)

    def build(self) -> FixturePieces:
        pieces, till = FixturePieces(), self.width / 2 - 0.35
        pieces.part(0, 0, 0, self.width - 0.06, 0.54, 0.96, "paint")
        pieces.part(0, 0, 0.96, self.width, 0.6, 0.04, self.material)
        pieces.part(till, 0, 1, 0.34, 0.3, 0.08, "metal")
        pieces.part(till, 0, 1.08, 0.04, 0.04, 0.06, "metal")
        pieces.part(till, 0, 1.14, 0.32, 0.03, 0.22, "metal")
        return pieces


class FloorDisplay(FixtureSection):
    holds: Holds
    columns: Columns = 1
    spacing: Spacing
    depth: Length

    def build(self) -> FixturePieces:
        return self._standing_at(0)

    def _standing_at(self, z: float) -> FixturePieces:
        pieces = FixturePieces()
        pieces.row(self.columns, self.columns * self.spacing, 0, z, self.depth, 2.2, mount="floor", holds=self.holds)
        return pieces


class Platform(FloorDisplay):
    height: float = Field(0.15, ge=0.02, le=1)

    def build(self) -> FixturePieces:
        pieces = self._standing_at(self.height)
        pieces.part(0, 0, 0, self.columns * self.spacing, self.depth, self.height, self.material)
        return pieces


class _BoxSection(Section):
    at: tuple[Coordinate, Coordinate, Coordinate]
    size: Size
    facing: Facing = 0


class PartSection(_BoxSection):
    material: Material | None = None


class SlotSection(_BoxSection):
    mount: Mount = "shelf"
    holds: Holds


class Custom(FixtureSection):
    parts: list[PartSection] = Field([], max_length=100)
    slots: list[SlotSection] = Field([], max_length=100)

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.parts and not self.slots:
            raise ValueError("Give it `parts`, `slots` or both.")
        return self

    def build(self) -> FixturePieces:
        return FixturePieces(
            [Part(part.at, part.size, part.facing, part.material or self.material) for part in self.parts],
            [Slot(slot.at, slot.size, slot.facing, slot.mount, slot.holds) for slot in self.slots],
        )


FIXTURE_KINDS: dict[str, type[FixtureSection]] = {
    "wall display": WallDisplay,
    "rack": Rack,
    "shelves": Shelves,
    "table": DisplayTable,
    "counter": Counter,
    "floor": FloorDisplay,
    "platform": Platform,
    "custom": Custom,
}

"""One arranged shop. Its file holds everything needed to draw it and to check what is said about it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from formats.errors import FormatError
from formats.json_values import load_json
from simulator.errors import SimulationError, report_os_errors
from simulator.pose import FIELD_OF_VIEW, Pose

SHOP_FORMAT = 1

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Product:
    id: str
    type: str
    # One name or several, as in "blue, white". The first is the main one.
    color: str
    pattern: str | None = None
    brand: str | None = None
    size: str | None = None
    price: float | None = None
    rating: float | None = None
    # The catalogue's other columns, which are kept but never spoken.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Box:
    # The middle of its underside.
    position: Vector
    # Width, depth and height, which lie along x, y and z when the yaw is 0.
    size: Vector
    # Its front faces the way that a camera with this yaw looks.
    yaw: float

    @property
    def top(self) -> float:
        return self.position[2] + self.size[2]


@dataclass(frozen=True)
class Part(Box):
    """A solid, opaque piece of a fixture."""

    # wood, dark wood, metal, paint or accent.
    material: str


@dataclass(frozen=True)
class Fixture:
    kind: str
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class ShopObject(Box):
    """A product on display. Its shape is stretched to fill its box exactly."""

    id: int
    product: str
    # A built-in shape's name, or a glTF file as "models/NAME.glb".
    shape: str


@dataclass(frozen=True)
class Room:
    """The floor runs from (0, 0) to (width, depth)."""

    width: float
    depth: float
    height: float = 3.2
    wall: str = "#e9e4da"
    floor: str = "#b89b76"
    accent: str = "#5d7a80"


@dataclass(frozen=True, eq=False)
class Shop:
    id: str
    domain: str
    layout: str
    room: Room
    entrance: Pose
    fixtures: tuple[Fixture, ...]
    objects: tuple[ShopObject, ...]
    products: dict[str, Product]
    # "#rrggbb" for each colour name that the products use.
    palette: dict[str, str]
    # Horizontal.
    field_of_view: float = FIELD_OF_VIEW
    # What the paths of glTF shapes are relative to.
    folder: Path | None = None

    @property
    def parts(self) -> list[Part]:
        return [part for fixture in self.fixtures for part in fixture.parts]


def shop_json(shop: Shop) -> str:
    fields = asdict(shop)
    del fields["folder"]
    return json.dumps({"format": SHOP_FORMAT, **fields}, ensure_ascii=False, separators=(",", ":"))


def read_shop(path: Path) -> Shop:
    with report_os_errors(path):
        return parse_shop(path.read_bytes(), path)


def parse_shop(data: bytes, path: Path) -> Shop:
    try:
        fields = load_json(data)
        if (version := fields.pop("format")) != SHOP_FORMAT:
            raise SimulationError(f"{path} has shop format {version}, and this version of Deixis reads {SHOP_FORMAT}.")
        fields["room"] = Room(**fields["room"])
        fields["entrance"] = Pose(*fields["entrance"])
        fields["fixtures"] = tuple(
            Fixture(fixture["kind"], tuple(Part(**_box(part)) for part in fixture["parts"]))
            for fixture in fields["fixtures"]
        )
        fields["objects"] = tuple(ShopObject(**_box(one)) for one in fields["objects"])
        fields["products"] = {key: Product(**product) for key, product in fields["products"].items()}
        return Shop(**fields, folder=path.parent)
    except FormatError as error:
        raise SimulationError(f"{path} is not a shop file: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SimulationError(f"{path} is not a shop file: {type(error).__name__}: {error}") from error


def _box(fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "position": tuple(fields["position"]), "size": tuple(fields["size"])}

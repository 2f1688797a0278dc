"""The schema of domain.toml, and the product types that it describes."""

import re
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import Field, field_validator, model_validator

from simulator.domains.domain import Display, Mount, ProductType
from simulator.domains.files import BadFile, DomainProblems, Hex, Name, Section, Size, describe_unknown, path_inside
from simulator.errors import SimulationError
from simulator.settings import DOMAIN_FILE
from simulator.shapes.library import SIZES, load_mesh
from simulator.shop import Vector

MAX_PRODUCTS = 5000

Names = Annotated[list[Name], Field(max_length=200)]
Price = Annotated[float, Field(gt=0, le=1e9)]
Weights = Annotated[dict[Name, Annotated[float, Field(gt=0, le=1e6)]], Field(min_length=1, max_length=50)]

_MODEL = re.compile(r"models/[^/\\]+\.(glb|gltf)")


class DisplaySection(Section):
    shape: Name | None = None
    size: Size | None = None


class TypeGenerateSection(Section):
    """How to make up one type's products. What it leaves out comes from `[generate]`."""

    count: int = Field(ge=1, le=500)
    prices: tuple[Price, Price]
    colors: Names | None = Field(None, min_length=1)
    patterns: Weights | None = None
    sizes: Names | None = None

    @model_validator(mode="after")
    def _check_prices(self) -> Self:
        if self.prices[0] > self.prices[1]:
            raise ValueError("Give the lowest price first.")
        return self


class TypeSection(Section):
    noun: Name | None = None
    unit: Name | None = None
    aliases: Names = []
    group: Name | None = None
    alternatives: Names = []
    complements: Names = []
    hanging: DisplaySection | None = None
    shelf: DisplaySection | None = None
    floor: DisplaySection | None = None
    generate: TypeGenerateSection | None = None


class GenerateSection(Section):
    seed: int = 0
    brands: Names = Field(min_length=1)
    colors: Names = Field(min_length=1)
    patterns: Weights = {"plain": 1}
    sizes: Names = []


class DomainFile(Section):
    name: Name | None = None
    close: float = Field(gt=0, le=60)
    far: float = Field(gt=0, le=60)
    catalogue: Name | None = None
    generate: GenerateSection | None = None
    palette: dict[Name, Hex] = Field({}, max_length=500)
    types: dict[Name, TypeSection] = Field(min_length=1, max_length=200)

    @field_validator("palette")
    @classmethod
    def _lower_case(cls, palette: dict[str, str]) -> dict[str, str]:
        return {name.lower(): code.lower() for name, code in palette.items()}

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.close >= self.far:
            raise ValueError("`far` must be more than `close`.")
        if (self.catalogue is None) == (self.generate is None):
            raise ValueError("Give either `catalogue`, a file's name, or a `[generate]` table.")
        return self


def product_types(settings: DomainFile, folder: Path, problems: DomainProblems) -> dict[str, ProductType]:
    sections, types = settings.types, {}
    for name, section in sections.items():
        group = [other for other in sections if section.group and sections[other].group == section.group]
        types[name] = ProductType(
            name,
            section.noun or name,
            section.unit or "",
            _related_types(name, "alternatives", sections, problems),
            _related_types(name, "complements", sections, problems),
            frozenset({name, *group}),
            _displays(name, section, folder, problems),
        )
    return types


def _related_types(
    name: str, relation: str, sections: dict[str, TypeSection], problems: DomainProblems
) -> frozenset[str]:
    """Return the related types. A relation holds both ways, whichever type states it."""
    stated = getattr(sections[name], relation)
    for other in stated:
        if other not in sections:
            problems.add(DOMAIN_FILE, f"types.{name}.{relation}", describe_unknown("type", other, sections))
        elif other == name:
            problems.add(DOMAIN_FILE, f"types.{name}.{relation}", "A type cannot list itself.")
    return frozenset(other for other in sections if other in stated or name in getattr(sections[other], relation))


def _displays(name: str, section: TypeSection, folder: Path, problems: DomainProblems) -> dict[Mount, Display]:
    given = {mount: display for mount in get_args(Mount) if (display := getattr(section, mount))}
    if not given:
        problems.add(DOMAIN_FILE, f"types.{name}", "Say how it is displayed: give `hanging`, `shelf` or `floor`.")
    displays = {}
    for mount, display in given.items():
        shape = display.shape or name
        try:
            natural = _natural_size(shape, folder)
        except BadFile as error:
            problems.add(DOMAIN_FILE, f"types.{name}.{mount}.shape", str(error))
            continue
        if size := display.size or natural:
            displays[mount] = Display(shape, size)
        else:
            problems.add(
                DOMAIN_FILE, f"types.{name}.{mount}", "A model needs a `size`: width, depth and height in metres."
            )
    return displays


def _natural_size(shape: str, folder: Path) -> Vector | None:
    """Return a built-in shape's size, or check a model and return None."""
    if shape in SIZES:
        return SIZES[shape]
    if not re.search(r"[./\\]", shape):
        raise BadFile(
            describe_unknown("shape", shape, SIZES, 'Name a built-in shape, or a model as "models/NAME.glb".')
        )
    path = path_inside(folder, shape)
    if not _MODEL.fullmatch(shape):
        raise BadFile('Write a model as "models/NAME.glb" or "models/NAME.gltf".')
    if not path.is_file():
        present = [f"models/{one.name}" for one in folder.glob("models/*.gl*")]
        raise BadFile(describe_unknown("model", shape, present, "There is no such file."))
    try:
        load_mesh(shape, folder)
    except SimulationError as error:
        raise BadFile(str(error).replace(str(path), shape)) from error
    return None

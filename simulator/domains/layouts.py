"""Read a layout's file, put its fixtures in the room, and work out what each slot may hold."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from simulator.domains.domain import Display, Layout, ProductType, Slot
from simulator.domains.files import DomainProblems, Hex, Section, describe_unknown, read_toml, validate_section
from simulator.domains.layout_checks import GRID, check_layout
from simulator.domains.shop_fittings import COMPASS, FIXTURE_KINDS, Coordinate, Facing, FixturePieces, FixtureSection
from simulator.geometry import OrientedBoxes, transform_box
from simulator.pose import EYE_HEIGHT, Pose
from simulator.shop import Fixture, Room, Vector

MAX_SLOTS = 1000
MAX_PARTS = 1500


def _multiple_of(step: float, unit: str) -> AfterValidator:
    def check(value: float) -> float:
        if value % step:
            raise ValueError(f"This should be a multiple of {step}{unit}; it is {value:g}.")
        return value

    return AfterValidator(check)


OnGrid = Annotated[Coordinate, _multiple_of(GRID, " m")]


class RoomSection(Section):
    width: float = Field(ge=3, le=40)
    depth: float = Field(ge=3, le=40)
    height: float = Field(Room.height, ge=2.2, le=10)
    wall: Hex = Room.wall
    floor: Hex = Room.floor
    accent: Hex = Room.accent


class EntranceSection(Section):
    at: tuple[OnGrid, OnGrid]
    facing: Annotated[Facing, _multiple_of(45, "°")] = 0


class LayoutFile(Section):
    room: RoomSection
    entrance: EntranceSection
    fixtures: list[dict[str, Any]] = Field(min_length=1, max_length=300)


def read_layout(
    folder: Path, file: str, types: dict[str, ProductType], stocked: set[str], stand_ins: bool, problems: DomainProblems
) -> Layout | None:
    """Read a layout. With `stand_ins`, a slot with nothing similar in stock takes anything that fits."""
    plan = read_toml(folder, file, LayoutFile, problems)
    if not plan:
        return None
    found_before = len(problems)
    room = Room(**plan.room.model_dump())
    entrance = Pose(*plan.entrance.at, EYE_HEIGHT, plan.entrance.facing % 360, 0.0)
    placed: dict[str, FixturePieces] = {}
    fixtures: list[Fixture] = []
    choices: list[frozenset[str]] = []
    for number, data in enumerate(plan.fixtures, 1):
        kind = str(data.get("kind", ""))
        if kind not in FIXTURE_KINDS:
            cause = (
                describe_unknown("kind", kind, FIXTURE_KINDS)
                if kind
                else f"Give it a `kind`: {', '.join(FIXTURE_KINDS)}."
            )
            problems.add(file, f"fixture {number}", cause)
            continue
        place = f"fixture {number} ({kind})"
        if not (section := validate_section(data, FIXTURE_KINDS[kind], file, place, problems)):
            continue
        pieces = placed[place] = _place_fixture(section, room)
        fixtures.append(Fixture(kind, tuple(pieces.parts)))
        if len(choices) + len(pieces.slots) > MAX_SLOTS or sum(len(one.parts) for one in fixtures) > MAX_PARTS:
            problems.add(file, place, f"A layout can have at most {MAX_SLOTS} slots and {MAX_PARTS} parts.")
            return None
        for index, slot in enumerate(pieces.slots):
            fitting = _allowed_types(slot, types, stocked, stand_ins)
            choices.append(fitting)
            if fitting:
                pieces.slots[index] = _shrink_slot(slot, [types[name].displays[slot.mount] for name in fitting])
            for cause in _slot_problems(slot, fitting, types, stocked):
                problems.add(file, place, cause)
    if len(choices) < 3 and len(problems) == found_before:
        problems.add(file, "fixtures", "A shop needs slots for 3 products or more.")
    check_layout(file, room, entrance, placed, problems)
    slots = tuple(slot for pieces in placed.values() for slot in pieces.slots)
    layout = Layout(Path(file).stem, room, entrance, tuple(one for one in fixtures if one.parts), slots, tuple(choices))
    return layout if len(problems) == found_before else None


def occupied_part(slot: Slot, size: Vector) -> Slot:
    """Return the part of a slot that a product of this size takes."""
    x, y, z = slot.position
    if slot.mount == "hanging":
        z = round(slot.top - size[2], 4)
    return replace(slot, position=(x, y, z), size=size)


def _place_fixture(section: FixtureSection, room: Room) -> FixturePieces:
    pieces = section.build()
    if section.wall:
        along, back = section.along or 0, -float(OrientedBoxes([*pieces.parts, *pieces.slots]).bounds()[0][:, 1].min())
        yaw = COMPASS[section.wall] + 180.0
        x, y = {
            "north": (along, room.depth - back),
            "south": (along, back),
            "east": (room.width - back, along),
            "west": (back, along),
        }[section.wall]
    else:
        yaw, (x, y) = section.facing, section.at or (0, 0)
    return FixturePieces(
        [transform_box(one, yaw, x, y) for one in pieces.parts], [transform_box(one, yaw, x, y) for one in pieces.slots]
    )


def _fits(kind: ProductType, slot: Slot) -> bool:
    display = kind.displays.get(slot.mount)
    return display is not None and all(side <= room for side, room in zip(display.size, slot.size, strict=True))


def _allowed_types(slot: Slot, types: dict[str, ProductType], stocked: set[str], stand_ins: bool) -> frozenset[str]:
    similar = {other for name in slot.holds if name in types for other in types[name].similar}
    fitting = frozenset(name for name in similar & stocked if _fits(types[name], slot))
    if not fitting and stand_ins:
        return frozenset(name for name in stocked if _fits(types[name], slot))
    return fitting


def _shrink_slot(slot: Slot, displays: list[Display]) -> Slot:
    """Shrink a slot to what its products can fill, so that people can walk over a rug's."""
    width, depth, height = (max(sides) for sides in zip(*(display.size for display in displays), strict=True))
    return occupied_part(slot, (width, depth, height))


def _slot_problems(slot: Slot, fitting: frozenset[str], types: dict[str, ProductType], stocked: set[str]) -> list[str]:
    causes = []
    for name in slot.holds:
        if name not in types:
            causes.append(describe_unknown("type", name, types))
        elif not types[name].displays:
            return causes
        elif not (display := types[name].displays.get(slot.mount)):
            causes.append(f'It cannot hold "{name}", which has no `{slot.mount}` in domain.toml.')
        elif not _fits(types[name], slot):
            causes.append(
                f'"{name}" ({_format_size(display.size)}) does not fit its slots ({_format_size(slot.size)}).'
            )
    if stocked and not fitting and not causes:
        causes.append(f"No product fits its slots: the catalogue has no {' or '.join(slot.holds)}, nor a similar type.")
    return causes


def _format_size(size: Vector) -> str:
    return " × ".join(f"{side:.3g}" for side in size) + " m"

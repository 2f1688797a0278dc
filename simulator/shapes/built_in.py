"""Builds the built-in shapes from the steps in data/*.toml, which data/README.md explains."""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from simulator.geometry import Floats
from simulator.shapes import primitives
from simulator.shapes.colours import parse_rgb
from simulator.shapes.fabric import PLAIN_UV
from simulator.shapes.mesh import Mesh, TriangleSoup, build_mesh, join_soups

Step = dict[str, Any]
# A piece, and whether it is fabric.
FinishedSoup = tuple[TriangleSoup, bool]

# How light each fabric finish is, and whether it shows the pattern. Plain trimmings stand out on a busy pattern.
_FABRICS = {
    "cloth": (1.0, True),
    "shaded": (0.78, True),
    "plain": (1.0, False),
    "trim": (0.72, False),
    "lining": (0.36, False),
}
_MATERIALS = {
    # Lighter than black cloth, and darker than any other.
    "seam": "#68686c",
    "white": "#fbfaf6",
    "dark": "#1c1b1d",
    "steel": "#b9bcc2",
    "brass": "#e0b04a",
    "leather": "#6b4226",
    "wood": "#c79a62",
    "dark wood": "#4d3524",
}


def build_shape(name: str, repeat: float) -> Mesh:
    """Build a shape whose pattern repeats every `repeat` metres."""
    soups = [(replace(soup, uvs=soup.uvs / (100 * repeat) + PLAIN_UV), kind) for soup, kind in _assemble(name)]
    groups = {fabric: [soup for soup, kind in soups if kind == fabric] for fabric in (True, False)}
    return build_mesh([(join_soups(group), fabric, None) for fabric, group in groups.items() if group])


@cache
def _shape_steps() -> dict[str, list[Step]]:
    files = sorted((Path(__file__).parent / "data").glob("*.toml"))
    return {name: steps for file in files for name, steps in tomllib.loads(file.read_text("utf-8")).items()}


def _assemble(name: str) -> list[FinishedSoup]:
    done: list[FinishedSoup] = []
    for step in _shape_steps()[name]:
        done += [(copy, fabric) for soup, fabric in _build_step(step, done) for copy in _place_copies(soup, step)]
    return done


def _build_step(step: Step, done: list[FinishedSoup]) -> list[FinishedSoup]:
    finish, width = step.get("finish", "cloth"), step.get("width", 1.2)
    match step:
        case {"use": name}:
            return _assemble(name)
        case {"body": rows}:
            return _tube([[-half, down, half, down, depth] for half, down, depth in rows], step)
        case {"tube": rows}:
            return _tube(rows, step)
        case {"block": bounds}:
            soup = primitives.block(bounds, step.get("round", 0))
        case {"lathe": profile}:
            soup = primitives.lathe(profile, step.get("sides", 12))
        case {"rod": path}:
            soup = primitives.rod(path, step.get("sides", 4))
        case {"wire": points}:
            soup = primitives.flat_line(points, width).two_sided()
        case {"patch": outline}:
            soup = _project_detail(primitives.flat_patch(outline), done)
        case {"line": points}:
            soup = _project_detail(primitives.flat_line(points, width), done)
        case _:
            soup = _project_detail(primitives.flat_dots(step["dots"], width), done)
    return [_apply_finish(soup, finish)]


def _project_detail(detail: TriangleSoup, done: list[FinishedSoup]) -> TriangleSoup:
    return primitives.project_onto(detail, join_soups([soup for soup, _ in done]))


def _tube(rows: list[list[float]], step: Step) -> list[FinishedSoup]:
    soups = primitives.cloth_tube(rows, step.get("folds", 0))
    finishes = [step.get("finish", "cloth")] * len(soups)
    if "top" in step:
        finishes[:2] = [step["top"]] * 2
    if "hem" in step:
        finishes[-2:] = [step["hem"]] * 2
    return [_apply_finish(soup, finish) for soup, finish in zip(soups, finishes, strict=True)]


def _apply_finish(soup: TriangleSoup, finish: str) -> FinishedSoup:
    if finish not in _FABRICS:
        colour = np.array(parse_rgb(_MATERIALS.get(finish, finish))) / 255
        return replace(soup, tints=soup.tints * colour, uvs=np.zeros_like(soup.uvs)), False
    light, patterned = _FABRICS[finish]
    uvs = soup.uvs if patterned else np.zeros_like(soup.uvs)
    return replace(soup, tints=soup.tints * light, uvs=uvs), True


def _place_copies(soup: TriangleSoup, step: Step) -> list[TriangleSoup]:
    for axis, key in enumerate(("tilt", "roll", "turn")):
        if key in step:
            soup = soup.transformed(_rotation(axis, step[key]))
    copies = [soup.moved(offset) for offset in step.get("at", [(0, 0, 0)])]
    for name in step.get("mirror", ""):
        copies += [copy.transformed(np.diag([-1.0 if name == axis else 1.0 for axis in "xyz"])) for copy in copies]
    return copies


def _rotation(axis: int, degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], axis, axis=(0, 1))

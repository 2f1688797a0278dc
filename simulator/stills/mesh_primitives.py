"""Smooth shapes to model a figure from. Each is a grid of points, as (rows, columns, 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.geometry import Floats, Triangles
from simulator.render.nodes import Prop
from simulator.shapes.colours import Rgb


@dataclass(frozen=True, eq=False)
class GridPatch:
    grid: Floats
    colour: Rgb
    # False for what keeps its colour in any light, such as the white of an eye.
    shaded: bool = True

    def moved(self, axes: Floats, origin: Floats) -> "GridPatch":
        return GridPatch(self.grid @ axes + origin, self.colour, self.shaded)


def unit(vectors: Floats) -> Floats:
    return vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-12)


def on_sphere(around: Any, down: Any) -> Floats:
    """Return points at these degrees rightwards from straight ahead and down from the top."""
    around, down = np.broadcast_arrays(np.radians(around), np.radians(down))
    return np.stack([np.sin(down) * np.sin(around), np.sin(down) * np.cos(around), np.cos(down)], -1)


def ellipsoid(middle: ArrayLike, radii: ArrayLike, rows: int = 8) -> Floats:
    return _sphere(rows) * np.asarray(radii, float) + np.asarray(middle, float)


def tube(knots: ArrayLike, radii: ArrayLike, columns: int = 11) -> Floats:
    """Return a closed tube along a smoothed path, with a radius at each knot."""
    path = np.asarray(knots, float)
    rows = cut_corners(np.column_stack([path, np.broadcast_to(radii, len(path))]))
    path, widths = rows[:, :3], rows[:, 3]
    ahead = unit(_central_differences(path))
    # One reference for the whole length keeps it from twisting.
    reference = np.eye(3)[np.abs(ahead).max(0).argmin()]
    first = unit(reference - ahead * (ahead @ reference)[:, None])
    second = _cross(ahead, first)
    turns = np.linspace(0, 2 * np.pi, columns)[:, None]
    grid = path[:, None] + widths[:, None, None] * (first[:, None] * np.cos(turns) + second[:, None] * np.sin(turns))
    start, end = path[0] - 0.6 * widths[0] * ahead[0], path[-1] + 0.6 * widths[-1] * ahead[-1]
    return np.concatenate([np.tile(start, (1, columns, 1)), grid, np.tile(end, (1, columns, 1))])


def loft(rings: Sequence[tuple[float, float, float]], around: ArrayLike = range(-180, 181, 18)) -> Floats:
    """Return an upright shape from the height, half width and half depth of each ring."""
    height, width, depth = cut_corners(np.array(rings)).T[:, :, None]
    turns = np.radians(around)
    return np.stack(np.broadcast_arrays(width * np.sin(turns), depth * np.cos(turns), height), -1)


def cut_corners(rows: Floats) -> Floats:
    cuts = np.stack([0.8 * rows[:-1] + 0.2 * rows[1:], 0.2 * rows[:-1] + 0.8 * rows[1:]], 1)
    return np.concatenate([rows[:1], cuts.reshape(-1, rows.shape[1]), rows[-1:]])


def make_prop(id: int, patches: Sequence[GridPatch], towards_light: Floats) -> Prop:
    colours, triangles, count = [], [], 0
    for patch in patches:
        rows, columns, _ = patch.grid.shape
        light = _light(patch.grid, towards_light) if patch.shaded else np.ones((rows * columns, 1))
        colours.append(light * patch.colour / 255)
        triangles.append(_grid_triangles(rows, columns) + count)
        count += rows * columns
    vertices = np.concatenate([patch.grid.reshape(-1, 3) for patch in patches])
    return Prop(id, vertices, np.concatenate(triangles), np.concatenate(colours))


def _light(grid: Floats, towards_light: Floats) -> Floats:
    normals = unit(_cross(_central_differences(grid), _central_differences(grid.swapaxes(0, 1)).swapaxes(0, 1)))
    # Where a row closes to a point it has no normal of its own.
    normals[0], normals[-1] = normals[1], normals[-2]
    outwards = np.sign((normals * (grid - grid.mean((0, 1)))).sum())
    facing = outwards * normals.reshape(-1, 3) @ towards_light
    return np.maximum(0.706 + 0.354 * facing, 0.6)[:, None] ** (0.92, 1.0, 1.05)


def _central_differences(rows: Floats) -> Floats:
    padded = np.concatenate([rows[:1], rows, rows[-1:]])
    return padded[2:] - padded[:-2]


def _cross(first: Floats, second: Floats) -> Floats:
    # Several times quicker than np.cross on arrays this small.
    return first[..., [1, 2, 0]] * second[..., [2, 0, 1]] - first[..., [2, 0, 1]] * second[..., [1, 2, 0]]


@cache
def _sphere(rows: int) -> Floats:
    return on_sphere(np.linspace(-180, 180, 2 * rows - 1), np.linspace(0, 180, rows)[:, None])


@cache
def _grid_triangles(rows: int, columns: int) -> Triangles:
    firsts = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (firsts + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)

"""The solids and cloth of built-in shapes. Cloth is drawn from the front, as [x, distance down] points."""

from dataclasses import replace
from itertools import product

import numpy as np

from simulator.geometry import Floats
from simulator.shapes.mesh import (
    TriangleSoup,
    face_normals,
    flat_shaded,
    join_soups,
    ring_triangles,
    smooth_shaded,
    triangle_fan,
    unit_vectors,
)

# How far a detail stands off what it covers, in centimetres, so that the two do not flicker when far away.
LIFT = 0.5

_SAMPLES = np.array([(a, b, 5 - a - b) for a in range(6) for b in range(6 - a)]) / 5


def block(bounds: list[float], rounding: float = 0) -> TriangleSoup:
    """Return a block from its least and greatest x, then y, then z."""
    low, high = np.array(bounds, float).reshape(3, 2).T
    # A vertex is a corner of the block, and the axis of the face that it lies on.
    signs = list(product((-1, 1), repeat=3))
    quads = []
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        for side in (-1, 1):
            quads.append([(corner, axis) for corner in signs if corner[axis] == side])
            for other in (-1, 1) if rounding else ():
                edge = [corner for corner in signs if (corner[second], corner[third]) == (side, other)]
                quads.append([(corner, face) for corner in edge for face in (second, third)])
    triangles = [[quad[index] for index in half] for quad in quads for half in ((0, 1, 3), (0, 3, 2))]
    if rounding:
        triangles += [[(corner, face) for face in range(3)] for corner in signs]
    outward = np.array([[corner for corner, _ in triangle] for triangle in triangles])
    on_face = np.eye(3)[[[face for _, face in triangle] for triangle in triangles]]
    offsets = outward * ((high - low) / 2 - rounding * (1 - on_face))
    soup = replace(flat_shaded(offsets + (low + high) / 2), normals=outward * on_face)
    if rounding:
        # Darker sides keep cushions of one colour apart.
        soup = replace(soup, tints=soup.tints * np.where(outward[..., 2:] < 0, 0.8, 1))
    inside_out = (face_normals(offsets) * offsets[:, 0]).sum(axis=1) < 0
    return join_soups([soup[~inside_out], soup[inside_out].flipped()])


def lathe(profile: list[list[float]], sides: int = 12) -> TriangleSoup:
    """Spin [radius, z] points, listed from the underside up, round the z axis."""
    radii, heights = np.array(profile, float).T
    angles = np.arange(sides) * 2 * np.pi / sides
    rings = np.broadcast_arrays(np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)), heights[:, None])
    corners = np.stack(rings, axis=2).reshape(-1, 3)[ring_triangles(len(profile), sides)]
    # Smooth round the axis, and creased along the profile.
    slopes = unit_vectors(np.stack([np.diff(heights), -np.diff(radii)], axis=1)).repeat(2 * sides, axis=0)[:, None]
    turns = angles[ring_triangles(len(profile), sides) % sides]
    outwards, up = slopes[..., 0], slopes[..., 1]
    normals = np.stack(np.broadcast_arrays(outwards * np.cos(turns), outwards * np.sin(turns), up), axis=2)
    turns = np.where(turns.max(axis=1, keepdims=True) - turns > np.pi, turns + 2 * np.pi, turns)
    wrapped = np.stack([turns * np.hypot(corners[..., 0], corners[..., 1]).max(), corners[..., 2]], axis=2)
    uvs = np.where(abs(up[..., None]) > 0.8, corners[..., :2], wrapped)
    return TriangleSoup(corners, normals, uvs, np.ones_like(corners))


def rod(path: list[list[float]], sides: int = 4) -> TriangleSoup:
    """Return an open-ended bar through [x, y, z, radius] points. It must not run along y."""
    points, radii = np.array(path, float)[:, :3], np.array(path, float)[:, 3]
    along = unit_vectors(np.gradient(points, axis=0))
    first = unit_vectors(np.cross((0, 1, 0), along))
    angles = ((np.arange(sides) + 0.5) * 2 * np.pi / sides)[None, :, None]
    spokes = first[:, None] * np.cos(angles) + np.cross(along, first)[:, None] * np.sin(angles)
    return smooth_shaded(
        (points[:, None] + spokes * radii[:, None, None]).reshape(-1, 3), ring_triangles(len(path), sides)
    )


def cloth_tube(rows: list[list[float]], folds: int = 0) -> list[TriangleSoup]:
    """Return a tube's first end, each gap between rows, and its last end.

    Each row is two points on opposite edges, then half the thickness between them.
    """
    table = np.array(rows, float)
    # Round each row: how far across, how far forward, and how light.
    front = [(0.2, 1.0, 1.0), (0.8, 1.0, 1.0)]
    if folds:
        steps = np.linspace(0.1, 0.9, 2 * folds + 1)
        front = [(step, 0.7, 0.72) if index % 2 else (step, 1, 1) for index, step in enumerate(steps)]
    across, forward, light = np.array([(0, 0, 0.76), *front, (1, 0, 0.76), (0.8, -1, 1), (0.2, -1, 1)]).T
    flat = table[:, None, :2] + (table[:, None, 2:4] - table[:, None, :2]) * across[:, None]
    rings = np.stack([flat[..., 0], np.outer(table[:, 4], forward), -flat[..., 1]], axis=2)
    triangles, cap = ring_triangles(len(rows), len(across)), triangle_fan(len(across))
    if face_normals(rings.reshape(-1, 3)[triangles])[2 :: 2 * len(across), 1].sum() < 0:
        triangles, cap = triangles[:, ::-1], cap[:, ::-1]
    wall = smooth_shaded(rings.reshape(-1, 3), triangles)
    wall = replace(wall, tints=wall.tints * light[triangles % len(across)][..., None])
    gaps = [wall[start : start + 2 * len(across)] for start in range(0, len(triangles), 2 * len(across))]
    soups = [flat_shaded(rings[0][cap[:, ::-1]]), *gaps, flat_shaded(rings[-1][cap])]
    return [replace(soup, uvs=soup.corners[..., ::2]) for soup in soups]


def flat_patch(outline: list[list[float]] | Floats) -> TriangleSoup:
    """Fill an outline, all of which must be in sight of its first point."""
    return _facing_front(np.array(outline, float)[triangle_fan(len(outline))])


def flat_line(points: list[list[float]], width: float) -> TriangleSoup:
    path = np.array(points, float)
    steps = unit_vectors(np.diff(path, axis=0))
    along = unit_vectors(np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]]))
    mitre = np.maximum((along * np.concatenate([steps, steps[-1:]])).sum(axis=1, keepdims=True), 0.6)
    aside = along[:, ::-1] * (1, -1) * width / 2 / mitre
    left, right = path + aside, path - aside
    corners = np.stack([left[:-1], right[:-1], right[1:], left[:-1], right[1:], left[1:]], axis=1)
    return _facing_front(corners.reshape(-1, 3, 2))


def flat_dots(centres: list[list[float]], width: float) -> TriangleSoup:
    diamond = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)]) * width / 2
    return join_soups([flat_patch(diamond + centre) for centre in centres])


def project_onto(detail: TriangleSoup, onto: TriangleSoup) -> TriangleSoup:
    """Lay a flat detail over the front of a garment, clear of what is already there."""
    under = onto.corners[face_normals(onto.corners)[:, 1] > 1e-6]
    corners = detail.corners.copy()
    heights = _heights(corners, under)
    corners[..., 1] = np.where(np.isfinite(heights), heights, max(heights.max(), 0))
    samples = _SAMPLES @ corners
    corners[..., 1] += (_heights(samples, under) - samples[..., 1]).max(initial=0) + LIFT
    return replace(detail, corners=corners)


def _facing_front(flat: Floats) -> TriangleSoup:
    corners = np.stack([flat[..., 0], np.zeros(flat.shape[:2]), -flat[..., 1]], axis=2)
    backwards = face_normals(corners)[:, 1] < 0
    corners[backwards] = corners[backwards, ::-1]
    return flat_shaded(corners)


def _heights(points: Floats, triangles: Floats) -> Floats:
    """Return the y of the foremost triangle behind each point, or minus infinity."""
    flat = np.concatenate([triangles[..., ::2], np.ones((len(triangles), 3, 1))], axis=2)
    spots = np.concatenate([points[..., ::2].reshape(-1, 2), np.ones((points[..., 0].size, 1))], axis=1)
    weights = np.linalg.inv(flat).transpose(0, 2, 1) @ spots.T  # (triangles, 3, points)
    heights = (triangles[:, None, :, 1] @ weights)[:, 0]
    return np.where(weights.min(axis=1) > -1e-6, heights, -np.inf).max(axis=0).reshape(points.shape[:-1])

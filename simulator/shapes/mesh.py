"""Meshes as plain arrays, and the loose triangles that they are built from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from simulator.geometry import Floats, Triangles


@dataclass(frozen=True, eq=False)
class Surface:
    """Opaque triangles with one finish. They wind anticlockwise seen from outside, and only that side is drawn."""

    vertices: NDArray[np.float32]  # (vertices, 3)
    normals: NDArray[np.float32]  # (vertices, 3)
    # The texture repeats, and v runs upwards.
    uvs: NDArray[np.float32]  # (vertices, 2)
    # Multiplies the texture: folds and seams on fabric, or the whole colour of an untextured surface. 0 to 1.
    tints: NDArray[np.float32]  # (vertices, 3)
    triangles: NDArray[np.uint32]  # (triangles, 3)
    # Whether it wears the product's colour and pattern.
    fabric: bool
    # A glTF model's own texture.
    texture: Image.Image | None = None


# It fills x and y from -0.5 to 0.5 and z from 0 to 1, with its front towards +y. Normals are in that same space.
Mesh = tuple[Surface, ...]


@dataclass(frozen=True)
class TriangleSoup:
    corners: Floats  # (triangles, 3, 3)
    normals: Floats  # (triangles, 3, 3)
    uvs: Floats  # (triangles, 3, 2)
    tints: Floats  # (triangles, 3, 3)

    def __getitem__(self, triangles: slice | NDArray[np.bool_]) -> "TriangleSoup":
        return TriangleSoup(*(getattr(self, one.name)[triangles] for one in fields(self)))

    def moved(self, offset: ArrayLike) -> "TriangleSoup":
        return replace(self, corners=self.corners + np.asarray(offset))

    def transformed(self, matrix: Floats) -> "TriangleSoup":
        normals = unit_vectors(self.normals @ np.linalg.pinv(matrix))
        soup = replace(self, corners=self.corners @ matrix.T, normals=normals)
        return soup.flipped() if np.linalg.det(matrix) < 0 else soup

    def flipped(self) -> "TriangleSoup":
        return TriangleSoup(*(getattr(self, one.name)[:, ::-1] for one in fields(self)))

    def without_degenerates(self) -> "TriangleSoup":
        return self[np.count_nonzero(face_normals(self.corners), axis=1) > 0]

    def two_sided(self) -> "TriangleSoup":
        return join_soups([self, replace(self.flipped(), normals=-self.normals[:, ::-1])])


def join_soups(soups: Sequence[TriangleSoup]) -> TriangleSoup:
    return TriangleSoup(*(np.concatenate([getattr(soup, one.name) for soup in soups]) for one in fields(TriangleSoup)))


def unit_vectors(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def face_normals(corners: Floats) -> Floats:
    """Return each triangle's normal, as long as twice its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def flat_shaded(corners: Floats) -> TriangleSoup:
    """Return untinted triangles whose UVs are lengths along the two axes that each lies closest to."""
    normals = unit_vectors(face_normals(corners))
    axes = np.array([(1, 2), (0, 2), (0, 1)])[abs(normals.round(6)).argmax(axis=1)]
    uvs = np.take_along_axis(corners, axes[:, None, :], axis=2)
    return TriangleSoup(corners, np.repeat(normals[:, None], 3, axis=1), uvs, np.ones_like(corners))


def smooth_shaded(vertices: Floats, triangles: NDArray[np.int_]) -> TriangleSoup:
    normals = np.zeros_like(vertices)
    np.add.at(normals, triangles, face_normals(vertices[triangles])[:, None])
    return replace(flat_shaded(vertices[triangles]), normals=unit_vectors(normals)[triangles])


def triangle_fan(count: int) -> NDArray[np.int_]:
    return np.array([(0, corner, corner + 1) for corner in range(1, count - 1)])


def ring_triangles(rings: int, around: int) -> NDArray[np.int_]:
    """Return the triangles that join each ring of vertices to the next."""
    here = np.arange((rings - 1) * around)
    beside = here - here % around + (here + 1) % around
    return np.stack([here, beside, beside + around, here, beside + around, here + around], axis=1).reshape(-1, 3)


def build_mesh(finishes: Sequence[tuple[TriangleSoup, bool, Image.Image | None]]) -> Mesh:
    """Stretch soups, each with its surface's `fabric` and `texture`, to fill a mesh's box together."""
    points = np.concatenate([soup.corners for soup, _, _ in finishes]).reshape(-1, 3)
    low, high = points.min(axis=0), points.max(axis=0)
    origin = (*(low + high)[:2] / 2, low[2])
    # A flat model stays flat, and is not divided by zero.
    stretch = np.diag(1 / np.maximum(high - low, 1e-6 * (high - low).max()))
    return tuple(
        _surface(soup.moved(np.negative(origin)).transformed(stretch), fabric, texture)
        for soup, fabric, texture in finishes
    )


@lru_cache(maxsize=256)
def welded_triangles(mesh: Mesh) -> tuple[Floats, Triangles]:
    firsts = np.cumsum([0, *(len(surface.vertices) for surface in mesh[:-1])])
    triangles = np.concatenate([surface.triangles + first for surface, first in zip(mesh, firsts, strict=True)])
    # Surfaces repeat a corner for each normal that it has, and the renderer would transform every copy.
    vertices, shared = np.unique(np.concatenate([surface.vertices for surface in mesh]), axis=0, return_inverse=True)
    return vertices, shared.reshape(-1)[triangles]


def _surface(soup: TriangleSoup, fabric: bool, texture: Image.Image | None) -> Surface:
    soup = soup.without_degenerates()
    rows = np.concatenate([soup.corners, soup.normals, soup.uvs, soup.tints], axis=2).reshape(-1, 11)
    shared, index = np.unique(rows.round(6).astype(np.float32), axis=0, return_inverse=True)
    vertices, normals, uvs, tints = (np.ascontiguousarray(part) for part in np.split(shared, [3, 6, 8], axis=1))
    return Surface(vertices, normals, uvs, tints, index.reshape(-1, 3).astype(np.uint32), fabric, texture)

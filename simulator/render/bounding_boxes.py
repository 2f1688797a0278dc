"""Computes bounding boxes from a drawing in which each object has one flat colour."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.geometry import face_corners, quad_triangles
from simulator.render.nodes import attach, make_geom, new_scene, stretch_to_box
from simulator.shapes.library import load_mesh
from simulator.shapes.mesh import Mesh, welded_triangles
from simulator.shop import Shop

PixelBox = tuple[int, int, int, int]


def build_id_scene(shop: Shop) -> Any:
    """Build the flat-coloured scene, without the room, which is behind everything."""
    root = new_scene()
    for fixture in shop.fixtures:
        if fixture.parts:
            solid = make_geom(face_corners(fixture.parts).reshape(-1, 3), quad_triangles(6 * len(fixture.parts)))
            attach(root, solid).set_color(label_colour(0))
    for label, item in enumerate(shop.objects, 1):
        path = attach(root, _id_geom(load_mesh(item.shape, shop.folder)))
        stretch_to_box(path, item)
        path.set_color(label_colour(label))
    return root


class IdImage:
    """A drawing of the id scene, kept as runs of equal pixels, of which there are far fewer."""

    def __init__(self, pixels: memoryview, size: tuple[int, int], ids: list[int]) -> None:
        self._width, self._height = size
        self._ids = np.array(ids)
        packed = np.frombuffer(pixels, "<u4").reshape(self._height, self._width)[::-1]
        begins = np.ones(packed.shape, bool)
        np.not_equal(packed[:, 1:], packed[:, :-1], out=begins[:, 1:])
        starts = np.flatnonzero(begins)
        self._lengths = np.diff(starts, append=packed.size)
        self._ys, self._xs = np.divmod(starts, self._width)
        colours = packed[self._ys, self._xs].astype(np.intp)
        self._id_image = (colours >> 2 & 0x3F) | (colours >> 4 & 0xFC0) | (colours >> 6 & 0x3F000)

    def ids(self) -> NDArray[np.int64]:
        return self._ids[self._id_image].repeat(self._lengths).reshape(self._height, self._width)

    def boxes(self, least_pixels: float) -> dict[int, PixelBox]:
        areas = np.bincount(self._id_image, self._lengths)
        left, top = np.full(len(areas), self._width), np.full(len(areas), self._height)
        right, bottom = np.zeros_like(left), np.zeros_like(top)
        np.minimum.at(left, self._id_image, self._xs)
        np.minimum.at(top, self._id_image, self._ys)
        np.maximum.at(right, self._id_image, self._xs + self._lengths)
        np.maximum.at(bottom, self._id_image, self._ys + 1)
        seen = 1 + np.flatnonzero(areas[1:] >= least_pixels)
        boxes = np.stack([left, top, right - left, bottom - top], 1)[seen].tolist()
        return dict(zip(self._ids[seen].tolist(), map(tuple, boxes), strict=True))


def label_colour(label: int) -> tuple[float, ...]:
    # Six bits a channel, in the middle of their step, because the renderer may round a channel down by one.
    return (*(((label >> shift & 0x3F) * 4 + 2) / 255 for shift in (12, 6, 0)), 1.0)


@lru_cache(maxsize=256)
def _id_geom(mesh: Mesh) -> Any:
    return make_geom(*welded_triangles(mesh))

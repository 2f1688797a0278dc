"""Estimates a view by casting rays at boxes, which is far quicker than drawing it."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simulator.geometry import Floats, OrientedBoxes, camera_axes
from simulator.pose import HEIGHT, WIDTH, Pose
from simulator.shapes.library import load_mesh
from simulator.shop import Shop, Vector
from simulator.visibility.spatial_relations import Rectangle, ViewEstimate

# To be named by eye, an object needs this many pixels and this share of itself in sight.
_CLEAR_PIXELS, _CLEAR_SHARE, _CLEAR_SAMPLES = 350, 0.7, 6
# Allows for a rasteriser's rounding.
_SLACK = np.array([-1.5, -1.5, 1.5, 1.5])
_PICTURE = np.array([WIDTH, HEIGHT])
_NEAREST = 0.01

Indexes = NDArray[np.intp]

SAMPLES = 48


class RayCaster:
    def __init__(self, shop: Shop) -> None:
        # The objects come first, so an index past them is a part of a fixture.
        self._boxes = OrientedBoxes([*shop.objects, *shop.parts])
        self._ids = [one.id for one in shop.objects]
        self._focal = WIDTH / 2 / math.tan(math.radians(shop.field_of_view) / 2)
        count = len(self._ids)
        samples = np.array([surface_samples(one.shape, one.size, shop.folder) for one in shop.objects])
        self._points = self._boxes.middles[:count, None] + samples[:, 0] @ self._boxes.axes[:count]
        self._normals = samples[:, 1] @ self._boxes.axes[:count]
        self.view = lru_cache(maxsize=256)(self._estimate_view)

    def _estimate_view(self, pose: Pose) -> ViewEstimate:
        eye, axes = np.array(pose[:3]), camera_axes(pose)
        corners = (self._boxes.corners - eye) @ axes.T
        outer, framed = self._outlines(corners)
        objects = framed[framed < len(self._ids)]
        # Every pair of an object and a box that could be in front of it.
        covers = (outer[objects, None, :2] < outer[None, framed, 2:]).all(axis=2)
        covers &= (outer[objects, None, 2:] > outer[None, framed, :2]).all(axis=2)
        covers &= corners[objects, :, 2].max(axis=1)[:, None] > corners[framed, :, 2].min(axis=1)
        covers &= objects[:, None] != framed
        rows, columns = covers.nonzero()
        behind, boxes = objects[rows], framed[columns]

        # A part is convex and opaque, so one that hides all corners of a box hides all that is in it.
        solid = boxes >= len(self._ids)
        hidden = behind[solid][self._boxes.occlude(eye, self._boxes.corners[behind[solid]], boxes[solid]).all(axis=1)]
        objects = np.setdiff1d(objects, hidden)
        possible = dict(zip((self._ids[index] for index in objects), map(tuple, outer[objects].tolist()), strict=True))
        large = objects[(outer[objects, 2:] - outer[objects, :2]).prod(axis=1) >= _CLEAR_PIXELS]
        wanted = np.isin(behind, large)
        return ViewEstimate(pose, possible, self._clear_objects(eye, axes, large, behind[wanted], boxes[wanted]))

    def _project(self, points: Floats) -> Floats:
        return points[..., :2] / np.maximum(points[..., 2:], _NEAREST) * self._focal + _PICTURE / 2

    def _outlines(self, corners: Floats) -> tuple[Floats, Indexes]:
        """Return a rectangle round each box, and the boxes that reach into the picture."""
        edges = corners[..., 2:] * (_PICTURE / 2 + _SLACK[2:]) / self._focal
        outside = (corners[..., :2] > edges).all(axis=1) | (corners[..., :2] < -edges).all(axis=1)
        pixels = self._project(corners)
        outer = np.concatenate([pixels.min(axis=1), pixels.max(axis=1)], axis=1) + _SLACK
        # A box that reaches behind the camera has no useful projection.
        outer[(corners[..., 2] < _NEAREST).any(axis=1)] = (0, 0, WIDTH, HEIGHT)
        ahead = (corners[..., 2] > 0).any(axis=1)
        return outer.clip(0, np.tile(_PICTURE, 2)), np.flatnonzero(ahead & ~outside.any(axis=1))

    def _clear_objects(
        self, eye: Floats, axes: Floats, objects: Indexes, behind: Indexes, boxes: Indexes
    ) -> dict[int, Rectangle]:
        # Other objects block with their whole box, which errs towards calling less clear.
        blocked = np.zeros(self._points.shape[:2], bool)
        pairs, samples = self._boxes.occlude(eye, self._points[behind], boxes).nonzero()
        blocked[behind[pairs], samples] = True
        rays = self._points[objects] - eye
        seen_from_camera = rays @ axes.T
        pixels, depths = self._project(seen_from_camera), np.maximum(seen_from_camera[..., 2], _NEAREST)
        areas = np.maximum(-(self._normals[objects] * rays).sum(axis=2), 0) * self._focal**2 / depths**3
        shown = (areas > 0) & ~blocked[objects] & ((pixels > 0) & (pixels < _PICTURE)).all(axis=2)
        area = (areas * shown).sum(axis=1)
        clear = (area >= np.maximum(_CLEAR_PIXELS, _CLEAR_SHARE * areas.sum(axis=1))) & (
            shown.sum(axis=1) >= _CLEAR_SAMPLES
        )
        # The outermost point may be on something too thin to draw, such as a hanger's hook.
        lows = np.sort(np.where(shown[..., None], pixels, np.inf), axis=1)[:, 1]
        highs = np.sort(np.where(shown[..., None], pixels, -np.inf), axis=1)[:, -2]
        inner = np.concatenate([lows, highs], axis=1) - _SLACK
        return dict(zip((self._ids[index] for index in objects[clear]), map(tuple, inner[clear].tolist()), strict=True))


@lru_cache(maxsize=2048)
def surface_samples(shape: str, size: Vector, folder: Path | None) -> tuple[Floats, Floats]:
    """Return surface points about the box's middle, and normals as long as the area each stands for."""
    corners = np.concatenate([surface.vertices[surface.triangles] for surface in load_mesh(shape, folder)])
    corners = (corners.astype(float) - (0, 0, 0.5)) * size
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    areas = np.linalg.norm(normals, axis=1)
    steps = np.arange(SAMPLES) + 0.5
    chosen = np.searchsorted(areas.cumsum(), steps / SAMPLES * areas.sum())
    # A low-discrepancy sequence, so that points on one large triangle do not bunch.
    along, across = np.sqrt(steps * 0.7548776662 % 1), steps * 0.5698402910 % 1
    weights = np.stack([1 - along, along * (1 - across), along * across], axis=1)
    points = (corners[chosen] * weights[:, :, None]).sum(axis=1)
    return points, normals[chosen] / areas[chosen, None] * areas.sum() / SAMPLES

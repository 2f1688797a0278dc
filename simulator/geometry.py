"""Oriented boxes, their faces, and the camera's projection."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from simulator.pose import Pose
from simulator.shop import Box

# Boxes that share less than this only touch.
TOUCH_TOLERANCE = 0.002
# Anything lower is a rug, which people walk over.
RUG_HEIGHT = 0.05

B = TypeVar("B", bound=Box)

Floats = NDArray[np.floating]
Triangles = NDArray[np.integer]

# Front, back, right, left, top and bottom, each anticlockwise from its lower left corner as seen from outside.
UNIT_BOX_FACES = np.array(
    [
        [(1, 1, 0), (0, 1, 0), (0, 1, 1), (1, 1, 1)],
        [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, 1, 0), (0, 0, 0), (0, 0, 1), (0, 1, 1)],
        [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
        [(0, 1, 0), (1, 1, 0), (1, 0, 0), (0, 0, 0)],
    ]
) - (0.5, 0.5, 0.0)
UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def transform_box(box: B, yaw: float, x: float, y: float) -> B:
    """Return the box turned about the origin and then moved by (x, y)."""
    cos, sin = math.cos(math.radians(yaw)), math.sin(math.radians(yaw))
    across, ahead, z = box.position
    position = (round(x + across * cos - ahead * sin, 4), round(y + across * sin + ahead * cos, 4), round(z, 4))
    width, depth, height = (round(side, 4) for side in box.size)
    return replace(box, position=position, size=(width, depth, height), yaw=float((box.yaw + yaw) % 360))


class OrientedBoxes:
    """Boxes that may be turned about the vertical, as arrays."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self.halves: Floats = np.array([box.size for box in boxes], float).reshape(-1, 3) / 2
        self.middles: Floats = np.array([box.position for box in boxes], float).reshape(-1, 3)
        self.middles[:, 2] += self.halves[:, 2]
        yaws = np.radians([box.yaw for box in boxes])
        # (boxes, 3, 3): the rows are each box's right, front and up.
        self.axes: Floats = np.zeros((len(boxes), 3, 3))
        self.axes[:, 0, 0] = self.axes[:, 1, 1] = np.cos(yaws)
        self.axes[:, 0, 1], self.axes[:, 1, 0], self.axes[:, 2, 2] = np.sin(yaws), -np.sin(yaws), 1

    @cached_property
    def corners(self) -> Floats:
        signs = np.array(list(product((-1, 1), repeat=3)))
        return self.middles[:, None] + (signs * self.halves[:, None]) @ self.axes

    def bounds(self) -> tuple[Floats, Floats]:
        """Return each box's least and greatest x, y and z."""
        reach = (np.abs(self.axes) * self.halves[:, :, None]).sum(axis=1)
        return self.middles - reach, self.middles + reach

    def local(self, point: Floats) -> Floats:
        return np.einsum("bij,bj->bi", self.axes, point - self.middles)

    def floor_distances(self, points: Floats) -> Floats:
        """Return the distance along the floor from each (x, y) point to each box, as (points, boxes)."""
        axes = self.axes[:, :2, :2]
        local = (points @ axes.reshape(-1, 2).T).reshape(len(points), len(axes), 2)
        beyond = np.maximum(np.abs(local - (axes @ self.middles[:, :2, None])[..., 0]) - self.halves[:, :2], 0)
        return np.hypot(beyond[..., 0], beyond[..., 1])

    def occlude(self, eye: Floats, points: Floats, boxes: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.bool_]:
        """Return whether each chosen box lies between the eye and each of its points, (boxes or 1, points, 3)."""
        axes, halves = self.axes[boxes], self.halves[boxes][:, :, None]
        origins = axes @ (eye - self.middles[boxes])[:, :, None]
        rays = axes @ (points - eye).transpose(0, 2, 1)
        rays[rays == 0] = 1e-12
        middle, reach = -origins / rays, halves / np.abs(rays)
        enters, leaves = (middle - reach).max(axis=1), (middle + reach).min(axis=1)
        return (enters < leaves) & (enters < 1) & (leaves > 0)

    def overlaps(self) -> list[tuple[int, int]]:
        """Return the pairs of boxes that cut into each other, the earlier first."""
        low, high = self.bounds()
        near = (low[:, None] < high[None] - TOUCH_TOLERANCE).all(axis=2)
        first, second = np.nonzero(np.triu(near & near.T, 1))
        cut = ~self._separated(first, second) & ~self._separated(second, first)
        return list(zip(first[cut].tolist(), second[cut].tolist(), strict=True))

    def _separated(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return whether an axis of the first box separates each pair."""
        axes = self.axes[first]
        apart = np.abs(np.einsum("pij,pj->pi", axes, self.middles[second] - self.middles[first]))
        reach = np.einsum("pik,pk->pi", np.abs(axes @ self.axes[second].transpose(0, 2, 1)), self.halves[second])
        return np.asarray((apart >= self.halves[first] + reach - TOUCH_TOLERANCE).any(axis=1))


@dataclass(frozen=True, eq=False)
class Face:
    # Anticlockwise from the lower left.
    corners: Floats

    @cached_property
    def size(self) -> tuple[float, float]:
        return math.dist(self.corners[0], self.corners[1]), math.dist(self.corners[0], self.corners[3])

    @cached_property
    def axes(self) -> Floats:
        """The face's right, up and outward directions."""
        across, up = (self.corners[[1, 3]] - self.corners[0]) / np.array(self.size)[:, None]
        return np.array([across, up, np.cross(across, up)])

    def locate(self, points: Floats) -> Floats:
        """Return the points in the face's axes, from its lower left corner."""
        return (points - self.corners[0]) @ self.axes.T


def to_world(points: Floats, box: Box) -> Floats:
    """Map points of the unit box into this box."""
    return points * box.size @ heading_axes(box.yaw) + box.position


def face_corners(boxes: Sequence[Box]) -> Floats:
    """Return the four corners of each face, as (boxes, 24, 3)."""
    return np.array([to_world(UNIT_BOX_FACES.reshape(-1, 3), box) for box in boxes]).reshape(-1, 24, 3)


def quad_triangles(count: int) -> Triangles:
    return (4 * np.arange(count)[:, None] + (0, 1, 2, 0, 2, 3)).reshape(-1, 3)


def heading_axes(yaw: float, pitch: float = 0.0) -> Floats:
    """Return the directions right, ahead and up, as rows."""
    sin, cos = math.sin(math.radians(yaw)), math.cos(math.radians(yaw))
    rise, run = math.sin(math.radians(pitch)), math.cos(math.radians(pitch))
    return np.array([(cos, sin, 0), (-sin * run, cos * run, rise), (sin * rise, -cos * rise, run)])


def camera_axes(pose: Pose) -> Floats:
    """Return the camera's right, down and forward directions, as rows."""
    right, ahead, up = heading_axes(pose.yaw, pose.pitch)
    return np.array([right, -up, ahead])


def look_at(start: Floats, target: Floats) -> Pose:
    east, north, up = (target - start).tolist()
    x, y, z = start.tolist()
    return Pose(x, y, z, math.degrees(math.atan2(-east, north)), math.degrees(math.atan2(up, math.hypot(east, north))))


def project(points: Floats, pose: Pose, field_of_view: float, size: tuple[int, int]) -> Floats:
    """Return where points appear, as fractions of the picture from its top left."""
    seen = (points - pose[:3]) @ heading_axes(pose.yaw, pose.pitch).T
    scale = 0.5 / math.tan(math.radians(field_of_view / 2))
    return 0.5 + seen[..., ::2] / seen[..., 1:2] * (scale, -scale * size[0] / size[1])

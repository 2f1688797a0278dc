"""The real cameras, in the simulator's axes. Scene files give neither the image's size nor the field of view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from formats.simmc.scenes import Vector
from simulator.geometry import Floats, look_at
from simulator.pose import HEIGHT, WIDTH, Pose
from simulator.simmc_extension.scene_files import Skipped, Snapshot

# Unity's default, which the boxes of SIMMC's scenes bear out.
_VERTICAL_FIELD = math.radians(60)
# A box that the image cuts off ends this many pixels short of its edge.
_RIM = 2
_NEAR = 0.1


def from_unity(vector: Vector) -> Floats:
    """Swap two axes, which puts z up and makes the frame right-handed, so nothing is mirrored."""
    return np.array([vector[0], vector[2], vector[1]], float)


@dataclass(frozen=True)
class Lens:
    """A lens, in pixels of the real image."""

    focal: float
    width: float
    height: float

    @property
    def field_of_view(self) -> float:
        """The narrowest field at which our picture holds all of the real one."""
        return round(2 * math.degrees(math.atan(max(self.width, self.height * WIDTH / HEIGHT) / 2 / self.focal)), 1)


@dataclass(frozen=True, eq=False)
class SceneView:
    lens: Lens
    eye: Floats
    # Rows: right, down and forward.
    axes: Floats
    # The real left, top, right and bottom of each object, by index.
    boxes: dict[int, Floats]

    @property
    def pose(self) -> Pose:
        return look_at(self.eye, self.eye + self.axes[2])

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the pixels (..., 2) and depths (...) of points (..., 3)."""
        seen = (points - self.eye) @ self.axes.T
        scale = self.lens.focal / np.maximum(seen[..., 2:], _NEAR)
        return seen[..., :2] * scale + (self.lens.width / 2, self.lens.height / 2), seen[..., 2]

    def ray(self, index: int) -> Floats:
        """Return the step, for each metre of depth, towards the middle of an object's box."""
        middle = self.boxes[index].reshape(2, 2).mean(axis=0) - (self.lens.width / 2, self.lens.height / 2)
        return np.append(middle / self.lens.focal, 1) @ self.axes

    def outlines(self, points: Floats) -> Floats:
        """Return the image box of each set of points (sets, points, 3). It is empty behind the camera."""
        pixels, depths = self.project(points)
        boxes = np.concatenate([pixels.min(axis=1), pixels.max(axis=1)], axis=1)
        boxes[depths.max(axis=1) < _NEAR] = 0
        return np.clip(boxes, 0, (self.lens.width, self.lens.height) * 2)


def scene_views(snapshots: Sequence[Snapshot]) -> list[SceneView]:
    lens = _fit_lens(snapshots)
    return [
        SceneView(
            lens,
            from_unity(one.camera.position),
            _axes(one),
            {each.index: np.add(each.box, (0, 0, each.box.x, each.box.y), dtype=float) for each in one.objects},
        )
        for one in snapshots
    ]


def _axes(snapshot: Snapshot) -> Floats:
    camera = snapshot.camera
    return np.array([from_unity(camera.right), -from_unity(camera.up), from_unity(camera.forward)])


def _fit_lens(snapshots: Sequence[Snapshot]) -> Lens:
    """Fit `width / 2 + focal * slope` to the boxes' middle columns, by the pair of objects that most others fit."""
    samples = []
    for snapshot in snapshots:
        for one in snapshot.objects:
            if one.position:
                right, _, depth = _axes(snapshot) @ (from_unity(one.position) - from_unity(snapshot.camera.position))
                if depth > _NEAR:
                    samples.append((right / depth, one.box.x + one.box.width / 2))
    boxes = [one.box for snapshot in snapshots for one in snapshot.objects]
    least_width = max((box.x + box.width for box in boxes), default=0) + _RIM
    least_height = max((box.y + box.height for box in boxes), default=0) + _RIM
    slopes, columns = np.reshape(samples[:: len(samples) // 150 + 1], (-1, 2)).T
    first, second = np.nonzero(slopes[:, None] - slopes > 0.1)
    focals = (columns[first] - columns[second]) / (slopes[first] - slopes[second])
    middles = columns[first] - focals * slopes[first]
    possible = (middles > 0.48 * least_width) & (focals > 0.3 * middles)
    if not possible.any():
        scenes = " and ".join(one.name for one in snapshots)
        raise Skipped("no field of view", f"Too few positions in {scenes} fit their boxes to give the field of view.")
    focals, middles = focals[possible, None], middles[possible, None]
    tolerance = 0.02 * least_height
    misses = np.minimum(abs(middles + focals * slopes - columns), tolerance)
    fitting = misses[misses.sum(axis=1).argmin()] < tolerance
    focal, middle = np.polyfit(slopes[fitting], columns[fitting], 1).tolist()
    height = 2 * focal * math.tan(_VERTICAL_FIELD / 2)
    # Boxes that end on the same last row are cut off there, which gives the size more exactly than the line does.
    cut_off = sum(box.y + box.height + _RIM + 1 >= least_height for box in boxes)
    if abs(height / least_height - 1) < (0.2 if cut_off > 1 else 0.025):
        focal, height = focal * least_height / height, least_height
    return Lens(focal, least_width if 2 * middle < 1.03 * least_width else 2 * middle, max(height, least_height))

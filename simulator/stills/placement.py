"""Where the person and the camera stand, so that the face and the product both show."""

import random
from dataclasses import dataclass

import numpy as np

from simulator.geometry import RUG_HEIGHT, Floats, OrientedBoxes, face_corners, heading_axes, look_at, project, to_world
from simulator.pose import Pose
from simulator.shapes.library import load_mesh
from simulator.shapes.mesh import welded_triangles
from simulator.shop import Shop, ShopObject
from simulator.stills.appearance import random_appearance
from simulator.stills.figure import Figure
from simulator.stills.mesh_primitives import unit

FIELD_OF_VIEW = 58.0
PLACEMENT_TRIES = 25
CLEARANCE = 0.36
# Degrees between the person's gaze and the way to the camera. Any more would show only a profile.
MAX_VIEWER_ANGLE = 68
# Fractions of the picture.
MARGIN, MIN_GAZE_LENGTH = 0.04, 0.22


@dataclass(frozen=True)
class Placement:
    target: ShopObject
    # A point on the target's surface.
    gaze: Floats
    figure: Figure
    pose: Pose


class Placer:
    def __init__(self, shop: Shop, size: tuple[int, int]) -> None:
        self._shop, self._size = shop, size
        self._obstacles = OrientedBoxes([box for box in (*shop.parts, *shop.objects) if box.top > RUG_HEIGHT])

    def place(self, target: ShopObject, rng: random.Random) -> Placement | None:
        """Place the person and the camera, without regard to occlusion."""
        looks = random_appearance(rng)
        corners = face_corners([target])[0]
        middle = corners.mean(0)
        ground, radius = middle * (1, 1, 0), max(target.size[:2]) / 2
        for _ in range(PLACEMENT_TRIES):
            side, angle = rng.choice((-1, 1)), rng.uniform(35, 110)
            feet = ground + heading_axes(target.yaw + side * angle)[1] * (radius + rng.uniform(0.7, 1.25))
            away = radius + rng.uniform(1.3, 2.5) + 2 * max(0, max(target.size) - 1)
            viewer = ground + heading_axes(target.yaw + side * (angle - rng.uniform(55, 105)))[1] * away
            if not (self._is_free(feet, CLEARANCE) and self._is_free(viewer, 0.15)):
                continue
            viewer[2] = rng.uniform(1.35, 1.6)
            aim = middle + np.array([0, 0, rng.uniform(-0.1, 0.45) * target.size[2]])
            # The costly search for the surface waits until the picture is known to work.
            draft = Figure(looks, feet, aim, viewer)
            pose = look_at(viewer, viewer + unit(draft.head - (0, 0, 0.4) - viewer) + unit(middle - viewer))
            if abs(draft.viewer_angle) > MAX_VIEWER_ANGLE or not self._is_framed(draft, corners, pose):
                continue
            if (gaze := self._surface_point(target, viewer, aim)) is not None:
                return Placement(target, gaze, Figure(looks, feet, gaze, viewer), pose)
        return None

    def _is_free(self, point: Floats, clearance: float) -> bool:
        room = self._shop.room
        inside = min(point[0], point[1], room.width - point[0], room.depth - point[1]) >= clearance
        return bool(inside and (self._obstacles.floor_distances(point[None, :2]) >= clearance).all())

    def _is_framed(self, figure: Figure, corners: Floats, pose: Pose) -> bool:
        right, _, up = heading_axes(pose.yaw)
        outline = figure.head + np.array([0.19 * up, 0.3 * right, -0.3 * right, -0.7 * up])
        seen = project(np.concatenate([outline, corners]), pose, FIELD_OF_VIEW, self._size)
        apart = abs(seen[:4, 0].mean() - seen[4:, 0].mean())
        return bool((np.abs(seen - 0.5) < 0.5 - MARGIN).all() and apart > MIN_GAZE_LENGTH)

    def _surface_point(self, target: ShopObject, start: Floats, aim: Floats) -> Floats | None:
        """Return where a ray first meets the target, by Möller and Trumbore's method."""
        vertices, triangles = welded_triangles(load_mesh(target.shape, self._shop.folder))
        first, second, third = to_world(vertices, target)[triangles].transpose(1, 0, 2)
        ray, edge, other, offset = aim - start, second - first, third - first, start - first
        across, along = np.cross(ray, other), np.cross(offset, edge)
        with np.errstate(all="ignore"):
            scale = (edge * across).sum(1)
            u, v, reach = np.array([(offset * across).sum(1), along @ ray, (other * along).sum(1)]) / scale
            hits = reach[(u >= 0) & (v >= 0) & (u + v <= 1) & (reach > 0)]
        return start + ray * hits.min() if len(hits) else None

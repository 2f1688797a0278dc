"""Pictures of a shop, and the object that each pixel shows."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from panda3d import core

from simulator.errors import SimulationError
from simulator.pose import HEIGHT, WIDTH, Pose
from simulator.render.bounding_boxes import IdImage, PixelBox, build_id_scene, label_colour
from simulator.render.nodes import Prop, add_prop, new_scene
from simulator.render.offscreen import LOCK, choose_renderer, forget_dropped_scenes, shared_buffer
from simulator.render.scene import build_scene, push_room_back
from simulator.shop import Shop

# An object is visible with this many pixels, at the default size.
VISIBLE_PIXELS = 20
NEAR, FAR = 0.1, 1000.0
LONGEST_SIDE, PROBE_SIDE = 4096, 16
# Up to this size, a picture is drawn larger and reduced, to smooth its edges.
SMOOTHED_UP_TO, OVERSAMPLING = 1920, 1.5


class Camera:
    """A pinhole camera. It builds only what is asked of it, so one that gives only boxes opens quickly."""

    def __init__(
        self,
        shop: Shop,
        size: tuple[int, int] = (WIDTH, HEIGHT),
        renderer: str = "auto",
        field_of_view: float | None = None,
    ) -> None:
        width, height = size
        if not (0 < width <= LONGEST_SIDE and 0 < height <= LONGEST_SIDE):
            raise SimulationError(f"A picture's sides must be from 1 to {LONGEST_SIDE} pixels, not {width}×{height}.")
        self.shop = shop
        self.size = width, height
        self.field_of_view = field_of_view or shop.field_of_view
        self._wanted = renderer
        if renderer != "auto":
            with LOCK:
                shared_buffer(self.renderer, self._drawn_size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with LOCK:
            for scene in ("_scene", "_id_scene"):
                self.__dict__.pop(scene, None)
            forget_dropped_scenes()

    @cached_property
    def renderer(self) -> str:
        """What draws the pictures: "software" or "opengl". Ids and boxes always come from the first."""
        return choose_renderer(self._wanted)

    def picture(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.uint8]:
        """Return red, green and blue, as (height, width, 3)."""
        # Imported late, since boxes need no FFmpeg. Its scaler takes a third of the time that Pillow's does.
        from simulator.render.downscaling import downscale

        return np.asarray(downscale(self.oversampled(pose, props), self.size, "rgb24").to_ndarray(), np.uint8)

    def oversampled(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.uint8]:
        """Return the picture before downscaling, as blue, green, red and a spare byte."""
        width, height = self._drawn_size
        with LOCK:
            extras = new_scene()
            for prop in props:
                add_prop(extras, prop)
            push_room_back(self._scene, pose)
            eye = _camera_node(pose, self.size, self.field_of_view)
            pixels = shared_buffer(self.renderer, self._drawn_size).draw(self._scene, eye, extras)
            return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[::-1].copy()

    def ids(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.int64]:
        """Return the object at each pixel, or -1, as (height, width)."""
        return self._id_image(pose, self.size, props).ids()

    def id_ahead(self, pose: Pose) -> int:
        """Return the object in the middle of the picture, or -1."""
        return int(
            self._id_image(pose, (PROBE_SIDE, PROBE_SIDE), field_of_view=2).ids()[PROBE_SIDE // 2, PROBE_SIDE // 2]
        )

    def boxes(self, pose: Pose) -> dict[int, PixelBox]:
        """Return the x, y, width and height of each visible object, in pixels from the top left."""
        return self._id_image(pose, self.size).boxes(VISIBLE_PIXELS * self.size[0] * self.size[1] / (WIDTH * HEIGHT))

    @property
    def _drawn_size(self) -> tuple[int, int]:
        factor = OVERSAMPLING if max(self.size) <= SMOOTHED_UP_TO else 1
        return round(self.size[0] * factor), round(self.size[1] * factor)

    @cached_property
    def _scene(self) -> Any:
        return build_scene(self.shop)

    @cached_property
    def _id_scene(self) -> Any:
        return build_id_scene(self.shop)

    def _id_image(
        self, pose: Pose, size: tuple[int, int], props: Sequence[Prop] = (), field_of_view: float | None = None
    ) -> IdImage:
        ids = [-1, *(item.id for item in self.shop.objects)]
        with LOCK:
            extras = new_scene()
            for prop in props:
                if prop.id is not None:
                    add_prop(extras, prop).set_color(label_colour(len(ids)))
                    ids.append(prop.id)
            eye = _camera_node(pose, size, field_of_view or self.field_of_view)
            return IdImage(shared_buffer("software", size).draw(self._id_scene, eye, extras), size, ids)


def _camera_node(pose: Pose, size: tuple[int, int], field_of_view: float) -> Any:
    lens = core.PerspectiveLens()
    lens.set_film_size(*size)
    lens.set_focal_length(size[0] / 2 / math.tan(math.radians(field_of_view / 2)))
    lens.set_near_far(NEAR, FAR)
    eye = core.NodePath(core.Camera("eye", lens))
    eye.set_pos_hpr((pose.x, pose.y, pose.z), (pose.yaw, pose.pitch, 0))
    return eye

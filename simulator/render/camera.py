"""Pictures of a shop, and the truth about which object each pixel shows."""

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
            for scene in ("_painted", "_labelled"):
                self.__dict__.pop(scene, None)
            forget_dropped_scenes()

    @cached_property
    def renderer(self) -> str:
        """What draws the pictures: "software" or "opengl". Ids and boxes always come from the first."""
        return choose_renderer(self._wanted)

    def picture(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.uint8]:
        """Red, green and blue, as (height, width, 3)."""
        # Imported late, since boxes need no FFmpeg. Its scaler takes a third of the time that Pillow's does.
        from simulator.render.downscaling import downscale

        return np.asarray(downscale(self.unsmoothed(pose, props), self.size, "rgb24").to_ndarray(), np.uint8)

    def unsmoothed(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.uint8]:
        """The picture before it is reduced to the camera's size, as blue, green, red and a spare byte."""
        width, height = self._drawn_size
        with LOCK:
            visitors = new_scene()
            for prop in props:
                add_prop(visitors, prop)
            push_room_back(self._painted, pose)
            eye = _camera_node(pose, self.size, self.field_of_view)
            pixels = shared_buffer(self.renderer, self._drawn_size).draw(self._painted, eye, visitors)
            return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[::-1].copy()

    def ids(self, pose: Pose, props: Sequence[Prop] = ()) -> NDArray[np.int64]:
        """The object at each pixel, or -1, as (height, width)."""
        return self._labels(pose, self.size, props).ids()

    def id_ahead(self, pose: Pose) -> int:
        """The object in the middle of the picture, or -1."""
        return int(
            self._labels(pose, (PROBE_SIDE, PROBE_SIDE), field_of_view=2).ids()[PROBE_SIDE // 2, PROBE_SIDE // 2]
        )

    def boxes(self, pose: Pose) -> dict[int, PixelBox]:
        """The x, y, width and height of each visible object, in pixels from the top left."""
        return self._labels(pose, self.size).boxes(VISIBLE_PIXELS * self.size[0] * self.size[1] / (WIDTH * HEIGHT))

    @property
    def _drawn_size(self) -> tuple[int, int]:
        factor = OVERSAMPLING if max(self.size) <= SMOOTHED_UP_TO else 1
        return round(self.size[0] * factor), round(self.size[1] * factor)

    @cached_property
    def _painted(self) -> Any:
        return build_scene(self.shop)

    @cached_property
    def _labelled(self) -> Any:
        return build_id_scene(self.shop)

    def _labels(
        self, pose: Pose, size: tuple[int, int], props: Sequence[Prop] = (), field_of_view: float | None = None
    ) -> IdImage:
        ids = [-1, *(thing.id for thing in self.shop.objects)]
        with LOCK:
            visitors = new_scene()
            for prop in props:
                if prop.id is not None:
                    add_prop(visitors, prop).set_color(label_colour(len(ids)))
                    ids.append(prop.id)
            eye = _camera_node(pose, size, field_of_view or self.field_of_view)
            return IdImage(shared_buffer("software", size).draw(self._labelled, eye, visitors), size, ids)


def _camera_node(pose: Pose, size: tuple[int, int], field_of_view: float) -> Any:
    lens = core.PerspectiveLens()
    lens.set_film_size(*size)
    lens.set_focal_length(size[0] / 2 / math.tan(math.radians(field_of_view / 2)))
    lens.set_near_far(NEAR, FAR)
    eye = core.NodePath(core.Camera("eye", lens))
    eye.set_pos_hpr((pose.x, pose.y, pose.z), (pose.yaw, pose.pitch, 0))
    return eye

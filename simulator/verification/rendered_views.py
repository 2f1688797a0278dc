"""What a camera shows, read from its pixels."""

from typing import NamedTuple

import numpy as np

from simulator.pose import WIDTH, Pose
from simulator.render.camera import Camera

MIN_PIXELS = 20


class Rectangle(NamedTuple):
    """Edges, in pixels from the top left."""

    left: int
    top: int
    right: int
    bottom: int


RenderedView = dict[int, Rectangle]


class RenderedViews:
    """Draws each pose of one shop once."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._ids = np.array(sorted(object_id.id for object_id in camera.shop.objects))
        self._drawn: dict[Pose, RenderedView] = {}

    def at(self, pose: Pose) -> RenderedView:
        if pose not in self._drawn:
            self._drawn[pose] = self._draw(pose)
        return self._drawn[pose]

    def _draw(self, pose: Pose) -> RenderedView:
        picture = self._camera.ids(pose)
        ys, xs = np.nonzero(picture >= 0)
        owners = np.searchsorted(self._ids, picture[ys, xs])
        rows, columns = (np.zeros((len(self._ids), length), bool) for length in picture.shape)
        rows[owners, ys] = columns[owners, xs] = True
        view = {}
        for owner in np.flatnonzero(np.bincount(owners) >= MIN_PIXELS):
            across, down = np.flatnonzero(columns[owner]).tolist(), np.flatnonzero(rows[owner]).tolist()
            view[int(self._ids[owner])] = Rectangle(across[0], down[0], across[-1] + 1, down[-1] + 1)
        return view


def is_on_side(side: str, box: Rectangle) -> bool:
    offset = box.left + box.right - WIDTH
    return {"left": offset < 0, "right": offset > 0}[side]


def relation_holds(relation: str, box: Rectangle, anchor: Rectangle) -> bool:
    rightwards = box.left + box.right - anchor.left - anchor.right
    downwards = box.top + box.bottom - anchor.top - anchor.bottom
    share_rows = box.top < anchor.bottom and anchor.top < box.bottom
    share_columns = box.left < anchor.right and anchor.left < box.right
    return {
        "left": rightwards < 0 and share_rows,
        "right": rightwards > 0 and share_rows,
        "above": downwards < 0 and share_columns,
        "below": downwards > 0 and share_columns,
    }[relation]

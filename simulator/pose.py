"""The camera's pose. Lengths are metres and angles degrees; x runs east, y north and z up."""

from typing import NamedTuple

FPS = 10
WIDTH, HEIGHT = 640, 360
EYE_HEIGHT = 1.6
FIELD_OF_VIEW = 80.0


class Pose(NamedTuple):
    x: float
    y: float
    z: float
    # 0 faces north, and turning left adds to it.
    yaw: float
    # Looking up adds to it.
    pitch: float

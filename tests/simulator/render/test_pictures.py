import os
import shutil
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import psutil
import pytest
from PIL import ImageColor

from simulator.errors import SimulationError
from simulator.geometry import heading_axes
from simulator.pose import Pose
from simulator.render import offscreen
from simulator.render.camera import Camera
from tests.frontend.browser.engines.launching import virtual_screen
from tests.simulator.render.shops import NORTH, PALETTE, shop_of, thing

pytestmark = pytest.mark.renderer

SIZE = (320, 180)


@pytest.fixture(scope="module")
def camera():
    """Each wall has a T-shirt of each colour, and there is a rug."""
    shirts = []
    for yaw in (0, 90, 180, 270):
        right, ahead, _ = heading_axes(yaw)
        for place, colour in enumerate(PALETTE):
            position = tuple((4, 4, 1.1) + 3.9 * ahead + (place - 1.5) * right)
            shirts.append(thing(yaw + place, position, (0.6, 0.1, 0.76), yaw + 180, colour, "tshirt"))
    rug = thing(999, (7, 7, 0), (1.5, 1.5, 0.002), colour="blue")
    with Camera(shop_of(*shirts, rug), SIZE, "software") as camera:
        yield camera


def colour_of(camera, pose, id):
    return np.median(camera.picture(pose)[camera.ids(pose) == id], axis=0)


@pytest.mark.parametrize("yaw", [0, 90, 180, 270])
def test_products_keep_their_colours_on_every_wall(camera, yaw):
    for place, code in enumerate(PALETTE.values()):
        assert colour_of(camera, Pose(4, 4, 1.5, yaw, 0), yaw + place) == pytest.approx(ImageColor.getrgb(code), abs=28)


def test_the_floor_does_not_show_through_a_thin_far_rug(camera):
    pose = Pose(1, 1, 1.6, -45, 0)
    red, _, blue = camera.picture(pose)[camera.ids(pose) == 999].T
    # The rest are its smoothed edge.
    assert (blue > red).mean() > 0.75


def test_the_room_closes_every_view(camera):
    for pose in (Pose(0.2, 0.2, 1.6, 135, 0), Pose(4, 4, 1.6, 30, 80), Pose(7.8, 1, 1.6, 200, -60)):
        assert camera.picture(pose).max(axis=2).min() > 20


def test_opengl_draws_the_same_picture(camera):
    try:
        other = Camera(camera.shop, SIZE, "opengl")
    except SimulationError as error:
        pytest.skip(str(error))
    with other:
        assert other.renderer == "opengl"
        assert np.abs(other.picture(NORTH).astype(int) - camera.picture(NORTH)).mean() < 4
        assert other.boxes(NORTH) == camera.boxes(NORTH)


@pytest.mark.parametrize(("renderer", "remedy"), [("software", "libx11-6"), ("opengl", "libEGL")])
def test_a_renderer_that_does_not_load_says_what_it_needs(monkeypatch, renderer, remedy):
    monkeypatch.setattr(offscreen, "_pipe", lambda renderer: None)
    with pytest.raises(SimulationError, match=remedy):
        Camera(shop_of(), (34, 18), renderer)


def test_choosing_a_renderer_and_drawing_print_nothing_and_leave_a_display_alone():
    code = """from simulator.render.camera import Camera
from tests.simulator.render.shops import *
camera = Camera(shop_of(), (32, 18))
print(camera.picture(NORTH).shape, camera.renderer in ("software", "opengl"))"""
    # Xlib would complain of an extension that this display lacks.
    with virtual_screen() if shutil.which("Xvfb") else nullcontext("") as display:
        environment = os.environ | {"DISPLAY": display}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "(18, 32, 3) True\n", "")


def test_closed_cameras_give_their_memory_back():
    kept, used = [], []
    for _ in range(5):
        with Camera(shop_of(), SIZE, "software") as camera:
            camera.picture(NORTH)
        kept.append(camera)
        used.append(psutil.Process().memory_info().rss)
    # One room's pictures take over 20 MB.
    assert used[-1] - used[1] < 40e6

import io
import math

import pytest
from PIL import Image, ImageColor

from deixis.demo.drawing import COLOURS, INK, THINGS
from deixis.demo.pictures import draw_picture


@pytest.fixture(scope="module")
def scenes():
    return [draw_picture(seed) for seed in range(-5, 75)]


def pixels(scene, point, left, top, right, bottom):
    image = Image.open(io.BytesIO(scene.jpeg))
    x, y = round(point[0] * image.width), round(point[1] * image.height)
    return [image.getpixel((x + dx, y + dy)) for dx in range(left, right, 2) for dy in range(top, bottom, 2)]


def count_near(found, colour):
    return sum(math.dist(pixel, ImageColor.getrgb(colour)) < 25 for pixel in found)


def test_a_seed_always_draws_the_same_jpeg():
    image = Image.open(io.BytesIO(draw_picture(1).jpeg))
    assert (image.format, image.size) == ("JPEG", (960, 640))
    assert draw_picture(1) == draw_picture(1)


def test_every_seed_draws_a_different_picture(scenes):
    assert len({scene.jpeg for scene in scenes}) == len(scenes)


def test_every_thing_and_colour_is_looked_at_from_either_side(scenes):
    assert {scene.thing for scene in scenes} == set(THINGS)
    assert {scene.colour for scene in scenes} == set(COLOURS)
    assert {scene.eye[0] < scene.gaze[0] for scene in scenes} == {True, False}


def test_the_eye_point_has_a_pupil_on_each_side(scenes):
    for scene in scenes:
        assert count_near(pixels(scene, scene.eye, -26, -10, -8, 12), INK) > 8, scene
        assert count_near(pixels(scene, scene.eye, 8, -10, 26, 12), INK) > 8, scene


def test_the_gaze_point_is_amid_the_colour_of_the_thing(scenes):
    for scene in scenes:
        assert count_near(pixels(scene, scene.gaze, -48, -48, 48, 48), COLOURS[scene.colour]) > 200, scene


def test_nothing_near_the_face_is_as_red_as_the_mark(scenes):
    for scene in scenes:
        assert not any(r > 170 and g < 90 and b < 90 for r, g, b in pixels(scene, scene.eye, -70, -70, 70, 70)), scene

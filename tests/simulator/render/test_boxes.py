import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from simulator.errors import SimulationError
from simulator.pose import Pose
from simulator.render.camera import Camera
from tests.simulator.render.shops import NORTH, shop_of, thing

pytestmark = pytest.mark.renderer

FOCAL = 320 / math.tan(math.radians(40))


def boxes(shop, pose=NORTH, **settings):
    with Camera(shop, **settings) as camera:
        return camera.boxes(pose)


def card(id, x, y, z, width=0.6, height=0.6):
    return thing(id, (x, y, z), (width, 0.001, height))


@pytest.mark.parametrize("field_of_view", [60, 80])
def test_a_box_is_where_a_pinhole_puts_it(field_of_view):
    scale = 320 / math.tan(math.radians(field_of_view / 2)) / 3
    found = boxes(shop_of(card(12, 3, 7, 1.7, 0.8, 0.5), field_of_view=field_of_view))
    x, y, width, height = found[12]
    expected = (320 - 1.4 * scale, 180 - 0.7 * scale, 320 - 0.6 * scale, 180 - 0.2 * scale)
    assert (x, y, x + width, y + height) == pytest.approx(expected, abs=1.5)


def test_yaw_turns_left_and_pitch_looks_up():
    shop = shop_of(thing(1, (1, 4, 1.2), yaw=270))
    assert boxes(shop) == {}
    x, y, width, height = boxes(shop, Pose(4, 4, 1.5, 90, 10))[1]
    assert (x + width / 2, y + height / 2) == pytest.approx((320, 180 + FOCAL * math.tan(math.radians(10))), abs=2)


def test_a_box_holds_only_what_a_fixture_leaves_visible():
    shop = shop_of(card(1, 4, 6, 1.2), card(2, 5, 6, 1.2), parts=[((4.5, 5, 0), (1, 0.02, 2), 0)])
    found = boxes(shop)
    assert list(found) == [1]
    assert found[1][0] + found[1][2] == pytest.approx(320, abs=1)


def test_a_centimetre_decides_what_is_in_front_across_a_large_room():
    pair = card(1, 4, 24, 0, 3, 3), card(2, 4, 24.01, 0, 2, 2)
    assert list(boxes(shop_of(*pair))) == list(boxes(shop_of(*reversed(pair)))) == [1]


def test_a_thousand_objects_keep_their_own_ids():
    cards = [card(7 * n, 2.4 + n % 40 * 0.08, 6.5, 0.5 + n // 40 * 0.08, 0.06, 0.06) for n in range(1000)]
    with Camera(shop_of(*cards)) as camera:
        ids, found = camera.ids(NORTH), camera.boxes(NORTH)
    assert set(np.unique(ids)) == {-1, *found} == {-1, *(one.id for one in cards)}
    for one in cards:
        x, y = 320 + (one.position[0] - 4) * FOCAL / 2.5, 180 - (one.position[2] - 1.47) * FOCAL / 2.5
        assert ids[int(y), int(x)] == one.id


def test_boxes_are_the_smallest_round_the_ids():
    shop = shop_of(thing(1, (4, 6, 1), (0.6, 0.1, 0.8), shape="tshirt"), thing(2, (4.3, 6.5, 1)), thing(3, (6, 6, 0)))
    with Camera(shop) as camera:
        ids, found = camera.ids(NORTH), camera.boxes(NORTH)
    assert len(found) == 3
    for id, box in found.items():
        ys, xs = np.nonzero(ids == id)
        assert box == (xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1)


@pytest.mark.parametrize("size", [(640, 360), (1280, 720)])
def test_an_object_needs_twenty_pixels_at_the_default_size(size):
    shop = shop_of(card(1, 3, 7, 1.5, 0.02, 0.02), card(2, 5, 7, 1.5, 0.05, 0.05))
    with Camera(shop, size) as camera:
        assert 1 in camera.ids(NORTH)
        assert list(camera.boxes(NORTH)) == [2]


def test_threads_may_ask_for_boxes_at_once():
    shops = [shop_of(card(n, 3 + n / 4, 6, 1)) for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(boxes, shops * 4)) == [boxes(shop) for shop in shops] * 4


def test_an_unknown_shape_is_named():
    with pytest.raises(SimulationError, match="'kite'"):
        boxes(shop_of(replace(card(1, 4, 6, 1), shape="kite")))


@pytest.mark.parametrize(("settings", "cause"), [({"size": (0, 360)}, "0×360"), ({"renderer": "vulkan"}, "'vulkan'")])
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(SimulationError, match=cause):
        Camera(shop_of(), **settings)

import io

import pytest
from PIL import Image

from deixis.demo.pictures import GARMENTS, STILL_SIZE, draw_picture, shop_pictures
from simulator import environment


@pytest.mark.renderer
def test_the_demo_shows_garments_in_a_shop():
    [scene] = shop_pictures(range(1))
    assert scene.thing in GARMENTS
    assert Image.open(io.BytesIO(scene.jpeg)).size == STILL_SIZE


def test_without_the_simulate_extra_the_pictures_are_drawn(monkeypatch):
    monkeypatch.setattr(environment, "find_spec", lambda package: package != "panda3d")
    assert shop_pictures(range(2)) == [draw_picture(0), draw_picture(1)]

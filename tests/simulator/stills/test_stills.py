import io
import random

import numpy as np
import pytest
from PIL import Image

from deixis.standalone_commands.simulate import stills_command
from formats.gazefollow import read_gazefollow
from simulator.domains.arrangement import arrange_shop
from simulator.domains.loading import load_domain
from simulator.errors import SimulationError
from simulator.geometry import look_at
from simulator.render.camera import Camera
from simulator.stills.appearance import random_appearance
from simulator.stills.figure import EYES_ID, HEAD_ID, INK, Figure
from simulator.stills.generator import SIZE, StillCamera
from tests.simulator.render.shops import shop_of, thing

pytestmark = pytest.mark.renderer


@pytest.fixture(scope="module", params=["fashion", "furniture"])
def taken(request):
    with StillCamera(arrange_shop(load_domain(request.param), 0, 0, 1), renderer="software") as studio:
        stills = [studio.still(random.Random(seed)) for seed in range(3)]
        return [(still, studio.ids(still.pose, still.props)) for still in stills]


def test_the_gaze_point_is_on_a_product_that_is_large_and_whole(taken):
    for still, ids in taken:
        x, y = np.multiply(still.gaze, SIZE).astype(int)
        assert ids[y, x] == still.target.id
        assert np.count_nonzero(ids == still.target.id) > 80 * 80
        assert still.target.id not in np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])


def test_the_eye_point_is_between_the_eyes(taken):
    for still, ids in taken:
        x, y = np.multiply(still.eye, SIZE)
        ys, xs = np.nonzero(ids == EYES_ID)
        assert ids[int(y), int(x)] in (HEAD_ID, EYES_ID)
        assert xs.min() < x < xs.max() and ys.min() < y < ys.max()


@pytest.mark.parametrize("target", [(2.8, 5.5, 2.0), (5.2, 5.4, 0.7)])
def test_seen_from_the_target_each_pupil_is_in_the_middle_of_its_eye(target):
    target = np.array(target)
    figure = Figure(random_appearance(random.Random(1)), np.array([4.0, 6, 0]), target, np.array([4, 3, 1.5]))
    with Camera(shop_of(), (200, 100), "software", field_of_view=7) as camera:
        pose, props = look_at(target, figure.eye), figure.props()
        dark = np.abs(camera.picture(pose, props).astype(int) - INK).max(axis=2) < 6
        eyes = camera.ids(pose, props) == EYES_ID
    # The camera is aimed midway between the eyeballs, so pupils that face it lie evenly about the middle.
    ys, xs = np.nonzero((dark & eyes)[42:58])
    assert (xs < 100).any() and (xs > 100).any()
    assert (xs[xs < 100].mean() + xs[xs > 100].mean()) / 2 == pytest.approx(100, abs=3)
    assert ys.mean() == pytest.approx(8, abs=2)


@pytest.mark.parametrize("objects", [(), (thing(1, (4, 7, 1), (0.03, 0.03, 0.03)),)], ids=["empty", "tiny"])
def test_a_shop_with_nothing_to_look_at_says_so(objects, monkeypatch):
    monkeypatch.setattr("simulator.stills.generator.TRIES", 5)
    with pytest.raises(SimulationError, match="no product that can be shown large enough"):
        StillCamera(shop_of(*objects), (96, 64)).still(random.Random(0))


def test_the_command_writes_the_same_stills_for_a_seed_and_a_table_that_imports(tmp_path):
    def run(name, count):
        return stills_command(["--domain", "furniture", "--count", count, "--seed", "3", "--out", str(tmp_path / name)])

    assert run("two", "2") == run("one", "1") == 0
    table = read_gazefollow(io.BytesIO((tmp_path / "two/stills.csv").read_bytes()))
    assert (len(table.people), table.problems) == (2, [])
    first, second = (tmp_path / "two" / person.image for person in table.people)
    assert Image.open(first).size == SIZE
    assert second.read_bytes() != first.read_bytes() == (tmp_path / "one" / table.people[0].image).read_bytes()
    with pytest.raises(SimulationError, match="already holds stills"):
        run("two", "1")

import json
import math

import numpy as np
import pytest

from simulator.navigation.floor_grid import FloorGrid
from simulator.navigation.route_planning import plan_route
from simulator.render.camera import Camera
from simulator.simmc_extension.scene_files import SceneFolder, Skipped, read_catalogues
from simulator.simmc_extension.shop_rebuilding import rebuild_shop
from tests.simulator.simmc_extension import unity

pytestmark = pytest.mark.renderer


def rebuilt_from(folder):
    snapshots = SceneFolder(folder).snapshots(list(unity.CAMERAS))
    return rebuild_shop(snapshots, read_catalogues([folder / "catalogue.json"]))


def rebuild(folder, stock):
    unity.write_shop(folder, stock)
    return rebuilt_from(folder)


@pytest.fixture(scope="module")
def clothes(tmp_path_factory):
    return rebuild(tmp_path_factory.mktemp("shop"), unity.CLOTHES)


def overlaps(rebuilt, stock):
    scale = 640 / unity.IMAGE[0]
    found = []
    with Camera(rebuilt.shop, renderer="software") as camera:
        for scene, pose in rebuilt.viewpoints.items():
            ours = camera.boxes(pose)
            for index, real in unity.photograph(scene, stock).items():
                x, y, width, height = ours[index]
                real = (np.reshape(real, (2, 2)) - np.divide(unity.IMAGE, 2)) * scale + (320, 180)
                both = (np.minimum(real[1], (x + width, y + height)) - np.maximum(real[0], (x, y))).clip(0).prod()
                found.append(both / (width * height + (real[1] - real[0]).prod() - both))
    return found


def test_stand_ins_land_on_the_real_boxes_unmirrored(clothes):
    found = overlaps(clothes, unity.CLOTHES)
    assert len(found) == len(unity.CLOTHES)
    assert min(found) > 0.6


def test_the_cameras_keep_their_height_pitch_and_field_of_view(clothes):
    first, second = clothes.viewpoints.values()
    assert (first[2:], second[2:]) == ((2, -10, -7), (2, -172, -12))
    assert (second.x - first.x, second.y - first.y) == pytest.approx((2.3, 1.0))
    assert clothes.shop.field_of_view == pytest.approx(2 * math.degrees(math.atan(950 / unity.FOCAL)), abs=1)


def test_an_object_whose_pivot_is_far_off_hangs_where_its_box_shows_it(clothes):
    coat = next(one for one in clothes.shop.objects if one.id == 21)
    eye = clothes.viewpoints["m_shop_0"]
    assert math.dist(np.subtract(coat.position, (eye.x, eye.y, 0)), (2.2, 3.1, 1.22)) < 0.5


def test_stand_ins_take_their_shape_and_product_from_the_catalogue_and_are_held_up(clothes):
    shop = clothes.shop
    shapes = {one.id: one.shape for one in shop.objects}
    assert (shapes[10], shapes[20], shapes[40]) == ("shirt", "jeans", "folded sweater")
    assert (shop.products["Prefabs/14"].color, shop.products["Prefabs/14"].price) == ("yellow, black", 49)
    assert {fixture.kind for fixture in shop.fixtures} == {"rail", "table"}
    assert all(min(part.position[2] for part in fixture.parts) == 0 for fixture in shop.fixtures)


def test_furniture_stands_on_the_floor(tmp_path):
    rebuilt = rebuild(tmp_path, unity.FURNITURE)
    assert (rebuilt.shop.domain, rebuilt.shop.fixtures) == ("furniture", ())
    assert {one.position[2] for one in rebuilt.shop.objects} == {0}
    assert np.median(overlaps(rebuilt, unity.FURNITURE)) > 0.7


def test_a_rack_under_a_real_camera_makes_room_for_the_walker(tmp_path):
    rebuilt = rebuild(tmp_path, unity.CLOTHES | {50: ("skirt", "skirt", (2.6, 1.0, 0.6), (0.58, 0.7, 0.12))})
    start, end = (pose[:2] for pose in rebuilt.viewpoints.values())
    assert 50 in {one.id for one in rebuilt.shop.objects}
    assert plan_route(FloorGrid(rebuilt.shop, 0.25), start, end)[-1] == end


def test_a_twin_scene_stands_in_unless_it_numbers_objects_differently(tmp_path):
    unity.write_shop(tmp_path)
    twin = (tmp_path / "scenes/m_shop_1_scene.json").rename(tmp_path / "scenes/shop_1_scene.json")
    assert list(rebuilt_from(tmp_path).viewpoints) == ["m_shop_0", "shop_1"]
    scene = json.loads(twin.read_text())
    scene["scenes"][0]["objects"][0]["index"] = 10
    twin.write_text(json.dumps(scene))
    with pytest.raises(Skipped, match="give the index 10 to different objects"):
        rebuilt_from(tmp_path)

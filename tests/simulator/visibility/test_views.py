import random
from collections import Counter

import pytest

from simulator.dialogs.referring_expressions import unique_descriptions
from simulator.dialogs.shop_context import ShopContext
from simulator.visibility.landmarks import LandmarkSampler
from simulator.visibility.ray_casting import RayCaster
from simulator.visibility.spatial_relations import local_scene_graph
from tests.simulator.rooms import FACING_THE_WALL, block, hung, room


def view_of(shop, pose=FACING_THE_WALL):
    return RayCaster(shop).view(pose)


def test_what_is_hidden_is_not_in_view_and_what_is_half_hidden_only_may_be():
    shop = room([hung(0, 5, 1.3), hung(1, 6, 1.3), hung(2, 3.5, 1.3)], [block(5, 7.5, 1.75, 0.05)])
    view = view_of(shop)
    assert set(view.possible) == {1, 2}
    assert set(view.clear) == {2}
    assert not view_of(shop, FACING_THE_WALL._replace(yaw=180)).possible


def test_the_scene_graph_holds_the_three_nearest_in_each_direction():
    row = [hung(number, 2.9 + 0.52 * number, 1.2) for number in range(7)]
    shop = room([*row, hung(7, row[5].position[0], 1.9), hung(8, row[5].position[0], 0.5)])
    graph = local_scene_graph(view_of(shop), {one.id: one for one in shop.objects}, 5)
    assert graph == {"left": [4, 3, 2], "right": [6], "above": [7], "below": [8]}


def test_twins_are_told_apart_by_a_neighbour(fashion):
    context = ShopContext(room([hung(0, 4.4, 0.7), hung(1, 5, 0.7), hung(2, 5, 1.5, "blue")]), fashion)
    found = {
        (one.relation, one.anchor and one.anchor.object_id)
        for one in unique_descriptions(context, view_of(context.shop), 1)
    }
    assert found == {("below", 2)}


def test_twins_with_nothing_to_tell_them_apart_are_not_described(fashion):
    context = ShopContext(room([hung(0, 5, 0.7), hung(1, 5, 1.5)]), fashion)
    assert list(unique_descriptions(context, view_of(context.shop), 1)) == []


def test_a_landmark_is_likelier_near_the_line_of_sight_and_in_a_contrasting_colour():
    shop = room([hung(number, 3.2 + 0.6 * number, 1.3, "white" if number == 0 else "blue") for number in range(7)])
    landmarks, view = LandmarkSampler(shop), view_of(shop)
    chances = landmarks.probabilities(view)
    assert chances[3] > chances[4] > chances[5] > chances[6]
    assert chances[0] > chances[6] * 2
    rng = random.Random(0)
    drawn = Counter(next(landmarks.sample(view, rng)) for _ in range(2000))
    assert {one: count / 2000 for one, count in drawn.items()} == pytest.approx(chances, abs=0.03)

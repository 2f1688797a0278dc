import math
import random
from itertools import pairwise

import pytest

from simulator.dialogs.shop_context import ShopContext
from simulator.dialogs.state import DialogState
from simulator.dialogs.walking_instructions import guide_user
from simulator.navigation.camera_motion import move_poses, standing_poses
from simulator.navigation.floor_grid import FloorGrid, NoRoute
from simulator.navigation.moves import move_by, round_pose
from simulator.navigation.route_planning import plan_route
from simulator.pose import Pose
from tests.simulator.rooms import block, room

WALL_WITH_A_GAP = [block(4, 4, 8, 0.1)]


def length(points):
    return sum(math.dist(*leg) for leg in pairwise(points))


def test_the_turn_penalty_trades_distance_for_fewer_turns():
    floor = FloorGrid(room(parts=[block(3, 2.5, 1, 1), block(5.5, 4.5, 1, 1), block(7, 3, 1, 1)]))
    smooth, short = (plan_route(floor, (1, 1), (9, 6), penalty) for penalty in (2.5, 0))
    assert len(smooth) < len(short)
    assert length([(1, 1), *smooth]) >= length([(1, 1), *short])


def test_a_route_goes_round_a_thin_wall():
    corners = plan_route(FloorGrid(room(parts=WALL_WITH_A_GAP)), (1, 1), (1, 6))
    assert corners[-1] == (1, 6)
    assert max(x for x, _ in corners) >= 8.35


def test_a_rug_is_walked_over():
    assert plan_route(FloorGrid(room(parts=[block(5, 4, 10, 2, height=0.02)])), (1, 1), (1, 6)) == [(1, 6)]


@pytest.mark.parametrize(("end", "cause"), [((1, 6), "No way leads"), ((5, 4), "no room to stand")])
def test_a_place_that_cannot_be_reached_is_named(end, cause):
    with pytest.raises(NoRoute, match=cause):
        plan_route(FloorGrid(room(parts=[block(5, 4, 10, 0.1)])), (1, 1), end)


def test_a_walk_sways_but_ends_exactly():
    move = move_by(Pose(1, 1, 1.6, 90, 0), -90, 5)
    poses = move_poses(move, random.Random(1))
    assert poses[-1][:4] == (1, 6, 1.6, 0)
    assert 0.005 < max(abs(pose.x - 1) for pose in poses) < 0.08


def test_the_gaze_moves_a_little_while_standing():
    pose = Pose(1, 1, 1.6, 0, 0)
    poses = standing_poses(pose, 40, random.Random(1))
    assert poses[0] == pose
    assert 0.2 < max(abs(one.yaw) for one in poses) < 3


def test_any_two_viewpoints_are_bridged_without_touching_the_wall(fashion):
    context, rng = ShopContext(room(parts=WALL_WITH_A_GAP), fashion), random.Random(0)

    def anywhere():
        y = rng.choice([rng.uniform(0.5, 3.5), rng.uniform(4.5, 7.3)])
        return round_pose(rng.uniform(0.5, 9.5), y, rng.uniform(1.4, 2), rng.uniform(-180, 180), rng.uniform(-20, 5))

    for _ in range(40):
        start, end = anywhere(), anywhere()
        dialog = DialogState(context, rng, start)
        guide_user(dialog, end, None)
        assert dialog.poses[0] == start and dialog.pose == end
        assert all(math.hypot(max(pose.x - 8, 0), max(abs(pose.y - 4) - 0.05, 0)) >= 0.2 for pose in dialog.poses)
        assert all(math.dist(one[:3], other[:3]) < 0.2 for one, other in pairwise(dialog.poses))


def test_three_instructions_in_ten_are_failed_and_each_is_remedied(dialogs):
    instructions = [turn for dialog in dialogs for turn in dialog.record["turns"] if "followed" in turn]
    failed = [not turn["followed"] for turn in instructions]
    assert 0.25 < sum(failed) / len(failed) < 0.35
    assert ["REMEDIAL" in turn["act"] for turn in instructions] == [False, *failed[:-1]]
    assert sum(len(walk["remedial"]) for dialog in dialogs for walk in dialog.record["walks"]) == sum(failed)

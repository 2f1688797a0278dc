import json

import pytest

from deixis.standalone_commands.simulate import boxes_command
from simulator.dialogs.generator import SimulatedDialog
from simulator.errors import SimulationError
from simulator.output import dialog_line, write_dialogs
from simulator.pipeline.writer import write_dialog
from simulator.render.camera import Camera
from tests.simulator.render.shops import NORTH, shop_of, thing

pytestmark = pytest.mark.renderer

SHOP = shop_of(thing(5, (4, 6, 1.2)))
POSES = [NORTH._replace(yaw=yaw) for yaw in (0, 20, 180)]


@pytest.fixture
def folder(tmp_path):
    dialog = write_dialog(tmp_path, SimulatedDialog(record={"id": "walk"}, shop=SHOP, poses=POSES))
    write_dialogs(tmp_path, map(dialog_line, [{"id": "read"}, dialog]))
    return tmp_path


def printed(capsys, *arguments):
    assert boxes_command([str(one) for one in arguments]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_it_prints_the_boxes_of_the_frames_asked_for(folder, capsys):
    box = Camera(SHOP).boxes(POSES[1])[5]
    assert printed(capsys, folder, "walk", 2, 1) == [
        {"frame": 2, "size": [640, 360], "boxes": {}},
        {"frame": 1, "size": [640, 360], "boxes": {"5": list(box)}},
    ]


def test_it_prints_every_frame_by_default_and_at_any_size(folder, capsys):
    lines = printed(capsys, folder / "dialogs.jsonl", "walk", "--size", "1280x720")
    assert [line["frame"] for line in lines] == [0, 1, 2]
    assert lines[0]["boxes"]["5"] == pytest.approx([2 * side for side in Camera(SHOP).boxes(NORTH)[5]], abs=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["other", "0"], "no dialog with the id 'other'"),
        (["read", "0"], "names no shop and poses"),
        (["walk", "0", "3"], "frames 0 to 2, and no frame 3"),
        (["walk", "-1"], "no frame -1"),
    ],
)
def test_what_is_not_there_is_named_before_anything_is_printed(folder, capsys, arguments, cause):
    with pytest.raises(SimulationError, match=cause):
        boxes_command([str(folder), *arguments])
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("dialogs.jsonl", "\n[1]", "line 2 is not a dialog"),
        ("media/walk.poses.json", '{"poses": [[1, 2', "not a file of poses"),
        ("media/walk.poses.json", '{"poses": [[1, 2, null, 0, 0]]}', "five numbers"),
        ("shops/set.json", "{}", "not a shop file"),
    ],
)
def test_a_damaged_file_is_named(folder, name, text, cause):
    (folder / name).write_text(text)
    with pytest.raises(SimulationError, match=f"{name}.* {cause}"):
        boxes_command([str(folder), "walk", "0"])

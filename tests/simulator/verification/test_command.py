import json
import re
import shutil
from itertools import count

import pytest

from deixis.standalone_commands.simulate import verify_command
from simulator.errors import SimulationError
from simulator.output import dialog_line, write_dialogs
from simulator.render.camera import Camera
from simulator.render.video import write_video
from simulator.verification.frame_checks import check_video
from simulator.verification.verify import verify

pytestmark = pytest.mark.renderer


@pytest.fixture
def short(specimens, tmp_path):
    """The first two turns of a real dialog, with their files in tmp_path. They take little drawing."""
    case = next(case for case in map(specimens.case, count()) if case.turns[0]["phase"] == "static")
    dialog = case.dialog | {"turns": case.turns[:2], "walks": []}
    del dialog["agenda"]
    shutil.copytree(specimens.folder / "shops", tmp_path / "shops")
    (tmp_path / "media").mkdir()
    poses = case.poses[: dialog["turns"][-1]["frames"][1] + 1]
    (tmp_path / dialog["media"]["poses"]).write_text(json.dumps({"fps": 10, "poses": poses}))
    return dialog


def write(folder, *dialogs):
    write_dialogs(folder, (one if isinstance(one, bytes) else dialog_line(one) for one in dialogs))


def causes(folder, rule):
    return [(one.dialog, one.cause) for one in verify(folder).violations if one.rule == rule]


def test_a_true_folder_passes_with_its_counts(short, tmp_path, capsys):
    write(tmp_path, short)
    assert verify_command([str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"^frames +5 +0 ", printed, re.M) and re.search(r"^video +0 +0 ", printed, re.M)
    assert re.search(r"Dialogs: 1\. Checks: \d+\. Violations: 0\. Objects in a key frame: \d", printed)


def test_violations_from_several_processes_name_dialog_turn_and_cause(short, tmp_path, capsys):
    short["turns"][1]["text"] += " Mauve."
    write(tmp_path, short, short | {"id": "lost", "flow": "other", "shop": "shops/gone.json"})
    assert verify_command([str(tmp_path), "--processes", "2"]) == 1
    printed = capsys.readouterr().out
    assert f"{short['id']}, turn 1: template: it gives" in printed
    assert re.search(r"^lost: files: .*gone.json: No such file", printed, re.M)


def test_flows_hold_five_dialogs_and_one_sequence(short, tmp_path):
    copies = [short | {"id": str(number)} for number in range(6)]
    copies[1]["targets"] = [10**6]
    write(tmp_path, *copies, short | {"id": "twin", "flow": "another name"})
    assert [dialog for dialog, _ in causes(tmp_path, "flow")] == ["1", "5", "twin"]


def test_broken_lines_and_files_do_not_stop_the_rest(short, tmp_path):
    (tmp_path / "nan.json").write_text('{"fps": 10, "poses": [[NaN, 0, 0, 0, 0]]}')
    unposed, empty = short | {"id": "nan", "media": {"poses": "nan.json"}}, short | {"id": "none", "turns": None}
    write(tmp_path, b'{"id": "cut\n', b"[]\n", b"\n", unposed, empty, short, short)
    found = dict(causes(tmp_path, "files"))
    assert set(found) == {"line 1", "line 2", "nan", "none", short["id"]}
    assert "finite poses" in found["nan"] and "same id" in found[short["id"]]


def test_a_missing_or_empty_file_is_no_pass(tmp_path):
    with pytest.raises(SimulationError, match=r"dialogs\.jsonl: No such file"):
        verify(tmp_path)
    write(tmp_path)
    with pytest.raises(SimulationError, match="holds no dialogs"):
        verify(tmp_path)


def test_a_video_needs_a_frame_for_each_pose(specimens, tmp_path):
    case = specimens.case(0, "furniture")
    del case.poses[3:]
    with Camera(case.shop, (64, 36), "software") as camera:
        write_video(camera, case.poses, tmp_path / "three.mp4")
    check_video(case, tmp_path / "three.mp4")
    assert case.report.violations == []
    case.poses.pop()
    case.dialog["media"]["video"] = str(tmp_path / "three.mp4")
    specimens.check(case)
    check_video(case, tmp_path / "gone.mp4")
    short, gone = (one.cause for one in case.report.violations if one.rule == "video")
    assert "3 frames at 10 a second, for 2 poses" in short and "cannot be read" in gone

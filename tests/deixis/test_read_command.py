import json
import os
import subprocess
import sys

import pytest

from deixis.standalone_commands.read import read_command
from tests import ROOT

VFD = "utterance\timage_path\tverbal_response\tnon_verbal_response\n"
SCRIPT = """
import sys
sys.modules["django"] = None
from deixis.standalone_commands.read import read_command
sys.exit(read_command(sys.argv[1:]))
"""


def command(path):
    return [sys.executable, "-c", SCRIPT, "vfd", str(path)]


def test_people_go_to_stdout_and_problems_to_stderr(tmp_path, capsys):
    path = tmp_path / "gaze.csv"
    path.write_text("image,eye_x,eye_y,gaze_x,gaze_y\na.jpg,0.1,0.2,0.3,0.4\nb.jpg,320,240,1,1\n")
    assert read_command(["gazefollow", str(path)]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"image": "a.jpg", "eye": [0.1, 0.2], "gaze": [0.3, 0.4]}
    assert err.startswith("line 3: The eye x")


@pytest.mark.parametrize(("name", "cause"), [("missing.tsv", "No such file"), ("", "directory"), ("a.json", "JSON")])
def test_a_missing_or_wrong_file_gives_a_plain_message(tmp_path, capsys, name, cause):
    (tmp_path / "a.json").write_text("{}")
    assert read_command(["vfd", str(tmp_path / name)]) == 1
    out, err = capsys.readouterr()
    assert (out, cause in err, err.count("\n")) == ("", True, 1)


def test_the_encoding_is_reported_and_another_can_be_named(tmp_path, capsys):
    path = tmp_path / "vfd.tsv"
    path.write_text(VFD + "Isn’t that café nice?\ta.jpg\tIt’s lovely, isn’t it?\tnod\n", "mac-roman")
    assert read_command(["vfd", str(path)]) == read_command(["vfd", str(path), "--encoding", "cp1252"]) == 0
    out, err = capsys.readouterr()
    assert [json.loads(line)["utterance"] for line in out.splitlines()] == [
        "Isn’t that café nice?",
        "IsnÕt that cafŽ nice?",
    ]
    assert err.count("Read as") == err.count("mac-roman") == 1


def test_output_is_one_utf8_line_a_row_in_any_locale_and_without_django(tmp_path):
    path = tmp_path / "vfd.tsv"
    path.write_text(VFD + "①髙〜～😀\u2028!\ta.jpg\t\tNA\n", "utf-8")
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    out = subprocess.run(command(path), env=env, cwd=ROOT, capture_output=True, check=True).stdout.decode()
    assert [json.loads(line) for line in out.splitlines()] == [
        {"utterance": "①髙〜～😀\u2028!", "image": "a.jpg", "verbal": None, "non_verbal": "NA"}
    ]


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    path = tmp_path / "vfd.tsv"
    path.write_text(VFD + "Hello\ta.jpg\tHi\twave\n" * 10_000)
    with subprocess.Popen(command(path), cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)

import json

import pytest

from deixis.standalone_commands.score import score_command
from tests.support.samples import sample

WIN = json.dumps({"utterance": "見て\u2028これ", "scores": [1] + [0] * 9}, ensure_ascii=False)
TIE = json.dumps({"scores": [0.5] * 10})


@pytest.fixture
def score(tmp_path, capsys):
    def run(data, *options):
        (tmp_path / "scores.jsonl").write_bytes(data)
        return score_command(["selection", str(tmp_path / "scores.jsonl"), *options]), *capsys.readouterr()

    return run


def test_the_papers_scores_give_the_papers_figures(score):
    status, out, err = score(sample("vfd/paper_scores.jsonl").read_bytes())
    assert (status, err) == (0, "")
    expected = {"r10_at_1": 0.4617, "r10_at_2": 0.6630, "r10_at_5": 0.9067, "r2_at_1": 0.8377}
    assert json.loads(out) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_are_read_as_people_save_them(score, encoding, newline):
    status, out, err = score(newline.join(["", WIN, " ", TIE, ""]).encode(encoding))
    assert (status, err, set(json.loads(out).values())) == (0, "", {0.5})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"scores": [1, 0', "not valid JSON"),
        ("[1, 0]", "expected an object"),
        ('{"scores": [1, "0"]}', '"0" is not a number'),
        ('{"scores": [true, false]}', "true is not a number"),
        ('{"scores": [1]}', "at least one negative"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_scored(score, line, cause):
    status, out, err = score(f"{WIN}\n\n{line}\n".encode())
    assert (status, out) == (1, "")
    assert "line 3: " in err and cause in err


def test_short_questions_are_scored_with_a_warning(score):
    status, out, err = score(b'{"scores": [1, 0]}')
    assert (status, json.loads(out)["r10_at_1"]) == (0, 1)
    assert "1 of 1 lines have 2" in err


def test_nan_is_scored_against_the_model_with_a_warning(score):
    status, out, err = score(b'{"scores": [NaN, 0]}')
    assert (status, json.loads(out)["r2_at_1"]) == (0, 0)
    assert "1 of 1 lines hold NaN" in err


def test_a_json_array_is_scored_like_its_lines(score):
    assert score(f"[\n{WIN},\n{TIE}\n]".encode()) == score(f"{WIN}\n{TIE}".encode())


def test_the_encoding_is_reported_unless_it_is_named(score):
    data = WIN.replace("\u2028", "、").encode("cp932")
    status, out, err = score(data)
    assert status == 0 and "Read as cp932" in err
    assert score(data, "--encoding", "cp932") == (0, out, "")


def test_an_empty_file_is_refused(score):
    status, _, err = score(b"\n")
    assert status == 1 and "empty" in err


def test_a_missing_file_is_named(tmp_path, capsys):
    assert score_command(["selection", str(tmp_path / "absent.jsonl")]) == 1
    assert "absent.jsonl: No such file" in capsys.readouterr().err

import json
import subprocess
import sys

import pytest
from openpyxl import Workbook

from deixis.standalone_commands.score import score_command
from tests.support.samples import sample

TABLE = "item,worker,label\n1,a,1\n1,b,1\n1,c,2\n2,a,3\n2,b,3\n2,c,3\n"


@pytest.fixture
def score(tmp_path, capsys):
    """Score a text or a file, and return the printed JSON, or None if it was refused, and the messages."""

    def run(table, *options, encoding="utf-8"):
        if isinstance(table, str):
            (tmp_path / "labels.csv").write_text(table, encoding)
            table = tmp_path / "labels.csv"
        status = score_command(["agreement", str(table), *options])
        out, err = capsys.readouterr()
        assert status == (0 if out else 1)
        return json.loads(out) if out else None, err

    return run


def test_alpha_and_labels_are_printed(score):
    found, said = score(TABLE)
    assert found["alpha"] == pytest.approx(6 / 11)
    assert (found["labels"], found["judgments"], list(found["reliability"])) == ({"1": "1", "2": "3"}, 6, list("abc"))
    assert "The raters disagree" in said
    assert score(TABLE, "--level", "ordinal")[0]["labels"] == {"1": 1, "2": 3}


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_tables_are_read_as_people_save_them(score, tmp_path, level):
    expected, _ = score(TABLE, "--level", level)
    book = Workbook()
    for line in ["My study", *TABLE.split()]:
        book.active.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    book.save(tmp_path / "labels.xlsx")
    renamed = TABLE.replace("item,worker,label", "Item ID,Rater,Rating")
    for table in (tmp_path / "labels.xlsx", renamed.replace(",", ";").replace(";3", ";3,0"), TABLE + TABLE):
        assert score(table, "--level", level)[0] == expected
    assert score(renamed.replace(",", "\t"), "--level", level, encoding="utf-16")[0] == expected


def test_texts_that_look_alike_are_the_same(score):
    found, _ = score("item,worker,label\nmy dog,a,très bon\nmy\xa0dog,b,tre\u0300s  bon\n2,a,non\n2,b,non\n")
    assert (found["alpha"], found["labels"]) == (1, {"my dog": "très bon", "2": "non"})


def test_rows_without_a_label_are_counted(score):
    found, said = score(TABLE + "3,a,\n3,b,NA\n", "--level", "interval")
    assert found["items"] == 2 and "have no label were left out: 2" in said


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "is empty"),
        ("item,worker,label\n", "no labels"),
        ("1,a,1\n", "No header names the columns"),
        ("item,worker,fluency\n1,a,1\n", '"fluency". Name the labels\' column with --label'),
        ("item,worker,label,Label\n1,a,1,2\n", "Two columns"),
        (TABLE + "3,a,good\n", 'line 8: The label is "good"'),
        (TABLE + "3,a,inf\n", 'line 8: The label is "inf"'),
        (TABLE + '3,a,"1,200"\n', "thousands or a decimal"),
        (TABLE + "3,,1\n", "line 8: The worker is empty"),
        (TABLE + "3,a\n", "line 8: The row has only 2"),
        (TABLE + "1,a,2\n", "another label on line 2"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(score, table, cause):
    found, said = score(table, "--level", "ordinal")
    assert found is None and cause in said


@pytest.mark.parametrize(
    ("name", "column", "level", "alpha"),
    [
        ("dogs", "label", "nominal", 0.5194),
        ("ratings", "informativeness", "nominal", 0.3808),
        ("ratings", "informativeness", "ordinal", 0.7783),
        ("ratings", "informativeness", "interval", 0.8113),
        ("ratings", "naturalness", "ordinal", -0.0586),
    ],
)
def test_alpha_of_real_crowds(score, name, column, level, alpha):
    found, said = score(sample(f"judgments/{name}.csv"), "--label", column, "--level", level)
    assert round(found["alpha"], 4) == alpha
    assert ("The raters disagree" in said) == (alpha < 0.667)


def test_the_command_needs_no_extra_and_no_django(tmp_path):
    (tmp_path / "labels.csv").write_text(TABLE)
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['django', 'pandas']));"
        "from deixis.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "score", "agreement", tmp_path / "labels.csv"], capture_output=True
    )
    assert done.returncode == 0 and json.loads(done.stdout)["items"] == 2

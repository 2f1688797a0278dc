import csv
import re
import zipfile

import pytest

from formats import tables
from formats.problems import FormatError, Problem
from tests.formats.files import delimited, opened, saved, workbook, zipped

HEADER = ["said", "image", "id", "did"]
ROWS = [["①髙い～、表です", "a.jpg", "007", "NA"], ["これは何？", "b.jpg", "2", "箱を開ける"]]
ODD_TEXTS = [
    "NA",
    "null",
    "007",
    "=1+1",
    "<b>",
    "a\tb",
    'a "b"',
    '"b"',
    "a\nb",
    "a\r\n\r\nb",
    "a\u2028b",
    "①髙〜～😀",
    " a ",
]


def read(data):
    """The rows by line, and the causes of problems by line."""
    found = list(tables.read_table(opened(data), lambda cells: cells[:2] == HEADER[:2]).rows)
    rows = dict(row for row in found if not isinstance(row, Problem))
    return rows, {row.line: row.cause for row in found if isinstance(row, Problem)}


def table_of(*texts):
    return delimited([HEADER, *([text, "a.jpg", "1", ""] for text in texts)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_encoding_separator_and_line_end_make_no_difference(encoding, separator, end):
    data = delimited([HEADER, *ROWS], separator, lineterminator=end).encode(encoding)
    assert read(data) == ({2: ROWS[0], 3: ROWS[1]}, {})


@pytest.mark.parametrize("save", [delimited, workbook])
def test_title_and_blank_rows_are_skipped_but_numbered(save):
    data = save([["Answers; March, draft"], [], HEADER, ROWS[0], [" "], ["", "", "", ""], ROWS[1]])
    assert read(data) == ({4: ROWS[0], 7: ROWS[1]}, {})


def test_a_sep_line_names_the_separator():
    assert read("sep=|\n" + delimited([HEADER, ROWS[0]], "|")) == ({3: ROWS[0]}, {})


@pytest.mark.parametrize("text", ODD_TEXTS)
@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_text_comes_through_unchanged(text, separator, quoting):
    row = [text, "a.jpg", "1", text]
    data = delimited([HEADER, row, ROWS[1]], separator, quoting=quoting)
    assert read(data) == ({2: row, 3 + 2 * text.count("\n"): ROWS[1]}, {})


def test_a_workbook_gives_text_for_numbers_formulas_and_escapes():
    data = workbook([HEADER, ["=1+1", "a_x000D_\nb", 12.0, 0.25], ["007"]])
    assert read(data) == ({2: ["=1+1", "a\r\nb", "12", "0.25"], 3: ["007", "", "", ""]}, {})


def test_a_formula_gives_its_saved_result():
    archive = zipfile.ZipFile(opened(workbook([HEADER, ROWS[1], ["=1+1", "a.jpg"]])))
    parts = {name: re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", archive.read(name)) for name in archive.namelist()}
    assert read(zipped(parts))[0][3] == ["2", "a.jpg", "", ""]


def test_the_table_may_be_on_a_later_sheet_and_a_second_one_is_reported():
    data = workbook([["Notes"]], [HEADER, ROWS[0]], [HEADER, ROWS[1]])
    table = tables.read_table(opened(data), lambda cells: cells == HEADER)
    assert list(table.rows) == [(2, ROWS[0])]
    assert ["was not read" in problem.cause for problem in table.problems] == [True]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize(
    "texts", [['"Look', "plain", "more"], ['"Look', "plain", 'it is 5"'], ['"', '"', '"Hi" I said']]
)
def test_a_stray_quote_swallows_no_rows(separator, column, texts):
    rows = [[text if i == column else "x" for i in range(4)] for text in texts]
    data = "\n".join(separator.join(row) for row in [HEADER, *rows])
    assert read(data) == (dict(enumerate(rows, 2)), {})


def test_stray_quotes_swallow_no_rows_whose_last_tabs_were_trimmed():
    rows, _ = read('said\timage\tid\tdid\n"Look\ta.jpg\t1\nit is 5"\tb.jpg\t2\tnod\n')
    assert [row[0] for row in rows.values()] == ['"Look', 'it is 5"']


def test_a_cell_that_looks_like_rows_stays_whole_in_a_tsv_that_is_clearly_quoted():
    rows = [["a\tb\tc\td\ne", "a.jpg", "1", ""], ['a "b"', "b.jpg", "2", ""]]
    assert read(delimited([HEADER, *rows], "\t")) == ({2: rows[0], 4: rows[1]}, {})


def test_an_unquoted_tsv_keeps_the_quotes_around_a_whole_cell():
    assert read('said\timage\tid\tdid\n"Hello"\ta.jpg\t1\twave\n')[0][2][0] == '"Hello"'


@pytest.mark.parametrize("text", ["Un café, s’il vous plaît", "it’s", "fiancée", "élève", "Größe", "“Hi” – £5"])
def test_windows_1252_is_not_taken_for_japanese(text):
    assert read(table_of(text).encode("cp1252")) == ({2: [text, "a.jpg", "1", ""]}, {})


@pytest.mark.parametrize("text", ["拍手", "見る", "なのに。", "カメラ", "①"])
def test_a_single_short_line_of_cp932_is_recognised(text):
    assert read(table_of(text).encode("cp932")) == ({2: [text, "a.jpg", "1", ""]}, {})


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет", "cp1251"), ("写真を撮る", "euc-jp"), ("看照片", "gbk"), ("사진 찍기", "euc-kr")]
)
def test_another_encoding_is_a_problem_and_not_nonsense(text, encoding):
    rows, problems = read(table_of(text, "plain").encode(encoding))
    assert list(rows) == [3]
    assert "UTF-8" in problems[2]


@pytest.mark.parametrize(
    ("encoding", "text", "bad"),
    [
        ("utf-8", "写真を撮る", "写真を撮る".encode()[:-1]),
        ("utf-8", "写真を撮る", "写真を撮る".encode("cp932")),
        ("utf-8", "café", b"caf\xe9"),
        ("utf-8", "plain", "写真を撮る".encode()[:-1]),
        ("utf-8", "plain", b"a\x00b"),
        ("utf-8", "plain", b"\xed\xa0\xbd"),
        ("cp932", "写真を撮る", "写真".encode()),
        ("cp1252", "café", "café".encode()),
        ("utf-16-le", "写真を撮る", b"\x3d\xd8"),
    ],
)
def test_a_damaged_line_is_the_only_one_lost(encoding, text, bad):
    rows, problems = read(table_of(text, "HERE", text).encode(encoding).replace("HERE".encode(encoding), bad))
    assert {line: row[0] for line, row in rows.items()} == {2: text, 4: text}
    assert list(problems) == [3]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (workbook([]), "empty"),
        (saved(), "an image"),
        (zipped({"a.txt": "a"}), "a zip archive"),
        (workbook([HEADER])[:-40], "damaged"),
        (zipped({"xl/workbook.xml": "<"}), "damaged"),
        (b'[{"said": 1}]', "JSON"),
        (b"\xd0\xcf\x11\xe0", r"\.xls"),
        (bytes(range(256)) * 4, "binary"),
    ],
    ids=range(10),
)
def test_a_file_of_another_kind_is_refused_by_name(data, cause):
    with pytest.raises(FormatError, match=cause):
        read(data)


def test_an_oversized_file_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(FormatError, match="larger"):
        read(table_of("a"))

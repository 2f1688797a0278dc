import csv
import re
import zipfile

import pytest

from formats import tables
from formats.errors import FormatError, Problem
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


def read(data, encoding=""):
    """The rows by line, and the causes of problems by line."""
    found = list(tables.read_table(opened(data), lambda cells: cells[:2] == HEADER[:2], encoding).rows)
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


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize(
    ("separator", "texts"),
    [
        (",", ['"Look', "plain", "more"]),
        (",", ['"Look', "plain", '"Hi" I said']),
        ("\t", ['"Look', "plain", "more"]),
        ("\t", ['"Look', "plain", 'it is 5"']),
        ("\t", ['"', '"', '"Hi" I said']),
    ],
)
def test_a_stray_quote_swallows_no_rows(separator, column, texts):
    rows = [[text if i == column else "x" for i in range(4)] for text in texts]
    data = "\n".join(separator.join(row) for row in [HEADER, *rows])
    found, problems = read(data)
    # In a TSV the quote is text. A CSV cannot do without quoting, so there its row is damaged.
    damaged = [line for line, text in enumerate(texts, 2) if separator == "," and text.startswith('"')]
    assert found == {line: row for line, row in enumerate(rows, 2) if line not in damaged}
    assert list(problems) == damaged and all("double quote" in cause for cause in problems.values())


def test_stray_quotes_in_different_columns_of_a_csv_swallow_no_rows():
    rows, problems = read('said,image,id,did\n"Look,a.jpg,1,nod\nHi,b.jpg,2,it is 5"\n')
    assert (rows, list(problems)) == ({3: ["Hi", "b.jpg", "2", 'it is 5"']}, [2])


@pytest.mark.parametrize("text", ["Well, yes, fine, ok\nsure", 'a, "",\nb, c, d, e\n, "" ,f', 'say, "hi" , twice'])
def test_a_valid_csv_cell_stays_whole_even_if_its_lines_look_like_rows(text):
    row = [text, "a.jpg", "1", "nod"]
    assert read(delimited([HEADER, row])) == ({2: row}, {})


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('"Hi, you" ,a.jpg,1,"nod" ', ["Hi, you", "a.jpg", "1", "nod"]),
        (' Hi ,a.jpg,1, "b, c"', [" Hi ", "a.jpg", "1", "b, c"]),
        (' "Hi \n you" ,a.jpg,1,say "c" ', ["Hi \n you", "a.jpg", "1", 'say "c" ']),
    ],
)
def test_spaces_around_a_quoted_csv_cell_are_dropped(line, row):
    assert read(f"said,image,id,did\n{line}\n") == ({2: row}, {})


@pytest.mark.parametrize("line", ['"Hi"\t"a.jpg"\t"1"\t"c"', '"Hi"\t"a.jpg"\t1\t"c"', '"a, b"\ta.jpg\t1\t"c"'])
def test_a_tsv_row_that_a_program_quoted_loses_its_quotes_under_a_bare_header(line):
    assert read(f"said\timage\tid\tdid\n{line}\n") == ({2: line.replace('"', "").split("\t")}, {})


def test_a_csv_that_ends_inside_a_quoted_cell_names_that_line():
    rows, problems = read(delimited([HEADER, ROWS[0], ["a", "b.jpg", "2", "Well, no"]])[:-6])
    assert (rows, list(problems)) == ({2: ROWS[0]}, [3])


def test_stray_quotes_swallow_no_rows_whose_last_tabs_were_trimmed():
    rows, _ = read('said\timage\tid\tdid\n"Look\ta.jpg\t1\nit is 5"\tb.jpg\t2\tnod\n')
    assert [row[0] for row in rows.values()] == ['"Look', 'it is 5"']


def test_a_cell_that_looks_like_rows_stays_whole_in_a_tsv_whose_header_is_quoted():
    rows = [["a\tb\tc\ne", "a.jpg", "1", ""], ['a "b"', "b.jpg", "2", ""]]
    assert read(delimited([HEADER, *rows], "\t", quoting=csv.QUOTE_ALL)) == ({2: rows[0], 4: rows[1]}, {})


@pytest.mark.parametrize(
    "row",
    [['"Hello"', "a.jpg", "1", "Well, wave"], ['"Hi', "a.jpg", "1", 'bye"'], ['"A, B"', "a.jpg", "1", 'say "C"']],
)
def test_an_unquoted_tsv_keeps_the_quotes_that_no_spreadsheet_would_add(row):
    assert read("\n".join(map("\t".join, [HEADER, row]))) == ({2: row}, {})


def test_a_tsv_from_excel_loses_the_quotes_around_a_comma():
    assert read('said\timage\tid\tdid\n"Hi, you"\ta.jpg\t1\t\n')[0] == {2: ["Hi, you", "a.jpg", "1", ""]}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_row_past_the_limit_is_the_only_one_lost(end, quote):
    rows, problems = read(table_of("HERE", "next").replace("\r\n", end).replace("HERE", quote + "a" * 250_000 + quote))
    assert (list(rows), problems) == ([3], {2: "The row is longer than 100,000 characters."})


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

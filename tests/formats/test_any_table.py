"""Reading any table: finding its header, guessing and checking its columns, and reading its rows."""

import io
import json

import openpyxl
import pytest

from formats.any_table import first_rows, match_columns, open_table, parse_columns, table_rows
from formats.errors import FormatError, Problem

HEADER = ["qa_id", "Photo", "question", "room"]
RECORDS = [["00011", "a.jpg", "Qu’est-ce, là ?", "café"], ["12.0", "b.jpg", "NA", "007"]]
OBJECTS = [dict(zip(HEADER, record, strict=True)) for record in RECORDS]


def read(data, **columns):
    table = open_table(io.BytesIO(data), wanted=[*columns.values()])
    return list(table_rows(table, match_columns(table.header, columns or None)))


def joined(separator, *above):
    return "\r\n".join([*above, *(separator.join(row) for row in [HEADER, *RECORDS])])


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["Our questions"], HEADER, [11, *RECORDS[0][1:]], RECORDS[1]]:
        book.active.append(row)
    book.active["A3"].number_format = "00000"
    book.save(file)
    return file.getvalue()


SAVED = {
    "tsv": joined("\t").encode(),
    "semicolons under a title": joined(";", "Questions, March", "").encode("utf-8-sig"),
    "xlsx": workbook(),
    "json": json.dumps(OBJECTS, indent=1).encode(),
    "json on one line": json.dumps(OBJECTS).encode(),
    "json in utf-16": json.dumps(OBJECTS).encode("utf-16"),
    "json in a wrapper": json.dumps({"info": {"year": 2020}, "questions": OBJECTS}).encode(),
    "json by column": json.dumps({name: dict(enumerate(row[name] for row in OBJECTS)) for name in HEADER}).encode(),
    "json lines": "\n".join(map(json.dumps, OBJECTS)).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_kind_of_file_gives_the_same_rows(saved):
    rows = read(SAVED[saved])
    assert [[one.source_id, one.image, one.utterance, json.loads(one.metadata)["room"]] for one in rows] == RECORDS
    assert rows[0].line < rows[1].line
    shown = first_rows(io.BytesIO(SAVED[saved]))
    assert (shown["header"], shown["first_rows"]) == (HEADER, RECORDS)
    assert shown["columns"] == {"id": "qa_id", "image": "Photo", "utterance": "question"}


def test_a_header_of_unknown_names_is_found_below_a_title_and_above_rows_that_look_like_one():
    shown = first_rows(io.BytesIO(b"Our data\nBild,Frage,Antwort\nx.jpg,text,photo\ny.jpg,Was?,Das\n"))
    assert (shown["header"], shown["columns"]) == (["Bild", "Frage", "Antwort"], {})


def test_one_column_of_utterances_is_enough():
    rows = read(b'utterance\nWell, hello\n"Yes, please"\nNo\n')
    assert [row.utterance for row in rows] == ["Well, hello", "Yes, please", "No"]
    assert read(b"Satz\nJa, bitte\nNein, danke\n", utterance="Satz")[0].utterance == "Ja, bitte"


def test_splits_are_read_as_people_write_them():
    words = ["Train", " dev", "val", "VALID", "val2014", "test set", ""]
    rows = read("\n".join(["text,split", *(f"Hi,{word}" for word in words)]).encode())
    assert [row.split for row in rows] == ["train", *["validation"] * 4, "test", ""]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.jpg,,Yes,,,,,", "has a response, but its utterance is empty"),
        (",,,,,,,train", "neither an image nor an utterance"),
        ("a.jpg,,,0.5,,,,", "eye y is empty"),
        ("a.jpg,,,,,0.5,0.5,", "gaze point, but no eye point"),
        (",Hi,,0.5,0.5,,,", "points, but no image"),
        ("a.jpg,Hi,,,,,,holdout", 'The split is "holdout"'),
        ("a.jpg,Hi", "only 2 of 8 cells"),
    ],
)
def test_a_bad_row_is_a_problem_with_its_line(line, cause):
    (problem,) = read(f"image,utterance,verbal,eye_x,eye_y,gaze_x,gaze_y,split\n{line}\n".encode())
    assert isinstance(problem, Problem) and problem.line == 2 and cause in problem.cause


def test_json_values_keep_their_types_as_metadata():
    lines = (
        b'{"id": 7, "text": "Hi", "level": 2, "tags": ["a"], "gap": NaN}\n{"text": ["a", "b"]}\n3\n{"text": "\\u0000"}'
    )
    row, *problems = read(lines)
    assert (row.source_id, json.loads(row.metadata)) == ("7", {"level": 2, "tags": ["a"], "gap": None})
    assert [problem.line for problem in problems] == [2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ("[]", "JSON object"),
        ('{"picture": "a"}', '"picture"'),
        ('{"utterance": 3}', "For utterance"),
        ('{"id": "a"}', "image, for utterance"),
        ('{"image": "a", "verbal": "b"}', "verbal also needs one for utterance"),
        ('{"image": "a", "eye_x": "b"}', "eye_y"),
        ('{"utterance": "a", "verbal": "a"}', "both utterance and verbal"),
    ],
)
def test_a_mapping_that_no_file_could_fit_is_refused_by_name(columns, named):
    with pytest.raises(FormatError, match=named):
        parse_columns(columns)


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(FormatError, match='named "note"'):
        read(b"utterance,note,note\nHi,a,b\n")

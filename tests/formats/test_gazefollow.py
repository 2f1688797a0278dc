import pytest

from formats.errors import FormatError
from formats.gazefollow import Person, read_gazefollow
from tests.formats.files import delimited, opened, workbook
from tests.support.samples import sample

HEADER = "image,eye_x,eye_y,gaze_x,gaze_y\n"


def row(columns=12, image="a/1.jpg", id="007", eye=(0.25, 0.5), gaze=(0.75, 0.125), inout=1):
    head = {12: [], 16: [10, 20, 30, 40], 17: [10, 20, 30, 40, inout]}[columns]
    return [image, id, -0.1, 0.2, 0.5, 1.2, *eye, *gaze, *head, "album", "one.jpg"]


def read(data):
    return read_gazefollow(opened(delimited(data) if isinstance(data, list) else data))


@pytest.mark.parametrize("columns", [12, 16, 17])
@pytest.mark.parametrize(
    "save",
    [
        delimited,
        workbook,
        lambda rows: delimited([[*cells, ""] for cells in rows]),
        lambda rows: delimited([[str(c).replace("0.", "0,") for c in cells] for cells in rows], ";").encode("utf-16"),
    ],
)
def test_the_published_layouts_give_the_same_person(columns, save):
    found = read(save([["Gaze, March"], row(columns, image=" a\\1.jpg ")]))
    assert found.people == [Person("a/1.jpg", (0.25, 0.5), (0.75, 0.125), ("007",), 2)]
    assert (found.problems, found.rows) == ([], 1)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.jpg,.25,.5,.75,1",
        "gazeY;Eye X;notes;image_path;EYE-Y;gaze.x\n1;0,25;hello;a.jpg;0,5;0,75",
        'image,eye,gaze\na.jpg,"0.25, 0.5","[0.75,1]"',
        "file name\teye (x, y)\tgaze\na.jpg\t0,25; 0,5\t(0.75 1)",
        '"image\npath",eye_x,eye_y,gaze_x,gaze_y\na.jpg,０．２５,5e-1,.75,1',
    ],
)
def test_a_header_may_name_the_columns_in_any_usual_way(text):
    assert [(p.image, p.eye, p.gaze, p.ids) for p in read(text).people] == [("a.jpg", (0.25, 0.5), (0.75, 1), ())]


def test_annotators_of_one_person_are_averaged():
    found = read([row(id="1", gaze=(0, 1)), row(id="2", eye=(0.9, 0.9)), row(id="3.0", gaze=(0.5, 0.5))])
    assert [(p.gaze, p.ids, p.line) for p in found.people] == [
        ((0.25, 0.75), ("1", "3"), 1),
        ((0.75, 0.125), ("2",), 2),
    ]
    assert found.rows == 3


def test_a_person_who_looks_out_of_the_frame_has_no_gaze():
    outside = row(17, inout=0, gaze=(-1, -1))
    assert read([outside]).people[0].gaze is None
    assert read([outside, row(17)]).people[0].gaze == (0.75, 0.125)


def test_train_and_test_files_may_be_joined():
    found = read([row(17), row(16, image="b.jpg"), row(12, image="c.jpg")])
    assert (len(found.people), found.problems) == (3, [])


def test_a_line_break_in_the_first_row_does_not_cost_it():
    found = read([[*row()[:10], "my\nalbum", "one.jpg"], row(image="b.jpg")])
    assert ([person.line for person in found.people], found.problems) == ([1, 3], [])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(17, inout=-1), "invalid"),
        (row(17, inout=7), "Give 1"),
        (row(eye=(320, 240)), "pixels. Divide"),
        (row(gaze=("NaN", 0.5)), "not a number"),
        (row(gaze=(-1, -1)), "set inout to 0"),
        (row(eye=("", 0.5)), "eye x is empty"),
        (row(image=""), "path is empty"),
        (row(image="a\x00.jpg"), "NUL"),
        (row()[:5], "5 cells"),
        (["a", *row()], "13 cells"),
    ],
)
@pytest.mark.parametrize("line", [1, 2])
def test_a_bad_row_is_reported_and_the_rest_kept(bad, cause, line):
    rows = [row(image="b.jpg"), row(image="c.jpg")]
    rows.insert(line - 1, bad)
    found = read(rows)
    assert [person.image for person in found.people] == ["b.jpg", "c.jpg"]
    assert [(problem.line, cause in problem.cause) for problem in found.problems] == [(line, True)]
    assert found.rows == 3


def test_a_17_column_row_that_lost_a_cell_is_not_read_as_16_columns():
    short = row(17)
    del short[5]
    assert [problem.line for problem in read([row(17), short]).problems] == [2]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("utterance\timage_path\tgf_id\nHello\ta.jpg\t1\n", "format vfd"),
        ("image,eye_x,eye_y,gaze_x\na.jpg,0,0,0\n", "no column for gaze_y"),
        ("image,eye_x,eye_x,eye_y,gaze\n", "Two columns"),
        ([list("abcdefghijkl"), row()], "not a table of gaze"),
        ("Dear all,\nthe files are attached.\n", "not a table of gaze"),
        (HEADER, "no rows"),
        (HEADER + "a.jpg,320,240,10,10\n", "Line 2: .*pixels"),
    ],
)
def test_a_file_without_a_usable_row_is_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("name", "rows", "people"),
    [
        ("gazefollow/annotations_17_columns.txt", 4499, 4499),
        ("gazefollow/photos/test_annotations.txt", 35, 4),
        ("vfd/train_annotations.txt", 1146, 1146),
    ],
)
def test_real_files_are_read_whole(name, rows, people):
    found = read(sample(name).read_bytes())
    assert (found.rows, len(found.people), found.problems) == (rows, people, [])

import pytest

from formats.errors import FormatError
from formats.vfd import VfdRow, read_vfd
from tests.formats.files import opened
from tests.support.samples import sample

HEADER = "utterance\timage_path\tgf_id\tverbal_response\tnon_verbal_response\n"
LINE = "Is it ripe?\ta/1.jpg\t007\tNA\tsqueeze it\n"
ROW = VfdRow("Is it ripe?", "a/1.jpg", "007", "NA", "squeeze it", 2)


def read(data):
    return read_vfd(opened(data))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + LINE,
        HEADER.replace("gf_id", "gfid") + LINE,
        "Non-verbal;Notes;GF ID;Verbal response;Image;Utterance\nsqueeze it;;007;NA;a\\1.jpg;Is it ripe?",
        (HEADER + LINE).replace("\t", ", "),
    ],
)
def test_columns_are_found_by_name(text):
    assert read(text).rows == [ROW]


def test_equal_rows_all_count_even_across_joined_files():
    found = read(HEADER + LINE + LINE + "\ufeff" + HEADER + LINE)
    assert ([row.line for row in found.rows], found.problems) == ([2, 3, 5], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_quoted_line_breaks_keep_the_lines_numbered_throughout_a_long_file(encoding):
    rows = "".join(f'"発話 {n}\r\nつづき"\tp/{n}.jpg\t{n}\tはい、{n}\t\r\n' for n in range(600))
    found = read(f"{HEADER}{rows}short\r\n".encode(encoding))
    assert [row.utterance for row in found.rows] == [f"発話 {n}\r\nつづき" for n in range(600)]
    assert [problem.line for problem in found.problems] == [1202]


def test_only_an_empty_response_is_absent():
    found = read(HEADER + "Hi\ta.jpg\t\t\t\nHi\ta.jpg\t1\nHi\t\t1.0\tx\tnull\n")
    assert [row[1:5] for row in found.rows] == [
        ("a.jpg", "", None, None),
        ("a.jpg", "1", None, None),
        ("", "1", "x", "null"),
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (" \ta.jpg\t1\tyes\t\n", "utterance is empty"),
        ("half a row\n", "only 1 of 5"),
        ("a\t" + LINE, "6 cells"),
        ("a" * 2001 + "\ta.jpg\t1\n", "utterance is longer than 2,000"),
        ("Hi\ta.jpg\t1\t" + "a" * 2001 + "\n", "verbal response is longer than 2,000"),
        ("Hi\ta.jpg\t1\t\t" + "a" * 2001 + "\n", "non-verbal response is longer than 2,000"),
        ("Hi\t" + "a" * 501 + "\t1\n", "path is longer than 500"),
        ("Hi\ta.jpg\t" + "1" * 201 + "\n", "id is longer than 200"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_row_is_reported_and_the_rest_kept(bad, cause):
    found = read(HEADER + LINE + bad + LINE)
    assert [row.line for row in found.rows] == [2, 4]
    assert [(problem.line, cause in problem.cause) for problem in found.problems] == [(3, True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("utterance,image_path,verbal_response,label\nHi,a.jpg,Bye,0\n", "selection"),
        ("utterance,image_path,ground_truth,negative_1\nHi,a.jpg,Hello,Bye\n", "selection"),
        ("utterance,image_path,response\nHi,a.jpg,Hello\n", '"response" is neither'),
        ("image_path,verbal_response\na.jpg,Hello\n", "no utterance column"),
        ("a.jpg,1,0,0,1,1,0.1,0.2,0.3,0.4,album,a.jpg\n", "format gazefollow"),
        (LINE, "no header"),
        (HEADER, "no rows"),
    ],
)
def test_a_table_of_another_kind_is_refused_with_the_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "cp932"])
def test_the_real_file_is_read_whole(encoding):
    data = sample("vfd/vfd.tsv").read_text("utf-8").encode(encoding, "replace")
    found = read(data)
    expected = [line.split("\t") for line in data.decode(encoding).splitlines()[1:]]
    assert [[row.utterance, row.image, row.gf_id, "", row.non_verbal] for row in found.rows] == expected
    assert (len(found.rows), found.problems) == (3000, [])


@pytest.mark.parametrize("name", ["train", "val", "test_with_negative"])
def test_the_real_selection_files_are_refused(name):
    with pytest.raises(FormatError, match="selection"):
        read(sample(f"vfd/selection/non_verbal_{name}.csv").read_bytes())

import io

import pytest

from formats.errors import FormatError
from formats.marketplace_files import LinkTemplate, read_results, read_template, write_link_file

CODES = ["DXAAAA222222", "DXBBBB333333"]
QUESTIONS = {"T1Q00001": "T1Q00001", "T1Q00002": "T1Q00002", "dxe_" + "1" * 48: "T1Q00001"}


def template(text, encoding="utf-8"):
    return read_template(io.BytesIO(text.encode(encoding)))


def results(text, encoding="utf-8", codes=CODES):
    found, problems = read_results(io.BytesIO(text.encode(encoding)), codes, QUESTIONS)
    assert problems == []
    return [(one.code, one.question_id) for one in found]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16"])
@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_a_template_reads_the_same_however_it_was_saved(encoding, separator):
    text = "テンプレート\r\n\r\n設問ID|リンクを開く|F02:ボタン|コード\r\n|ひらいてください|｛Link｝|\r\n\r\n"
    assert template(text.replace("|", separator), encoding) == LinkTemplate(
        ["設問ID", "リンクを開く", "F02:ボタン", "コード"], ["{id}", "ひらいてください", "{link}", ""]
    )


def test_a_placeholder_stands_in_for_names_that_say_nothing():
    assert template("a,b\nGo to {link} now,{id}\n") == LinkTemplate(["a", "b"], ["Go to {link} now", "{id}"])
    assert template("URL\n") == LinkTemplate(["URL"], ["{link}"])
    assert template("a\n{link}\n") == LinkTemplate(["a"], ["{link}"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "No column is named"),
        ("id,note\n", "No column is named for a link"),
        ("id,url,image url\n", "Several columns"),
        ("x,{link}\n", "no header"),
        ("id,url\n1,\n2,\n", "Line 3 is a second row"),
        ("id,url\n1,,x\n", "3 cells"),
    ],
)
def test_a_doubtful_template_is_refused_with_its_cause(text, cause):
    with pytest.raises(FormatError, match=cause):
        template(text)


def test_a_tsv_refuses_what_a_csv_quotes():
    form, rows = LinkTemplate(["url", "note"], ["{link}", 'Say "hi"😀']), [{"{link}": "L"}]
    assert write_link_file(form, rows, "csv", "utf-8", '"<').decode() == 'url,note\r\nL,"Say ""hi""😀"\r\n'
    with pytest.raises(FormatError, match='“note” holds the character "'):
        write_link_file(form, rows, "tsv", "utf-8", '"<')
    with pytest.raises(FormatError, match="😀, which Shift_JIS lacks"):
        write_link_file(form, rows, "csv", "shift_jis")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16"])
@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_results_read_the_same_however_they_were_saved(encoding, separator):
    text = (
        'タスクの結果||\r\n\r\nこたえ|設問|感想\r\n"わかり\r\nません"||\r\n　ｄｘａａａａ ２２２２２２|T1Q00001|\r\n'
        "||\r\nコードは DXBBBB333333 です|T1Q00002|ありがとう\r\n"
    )
    assert results(text.replace("|", separator), encoding) == [
        (None, None),
        (CODES[0], "T1Q00001"),
        (CODES[1], "T1Q00002"),
    ]


def test_results_need_no_header_and_may_have_one_column():
    assert results("DXAAAA222222\nnone\n") == results("code\nDXAAAA222222\nnone\n") == [(CODES[0], None), (None, None)]
    assert results(f"x,https://lab.invalid/m/link/dxe_{'1' * 48}/,oops\n") == [(None, "T1Q00001")]


def test_a_fixed_code_in_the_requesters_own_column_is_not_the_workers_answer():
    text = "設問ID,チェック設問の解答,回答\nT1Q00001,1234,1234\nT1Q00002,1234,4321\n"
    assert results(text, codes=["1234"]) == [("1234", "T1Q00001"), (None, "T1Q00002")]

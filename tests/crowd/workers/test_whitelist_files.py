import csv
import io

import openpyxl
import pytest

NAMES = ["髙橋①さん", "=1+1", "007", 'Tab\t, "quote"']


@pytest.fixture
def cast(lab):
    return [lab.api.post("workers/", {"name": name})["id"] for name in NAMES]


def upload(lab, whitelist, content, expect=200, **fields):
    content = content.encode() if isinstance(content, str) else content
    reply = lab.api.request(
        "POST", f"whitelists/{whitelist}/import/", data=fields, files={"file": ("list.csv", content)}
    )
    assert reply.status_code == expect, reply.text
    return reply.json()


def members(lab, whitelist):
    return [one["id"] for one in lab.api.get(f"workers/?whitelist={whitelist}")["results"]]


def as_workbook(text):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([int(row[0]) if row[0].isdecimal() else row[0], *row[1:]])
    book.save(saved)
    return saved.getvalue()


def test_an_exported_list_imports_whole_however_it_was_saved_again(lab, cast):
    whitelist = lab.whitelist()
    lab.api.post(f"whitelists/{whitelist}/members/", {"workers": cast, "reason": "+ good pilot"})
    exported = lab.api.request("GET", f"whitelists/{whitelist}/export/").content
    text = exported.decode("utf-8-sig")
    assert exported.startswith(b"\xef\xbb\xbf") and ",'=1+1," in text and ",owner,'+ good pilot" in text
    for content in (exported, text.encode("cp932"), text.encode("utf-16"), f"Our list\n\n{text}", as_workbook(text)):
        copy = lab.whitelist()
        imported = upload(lab, copy, content)
        assert (imported["added"], imported["already_listed"], imported["problems"]) == (4, 0, [])
        assert members(lab, copy) == cast
    assert upload(lab, copy, exported)["already_listed"] == 4
    assert {one["reason"] for one in lab.api.get(f"whitelists/{copy}/history/")["results"]} == {
        "Imported: + good pilot"
    }


def test_bad_rows_are_named_and_the_rest_are_added(lab, cast):
    whitelist = lab.whitelist()
    twins = [lab.api.post("workers/", {"name": "Twin"})["id"] for _ in range(2)]
    rows = ["Worker ID;Name", ";００７", f"{cast[0]};Someone else", "999999;", ";Nobody", ";twin", f"{twins[1]}.0;Twin"]
    result = upload(lab, whitelist, "\n".join(rows))
    assert members(lab, whitelist) == [cast[2], twins[1]]
    causes = {problem["line"]: problem["cause"] for problem in result["problems"]}
    expected = {3: "another server", 4: "No worker has the id", 5: "Invite them first", 6: "2 workers are named"}
    assert causes.keys() == expected.keys() and all(part in causes[line] for line, part in expected.items())


def test_a_bare_list_needs_its_column_named(lab, cast):
    whitelist = lab.whitelist()
    assert "bare list" in upload(lab, whitelist, "007\n髙橋①さん\n", 400)["file"][0]
    assert upload(lab, whitelist, "007\n髙橋①さん\n", only_column="name")["added"] == 2


def test_the_history_keeps_removals_and_cannot_be_imported_by_mistake(lab, cast):
    path = f"whitelists/{(whitelist := lab.whitelist())}/"
    lab.api.post(f"{path}members/", {"workers": cast[:2]})
    lab.api.post(f"{path}members/remove/", {"workers": cast[1:], "reason": "Copied others"})
    history = lab.api.get(f"{path}history/")["results"]
    assert [(one["worker"], one["added"], one["reason"]) for one in history] == [
        (cast[1], False, "Copied others"),
        (cast[1], True, ""),
        (cast[0], True, ""),
    ]
    exported = lab.api.request("GET", f"{path}history/export/").content
    assert b"removed" in exported and "file" in upload(lab, whitelist, exported, 400)
    assert members(lab, whitelist) == cast[:1]

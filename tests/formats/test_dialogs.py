import json

import pytest

from formats.dialogs import DialogLines
from formats.errors import FormatError, Problem
from formats.frame_boxes import read_boxes
from testkit.dialogs import dialog, lines

SMALLEST = {"id": 7, "turns": [{"speaker": "User", "text": "Café “ouvert”?", "act": None, "key_frame": None}]}
TWO = [SMALLEST, {**SMALLEST, "id": "b"}]


def read(data):
    found = list(DialogLines(data))
    return [one[1] for one in found if isinstance(one, tuple)], [one for one in found if isinstance(one, Problem)]


def with_turn(**fields):
    return {"id": "x", "turns": [{"speaker": "user", "text": "Hello", **fields}]}


def test_what_a_dialog_leaves_out_is_filled_in():
    turn = {"speaker": "user", "text": "Café “ouvert”?", "act": None, "slots": {}, "request_slots": [], "objects": []}
    whole = {"id": "7", "domain": None, "flow": "7", "turns": [{**turn, "phase": "static", "frames": [0, 0]}]}
    assert read(lines(SMALLEST)) == ([whole], [])


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + lines(*TWO).replace(b"\n", b"\r\n\r\n"),
        lines(*TWO).decode().encode("utf-16"),
        json.dumps(TWO).encode(),
        lines(*TWO).replace(b'"act"', b'"phase": "Static ", "frames": [0.0, 0.0], "act"'),
        json.dumps(TWO, indent=2).encode(),
        "\n".join(json.dumps(one, indent=2) for one in TWO).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert read(saved) == read(lines(*TWO))


def test_a_file_is_read_in_the_encoding_that_is_named():
    assert list(DialogLines(lines(*TWO).decode().encode("cp1252"), "cp1252")) == list(DialogLines(lines(*TWO)))


def test_a_dialog_past_a_limit_is_the_only_one_lost():
    long_label, long_line = (
        {**SMALLEST, "id": size, "products": {"1": {"type": "a" * size}}} for size in (10_001, 5_000_000)
    )
    dialogs, problems = read(lines(long_label, long_line, SMALLEST))
    assert [dialog["id"] for dialog in dialogs] == ["7"]
    assert "longer than 10,000 characters" in problems[0].cause and "longer than 4,000,000" in problems[1].cause


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([1], "Dialog on line 2: It should be an object"),
        ({"turns": []}, "Dialog on line 2: Its id should be"),
        (SMALLEST, "Dialog 7: An earlier dialog has the same id"),
        ({"id": "x", "turns": []}, "Dialog x: It has 0 turns"),
        (with_turn(speaker="clerk"), 'Dialog x: turns[0].speaker: "clerk" is not one of'),
        (with_turn(text=" "), "Dialog x: turns[0]: it has no text"),
        (with_turn(text="a\0"), "cannot be stored"),
        (with_turn(frames=[5, 2]), "its frames should be [first, last]"),
        (with_turn(mentions=[{"object": 1.0, "span": [0, 1], "kind": "stock"}]), "without a decimal point"),
        (with_turn(facts=[{"name": "price", "value": "5", "span": [0, 1]}]), "should be a number"),
        (with_turn(facts=[{"name": "color", "value": "red", "span": [0, 9]}]), "does not lie within its text"),
        ({**with_turn(), "media": {"video": "a.mp4"}}, "each turn needs its frames"),
        (dialog(media={"video": "a.mp4", "stills": ["a.png"]}), "both a video and stills"),
    ],
)
def test_a_bad_dialog_is_named_and_the_rest_are_read(bad, cause):
    dialogs, (problem,) = read(lines(SMALLEST, bad, TWO[1]))
    assert ([one["id"] for one in dialogs], problem.line) == (["7", "b"], 2)
    assert cause in problem.cause


def test_a_line_that_is_cut_short_costs_only_itself():
    dialogs, (problem,) = read(lines(*TWO)[:-30])
    assert (len(dialogs), problem.line, "cut short" in problem.cause) == (1, 2, True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"PK\x03\x04", "zip"),
        (b'{"dialogue_data": []}', "format simmc"),
        (json.dumps(TWO).encode()[:-1], "cut short"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        DialogLines(data)


def test_boxes_follow_their_frames_into_a_stretched_video():
    boxes = read_boxes(
        lines({"frame": 3, "boxes": {"2": [5, 6, 7, 8]}}, {"frames": [0, 1], "boxes": {"01": [1, 2, 3, 4]}}), (9, 9)
    )
    again = read_boxes(boxes.retimed([0, 0, 1, 2, 3, 3]).as_lines())
    assert [(found := again.at(frame)) and list(found.boxes) for frame in range(7)] == [["1"]] * 3 + [
        None,
        ["2"],
        ["2"],
        None,
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"frame": 0, "boxes": {}}], '"size" should be'),
        ([{"size": [9, 9], "boxes": {}}], 'needs a "frame"'),
        ([{"frame": 0, "size": [9, 9], "boxes": {"1": [1, 2, -3, 4]}}], "Line 1: The box of object 1"),
        ([{"frame": 0, "size": [9, 9], "boxes": {}}] * 2, "Frame 0 has two lines"),
    ],
)
def test_bad_boxes_are_refused_with_the_cause(rows, cause):
    with pytest.raises(FormatError, match=cause):
        read_boxes(lines(*rows))

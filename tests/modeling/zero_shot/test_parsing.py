"""Replies as models write them."""

import pytest

from modeling.learn.dialogs.state_metrics import State
from modeling.learn.zero_shot.parsing import parse_choice, parse_response, parse_state

SHOWN = ["a lamp", "wave", "3", "A chair", "写真を撮る", "nod", "bow", "clap", "I think so", "smile"]


@pytest.mark.parametrize(
    "reply",
    [
        *("B", " b\n", "B.", "(B)", "**B**", "Ｂ", " Answer: B", "The answer is B.", "B. wave", "B) Wave.", "Wave."),
        *("Answer: wave", "A wave is polite.\nAnswer: B", "<think>A. no</think>\nB", "B\n\nI chose it to greet them."),
        *("The best reply is B. It greets them.", "B (wave)", "B - wave", "Option B: wave", "Answer: B wave"),
    ],
)
def test_a_choice_is_read_from_its_letter_or_its_text(reply):
    assert parse_choice(reply, SHOWN) == "wave"


@pytest.mark.parametrize(
    "reply",
    [
        *("", "K", "2", "A or B", "A, B", "A. a lamp\nB. wave", "A. wave", "I cannot tell", "I'm sorry", "A table"),
        *("<think>Answer: B", "The answer is a wave or a nod", "E.g. none", "Answer: A or B", "(A) or (B)"),
    ],
)
def test_a_reply_that_names_no_candidate_or_several_is_no_choice(reply):
    assert parse_choice(reply, SHOWN) is None


@pytest.mark.parametrize("text", ["A chair", "I think so", "3", "写真を撮る"])
def test_a_candidates_text_is_not_taken_for_a_letter(text):
    assert parse_choice(f"{text}。", SHOWN) == text


def test_a_response_loses_only_its_wrapping():
    replies = ['<think>Hm.</think> "Nice\nview!"', "「いいね」", '"Yes" or "no"', " \n", '""']
    assert list(map(parse_response, replies)) == ["Nice view!", "いいね", '"Yes" or "no"', None, None]


def test_a_state_is_the_first_json_object():
    reply = 'Sure:\n```json\n{"act": "ASK:GET", "request_slots": ["price"], "objects": [4, "7", 4]}\n```'
    assert parse_state(reply) == State("ASK:GET", {}, ["price"], [4, 7])
    broken = ["no", '{"act": "A"', '{"act": 3}', '{"act": "A", "objects": ["hat"]}', '{"act": "A", "slots": [1]}']
    broken += ['{"act": "A", "slots": {"size": NaN}}', '{"act": "\\ud800"}', '{"act":' * 5000]
    assert set(map(parse_state, broken)) == {None}

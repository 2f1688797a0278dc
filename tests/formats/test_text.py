import pytest

from formats.text import comparison_key, is_no_response, normalise


def test_normalising_folds_width_case_and_spaces():
    assert normalise("  Ｈｅｌｌｏ\u3000\n WOR\u200bLD ｶﾞ ") == "hello world ガ"


@pytest.mark.parametrize(
    ("one", "other"),
    [("Nice dog!", "ｎｉｃｅ  DOG"), ("写真を撮る。", "写真 を 撮る"), ("いいね～", "いいね！？"), ("Well…", "well")],
)
def test_lines_that_differ_in_width_case_or_final_punctuation_are_the_same(one, other):
    assert comparison_key(one) == comparison_key(other)


@pytest.mark.parametrize(("one", "other"), [("a nice dog", "an ice dog"), ("?", "!"), ("カレー", "カレ")])
def test_different_lines_stay_different(one, other):
    assert comparison_key(one) != comparison_key(other)


@pytest.mark.parametrize(
    "text", [None, "", " ", *"xXｘＸ×✕✖ⅹ罰", "✖\ufe0f", "バツ", "ばつ", "なし", "特になし。", "何もしない", "「x」"]
)
def test_a_cross_or_its_look_alike_means_no_response(text):
    assert is_no_response(text)


@pytest.mark.parametrize("text", ["box", "x-ray", "はなし", "罰ゲーム", "NA", "?"])
def test_a_field_that_only_contains_such_a_word_is_a_response(text):
    assert not is_no_response(text)

from concurrent.futures import ThreadPoolExecutor

import pytest

from crowd.filters.defaults import default_rules
from crowd.filters.re2_patterns import PatternSet
from crowd.filters.rules import Matcher, Rule, parse_rules
from testkit.junk import generate_junk


@pytest.mark.parametrize(
    ("kind", "value", "hit", "kept"),
    [
        ("exact", "x", " Ｘ。", "box"),
        ("exact", "特になし", "特に なし！", "特になしです"),
        ("contains", "Ａ.Ｂ", "see a.b now", "see a-b now"),
        ("contains", "free money", "FREE\n mo\u200bney!", "free of money"),
        ("pattern", r"^BUY\b", "ｂｕｙ now", "buyer"),
        ("pattern", r"^\S+$", "one", "two words"),
        ("pattern", "ｗ{3}", "すごいwww", "すごいw"),
        ("pattern", "（笑）", "いいね(笑)", "笑う"),
        ("pattern", "何？$", "何？", "何"),
        ("pattern", "^[Ａ-Ｚ]+$", "ＡＢｃ", "ab1"),
        ("pattern", "^[^０-９]+$", "abc", "１"),
        ("pattern", "^[＾－］]+$", "^-]", "a"),
        ("pattern", "^[！-]+$", "!-", "#"),
        ("pattern", "^[ｦ-ﾟ]+$", "ｱｲｳ", "あいう"),
        ("pattern", "^[、-\uffee]+$", "あ", "abc"),
        ("pattern", "ｶﾞﾑ", "ガム", "カム"),
        ("pattern", "^…+$", "……", "...."),
        ("pattern", r"\Q（a+）\E", "(a+)", "aa"),
        ("pattern", "a　b", "a  b", "ab"),
        ("pattern", "straße", "Straße", "strase"),
    ],
)
def test_rules_see_normalised_text(kind, value, hit, kept):
    matcher = Matcher(parse_rules([{"name": "Rule", "type": kind, "value": value}]))
    assert matcher.hits("text", hit) == ["Rule"]
    assert matcher.hits("text", kept) == []


def test_length_counts_normalised_characters_and_keeps_both_ends():
    matcher = Matcher([Rule("Length", "length", min_length=2, max_length=3)])
    texts = ["", " ｶﾞ ", "見る", "a   b", "abcd"]
    assert [bool(matcher.hits("text", text)) for text in texts] == [True, True, False, False, True]


def test_every_rule_that_hits_its_field_is_named_once_in_order():
    matcher = Matcher(
        [
            Rule("Short", "length", min_length=5),
            Rule("Spoken", "exact", ("ab", "AB"), fields=("verbal",)),
            Rule("Letters", "contains", ("a", "b")),
        ]
    )
    assert matcher.hits("verbal", "ab") == ["Short", "Spoken", "Letters"]
    assert matcher.hits("text", "ab") == ["Short", "Letters"]


def test_no_rules_hit_nothing():
    assert Matcher([]).hits("text", "x") == []


def test_broken_unicode_is_still_searched():
    assert Matcher([Rule("Spam", "contains", ("spam",))]).hits("text", "\ud800 spam") == ["Spam"]


def test_patterns_too_big_for_one_pass_are_searched_one_by_one(capfd):
    patterns = PatternSet([r"\pL{20}", "b", "z"], max_mem=1000)
    assert patterns._together is None
    assert patterns.search("ab" * 10) == [0, 1]
    assert capfd.readouterr().err == ""


def test_a_pass_that_runs_out_of_memory_is_not_taken_for_a_clean_text(monkeypatch):
    patterns = PatternSet(["a", "z"])
    monkeypatch.setattr("re2.Set.Match", lambda self, text: None)
    assert patterns.search("abc") == [0]


def test_threads_sharing_a_matcher_agree_with_one_thread():
    texts = [text for junk in generate_junk(3, 50).values() for text in junk]
    shared, alone = Matcher(default_rules("ja")), Matcher(default_rules("ja"))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: shared.hits("text", text), texts))
    assert found == [alone.hits("text", text) for text in texts]


def test_unless_spares_a_text_from_its_own_rule_only_and_tells_case_apart():
    matcher = Matcher(
        [Rule("Spared", "contains", ("dv",), unless=("DV", "（笑）")), Rule("Strict", "contains", ("dv",))]
    )
    assert [matcher.hits("text", text) for text in ("DV", "ＤＶ", "dv（笑）")] == [["Strict"]] * 3
    assert matcher.hits("text", "dv") == ["Spared", "Strict"]

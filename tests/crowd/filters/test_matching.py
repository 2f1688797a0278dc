import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowd.filters.defaults import default_rules
from crowd.filters.re2_patterns import PatternSet
from crowd.filters.rules import Matcher, Rule, parse_rules
from formats.text import normalise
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


_PIECES = ["a", "b", "あ", " ", "^", "$", ".", ".*", "[^a]", "[^a]+", r"\s", r"\b", r"\n", "|", "a?", "(?s)", "(?i)"]
_PIECES += [r"\A", r"\z", "(?-m)", r"\Qa|", r"\C", "(a|^)", "(?P<name>b)"]


def test_searching_lines_together_finds_what_searching_each_does():
    rng = random.Random(0)
    for _ in range(600):
        patterns = ["".join(rng.choices(_PIECES, k=rng.randint(1, 3))) for _ in range(rng.randint(0, 3))]
        lines = ["".join(rng.choices("abあ |", k=rng.randint(0, 3))) for _ in range(rng.randint(0, 8))]
        searcher = PatternSet(patterns)
        assert searcher.matching(lines) == {line for line in lines if searcher.search(line)}, (patterns, lines)


def test_every_text_that_a_rule_hits_is_a_suspect():
    more = parse_rules([{"type": "length", "min_length": 2, "max_length": 30}, {"type": "contains", "value": "ＢＵＹ"}])
    matcher, fine = Matcher([*default_rules("ja"), *more]), {"which one is yours?", "その犬かわいいね"}
    junk = [text for texts in generate_junk(0, 20).values() for text in texts]
    texts = [*junk, "特に なし！", "None.", "y", "that is " * 5, "Buy\nit", "", *fine]
    suspects = matcher.suspects([normalise(text) for text in texts])
    assert suspects >= {normalise(text) for text in texts if matcher.hits("verbal", text)}
    assert suspects.isdisjoint(fine)


@pytest.mark.parametrize("language", ["en", "ja"])
def test_a_long_list_of_words_is_tried_text_by_text_and_the_default_rules_are_not(language, monkeypatch):
    search, searched = PatternSet.search, []
    monkeypatch.setattr(PatternSet, "search", lambda self, text: searched.append(text) or search(self, text))
    words = [f"{chr(0x4E00 + number)}の話" for number in range(1000)]
    texts, defaults = [f"それは{words[-1]}です", "その犬かわいいね"], default_rules(language)
    assert (Matcher(defaults).suspects(texts), searched) == (set(), [])
    listed = parse_rules([{"type": "contains", "values": words}])
    assert (Matcher([*defaults, *listed]).suspects(texts), searched) == ({texts[0]}, texts)
